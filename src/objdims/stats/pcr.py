"""The paper's read-out: least squares on the k components that survive recursive elimination.

Training scores are orthogonal, so dropping one leaves the other coefficients as they were. The
elimination is therefore one sort by |coefficient|, and coefficients are linear in the ratings.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.stats.backend import NUMPY, Array, Backend, map_threads
from objdims.stats.objects import Images, object_sums

_BLOCKS_IN_A_SHARE = 8  # Of the permutations. Each core takes one share at a time.


class PcrFit:
    def __init__(self, train: Images, variances: Floats, ratings: Floats) -> None:
        """`ratings` is (objects, dimensions)."""
        self._ratings = ratings
        n_objects = len(ratings)
        self._to_coefficients = object_sums(train.scores, train.objects, n_objects) / variances
        self._to_intercept = np.bincount(train.objects, minlength=n_objects) / len(train.objects)
        self.coefficients = self._to_coefficients.T @ ratings  # (components, dimensions)
        self.intercept = self._to_intercept @ ratings
        # (dimensions, components): the strongest first, the first to be eliminated last.
        self.order = np.argsort(-np.abs(self.coefficients.T), axis=1, kind="stable")

    def selected(self, chosen: Ints) -> Floats:
        """(components, dimensions) Coefficients, zero outside `chosen` (dimensions, k)."""
        kept = np.zeros(self.order.shape)
        np.put_along_axis(kept, chosen, 1.0, axis=1)
        return self.coefficients * kept.T

    def predict(self, scores: Floats, choices: Sequence[Ints]) -> Floats:
        """(images, dimensions, choices)"""
        return np.stack([scores @ self.selected(c) + self.intercept for c in choices], axis=-1)

    def null_errors(
        self, tests: Sequence[Images], ks: Sequence[int], orders: Ints, backend: Backend = NUMPY
    ) -> list[Floats]:
        """Squared error (permutations, dimensions, k) on each test set, selection refitted too."""
        xp = backend.xp
        n_objects, n_dimensions = self._ratings.shape
        to_coefficients = backend.send(self._to_coefficients)
        to_intercept = backend.send(self._to_intercept)
        scorers = [_scorer(test, n_objects, backend) for test in tests]
        errors: list[Floats] = [np.empty((len(orders), n_dimensions, len(ks))) for _ in tests]

        def fill(share: slice) -> None:
            for block, ratings in backend.permuted(self._ratings, orders[share]):
                coefficients = ratings @ to_coefficients
                sizes = xp.abs(coefficients)
                ascending = xp.sort(sizes, axis=1, stable=False)
                ratings -= (ratings @ to_intercept)[:, None]
                against = [scorer(ratings) for scorer in scorers]
                for index, k in enumerate(ks):
                    kept = coefficients * (sizes >= ascending[:, -k, None])
                    for error, squared in zip(errors, against, strict=True):
                        found = backend.by_permutation(squared(kept), n_dimensions)
                        error[share][block, :, index] = found

        step = -(-_BLOCKS_IN_A_SHARE * backend.block_rows // n_dimensions)
        shares = [slice(start, start + step) for start in range(0, len(orders), step) if tests]
        map_threads(fill, shares, together=xp is NUMPY.xp)
        return errors


def _scorer(test: Images, n_objects: int, backend: Backend) -> Callable[[Array], Any]:
    """From rows of centred ratings y, and then of coefficients b, to each row's |Sb - y|^2.

    With more images than components, S is first reduced to the R of its QR decomposition.
    """
    xp, is_small = backend.xp, len(test.scores) <= test.scores.shape[1]
    basis, scores = (test.scores, test.scores) if is_small else np.linalg.qr(test.scores)
    counts = np.bincount(test.objects, minlength=n_objects).astype(float)
    given = (scores.T, test.objects, object_sums(basis, test.objects, n_objects), counts)
    by_component, objects, rotation, weights = map(backend.send, given)

    def against(ratings: Array) -> Callable[[Array], Array]:
        seen = xp.take(ratings, objects, axis=1) if is_small else ratings @ rotation
        unseen = 0 if is_small else ratings**2 @ weights - xp.vecdot(seen, seen)

        def squared(coefficients: Array) -> Array:
            residuals = coefficients @ by_component
            residuals -= seen
            return xp.vecdot(residuals, residuals) + unseen

        return squared

    return against
