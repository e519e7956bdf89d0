"""How many components, and which k, a study's size allows."""

from dataclasses import asdict, dataclass
from typing import Any

from objdims.analyses.shared.design import Data, describe_folds, designs
from objdims.config.settings import DEFAULT_K, Settings
from objdims.core.errors import ObjdimsError
from objdims.core.inputs import Inputs


@dataclass(frozen=True)
class Grid:
    n_components: int
    k: int
    ks: tuple[int, ...]


def require_k(settings: Settings, limit: int, reason: str) -> None:
    if settings.k and settings.k > limit:
        raise ObjdimsError(f"k is {settings.k}, but can be at most {limit}, because {reason}.")


def fit_grid(data: Data, settings: Settings, n_units: int | None = None) -> Grid:
    """The grid shrinks to fit. A k that the user asked for is met, or refused.

    A source with fewer than k units uses them all, so that it holds no other source back.
    """
    every = list(designs(data, settings.n_folds, settings.seed))
    n_images = min(len(fold.train) for design in every for fold in design.folds)
    n_rated = min(design.fewest_trained(p) for design in every for p in design.patterns)
    limits = {
        f"the smallest training fold has {n_rated} images": n_rated - 1,
        f"n_components is {settings.n_components}": settings.n_components,
    }
    reason, limit = min(limits.items(), key=lambda item: item[1])
    require_k(settings, limit, reason)
    n_components = min(n_images - 1, settings.n_components, n_units or n_images)
    limit = min(limit, n_components)
    k = min(settings.k or DEFAULT_K, limit)
    ks = {k, *(n for n in settings.k_grid if n <= limit)}
    return Grid(n_components, k, tuple(sorted(ks)))


def check_k(inputs: Inputs, settings: Settings) -> None:
    if inputs.main in inputs.ratings and inputs.ratings[inputs.main].dimensions:
        fit_grid(Data.of(inputs), settings)
        if inputs.widths:
            widest, count = max(inputs.widths.items(), key=lambda item: item[1])
            require_k(settings, count, f"{widest} has {count} units")


def describe_design(data: Data, settings: Settings) -> dict[str, Any]:
    """The folds and the grid that were really used, and where they fall short of the settings."""
    grid = fit_grid(data, settings)
    folds = describe_folds(data, settings.n_folds, settings.seed)
    notes = folds["notes"]
    if grid.n_components < settings.n_components:
        notes.append(
            f"The training folds allow {grid.n_components} components instead of "
            f"{settings.n_components}, so k goes up to {grid.ks[-1]}."
        )
    elif grid.ks[-1] < max((k for k in settings.k_grid if k <= grid.n_components), default=0):
        notes.append(f"A dimension with few rated objects lets k go up to {grid.ks[-1]} only.")
    return asdict(grid) | folds
