"""Rank statistics of RDMs that are sorted once, and then weighted or rearranged many times."""

import numpy as np
import scipy

from objdims.core.arrays import Floats, Ints


class WeightedRanks:
    """Ranks of cells that are each repeated by a weight."""

    def __init__(self, rdm: Floats) -> None:
        self._order = np.argsort(rdm)
        _, level, sizes = np.unique(rdm, return_inverse=True, return_counts=True)
        ends = np.cumsum(sizes)
        self._below, self._through = (ends - sizes)[level], ends[level]

    def __call__(self, weights: Floats) -> Floats:
        """Twice the midrank, less one, for weights (resamples, pairs)."""
        running = np.zeros((len(weights), weights.shape[1] + 1))
        np.cumsum(weights.take(self._order, axis=1), axis=1, out=running[:, 1:])
        return running.take(self._below, axis=1) + running.take(self._through, axis=1)


class TauA:
    """Kendall's tau-a between (models, pairs) and (subjects, pairs)."""

    def __init__(self, models: Floats, data: Floats) -> None:
        self._models, levels = (
            scipy.stats.rankdata(rdms, "dense", axis=1).astype(np.intp) for rdms in (models, data)
        )
        self._has_ties = self._models.max(1) < models.shape[1]
        self._orders = np.argsort(levels, axis=1)
        self._levels = np.take_along_axis(levels, self._orders, axis=1)

    def __call__(self, cells: Ints | None = None, repeats: Ints | None = None) -> Floats:
        """(models, subjects) For each of the data's cells, `cells` names the models' cell that it
        meets, and `repeats` how often."""
        # The counting inside SciPy's kendalltau, which would spend most of its time sorting again.
        from scipy.stats._stats import _kendall_dis as count_discordant

        models = self._models if cells is None else self._models.take(cells, axis=1)
        balance = np.empty((len(models), len(self._orders)))
        for subject, (order, levels) in enumerate(zip(self._orders, self._levels, strict=True)):
            if repeats is not None:
                order, levels = order.repeat(repeats[order]), levels.repeat(repeats[order])
            if len(order) < 2:
                return np.full_like(balance, np.nan)
            sizes = np.bincount(levels)
            untied = (len(order) ** 2 - sizes @ sizes) // 2
            for index, ranks in enumerate(models.take(order, axis=1)):
                discordant = count_discordant(levels, ranks)
                concordant = untied - discordant
                if self._has_ties[index]:
                    concordant = count_discordant(levels, ranks.max() + 1 - ranks)
                balance[index, subject] = concordant - discordant
        return balance / (len(order) * (len(order) - 1) / 2)
