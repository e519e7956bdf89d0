"""Comparing RDMs when conditions are drawn with replacement.

A pair of conditions then appears as often as the product of their counts, and a condition is never
paired with its own copy. So weights can stand in for the resampled RDMs.
"""

from collections.abc import Callable

import numpy as np
import scipy

from objdims.core.arrays import Bools, Floats
from objdims.core.progress import progress
from objdims.stats.backend import NUMPY, map_rows
from objdims.stats.quadratic import quadratic_form
from objdims.stats.ranks import TauA, WeightedRanks
from objdims.stats.rdm import by_cells_present, unit_rows

MANY_CELLS = 500 * 499 // 2
_LABEL = "Resampling RDMs"


def resampled(models: Floats, data: Floats, measure: str, counts: Floats) -> Floats:
    """(resamples, models, subjects) for conditions drawn `counts` (resamples, conditions) times."""
    result = np.empty((len(counts), len(models), len(data)))
    for subjects, present in by_cells_present(data):
        result[..., subjects] = _on_cells(models, data[subjects], present, measure, counts)
    return result


def mean_over_subjects(values: Floats, counts: Floats) -> Floats:
    """(resamples, models) for subjects drawn `counts` (resamples, subjects) times.

    A subject with few cells may have too few in a resample, and then sits it out.
    """
    total = np.vecdot(~np.isnan(values), counts[:, None])
    return np.vecdot(np.nan_to_num(values), counts[:, None]) / np.where(total, total, np.nan)


def _on_cells(models: Floats, data: Floats, present: Bools, measure: str, counts: Floats) -> Floats:
    rdms, n_models = np.concatenate([models, data])[:, present], len(models)
    if measure in ("pearson", "cosine"):
        return _of_values(rdms, n_models, present, counts, centre=measure == "pearson")
    if measure == "spearman" and rdms.shape[1] >= MANY_CELLS:
        return _of_nearly_fixed_ranks(rdms, n_models, present, counts)
    first, second = (index[present] for index in np.triu_indices(counts.shape[1], 1))

    def weights_of(block: Floats) -> Floats:
        return block.take(first, axis=1) * block.take(second, axis=1)

    if measure == "tau_a":
        tau_a = TauA(rdms[:n_models], rdms[n_models:])

        def of_repeats(block: Floats) -> Floats:
            return np.array([tau_a(repeats=own) for own in weights_of(block).astype(int)])

        return map_rows(of_repeats, counts, rdms.size, _LABEL)
    rankers = [WeightedRanks(rdm) for rdm in rdms]

    def of_ranks(block: Floats) -> Floats:
        weights = weights_of(block)
        ranks = np.stack([rank(weights) for rank in rankers], 1)
        weighted = ranks * weights[:, None]
        cross = weighted[:, :n_models] @ ranks[:, n_models:].mT
        squares = np.vecdot(weighted, ranks)
        return _correlations(cross, weighted.sum(2), squares, weights.sum(1), n_models)

    return map_rows(of_ranks, counts, rdms.size, _LABEL)


def _summing(present: Bools, counts: Floats) -> Callable[[Floats | float], Floats]:
    """Each resample's weighted sum over the cells is a quadratic form in its counts."""
    cells = np.zeros(len(present))

    def summed(values: Floats | float) -> Floats:
        cells[present] = values
        return quadratic_form(scipy.spatial.distance.squareform(cells), NUMPY)(counts) / 2

    return summed


def _for_pairs(value: Callable[[int, int], Floats], rdms: Floats, n_models: int) -> Floats:
    """(resamples, models, subjects) Where both are the same RDMs, each pair is worked out once."""
    is_square = np.array_equal(rdms[:n_models], rdms[n_models:])
    found: dict[tuple[int, int], Floats] = {}
    for one, other in progress(_LABEL, list(np.ndindex(n_models, len(rdms) - n_models))):
        is_known = is_square and other < one
        found[one, other] = found[other, one] if is_known else value(one, n_models + other)
    return np.stack(list(found.values()), 1).reshape(-1, n_models, len(rdms) - n_models)


def _of_values(rdms: Floats, n_models: int, present: Bools, counts: Floats, centre: bool) -> Floats:
    rdms, summed = unit_rows(rdms, centre), _summing(present, counts)
    cross = _for_pairs(lambda one, other: summed(rdms[one] * rdms[other]), rdms, n_models)
    squares = np.array([summed(rdm**2) for rdm in rdms]).T
    sums = np.array([summed(rdm) for rdm in rdms]).T if centre else np.zeros_like(squares)
    return _correlations(cross, sums, squares, summed(1.0), n_models)


def _of_nearly_fixed_ranks(rdms: Floats, n_models: int, present: Bools, counts: Floats) -> Floats:
    """Among very many cells a resample barely moves the ranks, so first order is enough (Hajek).

    A cell then adds its own product of ranks, and what it does to the others' by pushing them up.
    """
    summed, count = _summing(present, counts), rdms.shape[1]
    rankers, total = [WeightedRanks(rdm) for rdm in rdms], summed(1.0)
    ranks = [rank(np.ones((1, count))) - count for rank in rankers]

    def products(one: int, other: int) -> Floats:
        pushed = (rankers[one](ranks[other]) + rankers[other](ranks[one]))[0]
        return summed((ranks[one] * ranks[other])[0] - (pushed - pushed.mean()))

    squares = np.array([products(own, own) for own in range(len(rdms))]).T
    cross = _for_pairs(products, rdms, n_models)
    return _correlations(cross, np.zeros_like(squares), squares, total, n_models)


def _correlations(
    cross: Floats, sums: Floats, squares: Floats, total: Floats, split: int
) -> Floats:
    means = sums / np.maximum(total, 1)[:, None]
    variation = squares - sums * means
    spread = np.sqrt(np.where(variation > 1e-12 * squares, variation, np.nan))
    covariance = cross - sums[:, :split, None] * means[:, None, split:]
    return covariance / (spread[:, :split, None] * spread[:, None, split:])
