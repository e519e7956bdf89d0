"""The variables of a .npy, .npz, .mat or HDF5 file."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from objdims.core.errors import ObjdimsError
from objdims.io.matlab import open_matlab, read_matlab


def load_variables(path: Path) -> dict[str, Any]:
    """Members of structs and groups are named like paths. A .npy file's array has no name."""
    return dict(_leaves(_load(path), ""))


@contextmanager
def open_matlab_variables(path: Path) -> Iterator[dict[str, Any]]:
    """Yield what `load_variables` returns, with version 7.3's matrices read as they are sliced."""
    with open_matlab(path) as variables:
        yield dict(_leaves(variables, ""))


def _load(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".mat":
        return read_matlab(path)
    try:
        if suffix == ".npy":
            return np.lib.format.open_memmap(path, mode="r")
        if suffix == ".npz":
            with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
                return {name: _unless_pickled(archive, name) for name in archive}
        import h5py

        with h5py.File(path) as file:
            return _from_hdf5(file)
    except (ValueError, EOFError, OSError, KeyError, zipfile.BadZipFile) as error:
        raise ObjdimsError(f"{path} is not a whole array of numbers ({error}).") from None


def _unless_pickled(archive: Mapping[str, Any], name: str) -> Any:
    """Python objects are never unpickled, since that runs code."""
    try:
        return archive[name]
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        return None


def _from_hdf5(node: Any) -> Any:
    if not hasattr(node, "items"):
        return node[()]
    members = {name: _from_hdf5(member) for name, member in node.items()}
    if members and all(name.isdigit() for name in members):  # How rsatoolbox stores some lists.
        return [members[name] for name in sorted(members, key=int)]
    return members | {name: value for name, value in node.attrs.items() if np.ndim(value)}


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(member, f"{name}/{key}".lstrip("/"))
    else:
        yield name, value
