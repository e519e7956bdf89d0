"""Selection by vote of inner folds, whose scores are not orthogonal."""

from collections.abc import Sequence

import numpy as np

from objdims.core.arrays import Floats, Ints

_IN_CACHE = 48  # Dimensions.


def elimination_ranks(scores: Floats, targets: Floats) -> Ints:
    """(dimensions, components) Rank under recursive elimination; 0 is the last to go.

    Removing a component downdates the inverse Gram matrix by rank one. Only the removed
    component's column is ever needed, so it is rebuilt from the earlier downdates.
    """
    centred = scores - scores.mean(0)
    gram = centred.T @ centred
    # The tiny ridge makes room for components that are zero, past the data's rank.
    inverse = np.linalg.inv(gram + np.diag(1e-12 * np.diag(gram) + (np.diag(gram) == 0)))
    coefficients = targets.T @ centred @ inverse
    blocks = np.split(coefficients, range(_IN_CACHE, len(coefficients), _IN_CACHE))
    return np.vstack([_eliminated(own, inverse) for own in blocks])


def _eliminated(coefficients: Floats, inverse: Floats) -> Ints:
    n_dimensions, n_components = coefficients.shape
    downdates = np.zeros((n_dimensions, n_components, n_components))
    ranks = np.zeros((n_dimensions, n_components), dtype=int)
    each = np.arange(n_dimensions)
    for step in range(n_components - 1):
        weakest = np.where(ranks > 0, np.inf, np.abs(coefficients)).argmin(1)
        earlier = downdates[:, :step]
        column = inverse[weakest] - (earlier[each, :, weakest][:, None] @ earlier)[:, 0]
        pivot = column[each, weakest][:, None]
        coefficients -= column * (coefficients[each, weakest][:, None] / pivot)
        downdates[:, step] = column / np.sqrt(pivot)
        ranks[each, weakest] = n_components - 1 - step
    return ranks


def voted_choices(ranks: Ints, ks: Sequence[int]) -> list[Ints]:
    """For each k, the (dimensions, k) components chosen most often, then by mean rank.

    `ranks` is (inner folds, dimensions, components).
    """
    return [np.lexsort((ranks.mean(0), -(ranks < k).sum(0)))[:, :k] for k in ks]
