"""Detection of time bins, or another ordered series, among RDMs that are only numbered."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError
from objdims.core.rdms import cell_means
from objdims.io.rdm_columns import rows_by
from objdims.io.rdm_scans import Scan, numbering
from objdims.io.rdm_tags import HOW_TO_NAME, names_a_subject

MAX_UNNAMED_SUBJECTS = 150
# About 2 subjects are most like an adjacent one by chance, however many subjects there are.
_MIN_ADJACENT_COUNT = 10
_MIN_ADJACENT_FRACTION = 1 / 3
_MAX_SERIAL_Z = 4.0


def require_exchangeable_subjects(scans: Sequence[Scan], path: Path) -> None:
    """Refuse one region's numbered RDMs if they are too many, or too ordered, to be subjects."""
    members = [scan for scan in scans if not scan.tags.summary]
    rows = rows_by(scan.tags.subject for scan in members)
    if len(rows) < _MIN_ADJACENT_COUNT or any(scan.tags.subject_list for scan in members):
        return
    if any(names_a_subject(subject, briefly=True) for subject in rows):
        return
    if (positions := numbering([re.sub(r"\D+$", "", subject) for subject in rows])) is None:
        return
    if len(rows) > MAX_UNNAMED_SUBJECTS:
        evidence = f"over {MAX_UNNAMED_SUBJECTS} are more often time bins than subjects"
    else:
        values = np.array([scan.values for scan in members])
        means = np.array([cell_means(values[indices]) for indices in rows.values()])
        if not is_ordered_series(means[np.argsort(positions)]):
            return
        evidence = "adjacent ones are more alike than others, as time bins or sessions are"
    raise ObjdimsError(
        f"{path} holds {len(rows)} RDMs that are only numbered, and {evidence}. Save them in a "
        ".mat or .npz beside a variable called times, sessions or subjects, with an entry for "
        f"each. In a sheet or folder, give each column or file a name {HOW_TO_NAME}."
    )


def is_ordered_series(rdms: Floats) -> bool:
    """Return whether adjacent rows of (RDMs, pairs) are more alike than exchangeable rows are."""
    # A missing cell counts as the mean, so that it makes no two rows more alike.
    deviations = np.nan_to_num(rdms - cell_means(rdms))
    products = deviations @ deviations.T
    min_count = max(_MIN_ADJACENT_COUNT, _MIN_ADJACENT_FRACTION * len(rdms))
    is_smooth = _count_adjacent_neighbours(products) >= min_count
    return is_smooth or _compute_serial_z(products) > _MAX_SERIAL_Z


def _count_adjacent_neighbours(products: Floats) -> int:
    """Count the RDMs whose nearest other is adjacent. This detects short, smooth series."""
    squared_lengths = np.diag(products)
    distances = squared_lengths[:, None] + squared_lengths - 2 * products
    np.fill_diagonal(distances, np.inf)
    offsets = distances.argmin(1) - np.arange(len(products))
    return int(np.count_nonzero(np.abs(offsets) == 1))


def _compute_serial_z(products: Floats) -> float:
    """Return the z-score of adjacent RDMs' mean cosine. This detects long, noisy series."""
    lengths = np.sqrt(np.maximum(np.diag(products), 1e-300))
    cosines = products / lengths / lengths[:, None]
    all_pairs = cosines[np.triu_indices(len(cosines), 1)]
    standard_error = max(float(all_pairs.std()), 1e-9) / np.sqrt(len(cosines) - 1)
    return float((np.diag(cosines, 1).mean() - all_pairs.mean()) / standard_error)
