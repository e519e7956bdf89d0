"""RDMs in a sheet: where its table is, and which layout that has."""

import re
from collections import Counter
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from objdims.core.errors import ObjdimsError, listing
from objdims.core.sheets import Account
from objdims.io.grid import Grid, Row, read_rows
from objdims.io.numbers import readings
from objdims.io.pair_names import filled_on, find_pairs, is_text, split_pairs
from objdims.io.pair_sheet import read_pair_columns, read_pair_rows
from objdims.io.rdm_scans import Reading, conditions_for, counts_up
from objdims.io.square_sheet import read_square
from objdims.io.triplets import refuse_triplets

_WORD = re.compile(r"[^\W_]+")


def read_sheet(path: Path) -> Reading:
    account = Account()
    delimiter, given = read_rows(path, account)
    rows, remarks = _table(given)
    width = max(len(cells) for _, cells in rows)
    rows = [(line, cells + [""] * (width - len(cells))) for line, cells in rows]
    bare = Grid(path, delimiter, [f"column {number + 1}" for number in range(width)], rows)
    titled = replace(bare, header=rows[0][1], rows=rows[1:])
    if not any(readings(cell) for _, cells in given for cell in cells):
        refuse_triplets(titled)
        raise ObjdimsError(f"{path} holds no numbers.")
    if (reading := read_square(titled, bare)) is None:
        grid, more = _with_header(titled, bare)
        refuse_triplets(grid)
        across = _pairs_run_across(grid)
        reading = read_pair_columns(grid) if across else read_pair_rows(_with_gaps(grid))
        remarks += more
    if remarks:
        reading.set_aside.append(f"line {listing(sorted(remarks))}: text outside the table")
    return replace(reading, notes=account.notes)


def _table(given: list[Row]) -> tuple[list[Row], list[int]]:
    """The table's rows, and the lines of titles and remarks around it."""
    rows = [(line, _uncommented(cells)) for line, cells in given]
    width = max(len(cells) for _, cells in rows)

    def is_remark(cells: list[str]) -> bool:
        filled = [cell for cell in cells if cell]
        short = len(filled) <= max(1, width // 3) and (len(cells) < width or width == 1)
        return not filled or (short and is_text(filled[0]))

    # The first or last row of a triangle may hold only its label.
    labels = {cell for _, cells in rows[:30] if len(cells) > max(3, width / 2) for cell in cells}
    start, end = 0, len(rows)
    while end - start > 2 and is_remark(rows[start][1]):
        start += 1
    while end - start > 2 and is_remark(rows[end - 1][1]) and rows[end - 1][1][0] not in labels:
        end -= 1
    (line, top), *body = rows[start:end]
    body = [row for row in body if row[1] != top or not any(map(is_text, top))]
    if len(top) == width - 1 and body and all(len(cells) == width for _, cells in body):
        labels_last = body[0][1][-1] in top
        if is_text(top[-1]) and top[0] and not labels_last:
            top = ["", *top]  # R leaves out the corner.
    table = [(line, top), *body]
    indent = min(next(i for i, cell in enumerate([*cells, "."]) if cell) for _, cells in table)
    remarks = [line for line, _ in rows[:start] + rows[end:]]
    return [(line, cells[indent:]) for line, cells in table], remarks


def _uncommented(cells: list[str]) -> list[str]:
    """NumPy starts a header with #."""
    return cells[1:] or cells if cells[0] == "#" else [cells[0].removeprefix("# "), *cells[1:]]


def _with_header(titled: Grid, bare: Grid) -> tuple[Grid, list[int]]:
    """The sheet under its titles, if it has any, and the lines of further header rows."""
    rows = bare.rows
    sample = [cells for _, cells in rows[1:][-200:]]
    numeric = [c for c in range(len(bare.header)) if any(readings(cells[c]) for cells in sample)]
    seen = Counter(name for _, cells in rows[:200] for name in enumerate(cells) if name[1])
    names = {name for name, count in seen.items() if count > 2}

    def is_heading(cells: list[str]) -> bool:
        """Unlike a row with a mistyped value, it names no subject or condition."""
        values = [cells[column] for column in numeric]
        worded = any(map(is_text, values)) and not any(map(readings, values))
        return worded and names.isdisjoint(n for n in enumerate(cells) if n[0] not in numeric)

    headings = list(takewhile(is_heading, (cells for _, cells in rows[:4])))
    if len(headings) < 2:
        return (titled if sample and _is_header(titled, numeric) else bare), []
    header = max(headings, key=lambda cells: len({cell for cell in cells if cell}))
    others = [line for line, cells in rows[: len(headings)] if cells is not header]
    if len({header[column] for column in numeric}) < len(numeric):  # As subjects above sessions.
        levels = zip(*map(filled_on, headings), strict=True)
        header, others = [" ".join(own).strip() for own in levels], []
    return replace(bare, header=header, rows=rows[len(headings) :]), others


def _is_header(grid: Grid, numeric: list[int]) -> bool:
    """Whether the top row differs from those below."""
    top, over_numbers = grid.header, [grid.header[column] for column in numeric]
    if any(map(is_text, over_numbers)):
        return True
    if len(numeric) > 4 and counts_up([title for title in over_numbers if title]):
        return True
    if texts := [column for column, title in enumerate(top) if is_text(title)]:
        if len(grid.rows) < len(top):
            return all(map(str.isdigit, over_numbers)) and len(set(over_numbers)) == len(numeric)
        below = " ".join(cell for column in texts for cell in grid.cells(column))
        return set(_WORD.findall(below)).isdisjoint(_WORD.findall(" ".join(top[c] for c in texts)))
    whole = all(title.isdigit() or not title for title in top)
    return whole and bool(conditions_for(len(grid.rows))) and not conditions_for(len(grid.rows) + 1)


def _pairs_run_across(grid: Grid) -> bool:
    width, height = len(grid.header), len(grid.rows)
    if split_pairs(grid.header):
        return True
    across = bool(conditions_for(width) or conditions_for(width - 1)) and width >= 28
    if conditions_for(height):
        return height < width and (across or height < 28) and not find_pairs(grid)
    return (across or height < width) and not find_pairs(grid)


def _with_gaps(grid: Grid) -> Grid:
    """Where only its position names a pair, an empty line is a pair without values."""
    given = dict(grid.rows)
    lines = range(min(given), max(given) + 1)
    if conditions_for(len(given)) or not conditions_for(len(lines)) or find_pairs(grid):
        return grid
    return replace(grid, rows=[(line, given.get(line, [""] * len(grid.header))) for line in lines])
