"""Gaussian windows over a layer's places: the receptive fields that a target can choose from."""

from itertools import product

import numpy as np

from objdims.core.arrays import Floats

POOLING = "windows"
# (windows, 3): the centre from the left and from the top, and the SD, as shares of the network's
# view. Two grids tile the view, each with an SD of half its spacing. Stored features rely on these.
WINDOWS = np.array(
    [
        ((across + 0.5) / count, (down + 0.5) / count, 0.5 / count)
        for count in (3, 5)
        for down, across in product(range(count), repeat=2)
    ]
)
SMALLEST_SIDE = 3


def window_weights(n_rows: int, n_columns: int) -> Floats:
    """(windows, rows x columns), each adding up to 1."""
    down, across = ((np.arange(count) + 0.5) / count for count in (n_rows, n_columns))
    x, y, spread = WINDOWS.T[..., None, None]
    weights = np.exp(-((across - x) ** 2 + (down[:, None] - y) ** 2) / (2 * spread**2))
    return (weights / weights.sum((1, 2), keepdims=True)).reshape(len(WINDOWS), -1)
