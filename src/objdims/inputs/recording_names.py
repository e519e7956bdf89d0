"""Which files of responses, conditions and masks go together, and whose region they hold."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from objdims.config.recordings import Recorded
from objdims.core.errors import ObjdimsError, listing
from objdims.inputs.volume_paths import get_relative_paths
from objdims.io import nifti

_SUBJECT = re.compile(r"(?<![^\W_])sub(?:-[^\W_]+|j?(?:ect)?[-_]?\d+)(?![^\W_])", re.IGNORECASE)
_RUN = re.compile(r"(?<![^\W_])(run|ses)-[^\W_]+")
SERIES_SUFFIX = ".volumes"  # Of a directory that names the region of all the volumes below it.


@dataclass(frozen=True)
class Pairing:
    subject: str  # If a name or folder has one.
    responses: tuple[Path, ...]  # One file, or one for each volume in the order given.
    conditions: Path
    masks: tuple[Path | None, ...]
    regions: tuple[str, ...]  # One for each mask.


def subject_of(path: Path) -> str:
    return next((own[0] for own in map(_SUBJECT.search, reversed(path.parts)) if own), "")


def get_portable_paths(paths: Sequence[Path]) -> dict[Path, str]:
    """Return relative paths for copies of the NIfTI responses among `paths`.

    They keep the subject, and the directories that tell the files apart and put them in order.
    """
    volumes = list(filter(nifti.is_nifti, paths))
    portable_paths = {}
    for path, relative_path in zip(volumes, get_relative_paths(volumes), strict=True):
        has_subject = subject_of(Path(relative_path)) == subject_of(path)
        portable_paths[path] = Path(
            "" if has_subject else subject_of(path), relative_path
        ).as_posix()
    return portable_paths


def _stem(path: Path, is_numbered: bool = False) -> str:
    path = next((parent for parent in path.parents if parent.suffix == SERIES_SUFFIX), path)
    stem = _RUN.sub("", _SUBJECT.sub("", Path(re.sub(r"(?i)\.gz$", "", path.name)).stem))
    if is_numbered and path.suffix != SERIES_SUFFIX:
        stem = stem.rstrip("0123456789")
    return re.sub("__+", "_", stem).strip("_-. ") or "responses"


def _group_volumes(
    paths: list[Path], sheets: Sequence[Path], count_rows: Callable[[Path], int]
) -> dict[str, list[Path]]:
    """Split one subject's single-volume files into recordings, by region name.

    Series such as beta_* and spmT_* are separate only if each can have a sheet to itself.
    Otherwise the names differ by condition or run, and the files are one recording.
    """
    series = defaultdict[str, list[Path]](list)
    for path in paths:
        series[_stem(path, is_numbered=True)].append(path)
    is_named = any(parent.suffix == SERIES_SUFFIX for parent in paths[0].parents)
    if is_named or len(series) in (1, len(sheets)):
        return series
    if {len(members) for members in series.values()} <= set(map(count_rows, sheets)):
        return series
    largest = max(series, key=lambda name: len(series[name]))
    return {largest if len(series[largest]) > len(paths) / 2 else "responses": paths}


def _recordings(
    keys: Recorded, count_rows: Callable[[Path], int]
) -> dict[tuple[str, str], list[Path]]:
    """By region and subject, in the order given. Files of one volume each form one recording."""
    paths = keys.responses
    groups: list[tuple[str, str, list[Path]]] = []
    volumes = defaultdict[str, list[Path]](list)
    for path in paths:
        if path.is_dir():
            raise ObjdimsError(f"{path} is a folder. Name its files, as in {path / 'beta_*.nii'}.")
        if not path.is_file():
            raise ObjdimsError(f"There is no file {path}.")
        if len(paths) > 1 and nifti.is_nifti(path) and nifti.read_header(path).volume_count == 1:
            volumes[subject_of(path)].append(path)
        else:
            groups.append((_stem(path), subject_of(path), [path]))
    for subject, members in volumes.items():
        sheets = _for_subject(keys.conditions, subject, "--conditions")
        for region, series in _group_volumes(members, sheets, count_rows).items():
            groups.append((region, subject, series))
    recordings = dict[tuple[str, str], list[Path]]()
    for region, subject, members in sorted(groups, key=lambda group: paths.index(group[2][0])):
        if earlier := recordings.get((region, subject)):
            raise ObjdimsError(
                f"{earlier[0]} and {members[0]} have one name for their region and subject. Join "
                "each subject's runs in one file, and number them in a column of the conditions "
                "called run. If they are two subjects, put sub-01 and sub-02 in their names or "
                "folders."
            )
        recordings[region, subject] = members
    return recordings


def _for_subject(paths: Sequence[Path], subject: str, flag: str) -> list[Path]:
    """Those that are named for the subject, or for nobody."""
    if not subject:
        return list(paths)
    kept = [path for path in paths if subject_of(path).casefold() in ("", subject.casefold())]
    if paths and not kept and len(paths) > 1:
        raise ObjdimsError(f"{flag} has no file for {subject}, only {listing(paths)}.")
    return kept or list(paths)


def pair_files(keys: Recorded, count_rows: Callable[[Path], int]) -> list[Pairing]:
    """By the subject in their paths, and beyond that by position.

    `count_rows` returns the row count of a conditions sheet.
    """
    recordings, pairings = _recordings(keys, count_rows), []
    for place, ((region, subject), paths) in enumerate(recordings.items()):
        regions = [name for name, own in recordings if own == subject]
        sheets = _for_subject(keys.conditions, subject, "--conditions")
        if len(sheets) == len(regions):
            sheets = [sheets[regions.index(region)]]
        elif len(sheets) == len(recordings):
            sheets = [sheets[place]]
        if len(sheets) > 1:
            raise ObjdimsError(
                f"{paths[0]} could go with any of {listing(sheets)}. Give one sheet of conditions "
                "for all responses, or one for each."
            )
        masks: tuple[Path | None, ...] = tuple(_for_subject(keys.mask, subject, "--mask")) or (
            None,
        )
        is_named = len({_stem(own) for own in keys.mask}) > 1
        prefix = f"{region}-" if len(regions) > 1 else ""
        names = tuple(prefix + _stem(mask) if mask and is_named else region for mask in masks)
        pairings.append(Pairing(subject, tuple(paths), sheets[0], masks, names))
    return pairings
