"""An RDM for the sphere of voxels around each voxel."""

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.stats.backend import map_threads
from objdims.stats.distances import Distances

FEWEST_VOXELS, MOST_VOXELS = 3, 2000  # In a sphere.
_VALUES_PER_BATCH = 200_000  # About a core's cache.


def sphere_offsets(affine: Floats, shape: tuple[int, ...], radius: float) -> Ints:
    """(voxels, 3) The steps on the grid that stay within `radius` millimetres."""
    reach = radius * np.linalg.norm(np.linalg.pinv(affine[:3, :3]), axis=1) + 1e-4
    steps = np.minimum(reach, np.subtract(shape, 1)).astype(int)
    offsets = np.indices(2 * steps + 1).reshape(3, -1).T - steps
    return offsets[np.linalg.norm(offsets @ affine[:3, :3].T, axis=1) <= radius + 1e-4]


def neighbours(voxels: Ints, centres: Ints, offsets: Ints) -> Ints:
    """(centres, offsets) Rows of `voxels`, followed by -1 for each step that meets none."""
    margin = np.abs(offsets).max(0)
    shape = voxels.max(0) + 1 + 2 * margin
    rows, strides = np.full(shape.prod(), -1, np.int32), [shape[1] * shape[2], shape[2], 1]
    rows[(voxels + margin) @ strides] = np.arange(len(voxels))
    return np.sort(rows[((centres + margin) @ strides)[:, None] + offsets @ strides])[:, ::-1]


def sphere_rdms(values: Floats, spheres: Ints, distances: Distances) -> Floats:
    """(spheres, pairs) from (observations, voxels) and `neighbours`. Equal sizes go together."""
    by_voxel, sizes = [own.T.copy() for own in distances.summaries(values)], (spheres >= 0).sum(1)
    batches = []
    for size in np.unique(sizes):
        own = np.flatnonzero(sizes == size)
        step = max(1, _VALUES_PER_BATCH // (size * by_voxel[0].shape[1]))
        batches += [own[start : start + step] for start in range(0, len(own), step)]
    rdms = np.empty((len(spheres), distances.n_pairs))

    def fill(batch: Ints) -> None:
        voxels = spheres[batch, : sizes[batch[0]]]
        rdms[batch] = distances.between(*(own[voxels].mT for own in by_voxel))

    map_threads(fill, batches)
    return rdms
