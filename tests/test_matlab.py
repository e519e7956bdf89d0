"""A .mat file reads the same in version 7 and version 7.3."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy

import objdims
from matlab_files import SAVERS, make_cells, make_struct_array, save_version_73
from objdims import ObjdimsError
from objdims.io.matlab import open_matlab, read_matlab
from objdims.io.matlab_hdf5 import MatlabObject
from rdm_samples import NAMES, assert_holds, people, read, square

WORDS = ["V1", "x", "fish hook", "café", "Größe", "猫", "молоток"]
SHAPES = [(1, 1), (1, 3), (3, 1), (2, 3), (3, 3), (2, 1, 3), (2, 3, 2)]
each_version = pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)


def generate_value(random, depth):
    """Return a random MATLAB value, with containers nested up to `depth` levels."""
    shape = SHAPES[random.integers(len(SHAPES))]
    numbers = random.normal(size=shape)
    if not depth or random.random() < 0.3:
        leaves = [
            numbers,
            numbers.astype("f4"),
            (10 * numbers).astype("i2"),
            numbers > 0,
            numbers + 1j,
            scipy.sparse.csc_array(np.tri(3, 4)),
            str(random.choice(WORDS)),
            np.array([word.ljust(9) for word in random.choice(WORDS, 3)]),
            make_cells(random.choice(WORDS, numbers.size).tolist(), shape),
            "",
            np.empty((0, 0)),
            np.empty((0, 3)),
            np.empty((0, 0), object),
        ]
        return leaves[random.integers(len(leaves))]

    def generate_members():
        return [generate_value(random, depth - 1) for _ in range(numbers.size)]

    match random.choice(["cell", "struct", "struct array"]):
        case "cell":
            return make_cells(generate_members(), shape)
        case "struct":
            return {name: generate_value(random, depth - 1) for name in ("z", "a10", "a2")}
    return make_struct_array(shape, second=generate_members(), first=generate_members())


def assert_identical(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert_identical(list(actual.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_identical(actual_item, expected_item)
    elif scipy.sparse.issparse(expected):
        assert_identical(actual.toarray(), expected.toarray())
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("seed", range(40))
def test_random_variables_read_the_same_in_both_versions(seed):
    random = np.random.default_rng(seed)
    variables = {name: generate_value(random, 2) for name in ("rdms", "b", "Labels", "a")}
    expected, actual = (read_matlab(save(f"{key}.mat", variables)) for key, save in SAVERS.items())
    assert_identical(actual, expected)


@each_version
def test_containers_keep_their_shape_and_text(save):
    variables = {
        "cells": make_cells(["a", "", "café", "猫", 1.0, make_cells(["x", "y"])], (2, 3)),
        "nested": {"inner": {"name": "IT"}},
        "structs": make_struct_array(fit=[{"r": 0.5}, {"r": 0.25}]),
    }
    assert read_matlab(save("data.mat", variables)) == {
        "cells": [["a", "", "café"], ["猫", 1.0, ["x", "y"]]],
        "nested": {"inner": {"name": "IT"}},
        "structs": {"fit": {"r": [0.5, 0.25]}},
    }


def test_matrices_of_version_73_are_sliced_from_the_file():
    values = np.arange(60.0).reshape(3, 1, 4, 5)
    with open_matlab(save_version_73("data.mat", {"glm": {"betas": values}})) as variables:
        stored = variables["glm"]["betas"]
        assert not isinstance(stored, np.ndarray) and stored.shape == (3, 4, 5)
        np.testing.assert_array_equal(stored[1:], values[1:, 0])
        np.testing.assert_array_equal(stored[:2, 1:3], values[:2, 0, 1:3])


@each_version
def test_a_truncated_file_is_refused(save):
    path = save("data.mat", {"values": np.random.default_rng(0).normal(size=(50, 50))})
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ObjdimsError, match="not a readable MATLAB file"):
        read_matlab(path)


@each_version
@pytest.mark.parametrize("layout", ["subjects by regions", "regions by subjects", "nested"])
def test_cells_of_subjects_and_regions(save, layout):
    values = people(10).reshape(5, 2, -1)
    cells = make_cells([square(row).to_numpy() for row in values.reshape(10, -1)], (5, 2))
    layouts = {
        "subjects by regions": cells,
        "regions by subjects": cells.T,
        "nested": make_cells([row[None] for row in cells]),
    }
    labels = {"labels": make_cells(NAMES), "rois": np.array(["V1 ", "FFA"])}
    regions, _ = read(save("rsa.mat", {"rdms": layouts[layout], **labels}))
    assert list(regions) == ["V1", "FFA"]
    assert_holds(regions["V1"], values[:, 0])
    assert_holds(regions["FFA"], values[:, 1])


@each_version
def test_an_empty_cell_is_a_subject_without_that_region(save):
    values = people(6)
    cells = make_cells([square(row).to_numpy() for row in values], (3, 2))
    cells[1, 1] = np.empty((0, 0))
    values[3] = np.nan
    variables = {"rdms": cells, "labels": make_cells(NAMES), "rois": make_cells(["V1", "IT"])}
    assert_holds(read(save("rsa.mat", variables))[0]["IT"], values[1::2])


@each_version
def test_rdms_in_nested_structs(save):
    values = people(2)
    results = {"V1": {"rdm": values[0]}, "IT": {"rdm": values[1]}}
    regions, _ = read(save("rsa.mat", {"results": results, "labels": make_cells(NAMES)}))
    assert_holds(regions["results V1 rdm"], values[0])
    assert_holds(regions["results IT rdm"], values[1])


@pytest.mark.parametrize("name", ["rois", "labels"])
def test_a_needed_string_array_is_refused_with_the_conversion(name):
    save_version_73("rsa.mat", {"rdms": people(2), name: np.ones((1, 6), "u4")})
    with h5py.File("rsa.mat", "r+") as file:
        file[name].attrs.update(MATLAB_class=np.bytes_("string"), MATLAB_object_decode=3)
    assert read_matlab(Path("rsa.mat"))[name] == MatlabObject("string")
    with pytest.raises(ObjdimsError, match=f"'{name}' is a MATLAB string object.*cellstr"):
        read("rsa.mat", ordered=name != "labels")


@each_version
@pytest.mark.parametrize("regions", [make_cells(["V1", "IT"] * 6), np.array(["V1", "IT"] * 6)])
@pytest.mark.parametrize("layout", ["matrix", "singleton axis", "cell for each trial"])
def test_responses_keep_their_regions(save, regions, layout):
    values = np.random.default_rng(0).normal(size=(16, 12))
    layouts = {
        "matrix": values,
        "singleton axis": values[:, None],
        "cell for each trial": make_cells(list(values)),
    }
    path = save("spikes.mat", {"responses": layouts[layout], "regions": regions})
    options = {"conditions": NAMES, "distance": "correlation"}
    actual = objdims.rdm(responses=path, **options)
    expected = objdims.rdm(responses={"V1": values[:, ::2], "IT": values[:, 1::2]}, **options)
    np.testing.assert_allclose(actual.sort_index(), expected.sort_index())
