import json
import re
import shutil
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from objdims import api
from objdims.config.files import read_yaml
from objdims.tracking import direct, log
from objdims.tracking.log import track
from objdims.tracking.model import save_model
from objdims.tracking.records import run_records
from objdims.tracking.store import VIEW_TAG, Store, template
from support import BIN, analyse, background, free_port, logged_runs, objdims, shell, write_study


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OBJDIMS_CACHE", str(folder / "cache"))
        options = write_study(folder, networks=("good", "poor"))
        return api.run(**options, name="mine", out=folder / "out", track=False)


def contents(store):
    """The schema, every row and every artifact, apart from identifiers, times and the root."""
    with closing(store.connect()) as database:
        names = dict(database.execute("SELECT run_uuid, name FROM runs"))
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        # The migrations declare a table's constraints in no fixed order.
        found = [
            f"{name}: {line.strip(', ')}"
            for name, sql in database.execute("SELECT name, coalesce(sql, '') FROM sqlite_master")
            for line in sql.splitlines()
        ]
        found += [
            f"{t}: {row}" for (t,) in tables for row in database.execute(f"SELECT * FROM {t}")
        ]
    found += [
        f"{path.as_uri()}: {path.name == 'MLmodel' or hash(path.read_bytes())}"
        for path in (store.root / "mlartifacts").rglob("*")
        if path.is_file()
    ]
    text = re.sub(r"(?<= )\d{13}\b", "time", "\n".join(found))
    for old, new in (names | {store.root.as_uri(): "", str(store.root): ""}).items():
        text = text.replace(old, new)
    return sorted(text.splitlines())


@pytest.mark.xdist_group("tracking")
def test_the_direct_route_leaves_what_mlflow_itself_does(results, tmp_path, monkeypatch):
    assert template().exists(), (
        f"MLflow's schema has changed. Replace the template: mlflow db upgrade sqlite:///e.db && "
        f"gzip -9n < e.db > {template()}"
    )
    (first, second), more = run_records(results), [("twice", 1.0, 2), ("twice", 3.0, 2)] * 2
    records = [first, replace(second, metrics=[*second.metrics, *more, ("twice", 9.0, 1)])]
    monkeypatch.setattr(log, "run_records", lambda _: records)
    ours, public = Store(tmp_path / "ours", None), Store(tmp_path / "public", None)
    with monkeypatch.context() as patch:
        patch.delattr(log, "_log_by_client")
        assert track(ours, [results])
    monkeypatch.setattr("objdims.tracking.store.template", lambda: tmp_path / "another schema")
    public.connect().close()
    assert track(Store(public.root, public.uri), [results])
    monkeypatch.setattr(direct, "_SCHEMA", "another")
    assert track(ours, [results])  # The client accepts the store, and finds the runs in it.
    assert contents(ours) == contents(public)


def test_a_model_is_what_mlflow_itself_saves():
    from mlflow import pyfunc
    from mlflow.models import Model

    Path("net.npz").write_bytes(b"weights")
    save_model(Path("net.npz"), ours := Path("ours"))
    options = {"loader_module": "objdims.tracking.model", "pip_requirements": ["numpy", "pandas"]}
    pyfunc.save_model(public := Path("public"), data_path="net.npz", **options)

    def described(folder):
        model = Model.load(folder)
        assert model.model_uuid and model.utc_time_created
        model.model_uuid = model.utc_time_created = None
        model.flavors["python_function"].setdefault("code", None)
        files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}
        del files["MLmodel"]
        found = {n: read_yaml(p) if ".yaml" in n else p.read_text() for n, p in files.items()}
        text = json.dumps(found, sort_keys=True)
        # MLflow also pins the tools that install the requirements.
        return model.to_dict(), re.sub(r'(pip|setuptools|wheel)[<=]=[^"]+', r"\1", text)

    assert described(ours) == described(public)


@pytest.mark.xdist_group("tracking")
def test_our_own_store_is_made_and_filled_without_importing_mlflow(results):
    code = (
        "import sys; from objdims.cli.main import main; "
        "[main(['track', sys.argv[1]], standalone_mode=False) for _ in range(2)]; "
        "print(*sys.modules)"
    )
    loaded = shell(f'{sys.executable} -c "{code}" {results.folder}').split()
    assert not {"mlflow", "sqlalchemy", "objdims.analysis"} & set(loaded)
    assert [run.info.status for run in logged_runs()[1]] == ["FINISHED"] * 2


@pytest.mark.xdist_group("tracking")
def test_what_was_interrupted_or_deleted_is_logged_again(results, monkeypatch):
    store = Store.here()
    with monkeypatch.context() as patch:
        patch.delattr(log, "save_model")
        assert not track(store, [results])
    client, (unfinished,) = logged_runs()
    assert unfinished.info.status == "RUNNING" and track(store, [])
    assert len(client.get_metric_history(unfinished.info.run_id, "ranking/r2")) == 1
    assert client.list_artifacts(unfinished.info.run_id, "readout")
    client.delete_run(unfinished.info.run_id)
    assert track(store, [results])
    assert [run.info.status for run in logged_runs()[1]] == ["FINISHED"] * 2
    store.database.unlink()
    assert track(store, [results])
    with closing(store.connect()) as database:
        assert database.execute("SELECT status FROM runs").fetchall() == [("FINISHED",)] * 2


@pytest.mark.xdist_group("tracking")
@pytest.mark.parametrize("case", ["Default", "own folder", "nan", "inf"])
def test_rare_cases_are_left_to_the_client(results, monkeypatch, tmp_path, case):
    value = float(case) if case in ("nan", "inf") else 1.0
    record = replace(run_records(results)[0], metrics=[("value", value, 0)])
    monkeypatch.setattr(log, "run_records", lambda _: [record])
    if case == "Default":
        folder = shutil.copytree(results.folder, tmp_path / "out")
        path = folder / "provenance.json"
        path.write_text(path.read_text().replace('"name": "mine"', '"name": "Default"'))
        results = api.load_results(folder)
        assert results.provenance["study"]["name"] == case
    if case == "own folder":
        Store.here().client().create_experiment("mine", str(tmp_path / "50%25 #1"))
    assert track(Store.here(), [results])
    client, (run,) = logged_runs()
    assert run.data.metrics["value"] == pytest.approx(min(value, sys.float_info.max), nan_ok=True)
    assert client.list_artifacts(run.info.run_id, "readout")


@pytest.mark.xdist_group("tracking")
def test_runs_hold_everything_and_are_logged_once(results):
    for _ in range(2):
        objdims("track", results.folder)
    client, runs = logged_runs()
    assert sorted(run.info.run_name for run in runs) == ["good, k=10", "poor, k=10"]
    run = next(run for run in runs if run.data.params["network"] == "good")
    assert (
        run.data.params["n_permutations"] == "99"
        and run.data.params["sha256/ratings/main"]
        == results.provenance["inputs"]["hashes"]["ratings/main"]
    )
    rows = results["scores"].query(
        "network == 'good' and readout == 'pcr' and split == 'object' and dimension == 'D2'"
    )
    history = client.get_metric_history(run.info.run_id, "scores_by_k/pcr/object/main/D2/r2")
    assert sorted((point.step, point.value) for point in history) == list(
        zip(rows["k"], rows["r2"], strict=True)
    )
    assert run.data.metrics["scores/pcr/object/main/D2/r2"] == rows.set_index("k")["r2"][10]

    import mlflow

    folder = Path(client.download_artifacts(run.info.run_id, "", "."))
    assert (folder / "figures/curves-good.pdf").exists() and not list(folder.rglob("*.pkl"))
    features = results.folder.with_name("good")
    predicted = mlflow.pyfunc.load_model(str(folder / "readout")).predict(
        np.load(features / "features.npy")
    )
    np.testing.assert_allclose(predicted["D1"], api.predict(results.folder, features)["D1"])

    client.delete_experiment(run.info.experiment_id)
    objdims("track", results.folder)
    assert len(logged_runs()[1]) == 2


@pytest.mark.parametrize(("options", "k"), [({}, 10), ({"k": 3}, 3), ({"k": 30}, 30)])
def test_plain_metrics_are_those_of_the_runs_own_k(options, k):
    results = analyse(**write_study(networks=("one", "two")), **options)
    metrics = run_records(results)[0].metrics
    plain = [(key, value) for key, value, _ in metrics if "_by_k/" not in key]
    assert len(plain) == len(dict(plain))
    for table, query, key in (
        ("scores", "readout == 'pcr' and split == 'object'", "pcr/object/main/D1/r2"),
        ("nested", "test_set == 'main'", "main/D1/r2"),
        ("unique", "split == 'object'", "two/object/D1/unique_r2"),
    ):
        rows = results[table].query(f"network == 'one' and dimension == 'D1' and {query}")
        by_k = rows.set_index("k")[key.rpartition("/")[2]].to_dict()
        assert dict(plain).get(f"{table}/{key}") == by_k.get(k)  # unique stops short of 30.
        assert {at: v for name, v, at in metrics if name == f"{table}_by_k/{key}"} == by_k
    assert "scores/ridge/object/main/D1/r2" in dict(plain)


def test_a_move_repoints_only_our_own_experiments(tmp_path):
    before, after, elsewhere = (tmp_path / name for name in ("before", "after é", "elsewhere"))
    before.mkdir()
    (elsewhere / "mlartifacts/shared").mkdir(parents=True)
    client = Store(before, None).client()
    places = {
        "ours": before / "mlartifacts/ours",
        "theirs": elsewhere / "mlartifacts/unmounted",
        "shared": elsewhere / "mlartifacts/shared",
    }
    for name, place in places.items():
        tags = {} if name == "theirs" else {VIEW_TAG: "{}"}
        client.create_run(client.create_experiment(name, place.as_uri(), tags))
    shutil.move(before, after)
    client = Store(after, None).client()
    for name, place in (places | {"ours": after / "mlartifacts/ours"}).items():
        experiment = client.get_experiment_by_name(name)
        (run,) = client.search_runs([experiment.experiment_id])
        assert experiment.artifact_location == place.as_uri()
        assert run.info.artifact_uri.startswith(place.as_uri())


def test_results_wait_while_a_server_is_down_and_are_logged_later(monkeypatch):
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    write_study(n_exemplars=1)
    output = objdims(
        "run",
        "--features",
        "net",
        "--ratings",
        "ratings.csv",
        "--n-permutations",
        9,
        "--out",
        "out",
    )
    assert "`objdims track` logs them later" in output and len(api.load_results("out")["scores"])
    objdims("track", ok=False)
    Path("out").rename("gone")
    server = Store(Path("server").resolve(), None)
    server.connect().close()  # Spares the server its migrations.
    options = (
        "--backend-store-uri",
        server.uri,
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--workers",
        1,
    )
    with background(
        BIN / "mlflow", "server", *options, port=port, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"
    ):
        objdims("track")
        objdims("track", "gone")
        client, (run,) = logged_runs(uri=uri)
        assert run.info.status == "FINISHED" and client.list_artifacts(run.info.run_id, "readout")
    assert not Path("mlflow.db").exists()


def test_results_that_lack_a_figure_are_not_logged_as_if_whole():
    own = api.run(**write_study(Path(), networks=("good",)), out="out", track=False)
    (own.figures / "ranking.pdf").unlink()
    with pytest.raises(FileNotFoundError, match=r"ranking\.pdf"):
        track(Store.here(), [own])


def test_the_ui_says_when_there_is_nothing_to_show():
    assert "Nothing is logged" in objdims("ui", ok=False)
