"""A file of responses as a mapped array. What cannot be mapped is first copied into the cache."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.core.errors import ObjdimsError, listing
from objdims.core.recordings import AXES, OBSERVATION, TARGET, TIME, Mapped, Space, Texts
from objdims.core.sheets import SHEET_SUFFIXES, Account
from objdims.io.conditions import Conditions
from objdims.io.files import cache_root, content_key, file_sha256, replacing
from objdims.io.response_axes import find_axes
from objdims.io.response_bundle import BUNDLE_SUFFIX, BundleMetadata, read_bundle
from objdims.io.response_sheet import read_response_sheet, select_table_columns
from objdims.io.response_variables import choose_variable, list_called, opened_variables
from objdims.io.source import code_key

MOST_VALUES = 10**10  # In one file, counting only the voxels inside its mask.
_VALUES_PER_COPY = 20_000_000
_LISTS = (
    ("times", "time"),
    ("targets", "ch_names", "channels", "neurons", "voxels", "label"),
    ("regions",),
)


@dataclass(frozen=True)
class Responses:
    source: Mapped
    targets: Texts
    times: Floats | None = None
    labels: Texts | None = None  # (targets,) Their regions, or a mask's numbers for them.
    space: Space | None = None  # Of a NIfTI file.
    voxels: Ints | None = None  # (targets, 3)


def get_cache_path(digest: str, module: str) -> Path:
    """Return the .npy file for the responses with `digest`, as the code of `module` reads them."""
    return cache_root() / "responses" / f"{content_key(digest, code_key(module))[:32]}.npy"


@contextmanager
def open_row_writer(path: Path, shape: Sequence[int], dtype: Any) -> Iterator[Callable[[Any], Any]]:
    """Yield a function that appends rows to a .npy file, which appears once it is complete."""
    with replacing(path) as partial, partial.open("wb") as file:
        header: dict[str, Any] = {"descr": np.dtype(dtype).str, "fortran_order": False}
        header["shape"] = tuple(map(int, shape))
        np.lib.format.write_array_header_1_0(file, header)
        yield lambda rows: file.write(np.ascontiguousarray(rows, dtype).data)


def _cached(digest: str, values: Any) -> str:
    """A .npy file in the cache, written some rows at a time."""
    if not (path := get_cache_path(digest, __name__)).exists():
        step = max(1, _VALUES_PER_COPY // math.prod(values.shape[1:]))
        with open_row_writer(path, values.shape, values.dtype) as write_rows:
            for start in range(0, values.shape[0], step):
                write_rows(values[start : start + step])
    return str(path)


def require_size(shape: Sequence[int], where: object) -> None:
    if (count := math.prod(shape)) > MOST_VALUES:
        raise ObjdimsError(
            f"{where} holds {count:,} values, and the limit is {MOST_VALUES:,}. Keep fewer targets "
            "or time bins, or give each subject a file."
        )


def _format_name(name: Any) -> str:
    if isinstance(name, bytes):
        return name.decode(errors="replace")
    return str(name).removesuffix(".0") if isinstance(name, float) else str(name)


def _texts(given: Any, count: int) -> Texts | None:
    """If there is one for each target."""
    items = [] if given is None else np.asarray(given).tolist()
    return np.char.strip(list(map(_format_name, items))) if len(items) == count else None


def _names(given: Any, count: int, where: str, account: Account) -> Texts:
    if (names := _texts(given, count)) is not None and len(set(names)) == count:
        return names
    if given is not None:
        account.notes.append(f"{where} has no one name for each target, so they are numbered.")
    return np.arange(count).astype(str)


def _times(given: Any, stated: Sequence[float], count: int, where: str) -> Floats:
    if stated or given is None:
        first, step = stated or (0, 1)
        return (first + step * np.arange(count, dtype=float)).round(9)
    if len(given) != count or given.dtype.kind not in "iuf" or not (np.diff(given * 1.0) > 0).all():
        raise ObjdimsError(
            f"{where} has {count} time bins, but its {len(given)} times are not as many rising "
            "numbers. Give the first time and the step with --times."
        )
    # The shortest decimal form turns float32's 0.10000000149 back into 0.1.
    return np.array([float(str(time)) for time in given]).round(9)


def _mapped(values: Any, axes: tuple[str, ...], path: Path, part: object) -> Mapped:
    digest = content_key(file_sha256(path), part, values.shape)
    if isinstance(values, np.memmap):
        return Mapped(str(Path(str(values.filename)).absolute()), axes, digest)
    return Mapped(_cached(digest, values), axes, digest)


def _get_bundle_axes(
    path: Path, metadata: BundleMetadata, stated_axes: Sequence[str]
) -> tuple[str, ...]:
    """Return the axes that an object in memory stated. Only a table's can be overridden."""
    if stated_axes and list(stated_axes) != metadata.axes and metadata.row_labels is None:
        raise ObjdimsError(
            f"{path} has the axes {','.join(metadata.axes)}, and not {','.join(stated_axes)}. "
            "Leave --axes out."
        )
    return tuple(stated_axes or metadata.axes)


def _read_bundle(
    path: Path,
    conditions: Conditions,
    read_log: Account,
    stated_targets: Sequence[str],
    stated_axes: Sequence[str],
) -> tuple[Mapped, BundleMetadata]:
    """Read responses from memory, whose axes are never inferred."""
    values, metadata = read_bundle(path)
    require_size(values.shape, path)
    axes = _get_bundle_axes(path, metadata, stated_axes)
    if len(axes) != values.ndim:
        raise ObjdimsError(f"--axes names {len(axes)} axes, and {path} has {values.ndim}.")
    excluded = dict(metadata.excluded)
    columns = None
    if metadata.row_labels is not None and axes[0] == OBSERVATION:
        titles = metadata.targets or []
        columns, unused = select_table_columns(
            path, titles, metadata.row_labels, conditions, stated_targets
        )
        excluded |= unused
        if len(columns) < len(titles):
            values = np.asarray(values)[:, columns]
            metadata = replace(metadata, targets=[titles[column] for column in columns])
    elif stated_targets:
        raise ObjdimsError(f"--targets picks columns of a sheet, and {path} is none.")
    elif metadata.row_labels is not None:
        metadata = replace(metadata, targets=next(iter(metadata.row_labels.values()), None))
    if (count := values.shape[axes.index(OBSERVATION)]) != conditions.count:
        hint = "It needs one row for each observation, in the same order."
        if metadata.row_labels is None:
            hint += " If MNE dropped epochs, keep the rows in epochs.selection."
        raise ObjdimsError(
            f"{path} has {count:,} observations, but {conditions.name} has {conditions.count:,} "
            f"rows. {hint}"
        )
    read_log.set_aside(path.name, excluded)
    return _mapped(values, axes, path, columns), metadata


def read_array(
    path: Path,
    conditions: Conditions,
    account: Account,
    variable: str | None = None,
    stated_targets: Sequence[str] = (),
    stated_axes: Sequence[str] = (),
    stated_times: Sequence[float] = (),
) -> Responses:
    def axes_of(values: Any, where: str, lengths: dict[str, int]) -> tuple[str, ...]:
        require_size(values.shape, where)
        known = stated_axes, bool(stated_times)
        return find_axes(values, conditions.count, lengths, *known, where, conditions.name)

    name = ""
    times: Any = None
    regions: Any = None
    if path.suffix == BUNDLE_SUFFIX:
        source, metadata = _read_bundle(path, conditions, account, stated_targets, stated_axes)
        axes = source.axes
        names = metadata.targets
        regions = metadata.regions
        times = None if metadata.times is None else np.array(metadata.times)
    elif path.suffix.lower() in SHEET_SUFFIXES:
        numbers, by_axis = read_response_sheet(path, conditions, stated_targets, account)
        source = _mapped(numbers, axes := axes_of(numbers, str(path), {}), path, by_axis)
        names = by_axis[axes.index(TARGET)] if TARGET in axes else None
    elif stated_targets:
        raise ObjdimsError(f"--targets picks columns of a sheet, and {path} is none.")
    else:
        with opened_variables(path) as variables:
            name = choose_variable(variables, conditions.count, variable, path)
            used, (times, names, regions) = zip(
                *(list_called(variables, own) for own in _LISTS), strict=True
            )
            lengths = {
                a: len(own) for a, own in ((TIME, times), (TARGET, names)) if own is not None
            }
            axes = axes_of(variables[name], f"{path} ({name})" if name else str(path), lengths)
            source = _mapped(variables[name], axes, path, name)
            unused = [own for own in variables if own not in (name, *used)]
        account.set_aside(path.name, dict.fromkeys(unused, "as variables that are not needed"))
    where, sizes = path.name + f" ({name})" * bool(name), dict(zip(AXES, source.shape, strict=True))
    shown = " x ".join(f"{sizes[axis]:,} {axis}{'s' * (sizes[axis] > 1)}" for axis in axes)
    targets = _names(names, sizes[TARGET], where, account)
    account.understood.append(f"{where} was read as {shown}. The targets are {listing(targets)}.")
    bins = _times(times, stated_times, sizes[TIME], where) if TIME in axes else None
    labels = _texts(regions, sizes[TARGET])
    if regions is not None and labels is None:
        account.notes.append(
            f"{where} has {len(regions):,} regions for {sizes[TARGET]:,} targets, and not one for "
            "each. So all targets are one region."
        )
    return Responses(source, targets, bins, labels)
