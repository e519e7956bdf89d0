"""The rating scale that a study states with its key `scale`."""

from dataclasses import replace

import numpy as np

from objdims.core.errors import ObjdimsError, listing
from objdims.core.ratings import Ratings
from objdims.inputs.kind import Kind

_RELATIVE_TOLERANCE = 1e-6  # Of the scale's width. It allows for rounding in averaged ratings.


def apply_scale(ratings: Ratings, low: float, high: float) -> Ratings:
    """Return `ratings` with the scale from `low` to `high`, which must contain every answer."""
    answers = ratings.values[None] if ratings.by_rater is None else ratings.by_rater
    tolerance = _RELATIVE_TOLERANCE * (high - low)
    is_outside = (answers < low - tolerance) | (answers > high + tolerance)
    if is_outside.any():
        examples = []
        for column in np.flatnonzero(is_outside.any(axis=(0, 1))):
            rater, row = np.argwhere(is_outside[:, :, column])[0]
            value = answers[rater, row, column]
            examples.append(
                f"{value:g} in '{ratings.dimensions[column]}' for {ratings.objects[row]}"
            )
        raise ObjdimsError(
            f"--scale is {low:g},{high:g}, but {is_outside.sum():,} of the ratings are outside "
            f"it, such as {listing(examples)}. Correct the scale or the sheet, name codes for no "
            "answer with --missing, or leave out dimensions on other scales with --dimensions."
        )
    return replace(ratings, scale=np.tile([low, high], (len(ratings.dimensions), 1)))


class StatedScale(Kind):
    """Applies `scale` to the training ratings. A test set's ratings may have other units."""

    def read(self) -> None:
        """Read nothing, since the scale is a study key and has no file."""

    def finish(self) -> None:
        ratings = self.inputs.ratings.get(self.inputs.main)
        if self.study.scale and ratings:
            low, high = self.study.scale
            self.inputs.ratings[self.inputs.main] = apply_scale(ratings, low, high)
            self.inputs.understood.append(
                f"The rating scale runs from {low:g} to {high:g}, and predictions stay on it."
            )
