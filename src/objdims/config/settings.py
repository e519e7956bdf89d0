"""Settings of the analyses: the top-level keys of params.yaml."""

from typing import Annotated, Literal

from pydantic import Field

from objdims.config.base import Block

Count = Annotated[int, Field(ge=1)]
Measure = Literal["spearman", "pearson", "tau_a", "cosine"]
DEFAULT_K = 10
# These say where work is done and kept, not what comes of it.
PLACEMENT = {"device", "scheduler", "overwrite"}


class Finetuning(Block):
    epochs: Count = 3
    batch_size: Count = 32
    learning_rate: Annotated[float, Field(gt=0)] = 1e-5
    folds: Count | None = None


class Settings(Block):
    k: Count | None = None
    k_grid: tuple[Count, ...] = (1, 5, 10, 20, 30, 40, 50)
    n_components: Count = 100
    n_permutations: Annotated[int, Field(ge=0, le=100_000)] = 5000
    stop_early: bool = True
    n_bootstrap: Annotated[int, Field(ge=20, le=100_000)] = 2000
    n_folds: Annotated[int, Field(ge=2)] = 10
    n_repeats: Count = 3
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    measures: Annotated[tuple[Measure, ...], Field(min_length=1)] = ("spearman",)
    network_distance: Literal["correlation", "cosine", "euclidean"] = "correlation"
    z_score_units: bool = False
    finetuning: Finetuning = Finetuning()
    precision: Literal["auto", "float32", "float16", "bfloat16"] = "auto"
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    scheduler: str | None = None
    overwrite: bool = False
