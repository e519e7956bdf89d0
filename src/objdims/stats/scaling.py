"""Multidimensional scaling."""

import numpy as np
import scipy

from objdims.core.arrays import Floats

_MOST_ITERATIONS = 1000
_SMALLEST_GAIN = 1e-7  # In stress.


def signed(columns: Floats) -> Floats:
    """Flip each column so that its largest |value| is positive."""
    return columns * np.sign(columns[np.abs(columns).argmax(0), np.arange(columns.shape[1])])


def classical_scaling(rdm: Floats, n_dimensions: int) -> Floats:
    """(conditions, dimensions) from a condensed RDM. scikit-learn's takes 0.5 s to import."""
    squared = scipy.spatial.distance.squareform(rdm) ** 2
    centred = squared - squared.mean(0) - squared.mean(1, keepdims=True) + squared.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    top = slice(-1, -n_dimensions - 1, -1)
    return signed(vectors[:, top] * np.sqrt(np.maximum(values[top], 1e-12)))


def nonmetric_scaling(rdm: Floats, n_dimensions: int) -> tuple[Floats, float]:
    """Coordinates on their principal axes, and Kruskal's stress-1.

    This is SMACOF. scikit-learn's would treat zero and missing cells as pairs that coincide; here a
    missing cell pulls neither way, and tied cells may come apart.
    """
    present = np.flatnonzero(~np.isnan(rdm))
    points = classical_scaling(np.nan_to_num(rdm, nan=rdm[present].mean()), n_dimensions)
    stress = np.inf
    for _ in range(_MOST_ITERATIONS):
        distances = scipy.spatial.distance.pdist(points)
        order = present[np.lexsort((distances[present], rdm[present]))]
        targets = distances.copy()
        targets[order] = scipy.optimize.isotonic_regression(distances[order]).x
        before = stress
        stress = float(np.linalg.norm(targets - distances) / np.linalg.norm(distances[order]))
        if before - stress < _SMALLEST_GAIN:
            break
        ratios = targets / np.sqrt(np.mean(targets**2)) / np.maximum(distances, 1e-12)
        pulls = scipy.spatial.distance.squareform(ratios)
        points = (pulls.sum(1, keepdims=True) * points - pulls @ points) / len(points)
    points -= points.mean(0)
    return signed(points @ np.linalg.svd(points, full_matrices=False).Vh.T), stress
