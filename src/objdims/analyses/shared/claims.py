"""The one verdict on each claim about brain data: tested over conditions and over subjects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from objdims.core.arrays import Bools, Floats
from objdims.core.verdicts import (
    ABOVE_CHANCE,
    ABOVE_CHANCE_IN_SAMPLE,
    ALPHA,
    FEWEST_PERMUTATIONS,
    MIN_GROUP_SIZE,
    NOT_ABOVE_CHANCE,
    NOT_OVER_SUBJECTS,
    NOT_TESTED,
    PASSING_VERDICTS,
)
from objdims.stats.group_test import compute_group_p
from objdims.stats.inference import combine_maxima, corrected_p


@dataclass(frozen=True)
class Family:
    """The scores of one region, which its permutations' maxima cover.

    Attributes:
        scores: (models, ...) A claim needs a positive score.
        statistics: The same shape, on the scale of `maxima`.
        maxima: (permutations,) The largest statistic under each permutation of the conditions.
        subject_scores: (subjects, models, ...) Centred on 0 under the null hypothesis.
        subjects: The names of the subjects.
        is_testable: (models,) False for a model that no permutation changes.
    """

    scores: Floats
    statistics: Floats
    maxima: Floats
    subject_scores: Floats
    subjects: tuple[str, ...]
    is_testable: Bools


@dataclass(frozen=True)
class Claims:
    """The outcome for one `Family`. All arrays but `study_maxima` have the shape of its scores."""

    p_fwe: Floats
    p_study: Floats
    p_group: Floats
    verdict: NDArray[np.str_]
    study_maxima: Floats  # (permutations,) over all families, on this family's scale

    @property
    def passes(self) -> Bools:
        return np.isin(self.verdict, PASSING_VERDICTS)

    def summarize(self, model: int) -> tuple[float, float, str]:
        """Return `p_study`, `p_group` and the verdict of a model's best time bin or sphere.

        Those that pass come first, then those that pass over conditions, then the smallest p.
        """
        verdicts = self.verdict[model]
        keys = self.p_study[model], verdicts != NOT_OVER_SUBJECTS, ~self.passes[model]
        best = np.lexsort((self.p_group[model], *keys))[0]
        return self.p_study[model, best], self.p_group[model, best], str(verdicts[best])


def decide_verdicts(
    scores: ArrayLike,
    p_study: ArrayLike,
    p_group: ArrayLike,
    is_group: ArrayLike,
    is_tested: ArrayLike,
) -> NDArray[np.str_]:
    """Combine the tests. `is_group` is true where there are enough subjects to test over them."""
    passes_conditions = (np.asarray(p_study) <= ALPHA) & (np.asarray(scores) > 0)
    cases = np.broadcast_arrays(
        ~np.asarray(is_tested, bool),
        ~passes_conditions,
        ~np.asarray(is_group, bool),
        np.asarray(p_group) <= ALPHA,
    )
    verdicts = [NOT_TESTED, NOT_ABOVE_CHANCE, ABOVE_CHANCE_IN_SAMPLE, ABOVE_CHANCE]
    return np.select(cases, verdicts, NOT_OVER_SUBJECTS)


def evaluate_claims(families: Sequence[Family], seed: int) -> list[Claims]:
    """Correct both tests over all `families`, and decide each score's verdict."""
    if not families:
        return []
    permutation_count = len(families[0].maxima)
    study_maxima = combine_maxima([f.statistics for f in families], [f.maxima for f in families])
    group_p = compute_group_p(
        [f.subject_scores for f in families],
        [f.subjects for f in families],
        permutation_count,
        seed,
    )
    claims = []
    for family, maxima, p_group in zip(families, study_maxima, group_p, strict=True):
        p_study = corrected_p(family.statistics, maxima)
        is_group = len(family.subjects) >= MIN_GROUP_SIZE
        is_tested = family.is_testable & (permutation_count >= FEWEST_PERMUTATIONS)
        is_tested = is_tested.reshape(-1, *[1] * (family.scores.ndim - 1))
        verdict = decide_verdicts(family.scores, p_study, p_group, is_group, is_tested)
        p_fwe = corrected_p(family.statistics, family.maxima)
        claims.append(Claims(p_fwe, p_study, p_group, verdict, maxima))
    return claims


def assign_claims(table: pd.DataFrame, claims: Claims) -> pd.DataFrame:
    """Add the columns of `claims`, flattened, to a table with a row for each score."""
    names = ("p_fwe", "p_study", "p_group", "verdict")
    return table.assign(**{name: getattr(claims, name).ravel() for name in names})
