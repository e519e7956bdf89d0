"""Verdicts for results from before 0.9.0, which stored p-values for each region alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from objdims.analyses.encoding.tables import CHOSEN
from objdims.analyses.material import Material
from objdims.analyses.reweighted.steps import n_refits
from objdims.analyses.searchlight.steps import map_name
from objdims.analyses.shared.claims import decide_verdicts
from objdims.core.recordings import Volume
from objdims.core.verdicts import ALPHA, NOT_TESTED


def _correct(
    table: pd.DataFrame, p_column: str, family_keys: list[str], permutation_count: int
) -> pd.DataFrame:
    """Apply Bonferroni's correction over the families. No claim was tested over subjects."""
    family_count = len(table[family_keys].drop_duplicates())
    p_study = (table[p_column] * family_count).clip(upper=1)
    is_tested = p_study.notna() & (family_count / (permutation_count + 1) <= ALPHA)
    verdict = decide_verdicts(table["r"], p_study, np.nan, False, is_tested)
    return table.assign(p_study=p_study, p_group=np.nan, verdict=verdict)


def _judge_interval(table: pd.DataFrame, low: pd.Series) -> pd.DataFrame:
    """Encoding models had no p-value, and passed if their interval lay above 0."""
    verdict = decide_verdicts(low, 0, np.nan, False, low.notna())
    return table.assign(p_study=np.nan, p_group=np.nan, verdict=verdict)


def _mark_significant_spheres(material: Material, table: pd.DataFrame) -> dict[str, Volume]:
    maps = dict(material.maps)
    for keys in table[["region", "network", "layer"]].itertuples(index=False):
        r, p = (maps[map_name(keys[0], keys[1], keys[2], name)] for name in ("r", "p_fwe"))
        p_study = p.filled()[*r.voxels.T] * table["region"].nunique()
        passes = (p_study <= np.float32(ALPHA)) & (r.values > 0)
        name = map_name(keys[0], keys[1], keys[2], "significant")
        maps[name] = replace(r, values=passes.astype(float))
    return maps


def add_missing_verdicts(material: Material) -> Material:
    """Return `material` with the columns that the report reads. Stored files are not changed."""
    tables = dict(material.tables)
    maps = material.maps
    outdated = {name for name, table in tables.items() if "verdict" not in table}
    count = material.settings["n_permutations"]
    families = {name: ["region"] for name in ("brain", "timecourse", "searchlight")}
    for name, keys in (families | {"partial": ["region", "controlling"]}).items():
        if name in outdated:
            tables[name] = _correct(tables[name], "p_fwe", keys, count)
    if "reweighted" in outdated:
        keys = ["region", "network", "layer"]
        tables["reweighted"] = _correct(tables["reweighted"], "p", keys, n_refits(count))
    if "latencies" in outdated:
        keys = ["region", "network", "layer"]
        best_bins = tables["timecourse"].sort_values("p_study").drop_duplicates(keys)
        columns = [*keys, "p_study", "p_group", "verdict"]
        tables["latencies"] = tables["latencies"].merge(best_bins[columns], "left")
    if "searchlight" in outdated:
        tables["searchlight"]["n_subjects"] = np.nan
        maps = _mark_significant_spheres(material, tables["searchlight"])
    if "encoding_summary" in outdated:
        table = tables["encoding_summary"]
        table = _judge_interval(table, table["explained_low"].fillna(table["low"]))
        verdict = table["verdict"].where(table["layer"] == CHOSEN, NOT_TESTED)
        tables["encoding_summary"] = table.assign(verdict=verdict, n_subjects=np.nan)
    if "encoding_partition" in outdated:
        table = tables["encoding_partition"]
        tables["encoding_partition"] = _judge_interval(table, table["low"])
    return replace(material, tables=tables, maps=maps)
