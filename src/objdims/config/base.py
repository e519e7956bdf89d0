"""The base of every parameter block."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import with_nearest


def as_list(given: Any) -> Any:
    return () if given is None else [given] if isinstance(given, str | Path) else given


def split_at_commas(given: Any) -> Any:
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    return [given] if isinstance(given, int | float) else as_list(given)


Paths = Annotated[tuple[Path, ...], BeforeValidator(as_list)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Words = Annotated[tuple[str, ...], BeforeValidator(split_at_commas)]


def unknown_keys(given: Iterable[object], known: Collection[str]) -> str:
    """A message about them, or nothing if there are none."""
    names = [with_nearest(str(key), known) for key in given if key not in known]
    return f"unknown key {listing(names)}" if names else ""


class Block(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and (fault := unknown_keys(given, cls.model_fields)):
            raise ValueError(fault)
        return given

    @property
    def identity(self) -> dict[str, Any]:
        return vars(self)

    def only(self, *keys: str) -> Self:
        """A copy that lacks all other keys, so that work cannot read what its cache ignores."""
        narrowed = self.model_copy()
        for key in set(vars(self)) - set(keys):
            del vars(narrowed)[key]
        return narrowed

    @classmethod
    def parse(cls, given: Any, where: str) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise ObjdimsError("\n".join(_describe(where, own) for own in error.errors())) from None


def _describe(where: str, fault: Any) -> str:
    key = ".".join(str(part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    value = "" if isinstance(fault["input"], dict) else f" (got {fault['input']!r})"
    return ": ".join(filter(None, (where, key, message))) + value
