"""Which single-volume NIfTI file belongs to which row of the conditions."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import natural_order
from objdims.core.sheets import Account
from objdims.inputs.recording_names import subject_of
from objdims.inputs.volume_columns import AmbiguousFileError, FileIndex, assign_by_column
from objdims.inputs.volume_order import create_order_error, infer_order
from objdims.inputs.volume_paths import mask_numbers, normalise_subject, parse_numbers
from objdims.io.conditions import Conditions
from objdims.io.response_volumes import require_volume_count

Assignment = Sequence[int | None]  # The index of each row's file.
_MAX_ROWS_LISTED_SINGLY = 200


def select_subject_rows(sheet: Conditions, subject: str) -> Conditions:
    """Return one subject's rows of a sheet that covers several, or else the sheet itself."""
    columns = [sheet.subjects or []]
    for cells in sheet.file_columns.values():
        columns.append([subject_of(Path(cell.replace("\\", "/"))) for cell in cells])
    for column in columns:
        keys = list(map(normalise_subject, column))
        rows = [row for row, key in enumerate(keys) if key == normalise_subject(subject)]
        if subject and rows and len(set(keys) - {""}) > 1:
            return sheet.select_rows(rows)
    return sheet


def _follow_columns(
    files: FileIndex, sheet: Conditions, titles: Sequence[str]
) -> tuple[Assignment, str]:
    """Return the assignment that the columns `titles` state, and a description of its origin."""
    assignments = {}
    errors = []
    for title in titles:
        try:
            assignments[title] = assign_by_column(files, sheet, title)
        except ObjdimsError as error:
            errors.append(error)
    if len(set(map(tuple, assignments.values()))) > 1:
        raise ObjdimsError(
            f"{sheet.name}: the columns {listing(assignments)} put the response files in different "
            "orders. Remove all but one."
        )
    if assignments:
        title, assignment = next(iter(assignments.items()))
        return assignment, f"as '{title}' names them"
    # Base names that recur in several directories can still confirm the order of the paths.
    if isinstance(errors[0], AmbiguousFileError) and len(files.paths) == sheet.count:
        order = infer_order(files.paths, sheet)
        cells = sheet.file_columns[titles[0]]
        if all(index in files.find(cell) for index, cell in zip(order, cells, strict=True)):
            return order, f"in an order that '{titles[0]}' confirms"
    raise errors[0]


def _follow_paths(files: FileIndex, sheet: Conditions) -> tuple[Assignment, str]:
    """Return the assignment that the paths state, and a description of its origin."""
    require_volume_count(files.paths, len(files.paths), sheet)
    for title, cells in sheet.file_columns.items():
        # Files that were renamed, as by smoothing, are still in the order of their old names.
        if len(set(cells)) == len(cells) and cells != sorted(cells, key=natural_order):
            raise create_order_error(
                sheet, f"'{title}' lists other files, such as {cells[0]}, and not by number"
            )
    order = infer_order(files.paths, sheet)
    return order, "in the order given" if order == sorted(
        order
    ) else "by the numbers in their paths"


def _is_successor(name: str, previous_name: str) -> bool:
    numbers, previous_numbers = parse_numbers(name), parse_numbers(previous_name)
    if not numbers or mask_numbers(name) != mask_numbers(previous_name):
        return False
    return numbers == (*previous_numbers[:-1], previous_numbers[-1] + 1)


def _describe_assignment(assignment: Assignment, names: Sequence[str], sheet: Conditions) -> str:
    """List each row's file. Long sheets get ranges where both are consecutive."""
    ranges: list[list[tuple[int, str]]] = []
    for row, index in zip(sheet.row_numbers, assignment, strict=True):
        if index is None:
            continue
        if sheet.count > _MAX_ROWS_LISTED_SINGLY and ranges:
            previous_row, previous_name = ranges[-1][-1]
            if row == previous_row + 1 and _is_successor(names[index], previous_name):
                ranges[-1].append((row, names[index]))
                continue
        ranges.append([(row, names[index])])
    entries = []
    for (first_row, first_name), *rest in ranges:
        if rest:
            entries.append(f"rows {first_row} to {rest[-1][0]} are {first_name} to {rest[-1][1]}")
        else:
            entries.append(f"row {first_row} is {first_name}")
    return ", ".join(entries)


def assign_volumes(
    paths: Sequence[Path], sheet: Conditions, read_log: Account
) -> list[Path | None]:
    """Return each row's file, or None for a row that has neither a condition nor a file."""
    files = FileIndex(paths)
    if repeated := [name for name, count in Counter(files.names).items() if count > 1]:
        raise ObjdimsError(f"--responses lists {listing(repeated)} more than once.")
    titles = [title for title, cells in sheet.file_columns.items() if any(map(files.find, cells))]
    if titles:
        assignment, origin = _follow_columns(files, sheet, titles)
    else:
        assignment, origin = _follow_paths(files, sheet)
    description = _describe_assignment(assignment, files.names, sheet)
    read_log.understood.append(f"The rows of {sheet.name} got the files {origin}: {description}.")
    assigned = set(assignment)
    if unused := [name for index, name in enumerate(files.names) if index not in assigned]:
        read_log.notes.append(
            f"{sheet.name} does not name {len(unused):,} response files, which are set aside: "
            f"{listing(unused)}."
        )
    return [None if index is None else paths[index] for index in assignment]
