"""After any fault, the next run finishes with the same results, and MLflow has each run once."""

import errno
import json
import os
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from objdims import ObjdimsError, api
from objdims.io.files import FORMAT_VERSION
from objdims.io.illustrations import as_pictures, read_illustrations
from objdims.io.out_folder import staged_in
from support import BIN, background, logged_runs, objdims, shell, write_images

OBJECTS = "abcdefgh"
STUDY = (
    "images: images\nnetworks: pixels\nratings: ratings.csv\nrdms: it.npy\nrdm_order: "
    "order.txt\ntraining: [head]\nk_grid: []\nn_permutations: 19\nn_bootstrap: 20\nn_repeats: 1\n"
)
# Runs objdims, and has the kernel kill it just before a file that matches would get its name.
KILLER = """
import fnmatch, os, signal, sys
def watch(event, given):
    if event == "os.rename" and fnmatch.fnmatch(str(given[1]), sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
from objdims.cli.main import main
main(sys.argv[2:])
"""


def write_inputs():
    write_images("images", [f"{name}/{n}.png" for name in OBJECTS for n in range(2)])
    Path("ratings.csv").write_text(
        "object,size\n" + "".join(f"{n},{i}\n" for i, n in enumerate(OBJECTS))
    )
    np.save("it.npy", pdist(np.arange(8.0)[:, None]))
    Path("order.txt").write_text("\n".join(OBJECTS))
    Path("study.yaml").write_text(STUDY)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("undisturbed"))
        patch.setenv("OBJDIMS_CACHE", "cache")
        write_inputs()
        return api.run("study.yaml", out="out", track=False).provenance["files"]


def assert_whole(expected):
    results = api.load_results("out")
    assert results.provenance["files"] == expected and all(map(results.verified, expected))
    client, (run,) = logged_runs()
    assert (
        run.info.status == "FINISHED"
        and len(client.get_metric_history(run.info.run_id, "ranking/r2")) == 1
    )
    assert "report.html" in {artifact.path for artifact in client.list_artifacts(run.info.run_id)}


@pytest.mark.xdist_group("faults")
def test_kill_9_in_every_stage(expected):
    write_inputs()
    Path("killer.py").write_text(KILLER)
    places = [
        "*.cache/features/*/*/*",
        "*/features/main/pixels",
        "*.cache/work/*.npz",
        "*/brain.csv",
        "*/readouts/pixels.npz",
        "*/provenance.json",
        "*/ranking.pdf",
        "*/report.html",
        "out/intervals.csv",
        "*/mlflow.db",
        "*/mlartifacts/*/artifacts",
    ]
    for place in places:
        logging_only = place.endswith("/artifacts")
        command = "track" if logging_only else "run study.yaml --out out"
        assert "status 137" in shell(f"python killer.py '{place}' {command} || echo status $?"), (
            place
        )
        if place == "out/intervals.csv":
            with pytest.raises(ObjdimsError, match="no finished results"):
                api.load_results("out")
    assert [run.info.status for run in logged_runs()[1]] == ["RUNNING"]
    objdims("run", "study.yaml", "--out", "out")
    assert_whole(expected)


@pytest.mark.xdist_group("faults")
def test_a_full_disk(expected, monkeypatch):
    write_inputs()
    # The limit on file size makes the kernel refuse a write half-way, as a full disk does.
    assert "Traceback" not in shell("ulimit -f 100; objdims run study.yaml --out out", ok=False)

    def full(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setenv("OBJDIMS_CACHE", "other-cache")
        patch.setattr(Path, "write_bytes", full)
        assert "Free some space" in objdims("run", "study.yaml", "--out", "out", ok=False)
    objdims("run", "study.yaml", "--out", "out")
    assert_whole(expected)


@pytest.mark.xdist_group("faults")
def test_two_runs_at_once_and_then_a_moved_folder(expected, monkeypatch, tmp_path):
    Path("before").mkdir()
    monkeypatch.chdir("before")
    write_inputs()
    command = (BIN / "objdims", "run", "study.yaml", "--out", "out")
    with background(*command) as first, background(*command) as second:
        assert (first.wait(300), second.wait(300)) == (0, 0)
    monkeypatch.chdir(shutil.move(tmp_path / "before", tmp_path / "after move"))
    objdims("track", "out")
    assert_whole(expected)
    assert not (tmp_path / "before").exists()


def test_out_never_overwrites_files_that_we_did_not_write():
    write_inputs()
    Path("out").mkdir()
    Path("out/scores.csv").write_text("mine")
    assert "did not write" in objdims("run", "study.yaml", "--out", "out", ok=False)
    Path("out/features.npy").write_text("mine")
    assert "features.npy" in objdims(
        "extract", "images", "--network", "pixels", "--out", "out", ok=False
    )
    assert [path.read_text() for path in Path("out").glob("[!.]*")] == ["mine", "mine"]


def test_only_our_own_unedited_files_are_replaced_or_removed():
    def write(*names):
        with staged_in(Path("out")) as staging:
            for name in names:
                (staging / name).write_text(str(names))

    write("kept", "outdated", "edited")
    Path("out/edited").write_text("mine")
    Path("out/foreign").write_text("mine")
    with pytest.raises(ObjdimsError, match="edited"):
        write("kept", "edited")
    write("kept")
    assert {path.name: path.read_text() for path in Path("out").glob("[!.]*")} == {
        "kept": "('kept',)",
        "edited": "mine",
        "foreign": "mine",
    }


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_files_of_every_format_version_open_whole(version):
    stored = Path(__file__).parent / f"stored/version-{version}"
    results = api.load_results(stored / "results")
    assert (
        all(len(results[name].columns) > 1 for name in results.tables)
        and "scores" in results.tables
    )
    table = api.predict(stored / "results", stored / "features")
    expected = json.loads((stored / "predictions.json").read_text())
    assert table[list(expected)].round(6).to_dict("list") == expected


def test_a_stored_encoding_model_and_its_maps_open_whole():
    stored = Path(__file__).parent / "stored/version-4"
    table = api.predict(stored / "results", stored / "features", region="*")
    expected = pd.DataFrame(json.loads((stored / "responses.json").read_text()))
    np.testing.assert_allclose(table[expected.columns], expected, atol=1e-4)
    results = api.load_results(stored / "results")
    r2 = nibabel.load(results.verified("maps/encoding-features-bold-r2.nii.gz")).get_fdata()
    np.testing.assert_allclose(r2.ravel(), results["encoding"]["r2"], atol=1e-4)
    assert results["encoding"]["window_x"].notna().any()


def test_stored_illustrations_open_whole():
    thumbnails, extras = read_illustrations(
        Path(__file__).parent / "stored/version-5/results/illustrations.npz"
    )
    pictures = as_pictures(thumbnails)["main"]
    # Each synthetic object is one shade of grey.
    assert [own.mean() for own in pictures.values()] == pytest.approx(range(20, 240, 20), abs=1)
    shapes = {key: own.shape for key, own in extras.items()}
    assert shapes[("attribution", "tiny", "shade")] == (4, 64, 64)
    assert shapes[("rdm", "features", "frozen")] == (11, 11)


def test_a_newer_format_asks_for_an_upgrade():
    Path("provenance.json").write_text('{"format": "objdims-results", "version": 99}')
    with pytest.raises(ObjdimsError, match="Upgrade objdims"):
        api.load_results(".")
