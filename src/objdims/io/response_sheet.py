"""A sheet of responses: numbers, with or without titles and columns that label the rows."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import name_key, without_image_suffix
from objdims.core.sheets import Account, is_called
from objdims.io import titles
from objdims.io.conditions import DESIGN, ONSET, SHOWN, Conditions
from objdims.io.grid import Grid, Row, as_grid, read_rows
from objdims.io.numbers import NumberReader, is_empty, readings
from objdims.io.worksheets import note_unused

_BOOKKEEPING = re.compile(r"|unnamed \d+|index|id|row|observation|duration|rep(eat|etition)?")


def _is_text(cell: str) -> bool:
    return not (is_empty(cell) or readings(cell))


def _with_header(grid: Grid, rows: list[Row], count: int) -> tuple[Grid, bool]:
    """Numbers are titles if they count the columns, or rise on a sheet with one row too many."""
    cells = grid.header[1:] or grid.header
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    rise = len(numbers) == len(cells) and numbers == sorted(set(numbers))
    counts = rise and 2 < numbers[-1] - numbers[0] == len(numbers) - 1 and numbers[0] <= 2
    are_titles = len(grid.rows) + 1 != count if counts else rise and len(grid.rows) == count
    if are_titles or sum(map(_is_text, cells)) > len(cells) / 2:
        return grid, True
    blank = [""] * len(grid.header)
    body = [(line, [*cells, *blank[len(cells) :]]) for line, cells in rows[len(grid.above) :]]
    return replace(grid, header=blank, rows=body, echoes=[]), False


def _numbers(grid: Grid, columns: list[int]) -> Floats:
    if grid.delimiter != ";":
        with suppress(ValueError):  # Plain numbers are read a hundred times faster.
            return np.array([[row[c] or "nan" for c in columns] for _, row in grid.rows], float)
    reader = NumberReader(grid, columns)
    return np.array([reader.column(column) for column in columns]).T


def _require_one_kind(grid: Grid, columns: list[int]) -> None:
    """Beside n1 to n50, a column called pupil is more likely behaviour than a neuron."""
    stems = {column: re.sub(r"\d.*", "*", grid.header[column]) for column in columns}
    for stem, count in Counter(stems.values()).most_common(1):
        odd = [grid.header[column] for column, own in stems.items() if "*" not in own]
        if odd and "*" in stem and count > max(2, len(columns) / 2):
            raise ObjdimsError(
                f"{grid.where}: {listing(odd)} could be targets, like the columns {stem}, or other "
                f"measures. Name the targets with --targets '{stem}', or take all with '*'."
            )


def _require_same_order(grid: Grid, columns: list[int], conditions: Conditions) -> None:
    """Rows are paired by position, so labels in both sheets must agree."""

    def keys(cells: list[str]) -> list[str]:
        return [name_key(without_image_suffix(cell)) for cell in cells]

    for ours in (keys(grid.cells(column)) for column in columns):
        for title, cells in conditions.shown.items():
            if ours != (theirs := keys(cells)) and sorted(ours) == sorted(theirs):
                row = next(n for n, own in enumerate(ours) if own != theirs[n])
                raise ObjdimsError(
                    f"{grid.where}, line {grid.rows[row][0]} is labelled '{ours[row]}', but that "
                    f"row of {conditions.name} has '{cells[row]}' in '{title}'. Sort both alike."
                )


def _find_unused_columns(
    grid: Grid, labels: list[int], stated: Sequence[str], has_target_titles: bool
) -> dict[int, str]:
    """Return the reason for each column that is no target. `labels` are the columns of text."""
    every = range(len(grid.header))
    unused = dict.fromkeys(labels, "as labels")
    if has_target_titles:
        unused |= dict.fromkeys(grid.titled(*DESIGN, _BOOKKEEPING), "as labels")
        unused |= {
            c: "as timings or counters"
            for c in every
            if (titles.is_logged(grid.header[c]) or grid.says(c, ONSET)) and c not in unused
        }
        if not stated:
            _require_one_kind(grid, [c for c in every if c not in unused])
    if stated:
        named = {c for c in every if any(is_called(grid.header[c], own) for own in stated)}
        unused = {c: "as columns that --targets does not name" for c in every if c not in named} | {
            c: why for c, why in unused.items() if "*" in "".join(stated) or c not in named
        }
    if len(unused) == len(grid.header):
        raise ObjdimsError(f"{grid.where} holds no columns of numbers.")
    return unused


def select_table_columns(
    path: Path,
    column_titles: list[str],
    row_labels: dict[str, list[str]],
    conditions: Conditions,
    stated: Sequence[str],
) -> tuple[list[int], dict[str, str]]:
    """Return the target indices among a DataFrame's numeric columns, and why others are unused."""
    grid = Grid(path, ",", column_titles, [])
    unused = _find_unused_columns(grid, [], stated, has_target_titles=True)
    label_rows = list(enumerate(map(list, zip(*row_labels.values(), strict=True)), 2))
    label_grid = Grid(path, ",", list(row_labels), label_rows)
    _require_same_order(label_grid, list(range(len(row_labels))), conditions)
    columns = [column for column in range(len(column_titles)) if column not in unused]
    return columns, {grid.title(column): reason for column, reason in unused.items()}


def read_response_sheet(
    path: Path, conditions: Conditions, stated: Sequence[str], account: Account
) -> tuple[Floats, list[Any]]:
    """The numbers, and the names of their rows and of their columns where there are any."""
    delimiter, rows = read_rows(path, account)
    grid = as_grid(path, delimiter, rows, lambda cell: titles.says(cell, *SHOWN.values()))
    grid, is_titled = _with_header(grid, rows, conditions.count)
    every, sample = range(len(grid.header)), [row for _, row in grid.rows[:20]]
    labels = [c for c in every if sum(_is_text(row[c]) for row in sample) > len(sample) / 2]
    has_target_titles = is_titled and len(grid.header) != conditions.count + len(labels)
    unused = _find_unused_columns(grid, labels, stated, has_target_titles)
    columns = [column for column in every if column not in unused]
    if not grid.rows:
        raise ObjdimsError(f"{grid.where} holds no columns of numbers.")
    _require_same_order(grid, labels, conditions)
    note_unused(grid, unused, account)
    names = [grid.header[column] for column in columns] if is_titled else None
    return _numbers(grid, columns), [grid.cells(labels[0]) if labels else None, names]
