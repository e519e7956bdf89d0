"""The RDMs of a searchlight's spheres, some at a time."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.core.errors import ObjdimsError
from objdims.core.recordings import Population, Searchlight, Space
from objdims.inputs.nesting import create_rdm_nuisance
from objdims.stats.distances import Distances
from objdims.stats.searchlight import FEWEST_VOXELS, neighbours, sphere_offsets, sphere_rdms

_VALUES_AT_ONCE, _MOST_AT_ONCE = 10_000_000, 8192


class Spheres:
    """One around each voxel that all subjects have, unless it holds too few voxels."""

    def __init__(
        self, light: Searchlight, distance: tuple[str, str], *, remove_nuisance: bool = False
    ) -> None:
        """With `remove_nuisance` the RDMs are fit for testing; without, they are fit for export."""
        self._subjects, space = light.subjects, light.subjects[0].space
        assert space is not None
        self.space: Space = space
        self._offsets = sphere_offsets(space.affine, space.shape, light.radius)
        self._distances = [Distances(own.conditions, own.runs, *distance) for own in light.subjects]
        self._nuisances = [
            create_rdm_nuisance(population, distances.design, distance[0])
            for population, distances in zip(light.subjects, self._distances, strict=True)
            if remove_nuisance
        ]
        flat = (np.ravel_multi_index(tuple(_voxels(own).T), space.shape) for own in light.subjects)
        shared = np.column_stack(
            np.unravel_index(np.sort(reduce(np.intersect1d, flat)), space.shape)
        )
        is_full = [
            np.min([(self._around(own, some) >= 0).sum(1) for own in light.subjects], 0)
            >= FEWEST_VOXELS
            for some in np.array_split(shared, 1 + len(shared) // _MOST_AT_ONCE)
        ]
        self.centres = shared[np.concatenate(is_full)]
        if not len(self.centres):
            raise ObjdimsError(
                f"No sphere of {light.region} holds {FEWEST_VOXELS} voxels that vary in every "
                "subject. Widen the searchlight or the mask."
            )

    def _around(self, own: Population, centres: Ints) -> Ints:
        return neighbours(_voxels(own), centres, self._offsets)

    def rdms(self, centres: Ints) -> Iterator[Floats]:
        """Each subject's (centres, pairs)."""
        for index, own in enumerate(self._subjects):
            distances = self._distances[index]
            spheres = self._around(own, centres)
            is_needed = np.zeros(len(own.columns) + 1, bool)
            is_needed[spheres] = True
            rows = np.append(np.cumsum(is_needed[:-1]) - 1, -1)
            values = own.source.read(own.observations, own.columns[is_needed[:-1]])[..., 0]
            rdms = sphere_rdms(values, rows[spheres], distances)
            if self._nuisances:
                yield self._nuisances[index].remove(rdms)
            else:
                rdms[:, distances.design.find_unidentified_pairs()] = np.nan
                yield rdms

    def blocks(self) -> list[Ints]:
        """The centres, as many at a time as memory allows."""
        step = int(np.clip(_VALUES_AT_ONCE // self._distances[0].n_pairs, 1, _MOST_AT_ONCE))
        return np.split(self.centres, range(step, len(self.centres), step))


def _voxels(own: Population) -> Ints:
    assert own.voxels is not None
    return own.voxels
