"""Detection of the rating scale from individual raters' answers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from objdims.core.arrays import Floats

_USUAL_SCALES = frozenset(
    [(0, high) for high in (1, 3, 4, 5, 6, 7, 9, 10, 100)]
    + [(1, high) for high in (3, 4, 5, 6, 7, 9, 10, 100)]
    + [(-high, high) for high in (1, 2, 3, 4, 5, 10, 50, 100)]
)


def detect_scales(answers: pd.DataFrame, dimensions: Sequence[str]) -> Floats | None:
    """Return the (dimensions, 2) scale ends, or None if no dimension shows a scale.

    `answers` has the columns rater, dimension and value, with no NaN. A dimension shows a scale
    if several raters gave only integers whose minimum and maximum are the ends of a usual one.
    Any other dimension gets -inf and inf.
    """
    scales = np.tile([-np.inf, np.inf], (len(dimensions), 1))
    for dimension, rows in answers.groupby("dimension"):
        values = rows["value"].to_numpy()
        ends = (values.min(), values.max())
        is_integer = (values == values.round()).all()
        if rows["rater"].nunique() > 1 and is_integer and ends in _USUAL_SCALES:
            scales[dimensions.index(dimension)] = ends
    return scales if np.isfinite(scales).any() else None
