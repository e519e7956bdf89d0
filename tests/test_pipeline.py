"""DVC itself, in fresh copies of this repository and in a synthetic study's own."""

import hashlib
import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import boto3
import numpy as np
import pandas as pd
import pytest
import timm
from safetensors.torch import save_file

from objdims import api
from objdims.config.files import Params, read_yaml
from objdims.config.settings import PLACEMENT, Settings
from objdims.project.upgrade import template
from support import (
    BIN,
    ROOT,
    SHARED,
    background,
    free_port,
    logged_runs,
    need,
    objdims,
    shell,
    wait_until,
    write_images,
    write_study,
)
from tracked_tables import assert_tracked_tables_close, list_tracked_tables

real = pytest.mark.xdist_group("real pipeline")


@pytest.fixture(scope="module")
def clone(mirror, hub, tmp_path_factory):
    """What a fresh clone holds, after `dvc repro`."""
    folder = tmp_path_factory.mktemp("clone")
    for name in shell("git ls-files --cached --others --exclude-standard", ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    shell(
        "git init -q && git add -A && git commit -qm Start && dvc repro",
        folder,
        OBJDIMS_MIRROR=str(mirror),
        OBJDIMS_CACHE="",
    )
    return folder


def stages_run(output):
    return [line.split("'")[1] for line in output.splitlines() if line.startswith("Running stage")]


def test_dvc_yaml_is_short_and_is_what_new_repositories_get():
    text = (ROOT / "dvc.yaml").read_text()
    assert text == template("dvc.yaml").read_text() and text.count("\n") <= 250
    analyse = read_yaml(ROOT / "dvc.yaml")["stages"]["analyse"]["do"]
    assert set(analyse["params"]) == {"studies.${key}", *Settings.model_fields} - PLACEMENT


@pytest.mark.parametrize("is_activated", [False, True])
def test_stages_find_python_with_and_without_an_activated_environment(is_activated):
    for folder in ("main checkout/.venv/bin", "elsewhere"):
        Path(folder).mkdir(parents=True)
        Path(folder, "python").write_text(f"#!/bin/sh\necho {folder} $@\n")
        Path(folder, "python").chmod(0o755)
    variables = {
        "PATH": str(Path("elsewhere" if is_activated else "nowhere").resolve()),
        "DVC_ROOT": str(Path("main checkout").resolve()),
    }
    command = read_yaml(ROOT / "objdims.yaml")["objdims"] + " track"
    said = subprocess.check_output(["/bin/sh", "-c", command], env=variables, text=True)
    chosen = "elsewhere" if is_activated else "main checkout/.venv/bin"
    assert said == f"{chosen} src/launch.py track\n"


def rows(table, **wanted):
    return table[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)]


@real
def test_the_reference_tables_are_matched(clone):
    need((SHARED / "expected").is_dir(), "the reference tables are not beside the checkout")
    results = api.load_results(clone / "metrics/walbrin2024")
    for name, ours, values in (
        ("r2", rows(results["scores"], readout="pcr"), ["r2", "sem"]),
        ("unique", results["unique"], ["unique_r2"]),
    ):
        expected = pd.read_csv(SHARED / f"expected/walbrin-{name}.csv")
        matched = expected.drop(columns=values).merge(rows(ours, split="exemplar"), how="left")
        np.testing.assert_allclose(matched[values], expected[values], atol=1e-3)


@real
def test_the_walbrin_results(clone):
    results = api.load_results(clone / "metrics/walbrin2024")
    clip = rows(results["scores"], network="clip-vit", test_set="tools800")
    paper = rows(clip, readout="pcr", split="exemplar", k=10).set_index("dimension")
    assert paper.loc[["V1", "M1", "F1"], "r2"].tolist() == pytest.approx(
        [0.804, 0.674, 0.646], abs=1e-3
    )
    assert paper["chance_r2"].mean() == pytest.approx(0.267, abs=2e-3) and paper.index[
        paper["p"] > 0.002
    ].tolist() == ["M6"]
    assert rows(clip, readout="ridge", split="object")["r2"].mean() >= 0.44
    assert rows(results["overlap"], network="clip-vit").query("dimension == other_dimension")[
        "median_overlap"
    ].tolist() == [6, 5, 6, 6, 4, 5, 6, 4, 5, 5, 4, 5, 5, 5, 4]
    assert rows(results["nested"], network="clip-vit", test_set="tools800", k=10)[
        "r2"
    ].mean() == pytest.approx(paper["r2"].mean(), abs=0.01)
    ranking = results["ranking"].set_index("network")["r2"]
    assert ranking["clip-vit+names"] >= 0.5
    assert ranking[["clip-vit", "names"]].tolist() == pytest.approx([0.460, 0.425], abs=2e-3)
    assert len(rows(results["object_scores"], network="clip-vit+names", test_set="unseen200"))
    assert results["intervals"]["coverage"].between(0.87, 0.93).all()
    geometry = results["geometry"]
    np.testing.assert_allclose(
        rows(geometry, training="frozen")[["identification", "rdm_similarity"]],
        [[0.9436, 0.6758], [0.7337, 0.5997]],
        atol=1e-3,
    )
    assert rows(geometry, training="head")["validation_accuracy"].tolist() == pytest.approx(
        [0.997, 0.911], abs=0.01
    )


@real
def test_the_92_objects_from_pixels(clone):
    results = api.load_results(clone / "metrics/objects92")
    np.testing.assert_allclose(
        results["brain"][["r", "ceiling_low", "ceiling_high"]][:4],
        [[r, 0.3723, 0.6657] for r in (0.2074, 0.1650, 0.2500, 0.1265)],
        atol=1e-3,
    )
    partial = results["partial"].set_index("network").loc[["monkeyIT", "EVA", "HMAX"]]
    expected = [[0.1518, 0.2963], [0.2402, 0.2454], [0.1354, 0.1599]]
    np.testing.assert_allclose(partial[["r", "plain_r"]], expected, atol=1e-3)
    assert len(results["brain"]) == 4 + 8
    pair = rows(results["differences"], network="clip-b16", other="in21k-b16")
    assert pair["verdict"].tolist() == ["better"]
    assert (results["ranking"]["low"] > 0.3).all() and 0 < results.provenance["inputs"][
        "stress"
    ] < 0.1


@real
def test_v4_from_pixels(clone):
    results = api.load_results(clone / "metrics/v4")
    chosen = rows(results["encoding_summary"], layer="chosen").set_index("network")
    assert chosen["median_r2"]["resnet50"] >= 0.37
    assert chosen["median_ceiling"].tolist() == pytest.approx([0.764] * 2, abs=1e-3)
    assert set(results["encoding_differences"]["verdict"]) == {"better"}


@real
def test_the_tracked_metrics_are_unchanged(clone):
    changed = set(shell("git status --porcelain", clone).split()[1::2])
    # dvc.lock holds hashes of arrays, whose last bits vary by processor.
    assert changed <= {"dvc.lock", *list_tracked_tables(ROOT)}
    assert_tracked_tables_close(clone, ROOT)


@real
def test_a_second_repro_recomputes_and_logs_nothing(clone):
    assert "Running stage" not in shell("dvc repro", clone)
    assert json.loads(shell("dvc status --json", clone)) == {}
    runs = logged_runs(clone)[1]
    networks = [run.data.params["network"] for run in runs]
    assert len(runs) == 18 and len(set(networks)) == 17  # ResNet50 is in two studies.
    assert {"clip-vit+names", "EVA"} < set(networks)
    assert {run.data.tags["mlflow.source.git.commit"] for run in runs} == {
        shell("git rev-parse HEAD", clone).strip()
    }
    assert "clip-vit.ridge_r2" in shell("dvc metrics show", clone) and "index.html" in shell(
        "dvc plots show", clone
    )


@real
def test_the_published_read_out_scores_new_tools(clone, published):
    table = api.predict(
        clone / "metrics/walbrin2024", clone / "data/walbrin2024/features/unseen200/clip-vit"
    )
    proxy = pd.read_csv(published / "extra/extra_proxy_dimensions.csv")["V_DL_1"].repeat(10)
    assert np.corrcoef(table["V1"], proxy)[0, 1] > 0.8 and set(table["preprocessing"]) == {
        "assumed"
    }
    photographs = api.predict(
        clone / "metrics/walbrin2024", published / "things", network="clip-vit"
    )
    assert table["unlike_training"].mean() < 0.15 and photographs["unlike_training"].mean() > 0.3


@real
def test_the_graph_fits_a_screen(clone):
    lines = shell("dvc dag", clone).splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80


def test_the_optional_studies_switch_on():
    Path("params.yaml").write_text(
        re.sub(r"(?m)^  # (?=[a-z ])", "  ", (ROOT / "params.yaml").read_text())
    )
    params = Params.read()
    studies = {str(p): s for key in params.declared for p, s in params.studies(key).items()}
    assert list(studies)[3:] == ["walbrin_pixels/tools800", "lee2021/tools800"]
    assert len(studies["lee2021/tools800"].extracted("tools800")) == 9


@real
def test_a_new_k_fetches_and_extracts_nothing(clone):
    ran = stages_run(shell("dvc exp run -S k=13", clone, OBJDIMS_CACHE=""))
    assert {name.partition("@")[0] for name in ran} == {"analyse", "track"}
    assert (
        json.loads((clone / "metrics/walbrin2024.json").read_text())["clip-vit"]["pcr_exemplar_r2"]
        > 0.6
    )
    logged = [run.data.params.get("k", "") for run in logged_runs(clone)[1]]
    assert sorted(logged) == [""] * 12 + ["10"] * 6 + ["13"] * 6


def small_repository():
    write_study(n_exemplars=1)
    objdims("init", "repo", "--features", "net", "--ratings", "ratings.csv", "--n-permutations", 19)
    return Path("repo")


def test_temporary_and_queued_experiments_run_their_own_code_and_lose_no_run():
    repo = small_repository()
    shutil.copytree(ROOT / "src", repo / "src", ignore=shutil.ignore_patterns("__pycache__"))
    about = read_yaml(ROOT / "objdims.yaml") | {"datasets": {}}
    (repo / "objdims.yaml").write_text(json.dumps(about))
    shell(
        "echo __pycache__ | tee -a .dvcignore .gitignore; dvc repro; "
        "git add -A; git commit -qm Start",
        repo,
    )
    version = repo / "src/objdims/core/version.py"
    for k, mode in ((2, "--temp"), (3, "--queue"), (4, "--queue")):
        version.write_text(f'__version__ = "9.{k}"\n')
        shell(f"dvc exp run {mode} -S k={k}", repo)
    shell("git checkout -q src; dvc exp run --run-all --jobs 2", repo)
    wait_until(lambda: "0 active, 0 idle" in shell("dvc queue status", repo))
    assert shell("dvc queue status", repo).count("Success") == 2
    client, runs = logged_runs(repo)
    experiments = [run for run in runs if "dvc.experiment" in run.data.tags]
    assert len(runs) == 4 and {
        (run.data.params["k"], run.data.params["objdims"]) for run in experiments
    } == {("2", "9.2"), ("3", "9.3"), ("4", "9.4")}
    assert all(client.list_artifacts(run.info.run_id, "figures") for run in runs)
    own = next(run for run in experiments if run.data.params["k"] == "3")
    name = f"repo@{own.data.tags['dvc.experiment']}"
    shell(f"objdims compare metrics/repo metrics/{name} --out both", repo)
    compared = rows(pd.read_csv(repo / "both/comparison.csv"), study=name).set_index("score")
    assert compared["value"].to_dict() == {key: own.data.metrics[key] for key in compared.index}
    assert "3" in set(rows(pd.read_csv(repo / "both/settings.csv"), setting="k")["value"])
    said = shell("objdims compare metrics/repo metrics/repo@nothing --out both", repo, ok=False)
    assert "cannot be read as of nothing" in said


def test_push_and_pull_through_s3_and_a_corrupted_object_is_refused():
    repo, port = small_repository(), free_port()
    endpoint = f"http://127.0.0.1:{port}"
    keys = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    with background(BIN / "moto_server", "--host", "127.0.0.1", "--port", port, port=port):
        s3 = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=endpoint,
            aws_access_key_id="test",
            aws_secret_access_key="test",
        )
        s3.create_bucket(Bucket="lab")
        shell(
            f"objdims remote s3://lab/dvc; dvc remote modify storage endpointurl {endpoint}; dvc "
            "repro; git add -A; git commit -qm Start; dvc push",
            repo,
            **keys,
        )
        shell("git clone -q repo good; cd good; dvc pull", **keys)
        shell(
            "for d in data/inputs prepared metrics plots tables; do diff -r repo/$d good/$d; done"
        )
        assert stages_run(shell("dvc repro", "good")) == ["track"]
        assert len(logged_runs("good")[1]) == 1
        digest = hashlib.md5((repo / "metrics/repo/report.html").read_bytes()).hexdigest()
        s3.put_object(
            Bucket="lab", Key=f"dvc/files/md5/{digest[:2]}/{digest[2:]}", Body=b"corrupted"
        )
        shell("git clone -q repo bad; cd bad; dvc pull", ok=False, **keys)
        assert not Path("bad/metrics/repo/report.html").exists()


def test_studies_and_networks_are_added_in_params_yaml_alone():
    repo = small_repository()
    assert (repo / "dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()
    assert all(words in (repo / "README.md").read_text() for words in ("pip install", "dvc pull"))
    write_images(
        repo / "data/images/mine", [f"{name}/{n}.png" for name in "abcdefgh" for n in range(2)]
    )
    sheet = repo / "sheet.csv"  # Not in data/.
    sheet.write_text("object,size\n" + "".join(f"{n},{i}\n" for i, n in enumerate("abcdefgh")))
    with (repo / "params.yaml").open("a") as params:
        params.write(
            "  any:\n    run_on: []\n    networks: [pixels]\n    ratings: sheet.csv\n"
            "    training: [head]\n"
            "    definitions: {wide: {model: pixels, fit: stretch}}\n"
        )
    shell("dvc repro; git add -A; git commit -qm Start", repo)
    output = shell("dvc exp run -S 'studies.any.run_on=[mine]'", repo)
    assert stages_run(output) == ["prepare@any", "analyse@any", "track"]
    assert api.load_results(repo / "metrics/any/mine")["geometry"]["training"].tolist() == ["head"]

    # As in a colleague's clone, there is no cache.
    sheet.write_text(sheet.read_text().replace("a,0", "a,9"))
    output = shell("dvc repro", repo, OBJDIMS_CACHE="empty")
    assert "Extracting" not in output and "analyse@repo" not in stages_run(output)
    assert api.load_results(repo / "metrics/any/mine")["predictions"]["rating"][0] == 9

    output = shell(
        "dvc exp run -S 'studies.any.networks=[pixels,wide]'", repo, OBJDIMS_CACHE="empty"
    )
    assert "Extracting wide from mine" in output
    assert set(pd.read_csv(repo / "tables/any/mine/ranking.csv")["network"]) == {"pixels", "wide"}
    assert json.loads(shell("dvc status --json", repo)) == {}


def test_prepared_features_are_kept_only_while_they_hold(monkeypatch):
    write_images("images", [f"{name}.png" for name in "abcdefgh"])
    objdims("init", "repo", "--images", "images", "--network", "pixels")
    monkeypatch.chdir("repo")
    params, values = Path("params.yaml"), Path("prepared/repo/main/pixels/features.npy")

    def extracts():
        return "Extracting" in objdims("stage", "prepare", "repo")

    assert extracts() and not extracts()
    for change in (
        lambda: write_images("data/inputs/main/images", ["a.png"], first_seed=50),
        lambda: params.write_text(params.read_text().replace("fit: pad", "fit: crop")),
        lambda: params.write_text(
            params.read_text().replace("precision: auto", "precision: float32")
        ),
        lambda: np.save(values, np.load(values) + 1),
        values.unlink,
    ):
        change()
        assert extracts() and not extracts()
    params.write_text(
        params.read_text().replace("- pixels", "- other").replace("pixels:", "other:")
    )
    assert extracts() and [path.name for path in values.parents[1].iterdir()] == ["other"]
    write_images("../elsewhere", ["1.png"], first_seed=60)
    Path("data/inputs/main/images/linked").symlink_to(Path("../elsewhere").resolve())
    assert extracts() and "- data/inputs/main/images/linked\n" in Path("dvc.yaml").read_text()
    params.write_text(params.read_text() + "    ratings: prepared/repo/sheet.csv\n")
    assert "lies among the pipeline's outputs" in objdims("stage", "prepare", "repo", ok=False)


def test_a_repository_of_0_2_0_upgrades_and_reproduces():
    with tarfile.open(ROOT / "tests/stored/repository-0.2.0.tar.gz") as archive:
        archive.extractall(filter="data")
    before = api.load_results("lab/metrics/lab").read_all()
    shell("git init -q; git add -A; git commit -qm Start", "lab")
    assert "Run `objdims pipeline`" in shell("objdims stage pcr lab", "lab", ok=False)
    (notes := Path("lab/metrics/lab/notes.txt")).touch()
    assert "Move metrics/lab/notes.txt" in shell("objdims pipeline", "lab", ok=False)
    notes.unlink()
    shell("objdims pipeline; dvc repro; git add -A; git commit -qm Upgrade", "lab")
    assert Path("lab/dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()
    after = api.load_results("lab/metrics/lab")
    for name in ("ranking", "scores", "geometry"):
        pd.testing.assert_frame_equal(after[name][before[name].columns], before[name], atol=2e-4)
    assert "tables/lab/ranking.csv" in shell("git ls-files", "lab")
    assert (
        shell("dvc status --json; objdims pipeline > /dev/null; git status --short", "lab")
        == "{}\n"
    )


def test_an_upgrade_keeps_what_users_added_and_writes_out_missing_settings(monkeypatch):
    monkeypatch.chdir(small_repository())
    for name, old, new in (
        ("dvc.yaml", "stages:\n", "stages:\n  mine:\n    cmd: echo\n"),
        (
            "dvc.yaml",
            "        - data\n",
            "        - data\n        - README.md\n        - gone.csv\n",
        ),
        ("params.yaml", "n_folds: 10\n", "# My note.\n"),
        ("objdims.yaml", "version: ", "version: 0.0."),
    ):
        Path(name).write_text(Path(name).read_text().replace(old, new))
    assert "Run `objdims pipeline`" in objdims("stage", "prepare", "repo", ok=False)
    objdims("pipeline")
    stages = read_yaml(Path("dvc.yaml"))["stages"]
    assert stages["mine"] == {"cmd": "echo"} and stages["prepare"]["do"]["deps"][2:] == [
        "README.md"
    ]
    assert (
        read_yaml(Path("params.yaml"))["n_folds"] == 10
        and "My note" in Path("params.yaml").read_text()
    )
    objdims("stage", "prepare", "repo")


def test_prepared_networks_follow_their_checkpoint_manifest_and_course(monkeypatch):
    names = [f"{name}{n}.png" for name in "abcdefgh" for n in range(2)]
    manifest = write_images("images", names) / "manifest.csv"
    manifest.write_text("image,object\n" + "".join(f"{name},{name[0]}\n" for name in names))
    save_file(timm.create_model("test_resnet").state_dict(), "tiny.safetensors")
    network = ("--network", "timm:test_resnet", "--checkpoint", "tiny.safetensors")
    objdims("init", "repo", "--images", "images", *network, "--training", "full")
    monkeypatch.chdir("repo")

    def work_after(path="params.yaml", old="", new=""):
        Path(path).write_text(Path(path).read_text().replace(old, new))
        shutil.rmtree("../.cache/folds", ignore_errors=True)
        said = objdims("stage", "prepare", "repo")
        return "Extracting" in said, "Fine-tuning" in said

    assert work_after(old="epochs: 3", new="epochs: 1") == (True, True)
    assert work_after(old="n_bootstrap: 2000", new="n_bootstrap: 20") == (False, False)
    assert work_after(old="seed: 0", new="seed: 1") == (False, True)
    assert work_after("data/inputs/main/images/manifest.csv", "\nh,", "\nz,") == (True, True)
    (checkpoint,) = Path("data/inputs/checkpoints").iterdir()
    save_file(timm.create_model("test_resnet").state_dict(), checkpoint)
    assert work_after() == (True, True)
    objdims("stage", "analyse", "repo")
    assert Path("metrics/repo/geometry_objects.csv").exists()
    assert "geometry.csv" in (kept := [path.name for path in Path("tables/repo").iterdir()])
    assert "geometry_objects.csv" not in kept
