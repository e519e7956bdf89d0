"""Multinomial logistic regression, with scikit-learn's default penalty (C = 1)."""

import math

import numpy as np
import scipy.linalg  # Loads the BLAS that the optimiser uses.
from threadpoolctl import ThreadpoolController

from objdims.core.arrays import Floats, Ints
from objdims.stats.components import principal_scores
from objdims.stats.objects import object_sums

_MANY_OUTPUTS = 1_000_000  # Images x classes, above which float32 halves the time.
_DOUBT = 0.001  # A guess at the probability that a fitted image gives to other classes.
# SciPy's wheels bring a BLAS of their own, whose waiting threads would take the cores from NumPy's.
_POOLS = ThreadpoolController()
_SCIPYS_BLAS = [pool["filepath"] for pool in _POOLS.info() if "scipy.libs" in pool["filepath"]]


def _cross_entropy(outputs: Floats, labels: Ints) -> float:
    """Summed over images. It overwrites the outputs with its gradient."""
    rows = np.arange(len(labels))
    outputs -= outputs.max(1, keepdims=True)
    own = outputs[rows, labels]
    np.maximum(outputs, -60, out=outputs)  # Smaller probabilities would be slow subnormal numbers.
    totals = np.exp(outputs, out=outputs).sum(1, dtype=float)
    outputs /= totals[:, None].astype(outputs.dtype)
    outputs[rows, labels] -= 1
    return (np.log(totals) - own).sum()


def _first_guess(design: Floats, labels: Ints, weights: Floats, means: Floats) -> Floats:
    """From ridge's weights and the classes' means, as confident as the objective likes best."""
    weights[-1] = -np.vecdot(weights[:-1].T, means[:-1].T) / 2
    outputs, length = design @ weights, np.square(weights[:-1]).sum(dtype=float)

    def objective(log_gain: float) -> float:
        gain = math.exp(log_gain)
        return _cross_entropy(gain * outputs, labels) + gain**2 * length / 2

    best = scipy.optimize.minimize_scalar(objective, bounds=(-5, 8), options={"xatol": 0.05})
    return math.exp(best.x) * weights


def fit_softmax_to_scores(scores: Floats, labels: Ints, n_classes: int) -> tuple[Floats, Floats]:
    """Weights (components, classes) and bias (classes,) for centred, orthogonal scores.

    Steps are scaled by a guess at the curvature along each component, and along each class's own
    mean. That cuts the iterations several times over, and leaves the optimum where it is.
    """
    large = len(labels) * n_classes > _MANY_OUTPUTS
    dtype, tolerance = (np.float32, 1e-6) if large else (np.float64, 1e-10)
    design: Floats = np.column_stack([scores, np.ones(len(scores))]).astype(dtype)
    penalty = (np.arange(design.shape[1]) < scores.shape[1]).astype(dtype)[:, None]
    sums = object_sums(design, labels, n_classes).T.astype(dtype, order="C")
    counts, variances = np.maximum(sums[-1], 1), np.vecdot(design.T, design.T)[:, None]
    start = _first_guess(design, labels, sums / (variances + variances.mean()), sums / counts)
    scale = (_DOUBT / n_classes * variances + penalty) ** -0.5
    own = scale * sums * (_DOUBT / counts) ** 0.5
    stretch = (1 + np.vecdot(own.T, own.T)) ** 0.5

    def evened(steps: Floats) -> Floats:
        """For each class, (I + own own') ** -0.5 times its column."""
        return steps - own * (np.vecdot(own.T, steps.T) / (stretch * (1 + stretch)))

    def weights_at(flat: Floats) -> Floats:
        return start + scale * evened(flat.reshape(start.shape).astype(dtype, copy=False))

    def objective(flat: Floats) -> tuple[float, Floats]:
        weights = weights_at(flat)
        errors, shrinkage = design @ weights, penalty * weights
        loss = _cross_entropy(errors, labels) + np.vecdot(shrinkage, weights).sum(dtype=float) / 2
        return loss, evened(scale * (design.T @ errors + shrinkage)).ravel()

    options = {"ftol": tolerance, "gtol": 0, "maxcor": 5}  # A longer memory only costs time.
    with _POOLS.select(filepath=_SCIPYS_BLAS).limit(limits=1):
        fit = scipy.optimize.minimize(
            objective, np.zeros(start.size), (), "L-BFGS-B", jac=True, options=options
        )
    weights = weights_at(fit.x).astype(float)
    weights -= weights.mean(1, keepdims=True)  # What all classes share changes no probability.
    return weights[:-1], weights[-1]


def fit_softmax(centred: Floats, labels: Ints, n_classes: int) -> tuple[Floats, Floats]:
    """Weights (units, classes) and bias (classes,) for centred features (images, units)."""
    scores, variances = principal_scores(centred)
    weights, bias = fit_softmax_to_scores(scores, labels, n_classes)
    return centred.T @ (scores @ (weights / variances[:, None])), bias
