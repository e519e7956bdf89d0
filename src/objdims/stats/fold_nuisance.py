"""Nuisance regressors in cross-validation: they are fitted on the training conditions alone."""

from dataclasses import dataclass

import numpy as np

from objdims.core.arrays import Floats
from objdims.core.folds import Fold

_RANK_TOLERANCE = 1e-6
# A held-out condition is scored only if its baseline has at most this many times its own noise.
_MAX_BASELINE_VARIANCE = 4.0


@dataclass(frozen=True)
class FoldNuisance:
    """The least-squares fit of some nuisance regressors in one fold.

    Attributes:
        fold: The fold, without held-out conditions whose baseline the training set cannot give.
        basis: (training conditions, rank) Orthonormal, and spanning the regressors.
        extrapolation: (held-out conditions, rank) From coefficients of `basis` to baselines.
    """

    fold: Fold
    basis: Floats
    extrapolation: Floats

    @classmethod
    def fit(cls, regressors: Floats, fold: Fold) -> "FoldNuisance":
        """`regressors` is (conditions, regressors), and spans the constant."""
        basis, singular_values, directions = np.linalg.svd(regressors[fold.train], False)
        rank = np.count_nonzero(singular_values > _RANK_TOLERANCE)
        held_out = regressors[fold.test]
        coordinates = held_out @ directions[:rank].T
        extrapolation = coordinates / singular_values[:rank]
        outside = np.vecdot(held_out, held_out) - np.vecdot(coordinates, coordinates)
        is_scored = outside < _RANK_TOLERANCE
        is_scored &= np.vecdot(extrapolation, extrapolation) <= _MAX_BASELINE_VARIANCE
        return cls(
            Fold(fold.train, fold.test[is_scored]), basis[:, :rank], extrapolation[is_scored]
        )

    def adjust_features(self, features: Floats) -> tuple[Floats, Floats]:
        """Return the training and held-out rows of (conditions, units), less the regressors' fit.

        Each unit keeps its training mean. One that the regressors explain wholly becomes constant.
        """
        mean = features[self.fold.train].mean(0, dtype=float)
        train = features[self.fold.train] - mean
        test = features[self.fold.test] - mean
        total_squares = np.vecdot(train, train, axis=0)
        coefficients = self.basis.T @ train
        train -= self.basis @ coefficients
        test -= self.extrapolation @ coefficients
        varies = np.vecdot(train, train, axis=0) > 1e-10 * total_squares
        return train * varies + mean, test * varies + mean
