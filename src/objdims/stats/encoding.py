"""Ridge for very many targets, each with the penalty of its least leave-one-object-out error."""

from dataclasses import dataclass

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.stats.backend import NUMPY_FLOAT32, Array, Backend
from objdims.stats.components import Components
from objdims.stats.objects import object_sums
from objdims.stats.ridge import RELATIVE_PENALTIES, inverse_blocks
from objdims.stats.runs import RunDesign

_N_PENALTIES, _FEW_IMAGES = len(RELATIVE_PENALTIES), 200


@dataclass(frozen=True)
class Tuned:
    """On the backend, with a row for each target."""

    error: Array  # (targets,) The sum of squared leave-one-object-out residuals.
    penalty: Array  # (targets,) Its index.
    coefficients: Array  # (targets, components) of the scores, each brought to length 1


class TargetRidge:
    """One decomposition, which serves every block of targets.

    Each penalty that is tried costs a product with the whole basis. So a target starts from the
    dips of generalised cross-validation, which costs next to nothing, and walks down its exact
    error from there. With few images, or several of an object, that is a poor guide, and every
    penalty is tried.
    """

    def __init__(
        self,
        components: Components,
        objects: Ints,
        backend: Backend = NUMPY_FLOAT32,
        nuisance: Floats | None = None,
    ) -> None:
        """`nuisance` is as in `inverse_blocks`. The targets must be orthogonal to it too."""
        scores, variances, self._backend = components.train, components.variances, backend
        penalties = RELATIVE_PENALTIES * variances.sum() / len(scores)
        gains, self.lengths = 1 / (variances + penalties[:, None]), np.sqrt(variances)
        kept = gains * variances  # (penalties, components)
        freedom = len(scores) - (1 if nuisance is None else nuisance.shape[1]) - kept.sum(1)
        self._basis, self._kept = backend.send(scores / self.lengths), backend.send(kept)
        self._tests = [backend.send(test / self.lengths) for test in components.tests]
        self._removed, self._spans = backend.send(kept * (2 - kept)), backend.send(freedom**-2)
        blocks = inverse_blocks(scores, gains, objects, nuisance=nuisance)
        self._are_single = all(rows.shape[1] == 1 for rows, _ in blocks)
        self._walks = self._are_single and len(scores) > _FEW_IMAGES
        if self._are_single:
            rows, inverses = blocks[0]
            self._scales = backend.send(inverses[:, np.argsort(rows[:, 0]), 0, 0])
        else:
            self._blocks = [(backend.send(rows), backend.send(own)) for rows, own in blocks]

    def tune(self, centred: Array) -> Tuned:
        """`centred` is (targets, training images), on the backend."""
        xp, products = self._backend.xp, centred @ self._basis
        indices = xp.arange(_N_PENALTIES, device=self._backend.device)[:, None]
        left = xp.vecdot(centred, centred) - self._removed @ (products * products).T
        errors, tried = xp.full_like(left, xp.inf), xp.zeros_like(left, dtype=xp.bool)
        wanted = ~tried
        if self._walks:
            guesses = left * self._spans[:, None]
            wanted[1:] &= guesses[1:] <= guesses[:-1]
            wanted[:-1] &= guesses[:-1] <= guesses[1:]
        while xp.any(wanted):
            for index in np.flatnonzero(self._backend.fetch(xp.any(wanted, axis=1))).tolist():
                (rows,) = xp.nonzero(wanted[index])
                errors[index, rows] = self._left_out(index, centred[rows], products[rows])
            tried, best = tried | wanted, xp.argmin(errors, axis=0)
            wanted = (xp.abs(indices - best) <= 1) & ~tried
        return Tuned(xp.min(errors, axis=0), best, products * self._kept[best])

    def _left_out(self, penalty: int, centred: Array, products: Array) -> Array:
        """Both arguments are used up."""
        xp = self._backend.xp
        products *= self._kept[penalty]
        centred -= products @ self._basis.T
        if self._are_single:
            centred *= self._scales[penalty]
            return xp.vecdot(centred, centred)
        each = (inverses[penalty] @ centred.T[rows] for rows, inverses in self._blocks)
        return sum(xp.sum(own * own, axis=(0, 1)) for own in each)

    def predict(self, coefficients: Array) -> Array:
        """(targets, images) of the first test set, less the training mean."""
        return coefficients @ self._tests[0].T


def ceilings(
    values: Floats, design: RunDesign, means: Floats, nuisance: Floats | None = None
) -> Floats:
    """(targets,) The share of the means' variance that is not noise, or NaN without repeats.

    `values` is (observations, targets), and `means` (conditions, targets). A condition that was
    shown once is taken to be as noisy as the others are on average. Run offsets, and the
    orthonormal (conditions, rank) `nuisance`, count as neither signal nor noise.
    """
    is_present = ~np.isnan(values)
    counts = object_sums(is_present, design.conditions, len(means))
    squares = object_sums(design.compute_residuals(values) ** 2, design.conditions, len(means))
    condition_counts = (counts > 0).sum(0)
    repeat_counts = counts.sum(0) - condition_counts
    freedom = repeat_counts - (design.count_offsets(is_present) if design.offset_count else 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        noise = np.where(counts > 1, squares / (counts - 1), 0)
        noise = np.where(counts == 1, noise.sum(0) / (counts > 1).sum(0), noise)
        noise *= np.where(freedom > 0, repeat_counts / freedom, np.nan)
        deviations = np.nan_to_num(means - np.nansum(means, 0) / condition_counts)
        rank = 1
        if nuisance is not None:
            deviations -= nuisance @ (nuisance.T @ deviations)
            rank = nuisance.shape[1]
        variance = (deviations**2).sum(0) / (condition_counts - rank)
        return 1 - (noise / np.maximum(counts, 1)).sum(0) / condition_counts / variance
