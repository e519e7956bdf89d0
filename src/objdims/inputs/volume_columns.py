"""Assigning single-volume NIfTI files to rows by a column of the conditions that names them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from objdims.core.errors import ObjdimsError, listing
from objdims.inputs.recording_names import subject_of
from objdims.inputs.volume_paths import (
    get_relative_paths,
    get_word_sequences,
    have_conflicting_runs,
    normalise_subject,
    parse_numbers,
    parse_run_numbers,
    split_words,
)
from objdims.io.conditions import Conditions
from objdims.io.file_columns import (
    get_volume_name,
    is_file_number,
    parse_file_number,
    split_volume_path,
)


class AmbiguousFileError(ObjdimsError):
    """A cell of a file column fits several of the files."""


class FileIndex:
    """Looks up files by full path, relative path, base name or number."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self.names = get_relative_paths(paths)
        self._parts = list(map(split_volume_path, self.names))
        self._by_name = defaultdict[str, list[int]](list)
        self._by_number = defaultdict[int | None, list[int]](list)
        for index, parts in enumerate(self._parts):
            self._by_name[parts[-1]].append(index)
            self._by_number[parse_file_number(parts[-1])].append(index)

    def find(self, cell: str) -> list[int]:
        """Return the indices of the files whose paths share the longest ending with `cell`."""
        if is_file_number(cell):
            return self._by_number[parse_file_number(cell)]
        cell_parts = split_volume_path(cell)
        scores = {
            index: self._score(cell_parts, self._parts[index])
            for index in self._by_name[get_volume_name(cell)]
            if not self._contradicts(cell, index)
        }
        best_score = max(scores.values(), default=None)
        return [index for index, score in scores.items() if score == best_score]

    def _contradicts(self, cell: str, index: int) -> bool:
        subjects = {subject_of(Path(cell.replace("\\", "/"))), subject_of(self.paths[index])} - {""}
        has_other_subject = len(set(map(normalise_subject, subjects))) > 1
        return has_other_subject or have_conflicting_runs(cell, self.names[index])

    @staticmethod
    def _score(cell_parts: Sequence[str], file_parts: Sequence[str]) -> tuple[int, bool]:
        """Return the count of equal last components, and whether those are all of the file's."""
        count = 0
        for cell_part, file_part in zip(reversed(cell_parts), reversed(file_parts), strict=False):
            if cell_part != file_part:
                break
            count += 1
        return count, count == len(file_parts)


def _filter_by_run(candidates: list[int], run: str, files: FileIndex) -> list[int]:
    """Keep the candidates whose paths have the row's run, by number or by name."""
    run_numbers = parse_numbers(run)
    if run_numbers:
        return [i for i in candidates if parse_run_numbers(files.names[i]) == run_numbers]
    return [i for i in candidates if split_words(run) in get_word_sequences(files.names[i])]


def assign_by_column(files: FileIndex, sheet: Conditions, title: str) -> list[int | None]:
    """Return the index of each row's file. A row without a condition may have none."""
    # Runs that count from 0 in the sheet and from 1 in the paths must not be matched by number.
    sheet_runs = set(map(parse_numbers, sheet.runs or ()))
    are_runs_comparable = sheet_runs <= {(), *map(parse_run_numbers, files.names)}
    assignment: list[int | None] = []
    for row, cell in enumerate(sheet.file_columns[title]):
        candidates = files.find(cell) if cell else []
        if len(candidates) > 1 and sheet.runs and are_runs_comparable:
            candidates = _filter_by_run(candidates, sheet.runs[row], files) or candidates
        location = f"{sheet.name}, row {sheet.row_numbers[row]}: '{title}'"
        if len(candidates) == 1:
            assignment.append(candidates[0])
        elif not any(labels[row] for labels in sheet.shown.values()):
            assignment.append(None)
        elif candidates:
            raise AmbiguousFileError(
                f"{location} has '{cell}', which fits "
                f"{listing((files.names[index] for index in candidates), 3)}, so the order of the "
                "files is ambiguous. Write each file's folder in that column too."
            )
        else:
            cause = f"has '{cell}', which is not among the responses" if cell else "is empty"
            raise ObjdimsError(
                f"{location} {cause}. That column sets the order of the files, so correct the "
                "cell or add the file to --responses."
            )
    counts = Counter(index for index in assignment if index is not None)
    if repeated := [files.names[index] for index, count in counts.items() if count > 1]:
        raise ObjdimsError(
            f"{sheet.name}: several rows of '{title}' fit {listing(repeated, 3)}. That column sets "
            "the order of the files, so give each row a file of its own, with its folder."
        )
    return assignment
