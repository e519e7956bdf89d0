"""R squared of held-out predictions, with the ratings as they are or permuted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from objdims.core.arrays import Bools, Floats, Ints
from objdims.stats.objects import object_means, object_sums, resample_counts
from objdims.stats.patterns import by_dimension, find_patterns

_ORDERS_PER_BLOCK = 1000


@dataclass(frozen=True)
class Truth:
    """What the folds are tested against.

    Predictions are (images, dimensions, k) for each fold. R squared is either pooled over all
    folds, or taken in each and averaged. An image counts only where its object is rated, and a
    fold only if its ratings vary.
    """

    ratings: Floats  # (objects, dimensions), z-scored; NaN for an empty cell
    objects: Sequence[Ints]  # For each fold, its test images' objects.
    pooled: bool
    owners: Ints  # (rows,) Their objects. These differ if the ratings have a row for each image.

    def of(self, columns: Ints) -> "Truth":
        return replace(self, ratings=self.ratings[:, columns])

    @cached_property
    def _rated(self) -> Bools:
        return ~np.isnan(self.ratings)

    @cached_property
    def _counts(self) -> Floats:
        """(scored parts, objects)"""
        counts = np.stack([np.bincount(o, minlength=len(self.ratings)) for o in self.objects])
        return self._parts(counts.astype(float))

    @property
    def varies(self) -> Bools:
        """(dimensions,) Whether the held-out images leave anything to explain."""
        return np.asarray(~np.isnan(self._totals(self._counts)).all((0, 2)))

    def _parts(self, by_fold: Floats) -> Floats:
        return by_fold.sum(0, keepdims=True) if self.pooled else by_fold

    def _totals(self, weights: Floats) -> Floats:
        """(rows, dimensions, 1) Sums of squares about the mean, for weights (rows, objects)."""
        return _moments(np.nan_to_num(self.ratings), weights, weights @ self._rated)[1][..., None]

    def _where_rated(self, by_fold: Sequence[Floats]) -> list[Floats]:
        pairs = zip(by_fold, self.objects, strict=True)
        return [np.where(self._rated[objects, :, None], values, 0) for values, objects in pairs]

    def _squared_errors(self, predictions: Sequence[Floats]) -> list[Floats]:
        pairs = zip(predictions, self.objects, strict=True)
        return self._where_rated([(p - self.ratings[rows, :, None]) ** 2 for p, rows in pairs])

    def _errors(self, predictions: Sequence[Floats]) -> Floats:
        """(scored parts, dimensions, k)"""
        return self._parts(np.stack([own.sum(0) for own in self._squared_errors(predictions)]))

    def mean_r2(self, predictions: Sequence[Floats], by_object: bool = False) -> Floats:
        """(dimensions, k) `by_object` scores the mean prediction of each object's images."""
        if not by_object:
            return _mean_r2(self._errors(predictions), self._totals(self._counts))
        means = [
            object_means(values, objects) if len(objects) else values
            for values, objects in zip(predictions, self.objects, strict=True)
        ]
        return replace(self, objects=[np.unique(own) for own in self.objects]).mean_r2(means)

    def expected_r2(self, errors: Floats) -> Floats:
        """(dimensions, 1) from the expected errors (folds, dimensions) of shuffled ratings."""
        size, n_objects = self._counts @ self._rated, self._rated.sum(0)
        spread = size - self._counts**2 @ self._rated / np.maximum(size, 1)
        totals = np.where(spread > 0, spread * n_objects / (n_objects - 1), np.nan)
        return _mean_r2(self._parts(errors), totals)[:, None]

    def r2_samples(self, predictions: Sequence[Floats], n_bootstrap: int, seed: int) -> Floats:
        """(samples, dimensions, k) from which `standard_error` follows, differences included."""
        if not self.pooled:
            return 1 - self._errors(predictions) / self._totals(self._counts)
        squared = np.concatenate(self._squared_errors(predictions))
        errors = object_sums(squared, np.concatenate(self.objects), len(self.ratings))
        counts = self._counts[0]
        weights = np.zeros((n_bootstrap, len(counts)))
        tested, index = np.unique(self.owners[counts > 0], return_inverse=True)
        weights[:, counts > 0] = resample_counts(len(tested), n_bootstrap, seed)[:, index]
        return 1 - np.tensordot(weights, errors, 1) / self._totals(weights * counts)

    def standard_error(self, samples: Floats) -> Floats:
        """A sample whose ratings do not vary is NaN, and is passed over."""
        present = np.ma.masked_invalid(samples)
        spread = present.std(0, ddof=1) / (1 if self.pooled else np.sqrt(present.count(0)))
        return np.ma.filled(spread, np.nan)

    def refitted_null(self, errors: Sequence[Floats], orders: Ints) -> Floats:
        """Each fold's squared errors (permutations, dimensions, k) to R squared of that shape."""
        patterns = find_patterns(self.ratings)
        totals = [
            _permuted_moments(p.of(self.ratings), self._counts[:, p.rated], p.induced(orders))[1]
            for p in patterns
        ]
        return _mean_r2(self._parts(np.stack(errors)), by_dimension(patterns, totals, 2)[..., None])

    def residual_totals(self, fixed: Floats, orders: Ints) -> Floats:
        """(permutations, dimensions) Pooled sums of squares, once all but `fixed` is permuted."""
        totals = np.empty((len(orders), self.ratings.shape[1]))
        for pattern in find_patterns(self.ratings):
            counts, induced = self._counts[0, pattern.rated], pattern.induced(orders)
            both = zip(pattern.of(self.ratings).T, pattern.of(fixed).T, strict=True)
            for column, (ratings, own) in zip(pattern.columns, both, strict=True):
                made = own + (ratings - own)[induced]
                totals[:, column] = _moments(made.T, counts, np.asarray(counts.sum()))[1]
        return totals

    def fixed_null(self, predictions: Sequence[Floats], orders: Ints) -> Floats:
        """(permutations, dimensions, k) R squared of permuted ratings against fixed predictions."""
        predictions = self._where_rated(predictions)
        pairs = zip(predictions, self.objects, strict=True)
        sums = self._parts(np.stack([object_sums(p, o, len(self.ratings)) for p, o in pairs]))
        own = self._parts(np.stack([(predicted**2).sum(0) for predicted in predictions]))
        null = np.empty((len(orders), *own.shape[1:]))
        for pattern in find_patterns(self.ratings):
            ratings, counts = pattern.of(self.ratings), self._counts[:, pattern.rated]
            parts = counts.any(1)
            for start in range(0, len(orders), _ORDERS_PER_BLOCK):
                block = slice(start, start + _ORDERS_PER_BLOCK)
                induced = pattern.induced(orders[block])
                squares, totals = _permuted_moments(ratings, counts[parts], induced)
                for i, d in enumerate(pattern.columns):
                    cross = ratings[induced, i] @ sums[:, :, d][np.ix_(parts, pattern.rated)]
                    errors = own[parts, d][:, None] - 2 * cross + squares[:, :, i, None]
                    null[block, d] = _mean_r2(errors, totals[:, :, i, None])
        return null


def _mean_r2(errors: Floats, totals: Floats) -> Floats:
    """Over the parts, on the first axis, that have a total. With none, nothing is explained."""
    scored = ~np.isnan(totals)
    return (1 - errors / totals).sum(0, where=scored) / np.maximum(scored.sum(0), 1)


def _moments(ratings: Floats, weights: Floats, size: Floats) -> tuple[Floats, Floats]:
    """Sums of squares about zero and about the mean, for weights (..., objects) of sum `size`."""
    squares, size = weights @ ratings**2, np.where(size > 0, size, np.nan)
    centred = squares - (weights @ ratings) ** 2 / size
    return squares, np.where(centred > 1e-9 * size, centred, np.nan)


def _permuted_moments(ratings: Floats, counts: Floats, orders: Ints) -> tuple[Floats, Floats]:
    """Each (scored parts, permutations, dimensions), for ratings with no empty cell."""
    inverse = np.argsort(orders, axis=1)
    distinct = {own.tobytes(): own for own in counts}  # Folds of exemplars usually have the same.
    moments = {key: _moments(ratings, own[inverse], own.sum()) for key, own in distinct.items()}
    squares, centred = zip(*(moments[own.tobytes()] for own in counts), strict=True)
    return np.stack(squares), np.stack(centred)


def adjusted_r2(r2: Floats, n_points: Ints, k: Floats) -> Floats:
    """(dimensions, k) Empty where a dimension has too few points for k predictors."""
    freedom = n_points[:, None] - k - 1
    return 1 - (1 - r2) * (n_points[:, None] - 1) / np.where(freedom > 0, freedom, np.nan)
