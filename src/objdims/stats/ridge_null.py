"""Ridge's errors for permuted ratings, with the penalty chosen anew for each.

Every error is a quadratic form in the ratings, so its cost is free of the number of images.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.stats.backend import NUMPY, Array, Backend
from objdims.stats.objects import Images
from objdims.stats.quadratic import Form, least_form, quadratic_form
from objdims.stats.ridge import RidgeFit

# From the first on, permutations take most of a study's time, and from the second minutes.
SLOW_OBJECTS, MANY_OBJECTS = 150, 500
# In objects' worth of error. A shuffled dimension that a penalty fits so much worse than a larger
# one does is being overfitted, and smaller penalties only overfit it more.
_HOPELESS = 20
# Of squared residuals, by leaving objects out. It is huge where a fit all but interpolates, as with
# text, and squares that are multiplied out then cancel to rounding error.
_MOST_INFLATION = 16


class _Residuals:
    """Of some images, as a function of any ratings."""

    def __init__(self, fit: RidgeFit, images: Images, backend: Backend) -> None:
        self._fit, self._objects, self._backend = fit, images.objects, backend
        design = np.ones((len(images.scores), images.scores.shape[1] + 1), backend.dtype)
        design[:, :-1] = images.scores
        self._design = backend.send(design)

    def mapped(self, penalty: int) -> Array:
        """(images, objects)"""
        send = self._backend.send
        residuals = self._design @ send(-self._fit.weights_of_ratings(penalty))
        residuals[send(np.arange(len(residuals))), send(self._objects)] += 1
        return residuals

    def squares(self, penalty: int) -> Array:
        """(objects, objects) The matrix of their sum of squares."""
        return (mapped := self.mapped(penalty)).T @ mapped

    def left_out_squares(self, penalty: int) -> Array:
        """The same for the training images, each with its whole object left out."""
        fit, (n_images, width) = self._fit, self._design.shape
        is_tall = fit.has_row_per_object and n_images > 2 * (len(fit.ratings) + width)
        inflation = sum((own[penalty].sum(-1) ** 2).sum() for _, own in fit.blocks) / n_images
        if is_tall and inflation < _MOST_INFLATION:
            return self._summed_first(penalty)
        mapped = fit.left_out(penalty, self.mapped(penalty), self._backend)
        return mapped.T @ mapped

    def _summed_first(self, penalty: int) -> Array:
        """With many images of each object, it is cheaper to multiply the squares out."""
        send, n_objects, width = self._backend.send, len(self._fit.ratings), self._design.shape[1]
        sums, products = send(np.zeros((n_objects, width))), send(np.zeros((width, width)))
        for rows, inverses in self._fit.blocks:
            own = send(inverses[penalty]) @ self._design[send(rows)]
            sums[send(self._objects[rows[:, 0]])] = (own[..., -1:].mT @ own)[:, 0]
            own = self._backend.xp.reshape(own, (-1, width))
            products += own.T @ own
        weights, each = send(self._fit.weights_of_ratings(penalty)), send(np.arange(n_objects))
        half = (weights.T @ products / 2 - sums) @ weights
        half[each, each] += sums[:, -1] / 2
        return half + half.T


def recall_errors(fit: RidgeFit, test: Images) -> Floats:
    """(dimensions,) Expected squared error of shuffled z-scores, with no retuning."""
    n_objects, residuals = len(fit.ratings), _Residuals(fit, test, NUMPY)
    chosen, index = np.unique(fit.choice, return_inverse=True)
    errors = np.array([np.vdot(own, own) for own in map(residuals.mapped, chosen)])
    return errors[index] * n_objects / (n_objects - 1)


def null_errors(
    fit: RidgeFit,
    tests: Sequence[Images],
    orders: Ints,
    backend: Backend = NUMPY,
    fixed: Floats | None = None,
) -> tuple[Floats, list[Floats]]:
    """The inner error, and each test set's squared error, as (permutations, dimensions).

    `fixed` (objects, dimensions) is a part of the ratings that is not permuted. Several such parts
    may stand side by side, and then so do the results.
    """
    given = fit.ratings
    if fixed is not None:
        given = np.tile(given, fixed.shape[1] // given.shape[1])
    shape = (len(orders), given.shape[1])
    inner = np.empty(shape)
    errors: list[Floats] = [np.empty(shape) for _ in tests]
    if not len(orders):
        return inner, errors
    trained, *tested = (_Residuals(fit, own, backend) for own in (fit.train, *tests))

    @cache
    def tuning(penalty: int) -> Form:
        return quadratic_form(trained.left_out_squares(penalty), backend)

    @cache
    def testing(penalty: int) -> list[Form]:
        return [quadratic_form(own.squares(penalty), backend) for own in tested]

    # A fixed part holds real signal, which a small penalty may find where larger ones did not.
    gives_up = fixed is None and fit.has_row_per_object and len(given) >= SLOW_OBJECTS
    most_excess = _HOPELESS / len(np.unique(fit.train.objects)) if gives_up else np.inf
    for block, ratings in backend.permuted(given, orders, fixed):
        least, choice = least_form(tuning, len(fit.penalties), ratings, most_excess, backend)
        inner[block] = backend.by_permutation(least, shape[1])
        squared = [backend.xp.zeros_like(least) for _ in tests]
        for penalty in backend.xp.unique_values(choice).tolist():
            theirs = ratings[chosen := choice == penalty]
            for row, form in zip(squared, testing(penalty), strict=True):
                row[chosen] = form(theirs)
        for error, row in zip(errors, squared, strict=True):
            error[block] = backend.by_permutation(row, shape[1])
    return inner / len(fit.train.objects), errors
