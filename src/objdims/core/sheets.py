"""What users state about their sheets, and what a reader tells them in return."""

import re
from dataclasses import dataclass, field, fields

from objdims.core.names import name_key

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", *WORKBOOK_SUFFIXES)
NO_CODE = "none"  # As a missing code: every number is a rating.
EACH_FILE = "file"  # As the rater column: each file or worksheet is one rater.
HEADER_ROWS = ("upper-row", "lower-row")  # As the rater column: that row of a header of two.


def is_called(name: str, pattern: str) -> bool:
    """A * in the pattern stands for any text."""
    if "*" not in pattern:
        return name_key(name) == name_key(pattern)
    parts = (re.escape(part.strip()) for part in name_key(pattern).split("*"))
    return re.fullmatch(".*".join(parts), name_key(name)) is not None


@dataclass(frozen=True)
class Stated:
    """Each part overrules a guess, in every sheet that has what it names."""

    dimensions: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    object_column: str | None = None
    rater_column: str | None = None
    dimension_column: str | None = None
    value_column: str | None = None
    worksheets: tuple[str, ...] = ()
    test_phase: tuple[str, ...] = ()

    def names(self, dimension: str) -> bool:
        return any(is_called(dimension, pattern) for pattern in self.dimensions)

    def wants(self, dimension: str) -> bool:
        return not self.dimensions or self.names(dimension)

    def columns(self) -> dict[str, str]:
        """The stated titles, by flag."""
        roles = ("object", "rater", "dimension", "value")
        given = {f"--{role}-column": getattr(self, f"{role}_column") for role in roles}
        return {flag: title for flag, title in given.items() if title}


SHEET_KEYS = tuple(part.name for part in fields(Stated))  # Each is also a key of a study.


@dataclass
class Account:
    understood: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def set_aside(self, where: str, reasons: dict[str, str]) -> None:
        """One note for each reason, which names everything that it applies to."""
        for reason in dict.fromkeys(reasons.values()):
            names = ", ".join(name for name, why in reasons.items() if why == reason)
            self.notes.append(f"{where}: set aside {reason}: {names}.")
