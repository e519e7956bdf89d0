"""Detection of triplet logs, whose rows would otherwise pass as pairs, ratings or trials."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

from objdims.core.errors import ObjdimsError, listing
from objdims.io import titles
from objdims.io.grid import Grid
from objdims.io.numbers import is_empty, readings

_MAX_SAMPLE_ROWS = 50_000
_MAX_COLUMNS = 40  # Of labels or integers. With more, a row is a person or a condition.
_MIN_CONDITIONS = 6
_MAX_TIE_FRACTION = 0.2  # Attention checks may show one stimulus twice.
_MIN_EXPECTED_TIES = 8
_LIST_SEPARATOR = re.compile(r"[,;|]")
_LIST_WRAPPING = " '\"()[]"
_OTHER_TRIAL = re.compile(r"(.* )?(prev|previous|next|last|block|task|dimension|question)s?( .*)?")

_STIMULUS = r"(object|obj|item|image|img|im|picture|pic|stimulus|stim|word|concept|idx|index|id)"
_ANCHOR = r"anchor|reference|ref|head|cent(er|re)|middle|mid|probe|query|target|sample|standard|top"
_TITLE_SETS = (
    (f"{_STIMULUS} ?1", f"{_STIMULUS} ?2", f"{_STIMULUS} ?[03]"),
    (f"{_STIMULUS} ?a", f"{_STIMULUS} ?b", f"{_STIMULUS} ?c"),
    ("i", "j", "k"),
    (_ANCHOR, "left", "right"),
    (
        _ANCHOR,
        "winner|pos(itive)?|near(er)?|chosen",
        "loser|neg(ative)?|far(ther)?|(un|not )chosen",
    ),
    (_ANCHOR, "(option|choice|comparison) ?[1a]", "(option|choice|comparison) ?[2b]"),
    (".*[1a]", ".*[2b]", "odd( one)?( out)?|oddball"),
)
_TITLE_PATTERNS = [
    [re.compile(rf"({_STIMULUS} ?)?({title})( ?{_STIMULUS})?") for title in title_set]
    for title_set in _TITLE_SETS
]


@dataclass(frozen=True)
class _Column:
    title: str
    cells: list[str]
    counts: Counter[str]  # Of the filled cells.
    is_numeric: bool


def refuse_triplets(grid: Grid, is_condition: Callable[[str], object] | None = None) -> None:
    """Raise if each row names three conditions. `is_condition` recognises them, where known."""
    columns = _find_label_columns(grid)
    if len(columns) > _MAX_COLUMNS:
        return
    condition_columns = [
        column
        for column in columns
        if is_condition is None
        or column.is_numeric
        or len(list(filter(is_condition, column.counts))) >= len(column.counts) / 2
    ]
    if triplet := _match_titles(columns) or _match_contents(condition_columns):
        names = listing(dict.fromkeys(f"'{column.title}'" for column in triplet))
        raise ObjdimsError(
            f"{grid.where} is a log of triplets: each row has three conditions, in {names}. A "
            "choice among three is neither a rating nor a similarity of two, and triplets are not "
            "read. Compute a similarity for each pair, such as the share of its triplets in which "
            "it was kept together, and pass that as --similarity. If these are no triplets, "
            "delete the columns that were not judged."
        )


def _find_label_columns(grid: Grid) -> list[_Column]:
    """Return the columns of recurring names or integers. A list of three counts as three."""
    rows = [cells for _, cells in grid.rows[:: 1 + len(grid.rows) // _MAX_SAMPLE_ROWS]]
    columns = []
    for index, title in enumerate(grid.header):
        if titles.says(title, _OTHER_TRIAL) or not all(_is_label(row[index]) for row in rows[:5]):
            continue
        for cells in _split_lists([row[index] for row in rows]):
            counts = Counter({cell: n for cell, n in Counter(cells).items() if not is_empty(cell)})
            if len(counts) < _MIN_CONDITIONS or counts.total() < 1.5 * len(counts):
                continue
            is_numeric = all(cell.removesuffix(".0").isdecimal() for cell in counts)
            if all(map(_is_label, counts)):
                columns.append(_Column(grid.title(index), cells, counts, is_numeric))
        if len(columns) > _MAX_COLUMNS:
            break
    return columns


def _is_label(cell: str) -> bool:
    return cell.removesuffix(".0").isdecimal() or not readings(cell)


def _split_lists(cells: list[str]) -> list[list[str]]:
    """Return three columns for cells such as ["cat", "dog", "axe"], and otherwise the one."""
    filled = [cell for cell in cells if not is_empty(cell)]
    if not filled or any(len(_LIST_SEPARATOR.findall(cell)) != 2 for cell in filled):
        return [cells]
    parts = ([part.strip(_LIST_WRAPPING) for part in _LIST_SEPARATOR.split(c)] for c in filled)
    return [list(column) for column in zip(*parts, strict=True)]


def _count_ties(first: _Column, second: _Column) -> int:
    pairs = zip(first.cells, second.cells, strict=False)
    return len([cell for cell, other in pairs if cell == other and cell in first.counts])


def _are_alternatives(first: _Column, second: _Column) -> bool:
    """Return whether two columns draw on one set of labels, and rarely agree within a row."""
    shared_count = len(first.counts.keys() & second.counts.keys())
    if shared_count < max(len(first.counts), len(second.counts)) / 3:
        return False
    return _count_ties(first, second) <= _MAX_TIE_FRACTION * first.counts.total()


def _never_tie(first: _Column, second: _Column) -> bool:
    """Return whether integers agree far less often than by chance, unlike any two ratings."""
    products = (count * second.counts[cell] for cell, count in first.counts.items())
    expected_ties = sum(products) / len(first.cells)
    return expected_ties >= _MIN_EXPECTED_TIES and _count_ties(first, second) <= expected_ties / 10


def _match_titles(columns: list[_Column]) -> list[_Column]:
    """Return three columns with the usual titles. The anchors may be a set of their own."""
    if any(re.search(r"(?<!\d)4$", column.title) and column.is_numeric for column in columns):
        return []  # A numbered series, such as ratings of image1 to image8.
    for patterns in _TITLE_PATTERNS:
        matches = [[c for c in columns if titles.says(c.title, pattern)] for pattern in patterns]
        triplet = [match[0] for match in matches if match]
        if len({id(column) for column in triplet}) == 3 and _are_alternatives(*triplet[1:]):
            return triplet
    return []


def _match_contents(columns: list[_Column]) -> list[_Column]:
    """Return three columns that are all alternatives of each other, whatever their titles."""
    linked = {
        (first_index, second_index)
        for (first_index, first), (second_index, second) in combinations(enumerate(columns), 2)
        if first.is_numeric == second.is_numeric
        and _are_alternatives(first, second)
        and (not first.is_numeric or _never_tie(first, second))
    }
    for indices in combinations(range(len(columns)), 3):
        if linked.issuperset(combinations(indices, 2)):
            # Ranks never tie either, but they take a column for each value.
            is_ranking = len([pair for pair in linked if indices[0] in pair]) > 3
            if not (columns[indices[0]].is_numeric and is_ranking):
                return [columns[index] for index in indices]
    return []
