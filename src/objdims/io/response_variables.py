"""Finding the responses, their times and their targets' names among a file's variables."""

import math
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from objdims.core.errors import ObjdimsError, listing, reworded
from objdims.core.names import with_nearest
from objdims.io.archives import unpacked
from objdims.io.matlab import require_decoded
from objdims.io.variables import load_variables, open_matlab_variables

_HDF5 = (".h5", ".hdf5", ".hdf")
_OBJECTS = "Python objects"  # In NumPy's refusal to map a pickle.


class _Stored:
    """An array in an HDF5 file, read as it is sliced."""

    def __init__(self, stored: Any) -> None:
        self._stored = stored
        self._empty = stored.attrs.get("_FillValue") if stored.dtype.kind in "iuf" else None
        self.shape = stored.shape or ()
        self.ndim = stored.ndim
        self.dtype = stored.dtype if self._empty is None else np.result_type(stored.dtype, "f4")

    def __getitem__(self, index: Any) -> Any:
        values = self._stored[index]
        return values if self._empty is None else np.where(values == self._empty, np.nan, values)


def _as_array(value: Any) -> Any:
    """MATLAB's sparse matrices, members of structs, and cells of equal arrays (trials)."""
    if hasattr(value, "toarray"):
        return value.toarray()
    if not (isinstance(value, list) and value):
        return value
    if len(value) == 1:
        return _as_array(value[0])
    if any(isinstance(cell, str) for cell in value):
        # An unfilled cell among names holds [].
        return ["" if getattr(cell, "size", None) == 0 else cell for cell in value]
    cells = [cell.toarray().squeeze() if hasattr(cell, "toarray") else cell for cell in value]
    are_alike = all(isinstance(cell, np.ndarray) and cell.shape == cells[0].shape for cell in cells)
    return np.stack(cells) if are_alike else cells


def _get_leaf_name(name: str) -> str:
    return name.rpartition("/")[2].lower()


def _about_pickles(text: str) -> str:
    remedy = " objdims opens no pickles, as they can run code. Save the array of numbers alone."
    return text + remedy * (_OBJECTS in text)


@contextmanager
def opened_variables(path: Path) -> Iterator[Mapping[str, Any]]:
    """Arrays that are read only as they are sliced, wherever the format allows."""
    import h5py

    suffix, found = path.suffix.lower(), dict[str, Any]()
    if suffix == ".npz" and zipfile.is_zipfile(path):
        for file in sorted(unpacked(path).glob("*.npy")):
            found[file.stem] = None
            with suppress(ObjdimsError):  # A pickled variable is never opened.
                found[file.stem] = load_variables(file)[""]
        yield found
    elif suffix == ".mat":
        with open_matlab_variables(path) as variables:
            # Without their regions, targets would be pooled.
            regions = {n: v for n, v in variables.items() if _get_leaf_name(n) == "regions"}
            require_decoded(regions, path)
            yield {name: _as_array(value) for name, value in variables.items()}
    elif suffix in _HDF5 and h5py.is_hdf5(path):
        try:
            file = h5py.File(path)
        except OSError as error:
            raise ObjdimsError(f"{path} is not a whole HDF5 file ({error}).") from None
        with file:
            file.visit(lambda name: found.update({name: file[name]}))
            arrays = {n: own for n, own in found.items() if hasattr(own, "shape") and n[0] != "#"}
            yield {name: _Stored(own) for name, own in arrays.items()}
    elif suffix in (".npy", ".npz", *_HDF5):
        with reworded(_about_pickles):
            loaded = load_variables(path)
        yield {name: _as_array(own) for name, own in loaded.items()}
    else:
        raise ObjdimsError(
            f"{path}: responses are read from .npy, .npz, .mat, HDF5, NIfTI and sheets, and in "
            "Python also from MNE's epochs."
        )


def _holds_cells(value: Any, count: int) -> bool:
    """Whether it may be trials that were not made into one array."""
    return isinstance(value, list) and len(value) == count and isinstance(value[0], np.ndarray)


def choose_variable(
    variables: Mapping[str, Any], count: int, stated: str | None, path: Path
) -> str:
    kinds = {name: getattr(own, "dtype", np.dtype(object)).kind for name, own in variables.items()}
    arrays = {name: variables[name].shape for name, kind in kinds.items() if kind in "biuf"}
    if stated and "" not in arrays:
        if stated not in arrays:
            shown = with_nearest(stated, arrays)
            raise ObjdimsError(
                f"--responses-variable: {path} has no array of numbers {shown}. Cells are read if "
                "their arrays have one size."
            )
        return stated
    tables = [name for name, shape in arrays.items() if sum(size > 1 for size in shape) > 1]
    fitting = [name for name in tables if count in arrays[name]]
    cells = [name for name, own in variables.items() if fitting and _holds_cells(own, count)]
    chosen = [name for name in arrays if name in ("", "responses")] or fitting + cells
    if len(chosen) > 1:
        raise ObjdimsError(
            f"{path}: the responses could be in {listing(chosen)}. Name the variable with "
            "--responses-variable."
        )
    if not (chosen or tables):
        raise ObjdimsError(f"{path} holds no table of numbers, only {listing(variables) or '-'}.")
    return chosen[0] if chosen else max(tables, key=lambda name: math.prod(arrays[name]))


def list_called(variables: Mapping[str, Any], names: Sequence[str]) -> tuple[str, Any]:
    """The name and items of a plain list, which FieldTrip repeats for each trial."""
    for name, own in variables.items():
        if _get_leaf_name(name) in names and (isinstance(own, list) or np.ndim(own)):
            with suppress(ValueError, IndexError):  # Ragged or empty.
                values = np.asarray(own[:]).squeeze()
                values = values[0] if values.ndim == 2 and (values == values[0]).all() else values
                if values.ndim == 1 and isinstance(values[0], str | bytes | np.number):
                    return name, values
    return "", None
