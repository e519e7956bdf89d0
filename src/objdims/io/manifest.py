"""A manifest: a sheet that says which object each image shows."""

import os
import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from objdims.core.errors import ObjdimsError
from objdims.core.names import IMAGE_SUFFIXES
from objdims.core.sheets import Account
from objdims.core.stimuli import Stimuli
from objdims.io import titles
from objdims.io.grid import Grid
from objdims.io.tables import write_table
from objdims.io.worksheets import Book, note_roles, one_column

MANIFEST = "manifest.csv"
_IMAGE = re.compile(r"(image|img|picture|file)( ?(file|path|name))?|path|name")
_OBJECT = re.compile(r"(object|concept|class|label|item|category)( ?name)?|objects|object ?id")


@dataclass(frozen=True)
class Manifest:
    images: tuple[str, ...]
    objects: tuple[str, ...]
    exemplars: tuple[str, ...] | None = None
    account: Account = field(default_factory=Account, compare=False)

    def stimuli(self) -> Stimuli:
        return Stimuli.arrange(self.images, self.objects, self.exemplars)


def image_name(path: str) -> str:
    """One spelling for a relative path, whichever system wrote it."""
    return unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./")


def _image_columns(grid: Grid) -> list[int]:
    """Of several likely columns, those that hold file names, and then those whose files exist."""
    columns = grid.titled(_IMAGE)
    for fits in (
        lambda cell: cell.lower().endswith(IMAGE_SUFFIXES),
        lambda cell: os.path.isfile(grid.path.parent / image_name(cell)),  # noqa: PTH113
    ):
        among = columns or range(len(grid.header))
        columns = [c for c in among if any(map(fits, grid.cells(c)[:20]))] or columns
    return columns


def read_manifest(path: Path) -> Manifest:
    account = Account()
    book = Book.read(path, lambda cell: titles.says(cell, _OBJECT))
    (grid,) = book.choose(lambda g: bool(g.titled(_OBJECT) and _image_columns(g)), account)
    columns = {"image": one_column(grid, "image", _image_columns(grid))}
    columns["object"] = one_column(grid, "object", grid.titled(_OBJECT))
    if (exemplar := grid.find("exemplar")) is not None:
        columns["exemplar"] = exemplar
    used, roles = list(columns.values()), note_roles(grid, columns, account)
    unused = {
        line: "as remarks"
        for line, cells in grid.rows
        if (sum(map(bool, cells)) == 1 and not Path(cells[used[0]]).suffix[1:].isalnum())
        or (not all(cells[column] for column in used) and titles.says(cells[0], titles.SUMMARY))
    }
    grid = replace(grid, rows=[row for row in grid.rows if row[0] not in unused])
    rows: dict[tuple[str, ...], None] = {}
    for line, cells in grid.filled_down([columns["object"]]).rows:
        image, *labels = (cells[column] for column in used)
        if empty := [column for column in used if not cells[column]]:
            raise grid.empty_cell(line, grid.title(empty[0]))
        if (row := (image_name(image), *labels)) in rows:
            unused[line] = "as repeats of an earlier row"
        rows[row] = None
    if not rows:
        raise ObjdimsError(f"{path} lists no images.")
    account.set_aside(grid.name, {f"line {line}": why for line, why in unused.items()})
    account.understood.append(f"{grid.name}: {len(rows)} images, with {roles}.")
    images, objects, *exemplars = zip(*rows, strict=True)
    return Manifest(images, objects, exemplars[0] if exemplars else None, account)


def write_manifest(path: Path, stimuli: Stimuli) -> None:
    labels = {"object": stimuli.image_objects, "exemplar": stimuli.exemplar_index + 1}
    write_table(path, pd.DataFrame(labels).assign(image=stimuli.images))
