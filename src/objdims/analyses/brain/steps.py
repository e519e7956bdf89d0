"""The work for one network, and across networks."""

from collections.abc import Iterable

from objdims.analyses.analysis import Given, Output, Source, stack_networks
from objdims.analyses.brain.comparison import ModelRdm, compare_with_regions, model_rdm
from objdims.analyses.shared.transfer import FROZEN, Representation
from objdims.core.kinds import GIVEN_RDM

Models = dict[tuple[str, ...], list[ModelRdm]]  # By conditions, which regions usually share.
RDM_SETTINGS = ("network_distance", "z_score_units")


def network_rdms(given: Given, source: Source, conditions: Iterable[tuple[str, ...]]) -> Models:
    main = given.inputs.main
    stimuli = given.inputs.stimuli[main]
    levels = [Representation(source.name, FROZEN, layer[main]) for layer in source.layers]
    levels += source.trained
    how = given.settings.network_distance, given.settings.z_score_units
    distinct = dict.fromkeys(conditions)
    return {own: [model_rdm(stimuli, level, own, *how) for level in levels] for own in distinct}


def per_network(given: Given, source: Source) -> Models:
    return network_rdms(given, source, (own.conditions for own in given.inputs.regions))


def models_for(conditions: tuple[str, ...], given: Given, results: list[Models]) -> list[ModelRdm]:
    """The networks' RDMs, and then the hypotheses."""
    return [model for own in results for model in own[conditions]] + [
        ModelRdm((name, GIVEN_RDM, FROZEN), own[conditions], "given")
        for name, own in given.inputs.hypotheses.items()
    ]


def linear_measure(given: Given) -> str:
    """The first that is a product of standardised RDMs, as very many comparisons need."""
    return next((own for own in given.settings.measures if own != "tau_a"), "spearman")


def across(given: Given, sources: list[Source], results: list[Models]) -> Output:
    regions = [(rdms, models_for(rdms.conditions, given, results)) for rdms in given.inputs.regions]
    by_measure = [
        compare_with_regions(regions, measure, given.settings, given.work)
        for measure in dict.fromkeys(given.settings.measures)
    ]
    return stack_networks(given, sources, by_measure)
