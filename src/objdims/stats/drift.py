"""Slow drift, modelled as noise whose covariance depends on the lag between trials of a run."""

import numpy as np
import scipy

from objdims.core.arrays import Floats, Ints
from objdims.stats.objects import group_means
from objdims.stats.runs import RunDesign

_MAX_KNOT_COUNT = 8
_PAIRS_PER_KNOT = 30  # Of conditions, so that a small RDM keeps most of its degrees of freedom.
_MAX_TRIAL_PAIRS = 5_000_000
_MIN_ORDER_CORRELATION = 0.5
# A component is drift if its variance exceeds the median component's by this share.
_MIN_EXCESS_VARIANCE = 0.2
_MAX_COMPONENT_SHARE = 1 / 3


def is_order_fixed(design: RunDesign, onsets: Floats) -> bool:
    """Test whether crossing runs leaves drift in place.

    That is so if most conditions occur in one run only, or at similar times in all their runs.
    """
    if np.mean(np.count_nonzero(design.counts, axis=1) > 1) <= 0.5:
        return True
    times = onsets - group_means(onsets, design.runs)[design.runs]
    cells = np.zeros(design.counts.shape)
    np.add.at(cells, (design.conditions, design.runs), times)
    cells /= np.maximum(design.counts, 1)
    squares = (cells**2).sum(1)
    across_runs = (cells.sum(1) ** 2 - squares).sum()
    pair_counts = np.count_nonzero(design.counts, axis=1) - 1
    return bool(across_runs > _MIN_ORDER_CORRELATION * (squares * pair_counts).sum())


def _list_trial_pairs(runs: Ints, onsets: Floats) -> tuple[Ints, Ints]:
    """List pairs of trials in one run. Of very many, those closest in time are listed."""
    order = np.lexsort((onsets, runs))
    max_step = min(int(np.bincount(runs).max()) - 1, max(1, _MAX_TRIAL_PAIRS // len(runs)))
    steps = np.arange(1, max_step + 1)
    earlier, step_indices = np.nonzero(np.arange(len(runs))[:, None] + steps < len(runs))
    first = order[earlier]
    second = order[earlier + steps[step_indices]]
    is_in_one_run = runs[first] == runs[second]
    return first[is_in_one_run], second[is_in_one_run]


class DriftModel:
    """A covariance between trials that is piecewise linear in the logarithm of their lag.

    Attributes:
        kernels: For each knot, the sparse (conditions, conditions) covariance of the mean
            responses that results from a covariance of 1 at that knot's lag.
    """

    def __init__(self, design: RunDesign, onsets: Floats) -> None:
        self._design = design
        first, second = _list_trial_pairs(design.runs, onsets)
        lags = onsets[second] - onsets[first]
        self._trial_kernels = []
        if (lags > 0).any():
            log_lags = np.log(np.maximum(lags, lags[lags > 0].min()))
            pair_count = design.condition_count * (design.condition_count - 1) // 2
            knot_count = int(np.clip(pair_count // _PAIRS_PER_KNOT, 2, _MAX_KNOT_COUNT))
            knots = np.unique(np.linspace(log_lags.min(), log_lags.max(), knot_count))
            for ordinates in np.eye(len(knots)):
                weights = np.interp(log_lags, knots, ordinates)
                upper = scipy.sparse.csr_array((weights, (first, second)), (len(onsets),) * 2)
                upper.eliminate_zeros()
                self._trial_kernels.append(upper + upper.T)
        shares = 1 / design.counts.sum(1)[design.conditions]
        averaging = scipy.sparse.csr_array((shares, (design.conditions, np.arange(len(onsets)))))
        self.kernels = [averaging @ kernel @ averaging.T for kernel in self._trial_kernels]

    def _fit_kernel_sum(self, values: Floats) -> scipy.sparse.csr_array:
        """Fit the off-diagonal covariance of (observations, targets), for a variance of 1."""
        runs = self._design.runs
        centered = np.nan_to_num(values - group_means(values, runs)[runs])
        centered /= np.maximum(np.sqrt(np.mean(centered**2, axis=0)), 1e-300)
        total = scipy.sparse.csr_array((self._design.condition_count,) * 2)
        kernels = self._trial_kernels
        if not kernels:
            return total
        products = [np.vdot(centered, kernel @ centered) / centered.shape[1] for kernel in kernels]
        gram = [[(kernel * other).sum() for other in kernels] for kernel in kernels]
        for weight, kernel in zip(np.linalg.lstsq(gram, products)[0], self.kernels, strict=True):
            total = total + weight * kernel
        return total

    def estimate_covariance(self, values: Floats) -> Floats:
        """Estimate the means' (conditions, conditions) covariance from a sample of targets."""
        return np.diag(1 / self._design.counts.sum(1)) + self._fit_kernel_sum(values).toarray()

    def find_components(self, values: Floats) -> Floats:
        """Return the (conditions, components) along which the means drift. There may be none."""
        design = self._design
        kernel_sum = self._fit_kernel_sum(values)
        components = []
        for block in range(design.block_count):
            (members,) = np.nonzero(design.blocks == block)
            covariance = kernel_sum[members][:, members].toarray()
            covariance += np.eye(len(members)) * np.mean(1 / design.counts[members].sum(1))
            covariance -= covariance.mean(0)
            covariance -= covariance.mean(1, keepdims=True)
            variances, vectors = np.linalg.eigh(covariance)
            is_drift = variances > (1 + _MIN_EXCESS_VARIANCE) * np.median(variances)
            count = min(int(is_drift.sum()), int(len(members) * _MAX_COMPONENT_SHARE))
            embedded = np.zeros((design.condition_count, count))
            embedded[members] = vectors[:, len(members) - count :]
            components.append(embedded)
        return np.hstack(components)
