"""The work for one network, and across networks."""

import numpy as np

from objdims.analyses.analysis import Given, Output, Source
from objdims.analyses.geometry import measures
from objdims.analyses.geometry.measures import Geometry, measure_geometry
from objdims.analyses.geometry.tables import TRAINING_CURVES
from objdims.analyses.shared.transfer import FROZEN, FULL, Representation, transfer_folds
from objdims.config.settings import Settings
from objdims.core.arrays import Extras
from objdims.core.inputs import Inputs


def check(inputs: Inputs, settings: Settings) -> None:
    if inputs.main in inputs.stimuli and set(inputs.training) - {FROZEN}:
        transfer_folds(inputs.stimuli[inputs.main], settings.n_folds)


def per_network(given: Given, source: Source) -> list[Geometry]:
    main, training = given.inputs.main, given.inputs.training
    stimuli = given.inputs.stimuli[main]
    if not measures.suits_geometry(stimuli, given.settings.n_folds):
        return []
    frozen = [Representation(source.name, FROZEN, source.layers[-1][main])] * (FROZEN in training)
    return [measure_geometry(stimuli, own, given.settings) for own in (*frozen, *source.trained)]


def across(given: Given, sources: list[Source], results: list[list[Geometry]]) -> Output:
    geometries = [geometry for own in results for geometry in own]
    networks = {source.name: source.definition for source in sources if source.definition}
    tables = measures.geometry_tables(geometries, networks)
    if FULL in given.inputs.training:
        rows = [
            (level.network, fold + 1, epoch + 1, *level.curves[fold, epoch])
            for source in sources
            for level in source.trained
            if level.curves is not None
            for fold, epoch in np.ndindex(level.curves.shape[:2])
        ]
        tables["training_curves"] = TRAINING_CURVES.of(rows)
    rdms = {("rdm", own.row["network"], own.row["training"]): own.heat_map for own in geometries}
    return Output(tables, extras=Extras(rdms.items()))
