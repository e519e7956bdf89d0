"""RDMs from repeated responses. Many time bins or searchlights go through at once, as a batch."""

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.core.rdms import CROSSNOBIS
from objdims.stats.backend import map_rows
from objdims.stats.crossnobis import Crossnobis
from objdims.stats.objects import group_means
from objdims.stats.runs import RunDesign
from objdims.stats.whitening import compute_gains, count_noisy_targets, decorrelate


def convert_to_distances(products: Floats) -> Floats:
    """Return (batch, pairs) squared distances from (batch, conditions, conditions) products."""
    halves = np.diagonal(products, 0, 1, 2) / 2
    return 2 * _condense(halves[:, None] + halves[..., None] - products)


def _condense(squares: Floats) -> Floats:
    upper = np.flatnonzero(~np.tri(squares.shape[1], dtype=bool))
    return squares.reshape(len(squares), -1).take(upper, 1)


class Distances:
    """Turn one subject's observations into an RDM that is free of run offsets.

    Attributes:
        design: The conditions and runs of the observations.
        cells: (observations,) Observations of one cell are averaged.
        noise: The noise normalisation in use.
    """

    def __init__(self, conditions: Ints, runs: Ints | None, distance: str, noise: str) -> None:
        """`conditions` and `runs` are (observations,). Crossnobis needs runs."""
        self._distance = distance
        self.design = RunDesign(conditions, runs)
        self.n_pairs = self.design.condition_count * (self.design.condition_count - 1) // 2
        self._crossnobis = Crossnobis(self.design, noise) if distance == CROSSNOBIS else None
        self.cells = self._crossnobis.cells if self._crossnobis else self.design.conditions
        self.noise = self._crossnobis.noise if self._crossnobis else noise

    def summaries(self, values: Floats) -> list[Floats]:
        """Reduce (observations, targets) to the (rows, targets) arrays that `between` takes."""
        if self._crossnobis:
            return self._crossnobis.summarize(values)
        patterns = self.design.compute_means(values)
        if self.noise == "none":
            return [patterns]
        residuals = values - group_means(values, self.cells)[self.cells]
        return [patterns, np.nan_to_num(residuals, copy=False)]

    def between(self, *summaries: Floats) -> Floats:
        """(batch, pairs) from a batch of `summaries`. A target without noise does not count."""
        if self._crossnobis:
            return convert_to_distances(self._crossnobis.compute_products(*summaries))
        return self._compare_means(*summaries)

    def _compare_means(self, patterns: Floats, residuals: Floats | None = None) -> Floats:
        is_correlation = self._distance == "correlation"
        target_counts = np.array(patterns.shape[2])
        if not is_correlation:  # A large baseline would cost digits.
            patterns = patterns - patterns.mean(1, keepdims=True)
        weighted = patterns
        if residuals is not None:
            freedom = len(self.cells) - self.design.condition_count
            gains = compute_gains(residuals, freedom)
            target_counts = count_noisy_targets(gains)
            patterns = weighted = patterns * gains
            if self.noise == "shrinkage":
                weighted = decorrelate(patterns, residuals * gains, freedom, is_root=is_correlation)
        if not is_correlation:
            return convert_to_distances(weighted @ patterns.mT / target_counts)
        centered = weighted - weighted.mean(2, keepdims=True)
        products = centered @ centered.mT
        scales = 1 / np.sqrt(np.maximum(np.diagonal(products, 0, 1, 2), 1e-300))
        products *= scales[:, None]
        products *= scales[..., None]
        return 1 - _condense(products)

    def over_time(self, values: Floats) -> Floats:
        """(times, pairs) from (observations, targets, times)."""
        _, target_count, time_count = values.shape
        flat = self.summaries(values.reshape(len(values), -1))
        parts = [part.reshape(-1, target_count, time_count).transpose(2, 0, 1) for part in flat]

        def compute_bins(bins: range) -> Floats:
            return self.between(*(part[bins.start : bins.stop].copy() for part in parts))

        size = parts[0][0].size + self.design.condition_count**2
        return map_rows(compute_bins, range(time_count), size)
