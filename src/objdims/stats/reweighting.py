"""Reweighted RSA: a weight for each unit, so that products of units add up to the similarities."""

import numpy as np
import scipy

from objdims.core.arrays import Bools, Floats, Ints
from objdims.stats.components import Scaling, unit_blocks
from objdims.stats.rdm import unit_rows

# In units of the total variance of a pair's products.
RELATIVE_PENALTIES = 10.0 ** np.array([-1, 0, 0.5, 1, 1.5, 2, 3])
MOST_WEIGHTS = 4096  # The fewer of the units, and of the pairs that a fit trains on.
_TRAINED = 0.45  # The share of the pairs in an average fit.
_VALUES_PER_BLOCK = 4_000_000


def correlations(predicted: Floats, observed: Floats) -> Floats:
    """Pearson's r along the last axis, on the cells that were observed. It is 0 without spread."""
    present = ~np.isnan(observed)
    count = np.maximum(present.sum(-1, keepdims=True), 1)
    sides = [np.where(present, own, 0).astype(float) for own in (predicted, observed)]
    one, other = ((own - own.sum(-1, keepdims=True) / count) * present for own in sides)
    lengths = np.sqrt(np.vecdot(one, one) * np.vecdot(other, other))
    return np.vecdot(one, other) / np.where(lengths > 0, lengths, np.inf)


def mean_r(by_fold: Floats) -> Floats:
    """Over the first axis, through Fisher's z."""
    return np.tanh(np.arctanh(by_fold.clip(-1 + 1e-9, 1 - 1e-9)).mean(0))


def is_feasible(n_conditions: int, n_units: int) -> bool:
    return min(n_conditions * (n_conditions - 1) / 2 * _TRAINED, n_units) <= MOST_WEIGHTS


class Reweighting:
    """Ridge from the pairs' products, on the units or on the pairs, whichever are fewer."""

    def __init__(self, features: Floats) -> None:
        """`features` is (conditions, units). Scaling sees no RDM, so it takes all conditions.

        Each pattern is brought to length 1, so that equal weights give the cosine.
        """
        z_scores = Scaling.fit(features).apply(features)
        self._units = unit_rows(z_scores, centre=False).astype(np.float32)
        self._first, self._second = np.triu_indices(len(features), 1)
        self._kernel = None
        if len(self._first) * _TRAINED < features.shape[1]:
            self._kernel = np.zeros((len(self._first),) * 2, np.float32)
            for units in unit_blocks(features.shape[1], 2048):
                products = self._units[self._first, units] * self._units[self._second, units]
                self._kernel += products @ products.T

    def pairs_among(self, chosen: Bools) -> Ints:
        return np.flatnonzero(chosen[self._first] & chosen[self._second])

    def predict(
        self, train: Bools, tests: list[Ints], rdms: Floats, penalties: Floats = RELATIVE_PENALTIES
    ) -> list[Floats]:
        """For each list of pairs (penalties, RDMs, pairs), less an intercept.

        `train` marks conditions, and `rdms` is (RDMs, pairs). An empty cell counts as the mean.
        """
        own = rdms[:, self.pairs_among(train)]
        filled = np.maximum((~np.isnan(own)).sum(1, keepdims=True), 1)
        centred = np.nan_to_num(own - np.nansum(own, 1, keepdims=True) / filled).astype(np.float32)
        equations = self._on_units if self._kernel is None else self._on_pairs
        gram, right, reading = equations(train, np.concatenate(tests), centred)
        scale, predictions = max(float(np.trace(gram)) / own.shape[1], 1e-12), []
        for penalty in penalties * scale:
            penalised = gram.T.copy("F")
            penalised[np.diag_indices(len(gram))] += penalty
            factor = scipy.linalg.cho_factor(penalised, True, True, check_finite=False)
            solved = scipy.linalg.cho_solve(factor, right.T, check_finite=False)
            # Through SciPy too, or NumPy's waiting threads would take the cores from SciPy's.
            predictions.append(scipy.linalg.blas.sgemm(1, solved, reading.T, trans_a=True))
        return np.split(np.stack(predictions), np.cumsum([len(own) for own in tests[:-1]]), axis=2)

    def _on_pairs(self, train: Bools, test: Ints, centred: Floats) -> tuple[Floats, ...]:
        assert self._kernel is not None
        pairs = self.pairs_among(train)
        gram, reading = (self._kernel[rows].take(pairs, 1) for rows in (pairs, test))
        means = gram.mean(0)
        gram -= means
        gram -= (means - means.mean())[:, None]
        return gram, centred, reading - reading.mean(1, keepdims=True)

    def _on_units(self, train: Bools, test: Ints, centred: Floats) -> tuple[Floats, ...]:
        units = self._units[train]
        first, second = np.triu_indices(len(units), 1)
        squares = units * units
        sums = (units.sum(0) ** 2 - squares.sum(0)) / 2
        # The pairs of an image with itself, and the intercept, come off in one product.
        spare = np.vstack([squares, sums * np.float32(2 / len(first)) ** 0.5])
        gram = units.T @ units
        gram *= gram
        gram -= spare.T @ spare
        gram /= 2
        right, step = (
            np.zeros((len(centred), len(gram)), np.float32),
            _VALUES_PER_BLOCK // len(gram),
        )
        for start in range(0, len(first), step):
            block = slice(start, start + step)
            right += centred[:, block] @ (units[first[block]] * units[second[block]])
        return gram, right, self._units[self._first[test]] * self._units[self._second[test]]

    def held_out(self, folds: Ints, rdms: Floats) -> Floats:
        """(folds, RDMs) Pearson's r on the pairs of two held-out conditions.

        The folds stand in a ring. Each takes the penalty that is best on its two neighbours, left
        out in turn beside it, so that a fit without two folds serves both.
        """
        count = int(folds.max()) + 1
        tests = [self.pairs_among(folds == fold) for fold in range(count)]

        def scores(left_out: list[int], penalties: Floats) -> list[Floats]:
            some = [tests[fold] for fold in left_out]
            each = self.predict(~np.isin(folds, left_out), some, rdms, penalties)
            return [correlations(own, rdms[:, p]) for own, p in zip(each, some, strict=True)]

        inner, outer = np.zeros((count, len(RELATIVE_PENALTIES), len(rdms))), []
        for both in ([fold, (fold + 1) % count] for fold in range(count)):
            inner[both[::-1]] += scores(both, RELATIVE_PENALTIES)
        for fold, choices in enumerate(inner.argmax(1)):
            chosen, index = np.unique(choices, return_inverse=True)
            outer.append(scores([fold], RELATIVE_PENALTIES[chosen])[0][index, np.arange(len(rdms))])
        return np.array(outer)
