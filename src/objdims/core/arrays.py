"""Array types. Shapes are named where an array is declared."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
Extras = dict[tuple[str, ...], NDArray[Any]]  # What figures show and no table holds.
