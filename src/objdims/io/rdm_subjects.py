"""From one region's RDMs to one RDM for each subject."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import scipy

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError, listing
from objdims.core.rdms import Rdms, cell_means
from objdims.io.pair_names import condition_key
from objdims.io.rdm_columns import rows_by
from objdims.io.rdm_scans import Scan
from objdims.io.rdm_tags import HOW_TO_NAME, SPREADS, tag_key, words

_NO_ANSWER_CODES = (99, 999, 9999, -9, -99, -999, -9999)


def aligned(scans: Sequence[Scan], notes: list[str]) -> list[Scan]:
    """All in one order of conditions. A condition that an RDM lacks has empty cells there."""
    lists = dict.fromkeys(tuple(scan.labels or ()) for scan in scans)
    if len(lists) == 1:
        return list(scans)
    keys = {label: condition_key(label) for labels in lists for label in labels}
    spelt: dict[str, str] = {}
    for label, key in keys.items():
        spelt.setdefault(key, label)
    position, result = {key: index for index, key in enumerate(spelt)}, []
    for scan in scans:
        own = [keys[label] for label in scan.labels or ()]
        matrix = np.full((len(spelt),) * 2, np.nan)
        index = [position[key] for key in own]
        matrix[np.ix_(index, index)] = scipy.spatial.distance.squareform(scan.values)
        values = matrix[np.triu_indices(len(spelt), 1)]
        result.append(replace(scan, values=values, labels=tuple(spelt.values())))
        if lacking := sorted(spelt[key] for key in spelt.keys() - set(own)):
            notes.append(f"{_called(scan)} does not have {listing(lacking)}; those cells are empty")
    return result


def without_codes(scans: Sequence[Scan], notes: list[str]) -> list[Scan]:
    """999 among ratings of 1 to 7 means "no answer"."""
    values = np.array([scan.values for scan in scans])
    coded = np.isin(values, _NO_ANSWER_CODES)
    others = values[~coded & ~np.isnan(values)] if coded.any() else np.empty(0)
    if not len(others) or not (reach := np.ptp(others)):
        return list(scans)
    low, high = np.min(others), np.max(others)
    coded &= (values > high + reach) | (values < low - reach)
    if coded.any():
        codes = listing(f"{code:g}" for code in np.unique(values[coded]))
        reason = f"far outside the others' range of {low:g} to {high:g}, so a code for no answer"
        notes.append(f"{coded.sum()} cells of {codes}: {reason}")
    values[coded] = np.nan
    return [replace(scan, values=own) for scan, own in zip(scans, values, strict=True)]


def of_people(scans: Sequence[Scan], path: Path, notes: list[str]) -> list[Scan]:
    """Without means over subjects and copies, which would inflate the noise ceiling."""
    is_member = [not scan.tags.summary for scan in scans]
    if not any(is_member):
        is_member = [SPREADS.isdisjoint(words(scan.tags.summary)) for scan in scans]
    if named := [s.tags.summary for s, own in zip(scans, is_member, strict=True) if not own]:
        notes.append(f"{listing(dict.fromkeys(named))}: named as a summary or model, not a subject")
    kept: dict[object, Scan] = {}
    by_values: dict[int, Scan] = {}
    for scan in compress(scans, is_member):
        twin = by_values.setdefault(hash(scan.values.tobytes()), scan)
        other = kept.get(key := (tag_key(scan.tags.subject), tag_key(scan.tags.session)))
        # Two people may well agree on a handful of ratings.
        if twin is not scan and (other is twin or len(np.unique(scan.values)) > 12):
            notes.append(f"{_called(scan)}: a copy of {_called(twin)}")
        elif other:
            raise ObjdimsError(
                f"{path}: {_called(other)} and {_called(scan)} differ, but nothing tells them "
                f"apart. Give each a subject, session, region or time in its name, {HOW_TO_NAME}."
            )
        else:
            kept[key] = scan
    people = list(kept.values())
    if (mean := _unnamed_mean(people)) is not None:
        notes.append(f"{_called(people.pop(mean))}: the mean of the others, not a subject")
    return people


def _called(scan: Scan) -> str:
    subject = scan.tags.subject
    is_their_file = subject in Path(scan.source).stem and len(subject) > 2
    return scan.source if is_their_file else f"subject {subject} in {scan.source}"


def _unnamed_mean(scans: Sequence[Scan]) -> int | None:
    """The position of an RDM that is, up to rounding, the mean of the others."""
    if len(scans) < 3:
        return None
    values = np.array([scan.values for scan in scans])
    by_subject = np.array([cell_means(values[rows]) for rows in _rows_by_subject(scans)])
    for group in (values, by_subject)[: 1 + (2 < len(by_subject) < len(values))]:
        shared = ~np.isnan(values) & ((~np.isnan(group)).sum(0) > 2)
        squares = np.where(shared, values - cell_means(group), np.nan) ** 2
        gaps = np.sqrt(cell_means(squares.T))
        best = int(np.nan_to_num(gaps, nan=np.inf).argmin())
        whole = shared[best].sum() >= max(28, shared.any(0).sum())
        if whole and gaps[best] < 0.04 * np.nanmedian(gaps):
            return best
    return None


def _rows_by_subject(scans: Sequence[Scan]) -> list[list[int]]:
    return list(rows_by(tag_key(scan.tags.subject) for scan in scans).values())


def averaged(region: str, scans: Sequence[Scan], values: Floats) -> tuple[Rdms, list[int]]:
    """Each subject's mean over sessions, and how many those were."""
    groups = _rows_by_subject(scans)
    subjects = tuple(scans[rows[0]].tags.subject for rows in groups)
    means = np.array([cell_means(values[rows]) for rows in groups])
    return Rdms(region, subjects, tuple(scans[0].labels or ()), means), list(map(len, groups))
