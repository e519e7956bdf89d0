"""Scores of a region: one for each subject, and their mean, in which all subjects weigh equally."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from objdims.core.arrays import Bools, Floats, Ints
from objdims.core.verdicts import MIN_GROUP_SIZE
from objdims.stats.inference import Estimates, t_estimates
from objdims.stats.objects import resample_counts

_N_RESAMPLES = 400  # They give only a standard error.
_MOST_RESAMPLED = 4000  # Targets. More would hardly steady a median.
LEAST_CEILING = 0.1
# From each model's R squared (..., targets), and the targets' rows, to a score (...).
Score = Callable[..., Floats]
SubjectRows = Mapping[str, Ints]  # Each subject's rows of the table of targets.


def is_reliable(ceiling: Floats, n_conditions: int) -> Bools:
    """Pure noise has a ceiling of about 0, give or take 2 / sqrt(conditions) with two repeats."""
    return ceiling > max(LEAST_CEILING, 4 / n_conditions**0.5)


def r_squared(errors: Floats, totals: Floats) -> Floats:
    return 1 - errors / np.where(totals > 0, totals, np.nan)


def compute_median(r2: Floats, _: Ints) -> Floats:
    return np.median(r2, axis=-1)


def select_rows(subjects: SubjectRows, mask: Bools) -> dict[str, Ints]:
    """Keep each subject's rows for which `mask` (targets,) is true."""
    return {subject: rows[mask[rows]] for subject, rows in subjects.items()}


@dataclass(frozen=True)
class Resampler:
    """Resample the parts of the held-out objects, alike for every subject and network."""

    n_parts: int
    n_folds: int
    seed: int

    def resample(
        self, score: Score, errors: list[Floats], totals: Floats, subjects: SubjectRows
    ) -> Floats:
        """Return each subject's score, observed and then resampled, as (subjects, 1 + resamples).

        Each model's `errors`, and the `totals`, are (targets, parts). A subject without rows
        gets NaN.
        """
        counts = resample_counts(self.n_parts, _N_RESAMPLES, self.seed).astype(np.float32)
        samples = np.full((len(subjects), 1 + _N_RESAMPLES), np.nan)
        for subject_samples, rows in zip(samples, subjects.values(), strict=True):
            if not len(rows):
                continue
            observed = (r_squared(model[rows].sum(1), totals[rows].sum(1)) for model in errors)
            subject_samples[0] = score(*observed, rows)
            subset = rows[:: -(-len(rows) // _MOST_RESAMPLED)]
            drawn = np.maximum(counts @ totals[subset].T, 1e-6)
            resampled = (1 - counts @ model[subset].T / drawn for model in errors)
            subject_samples[1:] = score(*resampled, subset)
        return samples

    def estimate(
        self, quantities: Sequence[Floats], comparison_count: int = 1, *, over_subjects: bool = True
    ) -> Estimates:
        """Estimate the mean over subjects of each quantity, which `resample` returned."""
        moments = [self._compute_moments(samples, over_subjects) for samples in quantities]
        value, variance, freedom = np.array(moments).T
        return t_estimates(value, np.sqrt(variance), freedom, comparison_count)

    def _compute_moments(self, samples: Floats, over_subjects: bool) -> tuple[float, float, float]:
        """Return the mean over subjects, its variance, and Satterthwaite's degrees of freedom.

        Resampling sees only the held-out objects' share of the variance. That of the training
        objects is taken to be as Nadeau and Bengio take it. Enough subjects add their own
        variance, less the part that the objects already account for.
        """
        samples = samples[~np.isnan(samples[:, 0])]
        part_freedom = self.n_parts - 1
        if not (subject_count := len(samples)):
            return np.nan, np.nan, part_freedom
        means = samples.mean(0)
        widening = 1 + self.n_folds / (self.n_folds - 1)
        object_variance = float(means[1:].var()) * widening * self.n_parts / part_freedom
        if not over_subjects or subject_count < MIN_GROUP_SIZE:
            return means[0], object_variance, part_freedom
        noise = (samples - means)[:, 1:].var(1).sum() / (subject_count - 1)
        subject_variance = max(0.0, float(samples[:, 0].var(ddof=1) - noise)) / subject_count
        variance = max(object_variance + subject_variance, 1e-24)
        shares = np.array([object_variance, subject_variance]) / variance
        freedom = 1 / max((shares**2 / [part_freedom, subject_count - 1]).sum(), 1 / part_freedom)
        return means[0], variance, freedom

    def make_columns(
        self, quantities: Sequence[Floats], value: str, low: str, high: str
    ) -> dict[str, Floats]:
        estimates = self.estimate(quantities)
        return {value: estimates.value, low: estimates.low, high: estimates.high}
