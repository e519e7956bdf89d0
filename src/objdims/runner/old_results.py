"""Completion of results from before 0.5.0, so that the current report can draw what they hold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from objdims.analyses import NAMES, tables_of
from objdims.analyses.material import Material
from objdims.analyses.ridge.report import headline_rows
from objdims.core.verdicts import ALPHA, FEWEST_PERMUTATIONS, NOT_PREDICTED, NOT_TESTED, PREDICTED

_LATER_COLUMNS = {"geometry": ("training_seconds", "identification_p")}


def complete_old_results(material: Material) -> Material:
    """Return `material` with the provenance keys, tables and columns that the report reads.

    Results from 0.5.0 on list their analyses, and are returned unchanged.
    """
    if "analyses" in material.provenance:
        return material
    version = material.provenance["objdims"]
    notice = (
        f"These results are from objdims {version}. This page draws what they hold, and leaves out "
        "the analyses that came later. Some tests have changed since, so run the study again "
        "before you cite it."
    )
    tables = dict(material.tables)
    if "scores" in tables and "verdict" not in tables["scores"]:
        scores = tables["scores"]
        tables["scores"] = scores.assign(
            verdict=_get_verdicts(scores["predicted"], material.settings)
        )
    if "scores" in tables and "headline" not in tables:
        tables["headline"] = _derive_headline(replace(material, tables=tables))
        if len(tables["ranking"]) > 1:
            notice += (
                " That release did not correct p over networks, so each dimension's p_study is "
                "its stored p_fwe times the number of networks."
            )
    for name, table in material.tables.items():
        if missing_columns := [own for own in _LATER_COLUMNS.get(name, ()) if own not in table]:
            tables[name] = table.assign(**dict.fromkeys(missing_columns, np.nan))
    provenance = {"kinds": {}, **material.provenance, "old_release_notice": notice}
    provenance["inputs"] = {"understood": [], **provenance["inputs"]}
    provenance["analyses"] = [name for name in NAMES if _has_tables(name, tables)]
    return replace(material, provenance=provenance, tables=tables)


def _has_tables(analysis: str, tables: Mapping[str, pd.DataFrame]) -> bool:
    return any(table.name in tables for table in tables_of(analysis))


def _get_verdicts(is_predicted: pd.Series, settings: Mapping[str, Any]) -> pd.Series:
    if settings["n_permutations"] < FEWEST_PERMUTATIONS:
        return pd.Series(NOT_TESTED, is_predicted.index)
    return is_predicted.map({True: PREDICTED, False: NOT_PREDICTED})


def _derive_headline(material: Material) -> pd.DataFrame:
    """Return headline.csv for results before 0.3.0, with Bonferroni's correction over networks."""
    networks = list(material.tables["ranking"]["network"])
    rows = pd.concat([headline_rows(material, network) for network in networks], ignore_index=True)
    rows = rows[rows["split"] == "object"].reset_index(drop=True)
    p_study = (rows["p_fwe"] * len(networks)).clip(upper=1)
    verdicts = _get_verdicts(rows["predicted"] & (p_study <= ALPHA), material.settings)
    return rows[["network", "layer", "dimension", "r2"]].assign(p_study=p_study, verdict=verdicts)
