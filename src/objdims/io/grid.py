"""Text files and workbooks as rows of text, with the header found below any title."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import name_key
from objdims.core.sheets import WORKBOOK_SUFFIXES, Account
from objdims.io import titles
from objdims.io.delimited import find_delimiter, split_rows
from objdims.io.hidden_cells import (
    HiddenCells,
    HiddenRanges,
    read_hidden_ranges,
    require_visible_columns,
    require_visible_rows,
)
from objdims.io.tables import from_text
from objdims.io.workbook import read_worksheets

MAX_SHEET_BYTES = 200 * 10**6
MAX_CELLS = 30_000_000
AS_HIDDEN = "as hidden worksheets"
AS_OTHER_WORKSHEETS = "as worksheets that hold no such table"

Row = tuple[int, list[str]]  # The line number, and the cells.


def carried_on(cells: Iterable[str]) -> list[str]:
    """A label also stands for the empty cells that follow it, as merged cells leave them."""
    label = ""
    return [label := cell or label for cell in cells]


@dataclass(frozen=True)
class Grid:
    path: Path
    delimiter: str  # Empty for a workbook.
    header: list[str]
    rows: list[Row]
    worksheet: str = ""  # Only where a workbook has several.
    above: list[Row] = field(default_factory=list)  # Titles, and any upper row of the header.
    echoes: list[int] = field(default_factory=list)  # Lines that repeat the header.
    hidden: HiddenCells = field(default_factory=HiddenCells)

    @property
    def name(self) -> str:
        return self.path.name + f" ({self.worksheet})" * bool(self.worksheet)

    @property
    def where(self) -> str:
        return str(self.path.parent / self.name)

    def cells(self, column: int) -> list[str]:
        return [cells[column] for _, cells in self.rows]

    def title(self, column: int) -> str:
        return self.header[column] or f"column {column + 1}"

    def says(self, column: int, *patterns: re.Pattern[str]) -> bool:
        return titles.says(self.header[column], *patterns)

    def titled(self, *patterns: re.Pattern[str]) -> list[int]:
        return [c for c, title in enumerate(self.header) if titles.says(title, *patterns)]

    def find(self, title: str) -> int | None:
        columns = [c for c, own in enumerate(self.header) if name_key(own) == title]
        if len(columns) > 1:
            raise ObjdimsError(f"{self.where} has two columns called '{title}'. Rename one.")
        return columns[0] if columns else None

    def stated(self, title: str | None) -> int | None:
        """The column that a user means by a title, or by a number from 1."""
        if not title:
            return None
        found, number = self.find(name_key(title)), name_key(title).removeprefix("column ")
        if found is None and number.isdecimal() and 0 < int(number) <= len(self.header):
            return int(number) - 1
        return found

    def with_column(self, column: int, cells: Iterable[str]) -> "Grid":
        pairs = zip(self.rows, cells, strict=True)
        rows = [(line, [*row[:column], cell, *row[column + 1 :]]) for (line, row), cell in pairs]
        return replace(self, rows=rows)

    def filled_down(self, columns: Iterable[int]) -> "Grid":
        """A label that is written once for a block of rows, on each of them."""
        grid = self
        for column in columns:
            cells = grid.cells(column)
            has_gaps = cells.count("") >= max(1, len(cells) / 3) and cells[0]
            if has_gaps and not any(cell and cell == below for cell, below in pairwise(cells)):
                grid = grid.with_column(column, carried_on(cells))
        return grid

    def empty_cell(self, line: int, title: str) -> ObjdimsError:
        return ObjdimsError(f"{self.where}, line {line}: '{title}' is empty. Fill it in.")


def _require_size(path: Path, size: int) -> None:
    if size > MAX_SHEET_BYTES:
        limit = f"{MAX_SHEET_BYTES / 1e6:.0f} MB"
        raise ObjdimsError(f"{path} holds {size / 1e6:,.0f} MB and the limit is {limit}.")


def _require_file(path: Path) -> None:
    if not path.is_file():
        raise ObjdimsError(f"There is no file {path}.")
    _require_size(path, path.stat().st_size)


def read_text(path: Path) -> str:
    _require_file(path)
    encodings = ["utf_8", "utf_16", "cp1252"]
    matches = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1.0)
    # Its own ranking can put cp1252 above UTF-8, which is never valid by chance.
    text = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if text is None or "\0" in str(text):
        raise ObjdimsError(f"{path} is not text. Save it as UTF-8 CSV or as .xlsx.")
    return str(text).lstrip("\ufeff").rstrip("\x1a")


def read_names(path: Path) -> list[str]:
    """One name on each line."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def _tidy(rows: Iterable[tuple[int, Sequence[str]]], path: Path) -> list[Row]:
    kept, count = [], 0
    for line, raw in rows:
        count += len(raw)
        if count > MAX_CELLS:
            raise ObjdimsError(f"{path} is over the limit of {MAX_CELLS:,} cells.")
        cells = [from_text(cell.strip()) for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            kept.append((line, cells))
    return kept


class FileTables(NamedTuple):
    delimiter: str  # Empty for a workbook.
    rows: dict[str, list[Row]]  # The filled rows of each visible worksheet, or of the text.
    hidden_cells: dict[str, HiddenCells]  # With the same keys.
    hidden_worksheets: list[str]


def read_tables(path: Path) -> FileTables:
    """Read the tables of a workbook or text file that are visible and not empty."""
    suffix, delimiter, hidden = path.suffix.lower(), "", []
    ranges: dict[str, HiddenRanges] = {}
    if suffix == ".numbers":
        raise ObjdimsError(f"{path}: {path.suffix} files are not read. Save it as .xlsx or CSV.")
    if suffix in WORKBOOK_SUFFIXES:
        _require_file(path)
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _require_size(path, sum(entry.file_size for entry in archive.infolist()))
        book = dict(read_worksheets(path, MAX_CELLS))
        ranges = read_hidden_ranges(path)
        hidden = [name for name, rows in book.items() if rows is None]
        tables = {name: _tidy(enumerate(rows or [], 1), path) for name, rows in book.items()}
    else:
        delimiter = find_delimiter(text := read_text(path))
        tables = {"": _tidy(split_rows(text, delimiter, path), path)}
    if not any(tables.values()):
        raise ObjdimsError(f"{path} is empty.")
    tables = {name: rows for name, rows in tables.items() if rows}
    hidden_cells = {
        name: HiddenCells.find(rows, ranges[name]) if name in ranges else HiddenCells()
        for name, rows in tables.items()
    }
    return FileTables(delimiter, tables, hidden_cells, hidden)


def read_rows(path: Path, account: Account | None = None) -> tuple[str, list[Row]]:
    """Return the delimiter and the filled rows of a file's one table, which must all be visible.

    Worksheets of mere text give way. `account` gets a note on those and on hidden worksheets.
    """
    delimiter, sheets, hidden_cells, hidden_worksheets = read_tables(path)
    tables = [name for name, rows in sheets.items() if sum(len(r[1]) > 1 for r in rows) > 3]
    tables = [name for name in tables if _is_mostly_numbers(sheets[name])] or tables
    if len(tables) > 1:
        raise ObjdimsError(
            f"{path} has tables on several sheets ({listing(tables)}). Save the one that you mean "
            "as its own file."
        )
    chosen = tables[0] if tables else max(sheets, key=lambda name: len(sheets[name]))
    require_visible_rows(hidden_cells[chosen].lines, path)
    require_visible_columns([f"column {index + 1}" for index in hidden_cells[chosen].columns], path)
    if account is not None:
        reasons = {name: AS_OTHER_WORKSHEETS for name in sheets if name != chosen}
        account.set_aside(path.name, reasons | dict.fromkeys(hidden_worksheets, AS_HIDDEN))
    return delimiter, sheets[chosen]


def _is_mostly_numbers(rows: list[Row]) -> bool:
    cells = [cell for _, cells in rows[:200] for cell in cells if cell]
    return sum(map(_has_no_letter, cells)) > len(cells) / 5


def as_grid(path: Path, delimiter: str, rows: list[Row], is_title: Callable[[str], bool]) -> Grid:
    """The header is the first row that holds a title, or else that spans the table."""
    start = _header_position(rows, is_title)
    header, body, echoes = rows[start][1], [], []
    width, known = max(len(cells) for _, cells in rows[start:]), set(header)
    for line, cells in rows[start + 1 :]:
        if cells == header:
            echoes.append(line)
        elif cells[0] in known and sorted(cells) == sorted(header) and any(map(is_title, cells)):
            raise ObjdimsError(
                f"{path}, line {line} starts another table, with its columns in another order. "
                "Save each table as its own file."
            )
        else:
            body.append((line, cells + [""] * (width - len(cells))))
    header = header + [""] * (width - len(header))
    return Grid(path, delimiter, header, body, above=rows[:start], echoes=echoes)


def _header_position(rows: list[Row], is_title: Callable[[str], bool]) -> int:
    filled = [sum(map(bool, cells)) for _, cells in rows[:200]]
    usual = Counter(count for count in filled if count > 1).most_common(1)
    width = usual[0][0] if usual else 1
    top = [cells for _, cells in rows[:30]]
    # A first column of names may have no title.
    spans = [n + (len(c) > 1 and not c[0]) >= width for n, c in zip(filled, top, strict=False)]
    is_wordy = [sum(not _has_no_letter(cell) for cell in row) > max(1, width / 3) for row in top]
    titled = [i for i, row in enumerate(top) if is_wordy[i] and any(map(is_title, row))]
    if titled and not any(
        spans[index] and _is_data_below(top[titled[0]], top[index], rows, is_title)
        for index in range(titled[0])
    ):
        return next((position for position in titled if spans[position]), titled[0])
    for position, (line, _) in enumerate(rows[:30]):
        is_remark = any(
            next_line > line + 1 and len(more) >= width and not any(map(_has_no_letter, more[1:]))
            for next_line, more in rows[position + 1 : position + 2]
        )
        if spans[position] and not is_remark:
            # In a header of two rows, neither need span the table.
            is_data = sum(map(_has_no_letter, top[position])) > len(top[position]) / 2
            under_header = position > 0 and rows[position - 1][0] == line - 1
            under_header &= len(top[position - 1]) > width - 2 and filled[position - 1] > width / 2
            return position - (is_data and under_header and bool(top[position][0]))
    return 0


def _is_data_below(
    cells: list[str], header: list[str], rows: list[Row], is_title: Callable[[str], bool]
) -> bool:
    """Return whether a row with a title-like cell, such as the category Object, is data.

    It is if the earlier row `header` gives each column a title of its own, and the row either has
    a number below a title or shares its title-like cells with other rows.
    """
    column_titles = [title for title in header if title]
    if len(set(column_titles)) < len(column_titles) or len(header) < len(cells):
        return False
    if any(
        cell and _has_no_letter(cell) and not _has_no_letter(title)
        for cell, title in zip(cells, header, strict=False)
    ):
        return True
    return all(
        any(other != cells and other[column : column + 1] == [cell] for _, other in rows)
        for column, cell in enumerate(cells)
        if is_title(cell)
    ) and not any(map(is_title, header))


def _has_no_letter(cell: str) -> bool:
    return not any(character.isalpha() for character in cell)
