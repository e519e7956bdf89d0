"""Stored verdicts in words. Nothing here decides a verdict."""

from collections.abc import Iterator

import pandas as pd

from objdims.analyses.material import Material
from objdims.core.errors import listing
from objdims.core.verdicts import (
    ABOVE_CHANCE,
    ABOVE_CHANCE_IN_SAMPLE,
    MIN_GROUP_SIZE,
    NOT_OVER_SUBJECTS,
    NOT_TESTED,
    PASSING_VERDICTS,
)

CLAIM_COLUMNS = ["p_study", "p_group", "verdict"]


def is_passing(rows: pd.DataFrame) -> pd.Series:
    return rows["verdict"].isin(PASSING_VERDICTS)


def count_subjects(material: Material, region: str) -> int:
    """Return the number of subjects with an RDM of `region`, or 0 if it is not recorded."""
    return material.provenance["inputs"]["regions"].get(region, {}).get("n_subjects", 0)


def format_p(row: pd.Series) -> str:
    """Return the row's p-values as the report's tables round them, each after a semicolon."""
    if row["verdict"] == NOT_TESTED or pd.isna(row["p_study"]):
        return ""
    text = f"; corrected p = {row['p_study']:.3g}"
    if row["verdict"] in (ABOVE_CHANCE, NOT_OVER_SUBJECTS):
        text += f"; p over subjects = {row['p_group']:.3g}"
    return text


def format_scope(row: pd.Series, subject_count: float) -> str:
    """Return the words that limit a passing claim to a small sample, after a space."""
    if row["verdict"] == ABOVE_CHANCE_IN_SAMPLE and subject_count > 1:
        return f" in these {subject_count:.0f} subjects"
    return ""


def format_failure(row: pd.Series) -> str:
    """Return the predicate that says why a row does not pass."""
    if row["verdict"] == NOT_TESTED:
        return "was not tested against chance"
    if row["verdict"] == NOT_OVER_SUBJECTS:
        return "beats chance over conditions and not over subjects"
    return "is not above chance"


def format_other_passing(best: pd.Series, rows: pd.DataFrame) -> str:
    """Return a sentence that names the other rows that pass, by `label`, after a space."""
    labels = rows.loc[is_passing(rows) & (rows.index != best.name), "label"]
    if labels.empty:
        return ""
    start = (
        "Also above chance" if best["verdict"] in PASSING_VERDICTS else "Lower, but above chance"
    )
    return f" {start}: {listing(labels)}."


def describe_group_test(rows: pd.DataFrame) -> Iterator[str]:
    """Yield the methods' sentence on the test over subjects, if any row has one."""
    if rows["p_group"].notna().any():
        yield (
            "Each claim was also tested over subjects, by flipping their signs with the same "
            f"correction. With {MIN_GROUP_SIZE} or more subjects, it had to pass both tests."
        )
