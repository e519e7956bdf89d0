"""A run never replaces another study's results unasked."""

import shutil
from pathlib import Path

import pytest

from objdims import ObjdimsError, api
from objdims.runner.same_study import require_same_study, write_sources
from support import ROOT, objdims, write_study

FIRST = {"features": ["a", "b"], "ratings": "ratings.csv", "rdms": ["IT.npy"]}
FROM_IMAGES = {"images": "images", "networks": ["resnet18"], "ratings": "ratings.csv"}


def finished(options, out):
    """Only what a finished run leaves behind of its study."""
    study = api.configure(**options)[0]
    write_sources(study, out, out)
    (out / "provenance.json").write_text(
        f'{{"format": "objdims-results", "version": 1, "study": {study.model_dump_json()}}}'
    )


def rerun(options, out):
    require_same_study(api.configure(**options)[0], Path(out))


@pytest.mark.parametrize(
    ("first", "change"),
    [
        (FIRST, {"k": 3, "training": ["head"]}),
        (FIRST, {"features": ["a", "b", "c"]}),
        (FIRST, {"features": ["b"]}),
        (FIRST, {"rdms": ["V1.npy", "IT.npy"], "trials": "trials.csv"}),
        (FIRST, {"ratings": "a/../ratings.csv"}),
        (FROM_IMAGES, {"networks": ["vgg16", "pixels"]}),
    ],
)
def test_the_same_study_may_run_again(first, change):
    finished(first, Path("out"))
    rerun(first | change, "out")
    with pytest.raises(ObjdimsError, match=r"called 'study'.*--overwrite"):
        rerun(first | change | {"name": "other"}, "out")


@pytest.mark.parametrize(
    ("first", "change", "named"),
    [
        (FIRST, {"ratings": "other.csv"}, "ratings.csv"),
        (FIRST, {"ratings": None}, "ratings.csv"),
        (FIRST, {"rdms": ["V1.npy"]}, "IT.npy"),
        (FIRST, {"features": ["other/a", "other/b"]}, "a"),
        (FROM_IMAGES, {"images": "other"}, "images"),
        (FROM_IMAGES | {"test_sets": {"new": {"images": "new"}}}, {"test_sets": {}}, "new"),
    ],
)
def test_other_data_make_another_study(first, change, named):
    finished(first, Path("out"))
    with pytest.raises(ObjdimsError, match=rf"made from .*/{named}\b.*--overwrite"):
        rerun(first | change, "out")


def test_paths_count_by_where_they_lead(monkeypatch, tmp_path):
    Path("project/other").mkdir(parents=True)
    monkeypatch.chdir("project")
    finished(FROM_IMAGES, Path("out"))
    monkeypatch.chdir(shutil.move(tmp_path / "project", tmp_path / "moved") / "other")
    rerun(FROM_IMAGES | {"images": "../images", "ratings": "../ratings.csv"}, "../out")
    with pytest.raises(ObjdimsError, match="another study"):
        rerun(FROM_IMAGES, "../out")


def test_results_that_record_no_sources_go_by_their_provenance():
    shutil.copytree(ROOT / "tests/stored/version-1/results", "out")
    rerun({"features": "features", "ratings": "ratings.csv"}, "out")
    with pytest.raises(ObjdimsError, match="another study"):
        rerun({"features": "features", "ratings": "other.csv"}, "out")


def test_a_refused_run_changes_nothing_and_overwrite_replaces():
    write_study(n_exemplars=1, n_dimensions=1)
    Path("other.csv").write_text(Path("ratings.csv").read_text().replace("D1", "other"))
    command = ("run", "--features", "net", "--n-permutations", 0, "--no-track", "--out", "out")

    def files():
        return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}

    objdims(*command, "--ratings", "ratings.csv")
    before = files()
    assert "--overwrite" in objdims(*command, "--ratings", "other.csv", ok=False)
    assert files() == before
    objdims(*command, "--ratings", "other.csv", "--overwrite")
    assert set(api.load_results("out")["scores"]["dimension"]) == {"other"}
    assert "other.csv" in objdims(*command, "--ratings", "ratings.csv", ok=False)
