"""Which tables of a file, and which columns of a table, a reader is to use."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import IMAGE_SUFFIXES, name_key, with_nearest
from objdims.core.sheets import EACH_FILE, HEADER_ROWS, Account, Stated, is_called
from objdims.io.grid import AS_HIDDEN, AS_OTHER_WORKSHEETS, Grid, as_grid, read_tables
from objdims.io.hidden_cells import require_visible_columns, require_visible_rows


@dataclass(frozen=True)
class Book:
    """A workbook's worksheets, or a text file's one table."""

    grids: list[Grid]
    hidden: list[str]

    @classmethod
    def read(cls, path: Path, is_title: Callable[[str], bool]) -> "Book":
        delimiter, tables, hidden_cells, hidden = read_tables(path)
        grids = [
            replace(as_grid(path, delimiter, rows, is_title), hidden=hidden_cells[name])
            for name, rows in tables.items()
        ]
        if len(grids) > 1:
            grids = [replace(g, worksheet=name) for g, name in zip(grids, tables, strict=True)]
        return cls(grids, hidden)

    def choose(
        self, fits: Callable[[Grid], bool], account: Account, stated: Sequence[str] | None = None
    ) -> list[Grid]:
        """The stated worksheets, or else the one that fits. `stated` is None if no flag applies."""
        path = self.grids[0].path
        stated_keys = set(map(name_key, stated or ()))
        if hidden := [name for name in self.hidden if name_key(name) in stated_keys]:
            raise ObjdimsError(f"--worksheet: {listing(hidden)} in {path} is hidden. Unhide it.")
        named = [grid for grid in self.grids if grid.worksheet]
        chosen = [g for g in named if any(is_called(g.worksheet, name) for name in stated or ())]
        reason = "as worksheets that --worksheet does not name"
        if not chosen:
            reason = AS_OTHER_WORKSHEETS
            chosen = self.grids if len(self.grids) == 1 else list(filter(fits, self.grids))
            if len(chosen) > 1:
                remedy = "Save the one that you mean as its own file."
                raise ObjdimsError(
                    f"{path} has tables on several sheets ({listing(g.worksheet for g in chosen)})"
                    f". {remedy if stated is None else 'Name one or more with --worksheet.'}"
                )
            chosen = chosen or [max(self.grids, key=lambda grid: len(grid.rows))]
        for grid in chosen:
            title_lines = {line for line, _ in grid.above}
            lines = [line for line in grid.hidden.lines if line not in title_lines]
            require_visible_rows(lines, grid.where)
        used = {grid.worksheet for grid in chosen}
        others = {grid.worksheet: reason for grid in self.grids if grid.worksheet not in used}
        account.set_aside(path.name, others | dict.fromkeys(self.hidden, AS_HIDDEN))
        return chosen


def require_stated(stated: Stated, books: Sequence[Book]) -> None:
    """A flag that names nothing in any sheet would otherwise leave the guess in force."""
    grids = [grid for book in books for grid in book.grids]
    cells = {cell for grid in grids for _, row in (*grid.above, *grid.rows[:3]) for cell in row}
    header = {title for grid in grids for title in grid.header if title}
    files = listing(dict.fromkeys(str(grid.path) for grid in grids))
    for flag, title in stated.columns().items():
        is_word = flag == "--rater-column" and title in (EACH_FILE, *HEADER_ROWS)
        is_found = any(is_called(cell, title) for cell in header | cells)
        if not is_found and all(grid.stated(title) is None for grid in grids) and not is_word:
            shown = with_nearest(title, header)
            raise ObjdimsError(f"{flag}: there is no column {shown} in {files}.")
    # A workbook's only worksheet is read under any name.
    names = [grid.worksheet for grid in grids if grid.worksheet]
    for wanted in stated.worksheets if names else ():
        if not any(is_called(name, wanted) for name in names):
            raise ObjdimsError(
                f"--worksheet: there is no '{wanted}' in {files}, only {listing(names)}."
            )


def note_unused(grid: Grid, reasons: dict[int, str], account: Account) -> None:
    """Account for these columns and the lines around the header. No other may be hidden."""
    hidden_titles = [grid.title(column) for column in grid.hidden.columns if column not in reasons]
    require_visible_columns(hidden_titles, grid.where)
    lines = [*(line for line, _ in grid.above), *grid.echoes]
    account.set_aside(grid.name, {f"line {line}": "as titles" for line in lines})
    filled = [c for c in sorted(reasons) if grid.header[c] or any(grid.cells(c))]
    account.set_aside(grid.name, {grid.title(column): reasons[column] for column in filled})


def note_roles(grid: Grid, columns: dict[str, int], account: Account) -> str:
    """Account for all the columns that have no role, and describe those that have."""
    others = set(range(len(grid.header))) - set(columns.values())
    note_unused(grid, dict.fromkeys(others, "as columns that are not needed"), account)
    return ", ".join(f"the {role} in '{grid.title(column)}'" for role, column in columns.items())


def without_folder(grid: Grid) -> Grid:
    """Experiment software names an object by its image's path, as in stimuli/hammer.png."""
    for column in range(len(grid.header)):
        if not any(cells[column].lower().endswith(IMAGE_SUFFIXES) for _, cells in grid.rows[:50]):
            continue
        parts = {cell: cell.replace("\\", "/").rpartition("/") for cell in set(grid.cells(column))}
        if len({folder for folder, _, _ in parts.values()} - {""}) == 1:
            grid = grid.with_column(column, (parts[cell][2] for cell in grid.cells(column)))
    return grid


def one_column(grid: Grid, title: str, others: Iterable[int], flag: str | None = None) -> int:
    """The column with the documented title, or else the only one of those that may stand for it."""
    if (column := grid.find(title)) is not None:
        return column
    distinct = {tuple(map(name_key, grid.cells(c))): c for c in reversed(list(others))}
    if len(distinct) == 1:
        return distinct.popitem()[1]
    remedy = f"Name the one with {flag}" if flag else f"Call the one that you mean '{title}'"
    if distinct:
        shown = " or ".join(f"'{grid.title(column)}'" for column in sorted(distinct.values()))
        raise ObjdimsError(f"{grid.where}: the {title} could be in {shown}. {remedy}.")
    raise ObjdimsError(
        f"{grid.where} needs a column called '{title}'. Its columns are {listing(grid.header)}. "
        f"{remedy}."
    )
