"""P-values, intervals and their correction for several comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from objdims.core.arrays import Bools, Floats
from objdims.core.verdicts import ALPHA

_TIE = 1e-9  # A permutation that changes nothing must count, whatever the rounding.
_FLOAT32_TIE = 1e-5  # The same for a null that runs in float32.
_RISK = 0.005


def permutation_p(observed: Floats, null: Floats) -> Floats:
    """(C + 1) / (N + 1), for `null` of shape (permutations, *observed.shape)."""
    if not len(null):
        return np.full(observed.shape, np.nan)
    return ((null >= observed - _TIE).sum(0) + 1) / (len(null) + 1)


def corrected_p(statistics: Floats, maxima: Floats) -> Floats:
    """Compare each statistic with the (permutations,) maxima over its family."""
    if not len(maxima):
        return permutation_p(statistics, maxima)
    reached = len(maxima) - np.searchsorted(np.sort(maxima), statistics - _FLOAT32_TIE)
    return (reached + 1) / (len(maxima) + 1)


def combine_maxima(statistics: Sequence[Floats], maxima: Sequence[Floats]) -> list[Floats]:
    """Return the (permutations,) maxima over several families, on the scale of each family.

    Each family's maxima, with its observed one, are standardised first, so that a family with a
    wide null does not dominate the others.
    """
    pooled = np.array(
        [np.append(null, observed.max()) for observed, null in zip(statistics, maxima, strict=True)]
    )
    means = pooled.mean(1, keepdims=True)
    deviations = np.maximum(pooled.std(1, keepdims=True), 1e-6)
    combined = ((pooled[:, :-1] - means) / deviations).max(0)
    return list(combined * deviations + means)


def is_settled(p: Floats, n_permutations: int) -> Bools:
    """Whether so many permutations would rarely stray this far from a true p of ALPHA."""
    count = np.rint(p * (n_permutations + 1)).astype(int) - 1
    as_few = scipy.special.bdtr(count, n_permutations, ALPHA)
    as_many = scipy.special.bdtrc(count - 1, n_permutations, ALPHA)
    return np.minimum(as_few, as_many) < _RISK


def standardised(observed: Floats, null: Floats) -> tuple[Floats, Floats]:
    """The scores (flattened), each standardised by its own null, and each permutation's maximum."""
    every = np.concatenate([observed[None], null]).reshape(len(null) + 1, -1)
    standard = (every - every.mean(0)) / np.maximum(every.std(0), 1e-6)
    return standard[0], standard[1:].max(1)


def familywise_p(observed: Floats, null: Floats) -> Floats:
    standard, maxima = standardised(observed, null)
    return permutation_p(standard, maxima[:, None]).reshape(observed.shape)


@dataclass(frozen=True)
class Estimates:
    """Each field is (quantities,)."""

    value: Floats
    low: Floats
    high: Floats
    p: Floats  # Two-sided, against zero, corrected as the interval is.


def t_estimates(
    value: Floats, error: Floats, freedom: Floats | float, n_comparisons: int = 1
) -> Estimates:
    """95% intervals and p-values, Bonferroni-corrected."""
    reach = scipy.special.stdtrit(freedom, 1 - ALPHA / 2 / max(1, n_comparisons)) * error
    p = 2 * scipy.special.stdtr(freedom, -np.abs(value) / np.maximum(error, 1e-12))
    return Estimates(value, value - reach, value + reach, np.minimum(p * n_comparisons, 1))


def cross_validated(scores: Floats) -> Estimates:
    """The mean of (quantities, repeats, folds), allowing for folds that share training data.

    The variance is Nadeau and Bengio's for one round of folds. Repeats steady its estimate but do
    not shrink it, because they bring no new objects.
    """
    _, n_repeats, n_folds = scores.shape
    variance = scores.var(2, ddof=1).mean(1) * (1 / n_folds + 1 / (n_folds - 1))
    freedom = n_repeats * (n_folds - 1)
    return t_estimates(scores.mean((1, 2)), np.sqrt(variance), freedom)


def by_objects(scores: Floats, n_folds: int, n_comparisons: int) -> Estimates:
    """The mean of (repeats, objects, quantities), where each object was held out once in a repeat.

    An object also sways the others' scores, by being trained on. Another draw of the folds swaps
    about one training object in `n_folds`, so the spread over repeats measures that share of it.
    With a single repeat it is taken to be as large as Nadeau and Bengio take it.
    """
    n_repeats, n_objects, _ = scores.shape
    own = scores.var(1, ddof=1).mean(0)
    if n_repeats > 1:
        swayed = n_folds * scores.var(0, ddof=1).mean(0)
    else:
        swayed = own * n_folds / (n_folds - 1)
    error, freedom = np.sqrt((own + swayed) / n_objects), n_repeats * (n_folds - 1)
    return t_estimates(scores.mean((0, 1)), error, min(freedom, n_objects - 1), n_comparisons)


def percentile_interval(samples: Floats) -> Floats:
    """(2, ...) 95% limits from bootstrap samples (resamples, ...)."""
    return np.nanquantile(samples, [ALPHA / 2, 1 - ALPHA / 2], axis=0)


def simultaneous(value: Floats, samples: Floats) -> Estimates:
    """Intervals and p-values that hold for all quantities at once, from (resamples, quantities).

    A quantity that no resample defines gets neither, and takes none from the others.
    """
    defined = ~np.isnan(samples).all(0)
    samples = samples[~np.isnan(samples[:, defined]).any(1)][:, defined]
    reach, p = np.full((2, len(value)), np.nan)
    if len(samples) > 1:
        error = np.maximum(samples.std(0, ddof=1), 1e-9)
        extremes = (np.abs(samples - samples.mean(0)) / error).max(1, initial=0)
        reach[defined] = np.quantile(extremes, 1 - ALPHA) * error
        p[defined] = permutation_p(np.abs(value[defined]) / error, extremes[:, None])
    return Estimates(value, value - reach, value + reach, p)
