"""The structure that runs and drift give an RDM, and its effect on a test against chance."""

import numpy as np
import scipy

from objdims.core.arrays import Floats, Ints
from objdims.core.nesting import Nesting
from objdims.stats.distances import convert_to_distances
from objdims.stats.drift import DriftModel
from objdims.stats.objects import group_means
from objdims.stats.rdm import unit_rows
from objdims.stats.resampling import draw_permutations, label_pair_orbits, label_pairs
from objdims.stats.runs import RunDesign

_REFERENCE_PERMUTATION_COUNT = 20


def _subtract_group_means(rdms: Floats, pair_groups: Ints) -> Floats:
    return rdms - group_means(rdms.T, pair_groups)[pair_groups].T


class RdmNuisance:
    """Remove from one subject's RDMs all that the design alone would put there."""

    def __init__(
        self, design: RunDesign, drift: DriftModel | None, is_crossvalidated: bool
    ) -> None:
        """A distance that is not cross-validated also grows with the error of the run offsets."""
        self._block_pairs = label_pairs(design.blocks)
        kernels = [kernel.toarray() for kernel in drift.kernels] if drift else []
        if not is_crossvalidated and not design.is_balanced:
            kernels.append(design.compute_mean_covariance())
        self._is_empty = not kernels and design.block_count == 1
        self._basis = np.empty((0, len(self._block_pairs)))
        if kernels:
            centered = [design.center_blocks(design.center_blocks(kernel).T) for kernel in kernels]
            regressors = unit_rows(convert_to_distances(np.stack(centered)), centre=False)
            regressors = _subtract_group_means(regressors, self._block_pairs)
            _, singular_values, vectors = np.linalg.svd(regressors, full_matrices=False)
            self._basis = vectors[singular_values > 1e-6]

    def remove(self, rdms: Floats) -> Floats:
        """Regress the lags and the mean of each pair of blocks out of (batch, pairs).

        Each RDM keeps its overall mean.
        """
        if self._is_empty:
            return rdms
        residuals = _subtract_group_means(rdms, self._block_pairs)
        residuals -= residuals @ self._basis.T @ self._basis
        return residuals + rdms.mean(1, keepdims=True)


def estimate_residual_covariance(design: RunDesign, values: Floats) -> Floats:
    """Estimate the (conditions, conditions) noise covariance of the means over runs.

    `values` (observations, targets) is a sample of the targets.
    """
    residuals = design.compute_residuals(values)
    residuals /= np.maximum(np.sqrt(np.mean(residuals**2, axis=0)), 1e-300)
    covariance = np.zeros((design.condition_count,) * 2)
    for run in range(design.counts.shape[1]):
        is_in_run = design.runs == run
        conditions, indices = np.unique_inverse(design.conditions[is_in_run])
        patterns = group_means(residuals[is_in_run], indices)
        covariance[np.ix_(conditions, conditions)] += patterns @ patterns.T
    run_counts = np.count_nonzero(design.counts, axis=1)
    return covariance / np.outer(run_counts, run_counts)


def remove_invariant_part(nesting: Nesting, models: Floats) -> Floats:
    """Subtract from (models, pairs) their mean over all permutations of `nesting`."""
    return _subtract_group_means(models, label_pair_orbits(nesting))


def is_testable(nesting: Nesting, model: Floats) -> bool:
    """Test whether any permutation of `nesting` changes `model` (pairs,)."""
    return bool(np.abs(remove_invariant_part(nesting, model[None])).max() > 1e-9 * np.ptp(model))


def compute_noise_inflation(nesting: Nesting, models: Floats, seed: int) -> Floats:
    """Return how much more noise moves each model's r than it moves a permuted model's.

    Trials that share noise, as those of one block of a category do, make the r of a model that
    groups them vary more than its permutations show. Dividing the test statistic by this ratio of
    SDs restores the error rate.

    Returns:
        (models,) ratios of at least 1, for standardised `models` (models, pairs).
    """
    if nesting.noise_covariance is None:
        return np.ones(len(models))
    covariance = nesting.noise_covariance.astype(np.float32)
    orders = draw_permutations(nesting, _REFERENCE_PERMUTATION_COUNT, seed)
    ratios = []
    for model in remove_invariant_part(nesting, models):
        weights = scipy.spatial.distance.squareform(model.astype(np.float32))
        laplacian = np.diag(weights.sum(1)) - weights
        variances = []
        for order in (np.arange(nesting.condition_count), *orders):
            product = laplacian @ covariance[np.ix_(order, order)]
            variances.append(np.vdot(product, product.T))
        reference = np.mean(variances[1:])
        ratios.append(variances[0] / reference if reference > 0 else 1)
    return np.sqrt(np.maximum(ratios, 1))
