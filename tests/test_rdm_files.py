from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

from objdims import ObjdimsError, api
from rdm_samples import read_rdms
from support import QUICK, analyse, object_name, write_features, write_study

NAMES = [object_name(number) for number in range(9)]
CONDENSED = np.array(
    [pdist(np.random.default_rng(seed).normal(size=(9, 3))) for seed in range(3)]
).round(4)
SQUARE = np.array([squareform(row) for row in CONDENSED])
TABLE = pd.DataFrame(SQUARE[0], NAMES, NAMES)


@pytest.fixture
def order():
    Path("order.txt").write_text("\r\n".join(NAMES) + "\r\n\r\n", encoding="utf-8-sig")
    return Path("order.txt")


def test_untitled_row_labels_may_come_last():
    TABLE.assign(**{"": NAMES}).to_csv("it.csv", index=False)
    (rdms,) = read_rdms(Path("it.csv"), None)
    np.testing.assert_array_equal(rdms.select(NAMES).values, CONDENSED[:1])


def save_version_73(path, array):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("rdms", data=array.T).attrs["MATLAB_class"] = np.bytes_("double")
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


LAYOUTS = {
    "square": SQUARE[0],
    "condensed": CONDENSED[0],
    "stack": SQUARE,
    "subjects last": SQUARE.T,
    "condensed stack": CONDENSED,
    "condensed columns": CONDENSED.T,
    "lower": np.tril(SQUARE),
    "upper": np.triu(SQUARE),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("it.npy", np.save),
        ("it.mat", lambda p, a: savemat(p, {"x": a})),
        ("it.mat", save_version_73),
    ],
    ids=["npy", "v5", "v7.3"],
)
def test_array_layouts(layout, name, save, order):
    save(name, LAYOUTS[layout])
    (rdms,) = read_rdms(Path(name), order)
    assert (rdms.region, rdms.conditions) == ("it", tuple(NAMES))
    np.testing.assert_array_equal(
        rdms.values, CONDENSED[:1] if layout in ("square", "condensed") else CONDENSED
    )


SHEETS = {
    "labelled": TABLE.to_csv(),
    "european": TABLE.to_csv(sep=";", decimal=","),
    "titled": "RDM of subject 1\n\n" + TABLE.to_csv(index_label="object"),
    "columns in another order": TABLE[NAMES[::-1]].to_csv(),
    "labels last, and remarks": TABLE.assign(object=NAMES, remarks="checked").to_csv(index=False)
    + "Source: pilot\n",
    "header only": TABLE.to_csv(index=False),
    "bare": TABLE.to_csv(index=False, header=False),
    "lower triangle": TABLE.where(np.tri(9, dtype=bool)).to_csv(),
    "one row": ",".join(map(str, CONDENSED[0])),
    "one column": "\n".join(map(str, CONDENSED[0])),
}


@pytest.mark.parametrize("kind", SHEETS)
def test_sheets(kind, order):
    Path("it.csv").write_text(SHEETS[kind])
    (rdms,) = read_rdms(Path("it.csv"), order)
    assert rdms.conditions == tuple(NAMES)
    np.testing.assert_array_equal(rdms.values, CONDENSED[:1])


@pytest.mark.parametrize("header", ["", " ".join(NAMES)])
def test_text_from_savetxt(header, order):
    np.savetxt("it.txt", SQUARE[0], header=header)
    (rdms,) = read_rdms(Path("it.txt"), None if header else order)
    assert rdms.conditions == tuple(NAMES)
    np.testing.assert_array_equal(rdms.values, CONDENSED[:1])


def test_numbered_conditions_and_a_row_of_totals():
    pd.DataFrame(SQUARE[0], range(1, 10), range(1, 10)).to_csv("it.csv")
    (rdms,) = read_rdms(Path("it.csv"))
    assert rdms.conditions == tuple("123456789") and (rdms.values == CONDENSED[0]).all()
    pd.concat([TABLE, TABLE.sum().to_frame("Total").T]).to_csv("it.csv")
    with pytest.raises(ObjdimsError, match="only the rows or only the columns name total"):
        read_rdms(Path("it.csv"))


def test_every_scan_of_a_struct_array_is_read_and_averaged():
    struct = np.zeros((1, 3, 2), dtype=[("RDM", object), ("name", object)])
    for subject, scan in np.ndindex(3, 2):
        struct[0, subject, scan] = (
            SQUARE[subject] * (0.5 + scan),
            f"FFA | S{subject} | Session: {scan}",
        )
    savemat("brain.mat", {"RDMs": struct, "labels": np.array(NAMES, dtype=object)})
    (rdms,) = read_rdms(Path("brain.mat"))
    assert (rdms.region, rdms.subjects, rdms.conditions) == (
        "FFA",
        ("S0", "S1", "S2"),
        tuple(NAMES),
    )
    np.testing.assert_allclose(rdms.values, CONDENSED)


def test_a_struct_of_complex_numbers_is_refused(order):
    savemat("brain.mat", {"RDMs": {"RDM": SQUARE[0] + 1j, "name": "FFA"}})
    with pytest.raises(ObjdimsError, match="something other than matrices"):
        read_rdms(Path("brain.mat"), order)


def test_conditions_are_aligned_by_label(order):
    features = write_study(n_objects=9)["features"]
    np.save("it.npy", SQUARE)
    Path("folder/it").mkdir(parents=True)
    for seed, matrix in enumerate(SQUARE):
        names = np.random.default_rng(seed).permutation(NAMES)
        pd.DataFrame(matrix, NAMES, NAMES).loc[names, names].rename(str.upper).to_csv(
            f"folder/it/{seed + 1}.csv"
        )
    plain = analyse("plain", features=features, rdms="it.npy", rdm_order=order, **QUICK)
    assert analyse("shuffled", features=features, rdms="folder/it", **QUICK)["brain"].equals(
        plain["brain"]
    )


def test_conditions_may_be_single_images():
    features = write_study(n_objects=4, n_exemplars=3)["features"]
    np.save("it.npy", pdist(np.load("net/features.npy"), "correlation"))
    results = analyse(features=features, rdms="it.npy", rdm_order="net/file_names.txt", **QUICK)
    assert results["brain"]["r"].tolist() == [1]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (SQUARE[0, :5, :5], r"shape \(5, 5\), but 9 conditions"),
        (10 - SQUARE, "similarities"),
        (np.arange(81.0).reshape(9, 9), "not symmetric"),
        (SQUARE[0] * (1 + 0.01 * np.tri(9)), "not symmetric"),
        (SQUARE + 1j, "holds no RDMs"),
        (np.append(CONDENSED[0, 1:], np.inf), "infinite values"),
        (np.array([{}], dtype=object), "not a whole array of numbers"),
    ],
)
def test_bad_matrices(array, message, order):
    np.save("it.npy", array)
    with pytest.raises(ObjdimsError, match=message):
        read_rdms(Path("it.npy"), order)


def test_unlabelled_matrices_need_an_order():
    np.save("it.npy", SQUARE)
    with pytest.raises(ObjdimsError, match="--rdm-order"):
        read_rdms(Path("it.npy"))


@pytest.mark.parametrize("width", [1, 2])
def test_a_whole_run_on_features_too_narrow_to_correlate(width, order):
    places = np.random.default_rng(0).normal(size=(9, width))
    images = [f"{name}/{exemplar}.png" for name in NAMES for exemplar in range(3)]
    features = write_features(Path("size"), images, places.repeat(3, axis=0))
    np.save("it.npy", pdist(places))
    results = analyse(features=features, rdms="it.npy", rdm_order=order, **QUICK)
    assert results["brain"]["r"].tolist() == results["geometry"]["identification"].tolist() == [1]
    assert results["brain"]["distance"].iloc[0] != "1 - r"


def test_five_conditions_are_too_few():
    TABLE.iloc[:5, :5].to_csv("it.csv")
    with pytest.raises(ObjdimsError, match=r"5 conditions with images\. At least 8"):
        api.check(features=write_study(n_objects=5)["features"], rdms="it.csv")


def test_a_cell_that_one_triangle_lacks_comes_from_the_other(order):
    matrix = SQUARE[0].copy()
    matrix[0, 1] = matrix[3, 2] = np.nan
    np.save("it.npy", matrix)
    np.testing.assert_array_equal(read_rdms(Path("it.npy"), order)[0].values, CONDENSED[:1])


@pytest.mark.parametrize("axis", [0, 2])
def test_as_many_subjects_as_conditions(axis, order):
    values = np.array([pdist(np.random.default_rng(seed).normal(size=(9, 3))) for seed in range(9)])
    np.save("it.npy", np.stack([squareform(row) for row in values], axis))
    np.testing.assert_array_equal(read_rdms(Path("it.npy"), order)[0].values, values)


def test_an_order_may_not_repeat_a_condition(order):
    order.write_text("cat\ndog\naxe\nCat\n")
    with pytest.raises(ObjdimsError, match=r"order\.txt names a condition twice: cat"):
        read_rdms(Path("it.npy"), order)


def test_an_order_inside_the_folder_is_not_an_rdm(order):
    Path("it").mkdir()
    np.save("it/anna.npy", SQUARE[0])
    assert read_rdms(Path("it"), order.rename("it/order.csv"))[0].subjects == ("anna",)


def test_a_pickle_is_refused_unread():
    Path("it.pkl").touch()
    with pytest.raises(ObjdimsError, match="is a pickle"):
        read_rdms(Path("it.pkl"))


def test_two_lists_of_labels_need_the_order_to_choose(order):
    np.savez("it.npz", rdm=SQUARE[0], german=list("abcdefghi"), english=NAMES)
    with pytest.raises(ObjdimsError, match="each of german, english could name the conditions"):
        read_rdms(Path("it.npz"))
    assert read_rdms(Path("it.npz"), order)[0].conditions == tuple(NAMES)
