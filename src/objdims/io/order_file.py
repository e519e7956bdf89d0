"""The file that --rdm-order names: a list of conditions, or a table with a column of them."""

import re
from pathlib import Path

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import IMAGE_SUFFIXES
from objdims.core.sheets import WORKBOOK_SUFFIXES, Account
from objdims.io import titles
from objdims.io.grid import read_names, read_rows
from objdims.io.object_column import counts_rows
from objdims.io.rdm_scans import counts_up, numbering

_SUFFIX = r"(names?|labels?|files?|file ?names?|paths?|ids?|order|list)"
_NOUN = r"(objects?|concepts?|items?|images?|img|pictures?|words?|categor(y|ies)|class(es)?)"
_CONDITION = r"(conditions?|conds?|stimulus|stimuli|stims?|rdm)"
_HEADER = re.compile(rf"({_CONDITION}|{_NOUN})? ?{_SUFFIX}|{_CONDITION}")
# A condition may have one of these names too. R writes x or V1, and pandas writes 0.
_POSSIBLE_HEADER = re.compile(rf"{_NOUN}|x|v1|var1|0")


def may_be_header(name: str) -> bool:
    """Return whether a first line is a header, given that the list has one name too many."""
    return titles.says(name, _HEADER, _POSSIBLE_HEADER)


def read_order_file(path: Path, account: Account) -> list[str]:
    """Return the conditions. A first line that can only be a header is set aside."""
    if path.suffix.lower() in (".csv", ".tsv", *WORKBOOK_SUFFIXES):
        names = _read_name_column(path, account)
    else:
        names = read_names(path)
    if len(names) > 1 and _is_header(names[0], names[1:]):
        account.set_aside(path.name, {names.pop(0): "as a header"})
    return names


def _is_header(first: str, others: list[str]) -> bool:
    is_file_name = [name.lower().endswith(IMAGE_SUFFIXES) for name in (first, *others)]
    if all(is_file_name[1:]) and not is_file_name[0]:
        return may_be_header(first)
    return first.startswith("# ") or titles.says(first, _HEADER)


def _read_name_column(path: Path, account: Account) -> list[str]:
    delimiter, numbered_rows = read_rows(path, account)
    rows = [cells for _, cells in numbered_rows]
    if len(rows) == 1:
        return rows[0]
    if delimiter == " " or (delimiter and any(len(cells) == 1 for cells in rows[1:])):
        # One column, whose names may contain spaces or the delimiter.
        lines = read_names(path)
        return [line[1:-1] if line[0] == line[-1] == '"' else line for line in lines]
    width = max(map(len, rows))
    padded_rows = [cells + [""] * (width - len(cells)) for cells in rows]
    columns = [list(column) for column in zip(*padded_rows, strict=True) if any(column)]
    names = _select_name_column(columns, path)
    others = [column[0] or "an untitled column" for column in columns if column is not names]
    account.set_aside(path.name, dict.fromkeys(others, "as columns that are not needed"))
    if "" in names[1:]:
        line = numbered_rows[names.index("", 1)][0]
        raise ObjdimsError(f"{path}, line {line}: the condition's name is empty. Fill it in.")
    # Row numbers that start on the second line show that the first is a header.
    others_show_header = any(
        not column[0].isdecimal() and counts_rows(column) for column in columns if column != names
    )
    return names[1:] if others_show_header or not names[0] else names


def _select_name_column(columns: list[list[str]], path: Path) -> list[str]:
    if len(columns) == 1:
        return columns[0]
    candidates = []
    for column in columns:
        cells = column if column[0].isdecimal() else column[1:]
        if not (all(map(str.isdecimal, cells)) and numbering(cells)):
            if len(set(column[1:])) == len(column) - 1:
                candidates.append(column)
        elif not counts_up(cells):
            raise ObjdimsError(
                f"{path}: the order could be that of its rows, or that of the numbers "
                f"{listing(cells, 3)}. Sort the rows by those numbers, or delete the numbers."
            )
    titled = [column for column in candidates if may_be_header(column[0])]
    exact = [column for column in titled if titles.key(column[0]) == "condition"]
    for choice in (exact, titled, candidates):
        if len(choice) == 1:
            return choice[0]
    raise ObjdimsError(
        f"{path} has the columns {listing(column[0] for column in columns)}, and exactly one must "
        "name each condition once. Call that one 'condition', or delete the others."
    )
