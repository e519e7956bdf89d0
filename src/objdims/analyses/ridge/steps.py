"""The work for one network, and across networks."""

from typing import Any

from objdims.analyses.analysis import Given, Output, Source, stack_networks
from objdims.analyses.ridge.fitting import Entry, analyse_ridge, headline_entry
from objdims.analyses.ridge.objectwise import influence, object_scores
from objdims.analyses.ridge.ranking import (
    Parts,
    compare_by_dimension,
    headline_table,
    rank_networks,
    withhold_differences,
)
from objdims.analyses.ridge.readout import fit_readout, interval_table, prediction_table
from objdims.analyses.shared.design import Data, describe_folds
from objdims.analyses.shared.stopping import are_settled


def per_network(given: Given, source: Source) -> dict[str, Any]:
    data = Data.of(given.inputs)
    result = analyse_ridge(data, source.name, source.layers, given.settings, given.work)
    trained = [layer[data.main] for layer in source.layers]
    readout = fit_readout(source.name, data.ratings, trained, result.by_layer)
    return {
        "scores": result.scores,
        "intervals": interval_table(readout, result.by_layer[readout.layer]),
        "predictions": prediction_table(source.name, result.repeats[0]),
        "object_scores": object_scores(source.name, result),
        "influence": influence(source.name, result),
        "readout": readout,
        "parts": Parts.of(result.repeats),
        "entry": result.headline,
    }


def _entries(given: Given, sources: list[Source], results: list[Any]) -> dict[str, Entry]:
    """A test that was clear for each network may be in doubt over them all, and then goes on."""
    entries = {source.name: own["entry"] for source, own in zip(sources, results, strict=True)}
    data, settings = Data.of(given.inputs), given.settings
    if are_settled([entry.scores for entry in entries.values()], settings):
        return entries
    short = [s for s in sources if len(entries[s.name].scores.maxima) < settings.n_permutations]
    each = [(data, source.layers, settings) for source in short]
    whole = given.work.spread_once(headline_entry, each, "Testing networks again")
    return entries | {source.name: entry for source, entry in zip(short, whole, strict=True)}


def across(given: Given, sources: list[Source], results: list[Any]) -> Output:
    named = {source.name: own for source, own in zip(sources, results, strict=True)}
    data, parts = Data.of(given.inputs), {name: own["parts"] for name, own in named.items()}
    tables = {
        "headline": headline_table(_entries(given, sources, results)),
        **rank_networks(parts),
        **compare_by_dimension(parts, data.ratings.dimensions, given.inputs.families),
        **stack_networks(given, sources, results).tables,
    }
    tables |= withhold_differences(tables, given.inputs.families)
    design = describe_folds(data, given.settings.n_folds, given.settings.seed)
    return Output(tables, {"design": design}, tuple(own["readout"] for own in results))
