"""A researcher's own study, through the command line."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from objdims import ObjdimsError, api
from objdims.config.files import read_yaml
from objdims.report.prose import methods
from objdims.runner.results import _versions
from support import (
    HOSTILE,
    QUICK,
    analyse,
    logged_runs,
    material_of,
    objdims,
    synthetic,
    write_features,
    write_images,
    write_study,
)

FEW = ("--n-permutations", 99, "--n-bootstrap", 50)


def test_help_imports_nothing_heavy():
    code = (
        "import sys, objdims.cli.main as cli; cli.main(['--help'], standalone_mode=False); "
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "click" in loaded and not loaded & {
        "numpy",
        "pandas",
        "torch",
        "mlflow",
        "matplotlib",
        "pydantic",
    }


def test_photographs_to_report(hub, photographs):
    inputs = (
        "--images",
        photographs / "images",
        "--ratings",
        photographs / "ratings.csv",
        "--network",
        "mobilenetv2",
    )
    assert "orifan" in objdims("check", *inputs, ok=False)
    pd.read_csv(photographs / "ratings.csv").iloc[:, :7].to_csv("six.csv", index=False)
    output = objdims(
        "run",
        *inputs[:2],
        *inputs[4:],
        "--ratings",
        "six.csv",
        "--drop-unrated",
        "--out",
        "out",
        "--no-track",
        *FEW,
    )
    results = api.load_results("out")
    assert (
        "mobilenetv2 predicts" in output and results["dimensions"]["n_objects"].tolist() == [79] * 6
    )
    assert results["scores"].query("split == 'exemplar'")["sem"].max() < 0.05  # No fold is ruined.
    assert results.report.read_text().count('<li><img src="data:image') == 12


@pytest.mark.parametrize("n_exemplars", [1, [1, 2, 3, 7] * 5], ids=["one image each", "unequal"])
def test_other_designs(n_exemplars):
    write_study(n_exemplars=n_exemplars)
    objdims(
        "run", "--features", "net", "--ratings", "ratings.csv", "--out", "out", "--no-track", *FEW
    )
    scores = api.load_results("out")["scores"]
    assert ("exemplar" in set(scores["split"])) == (n_exemplars != 1) and scores["r2"].notna().all()
    assert ("no exemplars are held out" in Path("out/report.html").read_text()) == (
        n_exemplars == 1
    )


def test_rdms_alone_from_a_study_file_in_another_folder():
    write_study(Path("lab"), n_exemplars=1)
    np.save("lab/IT.npy", pdist(np.load("lab/net/features.npy"), "correlation"))
    Path("lab/order.txt").write_text("\n".join(synthetic()[0].ratings.objects))
    Path("lab/mine.yaml").write_text(
        "features: net\nrdms: IT.npy\nrdm_order: order.txt\nmeasures: [pearson, tau_a]\n"
    )
    assert "IT is most like net (pearson r = 1.00" in objdims(
        "run", "lab/mine.yaml", "--out", "out", "--no-track", *FEW
    )
    assert api.load_results("out")["brain"]["r"].tolist() == [1, 1]


def test_the_methods_claim_no_test_that_was_not_run():
    options = write_study() | {"rdms": "IT.npy", "rdm_order": "order.txt"}
    np.save("IT.npy", pdist(synthetic()[0].ratings.values))
    Path("order.txt").write_text("\n".join(synthetic()[0].ratings.objects))
    for n_permutations, n_claims in ((0, 0), (9, 3)):
        results = analyse(**options | {"n_permutations": n_permutations})
        text = " ".join(methods(material_of(results)))
        assert text.count("P-values come from") == n_claims and "fixed predictions" not in text


def test_a_library_that_is_not_installed_has_no_version(monkeypatch):
    monkeypatch.setattr("objdims.runner.results.LIBRARIES", ("timm", "vit"))
    study, _ = api.configure(images="images", networks="timm:vit:x")
    assert list(_versions(study)) == ["Python", "numpy", "scipy", "scikit-learn", "torch", "timm"]


def test_init_fills_the_current_folder_in_place(monkeypatch):
    write_study()
    Path("repository").mkdir()
    monkeypatch.chdir("repository")
    objdims("init", ".", "--features", "../net", "--ratings", "../ratings.csv")
    assert {"params.yaml", "dvc.yaml", ".dvc"} <= {path.name for path in Path().iterdir()}
    assert not list(Path().glob("*partial"))


def test_several_ratings_files_and_their_flags_reach_a_repository(monkeypatch):
    write_study()
    table = pd.read_csv("ratings.csv", index_col=0)
    Path("more").mkdir()
    table[["D1"]].assign(spare=1).to_csv("ratings.csv")
    table[["D2"]].rename_axis("tool").to_csv("more/ratings.csv")
    flags = [
        "--features",
        "net",
        "--dimensions",
        "D1,D2",
        "--missing",
        "-99",
        "--object-column",
        "tool",
    ]
    flags += ["--ratings", "ratings.csv", "more/ratings.csv"]
    said = objdims("check", *flags)
    assert "column is 'tool'. Dimensions (1): D2. Raters: none named. Missing codes: -99." in said
    objdims("init", *flags, "lab")
    monkeypatch.chdir("lab")
    objdims("stage", "prepare", "lab")
    objdims("stage", "analyse", "lab")
    assert pd.read_csv("tables/lab/dimensions.csv")["dimension"].tolist() == ["D1", "D2"]
    study = read_yaml(Path("params.yaml"))["studies"]["lab"]
    assert study["ratings"] == [f"data/inputs/main/ratings/{n}/ratings.csv" for n in (1, 2)]
    assert study["missing"] == ["-99"] and study["object_column"] == "tool"


def test_names_stay_text_and_the_report_fits_a_phone_offline(browser):
    options = write_study(networks=("net", HOSTILE))
    pd.read_csv("ratings.csv").rename(columns={"D1": HOSTILE, "D2": "../up"}).to_csv(
        "ratings.csv", index=False
    )
    results = api.run(**options, name=HOSTILE, out="out")
    assert (
        HOSTILE in set(results["scores"]["dimension"])
        and f"\n{HOSTILE}" not in Path("out/scores.csv").read_text()
    )
    runs = logged_runs()[1]
    assert {run.data.params["network"] for run in runs} == {"net", HOSTILE} and all(
        run.info.status == "FINISHED" for run in runs
    )
    for width in (1280, 375):
        page, fetched = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("request", lambda request, fetched=fetched: fetched.append(request.url))
        page.goto(results.report.resolve().as_uri())
        assert page.inner_text("#name") == HOSTILE and page.title().startswith("=<img")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(
            "document.images.length > 8 && [...document.images].every(i => i.naturalWidth)"
        )
        assert all(url.startswith("data:") for url in fetched[1:])


def test_one_failing_network_does_not_discard_the_others():
    write_images("images", [f"{name}/{n}.png" for name in "abcdefgh" for n in range(2)])
    output = objdims(
        "run",
        "--images",
        "images",
        "--network",
        "timm:no_such_model",
        "--network",
        "pixels",
        "--out",
        "out",
        *FEW,
        ok=False,
    )
    assert "Network timm:no_such_model failed" in output and "Traceback" not in output
    assert (
        api.load_results("out")["geometry"]["network"].tolist() == ["pixels"]
        and len(logged_runs()[1]) == 1
    )
    assert "no_such_model failed" in Path("out/report.html").read_text()


@pytest.fixture
def fitted():
    names = [f"{name}/{n}.png" for name in "abcdefghij" for n in range(3)]
    write_images("images", names)
    pd.DataFrame({"object": list("abcdefghij"), "size": np.arange(10) * 1e-5}).to_csv(
        "ratings.csv", index=False
    )
    write_images("new", ["x.png", "=y.png"], first_seed=100)
    return analyse("run", images="images", networks="pixels", ratings="ratings.csv", **QUICK)


def test_predict_from_images_features_and_the_file_alone(fitted):
    objdims("predict", "run", "new", "--out", "scores.csv")
    written = pd.read_csv("scores.csv")
    assert written["image"].tolist() == ["'=y.png", "x.png"] and set(written["preprocessing"]) == {
        "recorded"
    }
    objdims("extract", "new", "--network", "pixels", "--out", "features")
    alone = shutil.copy("run/readouts/pixels.npz", "readout.npz")
    for table in (api.predict("run", "features"), api.predict(alone, "new")):
        np.testing.assert_allclose(
            table[["size", "size_low", "size_high"]],
            written[["size", "size_low", "size_high"]],
            rtol=1e-6,
        )
    objdims("predict", "run", "new", "--out", "scores.csv")
    assert "did not write it" in objdims("predict", "run", "new", "--out", "ratings.csv", ok=False)


def test_an_image_unlike_the_training_set_is_flagged(fitted):
    from PIL import Image

    Image.new("RGB", (40, 40), "white").save("new/blank.png")
    table = api.predict("run", "new").set_index("image")
    assert (
        table["unlike_training"]["blank.png"]
        and not api.predict("run", "images")["unlike_training"].mean() > 0.2
    )


def test_incompatible_features_are_never_mixed(fitted):
    api.extract("new", "pixels", out="features")
    recipe = Path("features/recipe.json")
    original = recipe.read_text()
    recipe.write_text(original.replace('"cpu"', '"cuda"').replace("float32", "float16"))
    assert len(api.predict("run", "features")) == 2
    recipe.write_text(original.replace("bilinear", "bicubic"))
    with pytest.raises(ObjdimsError, match="preprocessing is"):
        api.predict("run", "features")
    recipe.unlink()
    with pytest.raises(ObjdimsError, match="say so with --network pixels"):
        api.predict("run", "features")
    assert set(api.predict("run", "features", network="pixels")["preprocessing"]) == {"unknown"}


def test_test_sets_cannot_leak():
    options = write_study(n_units=70)
    features = synthetic(n_units=70)[1]["main"]
    copied = {"features": write_features("copy/net", features.images, features.values)}
    with pytest.raises(ObjdimsError, match="holds training images"):
        api.check(**options, test_sets={"more": copied})
    moved = {"features": write_features("moved/net", features.images, features.values + 1)}
    with pytest.raises(ObjdimsError, match="objects must be new"):
        api.check(**options, test_sets={"more": moved | {"ratings": "ratings.csv"}})
    spaced = [name.replace("obj", "obj ") for name in features.images]
    respelt = {"features": write_features("respelt/net", spaced, features.values + 1)}
    with pytest.raises(ObjdimsError, match="objects must be new"):
        api.check(**options, test_sets={"more": respelt | {"ratings": "ratings.csv"}})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: np.save("net/features.npy", np.full((80, 3), np.nan)), "not finite"),
        (lambda: np.save("net/features.npy", np.ones((79, 3))), "each of the 80 lines"),
        (lambda: np.save("net/features.npy", np.ones((80, 3))), "same features"),
        (lambda: np.save("net/features.npy", np.array([{}] * 80)), "not a whole array"),
        (
            lambda: Path("net/features.npy").write_bytes(
                Path("net/features.npy").read_bytes()[:500]
            ),
            "not a whole array",
        ),
        (lambda: Path("net/file_names.txt").unlink(), "no file net/file_names.txt"),
    ],
)
def test_bad_features(spoil, message):
    options = write_study()
    spoil()
    with pytest.raises(ObjdimsError, match=message):
        api.check(**options)
