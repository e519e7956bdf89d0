"""Joining RDMs with images by name."""

import re
from dataclasses import replace

import numpy as np

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import aliases, match_labels
from objdims.core.rdms import Rdms
from objdims.core.stimuli import Stimuli
from objdims.inputs.matching import unmatched_notes
from objdims.stats.rdm import FEWEST_CELLS

FEWEST_CONDITIONS = 8  # With fewer, bootstrap samples often hold too few pairs for a correlation.


def align_rdms(rdms: Rdms, stimuli: Stimuli, where: str, may_drop: bool) -> tuple[Rdms, list[str]]:
    """Conditions renamed to, and ordered as, the objects; or the images, if they name those."""
    files = {image.rpartition("/")[2]: image for image in stimuli.images}
    options = [(stimuli.objects, match_labels(stimuli.objects, rdms.conditions, where))]
    if len(options[0][1]) < len(rdms.conditions):
        options.append((stimuli.images, match_labels(stimuli.images, rdms.conditions, where)))
        if len({aliases(file)[0] for file in files}) == len(stimuli.images):
            by_file = match_labels(list(files), rdms.conditions, where)
            options.append((stimuli.images, {label: files[own] for label, own in by_file.items()}))
    names, found = max(options, key=lambda option: len(option[1]))
    label_of = {name: label for label, name in found.items()}
    spare = [label for label in rdms.conditions if label not in found]
    if not found and all(re.fullmatch(r"[A-Z]?\d+", label) for label in spare):
        raise ObjdimsError(
            f"{where} only numbers its conditions ({listing(spare, 3)}). List their names, one on "
            "each line and in the order of those numbers, and give that file as --rdm-order."
        )
    notes = unmatched_notes([n for n in names if n not in label_of], spare, where, may_drop)
    if spare:
        notes.append(
            f"{where}: {len(spare)} conditions have no images and are ignored: {listing(spare)}."
        )
    kept = tuple(name for name in names if name in label_of)
    require_conditions(len(kept), where, " with images")
    return replace(rdms.select([label_of[name] for name in kept]), conditions=kept), notes


def require_conditions(count: int, where: str, which: str = "") -> None:
    if count < FEWEST_CONDITIONS:
        raise ObjdimsError(
            f"{where} has {count} conditions{which}. At least {FEWEST_CONDITIONS} are needed, for "
            "the bootstrap over conditions."
        )


def comparable(rdms: Rdms, where: str) -> tuple[Rdms, list[str]]:
    """Without subjects who have too few cells for a correlation."""
    counts = (~np.isnan(rdms.values)).sum(1)
    enough, subjects = counts >= FEWEST_CELLS, np.array(rdms.subjects, dtype=object)
    values, fewest = rdms.values[enough], FEWEST_CONDITIONS * (FEWEST_CONDITIONS - 1) // 2
    if (n_cells := (~np.isnan(values)).any(0).sum()) < fewest:
        raise ObjdimsError(
            f"{where} has {n_cells} filled cells, counting subjects with {FEWEST_CELLS} or more; "
            f"at least {fewest} are needed."
        )
    if flat := list(subjects[enough][np.nanmax(values, 1) == np.nanmin(values, 1)]):
        raise ObjdimsError(f"{where}: every cell is the same for subject {listing(flat)}.")
    notes = []
    if not enough.all():
        notes.append(
            f"{where}: set aside subject {listing(subjects[~enough])}: fewer than {FEWEST_CELLS} "
            "filled cells."
        )
    if (least := counts[enough].min()) < values.shape[1]:
        amount = f"{least} to {counts.max()}" if least < counts.max() else least
        notes.append(
            f"{where}: subjects have {amount} of the {values.shape[1]} pairs. Each is compared "
            "on the pairs that they have."
        )
    return replace(rdms, subjects=tuple(subjects[enough]), values=values), notes
