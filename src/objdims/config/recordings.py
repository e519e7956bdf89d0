"""The keys that name recordings, and say how they are read and become RDMs."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from objdims.config.base import Block, Paths, Words, split_at_commas
from objdims.core.recordings import AXES, OBSERVATION

_OTHER_NAMES = {"trial": "observation", "image": "observation", "condition": "observation"}
_OTHER_NAMES |= dict.fromkeys(("neuron", "voxel", "channel", "unit"), "target")


def _as_numbers(given: Any) -> Any:
    return split_at_commas(given.tolist() if hasattr(given, "tolist") else given)


class Recorded(Block):
    responses: Paths = ()
    conditions: Paths = ()
    mask: Paths = ()
    condition_column: str | None = None
    run_column: str | None = None
    responses_variable: str | None = None
    targets: Words = ()
    axes: Words = ()
    times: Annotated[tuple[float, ...], BeforeValidator(_as_numbers)] = ()
    distance: Literal["auto", "crossnobis", "correlation", "euclidean", "none"] = "auto"
    noise: Literal["auto", "none", "diagonal", "shrinkage"] = "auto"
    searchlight: Annotated[float, Field(gt=0)] | None = None

    @field_validator("axes")
    @classmethod
    def _known_axes(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        axes = tuple(_OTHER_NAMES.get(own := a.lower().removesuffix("s"), own) for a in given)
        if axes and not (OBSERVATION in axes and len(set(axes) & set(AXES)) == len(axes)):
            raise ValueError(f"name each axis once, from {', '.join(AXES)}; one is {OBSERVATION}")
        return axes

    @field_validator("times")
    @classmethod
    def _first_and_step(cls, times: tuple[float, ...]) -> tuple[float, ...]:
        if times and (len(times) != 2 or times[1] <= 0):
            raise ValueError("give the first bin's time and the step, as in -0.1,0.004")
        return times

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        count = len(self.responses)
        given = [k for k, own in Recorded.model_fields.items() if getattr(self, k) != own.default]
        if given and not count:
            raise ValueError(f"with {given[0]}, give responses as well")
        if count and not self.conditions:
            raise ValueError("with responses, give conditions as well")
        if self.searchlight and self.distance == "none":
            raise ValueError("a searchlight needs a distance other than none")
        return self
