"""Each participant's own labels, order files, and numbered RDMs that are no subjects."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy
from scipy.spatial.distance import squareform

from matlab_files import SAVERS, make_cells, make_struct_array, save_version_7
from objdims import ObjdimsError
from rdm_samples import NAMES, assert_holds, order_file, people, read, read_rdms, square
from support import SHARED, need

VALUES = people()
ORDERS = [np.random.default_rng(seed).permutation(NAMES).tolist() for seed in range(3)]


def reorder_matrices(orders):
    pairs = zip(VALUES, orders, strict=True)
    return [square(row).loc[order, order].to_numpy() for row, order in pairs]


def name_variables(rdm_name, label_name, owners, orders=ORDERS):
    variables = {}
    for owner, matrix, order in zip(owners, reorder_matrices(orders), orders, strict=True):
        variables[rdm_name.format(owner)] = squareform(matrix)
        variables[label_name.format(owner)] = np.array(order)
    return variables


MATRICES = reorder_matrices(ORDERS)
LABEL_CELLS = [make_cells(order) for order in ORDERS]
LAYOUTS = {
    "Meadows": name_variables("rdmutv_{}", "stimuli_{}", ["able_fly", "able_koi", "bold_fly"]),
    "numbered": name_variables("rdm_sub{}", "labels_sub{}", [1, 2, 3]),
    "subject first": name_variables("s{}_rdm", "s{}_conditions", [1, 2, 3]),
    "a struct each": {
        f"sub{index}": {"rdm": MATRICES[index], "labels": LABEL_CELLS[index]} for index in range(3)
    },
    "struct array": {"data": make_struct_array(rdm=MATRICES, stimuli=LABEL_CELLS)},
    "toolbox struct": {
        "RDMs": make_struct_array(
            RDM=MATRICES, name=["b | s1", "b | s2", "b | s3"], labels=LABEL_CELLS
        )
    },
    "parallel cells": {"rdms": make_cells(MATRICES), "labels": make_cells(LABEL_CELLS)},
    "a row each": {"rdms": np.dstack(MATRICES), "labels": np.array(ORDERS, object)},
    "a column each": {"rdms": np.dstack(MATRICES), "labels": np.array(ORDERS, object).T},
}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_participant_is_read_in_their_own_order(layout, save):
    regions, account = read(save("b.mat", LAYOUTS[layout]))
    assert list(regions) == ["b"] and "set aside" not in account
    assert_holds(regions["b"], VALUES)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_stated_order_never_replaces_individual_labels(layout):
    with pytest.raises(ObjdimsError, match="but the stated order has"):
        read_rdms(save_version_7("b.mat", LAYOUTS[layout]), order_file(ORDERS[0]))


def test_participants_may_have_different_conditions():
    orders = [ORDERS[0], NAMES[:0:-1], ORDERS[2]]
    variables = name_variables("rdmutv_{}", "stimuli_{}", ["anna", "bert", "cleo"], orders)
    regions, account = read(save_version_7("b.mat", variables))
    expected = VALUES.copy()
    expected[1, :15] = np.nan
    assert_holds(regions["b"], expected)
    assert "subject bert in b.mat does not have cat" in account


def test_regions_may_have_their_own_labels():
    np.savez("b.npz", **name_variables("{}", "{}_labels", ["V1", "V4", "IT"]))
    regions, _ = read("b.npz")
    for name, values in zip(["V1", "V4", "IT"], VALUES, strict=True):
        assert_holds(regions[name], values)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (name_variables("rdm_{}", "labels_{}", ["anna", "bert", "cleo"]), "subjects or regions"),
        (LAYOUTS["numbered"] | {"labels_sub2": np.array(NAMES[1:])}, "rdm_sub2 has no list"),
        (LAYOUTS["numbered"] | {"labels": np.array(NAMES)}, "in the order of labels, or"),
        (LAYOUTS["numbered"] | {"names_sub2": np.array(NAMES)}, "labels_sub2, names_sub2 could"),
        (LAYOUTS["numbered"] | {"rdm_sub2": np.vander(range(16))}, "not symmetric"),
    ],
)
def test_unclear_labels_are_refused(variables, message):
    with pytest.raises(ObjdimsError, match=message):
        read(save_version_7("b.mat", variables))


def test_an_export_of_meadows_is_one_region():
    path = SHARED / "testdata/meadows/Meadows_myExp_v_v1_arrangement_1D.mat"
    need(path.is_file(), "the Meadows export is not beside the checkout")
    (rdms,) = read_rdms(path)
    content = scipy.io.loadmat(path)
    assert rdms.subjects == ("able_fly", "clean_koi", "cuddly_bunny")
    for subject, values in zip(rdms.subjects, rdms.values, strict=True):
        assert rdms.conditions == tuple(content[f"stimuli_{subject}"])
        np.testing.assert_array_equal(values, content[f"rdmutv_{subject}"][0])


LINES = "\n".join(NAMES)
TABLE = pd.DataFrame({"stimulus": NAMES})
ORDER_FILES = {
    "bare.csv": LINES,
    "one row.csv": ",".join(NAMES),
    "file name.csv": "file_name\n" + LINES,
    "condition.txt": "Condition\n" + LINES,
    "object.txt": "object\n" + LINES,
    "savetxt.txt": "# order\n" + LINES,
    "series.csv": pd.Series(NAMES).to_csv(),
    "indexed.csv": TABLE.to_csv(),
    "from R.csv": TABLE.set_axis(["x"], axis=1).set_axis(range(1, 17)).to_csv(quoting=1),
    "quoted.csv": TABLE.to_csv(index=False, quoting=1),
    "more columns.tsv": TABLE.assign(category=["animal", "tool"] * 8).to_csv(sep="\t"),
}


@pytest.mark.parametrize("name", ORDER_FILES)
@pytest.mark.parametrize("rdm_name", ["it.npy", "bare.txt", "numbered.csv", "labelled.csv"])
def test_an_order_file_may_have_a_header(name, rdm_name):
    Path("orders").mkdir()
    Path("orders", name).write_text(ORDER_FILES[name], encoding="utf-8")
    np.save("it.npy", VALUES[0])
    np.savetxt("bare.txt", squareform(VALUES[0]))
    pd.DataFrame(squareform(VALUES[0])).to_csv("numbered.csv")
    square(VALUES[0]).to_csv("labelled.csv")
    (rdms,) = read_rdms(Path(rdm_name), Path("orders", name))
    assert rdms.conditions == tuple(NAMES)
    assert_holds(rdms, VALUES[0])


def test_the_first_condition_may_be_called_object():
    np.save("it.npy", VALUES[0])
    names = ["object", *NAMES[1:]]
    assert read_rdms(Path("it.npy"), order_file(names))[0].conditions == tuple(names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Motiv\n" + LINES, "first line, 'Motiv', is a header"),
        ("file_name\n" + "\n".join(NAMES[1:]), "but 15 conditions are named"),
        (TABLE.sort_values("stimulus").to_csv(), "that of its rows, or that of the numbers"),
        (TABLE.assign(label=NAMES[::-1]).to_csv(), "Call that one 'condition'"),
    ],
)
def test_unclear_order_files_are_refused(text, message):
    np.save("it.npy", VALUES[0])
    Path("order.csv").write_text(text, encoding="utf-8")
    with pytest.raises(ObjdimsError, match=message):
        read_rdms(Path("it.npy"), Path("order.csv"))


def make_time_course(count, noise):
    """Return RDMs that move from one geometry to another, with independent noise in each bin."""
    series = np.linspace(people(1)[0], people(1, seed=1)[0], count)
    return series + np.random.default_rng(0).normal(0, noise, series.shape)


@pytest.mark.parametrize("layout", ["it.npy", "columns.csv", "rows.csv", "directory"])
@pytest.mark.parametrize(
    "series", [make_time_course(12, 0), make_time_course(50, 1), people(200)], ids=len
)
def test_numbered_time_bins_are_not_subjects(series, layout):
    np.save("it.npy", series)
    pd.DataFrame(series.T).to_csv("columns.csv")
    pd.DataFrame(series).to_csv("rows.csv")
    Path("directory").mkdir()
    for index, row in enumerate(series):
        np.save(f"directory/rdm_{index:03}.npy", row)
    with pytest.raises(ObjdimsError, match=r"only numbered.*times, sessions or subjects"):
        read(layout, ordered=True)


def test_a_list_says_what_numbered_rdms_are():
    series = people(200)
    np.savez("it.npz", rdms=series, subjects=np.arange(200))
    assert len(read("it.npz", ordered=True)[0]["it"].subjects) == 200
    np.savez("it.npz", rdms=series[:12], times=np.arange(12))
    assert len(read("it.npz", ordered=True)[0]) == 12


@pytest.mark.parametrize("count", [10, 16, 30, 100])
def test_numbered_subjects_are_read(count):
    for seed in range(5):
        np.save("it.npy", people(count, seed))
        assert len(read("it.npy", ordered=True)[0]["it"].subjects) == count
