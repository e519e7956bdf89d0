"""The two read-outs as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError
from objdims.stats.components import Components, decompose
from objdims.stats.grouping import infer_groups
from objdims.stats.objects import Images
from objdims.stats.pcr import PcrFit
from objdims.stats.ridge import RidgeFit


class _LinearReadout(MultiOutputMixin, RegressorMixin, BaseEstimator):
    def _validate(self, features: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        checks = {"y_numeric": True, "ensure_min_samples": 3, "dtype": (np.float64, np.float32)}
        values, targets = validate_data(self, features, y, multi_output=True, **checks)
        self._one_target = targets.ndim == 1
        return values, targets.reshape(len(targets), -1).astype(float)

    def _keep(
        self, components: Components, values: Floats, coefficients: Floats, intercept: Floats
    ) -> Self:
        self.scaling_ = components.scaling
        self.weights_ = components.unit_weights(values, coefficients)
        self.intercept_ = intercept
        return self

    def predict(self, X: ArrayLike) -> Floats:  # noqa: N803
        check_is_fitted(self)
        z_scores = self.scaling_.apply(validate_data(self, X, reset=False, dtype=np.float64))
        predictions = z_scores @ self.weights_ + self.intercept_
        return predictions[:, 0] if self._one_target else predictions


class PcrReadout(_LinearReadout):
    """The paper's read-out: z-scoring, PCA, elimination down to `k` components, least squares."""

    def __init__(self, k: int = 10, n_components: int = 100) -> None:
        self.k = k
        self.n_components = n_components

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # A few components may well miss a target.
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # noqa: N803
        values, targets = self._validate(X, y)
        limit = min(self.n_components, len(values) - 1, values.shape[1])
        if not 1 <= self.k <= limit:
            raise ObjdimsError(
                f"k is {self.k}, but must be from 1 to {limit}, given n_components = "
                f"{self.n_components}, n_samples = {len(values)} and n_features = "
                f"{values.shape[1]}."
            )
        components = decompose(values, most=limit).leading(limit)
        train = Images(components.train, np.arange(len(values)))
        fit = PcrFit(train, components.variances, targets)
        self.selected_ = fit.order[:, : self.k]
        return self._keep(components, values, fit.selected(self.selected_), fit.intercept)


class RidgeReadout(_LinearReadout):
    """Ridge on z-scored units, each target's penalty chosen by leaving out one object at a time."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Any = None) -> Self:  # noqa: N803
        """`groups` names each row's object.

        Without it, rows are one object if they have equal targets and are unusually alike.
        """
        values, targets = self._validate(X, y)
        components = decompose(values)
        labels = infer_groups(components.train, targets) if groups is None else np.asarray(groups)
        check_consistent_length(targets, labels)
        _, first, objects = np.unique(labels, return_index=True, return_inverse=True, axis=0)
        if not np.array_equal(targets[first][objects], targets):
            raise ObjdimsError("Rows of one object must have the same targets.")
        if len(first) < 3:  # Too few to leave one out.
            first = objects = np.arange(len(targets))
        self.groups_ = objects
        fit = RidgeFit(Images(components.train, objects), components.variances, targets[first])
        self.penalty_ = fit.penalties[fit.choice]
        return self._keep(components, values, fit.coefficients, fit.intercept)
