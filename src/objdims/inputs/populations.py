"""Files of responses, split into one population for each subject and region."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from objdims.config.recordings import Recorded
from objdims.core.arrays import Ints
from objdims.core.errors import ObjdimsError, Problems, listing
from objdims.core.names import natural_order
from objdims.core.recordings import Population, Recordings, Texts
from objdims.core.sheets import Account
from objdims.core.stimuli import Stimuli
from objdims.inputs.condition_matching import find_owners, match_conditions
from objdims.inputs.recording_names import Pairing, pair_files
from objdims.inputs.volume_rows import assign_volumes, select_subject_rows
from objdims.io.conditions import Conditions, read_conditions
from objdims.io.file_columns import get_volume_name
from objdims.io.nifti import is_nifti
from objdims.io.response_volumes import read_volumes
from objdims.io.responses import Responses, read_array


@dataclass(frozen=True)
class RecordingFile:
    path: Path
    region: str
    subject: str  # If the file's name or folder has one.
    responses: Responses
    conditions: Conditions


def _read_pairing(
    pairing: Pairing, sheet: Conditions, keys: Recorded, read_log: Account
) -> list[RecordingFile]:
    """Read one recording, and return it once for each of its masks."""
    path = pairing.responses[0]
    if is_nifti(path):
        row_paths: Sequence[Path | None] = pairing.responses
        if len(pairing.responses) > 1:
            sheet = select_subject_rows(sheet, pairing.subject)
            row_paths = assign_volumes(pairing.responses, sheet, read_log)
        regions = read_volumes(row_paths, pairing.masks, sheet, read_log)
    elif any(pairing.masks):
        raise ObjdimsError(f"--mask takes voxels from NIfTI files, and {path} is none.")
    else:
        how = keys.responses_variable, keys.targets, keys.axes, keys.times
        regions = [read_array(path, sheet, read_log, *how)]
    if keys.times and regions[0].times is None:
        raise ObjdimsError(f"--times: {path} has no axis of time.")
    return [
        RecordingFile(path, region, pairing.subject, responses, sheet)
        for region, responses in zip(pairing.regions, regions, strict=True)
    ]


def _note_unused_rows(sheet: Conditions, files: Sequence[RecordingFile], read_log: Account) -> None:
    """Account for the rows of subjects without files, in a sheet that several subjects share."""
    # A subject's rows keep the read log of the sheet that they were selected from.
    subsets = [file.conditions for file in files if file.conditions.account is sheet.account]
    used_rows = {row for subset in subsets for row in subset.row_numbers}
    if subsets and (unused_count := sheet.count - len(used_rows)):
        read_log.notes.append(
            f"{sheet.name}: set aside {unused_count:,} rows of subjects without response files."
        )


def read_recordings(keys: Recorded, account: Account, problems: Problems) -> list[RecordingFile]:
    volume_names = {get_volume_name(path.name) for path in keys.responses if is_nifti(path)}

    @cache
    def read_sheet(path: Path) -> Conditions:
        return read_conditions(path, keys.condition_column, keys.run_column, volume_names)

    files = list[RecordingFile]()
    sheets = dict[Path, Conditions]()
    for pairing in pair_files(keys, lambda path: read_sheet(path).count):
        with problems.catching():
            read_log = Account()
            if (path := pairing.conditions) not in sheets:
                sheets[path] = read_sheet(path)
                read_log.understood += sheets[path].account.understood
                if path not in pairing.responses:
                    read_log.notes += sheets[path].account.notes
            files += _read_pairing(pairing, sheets[path], keys, read_log)
            prefix = f"{pairing.subject}: " if pairing.subject else ""
            account.understood += [prefix + line for line in read_log.understood]
            account.notes += [prefix + line for line in read_log.notes]
    for sheet in sheets.values():
        _note_unused_rows(sheet, files, account)
    return files


def _by_subject(file: RecordingFile, conditions: Ints) -> Iterator[Population]:
    sheet, responses = file.conditions, file.responses
    n_repeats, n_targets = responses.source.shape[1:3]
    subjects = np.array(sheet.subjects or [file.subject or "1"] * sheet.count)
    for subject in sorted(set(subjects[conditions >= 0].tolist()), key=natural_order):
        rows = np.flatnonzero((subjects == subject) & (conditions >= 0))
        runs = None
        if sheet.runs:  # In natural order, so that 1 and 01 fall into the same group of runs.
            labels = [sheet.runs[row] for row in rows]
            runs = pd.Index(sorted(set(labels), key=natural_order)).get_indexer(pd.Index(labels))
            runs = runs.repeat(n_repeats)
        # With an axis of repeats, a row stands for several trials and cannot time them.
        onsets = None if sheet.onsets is None or n_repeats > 1 else sheet.onsets[rows]
        yield Population(
            file.region,
            subject,
            responses.source,
            np.add.outer(rows * n_repeats, np.arange(n_repeats)).ravel(),
            conditions[rows].repeat(n_repeats),
            runs,
            np.arange(n_targets),
            responses.targets,
            responses.times,
            responses.space,
            responses.voxels,
            onsets,
        )


def _alive(whole: Population, where: str, account: Account) -> Population:
    """Without targets that never change, and observations that are all NaN."""
    filled, is_empty, is_constant = np.zeros(len(whole.observations), bool), [], []
    for block in whole.blocks():
        low, high = np.fmin.reduce(block), np.fmax.reduce(block)
        if np.isinf(low).any() or np.isinf(high).any():
            raise ObjdimsError(f"{where} holds infinite values. Make them NaN.")
        is_empty.append(np.isnan(low).all(1))
        is_constant.append(~(high > low).any(1) & ~is_empty[-1])
        filled |= ~np.isnan(block).all((1, 2))
    dead = {"are all NaN": np.concatenate(is_empty), "never change": np.concatenate(is_constant)}
    for why, own in dead.items():
        if own.any():
            account.notes.append(
                f"{where}: set aside {own.sum():,} of {len(own):,} targets, which {why}: "
                f"{listing(whole.targets[own][:6])}{', ...' * bool(own.sum() > 6)}."
            )
    if (lost := np.logical_or(*dead.values())).all():
        raise ObjdimsError(f"{where} has no target whose responses differ between observations.")
    if not filled.all():
        account.notes.append(f"{where}: set aside {(~filled).sum():,} observations, all NaN.")
    return whole.with_targets(~lost).with_observations(filled)


def _by_region(whole: Population, labels: Texts | None) -> Iterator[Population]:
    if labels is None or len(set(labels)) == 1:
        yield whole
        return
    for label in dict.fromkeys((own := labels[whole.columns]).tolist()):
        yield replace(whole.with_targets(own == label), region=f"{whole.region}-{label}")


def _require_alike(populations: Sequence[Population]) -> None:
    counts = Counter(f"{own.region} of subject {own.subject}" for own in populations)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise ObjdimsError(f"Two files or masks hold {listing(twice)}. Rename one.")
    first = {own.region: own for own in reversed(populations)}
    for own in populations:
        times = [
            np.zeros(0) if one.times is None else one.times for one in (first[own.region], own)
        ]
        if len(times[0]) != len(times[1]) or not np.allclose(times[0], times[1], atol=1e-6):
            shown = [f"{len(t)} from {t[0]:g} to {t[-1]:g}" if len(t) else "none" for t in times]
            raise ObjdimsError(
                f"The subjects of {own.region} have different time bins: "
                f"{first[own.region].subject} has {shown[0]}, and {own.subject} has {shown[1]}."
            )


def join_recordings(
    files: Sequence[RecordingFile], stimuli: Stimuli | None, may_drop: bool, account: Account
) -> Recordings:
    sheets = list({id(file.conditions): file.conditions for file in files}.values())
    conditions, numbered = match_conditions(sheets, stimuli, may_drop, account)
    rows = {id(sheet): own for sheet, own in zip(sheets, numbered, strict=True)}
    populations, volumes = list[Population](), []
    for file in files:
        for own in _by_subject(file, rows[id(file.conditions)]):
            is_whose = bool(file.conditions.subjects or file.subject)
            where = file.path.name + f", subject {own.subject}" * is_whose
            populations += _by_region(alive := _alive(own, where, account), file.responses.labels)
            volumes += [alive] * bool(alive.space)
    _require_alike(populations)
    owners = find_owners(conditions, stimuli, list(zip(sheets, numbered, strict=True)), account)
    return Recordings(conditions, owners, populations, volumes)
