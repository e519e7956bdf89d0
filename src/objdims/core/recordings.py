"""Responses of voxels, neurons or sensors. They stay on disk, and are read in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objdims.core.arrays import Bools, Floats, Ints

AXES = OBSERVATION, REPEAT, TARGET, TIME = ("observation", "repeat", "target", "time")
Texts = NDArray[np.str_]
FEWEST_ENCODED = 20  # Conditions.
MOST_ENCODED = 2_000_000  # Targets x time bins.
MOST_KEPT = 250_000_000  # Conditions x targets x time bins of an encoding model that is stored.
_VALUES_PER_BLOCK = 4_000_000


@dataclass(frozen=True)
class Mapped:
    """A .npy file. With an axis of repeats, each repeat counts as an observation of its own."""

    path: str
    axes: tuple[str, ...]  # Those that the file has, in its order.
    digest: str

    @property
    def identity(self) -> tuple[object, ...]:
        return self.digest, self.axes

    def _opened(self) -> Any:
        """Anew for each block, so that the pages of earlier ones do not count as our memory."""
        values = np.asarray(np.load(self.path, mmap_mode="r"))
        sizes = values.shape if values.ndim == len(self.axes) else values.squeeze().shape
        lacking = [axis for axis in AXES if axis not in self.axes]
        whole = values.reshape(*sizes, *[1] * (len(AXES) - len(sizes)))
        return whole.transpose([[*self.axes, *lacking].index(axis) for axis in AXES])

    @property
    def shape(self) -> tuple[int, ...]:
        """Along `AXES`."""
        return self._opened().shape

    def read(self, observations: Ints, targets: Ints, times: slice = slice(None)) -> Any:
        """(observations, targets, times) for rising `targets`."""
        values, first, last = self._opened(), targets[0], targets[-1] + 1
        span = values[*np.divmod(observations, values.shape[1]), first:last, times]
        return span if len(targets) == last - first else span.take(targets - first, axis=1)


@dataclass(frozen=True)
class Space:
    """The grid of a NIfTI file."""

    shape: tuple[int, ...]
    affine: Floats  # (4, 4) from voxels to millimetres
    code: int  # Which space those are in: the scanner's, MNI and so on.

    def is_like(self, other: "Space") -> bool:
        return self.shape == other.shape and np.allclose(self.affine, other.affine, atol=1e-3)

    def millimetres(self, voxels: Ints) -> Floats:
        return voxels @ self.affine[:3, :3].T + self.affine[:3, 3]


@dataclass(frozen=True)
class Volume:
    """Values of some voxels."""

    space: Space
    voxels: Ints  # (voxels, 3)
    values: Floats  # (voxels, ...)

    def filled(self) -> Floats:
        whole = np.full((*self.space.shape, *self.values.shape[1:]), np.nan, np.float32)
        whole[*self.voxels.T] = self.values
        return whole


@dataclass(frozen=True)
class Population:
    """One subject's targets in one region."""

    region: str
    subject: str
    source: Mapped
    observations: Ints  # Rows of the source.
    conditions: Ints  # (observations,)
    runs: Ints | None  # (observations,)
    columns: Ints  # (targets,) Of the source, rising.
    targets: Texts
    times: Floats | None = None
    space: Space | None = None
    voxels: Ints | None = None  # (targets, 3)
    onsets: Floats | None = None  # (observations,) In any unit; comparable only within a run.

    @property
    def n_times(self) -> int:
        return 1 if self.times is None else len(self.times)

    def column_blocks(self) -> list[Ints]:
        step = max(1, _VALUES_PER_BLOCK // (len(self.observations) * self.n_times))
        return [self.columns[start : start + step] for start in range(0, len(self.columns), step)]

    def blocks(self) -> Iterator[Any]:
        """(observations, some targets, times)"""
        return (self.source.read(self.observations, own) for own in self.column_blocks())

    def with_targets(self, kept: Bools) -> "Population":
        voxels = None if self.voxels is None else self.voxels[kept]
        return replace(self, columns=self.columns[kept], targets=self.targets[kept], voxels=voxels)

    def with_observations(self, kept: Bools) -> "Population":
        runs = None if self.runs is None else self.runs[kept]
        rows, conditions = self.observations[kept], self.conditions[kept]
        onsets = None if self.onsets is None else self.onsets[kept]
        return replace(self, observations=rows, conditions=conditions, runs=runs, onsets=onsets)


@dataclass(frozen=True)
class Recordings:
    conditions: tuple[str, ...]  # Images or objects, if the study has any.
    owners: Ints  # (conditions,) Those of one owner are held out together.
    populations: list[Population]
    volumes: list[Population]  # Those of NIfTI files again, with all of a mask's regions as one.

    @property
    def n_targets(self) -> int:
        """Each time bin counts."""
        return sum(len(own.columns) * own.n_times for own in self.populations)


@dataclass(frozen=True)
class Searchlight:
    radius: float  # Millimetres.
    conditions: tuple[str, ...]
    subjects: list[Population]  # On one grid, and with the same conditions.

    @property
    def region(self) -> str:
        return self.subjects[0].region
