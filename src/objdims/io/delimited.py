"""Text split into cells: by tabs, semicolons, commas, bars or spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from objdims.core.errors import ObjdimsError
from objdims.io import titles

_DELIMITERS = "\t;,|"  # In order of preference: names and numbers hold the later ones too.
_SPACED_VALUES = re.compile(
    r'\s*("[^"]*"|[^\s";,]+)( +("[^"]*"|NA|[-+]?[\d.]+(,\d+)?(e[-+]\d+)?))+\s*'
)


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _sample(text: str) -> list[str]:
    lines = (line[:100_000] for line in text[:500_000].splitlines())
    return [line for line in lines if line.strip(_DELIMITERS + " ")][:200]


def find_delimiter(text: str) -> str:
    sample = _sample(text)
    counts = {d: sum(len(_split(line, d)) > 1 for line in sample) for d in _DELIMITERS}
    most = 0.6 * len(sample)
    if sum(_SPACED_VALUES.fullmatch(line) is not None for line in sample) > most:
        # A decimal comma or a bar in a name splits rows of values, but not the header too.
        if max(counts.values()) < len(sample) and not counts["\t"] > most:
            return " "
    elif max(counts.values()) < 0.3 * len(sample):
        widths = Counter(len(_split(line.strip(), " ")) for line in sample)
        if len(sample) - widths[1] > 0.9 * len(sample) - 1 > 1:
            return " "
    # Title lines may hold commas, so the preferred delimiter need only split most rows.
    enough = max(1, 0.6 * max(counts.values()))
    return next((d for d in _DELIMITERS if counts[d] >= enough), ",")


def _untitled_row_names(text: str, delimiter: str) -> int | None:
    """The line of a header that R's write.table left one cell short of all the rows below."""
    lines = text[:500_000].splitlines()[:200]
    rows = [
        (number, _split(line.strip(" ")[:100_000], delimiter))
        for number, line in enumerate(lines[:-1] if len(text) > 500_000 else lines, 1)
        if line.strip()
    ]
    start = next((i for i, (_, row) in enumerate(rows) if len(row) == len(rows[-1][1])), 0)
    if not start:
        return None
    (line, header), body = rows[start - 1], [row for _, row in rows[start:]]
    names = [row[0] for row in body]
    is_numbered = all(name.isdigit() for name in names)
    # With commas, a number's unquoted decimal comma adds a cell too.
    is_from_r = delimiter in " \t" or lines[line - 1].startswith('"')
    fits = (
        {len(row) for row in body} == {len(header) + 1}
        and len(set(names)) == len(names) > 1
        and any(row[-1] for row in body)
        and any(re.fullmatch(r"[-+\d.,e]*\d|NA", cell) for cell in body[0])
        and (is_numbered or (is_from_r and not titles.says(header[0], titles.OBJECT)))
    )
    return line if fits else None


def split_rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    if delimiter == " ":
        text = re.sub(r"(?m)^ *# ", "", text)  # NumPy writes its header as a comment.
    short_header = _untitled_row_names(text, delimiter)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    row: list[str] = []
    try:
        for row in reader:
            yield reader.line_num, ["", *row] if reader.line_num == short_header else row
    except csv.Error as error:
        raise ObjdimsError(f"{path}, line {reader.line_num}: {error}.") from None
    last_cell = row[-1] if row else ""
    if sum(delimiter in line for line in last_cell.splitlines()) > 1 and text.count('"') % 2:
        raise ObjdimsError(f"{path}: a quotation mark is never closed. Remove it or close it.")
