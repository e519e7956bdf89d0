"""Joining the labels of observations with images or objects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from objdims.core.arrays import Ints
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import aliases, listing_with_nearest, match_labels, natural_order
from objdims.core.nesting import MIN_OBJECT_COUNT
from objdims.core.sheets import Account
from objdims.core.stimuli import Stimuli
from objdims.inputs.matching import unmatched_notes
from objdims.io.conditions import IMAGE, OBJECT, Conditions


def _to_images(labels: Sequence[str], images: Sequence[str], where: str) -> dict[str, str]:
    """Either side may have folders in front that the other lacks."""
    found, depth = dict[str, str](), max(image.count("/") for image in images) + 1
    for count in range(depth, 0, -1):
        tails = {"/".join(image.split("/")[-count:]): image for image in images}
        if len(found) < len(labels) and len({aliases(own)[0] for own in tails}) == len(images):
            short = {label: "/".join(label.split("/")[-count:]) for label in labels}
            matched = match_labels(list(tails), short.values(), where)
            if len(matched) > len(found) and len(set(short.values())) == len(labels):
                found = {label: tails[matched[s]] for label, s in short.items() if s in matched}
    return found


def _with_paths(sheet: Conditions) -> Conditions:
    """An image's file may be named in one column, and its folder in another."""
    paths = {
        f"{folder}/{title}": [
            file and f"{own}/{file}" for own, file in zip(cells, files, strict=True)
        ]
        for title, files in sheet.shown.items()
        for folder, cells in sheet.shown.items()
        if sheet.roles[title] == IMAGE != sheet.roles[folder]
    }
    return replace(sheet, shown=sheet.shown | paths)


def _best_column(sheet: Conditions, stimuli: Stimuli) -> tuple[str, dict[str, str], bool]:
    """The column that tells most stimuli apart, its labels' names, and whether those are images."""
    options = []
    for title, cells in sheet.shown.items():
        labels = list(filter(None, dict.fromkeys(cells)))
        options.append((title, _to_images(labels, stimuli.images, sheet.name), True))
        if len(options[-1][1]) < len(labels):
            options.append((title, match_labels(stimuli.objects, labels, sheet.name), False))
    title, found, are_images = max(options, key=lambda option: len(option[1]))
    if not found:
        labels = list(filter(None, dict.fromkeys(sheet.shown[title])))
        raise ObjdimsError(
            f"{sheet.name} names none of the images or objects: '{title}' has "
            f"{listing_with_nearest(labels, stimuli.images, 3)}. Name each image by its file, such "
            f"as {stimuli.images[0]}."
        )
    named = [found.get(cell) for cell in sheet.shown[title]]
    for other, theirs, level in options:
        is_rival = level == are_images and len(theirs) == len(found)
        if is_rival and named != [theirs.get(cell) for cell in sheet.shown[other]]:
            raise _ambiguous(sheet, [title, other])
    return title, found, are_images


def _ambiguous(sheet: Conditions, titles: Sequence[str]) -> ObjdimsError:
    shown = " or ".join(f"'{title}'" for title in titles)
    return ObjdimsError(
        f"{sheet.name}: the conditions could be in {shown}. Name the one with --condition-column."
    )


def _only_column(sheet: Conditions) -> str:
    """Where several say the same, the one that model RDMs are most likely to be labelled by."""
    first, *others = reversed(sheet.shown)
    for title in others:
        sides = sheet.shown[first], sheet.shown[title]
        if len({len(set(zip(*sides, strict=True))), *(len(set(own)) for own in sides)}) > 1:
            raise _ambiguous(sheet, list(sheet.shown))
    return first


def match_conditions(
    sheets: Sequence[Conditions], stimuli: Stimuli | None, may_drop: bool, account: Account
) -> tuple[tuple[str, ...], list[Ints]]:
    """The conditions, and each sheet's observations as their numbers, or -1 for none."""
    named, spare, levels, spelling = [], list[str](), set(), dict[str, str]()
    for sheet in sheets:
        if stimuli:
            title, found, are_images = _best_column(sheet := _with_paths(sheet), stimuli)
            levels.add(are_images)
        else:
            labels = filter(None, sheet.shown[title := _only_column(sheet)])
            found = {
                own: spelling.setdefault(aliases(own)[0], own) for own in dict.fromkeys(labels)
            }
        cells = sheet.shown[title]
        named.append([found.get(cell) for cell in cells])
        spare += [cell for cell in dict.fromkeys(cells) if cell and cell not in found]
        account.understood.append(f"{sheet.name}: {len(found):,} conditions, in '{title}'.")
        if empty := cells.count(""):
            account.notes.append(f"{sheet.name}: set aside {empty:,} rows with no '{title}'.")
    if len(levels) > 1:
        raise ObjdimsError("Some conditions name images and others objects. Use one kind in all.")
    seen, where = (
        {name for own in named for name in own if name},
        listing(sorted({s.name for s in sheets})),
    )
    every = (stimuli.images if True in levels else stimuli.objects) if stimuli else ()
    account.notes += unmatched_notes([n for n in every if n not in seen], spare, where, may_drop)
    if spare := list(dict.fromkeys(spare)):
        account.notes.append(
            f"{where}: {len(spare)} conditions have no images and are ignored: {listing(spare)}."
        )
    conditions = tuple(n for n in every if n in seen) or tuple(sorted(seen, key=natural_order))
    number: dict[str | None, int] = {name: index for index, name in enumerate(conditions)}
    return conditions, [np.array([number.get(name, -1) for name in own]) for own in named]


def find_owners(
    conditions: Sequence[str],
    stimuli: Stimuli | None,
    sheets: Sequence[tuple[Conditions, Ints]],
    account: Account,
) -> Ints:
    """Images of one object stay together, whether their names or a sheet's column says so."""
    alone = np.arange(len(conditions))
    if not stimuli or not set(conditions) <= set(stimuli.images):
        return alone
    object_of = dict(zip(stimuli.images, stimuli.image_objects, strict=True))
    links = {(row, f"file {object_of[name]}") for row, name in enumerate(conditions)}
    for sheet, rows in sheets:
        for title in (title for title, role in sheet.roles.items() if role == OBJECT):
            pairs = zip(rows.tolist(), sheet.shown[title], strict=True)
            links |= {(row, f"sheet {name}") for row, name in pairs if name and row >= 0}
    rows, names = map(np.array, zip(*sorted(links), strict=True))
    member = scipy.sparse.csr_array((np.ones(len(rows)), (rows, np.unique_inverse(names)[1])))
    owners = scipy.sparse.csgraph.connected_components(member @ member.T)[1]
    sizes = Counter(owners.tolist())
    if len(sizes) == len(conditions):
        return alone
    if len(sizes) >= MIN_OBJECT_COUNT:
        return owners
    account.notes.append(
        f"The images show {len(sizes)} objects, and testing over objects takes {MIN_OBJECT_COUNT}. "
        "So single images are held out and shuffled, and claims concern these objects only."
    )
    return alone
