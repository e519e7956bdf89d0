"""Dimensions derived from similarity judgements."""

import numpy as np
import scipy

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError, listing
from objdims.core.ratings import Ratings
from objdims.core.rdms import Rdms, cell_means
from objdims.stats.rdm import levelled
from objdims.stats.scaling import nonmetric_scaling


def derive_dimensions(rdms: Rdms, count: int) -> tuple[Ratings, float]:
    """Non-metric MDS of the group's mean RDM, and its stress."""
    if count > (limit := len(rdms.conditions) - 2):
        raise ObjdimsError(
            f"n_dimensions is {count}, but {len(rdms.conditions)} objects allow at most {limit}."
        )
    mean = cell_means(levelled(rdms.values))
    _require_placeable(rdms, mean, count)
    points, stress = nonmetric_scaling(mean, count)
    names = tuple(f"D{number + 1}" for number in range(count))
    # Rounded, so that the last bits of one machine's arithmetic do not reach the results.
    return Ratings(rdms.conditions, names, points.round(6)), stress


def _require_placeable(rdms: Rdms, mean: Floats, count: int) -> None:
    """MDS would give a position to an object about which the data say too little."""
    judged, names = scipy.spatial.distance.squareform(~np.isnan(mean)), np.array(rdms.conditions)
    if len(loose := names[judged.sum(1) <= count]):
        raise ObjdimsError(
            f"{rdms.region} has too few pairs with {listing(loose)}: {count} dimensions need "
            f"{count + 1} for each object. Add pairs, or lower n_dimensions."
        )
    n_parts, parts = scipy.sparse.csgraph.connected_components(judged)
    if n_parts > 1:
        raise ObjdimsError(
            f"{rdms.region} never compares {listing(names[parts == 0])} with the other objects, "
            "so they cannot be placed on the same dimensions."
        )
    if np.nanmax(mean) == np.nanmin(mean):
        raise ObjdimsError(f"{rdms.region}: every cell is the same, so there are no dimensions.")
