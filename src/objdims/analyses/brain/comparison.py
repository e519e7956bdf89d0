"""Representational similarity between networks and brains."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import scipy

from objdims.analyses.brain.tables import BRAIN_DIFFERENCES
from objdims.analyses.shared.claims import Claims, Family, assign_claims, evaluate_claims
from objdims.analyses.shared.differences import (
    INDISTINGUISHABLE,
    difference_columns,
    withhold_below_chance,
)
from objdims.analyses.shared.model_tests import (
    ModelTest,
    create_family,
    deflate_statistics,
    map_models,
)
from objdims.analyses.shared.transfer import Representation
from objdims.analyses.work import AFRESH, Work
from objdims.config.settings import Settings
from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError
from objdims.core.rdms import CORRELATION, Rdms
from objdims.core.stimuli import Stimuli
from objdims.core.verdicts import ALPHA, MIN_GROUP_SIZE, NOT_ABOVE_CHANCE
from objdims.stats.components import Scaling
from objdims.stats.group_test import compute_group_p
from objdims.stats.inference import percentile_interval, permutation_p, simultaneous
from objdims.stats.rdm import compare, distance_for, noise_ceiling, pattern_rdm, standardised
from objdims.stats.rdm_bootstrap import mean_over_subjects, resampled
from objdims.stats.rdm_nuisance import compute_noise_inflation, is_testable
from objdims.stats.rdm_permutation import relabelled
from objdims.stats.resampling import (
    center_bootstrap,
    draw_condition_counts,
    draw_permutations,
    draw_subject_counts,
)

KEYS = ["network", "layer", "training"]
_COLUMNS = [*KEYS, "region", "measure", "r", "ceiling_low", "ceiling_high", "p", "p_fwe", "low"]
_COLUMNS += ["high", "distance", "p_study", "p_group", "verdict"]


@dataclass(frozen=True)
class ModelRdm:
    keys: tuple[str, str, str]  # As in KEYS.
    values: Floats  # (pairs,)
    distance: str = CORRELATION


def model_rdm(
    stimuli: Stimuli,
    representation: Representation,
    conditions: Sequence[str],
    wanted: str = "correlation",
    z_scored: bool = False,
) -> ModelRdm:
    """Between objects, the mean of the exemplar sets' RDMs. Conditions may also be images."""
    features = representation.features
    keys = (representation.network, features.layer, representation.training)
    distance = distance_for(features.values.shape[1], wanted)

    def scaled(values: Floats) -> Floats:
        return Scaling.fit(values).apply(values) if z_scored else values

    if not set(conditions) <= set(stimuli.objects):
        return ModelRdm(keys, pattern_rdm(scaled(features.of(conditions)), wanted), distance)
    shown = stimuli.of_objects(conditions)
    present, values = representation.rows(shown)
    values = scaled(values)
    objects, exemplars = shown.index_in(conditions)[present], shown.exemplar_index[present]
    total, count = np.zeros((2, len(conditions), len(conditions)))
    for exemplar in np.unique(exemplars):
        rows = exemplars == exemplar
        cells = np.ix_(objects[rows], objects[rows])
        total[cells] += scipy.spatial.distance.squareform(pattern_rdm(values[rows], wanted))
        count[cells] += 1
    if not count.all():
        raise ObjdimsError(
            f"Training level '{representation.training}' has no held-out image for some of the "
            "RDMs' objects. Each needs at least 2 images."
        )
    return ModelRdm(keys, scipy.spatial.distance.squareform(total / count, checks=False), distance)


def _test_models(
    models: Sequence[Floats], rdms: Rdms, measure: str, settings: Settings
) -> list[tuple[ModelTest, Floats, Floats]]:
    """Return each model's test, its r for each subject, and the mean r of each resample."""
    values = np.stack(models)
    nesting = rdms.get_nesting()
    by_subject = compare(values, rdms.values, measure)
    r = by_subject.mean(1)
    orders = draw_permutations(nesting, settings.n_permutations, settings.seed)
    null = relabelled(values, rdms.values, measure, orders)
    standardized = standardised(values, measure.replace("tau_a", "spearman"))
    inflation = compute_noise_inflation(nesting, standardized, settings.seed)
    statistics = deflate_statistics(r, null, inflation)
    centered = by_subject
    if len(null) and (nesting.has_exemplars or measure == "cosine"):  # Then chance is above 0.
        centered = by_subject - null.mean(0)[:, None]
    conditions = draw_condition_counts(nesting, settings.n_bootstrap, settings.seed)
    subjects = draw_subject_counts(nesting, settings.n_bootstrap, settings.seed)
    samples = mean_over_subjects(resampled(values, rdms.values, measure, conditions), subjects)
    samples = center_bootstrap(nesting, samples, r)
    tests = [
        ModelTest(r[i], statistics[i], null[:, i], centered[i], is_testable(nesting, model))
        for i, model in enumerate(models)
    ]
    return list(zip(tests, by_subject, samples.T, strict=True))


@dataclass(frozen=True)
class _RegionComparison:
    """One region's results, before the tests are corrected over regions."""

    rows: pd.DataFrame
    family: Family
    by_subject: Floats  # (models, subjects)
    samples: Floats  # (resamples, models)


def _compare_region(
    rdms: Rdms, models: Sequence[ModelRdm], measure: str, settings: Settings, executor: Work
) -> _RegionComparison:
    arguments = measure, settings.only("n_permutations", "n_bootstrap", "seed")
    results = map_models(_test_models, [m.values for m in models], rdms, arguments, executor)
    tests, by_subject, model_samples = zip(*results, strict=True)
    family = create_family(tests, rdms.subjects)
    samples = np.column_stack(model_samples)
    is_constant = np.isnan(samples).all(0)  # An RDM that never varies resembles nothing.
    samples[:, is_constant] = family.scores[is_constant]
    low, high = percentile_interval(samples)
    ceiling_low, ceiling_high = executor.once(noise_ceiling, rdms.values, measure)
    rows = pd.DataFrame([model.keys for model in models], columns=KEYS).assign(
        region=rdms.region,
        measure=measure,
        r=family.scores,
        low=low,
        high=high,
        ceiling_low=ceiling_low,
        ceiling_high=ceiling_high,
        p=[float(permutation_p(np.array(test.statistic), test.null)) for test in tests],
        distance=[model.distance for model in models],
    )
    return _RegionComparison(rows, family, np.stack(by_subject), samples)


def compare_with_regions(
    regions: Sequence[tuple[Rdms, Sequence[ModelRdm]]],
    measure: str,
    settings: Settings,
    executor: Work = AFRESH,
) -> dict[str, pd.DataFrame]:
    """Compare each region with its models, and correct the tests over all regions."""
    comparisons = [_compare_region(*region, measure, settings, executor) for region in regions]
    all_claims = evaluate_claims([comparison.family for comparison in comparisons], settings.seed)
    tables, subject_tables, differences = [], [], []
    for comparison, claims in zip(comparisons, all_claims, strict=True):
        tables.append(assign_claims(comparison.rows, claims))
        labels = comparison.rows[[*KEYS, "region", "measure"]]
        subjects = comparison.family.subjects
        repeated = labels.loc[labels.index.repeat(len(subjects))]
        scores = comparison.by_subject.ravel()
        subject_tables.append(repeated.assign(subject=subjects * len(labels), r=scores))
        if len(labels) > 1:
            differences.append(_compare_models(labels, comparison, claims, settings))
    return {
        "brain": pd.concat(tables, ignore_index=True)[_COLUMNS],
        "brain_subjects": pd.concat(subject_tables, ignore_index=True),
        "brain_differences": BRAIN_DIFFERENCES.stack(differences),
    }


def _compare_models(
    labels: pd.DataFrame, comparison: _RegionComparison, claims: Claims, settings: Settings
) -> pd.DataFrame:
    """Test each pair of models. Both directions count, which takes one more subject."""
    r = comparison.family.scores
    first, second = np.array([*combinations(np.argsort(-r, kind="stable"), 2)]).T
    samples = comparison.samples[:, first] - comparison.samples[:, second]
    columns = difference_columns(simultaneous(r[first] - r[second], samples))
    names = ("other", "other_layer", "other_training")
    others = {name: labels[key].to_numpy()[second] for name, key in zip(names, KEYS, strict=True)}
    gaps = (comparison.by_subject[first] - comparison.by_subject[second]).T
    subjects = comparison.family.subjects
    both_ways = np.stack([gaps, -gaps], axis=1)
    (p_group,) = compute_group_p([both_ways], [subjects], settings.n_bootstrap, settings.seed)
    table = labels.iloc[first].assign(**others, **columns, p_group=p_group[0])
    if len(subjects) > MIN_GROUP_SIZE:
        table["verdict"] = table["verdict"].mask(table["p_group"] > ALPHA, INDISTINGUISHABLE)
    may_beat_chance = claims.verdict != NOT_ABOVE_CHANCE
    return withhold_below_chance(table, may_beat_chance[first] | may_beat_chance[second])
