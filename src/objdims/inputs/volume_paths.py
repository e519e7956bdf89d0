"""What the paths of NIfTI files state: their subject, session, run and numbering."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from objdims.io.file_columns import split_volume_path

_NUMBER = re.compile(r"[0-9]{1,18}")
_RUN_TAGS = tuple(
    re.compile(rf"(?<![^\W\d_])(?:{word})[-_ ]?([0-9]{{1,18}})", re.IGNORECASE)
    for word in ("ses|sess|session", "run")
)
RunNumbers = tuple[int, ...]


def get_relative_paths(paths: Sequence[Path]) -> list[str]:
    """Return the paths from the deepest directory that holds all of them. Links stay unresolved."""
    absolute_paths = [Path(os.path.normpath(path.absolute())) for path in paths]
    root = os.path.commonpath([path.parent for path in absolute_paths]) if paths else ""
    return [path.relative_to(root).as_posix() for path in absolute_paths]


def parse_numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, _NUMBER.findall(text)))


def mask_numbers(text: str) -> str:
    """Return the text with a # for each number, which is equal for files of one series."""
    return _NUMBER.sub("#", text)


def parse_run_numbers(path: str) -> RunNumbers:
    """Return the session and run numbers that a path has: (2, 1) for ses-02/run1/beta_7.nii."""
    matches = (pattern.findall(path) for pattern in _RUN_TAGS)
    return tuple(int(numbers[-1]) for numbers in matches if numbers)


def have_conflicting_runs(path: str, other_path: str) -> bool:
    """Return whether both paths have a session number or a run number, and these differ."""
    for pattern in _RUN_TAGS:
        numbers, other_numbers = pattern.findall(path), pattern.findall(other_path)
        if numbers and other_numbers and int(numbers[-1]) != int(other_numbers[-1]):
            return True
    return False


def normalise_subject(subject: str) -> str:
    """Return a key that is equal for sub-01, Subject1, S01, 01 and 1."""
    label = re.sub(r"^(subject|subj|sub)[-_ ]?|^[sp](?=\d)", "", subject.casefold())
    return label.removesuffix(".0").lstrip("0") or label


def rank_values(values: Iterable[RunNumbers]) -> list[int]:
    """Return each value's dense rank, so that numbering from 0 and from 1 compare equal."""
    items = list(values)
    ranks = {value: rank for rank, value in enumerate(sorted(set(items)))}
    return [ranks[value] for value in items]


def get_word_sequences(path: str) -> set[tuple[str, ...]]:
    """Return every contiguous sequence of the words in a path."""
    words = split_words("/".join(split_volume_path(path)))
    return {words[start:end] for end in range(len(words) + 1) for start in range(end)}


def split_words(text: str) -> tuple[str, ...]:
    """Return the case-folded words and numbers of a text, the numbers without leading zeros."""
    words = re.findall(r"[^\W\d_]+|\d+", text.casefold())
    return tuple(word.lstrip("0") or "0" for word in words)
