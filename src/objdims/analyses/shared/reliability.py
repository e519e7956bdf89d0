"""A dimension on which the raters do not agree holds nothing that could be predicted."""

from collections.abc import Mapping

import pandas as pd

from objdims.core.verdicts import NOT_PREDICTED, PREDICTED


def list_unreliable_dimensions(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """List the dimensions whose reliability is known, and not above 0."""
    dimensions = tables.get("dimensions", pd.DataFrame())
    if "reliability" not in dimensions:
        return []
    return list(dimensions.loc[dimensions["reliability"] <= 0, "dimension"])


def revoke_verdicts(table: pd.DataFrame, unreliable: list[str]) -> pd.DataFrame:
    """Return any result table with no `unreliable` dimension counted as predicted."""
    if not {"dimension", "verdict"} <= set(table.columns):
        return table
    is_revoked = (table["dimension"].isin(unreliable) & (table["verdict"] == PREDICTED)).to_numpy()
    table = table.assign(verdict=table["verdict"].mask(is_revoked, NOT_PREDICTED))
    if "predicted" in table:
        table["predicted"] = table["predicted"].mask(is_revoked, False)
    return table
