"""Synthetic studies of recordings. Each function says whether a test fired with nothing to find."""

import numpy as np
from scipy.spatial.distance import pdist

from objdims.analyses.encoding.summary import Resampler, compute_median
from objdims.analyses.reweighted.steps import reweight
from objdims.analyses.timecourse.steps import find_latencies, fit_time_courses
from objdims.core.rdms import Rdms
from objdims.stats.distances import Distances
from objdims.stats.inference import corrected_p, permutation_p
from objdims.stats.many_rdms import largest_relabelled
from objdims.stats.objects import permutations
from objdims.stats.rdm import standardised
from objdims.stats.searchlight import neighbours, sphere_offsets, sphere_rdms
from recordings import AFFINE, encode
from support import quick


def time_course(seed, signal):
    """Noise that is smooth in time, and three kinds of condition that differ by `signal`."""
    random, (runs, conditions) = np.random.default_rng(seed), np.divmod(np.arange(48), 12)
    noise = random.normal(size=(48, 8, len(signal) + 1))
    values = (
        noise[..., 1:] + noise[..., :-1] + random.normal(size=(3, 8, 1))[conditions % 3] * signal
    )
    rdms = Distances(conditions, runs, "crossnobis", "shrinkage").over_time(values)
    times, model = np.arange(len(signal)) * 1.0, pdist(np.eye(3)[np.arange(12) % 3])
    whole = Rdms("", ("1",), tuple("abcdefghijkl"), rdms[None], times)
    (course,) = fit_time_courses([model], whole, "spearman", quick(seed=seed))
    p = corrected_p(course.statistics, course.maxima)
    return p, find_latencies(times, course, p <= 0.05, course.maxima)


def over_time_fires(seed):
    return time_course(seed, np.zeros(15))[0].min() <= 0.05


def searchlight_fires(seed):
    voxels, (runs, conditions) = np.argwhere(np.ones((4, 4, 2))), np.divmod(np.arange(30), 10)
    spheres = neighbours(voxels, voxels, sphere_offsets(AFFINE, (4, 4, 2), 3))
    random, how = (
        np.random.default_rng(seed),
        Distances(conditions, runs, "crossnobis", "shrinkage"),
    )
    data = standardised(sphere_rdms(random.normal(size=(30, 32)), spheres, how), "spearman")
    models = standardised(
        np.array([pdist(own) for own in random.normal(size=(2, 10, 2))]), "spearman"
    )
    maxima = largest_relabelled(models, data, permutations(10, 99, seed))
    return corrected_p(models @ data.T, maxima).min() <= 0.05


def unrelated_reweighting(seed, share_empty):
    """r, plain r and p."""
    random = np.random.default_rng(seed)
    features, rdm = random.normal(size=(20, 8)), pdist(random.normal(size=(20, 2)))
    rdm[random.random(190) < share_empty] = np.nan
    settings = quick(n_permutations=19, seed=seed)
    region = Rdms("", ("1",), tuple(map(str, range(20))), rdm[None])
    (fit,) = reweight(features, pdist(features), [region], ["1"], settings)
    return fit.r, fit.plain_r, permutation_p(fit.permuted[0], fit.permuted[1:])


def reweighting_fires(seed, share_empty):
    return unrelated_reweighting(seed, share_empty)[2] <= 0.05


def difference_fires(seed, strength):
    """Two networks that each hold half of what drives the targets."""
    random = np.random.default_rng(seed)
    one, other = random.normal(size=(2, 60, 4))
    responses = strength * (one + other) @ random.normal(size=(4, 7))
    fitted, split = encode([one, other], responses + random.normal(size=(60, 7)))
    resampler, held_out = Resampler(split.n_parts, 4, 0), fitted.held_out
    first, second = (
        resampler.resample(compute_median, [own], held_out.totals, {"1": np.arange(7)})
        for own in held_out.errors[:2]
    )
    return resampler.estimate([first - second]).p[0] <= 0.05
