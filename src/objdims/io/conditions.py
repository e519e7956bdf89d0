"""A sheet with a row for each observation: what was shown, in which run, and to whom."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import name_key, with_nearest, without_image_suffix
from objdims.core.sheets import Account
from objdims.io import titles
from objdims.io.exact_table import read_exact_table
from objdims.io.file_columns import find_file_columns, may_name_stimuli
from objdims.io.grid import Grid, read_rows
from objdims.io.numbers import NumberReader
from objdims.io.worksheets import Book, note_roles, one_column

IMAGE, OBJECT, CONDITION = "image", "object", "condition"
_NAME = "( ?(file ?name|name|file|path|id))?"
SHOWN = {
    IMAGE: re.compile(rf"(images?|img|picture|file|stim|stimulus|stimuli){_NAME}"),
    OBJECT: re.compile(rf"(objects?|concept|item){_NAME}"),
    CONDITION: re.compile(rf"(conditions?|conds?|trial type|labels?|category){_NAME}"),
}
_NUMBER = "( ?(id|no|nr|num|number|index|idx))?"
_RUN = re.compile(rf"(runs?|chunks?){_NUMBER}")
_SESSION = re.compile(rf"(sessions?|ses){_NUMBER}")
_SUBJECT = re.compile(rf"(subjects?|subj|sub|participant|monkey){_NUMBER}")
ONSET = re.compile(
    r"((stim|stimulus|image|img|picture|trial|event) ?)?onsets?( ?times?)?"
    r"( (in )?(s|secs?|seconds|ms|msecs?|milliseconds|trs?|scans|samples))?"
)
DESIGN = (*SHOWN.values(), _RUN, _SESSION, _SUBJECT, titles.BLOCK)
_EMPTY = {"", "n/a", "na", "nan", "#n/a"}
_EMPTY_IN_MEMORY = {"", "n/a"}  # A DataFrame has real missing values, so its "NA" is a label.
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]")


@dataclass(frozen=True)
class Conditions:
    """Each list has a cell for each observation. Cells that are one name have one spelling."""

    name: str
    shown: dict[str, list[str]]  # By the title of each column that may say what was shown.
    roles: dict[str, str]  # By the same titles.
    runs: list[str] | None
    subjects: list[str] | None
    account: Account
    row_numbers: Sequence[int]  # From 1, below the header.
    onsets: Floats | None = None  # In the sheet's unit. May be NaN where nothing was shown.
    file_columns: dict[str, list[str]] = field(default_factory=dict)  # Of NIfTI files, by title.

    @property
    def count(self) -> int:
        return len(next(iter(self.shown.values())))

    def select_rows(self, rows: list[int]) -> "Conditions":
        def select[Cell](cells: Sequence[Cell]) -> list[Cell]:
            return [cells[row] for row in rows]

        return replace(
            self,
            shown={title: select(cells) for title, cells in self.shown.items()},
            runs=self.runs and select(self.runs),
            subjects=self.subjects and select(self.subjects),
            row_numbers=select(self.row_numbers),
            onsets=None if self.onsets is None else self.onsets[rows],
            file_columns={title: select(cells) for title, cells in self.file_columns.items()},
        )


def _labels(cells: list[str], empty_cells: Collection[str]) -> list[str]:
    spelling, same = dict[str, str](), dict[str, str]()
    for cell in dict.fromkeys(cells):
        text = "" if cell.casefold() in empty_cells else cell.replace("\\", "/")
        same[cell] = spelling.setdefault(name_key(without_image_suffix(text)), text)
    return [same[cell] for cell in cells]


def _note_merged(grid: Grid, column: int, labels: list[str], account: Account) -> None:
    """A slip of the pen is rare. Spellings that are equally common are meant, as a and A are."""
    spellings = defaultdict[str, Counter[str]](Counter)
    for label, cell in zip(labels, grid.cells(column), strict=True):
        spellings[label][cell.replace("\\", "/")] += bool(label)
    several = [own for label, own in spellings.items() if label and len(own) > 1]
    shown = listing(" = ".join(own) for own in several)
    if several and all(len(set(own.values())) == 1 and own.total() > len(own) for own in several):
        raise ObjdimsError(
            f"{grid.where}: '{grid.title(column)}' has names that differ only in case, separators "
            f"or ending: {shown}. Spell them alike if they are one, and more differently if not."
        )
    account.notes += [f"{grid.name}: these are read as one name: {shown}."] * bool(several)


def _require_distinct_numbers(grid: Grid, column: int, labels: list[str]) -> None:
    """Refuse labels such as 001 and 1.0, which only a spreadsheet would have made of one name."""
    for label, cell in zip(labels, grid.cells(column), strict=True):
        if label and label != cell and name_key(cell).isdecimal():
            raise ObjdimsError(
                f"{grid.where}: '{grid.title(column)}' has both '{label}' and '{cell}', which "
                "match the same image or RDM label. Spell them alike if they are one, and more "
                "differently if not."
            )


def _as_one_column(grid: Grid) -> Grid:
    """A bare list of names may have no title, and spaces in its names part no columns."""
    is_spaced = grid.delimiter == " " and sum(map(bool, grid.header)) == 1
    if not is_spaced and (grid.titled(*DESIGN) or (grid.delimiter != " " and len(grid.header) > 1)):
        return grid
    rows = [(line, [" ".join(cells)]) for line, cells in read_rows(grid.path)[1]]
    header = rows.pop(0)[1] if titles.says(rows[0][1][0], *SHOWN.values()) else [CONDITION]
    return replace(grid, header=header, rows=rows, above=[], echoes=[])


def _stated(grid: Grid, title: str, flag: str) -> int:
    if (column := grid.stated(title)) is None:
        raise ObjdimsError(
            f"{flag}: {grid.where} has no column {with_nearest(title, grid.header)}."
        )
    return column


def _filled(grid: Grid, column: int, used: list[bool], empty_cells: Collection[str]) -> list[str]:
    cells = _labels(grid.filled_down([column]).cells(column), empty_cells)
    for (line, _), cell, is_used in zip(grid.rows, cells, used, strict=True):
        if is_used and not cell:
            raise grid.empty_cell(line, grid.title(column))
        if is_used and _FORMULA_ERROR.fullmatch(cell):
            raise ObjdimsError(
                f"{grid.where}, line {line}: '{grid.title(column)}' holds {cell}. Mend the formula."
            )
    return cells


def _read_onsets(grid: Grid, used: list[bool], read_log: Account) -> tuple[int, Floats] | None:
    """Return the index and values of the first onset column that times every used row.

    A plain `onset` precedes longer titles. Each rejected column gets a note in `read_log`.
    """
    used_grid = replace(grid, rows=list(compress(grid.rows, used)))
    columns = sorted(grid.titled(ONSET), key=lambda c: titles.key(grid.header[c]) != "onset")
    for column in columns:
        try:
            values = np.array(NumberReader(used_grid, [column]).column(column))
        except ObjdimsError as error:
            read_log.notes.append(f"The onsets are not used. {error}")
            continue
        prefix = f"{grid.name}: the onsets in '{grid.title(column)}' are not used"
        if np.isnan(values).any():
            line = used_grid.rows[np.isnan(values).argmax()][0]
            read_log.notes.append(f"{prefix}, since line {line} has none.")
        elif np.ptp(values) == 0:
            read_log.notes.append(f"{prefix}, since all of them are {values[0]:g}.")
        else:
            onsets = np.full(len(grid.rows), np.nan)
            onsets[used] = values
            return column, onsets
    return None


def _read_grid(path: Path, condition_column: str | None, read_log: Account) -> Grid:
    book = Book.read(path, lambda cell: titles.says(cell, *DESIGN))
    (grid,) = book.choose(lambda own: bool(own.titled(*SHOWN.values())), read_log)
    return _as_one_column(grid) if grid.stated(condition_column) is None else grid


def _find_roles(
    grid: Grid, condition_column: str | None, file_columns: Collection[int]
) -> dict[int, str]:
    """Return the role of each column that may say what was shown, by its index."""
    roles = {column: role for role, pattern in SHOWN.items() for column in grid.titled(pattern)}
    if condition_column:
        column = _stated(grid, condition_column, "--condition-column")
        return {column: roles.get(column, CONDITION)}
    return {
        column: role
        for column, role in roles.items()
        if column not in file_columns
        or may_name_stimuli(grid.header[column], grid.cells(column), len(roles) > 1)
    }


def read_conditions(
    path: Path,
    condition_column: str | None = None,
    run_column: str | None = None,
    volume_names: Collection[str] = (),
) -> Conditions:
    """Read a conditions sheet. `volume_names` are the `get_volume_name` of NIfTI responses."""
    account = Account()
    exact_grid = read_exact_table(path)
    grid = exact_grid or _read_grid(path, condition_column, account)
    empty_cells = _EMPTY_IN_MEMORY if exact_grid else _EMPTY
    file_columns = find_file_columns(grid, volume_names)
    roles = _find_roles(grid, condition_column, file_columns)
    shown = {c: cells for c in roles if any(cells := _labels(grid.cells(c), empty_cells))}
    if not shown:
        raise ObjdimsError(
            f"{grid.where} needs a filled column called image, object or condition. Its columns "
            f"are {listing(filter(None, grid.header))}. Name the one with --condition-column."
        )
    for column, labels in shown.items():
        if exact_grid:
            _require_distinct_numbers(grid, column, labels)
        _note_merged(grid, column, labels, account)
    columns = {}
    for role, pattern in (("subject", _SUBJECT), ("session", _SESSION), ("run", _RUN)):
        if (found := grid.titled(pattern)) and not (run_column and role != "subject"):
            columns[role] = one_column(grid, role, found, "--run-column" * (role == "run"))
    if run_column:
        columns["run"] = _stated(grid, run_column, "--run-column")
    used = [any(row) for row in zip(*shown.values(), strict=True)]
    given = {role: _filled(grid, column, used, empty_cells) for role, column in columns.items()}
    # Runs are numbered anew in each session.
    parts = [given[role] for role in ("session", "run") if role in given]
    runs = ["/".join(own) for own in zip(*parts, strict=True)] or None
    onsets = None
    if onset_column := _read_onsets(grid, used, account):
        columns["onset"], onsets = onset_column
    note_roles(grid, columns | {str(column): column for column in (*shown, *file_columns)}, account)
    if told := note_roles(grid, columns, Account()):
        account.understood.append(f"{grid.name} has {told}.")
    return Conditions(
        grid.name,
        {grid.title(column): own for column, own in shown.items()},
        {grid.title(column): roles[column] for column in shown},
        runs,
        given.get("subject"),
        account,
        range(1, len(grid.rows) + 1),
        onsets,
        {grid.title(column): grid.cells(column) for column in file_columns},
    )
