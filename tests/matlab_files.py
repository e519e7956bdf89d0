"""Writers that save the same variables as MATLAB's version 7 and version 7.3."""

import itertools
from pathlib import Path

import h5py
import numpy as np
import scipy

CLASS_NAMES = {"float64": "double", "float32": "single", "bool": "logical", "complex128": "double"}


def make_cells(items, shape=None):
    """Return a cell array that holds each of `items` whole."""
    cells = np.empty(len(items), object)
    for index, item in enumerate(items):
        cells[index] = item
    return cells.reshape(shape or (1, len(items)))


def make_struct_array(shape=None, **fields):
    """Return a struct array from a list of values for each field."""
    columns = {name: make_cells(values, shape) for name, values in fields.items()}
    struct = np.empty(next(iter(columns.values())).shape, [(name, object) for name in fields])
    for name, cells in columns.items():
        struct[name] = cells
    return struct


def save_version_7(path, variables):
    scipy.io.savemat(path, variables, do_compression=True)
    return Path(path)


def save_version_73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        writer = Hdf5Writer(file)
        for name, value in variables.items():
            writer.write_value(file, name, value)
    with Path(path).open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return Path(path)


SAVERS = {"v7": save_version_7, "v7.3": save_version_73}


def create_struct(group, name, fields):
    struct = group.create_group(name)
    letters = make_cells([np.frombuffer(field.encode(), "S1") for field in fields])[0]
    struct.attrs.create("MATLAB_fields", letters, dtype=h5py.vlen_dtype(np.dtype("S1")))
    return struct


class Hdf5Writer:
    """Writes the values that scipy.io.savemat takes, in the layout of version 7.3."""

    def __init__(self, file):
        self.references = file.create_group("#refs#")
        self.counter = itertools.count()

    def write_value(self, group, name, value):
        node, class_name = self.create_node(group, name, value)
        node.attrs["MATLAB_class"] = np.bytes_(class_name)
        return node

    def create_node(self, group, name, value):
        if isinstance(value, dict):
            struct = create_struct(group, name, list(value))
            for field, member in value.items():
                self.write_value(struct, field, member)
            return struct, "struct"
        if scipy.sparse.issparse(value):
            sparse = group.create_group(name)
            sparse.attrs["MATLAB_sparse"] = value.shape[0]
            sparse.update({"data": value.data, "ir": value.indices, "jc": value.indptr})
            return sparse, "double"
        array = np.asarray(value)
        if array.dtype.names:
            struct = create_struct(group, name, array.dtype.names)
            for field in array.dtype.names:
                struct.create_dataset(field, data=self.write_cells(array[field]).T)
            return struct, "struct"
        data, class_name = self.encode_array(array)
        if data.size:
            return group.create_dataset(name, data=data.T), class_name
        dataset = group.create_dataset(name, data=np.array(data.shape, "u8"))
        dataset.attrs["MATLAB_empty"] = 1
        return dataset, class_name

    def encode_array(self, array):
        if array.dtype.kind == "U":
            strings = np.atleast_1d(array).tolist()
            width = max(map(len, strings))
            rows = [np.frombuffer(text.ljust(width).encode("utf-16-le"), "<u2") for text in strings]
            return np.array(rows), "char"
        array = np.atleast_2d(array)
        if array.dtype == object:
            return self.write_cells(array), "cell"
        class_name = CLASS_NAMES.get(array.dtype.name, array.dtype.name)
        if array.dtype.kind == "c":
            return np.rec.fromarrays([array.real, array.imag], names="real,imag"), class_name
        return (array.astype("u1") if array.dtype == bool else array), class_name

    def write_cells(self, cells):
        references = np.empty(cells.shape, h5py.ref_dtype)
        for index in np.ndindex(cells.shape):
            name = f"r{next(self.counter)}"
            references[index] = self.write_value(self.references, name, cells[index]).ref
        return references
