"""One folder for each analysis. docs/development.md shows how to add one."""

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from objdims.core.table import Score, Table

if TYPE_CHECKING:
    from objdims.analyses.analysis import Analysis

# In the order of the work and of the report.
NAMES = ["ridge", "pcr", "partition", "groups", "encoding", "brain", "partial", "reweighted"]
NAMES += ["timecourse", "searchlight", "geometry", "behaviour", "data"]


def _declared[Kind](name: str, kind: type[Kind]) -> list[Kind]:
    """Without importing the work or the figures, which would take a second."""
    module = import_module(f"{__name__}.{name}.tables")
    return [value for value in vars(module).values() if isinstance(value, kind)]


def tables_of(name: str) -> list[Table]:
    return _declared(name, Table)


def all_scores() -> dict[str, Score]:
    return {score.name: score for name in NAMES for score in _declared(name, Score)}


def all_tables() -> dict[str, Table]:
    return {table.name: table for name in NAMES for table in tables_of(name)}


def all_analyses(names: Iterable[str] | None = None) -> "dict[str, Analysis]":
    chosen = NAMES if names is None else names
    return {name: import_module(f"{__name__}.{name}.declaration").ANALYSIS for name in chosen}
