"""Sheets with a row, or a column, for each pair of conditions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import natural_order
from objdims.io.grid import Grid
from objdims.io.numbers import NumberReader
from objdims.io.pair_names import Pairs, condition_key, filled_on, find_pairs, is_text, split_pairs
from objdims.io.rdm_columns import rows_by, tag_rows
from objdims.io.rdm_scans import Reading, Scan, conditions_for, counts_up, numbering
from objdims.io.rdm_tags import SPREADS, Tags, names_a_subject, role_of, tag_names, words

_VALUE_WORDS = {
    "distance", "dist", "dissimilarity", "dissim", "similarity", "sim", "rating", "value",
    "response", "score", "judgement", "judgment", "correlation", "rdm",
}  # fmt: skip
_ASIDE_WORDS = SPREADS | {"rt", "n", "index", "pair", "id", "age", "order", "unnamed"}
_UNTITLED = "the first column"
_TELL_APART = "a column called subject, session, trial, region or time"


def read_pair_rows(grid: Grid) -> Reading:
    """A row for each pair, which it names or which follows from its position."""
    pairs, naming = find_pairs(grid) or (None, [])
    aside = []
    if pairs:
        named = [all(pair) for pair in pairs]
        lines = [line for (line, _), own in zip(grid.rows, named, strict=True) if not own]
        aside = [f"line {listing(lines)}: no pair of conditions"] * bool(lines)
        grid, pairs = replace(grid, rows=[*compress(grid.rows, named)]), [*compress(pairs, named)]
    others = [c for c in range(len(grid.header)) if c not in naming and any(grid.cells(c))]
    empty = [title for c, title in enumerate(grid.header) if title and c not in (*naming, *others)]
    aside += [f"{listing(empty)}: empty"] * bool(empty)
    reader = NumberReader(grid, others)
    numeric = [c for c in others if reader.share_numeric(c) > 0.5]
    roleless = [c for c in numeric if not role_of(grid.header[c])]
    candidates = [c for c in roleless if not _is_index(grid, c, pairs)]
    factors = {
        grid.header[c]: filled_on(grid.cells(c))
        for c in others
        if c not in candidates and _is_factor(grid.header[c], grid.cells(c))
    }
    rows, used = tag_rows(factors, len(grid.rows), grid.path)
    for title in factors:  # rsatoolbox numbers the RDMs of a stack in rdm_index.
        if not used and title.lower() in ("id", "rdm_index"):
            subject_list = title if title.lower() == "id" else ""
            rows = [Tags(subject=cell, subject_list=subject_list) for cell in factors[title]]
            used = {title: "subjects"}
    chosen = _value_columns(grid, candidates)
    spare = [c for c in others if c not in chosen and grid.header[c] not in used]
    for column in () if pairs else spare:
        cells = grid.cells(column)
        if column not in numeric and len(set(cells)) > len(cells) / 2 and not counts_up(cells):
            raise _unsplit(grid, cells)
    titles = [grid.header[column] for column in chosen]
    by_column = _column_tags(grid, titles, any(tags.subject for tags in rows))
    values = np.array([reader.column(column) for column in chosen])
    scans = [
        replace(scan, tags=by_column[index].within(scan.tags), title=titles[index])
        for index, own in enumerate(_gathered(grid, pairs, rows, values))
        for scan in own
    ]
    parts = [f"the pair in {listing(grid.header[c] for c in naming)}"] * bool(naming)
    parts += [f"{role} in {title}" for title, role in used.items()]
    layout = f"a row for each pair, with {'; '.join([*parts, f'values in {listing(titles)}'])}"
    return Reading(scans, layout, aside + _spare_columns([grid.header[column] for column in spare]))


def _column_tags(grid: Grid, titles: list[str], rows_name_subjects: bool) -> list[Tags]:
    if twice := [title for title in titles if titles.count(title) > 1]:
        raise ObjdimsError(f"{grid.path} has two columns called '{twice[0]}'. Rename one.")
    if all(title.startswith("column ") for title in titles):
        return [Tags()] * len(titles)
    if rows_name_subjects:
        return tag_names(titles, "region", grid.path)
    if len(titles) > 1 and titles[0] == "V1" and counts_up(titles):
        if len(titles) < 5 and not (grid.cells(0)[0] == "1" and not grid.header[0]):
            raise ObjdimsError(
                f"{grid.path}: the columns {listing(titles)} could be visual areas, or subjects "
                "under R's default titles. Call them roi-V1 and so on, or sub-1 and so on."
            )
        return [Tags(subject=title) for title in titles]
    return tag_names(titles, "subject", grid.path)


def read_pair_columns(grid: Grid) -> Reading:
    """A column for each pair, and a row for each RDM."""
    header, width = grid.header, len(grid.header)
    side = [c for c in range(width) if role_of(header[c]) or any(map(is_text, grid.cells(c)[:1]))]
    if 0 not in side and (not header[0] or (conditions_for(width - 1) and not side)):
        side.insert(0, 0)  # An index.
    columns = [column for column in range(width) if column not in side]
    if not (titles := [header[column] for column in columns]):
        raise ObjdimsError(f"{grid.where} starts every column with text. Give each pair a row.")
    pairs = None if counts_up(titles) else split_pairs(titles)
    if not pairs and not counts_up(titles) and not titles[0].startswith("column "):
        raise _unsplit(grid, titles)
    if pairs:
        side += [column for column, pair in zip(columns, pairs, strict=True) if not all(pair)]
        columns, pairs = [*compress(columns, map(all, pairs))], [*filter(all, pairs)]
    reader = NumberReader(grid, columns)
    beside = {header[column] or _UNTITLED: grid.cells(column) for column in side}
    factors = {t: c for t, c in beside.items() if role_of(t) or is_text(c[0]) or t == _UNTITLED}
    tags, used = tag_rows(factors, len(grid.rows), grid.path, named=True)
    values = np.array([reader.column(column) for column in columns]).T
    by_pair = replace(grid, rows=[(grid.rows[0][0] - 1, [])] * len(columns))
    gathered = _gathered(by_pair, pairs, [Tags()] * len(columns), values)
    scans = [replace(scan, tags=own) for (scan,), own in zip(gathered, tags, strict=True)]
    spare = [header[c] for c in side if (header[c] or _UNTITLED) not in used]
    return Reading(scans, "a column for each pair", _spare_columns(spare))


def _spare_columns(titles: Sequence[str]) -> list[str]:
    names = listing(title or "the untitled column" for title in titles)
    return [f"{names}: neither values, pairs, subjects, sessions, regions nor times"] * bool(titles)


def _unsplit(grid: Grid, labels: Sequence[str]) -> ObjdimsError:
    return ObjdimsError(
        f"{grid.path} is not a square matrix, and labels such as {listing(labels[:3])} are not "
        "pairs of conditions. Write each pair like cat_dog, or in two columns."
    )


def _is_factor(title: str, cells: list[str]) -> bool:
    """A "time" that differs in most rows is a response time."""
    return role_of(title) == "session" or len(set(cells)) <= len(cells) / 5


def _is_index(grid: Grid, column: int, pairs: Pairs | None) -> bool:
    title, cells = grid.header[column], grid.cells(column)
    if counts_up(cells) or title == "rdm_index":
        return True
    own = set(words(title))
    listed = not title or bool(own & _ASIDE_WORDS and own <= _ASIDE_WORDS | {"number", "ms"})
    if listed and not pairs and numbering(cells):
        raise ObjdimsError(
            f"{grid.path}: its row numbers are out of order, so the rows may have been sorted, and "
            "nothing else says which pair each is. Sort by those numbers, or name the pairs."
        )
    return listed and (bool(title) or all(cell.isdigit() for cell in cells))


def _value_columns(grid: Grid, candidates: list[int]) -> list[int]:
    """One that is titled as the values; or else all, each being a subject or region."""
    titles = {c: set(words(grid.header[c])) for c in candidates}
    plain = [c for c in candidates if not titles[c] & _ASIDE_WORDS - {"n", "id"}] or candidates
    titled = [c for c in plain if titles[c] & _VALUE_WORDS]
    if not plain:
        raise ObjdimsError(f"{grid.path} has no column of numbers. It has {listing(grid.header)}.")
    if sum(names_a_subject(grid.header[c], briefly=True) for c in plain) > 1:
        return plain
    bare = [c for c in titled if titles[c] <= _VALUE_WORDS | {"mean"}]
    if len(bare) > 1:
        raise ObjdimsError(
            f"{grid.path}: each of {listing(grid.header[c] for c in bare)} could hold the RDM. "
            "Keep one, or title them roi-NAME to analyse each."
        )
    return titled or plain


def _positions(grid: Grid, pairs: Pairs) -> tuple[list[str], Ints]:
    """The conditions, and for each row the position of its pair; -1 for a condition with itself."""
    keys = {label: condition_key(label) for label in dict.fromkeys(c for p in pairs for c in p)}
    spelt: dict[str, str] = {}
    for label, key in keys.items():
        spelt.setdefault(key, label)
    labels = list(spelt.values())
    if positions := numbering(labels):
        labels = [labels[index] for index in np.argsort(positions)]
    number = {keys[label]: index for index, label in enumerate(labels)}
    low, high = np.sort([[number[keys[label]] for label in pair] for pair in pairs]).T
    cells = low * (2 * len(labels) - low - 1) // 2 + high - low - 1
    return labels, np.where(low == high, -1, cells)


def _gathered(
    grid: Grid, pairs: Pairs | None, tags: Sequence[Tags], values: Floats
) -> list[list[Scan]]:
    """For each row of `values` (columns, the grid's rows), an RDM for each distinct tag."""
    groups = rows_by(tags)
    if pairs is None:
        return [[Scan(column[groups[own]], None, own) for own in groups] for column in values]
    labels, cells = _positions(grid, pairs)
    n_pairs = len(labels) * (len(labels) - 1) // 2
    _require_one_value(grid, pairs, tags, cells, values)
    # Sessions that hold only some of the pairs, as trials do, are averaged here.
    merged: dict[Tags, list[int]] = defaultdict(list)
    for own, rows in groups.items():
        merged[replace(own, session="") if len(rows) < n_pairs / 2 else own] += rows
    if len(merged) * len(values) * n_pairs > 10**8:
        raise ObjdimsError(
            f"{grid.path} describes {len(merged) * len(values):,} RDMs of {len(labels):,} "
            "conditions, which is over the limit of 100,000,000 cells."
        )
    scans: list[list[Scan]] = [[] for _ in values]
    for own, rows in sorted(merged.items(), key=lambda item: natural_order(item[0].subject)):
        for column, found in zip(values[:, rows], scans, strict=True):
            kept = ~np.isnan(column)
            bins = cells[rows][kept] + 1
            counts = np.bincount(bins, minlength=n_pairs + 1)
            means = np.bincount(bins, column[kept], n_pairs + 1) / np.where(counts, counts, np.nan)
            found.append(Scan(means[1:], labels, own, means[0], ordered=False))
    return scans


def _require_one_value(
    grid: Grid, pairs: Pairs, tags: Sequence[Tags], cells: Ints, values: Floats
) -> None:
    """A pair may recur, as in a melted square matrix, but only with the same value."""
    first: dict[tuple[Tags, int], int] = {}
    keys = zip(tags, cells.tolist(), strict=True)
    earlier = [first.setdefault(key, row) for row, key in enumerate(keys)]
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    clashes = (np.abs(values - values[:, earlier]) > 1e-3 * largest).any(0) & (cells >= 0)
    if clashes.any():
        row = int(clashes.argmax())
        raise ObjdimsError(
            f"{grid.path}, lines {grid.rows[earlier[row]][0]} and {grid.rows[row][0]}: the pair "
            f"{listing(pairs[row])} has two values. Tell them apart with {_TELL_APART}. Its "
            f"columns are {listing(grid.header)}."
        )
