"""The work for one network, and across networks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from objdims.analyses.analysis import Given, Output, Source
from objdims.analyses.ridge.fitting import Entry, each_and_chosen
from objdims.analyses.ridge.ranking import study_rows
from objdims.analyses.ridge.tables import SCORES
from objdims.analyses.shared.design import Data, Design, object_design
from objdims.analyses.shared.scores import score, score_rows
from objdims.analyses.shared.stopping import until_settled
from objdims.analyses.work import Work
from objdims.config.settings import Settings
from objdims.core.arrays import Ints
from objdims.core.features import Layer
from objdims.core.inputs import Inputs
from objdims.stats.resampling import draw_permutations


def designs(inputs: Inputs, settings: Settings) -> tuple[Ints, Design, Design]:
    """Each rated object's group, the ranking's folds of objects, and folds of whole groups."""
    data = replace(Data.of(inputs), test_sets={})
    ratings = data.ratings.only(data.ratings.dimensions)
    # Numbered as their first objects are, so that the groups' own names play no part.
    groups = pd.factorize(np.array([inputs.groups[n] for n in dict.fromkeys(ratings.objects)]))[0]
    given = (data, ratings, settings.n_folds, settings.seed)
    return groups, object_design(*given), object_design(*given, groups=groups)


def _entries(
    design: Design, groups: Ints, layers: list[Layer], settings: Settings, work: Work
) -> list[Entry]:
    test = design.tests[0]
    nesting = replace(design.nesting, blocks=groups[design.nesting.objects])
    orders = draw_permutations(nesting, settings.n_permutations, settings.seed)
    return [
        Entry(layer, test.dimensions, *score(test, 0, fits, [None], settings, groups))
        for layer, fits in each_and_chosen(design, layers, orders, replace(work, folder=None))
    ]


def per_network(given: Given, source: Source) -> pd.DataFrame:
    groups, _, design = designs(given.inputs, given.settings)
    entries = until_settled(
        lambda draws: _entries(design, groups, source.layers, draws, given.work),
        lambda every: ([own.scores] for own in every),
        given.settings,
        design.ratings,
    )
    labels = {"network": source.name, "readout": "ridge", "split": design.split}
    return SCORES.stack(
        [score_rows(design.tests[0], [None], [e.scores], layer=e.layer, **labels) for e in entries]
    )


def across(given: Given, sources: list[Source], results: list[pd.DataFrame]) -> Output:
    groups, by_object, by_group = designs(given.inputs, given.settings)

    def test(draws: Settings) -> dict[str, Entry]:
        each = [(by_object, groups, source.layers, draws) for source in sources]
        every = given.work.spread_once(_entries, each, "Within groups, networks")
        return {source.name: own[-1] for source, own in zip(sources, every, strict=True)}

    entries = until_settled(
        test, lambda named: [[e.scores for e in named.values()]], given.settings, by_object.ratings
    )
    within = study_rows(entries, "p_fwe", "r2", "chance_r2", "p")
    tables = {"within_groups": within, "scores": SCORES.stack(results)}
    about = {"n_groups": int(groups.max()) + 1, "n_folds": len(by_group.folds)}
    return Output(tables, {"groups": about})
