"""Noise normalisation of response patterns, for a batch of time bins or searchlights at once."""

import numpy as np
import scipy

from objdims.core.arrays import Floats, Ints

_MIN_SHRINKAGE = 1e-9  # With none at all, too few residuals would leave no inverse.


def compute_gains(residuals: Floats, freedom: int) -> Floats:
    """Return 1 / SD as (batch, 1, targets), or 0 for a target without noise.

    `residuals` is (batch, observations, targets), with `freedom` degrees of freedom.
    """
    deviations = np.sqrt(np.einsum("bot,bot->bt", residuals, residuals) / freedom)[:, None]
    is_noisy = deviations > 1e-9 * deviations.max(2, keepdims=True)
    return is_noisy / np.where(is_noisy, deviations, 1)


def count_noisy_targets(gains: Floats) -> Ints:
    """Count the targets that `gains` retains, as (batch, 1, 1), and at least 1."""
    return np.count_nonzero(gains, axis=2, keepdims=True).clip(1)


def shrink_gains(gains: Floats, freedom: int) -> Floats:
    """Shrink the log variances towards their mean, by the share that sampling error explains.

    A few runs estimate each variance poorly. Targets whose scales truly differ are hardly changed.
    """
    is_noisy = gains > 0
    counts = count_noisy_targets(gains)
    logs = np.log(np.where(is_noisy, gains, 1))
    deviations = (logs - logs.sum(2, keepdims=True) / counts) * is_noisy
    observed_variance = (deviations**2).sum(2, keepdims=True) / np.maximum(counts - 1, 1)
    sampling_variance = scipy.special.polygamma(1, freedom / 2) / 4
    weights = sampling_variance / np.maximum(observed_variance, sampling_variance)
    return gains * np.exp(-weights * deviations)


def _compute_shrinkage(standardized: Floats, products: Floats, freedom: int) -> Floats:
    """Return Schäfer and Strimmer's (2005) weight of the diagonal, as rsatoolbox 1.0 does.

    The sums over pairs of targets come from `products`, the residuals' smaller cross-product.
    """
    count = standardized.shape[1]
    squares = standardized * standardized
    by_target = squares.sum(1)
    by_row = squares.sum(2)
    signal = np.vecdot(products, products).sum(1) - np.vecdot(by_target, by_target)
    fourth = np.vecdot(by_row, by_row) - np.einsum("bot,bot->b", squares, squares)
    is_signal = signal > 1e-9 * freedom**2
    ratio = freedom * fourth / np.where(is_signal, signal, np.inf)
    return np.where(is_signal, count / freedom**2 * (ratio - 1), 1).clip(_MIN_SHRINKAGE, 1)


def decorrelate(patterns: Floats, standardized: Floats, freedom: int, *, is_root: bool) -> Floats:
    """Multiply `patterns` by the inverse of the shrunk noise correlation, or by that of its root.

    Args:
        patterns: (batch, rows, targets)
        standardized: (batch, observations, targets) Residuals times `compute_gains`. With more
            targets than observations, only their span differs from the diagonal.
        freedom: The residuals' degrees of freedom.
        is_root: Whether to whiten the patterns, instead of applying the whole precision.
    """
    is_wide = standardized.shape[2] > standardized.shape[1]
    products = standardized @ standardized.mT if is_wide else standardized.mT @ standardized
    weight = _compute_shrinkage(standardized, products, freedom)[:, None, None]
    share = (1 - weight) / freedom
    shrunk = share * products + weight * np.eye(products.shape[1])
    if is_root:
        values, vectors = np.linalg.eigh(shrunk)
        roots = np.sqrt(values)[:, None]
        weight = np.sqrt(weight)
        inverse = vectors / (roots * (roots + weight) if is_wide else roots) @ vectors.mT
    else:
        inverse = np.linalg.inv(shrunk)
    if is_wide:
        return (patterns - patterns @ standardized.mT @ (share * inverse) @ standardized) / weight
    return patterns @ inverse
