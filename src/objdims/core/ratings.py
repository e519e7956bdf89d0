"""What people know about objects, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.core.errors import ObjdimsError, listing
from objdims.core.stimuli import Stimuli


@dataclass(frozen=True)
class Ratings:
    """Targets to predict. Each row belongs to an object or, if `images` are named, to an image."""

    objects: tuple[str, ...]  # Of each row.
    dimensions: tuple[str, ...]
    values: Floats  # (objects, dimensions), in the sheet's units; NaN for an empty cell
    by_rater: Floats | None = None  # (raters, objects, dimensions)
    images: tuple[str, ...] = ()
    # (dimensions, 2) The scale ends that raters' own answers show; -inf and inf where none do.
    scale: Floats | None = None
    # If the rows were matched with images: the sheet's object label for each row.
    sheet_objects: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.objects), len(self.dimensions)):
            raise ObjdimsError(
                f"Ratings of shape {self.values.shape} do not fit {len(self.objects)} objects "
                f"and {len(self.dimensions)} dimensions."
            )
        if np.isinf(self.values).any():
            raise ObjdimsError("Ratings must be finite.")
        if self.scale is not None and self.scale.shape != (len(self.dimensions), 2):
            raise ValueError(
                f"scale has shape {self.scale.shape}, expected ({len(self.dimensions)}, 2)."
            )

    def require_variation(self, where: str, fewest: int) -> None:
        faults = []
        for name, column in zip(self.dimensions, self.values.T, strict=True):
            rated = column[~np.isnan(column)]
            if (count := len(set(compress(self.objects, ~np.isnan(column))))) < fewest:
                faults.append(f"'{name}' rates {count} objects and at least {fewest} are needed")
            elif np.ptp(rated) <= 1e-12 * np.abs(rated).max():
                faults.append(
                    f"'{name}' is {rated[0]:g} for every object and needs 2 or more values"
                )
        if faults:
            raise ObjdimsError(
                f"{where}: {listing(faults)}. Complete them, or name the others with --dimensions."
            )

    @property
    def owners(self) -> Ints:
        """(rows,) Each row's object, numbered from 0. Those are held out and shuffled whole."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys(self.objects))}
        return np.array([numbers[name] for name in self.objects])

    def locate(self, stimuli: Stimuli) -> tuple[Stimuli, Ints]:
        """Those of the images that have a row, and their rows."""
        row = {name: index for index, name in enumerate(self.images or self.objects)}
        names = stimuli.images if self.images else stimuli.image_objects
        pairs = zip(stimuli.images, names, strict=True)
        shown = stimuli.without(image for image, name in pairs if name not in row)
        return shown, np.array([row[name] for name in names if name in row])

    def only(self, dimensions: Sequence[str]) -> "Ratings":
        """Those dimensions, without the rows that none of them rates."""
        column = {name: index for index, name in enumerate(self.dimensions)}
        columns = [column[name] for name in dimensions]
        values = self.values[:, columns]
        rated = np.any(~np.isnan(values), axis=1)
        objects, images = (tuple(compress(own, rated)) for own in (self.objects, self.images))
        return Ratings(
            objects,
            tuple(dimensions),
            values[rated],
            images=images,
            scale=None if self.scale is None else self.scale[columns],
            sheet_objects=self.sheet_objects and tuple(compress(self.sheet_objects, rated)),
        )

    def z_scores(self) -> Floats:
        scores: Floats = (self.values - np.nanmean(self.values, 0)) / np.nanstd(self.values, 0)
        return scores
