"""Decoding of MATLAB's version 7.3 (HDF5) into the arrays that SciPy returns for version 7."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from objdims.core.errors import ObjdimsError


@dataclass(frozen=True)
class MatlabObject:
    """A placeholder for a value that is not decoded: a string, table or function handle."""

    class_name: str


class StoredArray:
    """A numeric array that is read as it is sliced, in MATLAB's axis order and squeezed."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.shape = tuple(size for size in reversed(dataset.shape) if size != 1)
        self.ndim = len(self.shape)
        self.dtype = dataset.dtype

    def __getitem__(self, index: Any) -> Any:
        """Read the values at an integer or slice for each leading axis."""
        indices = iter(index if isinstance(index, tuple) else (index,))
        selection = [
            0 if size == 1 else next(indices, slice(None)) for size in reversed(self._dataset.shape)
        ]
        try:
            return self._dataset[tuple(reversed(selection))].T
        except OSError as error:
            raise ObjdimsError(
                f"{self._dataset.file.filename} is not a readable MATLAB file ({error})."
            ) from None


def decode_variables(file: Any, lazy: bool) -> dict[str, Any]:
    """Decode an open HDF5 file. If `lazy`, matrices outside cell arrays become StoredArrays."""
    return {name: _decode_node(file[name], lazy) for name in file if not name.startswith("#")}


def _decode_node(node: Any, lazy: bool) -> Any:
    class_name = _get_class_name(node)
    if node.attrs.get("MATLAB_object_decode"):
        return MatlabObject(class_name)
    if "MATLAB_sparse" in node.attrs:
        return _decode_sparse(node)
    if hasattr(node, "items"):
        return _decode_struct(node, lazy)
    if node.attrs.get("MATLAB_empty"):  # The dataset holds the shape instead of values.
        return np.empty(0, {"char": "U1", "cell": object, "struct": object}.get(class_name, float))
    if node.dtype == object:
        return _decode_cells(node)
    if class_name == "char":
        return _decode_characters(node[()].T)
    if node.dtype.names:
        return (node["real"] + 1j * node["imag"]).T
    if lazy and sum(size > 1 for size in node.shape) > 1:
        return StoredArray(node)
    return np.asarray(node[()]).T


def _get_class_name(node: Any) -> str:
    return np.bytes_(node.attrs.get("MATLAB_class", b"")).decode()


def _decode_cells(dataset: Any) -> Any:
    references = dataset[()].T
    cells = np.empty(references.shape, object)
    for index in np.ndindex(cells.shape):
        cells[index] = _decode_node(dataset.file[references[index]], lazy=False)
    return cells


def _decode_characters(code_units: Any) -> Any:
    """Return one string for each row of UTF-16 code units."""
    rows = np.atleast_2d(code_units).astype("<u2")
    strings = [
        row.tobytes().decode("utf-16-le", errors="replace")
        for row in rows.reshape(-1, rows.shape[-1])
    ]
    return np.array(strings).reshape(rows.shape[:-1])


def _decode_struct(group: Any, lazy: bool) -> Any:
    """Return a structured array. The fields of a struct array are references with no class."""
    fields = {name: _decode_node(group[name], lazy) for name in _list_fields(group)}
    is_array = bool(fields) and all(
        getattr(member, "dtype", None) == np.dtype(object) and not _get_class_name(member)
        for member in group.values()
    )
    shape = next(iter(fields.values())).shape if is_array else (1, 1)
    struct = np.empty(shape, [(name, object) for name in fields])
    for name, value in fields.items():
        if is_array:
            struct[name] = value
        else:
            struct[name][0, 0] = value
    return struct


def _list_fields(group: Any) -> list[str]:
    """Return a struct's fields in MATLAB's order. A long list is stored behind a reference."""
    import h5py

    stored = group.attrs.get("MATLAB_fields", ())
    if isinstance(stored, h5py.Reference):
        stored = group.file[stored][()]
    ordered = [letters.tobytes().decode() for letters in stored]
    return list(dict.fromkeys([*ordered, *group]))


def _decode_sparse(group: Any) -> Any:
    column_starts = group["jc"][()]
    shape = (int(group.attrs["MATLAB_sparse"]), len(column_starts) - 1)
    if "data" not in group:
        return scipy.sparse.csc_array(shape)
    values = _decode_node(group["data"], lazy=False)
    return scipy.sparse.csc_array((values, group["ir"][()], column_starts), shape)
