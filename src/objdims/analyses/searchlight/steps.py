"""The work for one network, and across networks."""

from collections.abc import Sequence

import numpy as np

from objdims.analyses.analysis import Given, Output, Source
from objdims.analyses.brain.steps import Models, linear_measure, models_for, network_rdms
from objdims.analyses.searchlight.spheres import Spheres
from objdims.analyses.searchlight.tables import SEARCHLIGHT
from objdims.analyses.shared.claims import Family, evaluate_claims
from objdims.analyses.shared.model_tests import select_nesting
from objdims.analyses.work import AFRESH, Work
from objdims.config.settings import Settings
from objdims.core.arrays import Floats, Ints
from objdims.core.kinds import GIVEN_RDM
from objdims.core.names import slug
from objdims.core.nesting import Nesting
from objdims.core.recordings import Volume
from objdims.stats.backend import map_rows
from objdims.stats.many_rdms import largest_relabelled
from objdims.stats.rdm import standardised
from objdims.stats.rdm_nuisance import compute_noise_inflation, is_testable, remove_invariant_part
from objdims.stats.resampling import draw_permutations


def per_network(given: Given, source: Source) -> Models:
    return network_rdms(given, source, (own.conditions for own in given.inputs.searchlights))


def _search_block(
    spheres: Spheres,
    centres: Ints,
    standardized: Floats,
    contrasts: Floats,
    orders: Sequence[Ints],
    measure: str,
    _: Work,
) -> tuple[Floats, Floats, Floats]:
    """Return r (models, centres), the contrasts' products with each subject, and the maxima."""
    group = np.zeros(())
    subject_scores = []
    for rdms in spheres.rdms(centres):
        data = map_rows(lambda rows: standardised(rows, measure), rdms, rdms.shape[1])
        group = group + data
        subject_scores.append(contrasts @ data.T)
    group = group / len(subject_scores)
    maxima = [
        largest_relabelled(contrast[None], group, model_orders)
        for contrast, model_orders in zip(contrasts, orders, strict=True)
    ]
    return standardized @ group.T, np.stack(subject_scores), np.max(maxima, axis=0)


def search(
    spheres: Spheres,
    models: Floats,
    nesting: Nesting,
    measure: str,
    settings: Settings,
    executor: Work = AFRESH,
) -> Family:
    """Compare `models` (models, pairs) with every sphere. The scores are (models, centres)."""
    standardized = standardised(models, measure)
    contrasts, inflation, testable, orders = [], [], [], []
    orders_by_object_count = {}
    for model in standardized:
        model_nesting = select_nesting(nesting, model)
        contrasts.append(remove_invariant_part(model_nesting, model[None])[0])
        inflation.append(compute_noise_inflation(model_nesting, model[None], settings.seed))
        testable.append(is_testable(model_nesting, model))
        if (key := model_nesting.object_count) not in orders_by_object_count:
            drawn = draw_permutations(model_nesting, settings.n_permutations, settings.seed)
            orders_by_object_count[key] = drawn
        orders.append(orders_by_object_count[key])
    arguments = standardized, np.stack(contrasts), orders, measure
    calls = [(spheres, centres, *arguments) for centres in spheres.blocks()]
    r, scores, maxima = zip(
        *executor.spread(_search_block, calls, "Searching, blocks"), strict=True
    )
    subject_scores = np.concatenate(scores, axis=2)
    return Family(
        np.hstack(r),
        subject_scores.mean(0) / np.stack(inflation),
        np.max(maxima, axis=0),
        subject_scores,
        nesting.subjects,
        np.array(testable),
    )


def map_name(region: str, network: str, layer: str, value: str) -> str:
    parts = [network, *[layer] * (layer != GIVEN_RDM), region]
    return "-".join(["searchlight", *map(slug, parts), value])


def across(given: Given, sources: list[Source], results: list[Models]) -> Output:
    measure = linear_measure(given)
    inputs = given.inputs
    assert inputs.distance is not None
    searches = []
    families = []
    for light, nesting in zip(inputs.searchlights, inputs.searchlight_nestings, strict=True):
        models = models_for(light.conditions, given, results)
        spheres = Spheres(light, inputs.distance, remove_nuisance=True)
        values = np.stack([model.values for model in models])
        searches.append((light.region, models, spheres))
        families.append(search(spheres, values, nesting, measure, given.settings, given.work))
    rows = []
    maps = {}
    all_claims = evaluate_claims(families, given.settings.seed)
    for (region, models, spheres), family, claims in zip(
        searches, families, all_claims, strict=True
    ):
        for index, (model, r) in enumerate(zip(models, family.scores, strict=True)):
            keys = (region, *model.keys[:2])
            peak = r.argmax()
            position = spheres.space.millimetres(spheres.centres[peak])
            passing_count = claims.passes[index].sum() if len(family.maxima) else np.nan
            values_at_peak = (r[peak], *position, claims.p_fwe[index].min())
            counts = (passing_count, len(r), len(family.subjects))
            rows.append((*keys, *values_at_peak, *counts, *claims.summarize(index)))
            volumes = {"r": r, "p_fwe": claims.p_fwe[index], "significant": claims.passes[index]}
            if len(family.subjects) > 1:
                volumes["p_group"] = claims.p_group[index]
            for name, volume in volumes.items():
                volume = volume.astype(float)
                maps[map_name(*keys, name)] = Volume(spheres.space, spheres.centres, volume)
    return Output({"searchlight": SEARCHLIGHT.of(rows)}, {"linear_measure": measure}, maps=maps)
