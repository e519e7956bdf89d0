"""How far predictions for new objects can be trusted."""

import numpy as np

from objdims.core.arrays import Floats, Ints


def _object_weights(objects: Ints) -> Floats:
    """(images,) Weights that sum to 1 and give each object the same share."""
    _, index, counts = np.unique(objects, return_inverse=True, return_counts=True)
    return 1 / (counts[index] * len(counts))


def half_widths(residuals: Floats, objects: Ints, coverage: float) -> Floats:
    """(dimensions,) from held-out residuals (images, dimensions)."""
    # The conformal allowance for a finite sample: one more image than were seen.
    level = min(1.0, coverage * (1 + 1 / len(objects)))
    weights = _object_weights(objects)
    return np.quantile(np.abs(residuals), level, 0, method="inverted_cdf", weights=weights)


def checked_coverage(residuals: Floats, objects: Ints, folds: Ints, coverage: float) -> Floats:
    """(dimensions,) How often intervals set without a fold's objects cover that fold's images."""
    inside = np.empty(residuals.shape)
    for fold in np.unique(folds):
        own = folds == fold
        widths = half_widths(residuals[~own], objects[~own], coverage)
        inside[own] = np.abs(residuals[own]) <= widths
    return _object_weights(objects) @ inside


def familiarity(z_scores: Floats, prototypes: Floats) -> Floats:
    """(images, 2) The cosine with the nearest training object, and the z-scores' size."""
    lengths = np.maximum(np.linalg.norm(z_scores, axis=1), 1e-12)
    directions = prototypes / np.maximum(np.linalg.norm(prototypes, axis=1, keepdims=True), 1e-12)
    nearest = (z_scores @ directions.T).max(1) / lengths
    return np.column_stack([nearest, lengths / np.sqrt(z_scores.shape[1])])


def familiar_range(held_out: Floats) -> Floats:
    """(2, 2) Lower and upper limits that about 97% of held-out objects' images stay within."""
    limits = np.quantile(held_out, [0.01, 0.99], axis=0)
    limits[1, 0] = np.inf  # No image is too like a training object.
    limits[0, 1] = 0.8 * limits[0, 1]  # Training images are a little closer to their own mean.
    return limits


def reliability(by_rater: Floats) -> float:
    """The share of the variance of mean ratings (raters, objects) that is not rater noise.

    It is also the highest R squared that any model can expect. Where everyone rated everything,
    raters' offsets cancel from the means, and this is Cronbach's alpha.
    """
    rated = ~np.isnan(by_rater)
    by_rater = by_rater[np.ix_(rated.any(1), rated.any(0))]
    counts = (~np.isnan(by_rater)).sum(0)
    if (counts > 1).sum() < 2:
        return np.nan
    means = np.nanmean(by_rater, axis=0)
    residuals, freedom = by_rater - means, (counts - 1).sum()
    if (counts == len(by_rater)).all():
        residuals, freedom = residuals - residuals.mean(1, keepdims=True), freedom - counts[0] + 1
    noise = np.nansum(residuals**2) / freedom * np.mean(1 / counts)
    return float(1 - noise / means.var(ddof=1))
