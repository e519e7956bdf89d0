"""The work across networks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, permutations

import numpy as np
import pandas as pd

from objdims.analyses.analysis import Given, Output, Source
from objdims.analyses.partition.shares import shares
from objdims.analyses.partition.tables import PARTITION
from objdims.analyses.shared.design import Data, Design, object_design
from objdims.analyses.shared.scores import Scores, corrected_together, n_shared, tidy, verdicts
from objdims.analyses.shared.stopping import until_settled
from objdims.config.settings import Settings
from objdims.core.features import Features
from objdims.core.inputs import Inputs
from objdims.core.kinds import COVARIATES
from objdims.core.ratings import Ratings
from objdims.inputs.matching import FEWEST_RATED


def _design(inputs: Inputs, settings: Settings, covariates: Ratings | None = None) -> Design:
    """The ranking's first draw of the folds, less any objects that lack a covariate."""
    data = replace(Data.of(inputs), test_sets={})
    ratings = data.ratings
    if covariates:
        known = np.isin(ratings.objects, covariates.objects)[:, None]
        ratings = replace(ratings, values=np.where(known, ratings.values, np.nan))
        ratings.require_variation("Among the objects with covariates", FEWEST_RATED)
    return object_design(data, ratings.only(ratings.dimensions), settings.n_folds, settings.seed)


def check(inputs: Inputs, settings: Settings) -> None:
    if inputs.covariates:
        _design(inputs, settings, inputs.covariates)


def _beyond_covariates(given: Given, sources: list[Source]) -> list[pd.DataFrame]:
    if not (covariates := given.inputs.covariates):
        return []
    design = _design(given.inputs, given.settings, covariates)
    values = covariates.values[covariates.locate(design.stimuli)[1]]
    other = {COVARIATES: Features(COVARIATES, design.stimuli.images, values)}
    pairs = [{own.name: own.layers[-1][given.inputs.main]} | other for own in sources]
    return _family(given, design, pairs, both=False)


def _between_networks(given: Given, sources: list[Source]) -> list[pd.DataFrame]:
    last = {source.name: source.layers[-1][given.inputs.main] for source in sources}
    pairs = [{n: last[n] for n in pair} for pair in given.inputs.pairs if set(pair) <= set(last)]
    return _family(given, _design(given.inputs, given.settings), pairs, both=True) if pairs else []


def _family(
    given: Given, design: Design, pairs: Sequence[dict[str, Features]], both: bool
) -> list[pd.DataFrame]:
    """The rows of pairs that are corrected together."""

    def test(settings: Settings) -> list[Scores]:
        draws = settings.only("n_permutations", "seed")
        each = [(design, list(sides.values()), both, draws) for sides in pairs]
        return list(chain(*given.work.spread_once(shares, each, "Partitioning pairs")))

    family = until_settled(test, lambda scores: [scores], given.settings, design.ratings)
    keys = [
        {"network": one, "other": two, "layer": sides[one].layer, "other_layer": sides[two].layer}
        for sides in pairs
        for one, two in list(permutations(sides))[: 1 + both]
    ]
    dimensions, count = design.ratings.dimensions, n_shared(family)
    return [
        tidy(dimensions, [None], [scores.values | {"p_fwe": p}], **own, n_permutations=count)
        for own, scores, p in zip(keys, family, corrected_together(family), strict=True)
    ]


def across(given: Given, sources: list[Source], results: list[object]) -> Output:
    table = PARTITION.stack(_beyond_covariates(given, sources) + _between_networks(given, sources))
    verdict = verdicts(table["unique_r2"], table["p_fwe"], given.settings.n_permutations)
    names = given.inputs.covariates.dimensions if given.inputs.covariates else ()
    return Output({"partition": table.assign(verdict=verdict)}, {"covariates": list(names)})
