"""Images belong to objects, and every image takes its object's rating."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from objdims.core.arrays import Bools, Floats, Ints


def object_sums(
    values: Floats | Bools, objects: Ints, n_objects: int, weights: Floats | None = None
) -> Floats:
    """Sum (images, ...) within each object, giving (objects, ...)."""
    count = len(objects)
    weights = np.ones(count) if weights is None else weights
    membership = csr_array((weights, (objects, np.arange(count))), (n_objects, count))
    sums = membership @ values.reshape(count, int(np.prod(values.shape[1:])))
    return sums.reshape(n_objects, *values.shape[1:])


def object_means(values: Floats, objects: Ints) -> Floats:
    """Average (images, ...) within each object that is present."""
    _, index, counts = np.unique(objects, return_inverse=True, return_counts=True)
    return (object_sums(values, index, len(counts)).T / counts).T


def group_means(values: Floats, groups: Ints) -> Floats:
    """(groups, targets) from (observations, targets), over the values that are present.

    The groups are numbered from 0 with no gap.
    """
    counts = np.bincount(groups)
    means = object_sums(values, groups, len(counts), 1 / counts[groups])
    if np.isnan(means.sum()):
        present = object_sums(~np.isnan(values), groups, len(counts))
        sums = object_sums(np.nan_to_num(values), groups, len(counts))
        return sums / np.where(present, present, np.nan)
    return means


def permutations(n_objects: int, count: int, seed: int) -> Ints:
    """(permutations, objects) Under permutation p, object o takes the rating of [p, o]."""
    ordered = np.tile(np.arange(n_objects), (count, 1))
    return np.random.default_rng([seed, 2]).permuted(ordered, axis=1)


@lru_cache(maxsize=2)
def resample_counts(n_items: int, count: int, seed: int, stream: int = 0) -> Floats:
    """(resamples, items) How often the bootstrap draws each item."""
    random = np.random.default_rng([seed, 3, stream])
    counts = random.multinomial(n_items, np.full(n_items, 1 / n_items), count).astype(float)
    counts.flags.writeable = False
    return counts


@dataclass(frozen=True)
class Images:
    """Some images' component scores, and their objects as rows of the ratings."""

    scores: Floats  # (images, components)
    objects: Ints  # (images,)
