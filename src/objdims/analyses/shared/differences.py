"""Corrected differences between networks, as columns and in words."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from objdims.core.errors import in_words
from objdims.core.verdicts import ALPHA, NEITHER_ABOVE_CHANCE, NOT_TESTED, PREDICTED
from objdims.stats.inference import Estimates

INDISTINGUISHABLE = "cannot be told apart"


def difference_columns(estimates: Estimates) -> dict[str, object]:
    """For corrected differences, each of a first thing minus another."""
    better = np.where(estimates.value > 0, "better", "worse")
    tested = [estimates.p <= ALPHA, estimates.p > ALPHA]
    verdict = np.select(tested, [better, INDISTINGUISHABLE], NOT_TESTED)
    interval = {"difference": estimates.value, "low": estimates.low, "high": estimates.high}
    return interval | {"p_corrected": estimates.p, "verdict": verdict}


def withhold_below_chance(table: pd.DataFrame, is_either_above_chance: ArrayLike) -> pd.DataFrame:
    """Remove the test from differences between two things of which neither beats chance.

    Cross-validated scores of useless models differ with their flexibility, which makes none better.
    """
    is_retained = np.asarray(is_either_above_chance, bool)
    p_columns = [name for name in ("p_corrected", "p_group") if name in table]
    table = table.assign(**{name: table[name].where(is_retained) for name in p_columns})
    return table.assign(verdict=table["verdict"].where(is_retained, NEITHER_ABOVE_CHANCE))


def predicts(verdicts: pd.Series) -> str:
    if (verdicts == NOT_TESTED).all():
        return "was not tested for what it predicts"
    return f"predicts {(verdicts == PREDICTED).sum()} of {len(verdicts)} dimensions"


def standing(name: str, others: pd.Series, verdicts: pd.Series) -> str:
    phrases = {
        "better": "is better than",
        "worse": "is worse on average than",
        INDISTINGUISHABLE: "cannot be told apart from",
    }
    parts = [
        f"{phrase} {in_words(list(others[verdicts == verdict]))}"
        for verdict, phrase in phrases.items()
        if (verdicts == verdict).any()
    ]
    return f" {name} {' but '.join(parts)}." if parts else ""
