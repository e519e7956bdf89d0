"""Comparing models with the RDMs of many time bins or searchlights, corrected over them all."""

import numpy as np

from objdims.core.arrays import Bools, Floats, Ints
from objdims.stats.backend import map_folds
from objdims.stats.rdm_permutation import moved_cells

_VALUES_PER_BLOCK = 2_000_000


def largest_relabelled(models: Floats, data: Floats, orders: Ints) -> Floats:
    """(permutations,) The largest product of any model, its conditions shuffled, with any row.

    Both are (some, pairs), standardised so that their products are correlations.
    """
    if not len(orders):
        return np.empty(0)
    cells_of, rows = moved_cells(orders.shape[1]), data.astype(np.float32)
    single, size = models.astype(np.float32), max(16, _VALUES_PER_BLOCK // max(data.shape))

    def largest(block: Ints) -> Floats:
        cells = cells_of(block)
        return np.max([(model.take(cells) @ rows.T).max(1) for model in single], axis=0)

    blocks = [orders[start : start + size] for start in range(0, len(orders), size)]
    return np.concatenate(map_folds(largest, blocks, data.shape[1], "Shuffling RDMs"))


def onsets(above: Bools, anchor: int) -> Ints:
    """(resamples,) from (resamples, bins): where the stretch that holds `anchor` starts, or else
    the next one. It is the number of bins if there is none.

    A resample carries the noise twice, so a lone early bin would often pass by chance.
    """
    before = np.cumprod(above[:, anchor::-1], axis=1).sum(1)
    after = np.cumprod(~above[:, anchor:], axis=1).sum(1)
    return np.where(before > 0, anchor + 1 - before, anchor + after)
