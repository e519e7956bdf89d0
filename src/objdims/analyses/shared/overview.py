"""Each network's headline scores, with what says whether they are above chance."""

import pandas as pd

from objdims.core.verdicts import NOT_TESTED, PASSING_VERDICTS, PREDICTED


def at_own_k(scores: pd.DataFrame, k: int) -> pd.DataFrame:
    """Rows with no k, and those at this one. A layer with fewer units has used them all."""
    ks = scores["k"].where(scores["k"] <= k)
    own = ks.groupby([scores["network"], scores["layer"]]).transform("max")
    return scores[(scores["k"] == own).fillna(False) | scores["k"].isna()]


def over_dimensions(rows: pd.DataFrame, value: str = "r2") -> pd.DataFrame:
    """From a row for each network and dimension."""
    tested = rows[rows["verdict"] != NOT_TESTED]
    passed = (tested["verdict"] == PREDICTED).groupby(tested["network"])
    means = rows.rename(columns={value: "value", "chance_r2": "chance"}).groupby("network")
    means = means[["value", *["chance"] * ("chance_r2" in rows)]].mean()
    return means.assign(above_chance=passed.sum(), out_of=passed.size())


def over_regions(rows: pd.DataFrame, value: str) -> pd.DataFrame:
    """From a row for each network and region. An interval or a p holds for one region only."""
    table = rows.groupby("network")[value].mean().to_frame("value")
    tested = rows[rows["verdict"] != NOT_TESTED]
    passed = tested["verdict"].isin(PASSING_VERDICTS).groupby(tested["network"])
    table = table.assign(above_chance=passed.sum(), out_of=passed.size())
    if rows["region"].nunique() > 1:
        return table
    columns = ["low", "high", "p_fwe", "p_study", "p_group"]
    return table.join(rows.set_index("network").filter(columns))
