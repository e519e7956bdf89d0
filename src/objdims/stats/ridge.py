"""Ridge regression, its penalty chosen for each dimension by leaving out one object at a time."""

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.stats.backend import NUMPY, Array, Backend
from objdims.stats.objects import Images, object_sums

# In units of the features' total variance. The last amounts to predicting the mean.
RELATIVE_PENALTIES = 10.0 ** np.array([-2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 5])
_EVERY_PENALTY = range(len(RELATIVE_PENALTIES))
_TARGETS_PER_BLOCK = 96


def _woodbury(gains: Floats, removed: Floats) -> Floats:
    """For each penalty, the W for which the penalised cross-product's inverse is gains + W'W."""
    scaled = removed * gains[:, None]
    return np.linalg.solve(np.linalg.cholesky(np.eye(len(removed)) - scaled @ removed.T), scaled)


def _complement_nuisance(basis: Floats) -> Floats:
    """Return I - H of the nuisance regressors for each of (objects, images, rank).

    Where an object alone determines a regressor, its residual is 0 and the matrix is singular.
    Setting that eigenvalue to 1 leaves the direction out of the error.
    """
    values, vectors = np.linalg.eigh(np.eye(basis.shape[1]) - basis @ basis.mT)
    return vectors * np.where(values > 1e-6, values, 1)[:, None] @ vectors.mT


def inverse_blocks(
    scores: Floats,
    gains: Floats,
    objects: Ints,
    updates: Floats | None = None,
    nuisance: Floats | None = None,
) -> list[tuple[Ints, Floats]]:
    """Per object and penalty, (I - H)^-1 on its own images. Objects of one size go together.

    `nuisance` is an orthonormal (images, rank) basis of unpenalised regressors, which the scores
    are orthogonal to. By default that is the intercept alone.
    """
    by_object = np.argsort(objects, kind="stable")
    sizes = np.bincount(objects)[objects[by_object]]
    blocks: list[tuple[Ints, Floats]] = []
    for size in np.unique(sizes).tolist():
        rows = by_object[sizes == size].reshape(-1, size)
        if nuisance is None:  # The intercept's share of the hat matrix H is 1 / images.
            complement = np.tile(np.eye(size) - 1 / len(objects), (len(gains), len(rows), 1, 1))
        else:
            complement = np.tile(_complement_nuisance(nuisance[rows]), (len(gains), 1, 1, 1))
        step = max(1, 128 // size)
        for start in range(0, len(rows), step):
            own, some = complement[:, start : start + step], scores[rows[start : start + step]]
            if size == 1:
                own[..., 0, 0] -= gains @ (some[:, 0] ** 2).T
            else:
                own -= np.stack([some * gain @ some.mT for gain in gains])
            if updates is not None:
                shifts = np.tensordot(updates, some, (2, 2)).transpose(0, 2, 3, 1)
                own -= shifts @ shifts.mT
        blocks.append((rows, 1 / complement if size == 1 else np.linalg.inv(complement)))
    return blocks


class RidgeFit:
    def __init__(
        self,
        train: Images,
        variances: Floats,
        ratings: Floats,
        removed: Floats | None = None,
        owners: Ints | None = None,
    ) -> None:
        """`train` holds every component of the features, and `ratings` is (objects, dimensions).

        The scores are centred, and their cross-product is diag(variances) - removed' removed.
        If the ratings have a row for each image instead, `owners` names the rows' objects.
        """
        self.train, self.ratings = train, ratings
        n_images = len(train.objects)
        total = variances.sum() - (0 if removed is None else np.vdot(removed, removed))
        self.penalties = RELATIVE_PENALTIES * total / n_images
        self._gains = 1 / (variances + self.penalties[:, None])  # (penalties, components)
        self._updates = None if removed is None else _woodbury(self._gains, removed)
        self._sums = object_sums(train.scores, train.objects, len(ratings))
        self._to_intercept = np.bincount(train.objects, minlength=len(ratings)) / n_images
        objects = train.objects if owners is None else owners[train.objects]
        self.has_row_per_object = owners is None or len(np.unique(owners)) == len(owners)
        self.blocks = inverse_blocks(train.scores, self._gains, objects, self._updates)
        self.intercept = self._to_intercept @ ratings
        starts = range(0, ratings.shape[1], _TARGETS_PER_BLOCK)
        tuned = [self._tune(slice(start, start + _TARGETS_PER_BLOCK)) for start in starts]
        self.choice, self.inner_error, self.coefficients = (
            np.concatenate(parts, axis=-1) for parts in zip(*tuned, strict=True)
        )

    def _tune(self, block: slice) -> tuple[Ints, Floats, Floats]:
        """For some dimensions: the index of the penalty, its inner error, and the coefficients."""
        train, ratings = self.train, self.ratings[:, block]
        products, centred = self._sums.T @ ratings, ratings[train.objects] - self.intercept[block]
        candidates = np.stack([self._solve(index, products) for index in _EVERY_PENALTY])
        fitted = np.hsplit(train.scores @ np.hstack(list(candidates)), len(candidates))
        left_out = (self.left_out(index, centred - own) for index, own in enumerate(fitted))
        errors = np.stack([np.einsum("id,id->d", own, own) for own in left_out])
        choice = errors.argmin(0)
        chosen = np.take_along_axis(candidates, choice[None, None], 0)[0]
        return choice, errors.min(0) / len(train.objects), chosen

    def _solve(self, penalty: int, products: Floats) -> Floats:
        """The inverse of the penalised cross-product, times (components, some)."""
        solved = self._gains[penalty][:, None] * products
        if self._updates is not None:
            solved += self._updates[penalty].T @ (self._updates[penalty] @ products)
        return solved

    def predict(self, scores: Floats) -> Floats:
        """(images, dimensions)"""
        return scores @ self.coefficients + self.intercept

    def weights_of_ratings(self, penalty: int) -> Floats:
        """(components and then the intercept, objects) From any ratings to their coefficients."""
        return np.vstack([self._solve(penalty, self._sums.T), self._to_intercept])

    def left_out(self, penalty: int, residuals: Array, backend: Backend = NUMPY) -> Array:
        """Training residuals, as they would be had each image's whole object been left out."""
        for rows, inverses in self.blocks:
            own = backend.send(rows)
            residuals[own] = backend.send(inverses[penalty]) @ residuals[own]
        return residuals
