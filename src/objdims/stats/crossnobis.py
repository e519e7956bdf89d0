"""Cross-validated products of patterns. Each pair of runs is whitened by noise from other runs.

A precision that is estimated from the crossed runs depends on their noise, and so turns any
correlation between the noise of neighbouring trials into a distance.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.stats.objects import group_means, object_sums
from objdims.stats.runs import RunDesign, count_observations
from objdims.stats.whitening import compute_gains, count_noisy_targets, decorrelate, shrink_gains

_GROUP_COUNT = 3
_MAX_PAIRED_RUNS = 12
_MIN_FREEDOM = 2
_CORRECTION_ITERATIONS = 10


@dataclass(frozen=True)
class _NoiseSource:
    """The observations that one precision is estimated from."""

    observations: Ints
    design: RunDesign


@dataclass(frozen=True)
class _Crossing:
    """Pairs of runs that share a precision: each of `left_runs` with each other weighted run."""

    left_runs: Ints
    run_weights: Floats  # (runs,) 1/2 for a left run, whose pairs occur twice; otherwise 1 or 0.
    noise_source: _NoiseSource | None


def _create_noise_source(design: RunDesign, runs: Ints) -> _NoiseSource | None:
    """Return the repeated observations in `runs`, or None if they leave too few residuals."""
    is_used = np.isin(design.runs, runs)
    is_used &= design.counts[:, runs].sum(1)[design.conditions] > 1
    if not is_used.any():
        return None
    subset = RunDesign(design.conditions[is_used], design.runs[is_used])
    if subset.residual_freedom < _MIN_FREEDOM:
        return None
    return _NoiseSource(np.flatnonzero(is_used), subset)


def _plan_by_groups(design: RunDesign) -> list[_Crossing] | None:
    """Deal the runs into three groups. Each whitens the pairs within and between the next two."""
    run_count = design.counts.shape[1]
    # Runs of one block stay together, since only they repeat each other's conditions.
    by_block = np.argsort(design.blocks[design.counts.argmax(0)], kind="stable")
    groups = by_block.argsort() * _GROUP_COUNT // run_count
    crossings = []
    for group in range(_GROUP_COUNT):
        if not (source := _create_noise_source(design, np.flatnonzero(groups == group))):
            return None
        is_left = groups == (group + 1) % _GROUP_COUNT
        is_right = groups == (group + 2) % _GROUP_COUNT
        crossings.append(_Crossing(np.flatnonzero(is_left), is_left / 2 + is_right, source))
    return crossings


def _plan_by_pairs(design: RunDesign) -> list[_Crossing] | None:
    """Whiten each pair of runs by all the others. This serves designs with few runs."""
    runs = np.arange(design.counts.shape[1])
    if len(runs) > _MAX_PAIRED_RUNS:
        return None
    crossings = []
    for first, second in combinations(runs, 2):
        if not (source := _create_noise_source(design, np.setdiff1d(runs, [first, second]))):
            return None
        crossings.append(_Crossing(np.array([first]), (runs == second).astype(float), source))
    return crossings


class Crossnobis:
    """Estimate the products of the conditions' true patterns from pairs of different runs.

    Attributes:
        cells: (observations,) Observations of one condition in one run share a cell.
        noise: The normalisation in use. It is "none" if the other runs hold no residuals.
    """

    def __init__(self, design: RunDesign, noise: str) -> None:
        self._design = design
        keys, self.cells = np.unique_inverse(
            design.runs * design.condition_count + design.conditions
        )
        self._cell_runs, self._cell_conditions = np.divmod(keys, design.condition_count)
        self._incidence = count_observations(self._cell_conditions, self._cell_runs)
        self._is_complete = bool(self._incidence.all())
        self._shared_runs = self._incidence @ self._incidence.T
        self._run_counts = self._incidence.sum(1)
        pairings = np.outer(self._run_counts, self._run_counts) - self._shared_runs
        self._pairings = np.where(pairings, pairings, np.nan)
        crossings = None
        if noise != "none":
            crossings = _plan_by_groups(design) or _plan_by_pairs(design)
        self.noise = noise if crossings else "none"
        runs = np.arange(design.counts.shape[1])
        self._crossings = crossings or [_Crossing(runs, np.full(len(runs), 0.5), None)]

    def summarize(self, values: Floats) -> list[Floats]:
        """Reduce (observations, targets) to the (rows, targets) arrays of `compute_products`.

        For each crossing these are its left runs' patterns, the weighted sum of all runs' patterns,
        and any residuals. Each run is centred on its own, which removes its offset.
        """
        patterns = group_means(values, self.cells)
        patterns -= group_means(patterns, self._cell_runs)[self._cell_runs]
        summaries = []
        for crossing in self._crossings:
            weights = crossing.run_weights[self._cell_runs]
            condition_count = self._design.condition_count
            summaries.append(patterns[np.isin(self._cell_runs, crossing.left_runs)])
            summaries.append(object_sums(patterns, self._cell_conditions, condition_count, weights))
            if source := crossing.noise_source:
                summaries.append(source.design.compute_residuals(values[source.observations]))
        return summaries

    def compute_products(self, *summaries: Floats) -> Floats:
        """Return (batch, conditions, conditions) products per target from batched `summarize`."""
        remaining = iter(summaries)
        total: Floats = np.zeros(())
        for crossing in self._crossings:
            patterns = next(remaining)
            sums = next(remaining)
            if source := crossing.noise_source:
                weighted = self._apply_precision(patterns, next(remaining), source)
                total = total + self._cross_runs(crossing, weighted, patterns, sums)
            else:
                total = total + self._cross_runs(crossing, patterns, patterns, sums) / sums.shape[2]
        products = (total + total.mT) / self._pairings
        return products if self._is_complete else self._correct_run_centering(products)

    def _apply_precision(self, patterns: Floats, residuals: Floats, source: _NoiseSource) -> Floats:
        """Multiply by the precision, and divide by the number of targets that have noise."""
        freedom = source.design.residual_freedom
        raw_gains = compute_gains(residuals, freedom)
        gains = shrink_gains(raw_gains, freedom)
        weighted = patterns * gains
        if self.noise == "shrinkage":
            weighted = decorrelate(weighted, residuals * raw_gains, freedom, is_root=False)
        weighted *= gains / count_noisy_targets(gains)
        return weighted

    def _cross_runs(
        self, crossing: _Crossing, weighted: Floats, patterns: Floats, sums: Floats
    ) -> Floats:
        """Sum the products of each left run with the weighted sum of the other runs."""
        condition_count = self._design.condition_count
        same_run_weight = crossing.run_weights[crossing.left_runs[0]]
        if self._is_complete:
            shape = len(patterns), -1, condition_count, patterns.shape[2]
            other_runs = sums[:, None] - same_run_weight * patterns.reshape(shape)
            return (weighted.reshape(shape) @ other_runs.mT).sum(1)
        is_left = np.isin(self._cell_runs, crossing.left_runs)
        conditions = self._cell_conditions[is_left]
        products = np.zeros((len(patterns), condition_count, condition_count))
        for run in crossing.left_runs:
            cells = self._cell_runs[is_left] == run
            other_runs = sums.copy()
            other_runs[:, conditions[cells]] -= same_run_weight * patterns[:, cells]
            products[:, conditions[cells]] += weighted[:, cells] @ other_runs.mT
        return products

    def _correct_run_centering(self, products: Floats) -> Floats:
        """Undo the distortion from centring runs that hold different conditions.

        Richardson's iteration solves `_predict_products(estimate) = products`. It is linear, so the
        estimate for pure noise stays 0 on average, which fitting the offsets first would not give.
        """
        estimate = products
        for _ in range(_CORRECTION_ITERATIONS):
            estimate = estimate + products - self._predict_products(estimate)
        if self._design.block_count == 1:
            return estimate
        centering = self._design.center_blocks(np.eye(self._design.condition_count))
        return centering @ estimate @ centering

    def _predict_products(self, true_products: Floats) -> Floats:
        """Return the expected products of centred runs, for the products of the true patterns."""
        incidence = self._incidence
        averaging = incidence / incidence.sum(0)
        centering_sum = np.diag(self._run_counts) - averaging @ incidence.T
        all_pairs = centering_sum @ true_products @ centering_sum
        row_means = true_products @ averaging
        run_means = (row_means * averaging).sum(1, keepdims=True)
        shifts = (incidence * (row_means - run_means / 2)) @ incidence.T
        same_run = self._shared_runs * true_products - shifts - shifts.mT
        return (all_pairs - same_run) / self._pairings
