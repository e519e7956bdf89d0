"""What a header says about each column of numbers: its dimension, and perhaps object or rater."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import IMAGE_SUFFIXES, aliases, name_key
from objdims.core.sheets import HEADER_ROWS, Stated, is_called
from objdims.io import titles
from objdims.io.grid import Grid, carried_on
from objdims.io.numbers import is_empty, readings

_PUNCTUATION = " _-.:;,/|()[]\u2013\u2014\"'"
_SUFFIX = re.compile(f"^({'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?![a-z])", re.IGNORECASE)
_QUESTION_NUMBER = re.compile(r"^(Q(ID)?)?\d+[\s_.:)-]+")
_LONGEST_NAME = 6  # In words.
Titles = dict[int, str]  # By column.


class Heading(NamedTuple):
    dimension: str  # Empty if a column, or else the file's name, gives it.
    object: str | None = None
    rater: str | None = None


@dataclass(frozen=True)
class Header:
    """The rows of a header, from the top. Most sheets have one."""

    rows: list[list[str]]
    main: int

    def _own(self, columns: Sequence[int]) -> list[Titles]:
        order = [*self.rows[self.main :], *self.rows[: self.main]]
        return [{column: " ".join(row[column].split()) for column in columns} for row in order]

    def _joined(self, columns: Sequence[int]) -> Titles:
        joined, rows = {}, [row for row in self.rows if any(row[column] for column in columns)]
        uppers = [carried_on(row[column] for column in columns) for row in rows[:-1]]
        for index, column in enumerate(columns):
            parts = [*(upper[index] for upper in uppers), *(row[column] for row in rows[-1:])]
            if len(set(parts)) == 1 and rows[-1].count(parts[0]) == 1:
                parts = parts[:1]  # One cell, merged over the rows.
            named = [part for part in parts if part and not titles.says(part, titles.MEAN)]
            joined[column] = " ".join(" ".join(named or parts).split())
        return joined

    def crossing(self, columns: Sequence[int]) -> list[list[str]]:
        """The columns' upper and lower titles, if the same lower ones stand under each upper."""
        rows = list(filter(any, ([row[column] for column in columns] for row in self.rows)))
        if len(rows) != 2:
            return []
        rows[0] = carried_on(rows[0])
        n_upper, n_lower = (len(set(row)) for row in rows)
        return rows if min(n_upper, n_lower) > 1 and n_upper * n_lower == len(columns) else []

    def readings(self, columns: Sequence[int]) -> list[Titles]:
        return self._own(columns) + [self._joined(columns)] * (len(self.rows) > 1)

    def titles(self, columns: Sequence[int]) -> Titles:
        """The first row that names each column on its own, or else all rows together."""
        for row in self._own(columns):
            is_partial = all(
                titles.is_statistic(title) or titles.says(title, titles.PERSON, titles.INITIAL)
                for title in row.values()
            )
            distinct = {name_key(title) for title in row.values() if title}
            if len(distinct) == len(row) and not is_partial:
                return row
        return self.readings(columns)[-1]


def split_header(grid: Grid, object_of: Callable[[str], str | None]) -> tuple[Grid, Header]:
    """Take a header's further rows out of the table: units, questions or a second level."""
    width = len(grid.header)
    lower: list[list[str]] = []
    for _, cells in grid.rows[:3]:
        # A second level may number its columns, as in 1, 2, 3 under each of size and weight.
        gaps = sum(bool(cell) and not own for cell, own in zip(cells, grid.header, strict=True))
        is_level = gaps > 1 and not cells[0] and not lower
        is_unrated_object = any(
            object_of(cell) is not None and not any(readings(own[c]) for _, own in grid.rows[:9])
            for c, cell in enumerate(cells)
        )
        if not is_level and (any(map(readings, cells)) or is_unrated_object):
            break
        lower.append(cells)
    upper = []
    if grid.above and grid.rows and grid.above[-1][0] + 2 == grid.rows[0][0]:
        cells = grid.above[-1][1]
        has_text = any(not is_empty(cell) and not readings(cell) for cell in cells[1:])
        if has_text or sum(map(bool, cells)) > 2:
            upper = [(cells + [""] * width)[:width]]
    is_section = not upper and len(lower) == 1 and not any(lower[0][1:])
    lower = [] if is_section or len(lower) == len(grid.rows) else lower
    header = Header([*upper, grid.header, *lower], len(upper))
    # pandas gives the titles of the first columns a last row of their own.
    first = [cells for cells in lower[-1:] if cells[0] and not any(cells[3:]) and not cells[-1]]
    levels = zip(*first, grid.header, *lower, *upper, strict=True)
    filled = [next(filter(None, own), "") for own in levels]
    above = grid.above[: len(grid.above) - len(upper)]
    return replace(grid, header=filled, rows=grid.rows[len(lower) :], above=above), header


def _without(title: str, start: int, end: int) -> str:
    before, after = title[:start], _SUFFIX.sub("", title[end:])
    return " ".join(filter(None, (part.strip(_PUNCTUATION) for part in (before, after))))


def _run_together(words: Sequence[str]) -> str:
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words).casefold())


def _objects_in(title: str, objects: dict[str, str]) -> Iterator[Heading]:
    """Longer names first."""
    title = unicodedata.normalize("NFC", title)
    words = list(titles.WORD.finditer(title))
    for length in range(min(_LONGEST_NAME, len(words)), 0, -1):
        for first in range(len(words) - length + 1):
            span = words[first : first + length]
            if (name := objects.get(_run_together([word[0] for word in span]))) is not None:
                yield Heading(_without(title, span[0].start(), span[-1].end()), name)


def object_headings(
    header: Header, columns: Sequence[int], names: Sequence[str]
) -> dict[int, Heading]:
    """The columns that are about one object, as in a survey's export: hammer_size, saw_size."""
    objects = {_run_together(titles.WORD.findall(key)): n for n in names for key in aliases(n)}
    objects |= {_run_together(titles.WORD.findall(aliases(name)[0])): name for name in names}
    rows = header.readings(columns)
    rows += [{c: _QUESTION_NUMBER.sub("", title) for c, title in row.items()} for row in rows]
    best: dict[int, Heading] = {}
    for row in rows:
        options = {column: list(_objects_in(title, objects)) for column, title in row.items()}
        # A dimension recurs beside many objects. That tells orange_size from hammer_orange, and
        # keeps butter_knife_size from passing for a rating of the knife.
        pairs = {(name_key(h.dimension), h.object) for own in options.values() for h in own}
        counts = Counter(dimension for dimension, _ in pairs)
        fewest = max(3, min(6, max(counts.values(), default=0) / 2))
        found = {}
        for column, own in options.items():
            if own := [h for h in own if counts[name_key(h.dimension)] >= fewest]:
                found[column] = max(own, key=lambda h: counts[name_key(h.dimension)])
        if len(set(found.values())) > len(set(best.values())):
            best = found
    return best


def _raters_in_a_row(grid: Grid, header: Header, row: Titles, stated: Stated) -> dict[int, Heading]:
    """Ann, Bo and Cy under each of size and grip, or the other way round."""
    if not (crossed := header.crossing(list(row))):
        return {}
    levels = [level for level, name in enumerate(HEADER_ROWS) if name == stated.rater_column]
    levels += [level for level in (0, 1) if titles.says(header.rows[level][0], titles.RATER)]
    if levels:
        parts = zip(row, crossed[1 - levels[0]], crossed[levels[0]], strict=True)
        return {column: Heading(dimension, rater=rater) for column, dimension, rater in parts}
    if stated.dimensions or stated.rater_column or grid.titled(titles.RATER):
        return {}
    upper, lower = (listing(dict.fromkeys(level), 3) for level in crossed)
    raise ObjdimsError(
        f"{grid.where} has {lower} under each of {upper}. If one of these rows names raters, pass "
        f"--rater-column {' or '.join(HEADER_ROWS)}. If each column is a dimension, pass "
        "--dimensions '*'."
    )


def rater_headings(grid: Grid, header: Header, row: Titles, stated: Stated) -> dict[int, Heading]:
    """The columns that are one rater's each: rater1, rater2, or size_r1, size_r2, grip_r1."""
    if (pattern := stated.rater_column) and "*" in pattern:
        return {c: Heading("", rater=own) for c, own in row.items() if is_called(own, pattern)}
    for person in (titles.PERSON, titles.INITIAL):
        found = {
            column: Heading(_without(title, *match.span()), rater=match[0])
            for column, title in row.items()
            if (match := person.search(title)) and not stated.names(title)
        }
        raters = {heading.rater for heading in found.values()}
        dimensions = {heading.dimension for heading in found.values()}
        is_crossed = len(dimensions) > 1 and len(found) == len(raters) * len(dimensions)
        if len(raters) > 1 and (person is titles.PERSON or is_crossed):
            return found
        if len(raters) > 2 and dimensions == {""} and not stated.dimensions:
            shown = [row[column] for column in found]
            raise ObjdimsError(
                f"{grid.where}: the columns {listing(shown, 4)} could be raters or dimensions. Say "
                f"which with --rater-column '{shown[0][0]}*' or --dimensions '{shown[0][0]}*'."
            )
    return _raters_in_a_row(grid, header, row, stated)
