"""Which rows show one object, where nobody said."""

import numpy as np
import scipy

from objdims.core.arrays import Floats, Ints
from objdims.stats.components import principal_scores

_MOST_PROBES = 500  # Rows that are compared with all others.
_CLEARLY = 3  # Standard errors above chance.


def infer_groups(scores: Floats, targets: Floats) -> Ints:
    """(rows,) Rows form one object if they have equal targets and are unusually alike.

    Equal targets alone prove nothing: a 1-7 scale has seven values. But left apart, an object's
    images would vouch for each other, and too small a penalty would be chosen.
    """
    groups = np.arange(len(targets))
    _, levels, sizes = np.unique(targets, axis=0, return_inverse=True, return_counts=True)
    tied = np.flatnonzero(sizes[levels] > 1)
    if not len(tied) or len(sizes) == 1:
        return groups
    directions = _beside_targets(scores, targets)
    probes = tied[:: -(-len(tied) // _MOST_PROBES)]
    cosines, same = directions[probes] @ directions.T, levels[probes, None] == levels
    strangers = cosines[~same]
    cosines[np.arange(len(probes)), probes] = -np.inf
    hits = (levels[cosines.argmax(1)] == levels[probes]).sum()
    chance = (sizes[levels[probes]] - 1) / (len(levels) - 1)
    # The variance is doubled, because nearest neighbours are often each other's.
    if hits <= chance.sum() + _CLEARLY * np.sqrt(2 * chance @ (1 - chance)):
        return groups
    # A lenient cut: joining two similar objects does little harm, and splitting one leaks.
    reach = 1 - strangers.mean() - 1.5 * strangers.std()
    for level in np.flatnonzero(sizes > 1):
        rows = np.flatnonzero(levels == level)
        distances = (1 - directions[rows] @ directions[rows].T)[np.triu_indices(len(rows), 1)]
        tree = scipy.cluster.hierarchy.linkage(distances.clip(0), "average")
        groups[rows] = rows[scipy.cluster.hierarchy.fcluster(tree, reach, "distance") - 1]
    return np.unique(groups, return_inverse=True)[1]


def _beside_targets(scores: Floats, targets: Floats) -> Floats:
    """Unit rows, less the targets' main axis, along which any rows with equal targets are alike."""
    centred = targets - targets.mean(0)
    axis, variance = principal_scores(centred / np.maximum(centred.std(0), 1e-300), 1)
    rest = scores - axis @ (axis.T @ scores / variance)
    return rest / np.maximum(np.linalg.norm(rest, axis=1, keepdims=True), 1e-12)
