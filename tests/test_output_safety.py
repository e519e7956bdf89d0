"""No command loses a user's edit or another command's files, or replaces its own input."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from objdims import ObjdimsError, api
from objdims.datasets.pinning import pin_folder
from objdims.io.output_files import stage_output_files
from support import QUICK, write_images

OBJECT_NAMES = "abcdefghijkl"
OPTIONS = QUICK | {"images": "images", "networks": "pixels", "ratings": "ratings.csv"}
OPTIONS |= {"training": [], "k": 1, "k_grid": [1], "n_permutations": 0, "track": False}
SELECTION = {"vary": "size", "n": 2, "separation": 0.01}


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setenv("OBJDIMS_CACHE", str(directory / ".cache"))
        write_images("images", [f"{name}.png" for name in OBJECT_NAMES])
        sizes = {"object": list(OBJECT_NAMES), "size": range(len(OBJECT_NAMES))}
        pd.DataFrame(sizes).to_csv("ratings.csv", index=False)
        api.run(**OPTIONS, out="results")
    return directory


@pytest.fixture(autouse=True)
def copy_finished_study(finished_study, tmp_path):
    shutil.copytree(finished_study, tmp_path, dirs_exist_ok=True)


def read_files(directory):
    paths = Path(directory).rglob("[!.]*")
    return {path: path.read_bytes() for path in paths if path.is_file()}


def append_line(path):
    Path(path).write_bytes(Path(path).read_bytes() + b"my note\n")


def test_predict_replaces_only_its_unedited_output():
    api.predict("results", "images/a.png", out="new/scores.csv")
    Path("new").rename("moved")
    api.predict("results", "images", out="moved/scores.csv")
    assert len(pd.read_csv("moved/scores.csv")) == len(OBJECT_NAMES)
    append_line("moved/scores.csv")
    expected = read_files("moved")
    with pytest.raises(ObjdimsError, match=r"scores\.csv was edited"):
        api.predict("results", "images", out="moved/scores.csv")
    assert read_files("moved") == expected


@pytest.mark.parametrize("name", ["sets.csv", "sets-balance.csv", "sets-sheet.png"])
def test_select_writes_nothing_if_one_of_its_files_was_edited(name):
    for _ in range(2):
        api.select("results", "images", **SELECTION, out="new/sets.csv")
    append_line(f"new/{name}")
    expected = read_files("new")
    with pytest.raises(ObjdimsError, match=f"{name} was edited"):
        api.select("results", "images", **SELECTION | {"n": 3}, out="new/sets.csv")
    assert read_files("new") == expected


def test_an_edit_saved_while_the_command_runs_is_kept():
    path = Path("new/scores.csv")
    api.predict("results", "images", out=path)
    with (
        pytest.raises(ObjdimsError, match="was edited"),
        stage_output_files([path], "predictions") as (staged_path,),
    ):
        staged_path.write_text("new")
        append_line(path)
    assert path.read_text().endswith("my note\n")


def test_predict_replaces_no_selection_and_no_table_of_the_results():
    api.select("results", "images", **SELECTION, out="sets.csv")
    for path in ("sets.csv", "sets-balance.csv", "results/predictions.csv"):
        with pytest.raises(ObjdimsError, match="did not write it"):
            api.predict("results", "images", out=path)


def test_select_and_predict_replace_no_input():
    api.select("results", "images", **SELECTION, out="images/sets.csv")
    with pytest.raises(ObjdimsError, match=r"replace the input images/sets\.csv"):
        api.select("results", "images/sets.csv", **SELECTION, out="images/sets.csv")
    with pytest.raises(ObjdimsError, match=r"replace the input images/sets-sheet\.png"):
        api.select("results", "images", **SELECTION, out="images/sets.csv")
    api.predict("results", "images/a.png", out="images/scores.csv")
    with pytest.raises(ObjdimsError, match="replace the input"):
        api.predict("results", "images/scores.csv", out="images/../images/scores.csv")


@pytest.mark.parametrize("out", ["responses.npz", "conditions.csv", "link/conditions.csv"])
def test_rdm_replaces_no_input_even_with_overwrite(out):
    np.savez("responses.npz", responses=np.random.default_rng(0).normal(size=(12, 5)))
    pd.DataFrame({"condition": list("abcdef") * 2}).to_csv("conditions.csv", index=False)
    Path("link").symlink_to(".")
    expected = Path(out).read_bytes()
    with pytest.raises(ObjdimsError, match="replace the input"):
        api.rdm(responses="responses.npz", conditions="conditions.csv", out=out, overwrite=True)
    assert Path(out).read_bytes() == expected


def test_explain_replaces_no_input():
    api.explain("results", "images/a.png", dimension="size", out="maps")
    shutil.copy("images/a.png", "maps")
    expected = read_files("maps")
    with pytest.raises(ObjdimsError, match=r"replace the input maps/a-size\.png"):
        api.explain("results", "maps", dimension="size", out="maps")
    assert read_files("maps") == expected


def test_extract_replaces_no_input():
    rows = [f"{Path('images', name).absolute()}.png,{name}\n" for name in "ab"]
    Path("manifest.csv").write_text("image,object\n" + "".join(rows))
    api.extract("manifest.csv", "pixels", out="features")
    with pytest.raises(ObjdimsError, match="replace the input"):
        api.extract("features/manifest.csv", "pixels", out="features")


def test_run_replaces_no_input_even_with_overwrite():
    expected = read_files("results")
    with pytest.raises(ObjdimsError, match=r"replace the input results/ratings_used\.csv"):
        api.run(**OPTIONS | {"ratings": "results/ratings_used.csv"}, out="results", overwrite=True)
    assert read_files("results") == expected


def test_run_removes_only_its_own_outdated_files():
    api.explain("results", "images/a.png", dimension="size", out="results")
    api.predict("results", "images", out="results/new.csv")
    api.run(**OPTIONS | {"ratings": None}, out="results", overwrite=True)
    for name in ("a-size.png", "a-size.npy", "new.csv"):
        assert Path("results", name).is_file()
    for name in ("ranking.csv", "readouts/pixels.npz", "figures/ranking.png"):
        assert not Path("results", name).exists()


def test_report_and_compare_share_a_directory():
    shutil.copytree("results", "other")
    api.redraw("results", out="talk")
    report_files = read_files("talk")
    api.compare("results", "other", out="talk")
    all_files = read_files("talk")
    assert report_files.items() < all_files.items()
    api.redraw("results", out="talk")
    assert read_files("talk") == all_files
    with pytest.raises(ObjdimsError, match="holds a report drawn by"):
        api.run(**OPTIONS, out="talk")


def test_pinning_keeps_hidden_files():
    Path("fetched/.git").mkdir(parents=True)
    Path("fetched/.git/HEAD").write_text("mine")
    with pytest.raises(ObjdimsError, match=r"hidden files: \.git/HEAD"):
        pin_folder({"ratings.csv": Path("ratings.csv")}, Path("fetched"), repin=False)
    assert Path("fetched/.git/HEAD").read_text() == "mine"
