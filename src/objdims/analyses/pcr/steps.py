"""The work for one network, and across networks."""

from typing import Any

import pandas as pd

from objdims.analyses.analysis import Given, Output, Source, stack_networks
from objdims.analyses.pcr.fitting import analyse_pcr
from objdims.analyses.pcr.limits import describe_design
from objdims.analyses.pcr.unique import unique_variance
from objdims.analyses.shared.design import Data
from objdims.core.table import where


def per_network(given: Given, source: Source) -> dict[str, pd.DataFrame]:
    data, settings = Data.of(given.inputs), given.settings
    every = [analyse_pcr(data, source.name, own, settings, given.work) for own in source.layers]
    # Of the scores as they are published, so that the two tables agree.
    last = where(every[-1]["scores"], test_set=data.main).round(4)
    curves = last.groupby(["network", "split", "k"], sort=False)[["r2", "chance_r2"]].mean()
    return {**stack_networks(given, [source], every).tables, "curves": curves.reset_index()}


def across(given: Given, sources: list[Source], results: list[Any]) -> Output:
    data, last = Data.of(given.inputs), {source.name: source.layers[-1] for source in sources}
    tables = {
        "unique": unique_variance(data, last, given.settings, given.work),
        **stack_networks(given, sources, results).tables,
    }
    return Output(tables, provenance={"design": describe_design(data, given.settings)})
