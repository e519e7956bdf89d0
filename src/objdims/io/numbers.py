"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

from objdims.core.errors import ObjdimsError
from objdims.io.grid import Grid

_EMPTY = {
    "", "na", "n/a", "n.a.", "nan", "null", "none", "#n/a", "<na>", "-", "--", ".", "?", "\u2013",
    "\u2014",
}  # fmt: skip
_DECORATION = str.maketrans("\u2212\u2013", "--", "%$\u20ac\u00a3\u2019'")
_DECORATION |= {code: code - 0xFEE0 for code in range(0xFF0B, 0xFF1A)}  # Full-width forms.
_GROUPING_SPACE = re.compile(r"(?<=\d)\s(?=\d{3}(\D|$))|(?<=^[-+])\s+")
# A scale's label or a mean's spread: 7 (very), 1 - not at all, 3.4 (0.5).
_BESIDE_RATING = re.compile(r"(?<=\d)(\s*\([^()]+\)|\s*\u00b1.+|(\s+[-=\u2013]|:)\s+[^\W\d].*)$")
_FORMS = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}(\{group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}


def is_empty(cell: str) -> bool:
    return cell.lower() in _EMPTY


def readings(cell: str) -> dict[str, float]:
    """What a cell means under each decimal mark that fits it: 1,234 has two readings."""
    text = _GROUPING_SPACE.sub("", cell.translate(_DECORATION).strip())
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    values = {
        mark: float(text.replace(group, "").replace(mark, "."))
        for mark, group in (".,", ",.")
        if _FORMS[mark].fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


def _rating_readings(cell: str) -> dict[str, float]:
    return readings(cell) or readings(_BESIDE_RATING.sub("", cell))


def missing_test(codes: Iterable[str]) -> Callable[[str], bool]:
    """Whether a cell is empty or holds one of the codes: 999 is also 999.0 and 999,00."""
    words = {code.casefold() for code in codes}
    numbers = {value for code in words for value in readings(code).values()}
    if not words:
        return is_empty

    def is_missing(cell: str) -> bool:
        values = _rating_readings(cell).values()
        return is_empty(cell) or cell.casefold() in words or not numbers.isdisjoint(values)

    return is_missing


class NumberReader:
    """Reads a sheet's numbers. Cells with one reading settle those with two."""

    def __init__(
        self, grid: Grid, columns: Iterable[int], missing: Iterable[str] | None = None
    ) -> None:
        """`missing` are further codes for an empty cell, in a sheet that --missing applies to."""
        self._grid = grid
        self._remedy = " or leave it empty" if missing is None else ", or name it with --missing"
        cells = {cell for column in columns for cell in grid.cells(column)}
        is_missing = missing_test(missing or ())
        read = readings if missing is None else _rating_readings
        self._readings = {cell: read(cell) for cell in cells if not is_missing(cell)}
        self._sheet_marks = self._marks(self._readings)

    def _marks(self, cells: Iterable[str]) -> set[str]:
        options = (self._readings[cell] for cell in cells)
        return {mark for option in options if len(option) == 1 for mark in option}

    def share_numeric(self, column: int) -> float:
        filled = [cell for cell in self._grid.cells(column) if cell in self._readings]
        return sum(bool(self._readings[cell]) for cell in filled) / max(1, len(filled))

    def are_whole(self, column: int) -> bool:
        options = (self._readings.get(cells[column], {}) for _, cells in self._grid.rows)
        return all(value.is_integer() for option in options for value in option.values())

    def column(self, column: int) -> list[float]:
        cells = self._grid.cells(column)
        filled = [cell for cell in dict.fromkeys(cells) if cell in self._readings]
        mark = self._decimal_mark(filled)
        value_of = {}
        for cell in filled:
            options = self._readings[cell]
            if not options:
                raise self._fault(column, cell, f"is not a number. Correct it{self._remedy}")
            if ("%" in cell) != ("%" in filled[0]):
                raise self._fault(column, cell, "mixes percentages with plain numbers. Use one")
            if len(set(options.values())) > 1 and mark is None:
                meanings = " or ".join(f"{value:g}" for value in options.values())
                advice = (
                    f"could mean {meanings}. Write it with a decimal point and no thousands "
                    "separator, or store it as a number in a workbook"
                )
                raise self._fault(column, cell, advice)
            value_of[cell] = options.get(mark or "", next(iter(options.values())))
        return [value_of.get(cell, math.nan) for cell in cells]

    def _decimal_mark(self, filled: Sequence[str]) -> str | None:
        if marks := self._marks(filled) or self._sheet_marks:
            return next(iter(marks)) if len(marks) == 1 else None
        native, foreign = (",", ".") if self._grid.delimiter == ";" else (".", ",")
        return None if any(foreign in cell for cell in filled) else native

    def _fault(self, column: int, cell: str, what: str) -> ObjdimsError:
        line = next(line for line, cells in self._grid.rows if cells[column] == cell)
        title = self._grid.header[column]
        return ObjdimsError(f"{self._grid.where}, line {line}, column '{title}': '{cell}' {what}.")
