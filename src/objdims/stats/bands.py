"""Banded ridge: each source of features has a kernel of its own, and the kernels are mixed."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, product

import numpy as np

from objdims.core.arrays import Floats
from objdims.stats.components import Components, Scaling, decompose, eigen

# A band's variance beside the strongest band's. So its penalty is the same, tenfold or infinite.
_WEIGHTS = (0.0, 0.1, 1.0)


def mixes(n_bands: int) -> list[tuple[float, ...]]:
    """Each band alone comes first, so that a tie goes to the simpler fit."""
    every = [mix for mix in product(_WEIGHTS[::-1], repeat=n_bands) if max(mix) == 1]
    return sorted(every, key=np.count_nonzero)


def decompose_mixes(
    train: Floats, tests: Sequence[Floats], widths: Sequence[int]
) -> Iterator[Components]:
    """For each of `mixes`, the PCA of (images, units) whose bands of `widths` units are weighted.

    Each band is first brought to a total variance of 1, so that a wide one drowns no narrow one.
    """
    if len(widths) < 2:
        yield decompose(train, tests)
        return
    spans = [slice(*ends) for ends in pairwise([0, *accumulate(widths)])]
    bands = [decompose(train[:, own], [test[:, own] for test in tests]) for own in spans]
    scaling = Scaling.joined([band.scaling for band in bands])
    totals = np.array([band.variances.sum() or 1.0 for band in bands])
    mixer = _Mixer(bands)
    for mix in mixes(len(bands)):
        if np.count_nonzero(mix) == 1:
            weights, own = np.array(mix), bands[mix.index(1)]
            scores = own.train, own.variances, own.tests
        else:
            scores = mixer.mixed(weights := np.array(mix) / totals)
        yield Components(scaling, *scores, np.repeat(weights, widths))


class _Mixer:
    """Works on the images or on the bands' components together, whichever are fewer."""

    def __init__(self, bands: Sequence[Components]) -> None:
        self._sizes = [len(band.variances) for band in bands]
        self._train = np.hstack([band.train for band in bands])
        self._tests = [np.hstack(own) for own in zip(*(band.tests for band in bands), strict=True)]
        self._is_tall = len(self._train) > sum(self._sizes)
        sides = [self._train.T] if self._is_tall else [band.train for band in bands]
        self._products = np.stack([side @ side.T for side in sides])

    def mixed(self, weights: Floats) -> tuple[Floats, Floats, list[Floats]]:
        """The training scores, their sums of squares, and the test sets' scores."""
        each = np.repeat(weights, self._sizes)
        if self._is_tall:
            variances, basis = eigen(self._products[0] * np.sqrt(np.outer(each, each)))
            basis *= np.sqrt(each)[:, None]
            return self._train @ basis, variances, [test @ basis for test in self._tests]
        variances, vectors = eigen(np.tensordot(weights, self._products, 1))
        lengths = np.sqrt(variances)
        tests = [test * each @ self._train.T @ vectors / lengths for test in self._tests]
        return vectors * lengths, variances, tests
