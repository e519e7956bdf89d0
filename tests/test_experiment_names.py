"""Unnamed studies get an MLflow experiment each, and the runs of one study stay together."""

import re
import shutil
from pathlib import Path

import pandas as pd

from objdims import api
from objdims.runner.run import check_study
from objdims.runner.same_study import choose_experiment
from support import logged_runs, objdims, write_study


def get_experiment(study_file=None, **options):
    with api._configured(study_file, options, run_modules=False) as (study, settings):
        return choose_experiment(study, check_study(study, settings), Path("unused"))


def test_the_default_experiment_depends_on_the_data_paths_only(monkeypatch, tmp_path):
    first = write_study(Path("project/first"), networks=("one", "two"))
    second = write_study(Path("project/second"))
    assert get_experiment(**first) != get_experiment(**second)

    monkeypatch.chdir("project")
    options = {"features": "first/one", "ratings": "first/ratings.csv"}
    expected = get_experiment(**options)
    assert re.fullmatch("ratings-[0-9a-f]{6}", expected)
    changes = {"features": "first/two", "ratings": Path("first/ratings.csv").absolute(), "seed": 1}
    assert get_experiment(**changes) == expected
    Path("first/study.yaml").write_text("features: one\nratings: ratings.csv\n")
    assert get_experiment("first/study.yaml") == expected
    monkeypatch.chdir(shutil.move(tmp_path / "project", tmp_path / "moved"))
    assert get_experiment(**options) == expected


def test_equal_relative_paths_differ_in_a_shared_store(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/shared.db")
    names = set()
    for project in ("first", "second"):
        (tmp_path / project).mkdir()
        monkeypatch.chdir(tmp_path / project)
        names.add(get_experiment(**write_study()))
    assert len(names) == 2


def test_data_in_memory_are_distinguished_by_their_labels():
    options = write_study()
    ratings = pd.read_csv("ratings.csv", index_col=0)
    expected = get_experiment(**options | {"ratings": ratings})
    assert get_experiment(**options | {"ratings": ratings + 1}) == expected
    assert get_experiment(**options | {"ratings": ratings.add_prefix("other")}) != expected


def test_a_given_name_is_the_experiment():
    options = write_study()
    Path("tools.yaml").write_text("features: net\nratings: ratings.csv\n")
    assert get_experiment(**options, name="study") is None
    assert get_experiment("tools.yaml") is None


def test_runs_are_logged_to_their_studys_experiment():
    fast = {"training": [], "k": 1, "k_grid": [1], "n_permutations": 0}
    options = write_study(n_exemplars=1, n_dimensions=1) | fast
    Path("added.csv").write_text(Path("ratings.csv").read_text().replace("D1", "D2"))
    api.run(**options, out="first")
    api.run(**options | {"ratings": ["added.csv", "ratings.csv"]}, out="first")
    api.run(**options | {"ratings": "added.csv"}, out="first", overwrite=True, track=False)
    Path("archive").mkdir()
    objdims("track", "first")
    objdims("track", shutil.move("first", "archive"))
    client, runs = logged_runs()
    names = sorted(client.get_experiment(run.info.experiment_id).name for run in runs)
    assert [name.partition("-")[0] for name in names] == ["added", "ratings", "ratings"]
    assert names[1] == names[2]
