"""Columns of a conditions sheet that name the NIfTI file of each observation."""

import re
import unicodedata
from collections.abc import Collection

from objdims.io import titles
from objdims.io.grid import Grid

# SPM appends a volume number, as in beta_0001.nii,1.
_VOLUME_SUFFIX = re.compile(r"\.(nii|img|hdr)(\.gz)?(,1)?$", re.IGNORECASE)
_FILE_TITLE = re.compile(r"file( ?(name|path|id))?|filename|path|fname")
_BETA_TITLE = re.compile(r"betas?( ?(id|no|nr|num|number|index|idx|file|name))?")
_STATISTIC_MAP = re.compile(r"(beta|con|cope|pe|spmt|tstat|zstat)s?[\W_]*\d+")


def split_volume_path(path: str) -> tuple[str, ...]:
    """Return a path's components, case-folded and without the NIfTI suffix or any `..`."""
    text = _VOLUME_SUFFIX.sub("", unicodedata.normalize("NFC", path).casefold())
    return tuple(part for part in re.split(r"[\\/]", text) if part not in ("", ".", ".."))


def get_volume_name(path: str) -> str:
    """Return the last component of `split_volume_path`, or an empty string if there is none."""
    return "".join(split_volume_path(path)[-1:])


def has_volume_suffix(cell: str) -> bool:
    return _VOLUME_SUFFIX.search(cell) is not None


def parse_file_number(name: str) -> int | None:
    """Return the number that a name ends in: 7 for beta_0007, and for a spreadsheet's 7.0."""
    match = re.search(r"[0-9]{1,18}$", name.removesuffix(".0"))
    return int(match[0]) if match else None


def is_file_number(cell: str) -> bool:
    return cell.removesuffix(".0").isdecimal()


def find_file_columns(grid: Grid, volume_names: Collection[str]) -> list[int]:
    """Return the indices of the columns in which most filled cells name a NIfTI file.

    `volume_names` are the `get_volume_name` of the responses. Bare numbers count only under a
    title such as `beta` or `file`, since run and trial counters would match by accident.
    """
    file_numbers = set(map(parse_file_number, volume_names))

    def names_file(cell: str, column: int) -> bool:
        if is_file_number(cell):
            is_titled = grid.says(column, _FILE_TITLE, _BETA_TITLE)
            return is_titled and parse_file_number(cell) in file_numbers
        return has_volume_suffix(cell) or get_volume_name(cell) in volume_names

    columns = []
    for column in range(len(grid.header)):
        cells = {cell for cell in grid.cells(column) if cell}
        if sum(names_file(cell, column) for cell in cells) > len(cells) / 2:
            columns.append(column)
    return columns


def may_name_stimuli(title: str, cells: Collection[str], has_alternative: bool) -> bool:
    """Return whether a file column also says what was shown, as `cat` does for cat.nii."""
    if has_alternative and titles.says(title, _FILE_TITLE):
        return False
    return not any(
        has_volume_suffix(cell) or _STATISTIC_MAP.fullmatch(get_volume_name(cell)) for cell in cells
    )
