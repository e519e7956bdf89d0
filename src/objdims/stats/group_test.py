"""A test over subjects by sign flips, corrected over many scores by the maximum statistic."""

from collections.abc import Sequence

import numpy as np

from objdims.core.arrays import Floats
from objdims.stats.inference import corrected_p
from objdims.stats.resampling import draw_sign_flips

_VALUES_PER_BLOCK = 4_000_000


def compute_group_p(
    scores: Sequence[Floats], subjects: Sequence[Sequence[str]], flip_count: int, seed: int
) -> list[Floats]:
    """Test whether each score is positive on average over subjects, corrected over all scores.

    The statistic is the sum over subjects divided by a scale that no flip changes. That scale
    pools the score's own sum of squares with the region's median one, as a pseudo-t does, since a
    few subjects estimate it poorly. A subject's sign is flipped alike in all regions.

    Args:
        scores: For each region, (subjects, ...) scores that are symmetric about 0 under the null
            hypothesis. NaN counts as 0.
        subjects: For each region, the names of its subjects.
        flip_count: The number of random flips, where there are too many to list. 0 tests nothing.
        seed: The seed of the random flips.

    Returns:
        For each region, p-values without the subject axis; NaN if it has one subject.
    """
    groups = [names for names in subjects if len(names) > 1]
    all_names = list(dict.fromkeys(name for names in groups for name in names))
    flips = draw_sign_flips(len(all_names), flip_count, seed)
    maxima = np.full(len(flips), -np.inf)
    statistics: list[Floats | None] = []
    for region_scores, names in zip(scores, subjects, strict=True):
        if len(names) < 2:
            statistics.append(None)
            continue
        values = np.nan_to_num(region_scores.reshape(len(names), -1))
        squares = np.vecdot(values, values, axis=0)
        values /= np.sqrt(np.maximum(squares + np.median(squares), 1e-24))
        statistics.append(values.sum(0).reshape(region_scores.shape[1:]))
        signs = flips[:, [all_names.index(name) for name in names]]
        step = max(1, _VALUES_PER_BLOCK // max(1, len(flips)))
        for start in range(0, values.shape[1], step):
            np.maximum(maxima, (signs @ values[:, start : start + step]).max(1), out=maxima)
    return [
        np.full(values.shape[1:], np.nan) if statistic is None else corrected_p(statistic, maxima)
        for values, statistic in zip(scores, statistics, strict=True)
    ]
