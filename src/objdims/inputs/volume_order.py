"""The order of single-volume NIfTI files where no column of the conditions names them.

A glob lists files alphabetically (beta_10 before beta_2) or arbitrarily, so the given order
competes with the orders that the files' numbers state. Runs and labels in the paths rule orders
out, and exactly one must remain. An order is a list of each row's file, as a relative path.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby, pairwise
from pathlib import Path, PurePosixPath

from objdims.core.errors import ObjdimsError
from objdims.core.names import without_image_suffix
from objdims.inputs.volume_paths import (
    get_relative_paths,
    get_word_sequences,
    mask_numbers,
    parse_numbers,
    parse_run_numbers,
    rank_values,
    split_words,
)
from objdims.io.conditions import Conditions
from objdims.io.file_columns import get_volume_name, split_volume_path

Order = list[str]
# With this many more changes of run than runs, an arbitrary order is very unlikely to fit a sheet.
_MIN_EXTRA_RUN_CHANGES = 10


def create_order_error(sheet: Conditions, cause: str) -> ObjdimsError:
    return ObjdimsError(
        f"The order of the response files is unclear: {cause}. Add a column to {sheet.name} that "
        "names each row's file, or number and list the files in the order of its rows."
    )


def _get_directory(name: str) -> str:
    return name.rpartition("/")[0]


def _get_series(name: str) -> Hashable:
    """Return a key that files share if they differ only in numbers other than their run's."""
    return _get_directory(name), parse_run_numbers(name), mask_numbers(get_volume_name(name))


def _sort_within_series(order: Order) -> Order:
    """Sort each series by number, within the rows that it occupies."""
    members = defaultdict[Hashable, list[str]](list)
    for name in sorted(order, key=parse_numbers):
        members[_get_series(name)].append(name)
    iterators = {series: iter(names) for series, names in members.items()}
    return [next(iterators[_get_series(name)]) for name in order]


def _sort_by_path_numbers(order: Order) -> Order:
    """Sort by the numbers in each path component. Words keep their order of appearance."""
    ranks = dict[str, int]()
    keys = {
        name: [
            (ranks.setdefault(mask_numbers(part), len(ranks)), parse_numbers(part))
            for part in split_volume_path(name)
        ]
        for name in order
    }
    return sorted(order, key=keys.__getitem__)


def _sort_by_name_numbers(order: Order) -> Order | None:
    """Sort by base name, if the base names alone number all files without repetition."""
    names = list(map(get_volume_name, order))
    if len(set(map(mask_numbers, names))) > 1 or len(set(names)) < len(names):
        return None
    return sorted(order, key=lambda name: parse_numbers(get_volume_name(name)))


def _is_alphabetical(order: Order) -> bool:
    """Return whether Python or a shell would sort so. Most locales ignore case and punctuation."""
    collations = (str, PurePosixPath, lambda name: "".join(filter(str.isalnum, name.casefold())))
    return any(order == sorted(order, key=collation) for collation in collations)


def _is_listing_order(paths: Sequence[Path]) -> bool:
    """Return whether each directory's files are in the file system's order, as glob.glob has."""
    by_directory = defaultdict[Path, list[Path]](list)
    for path in paths:
        by_directory[path.parent].append(path)
    for directory, members in by_directory.items():
        selected = set(members)
        if members != [path for path in directory.iterdir() if path in selected]:
            return False
    return True


class _PathEvidence:
    """Checks an order against the runs and labels that both the paths and the sheet state."""

    def __init__(self, names: Order, sheet: Conditions) -> None:
        self._sheet = sheet
        self._run_numbers = {name: parse_run_numbers(name) for name in names}
        self._words = {name: get_word_sequences(name) for name in names}
        self._label_columns = [
            labels for labels in sheet.shown.values() if self._occur_in_paths(labels)
        ]
        self.has_conditions = bool(self._label_columns)
        distinct_runs = set(self._run_numbers.values())
        self._has_run_numbers = bool(sheet.runs) and len(distinct_runs) > 1 and all(distinct_runs)
        self.has_runs = self._has_run_numbers
        if sheet.runs and self._occur_in_paths(sheet.runs):
            self._label_columns.append(sheet.runs)
            self.has_runs = True

    @staticmethod
    def _split_label(label: str) -> tuple[str, ...]:
        return split_words(without_image_suffix(label).rpartition("/")[2])

    def _occur_in_paths(self, labels: Sequence[str]) -> bool:
        """Return whether each of several worded labels occurs in some path."""
        distinct = {self._split_label(label) for label in set(labels) if label}
        if len(distinct) < 2 or any("".join(words).isdecimal() for words in distinct):
            return False
        return distinct <= set().union(*self._words.values())

    def find_conflict(self, order: Order) -> str | None:
        """Describe how `order` contradicts the sheet, or return None."""
        sheet = self._sheet
        for labels in self._label_columns:
            for row, name, label in zip(sheet.row_numbers, order, labels, strict=True):
                if label and self._split_label(label) not in self._words[name]:
                    return f"row {row} of {sheet.name} has '{label}', but would get {name}"
        if not (self._has_run_numbers and sheet.runs):
            return None
        rows = [row for row, run in enumerate(sheet.runs) if run.strip("/")]
        file_runs = [self._run_numbers[order[row]] for row in rows]
        sheet_runs = [sheet.runs[row] for row in rows]
        sheet_numbers = list(map(parse_numbers, sheet_runs))
        counts = len(set(file_runs)), len(set(sheet_runs))
        if counts[0] == counts[1] == len(set(sheet_numbers)):
            is_consistent = rank_values(file_runs) == rank_values(sheet_numbers)
        else:  # The sheet may pool or split the runs of the paths.
            is_consistent = len(set(zip(file_runs, sheet_runs, strict=True))) == max(counts)
        return None if is_consistent else f"the runs in their paths are not those of {sheet.name}"


def _count_changes(values: Sequence[Hashable]) -> int:
    return sum(value != following for value, following in pairwise(values))


def _follows_sheet(order: Order, sheet: Conditions) -> bool:
    """Return whether the sheet interleaves its runs, and `order` numbers each run in one block."""
    runs = sheet.runs or []
    if _count_changes(runs) < len(set(runs)) + _MIN_EXTRA_RUN_CHANGES:
        return False
    run_of = dict(zip(order, runs, strict=True))
    return _count_changes([run_of[name] for name in _sort_by_path_numbers(order)]) < len(set(runs))


def _are_directories_interchangeable(order: Order, sheet: Conditions) -> bool:
    """Return whether the rows of every directory have the same conditions in the same order."""
    rows = zip(order, zip(*sheet.shown.values(), strict=True), strict=True)
    blocks = groupby(rows, key=lambda row: _get_directory(row[0]))
    return len({tuple(labels for _, labels in block) for _, block in blocks}) == 1


def _describe_difference(order: Order, other_order: Order, sheet: Conditions) -> str:
    rows = zip(sheet.row_numbers, order, other_order, strict=True)
    row, name, other_name = next(entry for entry in rows if entry[1] != entry[2])
    return f"row {row} gets {name} as they are listed, but {other_name} as they are numbered"


def _require_meaningful_words(
    paths: Sequence[Path], given: Order, sheet: Conditions, evidence: _PathEvidence
) -> None:
    """Refuse paths that differ in words, if a glob would list them so and nothing confirms it."""
    if evidence.has_conditions:
        return
    if len({mask_numbers(get_volume_name(name)) for name in given}) > 1:
        is_accident = _is_alphabetical(given) or _is_listing_order(paths)
    else:
        directories = list(dict.fromkeys(mask_numbers(_get_directory(name)) for name in given))
        is_confirmed = evidence.has_runs or _are_directories_interchangeable(given, sheet)
        is_accident = len(directories) > 1 and _is_alphabetical(directories) and not is_confirmed
    if is_accident:
        raise create_order_error(
            sheet,
            f"{given[0]} to {given[-1]} are not one numbered series, and a glob lists them so",
        )


def _choose_order(given: Order, sheet: Conditions, evidence: _PathEvidence) -> Order:
    is_given_consistent = evidence.find_conflict(given) is None
    if is_given_consistent and _follows_sheet(given, sheet) and not _is_alphabetical(given):
        return given
    listed = _sort_within_series(given)
    if listed != given and is_given_consistent and evidence.find_conflict(listed):
        return given
    if listed != given and not _is_alphabetical(given):
        raise create_order_error(sheet, _describe_difference(given, listed, sheet))

    by_name = _sort_by_name_numbers(given)
    candidates = [listed, _sort_by_path_numbers(given), *filter(None, [by_name])]
    consistent = [order for order in candidates if evidence.find_conflict(order) is None]
    if not consistent:
        raise create_order_error(sheet, str(evidence.find_conflict(listed)))
    rivals = [order for order in consistent if order != consistent[0]]
    if not rivals:
        return consistent[0]

    directories = list(map(_get_directory, given))
    directory_count = len(set(directories))
    if directory_count == 1 and _is_alphabetical(given):
        return consistent[-1]
    if consistent[0] == listed and directory_count > 1:
        is_interleaved = _count_changes(directories) >= directory_count  # No glob does that.
        is_immaterial = by_name not in rivals and _are_directories_interchangeable(listed, sheet)
        if listed == by_name or is_interleaved or is_immaterial:
            return listed
    raise create_order_error(sheet, _describe_difference(consistent[0], rivals[0], sheet))


def infer_order(paths: Sequence[Path], sheet: Conditions) -> list[int]:
    """Return the index of each row's file, given one file for each row."""
    given = get_relative_paths(paths)
    evidence = _PathEvidence(given, sheet)
    _require_meaningful_words(paths, given, sheet, evidence)
    index_of = {name: index for index, name in enumerate(given)}
    return [index_of[name] for name in _choose_order(given, sheet, evidence)]
