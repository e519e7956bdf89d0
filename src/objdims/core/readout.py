"""A fitted map from one layer's features to dimensions."""

from dataclasses import dataclass

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.core.errors import ObjdimsError
from objdims.core.features import Band
from objdims.core.recipe import Recipe

COVERAGE = 0.9


@dataclass(frozen=True)
class Readout:
    """Scaling, weights and calibration stay together, so that they cannot be mixed across fits.

    The dimensions of a group share a scaling. A fit has one group; a stored read-out may have one
    for each pattern of empty cells.
    """

    network: str
    layer: str
    recipe: Recipe | None
    dimensions: tuple[str, ...]
    group: Ints  # (dimensions,)
    n_images: Ints  # (groups,)
    unit_mean: Floats  # (groups, units)
    unit_gain: Floats  # (groups, units) 1 / SD, or 0 for a constant unit
    weights: Floats  # (units, dimensions), from z-scores to the sheet's units
    intercept: Floats  # (dimensions,)
    half_width: Floats  # (dimensions,) of the interval
    prototypes: Floats  # (objects, units) each training object's mean z-scores, in group 0
    familiar_range: Floats  # (2, 2) lower and upper limits of the two measures of familiarity
    # Each dimension's lowest and highest possible rating, or None. Empty if none was recorded.
    scales: tuple[tuple[float | None, float | None], ...] = ()
    bands: tuple[Band, ...] = ()  # Of a combination, in the order of its units.

    @property
    def sources(self) -> tuple[Band, ...]:
        return self.bands or (Band(self.network, self.layer, self.recipe, len(self.weights)),)

    @property
    def ends(self) -> Floats:
        """(2, dimensions) The scales' ends, infinite where there is none."""
        ends = np.array(self.scales or [(None, None)] * len(self.dimensions), dtype=float)
        return np.where(np.isnan(ends), [-np.inf, np.inf], ends).T

    def __post_init__(self) -> None:
        if self.weights.shape != (self.unit_mean.shape[1], len(self.dimensions)):
            raise ObjdimsError("The read-out's weights do not fit its units and dimensions.")
