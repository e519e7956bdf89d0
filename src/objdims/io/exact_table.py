"""A table from memory as a CSV file whose delimiter, header and empty cells need no inference."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from objdims.io.files import write_text
from objdims.io.grid import Grid

_MARKER = b"# objdims exact table\n"


def write_exact_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows([header, *rows])
    write_text(path, _MARKER.decode() + text.getvalue())


def read_exact_table(path: Path) -> Grid | None:
    """Return the table that `write_exact_table` wrote, or None for any other file."""
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        if stream.read(len(_MARKER)) != _MARKER:
            return None
        header, *rows = csv.reader(io.StringIO(stream.read().decode(), newline=""))
    body = [(line, [cell.strip() for cell in row]) for line, row in enumerate(rows, 2)]
    return Grid(path, ",", [title.strip() for title in header], body)
