"""Trials of the dimension-learning task, one on each row."""

import difflib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pandas as pd

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import name_key
from objdims.core.sheets import Account, Stated, is_called
from objdims.io import titles
from objdims.io.answers import as_labels
from objdims.io.grid import Grid
from objdims.io.numbers import missing_test, readings
from objdims.io.triplets import refuse_triplets
from objdims.io.worksheets import Book, note_roles, one_column, without_folder

_CHOSE_A = {"a": 1.0, "extreme a": 1.0, "true": 1.0, "b": 0.0, "extreme b": 0.0, "false": 0.0}
_ROLES = {
    "subject": (titles.RATER, "--rater-column"),
    "dimension": (titles.DIMENSION, "--dimension-column"),
    "object": (titles.OBJECT, "--object-column"),
    "response": (re.compile(r"response|resp|answer|choice"), "--value-column"),
}
_PHASE = re.compile(r"((task|exp|experiment|trial) )?(phase|stage)( (name|no|nr|number))?")
_TEST = re.compile(r"(phase ?)?(3 )?(test(ing)?|0?3( 0+)?)( ?(phase|trials?|block))?")
_NOT_TEST = re.compile(
    r"(phase ?)?(0?[012]( 0+)?|(train|practi[cs]|learn|famili|instruct|warm|demo|pre ?test).*)"
)


def _columns(grid: Grid, stated: Stated) -> dict[str, int]:
    """The flags also describe the ratings, so a column with the documented title goes first."""
    columns = {}
    for role, (pattern, flag) in _ROLES.items():
        own = grid.stated(stated.columns().get(flag))
        columns[role] = one_column(grid, role, grid.titled(pattern) if own is None else [own], flag)
    if phases := grid.titled(_PHASE):
        columns["phase"] = one_column(grid, "phase", phases)
    return columns


def _test_labels(grid: Grid, columns: dict[str, int], stated: Stated) -> set[str]:
    """Any other label is refused if it may mean the test phase too."""
    if "phase" not in columns:
        return set()
    sittings = defaultdict(set)
    roles = (grid.cells(columns[role]) for role in ("phase", "subject", "dimension"))
    for label, subject, dimension in set(zip(*roles, strict=True)):
        sittings[label].add((name_key(subject), name_key(dimension)))
    if stated.test_phase:
        return {own for own in sittings if any(is_called(own, p) for p in stated.test_phase)}
    tests = {label for label in sittings if titles.says(label, _TEST)}
    tested = {sitting for label in tests for sitting in sittings[label]}
    doubtful = []
    for label in sorted(sittings.keys() - tests):
        word = label.lower()
        is_near = "test" in word or difflib.get_close_matches(word, ["test"], cutoff=0.7)
        may_be_test = is_near or not sittings[label] <= tested
        if not label or (may_be_test and not titles.says(label, _NOT_TEST)):
            doubtful.append(f"'{label}'")
    if doubtful:
        raise ObjdimsError(
            f"{grid.where}: trials whose phase is {listing(doubtful)} may or may not belong to the "
            f"test phase. Of {listing(repr(label) for label in sorted(sittings))}, name all that "
            "do with --test-phase."
        )
    return tests


@dataclass(frozen=True)
class TrialSheet:
    book: Book
    stated: Stated

    @classmethod
    def read(cls, path: Path, stated: Stated) -> "TrialSheet":
        known = [pattern for pattern, _ in _ROLES.values()]
        return cls(Book.read(path, lambda cell: titles.says(cell, *known)), stated)

    def trials(self, account: Account) -> pd.DataFrame:
        """The columns subject, dimension, object and chose_a, for answered trials of the test."""
        grids = self.book.choose(self._fits, account, self.stated.worksheets)
        table = pd.concat([self._answers(grid, account) for grid in grids], ignore_index=True)
        for role in ("subject", "dimension", "object"):
            table[role] = as_labels(table[role]).astype(str)
        subjects, dimensions = (table[role].unique() for role in ("subject", "dimension"))
        account.understood.append(
            f"{grids[0].path.name}: {len(table)} trials of {table['object'].nunique()} objects. "
            f"Dimensions ({len(dimensions)}): {', '.join(dimensions)}. "
            f"Subjects ({len(subjects)}): {', '.join(subjects)}."
        )
        return table

    def _fits(self, grid: Grid) -> bool:
        try:
            return bool(_columns(grid, self.stated))
        except ObjdimsError:
            return False

    def _answers(self, grid: Grid, account: Account) -> pd.DataFrame:
        refuse_triplets(grid)
        columns = _columns(grid, self.stated)
        roles = note_roles(grid, columns, account)
        blocks = [column for role, column in columns.items() if role not in ("object", "response")]
        grid = without_folder(grid).filled_down(blocks)
        # A code of the ratings, such as 0, is still an answer here.
        codes = [code for code in self.stated.missing if _chose_a(code) is None]
        is_missing, wants = cache(missing_test(codes)), cache(self.stated.wants)
        answered = [row for row in grid.rows if not is_missing(row[1][columns["response"]])]
        left_out = Counter({"with no answer": len(grid.rows) - len(answered)})
        phase, rows = columns.get("phase"), []
        tests = _test_labels(replace(grid, rows=answered), columns, self.stated)
        for line, cells in answered:
            *labels, answer = (cells[columns[role]] for role in _ROLES)
            if phase is not None and cells[phase] not in tests:
                left_out[f"of the phase '{cells[phase]}'"] += 1
            elif not all(labels):
                raise grid.empty_cell(line, list(_ROLES)[labels.index("")])
            elif not wants(labels[1]):
                left_out[f"of '{labels[1]}', which --dimensions does not name"] += 1
            elif (chose_a := _chose_a(answer)) is None:
                raise ObjdimsError(
                    f"{grid.where}, line {line}: the response '{answer}' must be A or B, or 1 (A) "
                    "or 0 (B). If it means no answer, name it with --missing."
                )
            else:
                rows.append((*labels, chose_a))
        aside = ", ".join(f"{count} trials {why}" for why, count in left_out.items() if count)
        if not rows:
            only = f", only {aside}. --test-phase names that phase" if aside else ""
            raise ObjdimsError(f"{grid.where} has no answered trials of the test phase{only}.")
        account.notes += [f"{grid.name}: set aside {aside}."] * bool(aside)
        phases = f" The test phase is {', '.join(sorted(tests))}." * bool(tests)
        account.understood.append(f"{grid.name}: a row for each trial, with {roles}.{phases}")
        return pd.DataFrame(rows, columns=["subject", "dimension", "object", "chose_a"])


@cache
def _chose_a(answer: str) -> float | None:
    meanings = set(readings(answer).values()) or {_CHOSE_A.get(name_key(answer), -1.0)}
    return meanings.pop() if meanings <= {0.0, 1.0} else None
