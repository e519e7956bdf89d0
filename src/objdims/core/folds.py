"""Cross-validation folds."""

from dataclasses import dataclass

import numpy as np

from objdims.core.arrays import Bools, Ints

_NO_TWINS: Ints = np.empty((0, 2), int)


@dataclass(frozen=True)
class Fold:
    train: Ints  # Image rows.
    test: Ints

    @classmethod
    def holding_out(cls, held_out: Bools, twins: Ints = _NO_TWINS) -> "Fold":
        """`twins` (pairs, 2) may be copies. The twin of a held-out image sits the fold out."""
        trains = ~held_out
        trains[twins[held_out[twins].any(1)]] = False
        return cls(np.flatnonzero(trains), np.flatnonzero(held_out))


def exemplar_folds(
    objects: Ints, exemplars: Ints, most: int, twins: Ints = _NO_TWINS
) -> list[Fold]:
    """Fold e holds out exemplar e of every object. There are none if most objects have one image.

    There are no more folds than the median object has exemplars, so each tests at least half of
    the objects; further exemplars wrap around. An object's only image is never held out.
    """
    counts = np.bincount(objects)
    n_folds = min(most, int(np.median(counts)))
    if n_folds < 2:
        return []
    fold_of = np.where(counts[objects] > 1, exemplars % n_folds, -1)
    folds = [Fold.holding_out(fold_of == fold, twins) for fold in range(n_folds)]
    # An object whose images are all twins has, in effect, one.
    fewest_trained = min(len(np.unique(objects[fold.train])) for fold in folds)
    return folds if 2 * fewest_trained > np.count_nonzero(counts) else []


def object_folds(
    objects: Ints, most: int, seed: int, repeat: int = 0, twins: Ints = _NO_TWINS
) -> list[Fold]:
    """Folds of whole objects. Objects are numbered by sorted name, so row order plays no part."""
    n_objects = int(objects.max()) + 1
    n_folds = min(most, n_objects)
    fold_of = np.random.default_rng([seed, 1, repeat]).permutation(n_objects) % n_folds
    return [Fold.holding_out(fold_of[objects] == fold, twins) for fold in range(n_folds)]
