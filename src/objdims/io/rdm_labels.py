"""Variables that give each participant's RDM its own list of conditions."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from objdims.core.errors import ObjdimsError, listing
from objdims.io.rdm_scans import Scan, as_numbers, condensed, fits
from objdims.io.rdm_tags import role_of, words

type Labels = list[str] | list[Labels]  # One list of conditions, or nested lists of such lists.

_LABEL_WORD = re.compile(
    r"(label|condition|cond|name|object|item|image|img|picture|stim|file|filename|word)s?"
    r"|stimuli|stimulus|order|list"
)
_MIN_CONDITIONS = 4


class Stack(NamedTuple):
    """The RDMs of one variable, in row-major order of the axes that index them."""

    shape: tuple[int, ...]
    scans: list[Scan]


class LabelVariable(NamedTuple):
    name: str
    labels: Labels


def convert_to_strings(items: Iterable[Any]) -> list[str] | None:
    """Return names and numbers as text, or None if any item is something else."""
    strings = []
    for item in items:
        if isinstance(item, bytes):
            strings.append(item.decode(errors="replace").strip())
        elif isinstance(item, str):
            strings.append(item.strip())
        elif isinstance(item, int | float | np.number):
            strings.append(f"{item:.10g}")
        else:
            return None
    return strings


def _is_label_name(name: str) -> bool:
    """Return whether a variable's name suggests a list of conditions."""
    field = name.rpartition("/")[2]
    return not role_of(field) and any(map(_LABEL_WORD.fullmatch, words(field)))


def match_label_variables(
    content: Mapping[str, Any],
    array_names: Iterable[str],
    shapes: Collection[tuple[int, ...]],
    where: object,
) -> dict[str, LabelVariable]:
    """Return the label variable of each array that does not use the file's common labels.

    Labels belong to an array by name, as stimuli_anna does to rdmutv_anna, or by position, as a
    list of labels for each element of a struct array or cell array does. `shapes` are those of
    the file's matrices.
    """
    candidates = [
        LabelVariable(name, labels)
        for name, value in content.items()
        if _is_label_name(name) and (labels := _parse_labels(value, name))
        if _fits_any_shape(labels, shapes)
    ]
    matches = {}
    for name in array_names:
        scores = {variable.name: _score_match(variable, name) for variable in candidates}
        if name in scores or not (best_score := max(scores.values(), default=0)):
            continue
        matches[name] = [variable for variable in candidates if scores[variable.name] == best_score]
    chosen = {name: variables[0] for name, variables in matches.items()}
    has_nested = any(_is_nested(variable.labels) for variable in chosen.values())
    if not has_nested and len({variable.name for variable in chosen.values()}) < 2:
        return {}
    for name, variables in matches.items():
        if any(variable.labels != variables[0].labels for variable in variables):
            raise ObjdimsError(
                f"{where}: each of {listing(variable.name for variable in variables)} could name "
                f"the conditions of {name}. Keep one."
            )
    return chosen


def _parse_labels(value: Any, name: str) -> Labels | None:
    if isinstance(value, np.ndarray):
        if value.size > 10**5 or (value.ndim > 1 and value.dtype.kind not in "US"):
            return None
        value = value.tolist()
    if not isinstance(value, list) or not value:
        return None
    if strings := convert_to_strings(value):
        if isinstance(value[0], str | bytes):
            return strings
        # A numeric "order" may be that of presentation, and fractions are measurements.
        is_identifier = all(map(str.isdecimal, strings)) and len(set(strings)) == len(strings)
        return strings if is_identifier and "order" not in words(name) else None
    nested = [labels for item in value if (labels := _parse_labels(item, name))]
    return nested if len(nested) == len(value) else None


def _is_nested(labels: Labels) -> bool:
    return isinstance(labels[0], list)


def list_label_sets(labels: Any) -> list[list[str]]:
    """Return the innermost lists of `labels`, in row-major order."""
    if not _is_nested(labels):
        return [labels]
    return [label_set for item in labels for label_set in list_label_sets(item)]


def _fits_any_shape(labels: Labels, shapes: Collection[tuple[int, ...]]) -> bool:
    """Return whether a list in `labels`, or their first column, could name an RDM's conditions."""
    rows = list_label_sets(labels)
    return any(
        len(set(names)) == len(names) >= _MIN_CONDITIONS and fits(shape, len(names))
        for names in (*rows, [row[0] for row in rows])
        for shape in shapes
    )


def _get_owner_words(name: str) -> tuple[str, ...]:
    return tuple(word for word in words(name) if not _LABEL_WORD.fullmatch(word))


def _score_match(variable: LabelVariable, array_name: str) -> int:
    """Return how specifically the variable's name refers to the array; 0 if it does not."""
    owner = _get_owner_words(variable.name)
    if not owner and _is_nested(variable.labels):
        return 1
    if owner and f" {' '.join(owner)} " in f" {' '.join(words(array_name))} ":
        return 1 + len(owner)
    return 0


def build_stack(value: Any, condition_count: int, where: object) -> Stack:
    """Split an array or nested lists of RDMs with the same conditions into single RDMs."""
    values, diagonals = condensed(as_numbers(value, where), condition_count, where)
    indices = np.ndindex(diagonals.shape)
    scans = [Scan(values[index], diagonal=float(diagonals[index])) for index in indices]
    return Stack(diagonals.shape, scans)


def build_labelled_stack(value: Any, labels: Any, where: object) -> Stack:
    """Split RDMs into single ones, each with its own list from the nested `labels`."""
    if not _is_nested(labels):
        stack = build_stack(value, len(labels), where)
        return Stack(stack.shape, [replace(scan, labels=labels) for scan in stack.scans])
    if isinstance(value, list) and len(value) == len(labels):
        parts = value
    else:
        array = as_numbers(value, where)
        if len({len(row) for row in labels}) == 1 and array.shape.count(len(labels)) != 1:
            labels = [list(column) for column in zip(*labels, strict=True)]  # A column for each.
        if array.shape.count(len(labels)) != 1:
            raise ObjdimsError(
                f"{where} has shape {array.shape}, and no single axis fits its lists of "
                "conditions. Save a cell array of RDMs beside a cell array of their labels."
            )
        parts = list(np.moveaxis(array, array.shape.index(len(labels)), 0))
    stacks = [build_labelled_stack(*pair, where) for pair in zip(parts, labels, strict=True)]
    if len({stack.shape for stack in stacks}) > 1:
        raise ObjdimsError(f"{where} holds different numbers of RDMs for its lists of conditions.")
    scans = [scan for stack in stacks for scan in stack.scans]
    return Stack((len(stacks), *stacks[0].shape), scans)
