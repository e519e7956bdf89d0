"""Pairs of images so alike that one may be the other, resized or saved again."""

import numpy as np
import scipy

from objdims.core.arrays import Floats, Ints, Pixels

# In grey levels. Resizing and JPEG move a miniature's pixels by less.
_MOST_CHANGE, _MOST_BLOCK_CHANGE = 20, 6
_MOST_RELATIVE_CHANGE = 0.1  # Of a picture's own contrast, so that faint ones do not all match.
_MOST_ASPECT_CHANGE = 0.02
_N_CANDIDATES = 16
_ROUNDING = 1e-3  # Of the features' spread. Batches differ in their last digits.


def alike_pairs(miniatures: Pixels, aspects: Floats) -> Ints:
    """(pairs, 2) rows of the (images, side, side, 3). `aspects` are widths over heights."""
    count, side = miniatures.shape[:2]
    blocks = miniatures.reshape(count, 4, side // 4, 4, side // 4, 3).mean((2, 4), np.float32)
    coarse = blocks.reshape(count, -1)
    _, nearest = scipy.spatial.KDTree(coarse).query(
        coarse, _N_CANDIDATES, p=np.inf, distance_upper_bound=_MOST_BLOCK_CHANGE
    )
    pairs = set()
    for row in np.flatnonzero(nearest[:, 1] < count):
        others = nearest[row][(nearest[row] < count) & (nearest[row] != row)]
        own = miniatures[row].astype(np.float32)
        change = (miniatures[others] - own).reshape(len(others), -1)
        alike = (
            (np.abs(change).max(1) <= _MOST_CHANGE)
            & ((change**2).mean(1) <= _MOST_RELATIVE_CHANGE**2 * own.var((0, 1)).mean())
            & (np.abs(np.log(aspects[others] / aspects[row])) <= _MOST_ASPECT_CHANGE)
        )
        pairs |= {(min(row, other), max(row, other)) for other in others[alike]}
    return np.array(sorted(pairs), int).reshape(-1, 2)


def equal_pairs(features: Floats) -> Ints:
    """(pairs, 2) The first of some equal rows of (images, units), and each of the others."""
    directions = np.random.default_rng(0).normal(size=(features.shape[1], 8))
    points = features @ directions.astype(features.dtype)
    spread = np.median(np.linalg.norm(points - np.median(points, 0), axis=1))
    near = scipy.spatial.KDTree(points).query_ball_point(points, _ROUNDING * spread)
    return np.array([(min(own), n) for n, own in enumerate(near) if min(own) < n], int).reshape(
        -1, 2
    )
