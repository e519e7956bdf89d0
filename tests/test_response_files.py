"""Responses and conditions as people save them: the same RDM, or a message that names the cause."""

import shutil
from pathlib import Path

import h5py
import mne
import nibabel
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy.spatial.distance import squareform

from objdims import ObjdimsError, api
from objdims.io import responses
from recordings import (
    AFFINE,
    design,
    noisy,
    write_category_model,
    write_nifti,
    write_recorded_study,
)
from support import analyse, objdims, write_features

TRIALS = design()
VALUES, MOVIE = noisy(TRIALS, 6).round(3), noisy(TRIALS, 6, 4).round(3)
TITLES = [f"unit {number}" for number in range(6)]


@pytest.fixture
def clean():
    TRIALS.to_csv("trials.csv", index=False)
    np.save("clean.npy", VALUES)
    return api.rdm(responses="clean.npy", conditions="trials.csv")


def rdm(responses="clean.npy", conditions="trials.csv", **options):
    return api.rdm(responses=responses, conditions=conditions, **options)


def hdf5(path, block=0, **variables):
    with h5py.File(path, "w", userblock_size=block) as file:
        file.update(variables)


def table():
    return pd.DataFrame(VALUES, columns=TITLES)


SAVED = {
    "turned.npy": lambda p: np.save(p, VALUES.T),
    "fortran.npy": lambda p: np.save(p, np.asfortranarray(VALUES)),
    "big-endian.npy": lambda p: np.save(p, VALUES.astype(">f8")),
    "spare-axis.npy": lambda p: np.save(p, VALUES[:, None]),
    "dead.npy": lambda p: np.save(p, np.insert(VALUES, [0, 3, 6], [0, np.nan, 7], axis=1)),
    "packed.npz": lambda p: np.savez_compressed(p, betas=VALUES, runs=TRIALS["run"], about=[{}]),
    "named.npz": lambda p: np.savez(p, responses=VALUES, errors=VALUES + 1),
    "struct.mat": lambda p: scipy.io.savemat(p, {"glm": {"b": VALUES.T, "tr": 2}, "who": "me"}),
    "sparse.mat": lambda p: scipy.io.savemat(p, {"counts": scipy.sparse.csc_array(VALUES)}),
    "timed.csv": lambda p: table().assign(rt=np.arange(36) * 100).to_csv(p),
    "v73.mat": lambda p: hdf5(p, 512, betas=VALUES.T),
    "groups.h5": lambda p: hdf5(p, **{"a/b/data": VALUES, "a/rate": 3, "targets": TITLES}),
    "bare.txt": lambda p: np.savetxt(p, VALUES),
    "bare.csv": lambda p: np.savetxt(p, VALUES, delimiter=","),
    "titled.csv": lambda p: table().to_csv(p),
    "numbered.csv": lambda p: pd.DataFrame(VALUES).to_csv(p),
    "only-numbered.csv": lambda p: pd.DataFrame(VALUES).to_csv(p, index=False),
    "german.csv": lambda p: table().to_csv(p, sep=";", decimal=",", index=False),
    "with-design.tsv": lambda p: TRIALS.join(table()).to_csv(p, sep="\t", index=False),
    "by-target.csv": lambda p: table().T.to_csv(p),
    "book.xlsx": lambda p: table().assign(trial=range(36)).to_excel(p, index=False, startrow=2),
    "volumes.nii.gz": lambda p: write_nifti(p, VALUES.T.reshape(3, 2, 1, -1)),
    "afni.nii": lambda p: write_nifti(p, VALUES.T.reshape(3, 2, 1, 1, -1)),
}


@pytest.mark.parametrize("name", SAVED)
def test_responses_in_any_form_give_the_same_rdm(clean, name):
    SAVED[name](name)
    np.testing.assert_allclose(rdm(name), clean, atol=1e-6)


BIDS = TRIALS.rename(columns={"condition": "trial_type"}).assign(onset=1.5)
SLOPPY = TRIALS["condition"].mask(TRIALS["run"] == 2, " " + TRIALS["condition"].str.upper())
SHEETS = {
    "events.tsv": BIDS.to_csv(sep="\t"),
    "loud.csv": TRIALS.rename(columns=str.upper).to_csv(sep=";", index=False),
    "titled.csv": "My study, 2024\n\n" + TRIALS.to_csv(index=False),
    "sloppy.csv": TRIALS.assign(condition=SLOPPY).to_csv(),
    "sessions.csv": TRIALS.assign(session=TRIALS["run"] > 2, run=TRIALS["run"] % 2).to_csv(),
    "merged.csv": TRIALS.assign(run=TRIALS["run"].mask(TRIALS["run"].duplicated())).to_csv(),
    "twice.csv": TRIALS.assign(stim_file="x/" + TRIALS["condition"] + ".png").to_csv(),
}


@pytest.mark.parametrize("name", SHEETS)
def test_conditions_in_any_form_give_the_same_rdm(clean, name):
    Path(name).write_text(SHEETS[name])
    pd.testing.assert_frame_equal(rdm(conditions=name), clean)


@pytest.mark.parametrize("title", ["", "condition\n"])
def test_a_bare_list_of_names_keeps_their_spaces(clean, title):
    Path("list.txt").write_text(title + "".join(f"red {name}\n" for name in TRIALS["condition"]))
    found = rdm(conditions="list.txt", distance="crossnobis")
    np.testing.assert_allclose(found, clean)
    assert found.columns[0] == ("red objaaa", "red objaab")


def test_rows_without_a_condition_and_empty_observations_are_counted(clean):
    np.save("more.npy", np.vstack([VALUES, VALUES[:2] * 9, VALUES[:1] * np.nan]))
    extra = pd.DataFrame({"condition": ["n/a", "n/a", "objaaa"], "run": 1})
    pd.concat([TRIALS, extra]).to_csv("more.csv")
    said = objdims("rdm", "--responses", "more.npy", "--conditions", "more.csv", "--out", "a.npz")
    assert "2 rows with no 'condition'" in said and "1 observations, all NaN" in said
    np.testing.assert_allclose(rdm("more.npy", "more.csv"), clean)
    SAVED["dead.npy"]("dead.npy")
    said = objdims("rdm", "--responses", "dead.npy", "--conditions", "trials.csv", "--out", "b.csv")
    assert "1 of 9 targets, which are all NaN: 4" in said and "which never change: 0, 8" in said


def test_axes_of_time_are_found_or_stated(clean):
    np.save("movie.npy", MOVIE), np.save("turned.npy", MOVIE.transpose(1, 2, 0))
    expected = rdm("movie.npy")
    assert expected.index.get_level_values("time").tolist() == [0, 1, 2, 3]
    scipy.io.savemat("eeglab.mat", {"data": MOVIE.transpose(1, 2, 0), "times": [-4, 0, 4, 8]})
    hdf5("v73.mat", 512, data=MOVIE.T, times=np.float32([[-0.1], [0], [0.1], [0.2]]))
    np.testing.assert_allclose(rdm("eeglab.mat"), expected)
    assert rdm("v73.mat").index.get_level_values("time").tolist() == [-0.1, 0, 0.1, 0.2]
    np.testing.assert_allclose(rdm("v73.mat"), expected)
    np.testing.assert_allclose(rdm("turned.npy", axes="channels,time,trials"), expected)
    with pytest.raises(ObjdimsError, match="--axes, such as target,time,observation"):
        rdm("turned.npy")


@pytest.mark.parametrize("axes", ["observation,target,repeat", "target,observation,repeat"])
def test_an_axis_of_repeats_is_never_taken_for_time(clean, axes):
    padded = np.pad(VALUES.reshape(4, 9, 6), [(0, 1), (0, 0), (0, 0)], constant_values=np.nan)
    padded[4, 0] = padded[:4, 0].mean(0)
    np.save("raw.npy", padded.transpose((1, 2, 0) if axes[0] == "o" else (2, 1, 0)))
    names = TRIALS["condition"][:9]
    with pytest.raises(ObjdimsError, match=f"such as {axes}"):
        rdm("raw.npy", names)
    np.testing.assert_allclose(rdm("raw.npy", names, axes=axes), rdm(distance="correlation"))


def test_arrays_tables_images_and_epochs_in_memory(clean):
    image = nibabel.Nifti1Image(VALUES.T.reshape(3, 2, 1, -1), AFFINE)
    mask = nibabel.Nifti1Image(np.ones((3, 2, 1)), AFFINE)
    for given in (VALUES, table(), pd.DataFrame(VALUES), {"it": "clean.npy"}):
        np.testing.assert_allclose(rdm(given, TRIALS), clean)
    np.testing.assert_allclose(rdm(image, TRIALS.to_dict("list"), mask=mask), clean)
    info = mne.create_info([*TITLES, "broken", "trigger"], 100, ["eeg"] * 7 + ["stim"])
    info["bads"] = ["broken"]
    codes = {name: number for number, name in enumerate(TRIALS["condition"][:9], 1)}
    events = np.column_stack([np.arange(36), np.zeros(36, int), TRIALS["condition"].map(codes)])
    data = np.concatenate([MOVIE, MOVIE[:, :2] ** 2], axis=1) * 1e-6
    epochs = mne.EpochsArray(data, info, events, -0.01, codes, metadata=TRIALS[["run"]])
    found = api.rdm(responses=epochs)
    np.testing.assert_allclose(found, rdm(MOVIE), atol=1e-9)
    assert found.index.get_level_values("time").tolist() == [-0.01, 0, 0.01, 0.02]
    assert len(epochs.ch_names) == 8
    epochs.set_channel_types(dict.fromkeys(TITLES[:3], "mag"), on_unit_change="ignore")
    rows = api.rdm(responses=[epochs, epochs]).index.droplevel("time").unique().tolist()
    assert rows == [(f"responses-{kind}", f"sub-0{n}") for kind in ("mag", "eeg") for n in "12"]


def test_masks_make_regions(clean):
    SAVED["volumes.nii.gz"]("bold.nii.gz")
    labels = np.array([5, 2, 5, 2, 5, 2]).reshape(3, 2, 1)
    found = rdm("bold.nii.gz", mask=write_nifti("atlas.nii", labels))
    masks = [write_nifti(f"{n}.nii", 255 * (labels == v)) for n, v in (("ffa", 2), ("ppa", 5))]
    named = rdm("bold.nii.gz", mask=masks)
    assert [own[0] for own in (*found.index, *named.index)] == ["bold-2", "bold-5", "ffa", "ppa"]
    np.testing.assert_allclose(found, named)
    np.testing.assert_allclose(found[:1], rdm(VALUES[:, 1::2]), atol=1e-6)


def test_files_go_with_the_subject_in_their_path_also_in_a_repository(clean, monkeypatch):
    for subject, order in (("sub-01", np.arange(36)), ("sub-02", np.arange(36)[::-1])):
        for number, row in enumerate(VALUES[order], 1):
            write_nifti(f"{subject}/beta_{number}.nii", row.reshape(3, 2, 1))
        TRIALS.iloc[order].to_csv(f"{subject}/events.csv")
    masks = [
        write_nifti(f"{n}.nii", np.arange(6).reshape(3, 2, 1) % 2 == v) for v, n in enumerate("ab")
    ]
    given = {"responses": sorted(Path().glob("sub-*/beta_*")), "mask": masks}
    given["conditions"] = ["sub-02/events.csv", "sub-01/events.csv"]
    found = api.rdm(**given)
    assert found.index.tolist() == [(n, f"sub-0{s}") for n in "ab" for s in "12"]
    expected = [rdm(VALUES[:, start::2]).iloc[0] for start in (0, 0, 1, 1)]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    write_category_model(list(TRIALS["condition"][:9]))
    flags = [word for key, paths in given.items() for word in (f"--{key}", *paths)]
    objdims("init", "repo", *flags, "--model-rdms", "kind.csv", "--n-permutations", 19)
    monkeypatch.chdir("repo")
    objdims("stage", "prepare", "repo"), objdims("stage", "analyse", "repo")
    subjects = pd.read_csv("tables/repo/brain_subjects.csv").groupby("region")["r"]
    assert subjects.size().tolist() == [2, 2] and subjects.std().max() < 1e-3


def test_a_sheets_targets_can_be_named(clean):
    TRIALS.join(table()).assign(pupil=np.arange(36)).to_csv("all.csv", index=False)
    np.testing.assert_allclose(rdm("all.csv", "all.csv", targets="unit*"), clean)
    np.testing.assert_allclose(rdm("all.csv", targets="unit 1,unit 3"), rdm(VALUES[:, [1, 3]]))


def test_cells_names_fill_values_and_regions_among_variables(clean):
    cells = np.empty((2, 36), object)
    for number, trial in enumerate(MOVIE):
        cells[:, number] = [trial, np.arange(4.0)]
    fields = {"trial": cells[0], "time": cells[1], "trialinfo": np.ones((36, 2))}
    scipy.io.savemat("fieldtrip.mat", {"data": fields})
    with pytest.raises(ObjdimsError, match="data/trial, data/time, data/trialinfo"):
        rdm("fieldtrip.mat")
    expected = rdm(MOVIE)
    np.testing.assert_allclose(rdm("fieldtrip.mat", responses_variable="data/trial"), expected)
    np.savez("turned.npz", responses=MOVIE.mT, ch_names=TITLES)
    np.testing.assert_allclose(rdm("turned.npz"), expected)
    hdf5("filled.h5", responses=np.insert(VALUES, 2, [-999, 1] * 18, axis=1))
    with h5py.File("filled.h5", "a") as file:
        file["responses"].attrs["_FillValue"] = -999
    np.testing.assert_allclose(rdm("filled.h5"), clean)
    np.savez("areas.npz", responses=VALUES, regions=["V4", "IT"] * 3)
    np.testing.assert_allclose(rdm("areas.npz").loc["areas-IT"], rdm(VALUES[:, 1::2]))


def test_one_target_keeps_its_time_axis(clean):
    expected = rdm(MOVIE[:, :1], axes="observation,target,time", distance="euclidean")
    scipy.io.savemat("channel.mat", {"data": MOVIE[:, :1], "times": np.arange(4)})
    np.testing.assert_allclose(rdm("channel.mat", distance="euclidean"), expected)
    np.testing.assert_allclose(rdm(MOVIE[:, :1], times="0,1", distance="euclidean"), expected)


def test_a_short_trial_costs_only_its_missing_bins_and_whole_times_are_drawn(clean):
    short = MOVIE.copy()
    short[3, :, -1] = np.nan
    np.testing.assert_allclose(rdm(short, times="-20,20"), rdm(MOVIE)[:3])
    write_category_model(list(TRIALS["condition"][:9]))
    given = {"conditions": TRIALS, "model_rdms": "kind.csv", "n_permutations": 19, "track": False}
    results = api.run(responses=short, times="-20,20", out="out", **given)
    assert results["timecourse"]["time"].tolist() == [-20, 0, 20]


def test_an_images_folder_and_file_may_stand_in_two_columns():
    options = write_recorded_study(n_images=24) | {"features": "good", "distance": "none"}
    folders, files = [f"kind {n // 2}" for n in range(24)], ["0.jpg", "1.jpg"] * 12
    write_features("good", map("{}/{}".format, folders, files), np.load("good/features.npy"))
    pd.DataFrame({"object": folders * 3, "image": files * 3}).to_csv("trials.csv")
    assert "24 conditions, in 'object/image'" in " ".join(api.check(**options))


def cut_short(name):
    SAVED[name](name)
    Path(name).write_bytes(Path(name).read_bytes()[:-200])
    return {"responses": name}


def masked(values, affine=AFFINE):
    SAVED["volumes.nii.gz"]("bold.nii.gz")
    return {"responses": "bold.nii.gz", "mask": write_nifti("mask.nii", values, affine)}


def copied(name):
    return shutil.copy("clean.npy", f"{name}.npy")


def saved(name, write):
    write(name)
    return {"responses": name}


FAULTS = {
    "35 x 6, but trials.csv has 36 rows": lambda: {"responses": VALUES[1:]},
    "more than one way.*--axes": lambda: {"responses": np.tile(VALUES, 6)},
    "--axes gives it 6 observations": lambda: {"axes": "target,observation"},
    "--axes names 3 axes": lambda: {"axes": "observation,target,time"},
    "name each axis once": lambda: {"axes": "observation,colour"},
    "infinite": lambda: {"responses": np.where(VALUES > 2, np.inf, VALUES)},
    "no target whose responses differ": lambda: {"responses": VALUES * 0},
    "a, b. Name the variable": lambda: saved("x.npz", lambda p: np.savez(p, a=VALUES, b=VALUES)),
    "holds no table": lambda: saved("x.npz", lambda p: np.savez(p, a=[{}])),
    "read from .npy": lambda: saved("x.pkl", lambda p: Path(p).touch()),
    "not a whole array": lambda: cut_short("fortran.npy"),
    "not a whole NIfTI": lambda: cut_short("volumes.nii.gz"),
    "afni.nii is not a whole": lambda: cut_short("afni.nii"),
    "groups.h5 is not a whole": lambda: cut_short("groups.h5"),
    "Sort both alike": lambda: saved("x.csv", TRIALS[::-1].join(table()).to_csv),
    "'oops' is not a number": lambda: saved("x.csv", table().replace(VALUES[3, 2], "oops").to_csv),
    "another grid .3 x 2 x 2": lambda: masked(np.ones((3, 2, 2))),
    "another grid .*RAS.*LAS": lambda: masked(np.ones((3, 2, 1)), np.abs(AFFINE)),
    "0 everywhere": lambda: masked(np.zeros((3, 2, 1))),
    "Threshold it": lambda: masked(np.linspace(0, 1, 6).reshape(3, 2, 1)),
    "36 volumes, but": lambda: masked(np.ones((3, 2, 1))) | {"conditions": TRIALS[1:]},
    "--mask takes voxels": lambda: {"mask": "trials.csv"},
    "no axis of time": lambda: {"times": "0,1"},
    "--searchlight needs": lambda: {"searchlight": 5},
    "holds 1 voxels": lambda: masked(np.ones((3, 2, 1))) | {"searchlight": 1},
    "'image' or 'condition'.*-column": lambda: {"conditions": TRIALS.assign(image=range(36))},
    "Its columns are what, run": lambda: {"conditions": TRIALS.set_axis(["what", "run"], axis=1)},
    "line 3: 'run' is empty": lambda: {"conditions": TRIALS.assign(run=[1, None, *[2] * 34])},
    "2 or more runs": lambda: {"conditions": TRIALS.assign(run=1), "distance": "crossnobis"},
    "needs repeats": lambda: {"conditions": list(range(36)), "noise": "diagonal"},
    "Join each subject's runs": lambda: {"responses": [copied("run-1_b"), copied("run-2_b")]},
    "pupil could be targets.*'unit .'": lambda: saved("x.csv", table().assign(pupil=3).to_csv),
    "differ only in case": lambda: {"conditions": list("aAbBcC") * 6},
    "one index in two orders": lambda: {"responses": table(), "conditions": TRIALS[::-1]},
    "opens no pickles": lambda: saved("x.npy", lambda p: np.save(p, {"betas": VALUES})),
    "save it as NIfTI": lambda: {"responses": np.tile(VALUES.T, (2, 2, 1, 1))},
    "is a folder": lambda: {"responses": "."},
    "Write them to out.npz": lambda: {"responses": MOVIE, "out": "out.csv"},
    "would replace the input": lambda: {"out": "trials.csv"},
}  # fmt: skip


@pytest.mark.parametrize("message", FAULTS)
def test_what_cannot_be_read_is_named(clean, message):
    with pytest.raises(ObjdimsError, match=message):
        rdm(**FAULTS[message]())


def test_too_many_values_are_refused_before_any_is_read(clean, monkeypatch):
    monkeypatch.setattr(responses, "MOST_VALUES", 100)
    monkeypatch.setattr(responses, "file_sha256", None)
    with pytest.raises(ObjdimsError, match="216 values, and the limit is 100"):
        rdm()


def test_conditions_are_joined_by_name_whatever_their_order_and_spelling():
    options = write_recorded_study(n_images=24) | {"features": "good"}
    expected, trials = analyse("clean", **options), pd.read_csv("trials.csv")
    order = np.random.default_rng(0).permutation(len(trials))
    np.save("it.npy", np.vstack([np.load("it.npy")[order], np.ones((1, 12))]))
    messy = pd.concat([trials.iloc[order], pd.DataFrame({"image": ["blank.png"], "run": 1})])
    paths = "C:\\stimuli\\" + messy.pop("image").str.upper().str.replace(".PNG", ".jpg")
    messy.assign(stim_file=paths, trial_type="go").to_csv("trials.csv", index=False)
    found = analyse(**options)
    for name in ("encoding", "brain", "reweighted"):
        pd.testing.assert_frame_equal(found[name], expected[name], atol=2e-4)
    assert any("1 conditions have no images" in own for own in found.provenance["inputs"]["notes"])
    write_features("good", [*trials["image"][:24], "unseen.png"], np.eye(25))
    with pytest.raises(ObjdimsError, match=r"'unseen\.png'.*--drop-unrated"):
        api.check(**options)


def test_images_of_one_object_are_held_out_together_if_the_sheet_says_so():
    options = write_recorded_study(n_images=40) | {"features": "good", "distance": "none"}
    trials = pd.read_csv("trials.csv")
    for count, said in ((10, "objects (tested over 10,"), (4, "single images are held out")):
        trials.assign(object=[f"kind {n % count}" for n in range(40)] * 3).to_csv("trials.csv")
        assert said in " ".join(api.check(**options))


def test_a_repository_analyses_recordings_without_the_cache_that_prepared_them(monkeypatch):
    write_recorded_study(n_images=24)
    np.savez("it.npz", responses=np.load("it.npy"))
    given = "--features", "good", "--responses", "it.npz", "--conditions", "trials.csv"
    objdims("init", "repo", *given, "--n-permutations", 19)
    monkeypatch.chdir("repo")
    objdims("stage", "prepare", "repo")
    shutil.rmtree("../.cache")
    objdims("stage", "analyse", "repo")
    assert pd.read_csv("tables/repo/encoding_summary.csv")["median_r2"].min() > 0.3
    assert b".cache" not in Path("prepared/repo/prepared.npz").read_bytes().replace(b"\0", b"")


@pytest.mark.parametrize("name", ["trials.CSV", "trials"])
def test_endings_may_be_in_capitals_or_missing(name):
    trials = design()
    values = noisy(trials, 6)
    trials.to_csv(name, index=False)
    write_nifti("BETAS.NII.GZ", values.T.reshape(3, 2, 1, -1))
    flags = "--responses", "BETAS.NII.GZ", "--conditions", name
    objdims("rdm", *flags, "--out", "RDM.CSV")
    expected = api.rdm(responses=values, conditions=trials).iloc[0]
    np.testing.assert_allclose(squareform(pd.read_csv("RDM.CSV", index_col=0)), expected, atol=1e-4)
    objdims("rdm", *flags, "--searchlight", 9, "--out", "RDMS.NII.GZ")
    assert nibabel.load("RDMS.NII.GZ").shape == (3, 2, 1, 36)


@pytest.mark.parametrize("cell", ["#DIV/0!", "#REF!", "#NAME?"])
def test_a_failed_formula_is_no_run(cell):
    trials = design().astype(str)
    trials.loc[3, "run"] = cell
    with pytest.raises(ObjdimsError, match=r"line 5: 'run' holds #"):
        api.rdm(responses=noisy(trials, 6), conditions=trials)
