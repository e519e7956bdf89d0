"""The work for one network, and across networks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from objdims.analyses.analysis import Given, Output, Source
from objdims.analyses.brain.steps import Models, linear_measure, models_for, network_rdms
from objdims.analyses.shared.claims import Family, assign_claims, evaluate_claims
from objdims.analyses.shared.model_tests import map_models
from objdims.analyses.timecourse.tables import LATENCIES, TIMECOURSE
from objdims.config.settings import Settings
from objdims.core.arrays import Bools, Floats
from objdims.core.rdms import Rdms
from objdims.core.verdicts import ALPHA
from objdims.stats.inference import corrected_p, percentile_interval
from objdims.stats.many_rdms import largest_relabelled, onsets
from objdims.stats.rdm import noise_ceiling, standardised
from objdims.stats.rdm_bootstrap import resampled
from objdims.stats.rdm_nuisance import compute_noise_inflation, is_testable, remove_invariant_part
from objdims.stats.resampling import (
    center_bootstrap,
    draw_condition_counts,
    draw_permutations,
    draw_subject_counts,
)


def per_network(given: Given, source: Source) -> Models:
    return network_rdms(given, source, (own.conditions for own in given.inputs.timecourses))


@dataclass(frozen=True)
class TimeCourse:
    """One model's fit to one region over time."""

    r: Floats  # (times,) The mean over subjects.
    subject_scores: Floats  # (subjects, times) r, less its mean over all permutations.
    inflation: float  # See `compute_noise_inflation`.
    maxima: Floats  # (permutations,) The largest mean of `subject_scores`.
    samples: Floats  # (resamples, times) Of r.
    is_testable: bool

    @property
    def statistics(self) -> Floats:
        return self.subject_scores.mean(0) / self.inflation


def fit_time_courses(
    models: Sequence[Floats], rdms: Rdms, measure: str, settings: Settings
) -> list[TimeCourse]:
    """Compare each model with each bin. A resample keeps the cells' ranks among all cells."""
    nesting = rdms.get_nesting()
    standardized = standardised(np.stack(models), measure)
    contrasts = remove_invariant_part(nesting, standardized)
    conditions = draw_condition_counts(nesting, settings.n_bootstrap, settings.seed)
    subjects = draw_subject_counts(nesting, settings.n_bootstrap, settings.seed)
    group = np.zeros(rdms.values.shape[1:])
    samples: Floats = np.zeros((len(conditions), len(models), len(group)))
    subject_scores = []
    for values, weights in zip(rdms.values, subjects.T / len(rdms.subjects), strict=True):
        data = standardised(values, measure)
        group += data / len(rdms.subjects)
        subject_scores.append(contrasts @ data.T)
        drawn = resampled(standardized, data, measure.replace("spearman", "pearson"), conditions)
        samples += weights[:, None, None] * np.nan_to_num(drawn)
    r = standardized @ group.T
    samples = center_bootstrap(nesting, samples, r)
    orders = draw_permutations(nesting, settings.n_permutations, settings.seed)
    inflation = compute_noise_inflation(nesting, standardized, settings.seed)
    return [
        TimeCourse(
            r[index],
            np.stack([scores[index] for scores in subject_scores]),
            inflation[index],
            largest_relabelled(contrasts[index, None], group, orders),
            samples[:, index],
            is_testable(nesting, model),
        )
        for index, model in enumerate(models)
    ]


def create_family(courses: Sequence[TimeCourse], subjects: tuple[str, ...]) -> Family:
    return Family(
        np.stack([course.r for course in courses]),
        np.stack([course.statistics for course in courses]),
        np.max([course.maxima for course in courses], axis=0),
        np.stack([course.subject_scores for course in courses], axis=1),
        subjects,
        np.array([course.is_testable for course in courses]),
    )


def find_latencies(times: Floats, course: TimeCourse, passes: Bools, maxima: Floats) -> list[float]:
    """Return the onset and the peak, each with its limits, and the peak's r.

    `passes` (times,) holds the bins' verdicts. A resample's bin passes if it exceeds `maxima`.
    """
    r = course.r
    if not passes.any():
        return [np.nan] * 6 + [float(r.max())]
    onset = int(passes.argmax())
    anchor = onset + int(r[onset : onset + np.cumprod(passes[onset:]).sum()].argmax())
    statistics = course.statistics + (course.samples - r) / course.inflation
    drawn = onsets(corrected_p(statistics, maxima) <= ALPHA, anchor), course.samples.argmax(1)
    bins = []
    for observed, samples in zip((onset, int(r.argmax())), drawn, strict=True):
        low, high = np.quantile(samples, [ALPHA / 2, 1 - ALPHA / 2], method="nearest")
        bins += [observed, min(low, observed), max(high, observed)]
    return [*np.append(times, np.nan)[bins], float(r.max())]


def _ceilings(rdms: Rdms, measure: str) -> Floats:
    return np.array([noise_ceiling(own, measure) for own in rdms.values.swapaxes(0, 1)])


def across(given: Given, sources: list[Source], results: list[Models]) -> Output:
    measure = linear_measure(given)
    arguments = measure, given.settings.only("n_permutations", "n_bootstrap", "seed")
    fits = []
    for rdms in given.inputs.timecourses:
        models = models_for(rdms.conditions, given, results)
        values = [model.values for model in models]
        fits.append(
            (rdms, models, map_models(fit_time_courses, values, rdms, arguments, given.work))
        )
    families = [create_family(courses, rdms.subjects) for rdms, _, courses in fits]
    tables, latency_rows = [], []
    for (rdms, models, courses), claims in zip(
        fits, evaluate_claims(families, given.settings.seed), strict=True
    ):
        assert rdms.times is not None
        ceiling_low, ceiling_high = given.work.once(_ceilings, rdms, measure).T
        pieces = []
        for index, (model, course) in enumerate(zip(models, courses, strict=True)):
            keys = {"region": rdms.region, "network": model.keys[0], "layer": model.keys[1]}
            low, high = percentile_interval(course.samples)
            columns = {"time": rdms.times, "r": course.r, "low": low, "high": high}
            ceilings = {"ceiling_low": ceiling_low, "ceiling_high": ceiling_high}
            pieces.append(pd.DataFrame(keys | columns | ceilings))
            latencies = find_latencies(
                rdms.times, course, claims.passes[index], claims.study_maxima
            )
            latency_rows.append((*keys.values(), *latencies, *claims.summarize(index)))
        tables.append(assign_claims(pd.concat(pieces), claims))
    output = {"timecourse": TIMECOURSE.stack(tables), "latencies": LATENCIES.of(latency_rows)}
    return Output(output, {"linear_measure": measure})
