"""How much of a held-out score rests on a few objects."""

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.stats.objects import object_sums


def most_influential(
    ratings: Floats, residuals: Floats, objects: Ints, count: int
) -> tuple[Ints, Floats]:
    """Objects (count, dimensions) whose loss lowers R squared most, and R squared without them.

    They are taken out of the score one after another, and nothing is fitted again. `ratings` and
    `residuals` are (images, dimensions), with NaN for an empty cell.
    """
    rated, filled = ~np.isnan(ratings), np.nan_to_num(ratings)
    by_image = np.stack([rated, filled, filled**2, np.nan_to_num(residuals) ** 2], axis=1)
    sums = object_sums(by_image, objects, objects.max() + 1)  # (objects, 4, dimensions)
    each, taken = np.arange(ratings.shape[1]), []
    for _ in range(count):
        size, total, squares, errors = np.moveaxis(sums.sum(0) - sums, 1, 0)
        spread = squares - total**2 / np.maximum(size, 1)
        # With no variance left there is nothing to explain, which counts as a score of 0.
        r2 = 1 - np.divide(errors, spread, out=np.ones_like(spread), where=spread > 1e-9 * size)
        taken.append(np.where(sums[:, 0] > 0, r2, np.inf).argmin(0))
        sums[taken[-1], :, each] = 0
    return np.array(taken), r2[taken[-1], each]
