"""NIfTI responses, copied into the cache as observations x voxels in one pass for all masks."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from objdims.core.arrays import Ints
from objdims.core.errors import ObjdimsError
from objdims.core.recordings import OBSERVATION, TARGET, Mapped, Space, Texts
from objdims.core.sheets import Account
from objdims.io import nifti
from objdims.io.conditions import Conditions
from objdims.io.files import content_key, file_sha256
from objdims.io.masks import read_mask
from objdims.io.responses import Responses, get_cache_path, open_row_writer, require_size


def _describe_files(paths: Sequence[Path]) -> str:
    return f"{paths[0].name} to {paths[-1].name}" if len(paths) > 1 else paths[0].name


def require_volume_count(paths: Sequence[Path], volume_count: int, conditions: Conditions) -> None:
    if volume_count == conditions.count:
        return
    hint = "It needs one row for each volume, in the same order"
    if len(paths) > 1:
        hint += ", or a column that names each row's file"
    if volume_count % conditions.count == 0:
        hint += ". If these are several subjects, give them apart, named sub-01, sub-02 and so on"
    raise ObjdimsError(
        f"{paths[0].with_name(_describe_files(paths))} has {volume_count:,} volumes, but "
        f"{conditions.name} has {conditions.count:,} rows. {hint}."
    )


def _find_dtype(paths: Sequence[Path], space: Space) -> Any:
    """Return a float type that holds the values of all files, after checking their grids."""
    headers = list(map(nifti.read_header, paths))
    for path, header in zip(paths, headers, strict=True):
        if not header.space.is_like(space):
            raise ObjdimsError(f"{path} lies on another grid than {paths[0]}.")
    return np.result_type(np.float32, *{header.dtype for header in headers})


def _iterate_rows(row_paths: Sequence[Path | None], space: Space) -> Iterator[Any]:
    """Yield each row's volume, flattened in the file's own order, which needs no copy."""
    volumes = chain.from_iterable(
        nifti.iterate_volumes(path) if path else [np.full(space.shape, np.nan)]
        for path in row_paths
    )
    return (volume.ravel(order="F") for volume in volumes)


def _write_caches(
    voxels_by_cache: dict[Path, Ints], row_paths: Sequence[Path | None], row_count: int
) -> None:
    """Write the responses of each set of voxels to its .npy file."""
    paths = list(filter(None, row_paths))
    space = nifti.read_header(paths[0]).space
    dtype = _find_dtype(paths, space)
    with ExitStack() as stack:
        writers = []
        for cache_path, voxels in voxels_by_cache.items():
            writer = open_row_writer(cache_path, (row_count, len(voxels)), dtype)
            flat_indices = np.ravel_multi_index(tuple(voxels.T), space.shape, order="F")
            writers.append((stack.enter_context(writer), flat_indices))
        for row in _iterate_rows(row_paths, space):
            for write_rows, flat_indices in writers:
                write_rows(row.take(flat_indices))


def _format_voxel_names(voxels: Ints) -> Texts:
    """Return names such as 12_30_7."""
    numbers = np.array([str(number) for number in range(voxels.max() + 1)])
    x, y, z = numbers[voxels.T]
    return x + "_" + y + "_" + z


def read_volumes(
    row_paths: Sequence[Path | None],
    masks: Sequence[Path | None],
    conditions: Conditions,
    account: Account,
) -> list[Responses]:
    """Return the responses inside each mask. A mask of None keeps all voxels.

    `row_paths` is one 4-D file, or a file for each row of the conditions. A row with None is NaN.
    """
    paths = list(filter(None, row_paths))
    header = nifti.read_header(paths[0])
    space = header.space
    row_count = header.volume_count * len(row_paths)
    require_volume_count(paths, row_count, conditions)
    file_digests = [path and file_sha256(path) for path in row_paths]
    regions = []
    uncached = {}
    for mask in masks:
        labels = read_mask(mask, space, paths[0]) if mask else np.ones(space.shape, int)
        voxels = np.argwhere(labels)
        voxels = voxels[np.argsort(labels[*voxels.T], kind="stable")]  # Regions lie together.
        require_size((row_count, len(voxels)), paths[0])
        digest = content_key(file_digests, mask and file_sha256(mask))
        if not (cache_path := get_cache_path(digest, __name__)).exists():
            uncached[cache_path] = voxels
        inside = f" in {mask.name}" if mask else ""
        account.understood.append(
            f"{_describe_files(paths)}: {row_count:,} volumes of {len(voxels):,} voxels{inside}."
        )
        source = Mapped(str(cache_path), (OBSERVATION, TARGET), digest)
        numbers, region_indices = np.unique_inverse(labels[*voxels.T])
        region_labels = np.array(list(map(str, numbers)))[region_indices]
        names = _format_voxel_names(voxels)
        regions.append(Responses(source, names, None, region_labels, space, voxels))
    if uncached:
        _write_caches(uncached, row_paths, row_count)
    return regions
