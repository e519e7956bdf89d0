"""Keeping copies of an image from standing on both sides of a split."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from objdims.core.errors import ObjdimsError, listing
from objdims.core.stimuli import Stimuli
from objdims.inputs.found import FoundSet
from objdims.io.pixels import Miniature
from objdims.stats.likeness import alike_pairs


def _alike(miniatures: Sequence[Miniature]) -> list[list[int]]:
    pixels, aspects = (np.array(part) for part in zip(*miniatures, strict=True))
    return alike_pairs(pixels, aspects).tolist()


def suspected(miniatures: Sequence[Miniature]) -> tuple[list[list[int]], set[int], int]:
    """Pairs of rows that may be copies; the rows of graded series; and the most look-alikes that
    a copy has. Keeping a whole series apart would leave little to work with."""
    pairs, most = _alike(miniatures), int(np.clip(len(miniatures) // 8, 1, 9))
    counts = Counter(row for pair in pairs for row in pair)
    series = {row for row, count in counts.items() if count > most}
    return [pair for pair in pairs if not set(pair) <= series], series, most


def _shown(pairs: Sequence[tuple[str, str]]) -> str:
    return listing((f"{copy} ~ {original}" for copy, original in pairs), 50)


def without_copies(stimuli: Stimuli, digests: Mapping[str, str]) -> tuple[Stimuli, list[str]]:
    """A copy would stand on both sides of a split. Within an object it is dropped."""
    same: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for image, name in zip(stimuli.images, stimuli.image_objects, strict=True):
        same[digests[image]].append((image, name))
    across = [group for group in same.values() if len({name for _, name in group}) > 1]
    if across:
        shown = listing(" = ".join(image for image, _ in group) for group in across)
        raise ObjdimsError(f"The same image stands under two objects: {shown}. Remove one.")
    copies = {image: group[0][0] for group in same.values() for image, _ in group[1:]}
    if not copies:
        return stimuli, []
    shown = listing(f"{copy} = {original}" for copy, original in copies.items())
    return stimuli.without(copies), [f"Copies of other images are left out: {shown}."]


def with_twins(stimuli: Stimuli, found: FoundSet) -> tuple[Stimuli, list[str]]:
    stimuli, notes = without_copies(stimuli, found.digests)
    if found.miniatures:
        pairs, series, most = suspected([found.miniatures[image] for image in stimuli.images])
        twins = [(stimuli.images[b], stimuli.images[a]) for a, b in pairs]
        stimuli = replace(stimuli, twins=tuple(twins))
        if series:
            notes.append(
                f"These images each look like more than {most} others, and count as a series of "
                f"distinct stimuli: {listing(stimuli.images[row] for row in sorted(series))}."
            )
    if stimuli.twins:
        notes.append(
            "These images may be copies, so neither trains a fold that tests the other: "
            f"{_shown(stimuli.twins)}."
        )
    return stimuli, notes


def copies_of_training(name: str, test: FoundSet, train: FoundSet) -> tuple[set[str], list[str]]:
    """The test images to leave out, and a note about them."""
    trained = {digest: image for image, digest in train.digests.items()}
    if shared := listing(f"{i} = {trained[d]}" for i, d in test.digests.items() if d in trained):
        raise ObjdimsError(f"Test set {name} holds training images: {shared}. Remove them.")
    if not (test.miniatures and train.miniatures):
        return set(), []
    names = [*train.miniatures, *test.miniatures]
    pairs = _alike([*train.miniatures.values(), *test.miniatures.values()])
    twins = [(names[b], names[a]) for a, b in pairs if a < len(train.miniatures) <= b]
    left_out, shown = {copy for copy, _ in twins}, _shown(twins)
    if len(left_out) == len(test.images):
        raise ObjdimsError(f"Test set {name} holds only copies of training images: {shown}.")
    note = f"These images may be copies of training images, and are left out of test set {name}"
    return left_out, [f"{note}: {shown}."] * bool(left_out)
