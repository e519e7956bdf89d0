"""The work across networks. Their RDMs are those that are compared with brains."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from objdims.analyses.analysis import Given, Output, Source
from objdims.analyses.brain.comparison import ModelRdm
from objdims.analyses.brain.steps import Models, models_for
from objdims.analyses.partial.tables import PARTIAL
from objdims.analyses.shared.claims import Family, assign_claims, evaluate_claims
from objdims.analyses.shared.model_tests import (
    ModelTest,
    create_family,
    deflate_statistics,
    map_models,
)
from objdims.config.settings import Settings
from objdims.core.arrays import Floats
from objdims.core.rdms import Rdms
from objdims.stats.inference import permutation_p
from objdims.stats.partial import (
    compute_subject_statistics,
    partial_correlations,
    relabelled_partial,
    remove_controls,
)
from objdims.stats.rdm import compare
from objdims.stats.rdm_nuisance import compute_noise_inflation, is_testable
from objdims.stats.resampling import draw_permutations


def _test_models(
    models: Sequence[Floats], rdms: Rdms, controls: Floats, measure: str, settings: Settings
) -> list[tuple[ModelTest, float]]:
    """Return each model's test of its partial r, and its plain r."""
    values = np.stack(models)
    nesting = rdms.get_nesting()
    orders = draw_permutations(nesting, settings.n_permutations, settings.seed)
    arguments = (values, rdms.values, controls, measure)
    identity = np.arange(nesting.condition_count)
    permuted = relabelled_partial(*arguments, np.vstack([identity, orders]))
    null = permuted[1:]
    residuals = remove_controls(values, controls, measure)
    inflation = compute_noise_inflation(nesting, residuals, settings.seed)
    statistics = deflate_statistics(permuted[0], null, inflation)
    scores = partial_correlations(*arguments).mean(1)
    by_subject = compute_subject_statistics(*arguments)
    plain = compare(values, rdms.values, measure).mean(1)
    tests = [
        ModelTest(scores[i], statistics[i], null[:, i], by_subject[i], is_testable(nesting, model))
        for i, model in enumerate(models)
    ]
    return list(zip(tests, plain, strict=True))


def _compare_region(
    context: Given, rdms: Rdms, models: list[ModelRdm], control: tuple[str, ...], measure: str
) -> tuple[pd.DataFrame, Family] | None:
    """Return the rows and their tests, or None if a network has failed and leaves none."""
    last_layers = {model.keys[0]: model.values for model in models}
    models = [model for model in models if model.keys[0] not in control]
    if not (models and set(control) <= set(last_layers)):
        return None
    controls = np.stack([last_layers[name] for name in control])
    arguments = (controls, measure, context.settings.only("n_permutations", "seed"))
    results = map_models(_test_models, [m.values for m in models], rdms, arguments, context.work)
    rows = [
        {"region": rdms.region, "measure": measure, "controlling": "+".join(control)}
        | {"network": model.keys[0], "layer": model.keys[1], "r": test.score, "plain_r": plain}
        | {"p": float(permutation_p(np.array(test.statistic), test.null))}
        for model, (test, plain) in zip(models, results, strict=True)
    ]
    return pd.DataFrame(rows), create_family([test for test, _ in results], rdms.subjects)


def across(given: Given, sources: list[Source], results: list[Models]) -> Output:
    """Tau-a and the cosine have no partial form."""
    measures = [name for name in given.settings.measures if name in ("spearman", "pearson")]
    tables = []
    for measure in dict.fromkeys(measures or ["spearman"]):
        comparisons = []
        for rdms, control in product(given.inputs.regions, given.inputs.controls):
            models = models_for(rdms.conditions, given, results)
            if comparison := _compare_region(given, rdms, models, control, measure):
                comparisons.append(comparison)
        all_claims = evaluate_claims([family for _, family in comparisons], given.settings.seed)
        for (rows, _), claims in zip(comparisons, all_claims, strict=True):
            tables.append(assign_claims(rows, claims))
    return Output({"partial": PARTIAL.stack(tables)})
