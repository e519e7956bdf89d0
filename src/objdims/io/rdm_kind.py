"""Whether RDMs hold similarities or dissimilarities."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError, listing
from objdims.core.rdms import cell_means
from objdims.io.rdm_scans import Scan
from objdims.io.rdm_tags import words

SIMILARITY, DISSIMILARITY = "similarity", "dissimilarity"
_CLEAR = 3.0
_CLEAR_AMONG_MANY = 4.5  # Higher, since each of many noisy RDMs has a chance to pass it.
_MOST_CONDITIONS = 400  # More add time, and no certainty.
_SIMILARITY_WORDS = {"similarity", "similarities", "rsm"}
_DISSIMILARITY_WORDS = {
    "dissimilarity", "dissimilarities", "dissim", "distance", "distances", "dist", "crossnobis",
    "euclidean", "mahalanobis", "rdmutv",
}  # fmt: skip


def sign_statistic(rdm: Floats) -> float:
    """Positive for dissimilarities, negative for similarities, and within about 3 for noise.

    Two things that are both like a third are like each other. So, with row and column means
    removed, the product of the similarities round a triangle tends to be positive.
    """
    step = math.ceil(math.sqrt(2 * len(rdm)) / _MOST_CONDITIONS)
    matrix = scipy.spatial.distance.squareform(rdm, checks=False)[::step, ::step]
    present = ~np.isnan(matrix) & ~np.eye(len(matrix), dtype=bool)
    links, cells = present.astype(float), np.where(present, matrix, 0)
    n_triangles = np.vdot(links @ links, links)  # Each is counted six times.
    if not n_triangles:
        return 0.0
    effects = np.linalg.solve(links + np.diag(links.sum(1) + 1e-9), cells.sum(1))
    residuals = links * (effects + effects[:, None] - cells)
    spread = math.sqrt(np.vdot(residuals, residuals) / links.sum())
    if spread <= 1e-6 * np.abs(cells).max():
        return 0.0
    return float(np.vdot(residuals @ residuals, residuals) / spread**3 / math.sqrt(6 * n_triangles))


class Evidence:
    """What one region's RDMs show of their kind."""

    def __init__(self, scans: Sequence[Scan], only_region: bool, path: Path) -> None:
        self.scans = scans
        self.sign = sign_statistic(cell_means(np.array([scan.values for scan in scans])))
        shared = _by_sign(self.sign, _CLEAR if only_region else _CLEAR_AMONG_MANY)
        named_kinds = [_by_name(scan, path) for scan in scans]
        self.kinds = [  # For each RDM; None where it is not clear.
            _by_sign(sign_statistic(scan.values), _CLEAR_AMONG_MANY)
            or _by_diagonal(scan)
            or shared
            or (SIMILARITY if named_kind == SIMILARITY else None)
            for scan, named_kind in zip(scans, named_kinds, strict=True)
        ]
        # Enough to take the unclear RDMs as they stand, but not to overrule --rdm-kind similarity.
        self.shows_dissimilarity = self.sign > _CLEAR or {*self.kinds} - {None} == {DISSIMILARITY}
        self.is_named_dissimilarity = all(
            named_kind == DISSIMILARITY
            for kind, named_kind in zip(self.kinds, named_kinds, strict=True)
            if kind is None
        )

    def is_unclear(self) -> bool:
        """Return whether neither values nor names show the kind of some RDM."""
        if self.shows_dissimilarity or self.is_named_dissimilarity:
            return False
        pairs = zip(self.scans, self.kinds, strict=True)
        return not all(kind or _is_ultrametric(scan.values) for scan, kind in pairs)

    def similar_subjects(self, kinds: Sequence[str | None]) -> str:
        both = zip(self.scans, kinds, strict=True)
        return listing(dict.fromkeys(s.tags.subject for s, kind in both if kind == SIMILARITY))

    def settled(
        self, path: Path, stated: str | None, elsewhere: set[str | None], for_dimensions: bool
    ) -> list[str]:
        """Each RDM's kind. Only --rdm-kind or --similarity ever makes it a similarity.

        One flag serves all of a study's RDMs, so it passes over those that clearly differ from it
        if it fits others. `elsewhere` has the apparent kinds of the others.
        """
        fits_some = bool({stated, None} & {*self.kinds, *elsewhere})
        if stated == DISSIMILARITY and not (for_dimensions and {stated, None} & elsewhere):
            return [stated] * len(self.kinds)
        if stated == SIMILARITY:
            return [(kind or stated) if fits_some else stated for kind in self.kinds]
        if SIMILARITY in self.kinds and not for_dimensions:
            whose = f" for subject {self.similar_subjects(self.kinds)}" * (len({*self.kinds}) > 1)
            raise ObjdimsError(
                f"{path} seems to hold similarities{whose}, where larger means more alike, and "
                "that would reverse the sign of every result. If so, pass --rdm-kind similarity; "
                "if not, --rdm-kind dissimilarity."
            )
        if not stated and self.is_unclear():
            raise ObjdimsError(
                f"{path} could hold similarities or dissimilarities: neither its values nor its "
                "names show which, and the wrong one would reverse the sign of every result. If "
                "larger means more different, pass --rdm-kind dissimilarity; if more alike, "
                "--rdm-kind similarity."
            )
        return [kind or DISSIMILARITY for kind in self.kinds]


def share_evidence(regions: Sequence[Evidence]) -> None:
    """Extend clear dissimilarities to noisy regions or time bins of the same array or column."""
    if any(SIMILARITY in region.kinds for region in regions):
        return
    titles = {
        scan.title for region in regions if DISSIMILARITY in region.kinds for scan in region.scans
    }
    for region in regions:
        if all(scan.title in titles for scan in region.scans):
            region.shows_dissimilarity = True


def as_dissimilarities(scans: Sequence[Scan], kinds: Sequence[str]) -> Floats:
    """(scans, pairs) Similarities are taken from 1, or from their largest value if that is more."""
    values, flipped = np.array([scan.values for scan in scans]), np.array(kinds) == SIMILARITY
    diagonals = np.array([scan.diagonal for scan in scans])[flipped]
    tops = np.concatenate([values[flipped].ravel(), diagonals])
    values[flipped] = tops[np.isfinite(tops)].max(initial=1) - values[flipped]
    return values


def _by_sign(sign: float, clear: float) -> str | None:
    return DISSIMILARITY if sign > clear else SIMILARITY if sign < -clear else None


def _by_name(scan: Scan, path: Path) -> str | None:
    """Return the kind that the title of the values states, or else the file or its directory."""
    for name in (scan.title, scan.source, path.name):
        name_words = set(words(re.sub(r"(?i)(dis)[\W_]*sim", r"\1sim", name)))
        is_similarity = bool(name_words & _SIMILARITY_WORDS)
        is_dissimilarity = bool(name_words & _DISSIMILARITY_WORDS)
        if is_similarity and not is_dissimilarity:
            # A file is often named after its task, so a diagonal of zeros leaves room for doubt.
            return SIMILARITY if name == scan.title or scan.diagonal != 0 else None
        if is_dissimilarity:
            return None if is_similarity else DISSIMILARITY
    return None


def _is_ultrametric(rdm: Floats) -> bool:
    """Return whether the low values sort the conditions into (nested) categories.

    The dissimilarities of a category model do so, however few its conditions. Its similarities
    do not.
    """
    if np.isnan(rdm).any():
        return False
    distances = rdm - rdm.min()
    tree = scipy.cluster.hierarchy.single(distances)
    return np.array_equal(scipy.cluster.hierarchy.cophenet(tree), distances)


def _by_diagonal(scan: Scan) -> str | None:
    """A diagonal of zeros says nothing: people write one for either kind."""
    present = scan.values[~np.isnan(scan.values)]
    peaks = len(present) and scan.diagonal != 0 and scan.diagonal > present.mean()
    return SIMILARITY if peaks else None
