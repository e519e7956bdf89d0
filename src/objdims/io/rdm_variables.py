"""RDMs among named variables: .mat, .npz and HDF5, including those of the RSA toolboxes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import name_key
from objdims.io.matlab import require_decoded
from objdims.io.rdm_columns import tag_rows
from objdims.io.rdm_kind import DISSIMILARITY
from objdims.io.rdm_labels import (
    LabelVariable,
    Stack,
    build_labelled_stack,
    build_stack,
    convert_to_strings,
    list_label_sets,
    match_label_variables,
)
from objdims.io.rdm_order import Order, unlabelled
from objdims.io.rdm_scans import Reading, Scan, conditions_for, counts_up, fits
from objdims.io.rdm_tags import Tags, is_tagged, role_of, summaries_among, tag_names, words
from objdims.io.variables import load_variables

SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5")
_LABEL_WORDS = {"labels", "conditions", "conds", "names", "objects"}
_KIND_VARIABLES = ("kind", "measure")
_MEADOWS_PREFIX = "rdmutv_"  # Followed by the participant's name.
Lists = Mapping[str, list[str]]


def read_variables(path: Path, order: Order) -> Reading:
    content = load_variables(path)
    require_decoded({name: value for name, value in content.items() if _is_needed(name)}, path)
    lists = {name: own for name, value in content.items() if (own := _as_list(value))}
    structs = _toolbox_structs(content)
    reserved = (*structs, "rdm_descriptors/", "pattern_descriptors/", "descriptors/")
    arrays = {n: v for n, v in content.items() if _is_numbers(v) and not n.startswith(reserved)}
    matrices = arrays | {f"{start}RDM": content[f"{start}RDM"] for start in structs}
    if not (shapes := {np.shape(leaf) for leaf in _flattened(list(matrices.values()))}):
        raise ObjdimsError(f"{path} holds no RDMs. It has {listing(content) or 'nothing'}.")
    if matches := match_label_variables(content, matrices, shapes, path):
        used = {variable.name for variable in matches.values()}
        stacks = _build_labelled_stacks(matrices, matches, lists, path)
    else:
        source = _label_list(lists, shapes, order.names, path)
        used = {source} if source else set()
        labels = lists[source] if source else None
        if not (names := labels or order.select_names(shapes, path)):
            pickled = [name for name in _LABEL_WORDS if content.get(name, "") is None]
            raise unlabelled(path, f" (its {listing(pickled)} are pickled)" * bool(pickled))
        stacks = _build_stacks(matrices, len(names), labels, path, matrices.keys() - arrays.keys())
    scans: list[Scan] = []
    for start in (start for start in structs if f"{start}RDM" in stacks):
        scans += _from_struct(stacks.pop(f"{start}RDM"), lists.get(f"{start}name", []), path)
        used |= {f"{start}RDM", f"{start}name"}
    described = {n: own for n, own in lists.items() if n not in used and not n.startswith(structs)}
    kind_variables = [name for name in _KIND_VARIABLES if name in lists]
    stated_kind = [lists[name][0] for name in kind_variables]
    for (name, stack), outer in zip(stacks.items(), _named(stacks, path), strict=True):
        tags, describing = _axes(stack.shape, described, _where(path, name))
        used |= {name, *describing, *kind_variables}
        title = " ".join([name, *stated_kind])
        for scan, inner in zip(stack.scans, tags, strict=True):
            scans.append(replace(scan, tags=inner.within(outer), title=title))
    read = listing(name for name in content if name and name in used)
    layout = f"the variables {read}" if read else "an array"
    unused = [name for name in content if name not in used]
    count = conditions_for(len(scans[0].values))
    aside = f"{listing(unused)}: neither symmetric RDMs of {count} conditions nor their labels"
    return Reading(scans, layout, [aside] * bool(unused))


def _is_needed(name: str) -> bool:
    """Return whether the RDMs could be misread without this variable."""
    field = _last(name)
    return bool(role_of(field)) or not {*_LABEL_WORDS, "stimuli"}.isdisjoint(words(field))


def _toolbox_structs(content: Mapping[str, Any]) -> tuple[str, ...]:
    """Structs in which only the field `name` says whose each RDM is."""
    starts = [name.removesuffix("RDM") for name in content if name.endswith("/RDM")]
    return tuple(
        start
        for start in starts
        if f"{start}name" in content
        and not any(role_of(_last(name)) for name in content if name.startswith(start))
    )


def _flattened(nested: Any) -> list[Any]:
    if not isinstance(nested, list):
        return [nested]
    return [leaf for item in nested for leaf in _flattened(item)]


def _is_numbers(value: Any) -> bool:
    if isinstance(value, list):
        filled = [leaf for leaf in _flattened(value) if not _is_empty_array(leaf)]
        return bool(filled) and all(map(_is_numbers, filled))
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 2


def _is_empty_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.size


def _fill_empty_cells(value: Any) -> Any:
    """Replace each empty cell of a cell array, such as a subject's missing region, with NaN."""
    shape = max(map(np.shape, _flattened(value)), key=np.prod)

    def fill(item: Any) -> Any:
        if isinstance(item, list):
            return [fill(member) for member in item]
        return np.full(shape, np.nan) if _is_empty_array(item) else item

    return fill(value)


def _as_list(value: Any) -> list[str] | None:
    """A variable's items as text, if it is a plain list of names or numbers."""
    if isinstance(value, np.ndarray):
        value = value.ravel().tolist() if value.squeeze().ndim < 2 and value.size < 10**5 else None
    return convert_to_strings(_flattened(value))


def _last(name: str) -> str:
    return name.rpartition("/")[2]


def _label_list(
    lists: Lists, shapes: set[tuple[int, ...]], order: Sequence[str] | None, path: Path
) -> str | None:
    """The variable that names the conditions."""
    called = [name for name in lists if _last(name).lower() in _LABEL_WORDS]
    fitting = [
        name
        for name, own in lists.items()
        if len(own) > (3 if name in called else 7)
        and any(fits(shape, len(own)) for shape in shapes)
        and len(set(own)) == len(own)
        and not role_of(_last(name))
        and name != "pattern_descriptors/index"
        and not name.startswith("rdm_descriptors/")
        and (name in called or "pattern_desc" in name or not re.fullmatch(r"[-\d.e]+", own[0]))
    ]
    if len(fitting) > 1 and order:
        keys = set(map(name_key, order))
        return next((name for name in fitting if set(map(name_key, lists[name])) == keys), None)
    fitting = [name for name in fitting if name in called] or fitting
    if len({tuple(lists[name]) for name in fitting}) > 1:
        raise ObjdimsError(
            f"{path}: each of {listing(fitting)} could name the conditions. List the names that "
            "you mean, in the matrix's order, with --rdm-order."
        )
    # Labels that do not fit get their message later.
    return next(iter(fitting or [name for name in called if not order and "/" not in name]), None)


def _from_struct(stack: Stack, names: list[str], path: Path) -> Iterator[Scan]:
    """The RSA toolbox names each RDM "region | subject | session"."""
    if not names or len(stack.scans) % len(names):
        names = [""] * len(stack.scans)
    parts = [[*re.split(r"\s*\|\s*", name, maxsplit=2), "", ""][:3] for name in names]
    regions, subjects, sessions = zip(*parts, strict=True)
    first = [Tags(region=region) for region in regions]
    second = [Tags(subject=subject) for subject in subjects]
    if len(set(subjects)) > 1:
        second = tag_names(subjects, "subject", path)
    elif len(set(regions)) > 1 and not any(subjects):
        first = tag_names(regions, "region", path)
    third = tag_names(sessions, "subject", path)
    for position, scan in enumerate(stack.scans):
        index = position * len(names) // len(stack.scans)
        tags = second[index].within(first[index])
        if tags.subject:  # Its place in the struct tells a scan from the subject's others.
            tags = Tags(session=str(index + 1), time=third[index].time).within(tags)
        yield replace(scan, tags=tags, title=DISSIMILARITY)


def _build_stacks(
    arrays: Mapping[str, Any], count: int, labels: list[str] | None, path: Path, required: set[str]
) -> dict[str, Stack]:
    """Return the arrays that are RDMs of `count` conditions. If none is, the largest says why.

    The `required` variables are fields of toolbox structs, whose elements may differ in layout.
    """
    stacks, errors = {}, {}
    for name, value in arrays.items():
        where = _where(path, name)
        try:
            if name in required:
                elements = [build_stack(leaf, count, where) for leaf in _flattened(value)]
                scans = [scan for element in elements for scan in element.scans]
                shape: tuple[int, ...] = (len(scans),)
            else:
                shape, scans = build_stack(_fill_empty_cells(value), count, where)
        except ObjdimsError as error:
            if name in required:
                raise
            errors[name] = error
        else:
            stacks[name] = Stack(shape, [replace(scan, labels=labels) for scan in scans])
    if not stacks:
        raise errors[max(errors, key=lambda name: sum(map(np.size, _flattened(arrays[name]))))]
    varying = {name: stack for name, stack in stacks.items() if name in required or _varies(stack)}
    return varying or stacks


def _varies(stack: Stack) -> bool:
    """Return whether the values differ at all. Those of a mask do not."""
    first = stack.scans[0].values[0]
    return any((scan.values != first).any() for scan in stack.scans)


def _build_labelled_stacks(
    arrays: Mapping[str, Any], matches: Mapping[str, LabelVariable], lists: Lists, path: Path
) -> dict[str, Stack]:
    """Return the arrays that are RDMs, each with the labels of its own variable in `matches`."""
    stacks, errors = {}, {}
    for name, variable in matches.items():
        where = f"{_where(path, name)}, labelled by {variable.name},"
        try:
            stacks[name] = build_labelled_stack(arrays[name], variable.labels, where)
        except ObjdimsError as error:
            errors[variable.name] = error
    used = {matches[name].name for name in stacks}
    for label_name, label_error in errors.items():
        if label_name not in used:
            raise label_error
    label_sets = {
        tuple(names) for match in matches.values() for names in list_label_sets(match.labels)
    }
    for name in lists.keys() & _LABEL_WORDS - used:
        if label_sets != {tuple(lists[name])} and set(lists[name]) in map(set, label_sets):
            raise ObjdimsError(
                f"{path}: the conditions could be in the order of {name}, or in that of "
                f"{listing(sorted(used))}. Keep only the labels that give each RDM's order."
            )
    summaries = summaries_among(list(arrays))
    for name in (name for name in arrays if name not in matches and name not in used):
        shapes = set(map(np.shape, _flattened(arrays[name])))
        fitting = [names for names in label_sets if any(fits(own, len(names)) for own in shapes)]
        if fitting and len(label_sets) == 1:
            with suppress(ObjdimsError):  # It is no RDM, and is named as set aside.
                stacks[name] = build_labelled_stack(arrays[name], list(fitting[0]), path)
        elif fitting and (name not in summaries or name.endswith("/RDM")):
            raise ObjdimsError(
                f"{path}: {name} has no list of conditions that fits it, and those in "
                f"{listing(sorted(used))} differ. Give it a list of its own, or remove it."
            )
    untagged = [name for name in stacks if not is_tagged(name) and _MEADOWS_PREFIX not in name]
    if len(label_sets) > 1 and len({matches[name].name for name in untagged}) > 1:
        raise ObjdimsError(
            f"{path}: {listing(untagged)} each have their own conditions, and could be subjects "
            "or regions. Put sub1, sub2 or roi1, roi2 in the names of the RDMs and their labels."
        )
    return stacks


def _where(path: Path, name: str) -> str:
    return f"{path} ({name})" if name else str(path)


def _named(stacks: Mapping[str, Stack], path: Path) -> list[Tags]:
    """Several variables are several regions, unless their names say otherwise."""
    if all(name.startswith(_MEADOWS_PREFIX) for name in stacks):
        return [Tags(subject=name.removeprefix(_MEADOWS_PREFIX)) for name in stacks]
    parents = {name.rpartition("/")[0] for name in stacks}
    titles = [_last(name) if len(parents) == 1 else name.replace("/", " ") for name in stacks]
    return tag_names(titles, "region", path) if titles else []


def _axes(shape: tuple[int, ...], lists: Lists, where: object) -> tuple[list[Tags], list[str]]:
    """Tags for each RDM of a stack, from the variables that describe its axes."""
    about = {
        name: own
        for name, own in lists.items()
        if role_of(_last(name)) or (name.startswith("rdm_descriptors/") and not counts_up(own))
    }
    tags, used, unnamed = [Tags()], [], 0
    for size in shape or (1,):
        names = {_last(name): name for name, own in about.items() if len(own) == size}
        columns = {title: about[name] for title, name in names.items()}
        along, titles = tag_rows(columns, size, where, named=True)
        tags = [own.within(outer) for outer in tags for own in along]
        used += [names[title] for title in titles]
        unnamed += size > 1 and not titles
    listed = [n for n, own in about.items() if role_of(_last(n)) == "subject" and len(own) > 1]
    if unnamed > 1 or len(set(used)) < len(used) or (unnamed and listed):
        raise ObjdimsError(
            f"{where} holds {' x '.join(map(str, shape))} RDMs, and it is not clear which are "
            "subjects. Save them in a .mat or .npz beside variables called subjects, sessions, "
            "regions or times, each as long as its own axis and no other."
        )
    return tags, used
