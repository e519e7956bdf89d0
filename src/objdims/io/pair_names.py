"""Which two conditions a row of a sheet compares."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from objdims.core.names import name_key, without_image_suffix
from objdims.io.grid import Grid
from objdims.io.numbers import is_empty, readings
from objdims.io.rdm_scans import conditions_for
from objdims.io.rdm_tags import role_of, words

Pairs = list[tuple[str, str]]
_JOINT = re.compile(r"[\s_.-](?:vs\.?|v|and|x|to)[\s_.-]|__|--|[^\w\s]|_|\s", re.IGNORECASE)
_SIDES = (
    {"1", "2"}, {"0", "1"}, {"a", "b"}, {"i", "j"}, {"x", "y"}, {"row", "col"}, {"row", "column"},
    {"from", "to"}, {"left", "right"}, {"first", "second"}, {"source", "target"},
)  # fmt: skip
_CONDITION = re.compile("item|stim|cond|obj|im|pic|var|id|ind|pattern|word|concept|exemplar|node")
_WRAPPING = " '\"()[]"


def condition_key(label: str) -> str:
    return name_key(without_image_suffix(label))


def is_text(cell: str) -> bool:
    return not is_empty(cell) and not readings(cell)


def filled_on(cells: Sequence[str]) -> list[str]:
    """Merged cells hold their text in the first only."""
    last = ""
    return [last := cell or last for cell in cells]


def split_pairs(labels: Sequence[str]) -> Pairs | None:
    """Labels such as cat_dog or "cat vs dog", cut where both halves recur in other labels.

    A few labels may be something else. They become two empty names.
    """
    distinct = list(dict.fromkeys(labels))
    starts = Counter("".join(re.findall(r"^[^\W_]+[\W_]", label)) for label in distinct)
    for prefix in dict.fromkeys(("", starts.most_common(1)[0][0])):  # As in sim_cat_dog.
        cuts = {own: _cuts(own[len(prefix) :]) for own in distinct if own.startswith(prefix)}
        uses = Counter(half for own in cuts.values() for cut in own for half in cut)
        best = {
            label: max(own, key=lambda cut: (min(map(uses.__getitem__, cut)), -len("".join(cut))))
            for label, own in cuts.items()
            if own
        }
        best = {label: cut for label, cut in best.items() if max(map(uses.__getitem__, cut)) > 1}
        if len(best) > len(distinct) / 2 and _link_up(*map(set, zip(*best.values(), strict=True))):
            return [best.get(label, ("", "")) for label in labels]
    return None


def _cuts(label: str) -> Pairs:
    label = unicodedata.normalize("NFC", label)
    halves = (
        (label[: joint.start()].strip(_WRAPPING), label[joint.end() :].strip(_WRAPPING))
        for joint in _JOINT.finditer(label)
    )
    return [cut for cut in halves if all(cut)]


def _link_up(first: set[str], second: set[str]) -> bool:
    """In pairs of one set of conditions, many stand on either side."""
    first, second = ({condition_key(cell) for cell in side if cell} for side in (first, second))
    return len(first & second) >= max(3, len(first | second) / 3)


def find_pairs(grid: Grid) -> tuple[Pairs, list[int]] | None:
    """Each row's conditions, and the one or two columns that name them."""
    columns = [c for c, title in enumerate(grid.header) if not role_of(title)]
    levels = {column: set(grid.cells(column)) for column in columns}
    named = [c for c in columns if is_mostly_text(sorted(levels[c])[:: 1 + len(levels[c]) // 50])]
    numbered = [c for c in columns[:12] if all(_is_whole(cell) for cell in levels[c] - {""})]

    def linked(candidates: list[int]) -> list[tuple[int, int]]:
        return [(a, b) for a, b in combinations(candidates, 2) if _link_up(levels[a], levels[b])]

    options = sorted(linked(named), key=lambda both: -len(levels[both[0]] | levels[both[1]]))
    coded = [both for both in linked(numbered) if _are_codes(grid, *both)]
    single = ((pairs, [c]) for c in named if (pairs := split_pairs(grid.cells(c))))
    found = [
        (list(zip(*(_side(grid.cells(c)) for c in both), strict=True)), list(both))
        for both in options[:1] + coded[:1]
    ]
    found += [] if options and not coded and len(named) == 2 else single
    # Columns of categories also pair up, but in fewer ways.
    return max(found, key=lambda option: len(set(option[0])), default=None)


def _side(cells: list[str]) -> list[str]:
    return filled_on(cells) if cells.count("") > len(cells) / 3 else cells


def is_mostly_text(cells: list[str]) -> bool:
    return sum(map(is_text, cells)) > len(cells) / 2


def _is_whole(cell: str) -> bool:
    return cell.removesuffix(".0").isdigit()


def _are_codes(grid: Grid, first: int, second: int) -> bool:
    """Numbered conditions, as against two people's ratings on one scale."""
    codes = list(zip(grid.cells(first), grid.cells(second), strict=True))
    count = len({cell for pair in codes for cell in pair})
    unordered = {frozenset(pair) for pair in codes if pair[0] != pair[1]}
    if len(set(codes)) == len(codes) and conditions_for(len(unordered)) == count:
        return True
    one, other = (set(words(grid.header[column])) for column in (first, second))
    if one ^ other not in _SIDES:
        return False
    shared = one & other
    return any(map(_CONDITION.match, shared)) if shared else not "".join(one).isdigit()
