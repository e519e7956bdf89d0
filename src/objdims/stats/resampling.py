"""Folds, permutations, bootstrap samples and sign flips, all derived from a `Nesting`."""

from collections import defaultdict

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.core.folds import Fold, object_folds
from objdims.core.nesting import Nesting
from objdims.stats.objects import permutations, resample_counts

_MIN_ENUMERATED_FLIPS = 1024


def make_folds(
    nesting: Nesting, fold_count: int, seed: int, repeat: int = 0, duplicates: Ints | None = None
) -> list[Fold]:
    """Split the conditions into at most `fold_count` folds of whole objects.

    `duplicates` (pairs, 2) lists conditions that may be copies of each other.
    """
    if duplicates is None:
        return object_folds(nesting.objects, fold_count, seed, repeat)
    return object_folds(nesting.objects, fold_count, seed, repeat, duplicates)


def _get_blocks(nesting: Nesting) -> Ints:
    if nesting.blocks is None:
        return np.zeros(nesting.condition_count, int)
    return nesting.blocks


def list_exchangeable_objects(nesting: Nesting) -> list[Ints]:
    """Group the objects that have equally many conditions in each block.

    Returns:
        For each group, the (objects, conditions per object) indices of its conditions. Each
        column lies in one block.
    """
    blocks = _get_blocks(nesting)
    order = np.lexsort((blocks, nesting.objects))
    groups = defaultdict(list)
    for conditions in np.split(order, np.cumsum(np.bincount(nesting.objects))[:-1]):
        groups[blocks[conditions].tobytes()].append(conditions)
    return [np.array(members) for members in groups.values()]


def draw_permutations(nesting: Nesting, count: int, seed: int) -> Ints:
    """Draw (count, conditions) permutations that respect objects and blocks.

    Whole objects are exchanged, and then each object's conditions are shuffled within blocks.
    The first permutations do not depend on `count`.
    """
    object_orders = permutations(nesting.object_count, count, seed)
    if not nesting.has_exemplars and nesting.blocks is None:
        return object_orders
    blocks = _get_blocks(nesting)
    orders = np.empty((count, nesting.condition_count), int)
    for index, members in enumerate(list_exchangeable_objects(nesting)):
        ranks = object_orders[:, nesting.objects[members[:, 0]]].argsort(1).argsort(1)
        sources = members[ranks]
        if members.shape[1] > 1:
            keys = np.random.default_rng([seed, 4, index]).random(sources.shape)
            sources = np.take_along_axis(sources, (blocks[members[0]] + keys).argsort(2), 2)
        orders[:, members] = sources
    return orders


def label_pair_orbits(nesting: Nesting) -> Ints:
    """Label each pair of conditions, as (pairs,), by the pairs that permutations can move it to."""
    blocks = _get_blocks(nesting)
    groups = np.empty(nesting.condition_count, int)
    for index, members in enumerate(list_exchangeable_objects(nesting)):
        groups[members] = index
    orbits = np.unique_inverse(groups * (blocks.max() + 1) + blocks).inverse_indices
    first, second = np.triu_indices(nesting.condition_count, 1)
    is_same_object = nesting.objects[first] == nesting.objects[second]
    return np.unique_inverse(2 * label_pairs(orbits) + is_same_object).inverse_indices


def label_pairs(labels: Ints) -> Ints:
    """Label each pair of conditions, as (pairs,), by its unordered pair of `labels`."""
    first, second = (labels[indices] for indices in np.triu_indices(len(labels), 1))
    keys = np.minimum(first, second) * (labels.max() + 1) + np.maximum(first, second)
    return np.unique_inverse(keys).inverse_indices


def draw_condition_counts(nesting: Nesting, count: int, seed: int) -> Floats:
    """Draw (count, conditions) bootstrap weights. An object's conditions share their weight."""
    object_counts = resample_counts(nesting.object_count, count, seed)
    return object_counts[:, nesting.objects] if nesting.has_exemplars else object_counts


def draw_subject_counts(nesting: Nesting, count: int, seed: int) -> Floats:
    """Draw (count, subjects) bootstrap weights."""
    return resample_counts(len(nesting.subjects), count, seed, stream=1)


def center_bootstrap(nesting: Nesting, samples: Floats, estimates: Floats) -> Floats:
    """Shift (resamples, ...) RDM correlations so that their mean equals `estimates`.

    An object that is drawn twice counts its own pairs four times, which biases the samples. Without
    exemplars there are no such pairs, and `samples` is returned unchanged.
    """
    if not nesting.has_exemplars:
        return samples
    sample_counts = np.maximum((~np.isnan(samples)).sum(0), 1)
    return samples - np.nansum(samples, axis=0) / sample_counts + estimates


def draw_sign_flips(
    subject_count: int, count: int, seed: int, max_enumerated: int = _MIN_ENUMERATED_FLIPS
) -> Floats:
    """Draw (flips, subjects) signs, or list all but the identity if there are few enough."""
    if not count:
        return np.empty((0, subject_count))
    if 2**subject_count <= max(count, max_enumerated):
        bits = np.arange(1, 2**subject_count)[:, None] >> np.arange(subject_count) & 1
        return 1.0 - 2 * bits
    return np.random.default_rng([seed, 5]).choice([-1.0, 1.0], (count, subject_count))
