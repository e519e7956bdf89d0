"""What a result table holds. The writer, MLflow and the manual all go by this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Table:
    name: str
    about: str
    keys: tuple[str, ...]  # The columns that tell rows apart, in the order of MLflow's keys.
    values: Mapping[str, str]  # What the other columns mean. Commas join those of one meaning.
    logged: bool = True  # Whether its numbers are MLflow metrics.
    step: str | None = None  # The key along which those form a series.
    in_git: bool = True  # Not if it is long, or repeats ratings that may not be ours to publish.
    own_units: tuple[str, ...] | None = ()  # Columns that keep significant digits; None for all.
    sorted_by: str | None = None  # For a table that several analyses add to.
    applies: Callable[[Any], object] = bool  # To a study, if not to all that its analysis does.

    @property
    def columns(self) -> list[str]:
        return [*self.keys, *(name for names in self.values for name in names.split(", "))]

    def of(self, rows: Iterable[Any]) -> pd.DataFrame:
        """From tuples in the order of the columns, or from dictionaries."""
        return pd.DataFrame(list(rows), columns=self.columns)

    def stack(self, pieces: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """The pieces one below the other, under this table's columns even if there are none."""
        filled = [piece for piece in pieces if len(piece)]
        whole = pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()
        return whole.reindex(columns=self.columns)


@dataclass(frozen=True)
class Score:
    """A number that sums up an analysis for each network."""

    name: str
    brief: str  # MLflow has room for about 20 letters.
    title: str


def where(table: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    """The rows with these values, numbered anew."""
    for column, value in wanted.items():
        table = table[table[column] == value]
    return table.reset_index(drop=True)


CLAIM = {
    "p_study": "Corrected over all regions too. The report calls it the corrected p",
    "p_group": "From flipping the subjects' signs, corrected as `p_study` is",
    "verdict": "The [verdict](designs.md#verdicts) from both tests",
}
N_PERMUTATIONS = {"n_permutations": "How many were run for this row. A large study may stop early"}
DIFFERENCE = {
    "difference, low, high": "The first minus the other, and a 95% interval over all pairs",
    "p_corrected": "Corrected for the number of pairs",
    "verdict": "`better`, `worse`, `cannot be told apart`, `neither beats chance` or `not tested`",
}
