"""NIfTI masks: binary regions and atlases, as opposed to probability maps."""

from pathlib import Path

import numpy as np
import scipy

from objdims.core.arrays import Bools, Ints
from objdims.core.errors import ObjdimsError
from objdims.core.recordings import Space
from objdims.io import nifti

MOST_REGIONS = 1000
_MIN_NESTED_LEVELS = 4  # Three nested labels may be tissue classes.
_MIN_GRADED_LEVELS = 10
_MAX_PROBABILITY = 255


def _describe_grid(space: Space) -> str:
    from nibabel.orientations import aff2axcodes

    sizes = " x ".join(f"{size:.3g}" for size in np.linalg.norm(space.affine[:3, :3], axis=0))
    origin = ", ".join(f"{coordinate:.5g}" for coordinate in space.affine[:3, 3])
    shape = " x ".join(map(str, space.shape))
    axes = "".join(code or "?" for code in aff2axcodes(space.affine))
    return f"{shape} voxels of {sizes} mm, {axes}, from {origin}"


def _get_neighbour_ranks(ranks: Ints) -> Ints:
    """Return the ranks that share a face with each nonzero voxel, as (faces, voxels).

    Positions beyond the grid have rank 0. Axes of length 1 have no faces.
    """
    padded = np.pad(ranks, 1)
    inside = padded > 0
    axes = [axis for axis, size in enumerate(ranks.shape) if size > 1]
    return np.array([np.roll(padded, step, axis)[inside] for axis in axes for step in (-1, 1)])


def _get_median_by_rank(ranks: Ints, values: Bools | Ints) -> float:
    """Return the median over ranks of their mean value, so that large regions do not dominate."""
    return float(np.median(scipy.ndimage.mean(values, ranks, np.unique(ranks))))


def _get_median_fragment_count(ranks: Ints) -> float:
    """Return the median over ranks of their number of connected components."""
    boxes = enumerate(scipy.ndimage.find_objects(ranks), 1)
    return float(np.median([scipy.ndimage.label(ranks[box] == rank)[1] for rank, box in boxes]))


def _is_graded_map(labels: Ints, levels: Ints) -> bool:
    """Return whether an integer volume samples a continuous quantity, such as a probability.

    `levels` are its sorted nonzero values. An atlas consists of solid patches that lie side by
    side. The levels of a graded map are scattered voxels, nested shells or the steps of a ramp.
    """
    level_count = len(levels)
    if level_count < _MIN_NESTED_LEVELS:
        return False
    rank_volume = np.searchsorted(levels, labels, side="right").astype(np.int16)
    ranks = rank_volume[rank_volume > 0]
    neighbours = _get_neighbour_ranks(rank_volume)

    is_isolated = (neighbours != ranks).all(axis=0)
    is_scattered = _get_median_by_rank(ranks, is_isolated) > 1 / 3
    if level_count >= _MIN_GRADED_LEVELS and is_scattered:
        return True

    is_boundary = (neighbours > 0) & (neighbours != ranks)
    if not is_boundary.any() or levels[-1] > _MAX_PROBABILITY:
        return False
    boundary_ranks = np.broadcast_to(ranks, neighbours.shape)[is_boundary]
    rank_steps = np.abs(neighbours[is_boundary] - boundary_ranks)
    are_steps_small = _get_median_by_rank(boundary_ranks, rank_steps) <= 1.5
    is_numbered_from_one = levels[-1] == level_count
    if level_count >= _MIN_GRADED_LEVELS and are_steps_small and not is_numbered_from_one:
        return True

    # High probabilities lie inside low ones. An atlas exposes high and low labels alike.
    exposure = (neighbours == 0).mean(axis=0)
    is_upper_half = ranks > (level_count + 1) / 2
    is_enclosed = exposure[is_upper_half].mean() < exposure[~is_upper_half].mean() / 2
    if not is_enclosed:
        return False
    return are_steps_small or _get_median_fragment_count(rank_volume) >= 3


def read_mask(path: Path, space: Space, responses: Path) -> Ints:
    """Return each voxel's label on the grid of the responses: 0 outside, 1 in a binary mask."""
    if not path.is_file():
        raise ObjdimsError(f"There is no file {path}.")
    header = nifti.read_header(path)
    if not header.space.is_like(space):
        raise ObjdimsError(
            f"{path} lies on another grid ({_describe_grid(header.space)}) than {responses} "
            f"({_describe_grid(space)}). Resample the mask to it, by nearest neighbour."
        )
    if header.volume_count > 1:
        raise ObjdimsError(f"{path} has {header.volume_count} volumes, and a mask has one.")
    (volume,) = nifti.iterate_volumes(path)
    values = np.nan_to_num(np.asarray(volume, float))
    levels = np.unique(values[values != 0])
    if not len(levels):
        raise ObjdimsError(f"{path} is 0 everywhere, so it keeps no voxel.")
    if len(levels) == 1:
        return (values != 0).astype(int)
    summary = f"{path} holds {len(levels):,} values from {levels[0]:.3g} to {levels[-1]:.3g}"
    rounded = np.unique(np.rint(levels))
    is_integer = np.abs(levels - np.rint(levels)).max() <= 0.01
    if not is_integer or rounded[0] < 1 or len(levels) > MOST_REGIONS:
        raise ObjdimsError(
            f"{summary}. A mask is binary, or numbers up to {MOST_REGIONS:,} regions from 1. "
            "Threshold it first."
        )
    labels = np.rint(values).astype(int)
    if _is_graded_map(labels, rounded.astype(int)):
        raise ObjdimsError(
            f"{summary}, which are laid out like a probability map and not like the regions of an "
            "atlas. Threshold it first, to a binary mask. If the values do number regions, give "
            "--mask a binary mask for each."
        )
    return labels
