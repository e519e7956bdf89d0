from pathlib import Path

import h5py
import numpy as np
import pytest
import rsatoolbox
from scipy.io import savemat
from scipy.spatial.distance import squareform

from objdims import ObjdimsError
from rdm_samples import NAMES, assert_holds, people, read, square

VALUES = people(6)
SQUARES = np.array([squareform(row) for row in VALUES])
MEANS = (VALUES[::2] + VALUES[1::2]) / 2
LABELS = np.array(NAMES, dtype=object)


def folder(files):
    for name, values in files.items():
        Path("IT", name).parent.mkdir(parents=True, exist_ok=True)
        square(values).to_csv(f"IT/{name}.csv")
    return "IT"


def crossed(template, levels):
    names = [template.format(subject, level) for subject in (1, 2, 3) for level in levels]
    return dict(zip(names, VALUES, strict=True))


@pytest.mark.parametrize(
    "template",
    [
        "sub-0{}_ses-{}",
        "S{}_run{}",
        "rdm_subject{}_Session {}",
        "p{}-day{}",
        "sub-{0}/ses-{1}/rdm",
        "scan{1}_subj{0}",
        "anna{}x_run{}",
    ],
)
def test_sessions_are_averaged(template):
    regions, account = read(folder(crossed(template, (1, 2))))
    assert_holds(regions["IT"], MEANS)
    assert "3 subjects" in account and "mean of 2 sessions" in account


@pytest.mark.parametrize(
    ("template", "levels", "second"),
    [
        ("sub-{}_{}", ("FFA", "V1"), "V1"),
        ("sub-{}_roi-{}", ("front", "rear"), "rear"),
        ("{1}/s{0}", ("EVC", "LOC"), "LOC"),
        ("sub-{}_{}", ("post", "pre"), "IT pre"),
        ("sub-{}_{}ms", (100, 200), "IT 200ms"),
        ("s{}_t{}", (-50, 50), "IT t50"),
    ],
)
def test_regions_and_time_points_are_kept_apart(template, levels, second):
    regions, _ = read(folder(crossed(template, levels)))
    assert len(regions) == 2
    assert_holds(regions[second], VALUES[1::2])


@pytest.mark.parametrize(
    "names",
    [
        ("anna", "bob", "cleo"),
        ("BE", "IT", "SE"),
        ("s1", "s2", "s3"),
        ("AB", "SD", "TK"),
        ("control_1", "control_2", "patient_1", "patient_2"),
        ("group1_a", "group1_b", "group2_c"),
    ],
)
def test_plain_names_are_subjects(names):
    regions, _ = read(folder(dict(zip(names, VALUES, strict=False))))
    assert regions["IT"].subjects == names


def test_a_folder_of_regions():
    assert set(read(folder({"V1": VALUES[0], "lFFA": VALUES[1], "PPA": VALUES[2]}))[0]) == {
        "V1",
        "lFFA",
        "PPA",
    }


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("group_mean", np.median(VALUES, axis=0)),
        ("sub-all", VALUES[4]),
        ("model_animacy", VALUES[4]),
        ("sub-1_mean", VALUES[4]),
        ("GrandAverage", VALUES[4]),
        ("sub-99", VALUES[:3].mean(0).round(2)),
        ("sub-1 copy", VALUES[1]),
    ],
)
def test_means_and_copies_are_set_aside(name, values):
    files = {f"sub-{i}": VALUES[i] for i in range(3)}
    regions, account = read(folder(files | {name: values}))
    assert_holds(regions["IT"], VALUES[:3])
    assert name in account.partition("set aside")[2]


def test_other_files_are_named_but_a_damaged_subject_stops():
    folder({"anna": VALUES[0], "bob": VALUES[1]})
    Path("IT/README.txt").write_text("Scanned in May.")
    Path("IT/plot.png").touch()
    regions, account = read("IT")
    assert_holds(regions["IT"], VALUES[:2])
    assert "README.txt" in account and "plot.png" in account
    Path("IT/cleo.csv").touch()
    with pytest.raises(ObjdimsError, match="cleo"):
        read("IT")


def test_a_subject_may_lack_a_condition():
    folder({"anna": VALUES[0]})
    square(VALUES[1]).iloc[1:, 1:].to_csv("IT/bob.csv")
    regions, account = read("IT")
    assert_holds(regions["IT"], [VALUES[0], [np.nan] * 15 + [*VALUES[1, 15:]]])
    assert "bob.csv" in account and "cat" in account


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (crossed("sub-{}_{}", (1, 2)), "could be sessions, regions or time"),
        (crossed("x{}_{}", "ab"), "could each be a subject"),
        (dict(zip(("EVC", "dorsal", "ventral"), VALUES, strict=False)), "regions"),
        (dict(zip(("0", "50", "100", "150"), VALUES, strict=False)), "or time points"),
        (dict(zip(("s1", "s2", "s3", "animacy"), VALUES, strict=False)), "animacy could be"),
        (dict(zip(("sub-1", "sub-2", "sub-2_old"), VALUES, strict=False)), "nothing tells them"),
    ],
)
def test_unclear_names_are_refused(files, message):
    with pytest.raises(ObjdimsError, match=message):
        read(folder(files))


def test_a_stack_in_a_subjects_file_is_not_more_subjects():
    Path("IT").mkdir()
    for subject in range(3):
        np.save(f"IT/sub-{subject}.npy", SQUARES[2 * subject : 2 * subject + 2])
    with pytest.raises(ObjdimsError, match="one subject's sessions"):
        read("IT", ordered=True)


def save_npz(path, content):
    np.savez(path, **{k: v.astype(str) if k == "labels" else v for k, v in content.items()})


@pytest.mark.parametrize(("name", "save"), [("b.mat", savemat), ("b.npz", save_npz)])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"IT": SQUARES.T, "TR": 2.0, "n_voxels": [310, 295, 402]}, {"b": VALUES}),
        ({"rdm": SQUARES[0], "V1": VALUES[1]}, {"b": VALUES[0], "V1": VALUES[1]}),
        ({"rdms": SQUARES, "rdm_mean": SQUARES.mean(0)}, {"b": VALUES}),
        ({"rdms": np.vstack([VALUES, VALUES.mean(0)])}, {"b": VALUES}),
        ({"rdm": SQUARES, "mask": np.tri(16), "other": np.vander(range(16))}, {"b": VALUES}),
        ({"rdm": SQUARES, "V1_mean": SQUARES[0]}, {"b": VALUES, "V1_mean": VALUES[0]}),
        ({"arr_0": SQUARES[0], "arr_1": SQUARES[1]}, {"b": VALUES[:2]}),
        ({"sub1": SQUARES[0], "sub2": SQUARES[1]}, {"b": VALUES[:2]}),
        (
            {"x": SQUARES[:2], "times": [0.1, 0.2]},
            {"b time 0.1": VALUES[0], "b time 0.2": VALUES[1]},
        ),
        ({"x": SQUARES[:2], "roi_names": ["V1", "IT"]}, {"V1": VALUES[0], "IT": VALUES[1]}),
        ({"x": SQUARES.reshape(3, 2, 16, 16), "sessions": [1, 2]}, {"b": MEANS}),
        ({"x": VALUES, "subject": [1, 1, 2, 2, 3, 3], "run": [1, 2] * 3}, {"b": MEANS}),
    ],
)
def test_variables(name, save, content, expected):
    save(name, content | {"labels": LABELS})
    regions, account = read(name)
    assert list(regions) == list(expected)
    for region, values in expected.items():
        assert_holds(regions[region], values)
    assert all(variable in account for variable in content)


def test_a_struct_with_fields_for_subject_and_session():
    struct = np.zeros(6, dtype=[(name, object) for name in ("RDM", "subject", "session")])
    for index in range(6):
        struct[index] = (SQUARES[index], f"p{index // 2}", index % 2)
    savemat("b.mat", {"scans": struct, "labels": LABELS})
    assert_holds(read("b.mat")[0]["b"], MEANS)


def test_axes_that_nothing_names_are_refused():
    cells = np.empty((3, 2), dtype=object)
    for index, at in enumerate(np.ndindex(3, 2)):
        cells[at] = SQUARES[index]
    savemat("b.mat", {"rdms": cells, "labels": LABELS})
    with pytest.raises(ObjdimsError, match="3 x 2 RDMs, and it is not clear which are subjects"):
        read("b.mat")


def test_pickled_objects_are_left_alone():
    np.savez("b.npz", rdm=VALUES[0], stimuli_name=NAMES, layer_name="conv1", meta={"a": 1})
    regions, account = read("b.npz")
    assert_holds(regions["b"], VALUES[0])
    assert "set aside layer_name, meta" in account


@pytest.mark.parametrize(
    ("descriptors", "expected"),
    [
        ({}, {"b": VALUES}),
        ({"subj": [1, 1, 2, 2, 3, 3], "session": [1, 2] * 3}, {"b": MEANS}),
        (
            {"subj": list("aabbcc"), "roi": ["V1", "IT"] * 3},
            {"V1": VALUES[::2], "IT": VALUES[1::2]},
        ),
        ({"name": [f"sub-{i}_run-{j}" for i in "123" for j in "12"]}, {"b": MEANS}),
    ],
)
def test_files_of_rsatoolbox(descriptors, expected):
    patterns = {"stimulus": tuple(NAMES), "animate": [1] * 2 + [0] * 14}
    saved = rsatoolbox.rdm.RDMs(VALUES, "euclidean", None, descriptors or None, patterns)
    saved.save("b.hdf5")
    saved.to_df().to_csv("b.csv")
    for name in ("b.hdf5", "b.csv"):
        regions, _ = read(name)
        assert list(regions) == list(expected)
        for region, values in expected.items():
            assert_holds(regions[region], values)


def test_two_people_may_agree_on_coarse_ratings():
    ratings = VALUES[0].round()
    assert_holds(read(folder({"anna": ratings, "bob": ratings}))[0]["IT"], [ratings] * 2)


def test_a_mean_over_subjects_with_unequal_sessions_is_set_aside():
    files = {f"sub-1_ses-{i}": VALUES[i] for i in range(4)}
    files |= {"sub-2_ses-1": VALUES[4], "sub-3_ses-1": VALUES[5]}
    means = [VALUES[:4].mean(0), *VALUES[4:]]
    assert_holds(read(folder(files | {"sub-9_ses-1": np.mean(means, 0)}))[0]["IT"], means)


def test_a_region_that_has_only_a_mean_and_a_spread_keeps_the_mean():
    np.savez("b.npz", rdm=VALUES[:3], subject=["anna", "mean", "SD"], roi=["V1", "IT", "IT"])
    assert_holds(read("b.npz", ordered=True)[0]["IT"], VALUES[1])


def test_a_file_may_name_its_one_subject():
    np.save("sub-07_IT.npy", VALUES[0])
    assert read("sub-07_IT.npy", ordered=True)[0]["sub-07_IT"].subjects == ("sub-07",)


def test_a_list_in_hdf5_keeps_its_order_beyond_ten_items():
    with h5py.File("b.h5", "w") as file:
        file.update({"rdm": VALUES[0]} | {f"labels/{i}": name for i, name in enumerate(NAMES)})
    assert_holds(read("b.h5")[0]["b"], VALUES[0])
