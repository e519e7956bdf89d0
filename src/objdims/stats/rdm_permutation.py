"""Comparing RDMs when the models' conditions are shuffled."""

from collections.abc import Callable

import numpy as np
import scipy

from objdims.core.arrays import Bools, Floats, Ints
from objdims.stats.backend import map_rows, map_threads
from objdims.stats.ranks import TauA, WeightedRanks
from objdims.stats.rdm import by_cells_present, standardised

_FEW_CELLS = 0.12  # Below this share, ranking them anew is quicker than going through all cells.
_MANY_CONDITIONS, _BAND = 300, 32
_LABEL = "Shuffling RDMs"


def relabelled(models: Floats, data: Floats, measure: str, orders: Ints) -> Floats:
    """(permutations, models) The mean over subjects, each on the cells that they have."""
    total = np.zeros((len(orders), len(models)))
    for subjects, present in by_cells_present(data) if len(orders) else ():
        share = len(subjects) / len(data)
        total += share * _on_cells(models, data[subjects], present, measure, orders)
    return total


def moved_cells(n_conditions: int) -> Callable[..., Ints]:
    """From orders (permutations, conditions) to the cell that each pair then meets."""
    first, second = np.triu_indices(n_conditions, 1)
    pair_of = scipy.spatial.distance.squareform(np.arange(len(first))).ravel()

    def cells_of(block: Ints, rows: Ints = first, columns: Ints = second) -> Ints:
        return pair_of.take((block * n_conditions).take(rows, 1) + block.take(columns, 1))

    return cells_of


def _products_by_bands(rdm: Floats, others: Floats, orders: Ints) -> Floats:
    """(permutations, others) A large RDM is shuffled some rows at a time, which stay in cache."""
    square, count = scipy.spatial.distance.squareform(rdm), orders.shape[1]
    starts = range(0, count, _BAND)
    uppers = (np.triu(scipy.spatial.distance.squareform(own)) for own in others)
    cut = ([own[at : at + _BAND, at:].ravel() for at in starts] for own in uppers)
    bands = [np.stack(same) for same in zip(*cut, strict=True)]

    def products(order: Ints) -> Floats:
        moved = (square[order[at : at + _BAND]].take(order[at:], 1, mode="wrap") for at in starts)
        return np.sum([band @ own.ravel() for band, own in zip(bands, moved, strict=True)], axis=0)

    return np.array(map_threads(products, list(orders), _LABEL))


def _on_cells(models: Floats, data: Floats, present: Bools, measure: str, orders: Ints) -> Floats:
    first, second = np.triu_indices(orders.shape[1], 1)
    own_first, own_second, cells_of = first[present], second[present], moved_cells(orders.shape[1])

    if measure == "tau_a":
        tau_a = TauA(models, data[:, present])

        def of_orders(block: Ints) -> Floats:
            every = cells_of(block, own_first, own_second)
            return np.array([tau_a(cells).mean(1) for cells in every])

        return map_rows(of_orders, orders, len(first), _LABEL)

    if present.mean() < _FEW_CELLS:
        mean = standardised(data[:, present], measure).mean(0)

        def of_few_cells(block: Ints) -> Floats:
            met = models.take(cells_of(block, own_first, own_second), axis=1)
            return (standardised(met, measure) @ mean).T

        return map_rows(of_few_cells, orders, len(models) * len(mean), _LABEL)

    # Shuffling the subjects' mean the opposite way serves every model at once.
    group, standard = np.zeros(len(first)), standardised(models, measure)
    group[present] = standardised(data[:, present], measure).mean(0)
    inverse = np.argsort(orders, axis=1)
    if present.all() and orders.shape[1] > _MANY_CONDITIONS:
        return _products_by_bands(group, standard, inverse)
    if present.all():
        return map_rows(lambda block: group.take(cells_of(block)) @ standard.T, inverse, len(first))
    rankers = [WeightedRanks(model) for model in models] if measure == "spearman" else []

    def of_present_cells(block: Ints) -> Floats:
        """Each permutation leaves out other cells of the models, which are standardised anew."""
        cells = cells_of(block)
        kept, moved = present.take(cells).astype(float), group.take(cells)
        if rankers:
            ranks = np.stack([rank(kept) for rank in rankers], axis=2)
            cross, sums, squares = (
                (weights[:, None] @ values)[:, 0]
                for weights, values in ((moved, ranks), (kept, ranks), (kept, ranks**2))
            )
        else:
            cross, sums, squares = moved @ standard.T, kept @ standard.T, kept @ (standard**2).T
        variation = squares - (measure != "cosine") * sums**2 / present.sum()
        return cross / np.sqrt(np.where(variation > 1e-12 * squares, variation, np.inf))

    return map_rows(of_present_cells, inverse, len(first) * max(1, len(rankers)), _LABEL)
