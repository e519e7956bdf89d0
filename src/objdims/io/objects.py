"""A sheet with a row for each object, which gives it a label, a text or a group."""

import re
from dataclasses import dataclass
from pathlib import Path

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import name_key
from objdims.core.sheets import Account, Stated
from objdims.io import titles
from objdims.io.grid import Grid
from objdims.io.worksheets import Book, note_roles, one_column, without_folder

LABEL, TEXT, GROUP = "label", "text", "group"
_OTHER_TITLES = {
    LABEL: re.compile(r"labels?|display ?name|english( name)?"),
    TEXT: re.compile(r"texts?|descriptions?|captions?|sentences?"),
    GROUP: re.compile(r"groups?|categor(y|ies)|class"),
}
_EMPTY = {"", "na", "n/a", "nan", "#n/a", "null"}


@dataclass(frozen=True)
class ObjectSheet:
    path: Path
    objects: list[str]  # As the sheet spells them.
    columns: dict[str, dict[str, str]]  # The filled cells of each role that it has, by object.
    account: Account


def _roles(grid: Grid, stated: Stated) -> dict[str, int]:
    roles = {
        role: one_column(grid, role, found)
        for role, pattern in _OTHER_TITLES.items()
        if (found := grid.titled(pattern))
    }
    own = grid.find("object") if (own := grid.stated(stated.object_column)) is None else own
    if own is None:
        likely = grid.titled(titles.OBJECT) or [0] * (0 not in roles.values())
        own = one_column(grid, "object", likely, "--object-column")
    return {"object": own} | roles


def _with_blocks_filled(grid: Grid, column: int, account: Account) -> Grid:
    """Only if each group is written once. Other empty cells are gaps."""
    written = [name_key(cell) for cell in grid.cells(column) if cell]
    filled = grid.filled_down([column] * (len(set(written)) == len(written)))
    if filled is not grid:
        account.notes.append(f"{grid.name}: each group also holds the empty cells below its name.")
    return filled


def read_objects(path: Path, stated: Stated | None = None) -> ObjectSheet:
    account, patterns = Account(), _OTHER_TITLES.values()
    book = Book.read(path, lambda cell: titles.says(cell, titles.OBJECT, *patterns))
    (grid,) = book.choose(lambda own: bool(own.titled(*patterns)), account)
    roles = _roles(grid := without_folder(grid), stated or Stated())
    if GROUP in roles:
        grid = _with_blocks_filled(grid, roles[GROUP], account)
    spelling, groups = dict[str, str](), dict[str, str]()
    columns: dict[str, dict[str, str]] = {role: {} for role in roles if role != "object"}
    for line, cells in grid.rows:
        filled = {r: cells[roles[r]] for r in columns if cells[roles[r]].casefold() not in _EMPTY}
        if not (name := cells[roles["object"]]):
            if filled:
                raise grid.empty_cell(line, grid.title(roles["object"]))
            continue
        name = spelling.setdefault(name_key(name), name)
        for role, cell in filled.items():
            cell = groups.setdefault(name_key(cell), cell) if role == GROUP else cell
            cell = " ".join(cell.split())
            if (first := columns[role].setdefault(name, cell)) != cell:
                raise ObjdimsError(
                    f"{grid.where}, line {line}: {name} has the {role} '{cell}', and on an earlier "
                    f"line '{first}'. Keep one."
                )
    if not spelling:
        raise ObjdimsError(f"{grid.where} lists no objects below {listing(grid.header)}.")
    told = note_roles(grid, roles, account)
    account.understood.append(f"{grid.name}: {len(spelling)} objects, with {told}.")
    columns = {role: own for role, own in columns.items() if own}
    return ObjectSheet(path, list(spelling.values()), columns, account)
