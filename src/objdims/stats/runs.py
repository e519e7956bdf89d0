"""Runs as a nuisance factor: each response is modelled as condition + run + noise."""

from functools import cached_property

import numpy as np
import scipy

from objdims.core.arrays import Bools, Floats, Ints
from objdims.stats.objects import group_means, object_sums

# A condition in this many times the median number of runs is an anchor, such as a catch trial.
_ANCHOR_RATIO = 1.5
# A contrast of conditions is confounded if runs explain more than this share of its variance.
_MAX_CONFOUNDED_SHARE = 0.7
_MISSING_DATA_ITERATIONS = 10


def find_components(incidence: Floats) -> Ints:
    """Label the connected components of the rows of `incidence`, linked by shared columns."""
    if incidence.all(0).any():
        return np.zeros(len(incidence), int)
    links = scipy.sparse.csr_array(incidence)
    graph = scipy.sparse.block_array([[None, links], [links.T, None]])
    labels = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    return np.unique_inverse(labels[: len(incidence)]).inverse_indices


def count_observations(conditions: Ints, runs: Ints) -> Floats:
    """Count the observations of each condition in each run, as (conditions, runs)."""
    counts = np.zeros((conditions.max() + 1, runs.max() + 1))
    np.add.at(counts, (conditions, runs), 1)
    return counts


def find_blocks(counts: Floats) -> Ints:
    """Label the sets of conditions whose differences are identified, from `count_observations`.

    A few anchors that recur in otherwise separate runs do not join those runs. Their noise would
    be shared by all conditions of a run, exactly as the run's offset is.
    """
    blocks = find_components(counts)
    run_counts = np.count_nonzero(counts, axis=1)
    is_anchor = run_counts > _ANCHOR_RATIO * np.median(run_counts)
    if not is_anchor.any():
        return blocks
    regular_blocks = find_components(counts[~is_anchor])
    if regular_blocks.max() + 1 == len(np.unique(blocks[~is_anchor])):
        return blocks
    blocks[~is_anchor] = regular_blocks
    blocks[is_anchor] = regular_blocks.max() + 1 + find_components(counts[is_anchor])
    return blocks


class RunDesign:
    """One subject's observations of conditions in runs.

    Attributes:
        conditions: (observations,) Renumbered from 0 with no gap.
        runs: (observations,) Renumbered likewise; all 0 if the study gives no runs.
        counts: (conditions, runs) The number of observations.
        blocks: (conditions,) Differences between conditions are identified only within a block.
    """

    def __init__(self, conditions: Ints, runs: Ints | None) -> None:
        self.conditions = np.unique_inverse(conditions).inverse_indices
        if runs is None:
            runs = np.zeros(len(conditions), int)
        self.runs = np.unique_inverse(runs).inverse_indices
        self.counts = count_observations(self.conditions, self.runs)
        self.blocks = find_blocks(self.counts)
        self.block_count = int(self.blocks.max()) + 1
        # One offset is fitted for each block's part of each run.
        segments = self.runs * self.block_count + self.blocks[self.conditions]
        self._segments = np.unique_inverse(segments).inverse_indices
        self._segment_counts = count_observations(self.conditions, self._segments)
        self._shares = self._segment_counts / self._segment_counts.sum(1, keepdims=True)
        block_shares = group_means(self._shares, self.blocks)[self.blocks]
        self.is_balanced = bool(np.allclose(self._shares, block_shares))

    @property
    def condition_count(self) -> int:
        return len(self.blocks)

    @property
    def offset_count(self) -> int:
        """The number of run offsets that the data identify."""
        return self._segment_counts.shape[1] - self.block_count

    @property
    def residual_freedom(self) -> int:
        return len(self.conditions) - self.condition_count - self.offset_count

    def count_offsets(self, is_present: Bools) -> Ints:
        """Count the identified offsets of each target, given its (observations, targets) values."""
        counts = object_sums(is_present, self._segments, self._segment_counts.shape[1])
        return np.maximum(np.count_nonzero(counts, axis=0) - self.block_count, 0)

    @cached_property
    def _offset_covariance(self) -> Floats:
        counts = self._segment_counts
        return scipy.linalg.pinvh(np.diag(counts.sum(0)) - counts.T @ self._shares, atol=1e-9)

    def remove_offsets(self, values: Floats) -> Floats:
        """Subtract the least-squares run offsets from (observations, targets), ignoring NaN."""
        if not self.offset_count:
            return values
        iteration_count = _MISSING_DATA_ITERATIONS if np.isnan(values.sum()) else 1
        for _ in range(iteration_count):
            residuals = values - group_means(values, self.conditions)[self.conditions]
            residuals[np.isnan(residuals)] = 0
            sums = object_sums(residuals, self._segments, self._segment_counts.shape[1])
            values = values - (self._offset_covariance @ sums)[self._segments]
        return values

    def compute_residuals(self, values: Floats) -> Floats:
        """Return (observations, targets) less conditions and runs, with 0 for a missing value."""
        values = self.remove_offsets(values)
        residuals = values - group_means(values, self.conditions)[self.conditions]
        residuals[np.isnan(residuals)] = 0
        return residuals

    def compute_means(self, values: Floats) -> Floats:
        """Estimate (conditions, targets) free of run offsets. Several blocks are each centred."""
        if not self.is_balanced or np.isnan(values.sum()):
            values = self.remove_offsets(values)
        return self.center_blocks(group_means(values, self.conditions))

    def center_blocks(self, values: Floats) -> Floats:
        """Subtract each block's mean from (conditions, ...), if there are several blocks."""
        if self.block_count == 1:
            return values
        return values - group_means(values, self.blocks)[self.blocks]

    def find_unidentified_pairs(self) -> Bools:
        """Mark the (pairs,) of conditions that lie in different blocks."""
        first, second = np.triu_indices(self.condition_count, 1)
        return self.blocks[first] != self.blocks[second]

    def compute_mean_covariance(self) -> Floats:
        """Return the covariance of `compute_means` for white noise, before blocks are centred."""
        from_offsets = self._shares @ self._offset_covariance @ self._shares.T
        return np.diag(1 / self.counts.sum(1)) + from_offsets

    def list_confounded_contrasts(self) -> Floats:
        """Return the (conditions, contrasts) that runs determine wholly or for the most part.

        These are the blocks, and any contrasts between weakly linked parts of a block.
        """
        contrasts = [np.eye(self.block_count)[self.blocks]]
        if not self.is_balanced:
            counts = self._segment_counts
            condition_scales = np.sqrt(counts.sum(1, keepdims=True))
            normalized = counts / condition_scales / np.sqrt(counts.sum(0))
            vectors, correlations, _ = np.linalg.svd(normalized, full_matrices=False)
            is_confounded = correlations**2 > _MAX_CONFOUNDED_SHARE
            weak = vectors[:, is_confounded] / condition_scales
            contrasts.append(weak)
        return np.hstack(contrasts)
