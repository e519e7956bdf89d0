"""Ratings sheets with a row for each picture: a column of images, and often one of objects."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from objdims.core.names import IMAGE_SUFFIXES, name_key, without_image_suffix
from objdims.core.sheets import Stated
from objdims.io.grid import Grid
from objdims.io.object_column import ObjectFinder

_NAME = r"( ?(file ?name|name|label|file|path|id))?"
_IMAGE = re.compile(rf"(images?|img|pictures?|pic|photo|file|stim|stimulus|exemplar){_NAME}|path")
_OBJECT = re.compile(rf"(objects?|concept){_NAME}")
_ITEM = re.compile(rf"item{_NAME}")


class ImageRows(NamedTuple):
    grid: Grid  # With each image spelt as in the names that it was matched with.
    image_column: int
    object_column: int | None


def list_images(grid: Grid, stated: Stated) -> list[str]:
    """Return the image column's filled cells. One that several objects share is object/cell."""
    if (image_column := _find_image_column(grid, stated)) is None:
        return []
    object_column = _find_object_column(grid, stated, image_column)
    return [label for label in _qualify_cells(grid, image_column, object_column) if label]


def match_image_rows(grid: Grid, names: Sequence[str], stated: Stated) -> ImageRows | None:
    """Match the image column with `names`, which may be the images' stems or paths.

    Return None unless it matches more of them than the object column does.
    """
    if (image_column := _find_image_column(grid, stated)) is None:
        return None
    object_column = _find_object_column(grid, stated, image_column)
    labels = _qualify_cells(grid, image_column, object_column)
    matches = _match_paths(list(dict.fromkeys(labels)), names)
    counts = ObjectFinder(names).counts(grid, [])
    best_count = max(counts.values(), default=0)
    # With no object column, labels that need no path matching are left to the usual search.
    rival_count = best_count if object_column is None else counts.get(object_column, 0)
    if len(matches) <= rival_count or len(matches) < best_count:
        return None
    grid = grid.with_column(image_column, (matches.get(label, label) for label in labels))
    if object_column is not None:
        grid = grid.filled_down([object_column])
    return ImageRows(grid, image_column, object_column)


def _find_image_column(grid: Grid, stated: Stated) -> int | None:
    """Return the column with most file names, or else the one with an image's title."""
    columns = [
        column
        for column in range(len(grid.header))
        if any(cells[column].lower().endswith(IMAGE_SUFFIXES) for _, cells in grid.rows[:50])
    ]
    columns = columns or grid.titled(_IMAGE)
    if (stated_column := grid.stated(stated.object_column)) in columns:
        return stated_column
    return max(
        columns,
        key=lambda column: (grid.says(column, _IMAGE), len(set(grid.cells(column)))),
        default=None,
    )


def _find_object_column(grid: Grid, stated: Stated, image_column: int) -> int | None:
    columns = [grid.stated(stated.object_column), grid.find("object")]
    columns += [*grid.titled(_OBJECT), *grid.titled(_ITEM)]
    return next((column for column in columns if column not in (None, image_column)), None)


def _qualify_cells(grid: Grid, image_column: int, object_column: int | None) -> list[str]:
    """Return the image cells, each under its object if names such as 1.png recur across objects."""
    cells = [cell.replace("\\", "/") for cell in grid.cells(image_column)]
    if object_column is None:
        return cells
    rows = list(zip(grid.filled_down([object_column]).cells(object_column), cells, strict=True))
    object_counts = Counter(cell for _, cell in {(name_key(name), cell) for name, cell in rows})
    shared = [cell for cell, count in object_counts.items() if cell and count > 1]
    if len(shared) <= len(object_counts) / 2:
        return cells
    return [f"{name}/{cell}" if cell else "" for name, cell in rows]


def _list_path_endings(path: str) -> list[tuple[str, ...]]:
    """Return the keys of a path's last components, longest first, without the file's suffix."""
    parts = [name_key(part) for part in without_image_suffix(path).split("/")]
    return [tuple(parts[start:]) for start in range(len(parts))]


def _match_paths(labels: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Map each label to the one name whose path ends like its own, or that it ends in."""
    by_ending = defaultdict(list)
    by_path = defaultdict(list)
    for name in names:
        endings = _list_path_endings(name)
        by_path[endings[0]].append(name)
        for ending in endings:
            by_ending[ending].append(name)
    matches = {}
    paths_by_name = defaultdict(set)
    for label in labels:
        endings = _list_path_endings(label)
        options = [*(by_path.get(ending) for ending in endings), by_ending.get(endings[0])]
        if len(candidates := next(filter(None, options), [])) == 1:
            matches[label] = candidates[0]
            paths_by_name[candidates[0]].add(endings[0])
    return {label: name for label, name in matches.items() if len(paths_by_name[name]) == 1}
