"""Representational dissimilarity matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError
from objdims.core.nesting import Nesting

CORRELATION = "1 - r"  # The usual distance between two patterns.
COSINE, EUCLIDEAN = "1 - cosine", "Euclidean distance"
DISTANCES = {"correlation": CORRELATION, "cosine": COSINE, "euclidean": EUCLIDEAN}
MEASURES = {
    "spearman": "Spearman's correlation",
    "pearson": "Pearson's correlation",
    "tau_a": "Kendall's tau-a",
    "cosine": "their cosine",
}
CROSSNOBIS = "crossnobis"
_BETWEEN_RESPONSES = {
    CROSSNOBIS: "the crossnobis distance",
    "correlation": CORRELATION,
    "euclidean": "the squared Euclidean distance per target",
}
_NOISE = {
    "none": "no noise normalisation",
    "diagonal": "each target scaled by its noise",
    "shrinkage": "the noise covariance shrunk towards its diagonal",
}


def describe_distance(distance: str, noise: str) -> str:
    return f"{_BETWEEN_RESPONSES[distance]}, with {_NOISE[noise]}"


@dataclass(frozen=True)
class Rdms:
    """One region's RDMs, a row for each subject."""

    region: str
    subjects: tuple[str, ...]
    conditions: tuple[str, ...]
    values: Floats  # (subjects, pairs): the upper triangle by rows; NaN for a missing cell
    times: Floats | None = None  # With these, the values are (subjects, times, pairs).
    nesting: Nesting | None = None  # Set once the conditions are joined with the images.

    def __post_init__(self) -> None:
        count = len(self.conditions)
        bins = () if self.times is None else (len(self.times),)
        if self.values.shape != (len(self.subjects), *bins, count * (count - 1) // 2):
            raise ObjdimsError(
                f"RDMs of {self.region} with shape {self.values.shape} do not fit "
                f"{len(self.subjects)} subjects and {count} conditions."
            )

    def get_nesting(self) -> Nesting:
        """Return the nesting with these subjects. Without one, the conditions are independent."""
        if self.nesting is None:
            return Nesting.from_independent(len(self.conditions), self.subjects)
        return replace(self.nesting, subjects=self.subjects)

    def select(self, conditions: Sequence[str]) -> "Rdms":
        position = {name: index for index, name in enumerate(self.conditions)}
        order = np.array([position[name] for name in conditions], dtype=int)
        first, second = np.triu_indices(len(order), 1)
        pair = scipy.spatial.distance.squareform(np.arange(self.values.shape[-1]))
        kept = pair[order[first], order[second]]
        return replace(
            self, conditions=tuple(conditions), values=self.values[..., kept], nesting=None
        )


def cell_means(rdms: Floats) -> Floats:
    """(pairs,) The mean of each cell over the rows that have it; NaN if none has."""
    counts = (~np.isnan(rdms)).sum(0)
    return np.nansum(rdms, axis=0) / np.where(counts, counts, np.nan)
