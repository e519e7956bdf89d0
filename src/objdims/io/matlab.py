"""MATLAB files, read alike in every version.

Axes of length 1 are removed. A cell array becomes nested lists, a struct a dictionary, and an array
or cell array of structs a dictionary of nested lists. Variables are sorted by name, because
version 7.3 does not keep their order.
"""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from objdims.core.errors import ObjdimsError
from objdims.core.names import natural_order
from objdims.io.matlab_hdf5 import MatlabObject, decode_variables


def read_matlab(path: Path) -> dict[str, Any]:
    """Read all variables into memory."""
    with open_matlab(path, lazy=False) as variables:
        return variables


@contextmanager
def open_matlab(path: Path, lazy: bool = True) -> Iterator[dict[str, Any]]:
    """Yield the variables. If `lazy`, the matrices of version 7.3 are read as they are sliced."""
    import h5py

    with ExitStack() as stack:
        try:
            if h5py.is_hdf5(path):
                content = decode_variables(stack.enter_context(h5py.File(path)), lazy)
            else:
                content = _load_with_scipy(path)
        except Exception as error:  # SciPy and h5py raise many kinds on a damaged file.
            raise ObjdimsError(f"{path} is not a readable MATLAB file ({error}).") from None
        yield {name: _simplify(content[name]) for name in sorted(content, key=natural_order)}


def require_decoded(variables: Mapping[str, Any], path: Path) -> None:
    """Refuse variables that a reader needs, if they are MATLAB objects such as string arrays."""
    for name, value in variables.items():
        while isinstance(value, list) and value:
            value = value[0]
        if isinstance(value, MatlabObject):
            raise ObjdimsError(
                f"{path}: '{name}' is a MATLAB {value.class_name} object, which cannot be read. "
                "Convert text with cellstr() and numbers with double(), and save it again."
            )


def _load_with_scipy(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        # The header ends in the byte order, except in version 4, which has no Unicode. SciPy's
        # default codec would keep only the low byte of each character.
        codec = {b"IM": "utf-16-le", b"MI": "utf-16-be"}.get(stream.read(128)[126:])
        options = {"uint16_codec": codec} if codec else {}
        content = scipy.io.loadmat(stream, spmatrix=False, **options)
    return {name: value for name, value in content.items() if not name.startswith("__")}


def _simplify(value: Any) -> Any:
    """Convert a value as SciPy returns it into the form that the module's docstring describes."""
    if isinstance(value, scipy.io.matlab.MatlabOpaque):
        return MatlabObject(str(value["_Class"].item()))
    if isinstance(value, scipy.io.matlab.MatlabFunction):
        return MatlabObject("function_handle")
    if isinstance(value, scipy.io.matlab.MatlabObject):
        return MatlabObject(str(value.classname))
    if value is None:  # SciPy's struct with no fields.
        return {}
    if not isinstance(value, np.ndarray):
        return value
    if not value.size:
        return {"U": "", "O": [], "V": []}.get(value.dtype.kind, np.empty(0))
    if value.dtype.names is not None:
        return {name: _simplify(value[name]) for name in value.dtype.names}
    if value.dtype == object:
        return _simplify_cells(value.squeeze())
    return value.item() if value.size == 1 else value.squeeze()


def _simplify_cells(cells: Any) -> Any:
    if cells.ndim == 0:
        return _simplify(cells.item())
    return _merge_structs([_simplify_cells(cells[index, ...]) for index in range(len(cells))])


def _merge_structs(structs: list[Any]) -> Any:
    """Turn dictionaries with the same keys into a dictionary of lists. Other items stay a list."""
    if not all(isinstance(item, dict) and item.keys() == structs[0].keys() for item in structs):
        return structs
    return {name: _merge_structs([item[name] for item in structs]) for name in structs[0]}
