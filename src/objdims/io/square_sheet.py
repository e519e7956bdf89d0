"""A square matrix in a sheet, with labels on its rows, its columns, both or neither."""

import re
from dataclasses import replace

import numpy as np

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import without_image_suffix
from objdims.io.grid import Grid
from objdims.io.numbers import NumberReader, readings
from objdims.io.pair_names import condition_key, is_mostly_text, is_text
from objdims.io.rdm_columns import rows_by, tag_rows
from objdims.io.rdm_scans import Reading, Scan, counts_up, numbering, upper_triangle
from objdims.io.rdm_tags import role_of


def read_square(titled: Grid, bare: Grid) -> Reading | None:
    """The grids are one sheet, with its top row as a header and as values."""
    side = _label_column(titled)
    return _square(titled, bare) if side is None else _labelled(titled, side)


def _key(label: str) -> str:
    """R turns the column titles "fish hook" and "7" into fish.hook and X7."""
    plain = without_image_suffix(label)
    return condition_key(re.sub(r"^X(?=\d)|(?<!\d)\.|\.(?!\d)|['()]", " ", plain))


def _label_column(grid: Grid) -> int | None:
    """The column that repeats the labels of the top row."""
    top = grid.header
    keys = {_key(cell) for cell in top if cell}
    for column, title in enumerate(top if grid.rows and len(top) > 3 else ()):
        head = [cells[column] for _, cells in grid.rows[:3]]
        # Numbered conditions must be told from values: only they leave the corner without a number.
        numbered = column == 0 and not readings(title) and _all_numbered(grid)
        if numbered or any(map(is_text, head)):
            shared = keys & {_key(cell) for cell in set(grid.cells(column))}
            if len(shared) > max(2, len(keys) / 2):
                return column
    return None


def _all_numbered(grid: Grid) -> bool:
    """A bare matrix's first row repeats its first column too, but with values in no order."""
    side = grid.cells(0)
    if len(set(side)) < len(side) or sorted(map(_key, side)) != sorted(map(_key, grid.header[1:])):
        return False
    numbers = [value for cell in side for value in [*readings(cell).values()][:1]]
    has_title = is_text(grid.header[0]) and re.fullmatch(r"(?!inf$)[^\d#]+", grid.header[0].lower())
    return bool(has_title) or all(map(str.isdigit, side)) or numbers == sorted(numbers)


def _labelled(grid: Grid, side: int) -> Reading:
    """Rows and columns with no number are remarks. The others must name the same conditions."""
    titles = [_key(title) for title in grid.header]

    def is_condition(cells: list[str]) -> bool:
        label, rest = cells[side], cells[:side] + cells[side + 1 :]
        return bool(label) and (_key(label) in titles or any(map(readings, rest)))

    remarks = [line for line, cells in grid.rows if not is_condition(cells)]
    grid = replace(grid, rows=[row for row in grid.rows if is_condition(row[1])])
    spelt = {_key(label): label for label in grid.cells(side)}
    others = [c for c, title in enumerate(titles) if c != side and title not in spelt]
    factors = {grid.header[c]: grid.cells(c) for c in others if role_of(grid.header[c])}
    tags, _ = tag_rows(factors, len(grid.rows), grid.path)
    candidates = [c for c, title in enumerate(grid.header) if c != side and title not in factors]
    spare = [c for c in candidates if c in others and not _holds_values(grid.cells(c))]
    columns = [c for c in candidates if c not in spare]
    across = [titles[column] for column in columns]
    values = _numbers(grid, columns)
    odd = spelt.keys() ^ set(across)
    # A triangle without its diagonal lacks one condition on each side.
    if odd and not (len(odd) == 2 and len(spelt) == len(across) and np.isnan(values).mean() > 0.3):
        raise ObjdimsError(
            f"{grid.path}: only the rows or only the columns name {listing(sorted(odd))}. "
            "Both must list the same conditions, and nothing else."
        )
    extra = {titles[c]: grid.header[c] for c in columns if titles[c] not in spelt}
    spelt = extra | spelt if across[0] in extra else spelt | extra
    position, scans = {key: index for index, key in enumerate(spelt)}, []
    for own, members in rows_by(tags).items():
        down = [_key(grid.rows[row][1][side]) for row in members]
        for keys in (down, across):
            if len(set(keys)) < len(keys):
                twice = next(key for key in keys if keys.count(key) > 1)
                raise ObjdimsError(f"{grid.path} names a condition twice: {spelt[twice]}.")
        matrix = np.full((len(spelt), len(spelt)), np.nan)
        matrix[np.ix_([position[k] for k in down], [position[k] for k in across])] = values[members]
        upper, diagonal = upper_triangle(matrix, grid.path)
        scans.append(Scan(upper, list(spelt.values()), own, diagonal, grid.header[side]))
    aside = [f"line {listing(remarks)}: no condition with numbers"] * bool(remarks)
    unused = listing(grid.header[c] or "an untitled column" for c in spare if any(grid.cells(c)))
    return Reading(scans, "a square matrix", aside + [f"{unused}: not a condition"] * bool(unused))


def _holds_values(cells: list[str]) -> bool:
    return any(map(readings, cells)) and not counts_up(cells)


def _square(titled: Grid, bare: Grid) -> Reading | None:
    """A matrix with labels on one side at most. The other may count its rows or columns."""
    width, first = len(bare.header), bare.cells(0)
    for has_top, has_side in ((True, True), (True, False), (False, True), (False, False)):
        top, side = titled.header[has_side:], first[has_top:]
        sides = [own for own, has in ((top, has_top), (side, has_side)) if has]
        lacking = width - has_side - len(side)
        if lacking not in (0, 1) or len(side) < 4 or not all(map(_could_be_labels, sides)):
            continue
        grid = titled if has_top else bare
        if lacking and (has_side or sum(c.count("") for _, c in grid.rows) < len(side) ** 2 / 3):
            continue
        named = [own for own in sides if not counts_up(own)] or sides[:1]
        if len(named) > 1:
            raise ObjdimsError(
                f"{bare.path}: the columns are {listing(top, 3)}, but the rows are "
                f"{listing(side, 3)}. Both must list the same conditions."
            )
        matrix = _numbers(grid, list(range(has_side, width)))
        matrix = _completed(matrix, bare) if lacking or not sides else matrix
        upper, diagonal = upper_triangle(matrix, bare.path)
        return Reading([Scan(upper, next(iter(named), None), diagonal=diagonal)], "a square matrix")
    return None


def _completed(matrix: Floats, grid: Grid) -> Floats:
    """A triangle with a blank diagonal has lost an empty row, and perhaps an empty column."""
    (n_rows, n_columns), empty = matrix.shape, np.isnan(matrix)
    if n_rows == n_columns and len(np.unique(np.diag(matrix))) == 1:
        return matrix
    below = np.tri(n_rows, n_columns, dtype=bool)
    if empty[~below].all():
        return np.pad(matrix, ((1, 0), (0, int(n_rows == n_columns))), constant_values=np.nan)
    if empty[np.tri(n_rows, n_columns, n_columns - n_rows - 1, dtype=bool)].all():
        return np.pad(matrix, ((0, 1), (int(n_rows == n_columns), 0)), constant_values=np.nan)
    if n_rows < n_columns:
        raise ObjdimsError(f"{grid.path} has {n_rows} rows of values for {n_columns} columns.")
    return matrix


def _could_be_labels(cells: list[str]) -> bool:
    whole = all(cell.isdigit() for cell in cells) and len(set(cells)) == len(cells)
    return all(cells) and (is_mostly_text(cells) or whole or bool(numbering(cells)))


def _numbers(grid: Grid, columns: list[int]) -> Floats:
    reader = NumberReader(grid, columns)
    return np.array([reader.column(column) for column in columns]).T
