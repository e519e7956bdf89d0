"""One layer's response to a set of images."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.core.errors import ObjdimsError, listing
from objdims.core.recipe import Recipe


@dataclass(frozen=True)
class Band:
    """One network's share of the units of a combination."""

    network: str
    layer: str
    recipe: Recipe | None
    n_units: int

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Band":
        recipe = fields["recipe"] and Recipe.from_dict(fields["recipe"])
        return cls(fields["network"], fields["layer"], recipe, fields["n_units"])


@dataclass(frozen=True)
class Features:
    layer: str
    images: tuple[str, ...]
    values: Floats  # (images, units); may be mapped from a file
    recipe: Recipe | None = None
    bands: tuple[Band, ...] = ()  # If several networks' units stand side by side.
    members: tuple["Features", ...] = ()  # Those networks' own features.
    windows: Floats | None = None  # (images, windows, channels)

    @classmethod
    def joined(cls, named: Mapping[str, "Features"], images: tuple[str, ...] = ()) -> "Features":
        """By default on the images of the first."""
        images = images or next(iter(named.values())).images
        bands = tuple(Band(n, f.layer, f.recipe, f.values.shape[1]) for n, f in named.items())
        members = tuple(named.values())
        values = np.hstack([own.of(images) for own in members])
        return cls("+".join(band.layer for band in bands), images, values, None, bands, members)

    @property
    def widths(self) -> list[int]:
        return [band.n_units for band in self.bands]

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or len(self.values) != len(self.images) or not self.values.size:
            raise ObjdimsError(
                f"Features of shape {self.values.shape} do not fit {len(self.images)} image names. "
                "There must be one row for each name."
            )

    @cached_property
    def identity(self) -> tuple[object, ...]:
        """What stands for these features in a cache's keys, so that they are read only once."""
        digest = hashlib.sha256(repr((self.images, self.values.dtype)).encode())
        for row in self.values:
            digest.update(row.tobytes())
        for row in () if self.windows is None else self.windows:
            digest.update(np.ascontiguousarray(row).data)
        spatial = [own for own in self.members if own.windows is not None]
        return self.layer, self.recipe, self.bands, spatial, digest.hexdigest()

    def rows(self, images: Sequence[str]) -> Ints:
        row = {name: index for index, name in enumerate(self.images)}
        if missing := [name for name in images if name not in row]:
            raise ObjdimsError(f"Layer {self.layer} has no features for {listing(missing)}.")
        return np.array([row[name] for name in images], int)

    def of(self, images: Sequence[str]) -> Floats:
        """(images, units) The rows of the named images, in that order."""
        return self.values[self.rows(images)]

    def require_compatible(self, other: "Features", what: str) -> None:
        if self.recipe and other.recipe:
            self.recipe.require_compatible(other.recipe, what)
        if self.values.shape[1] != other.values.shape[1]:
            raise ObjdimsError(
                f"{what} have {other.values.shape[1]} units, and the training features "
                f"{self.values.shape[1]}. Both must come from the same network and layer."
            )


Layer = Mapping[str, Features]  # One layer's features, by image set.
