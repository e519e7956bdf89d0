"""One decomposition of all training images, made to serve a fit to the rated ones alone."""

from dataclasses import dataclass

import numpy as np

from objdims.core.arrays import Bools, Floats
from objdims.stats.components import SMALLEST_VARIANCE, Components, padded, principal_scores

# Removing an image costs about as much as rotating this many components.
_COMPONENTS_PER_REMOVAL = 4


@dataclass(frozen=True)
class Subset:
    """Coordinates in which some training images are centred.

    Their cross-product there is diag(variances) - removed' removed.
    """

    variances: Floats
    centre: Floats | None = None  # (shared components,) None if they are all the images.
    axes: Floats | None = None  # (shared components, own components) None if these are the same.
    removed: Floats | None = None  # (some, own components)

    def scores(self, shared: Floats) -> Floats:
        if self.centre is None:
            return shared[:, : len(self.variances)]
        centred = shared - self.centre
        return centred if self.axes is None else centred @ self.axes

    def shared_weights(self, coefficients: Floats, intercept: Floats) -> tuple[Floats, Floats]:
        """The same linear map, of the shared components."""
        weights = coefficients if self.axes is None else self.axes @ coefficients
        return weights, intercept if self.centre is None else intercept - self.centre @ weights


def principal_subset(components: Components, kept: Bools, count: int | None = None) -> Subset:
    """The components rotated to the kept images' principal axes: exactly `count`, if given."""
    if kept.all():
        return Subset(components.variances[:count])
    centre = components.train[kept].mean(0)
    centred = components.train[kept] - centre
    scores, variances = principal_scores(centred, count)
    real = variances > SMALLEST_VARIANCE * components.variances.max(initial=0)
    axes, variances = centred.T @ scores[:, real] / variances[real], variances[real]
    count = count or len(variances)
    return Subset(padded(variances, count, 1.0), centre, padded(axes, count))


def ridge_subset(components: Components, kept: Bools) -> Subset:
    """Ridge is the same on any axes, so a few images can be taken out with no rotation."""
    if not 0 < (~kept).sum() * _COMPONENTS_PER_REMOVAL < len(components.variances):
        return principal_subset(components, kept)
    others = components.train[~kept]
    centre = -others.sum(0) / kept.sum()
    removed = np.vstack([others, np.sqrt(kept.sum()) * centre])
    return Subset(components.variances, centre, removed=removed)
