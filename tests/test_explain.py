"""Maps of what drives a dimension or a target."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
from PIL import Image

from networks import seeded
from objdims import ObjdimsError, api
from objdims.config.networks import DESCRIPTIONS
from objdims.core.recipe import IMAGENET
from objdims.io.illustrations import ILLUSTRATIONS, read_illustrations
from objdims.io.pixels import over_image, resize_and_crop
from support import QUICK, objdims, write_features

NAMES = [f"{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(66)]
LEVELS = np.random.default_rng(0).uniform(-1, 1, 66)


def draw(size=(64, 64)):
    """Grey noise with a patch at the upper right, whose redness is the level. Six are new."""
    random = np.random.default_rng(1)
    for number, (name, level) in enumerate(zip(NAMES, LEVELS, strict=True)):
        pixels = random.normal(128, 12, (64, 64, 3))
        level = level if number < 60 else (-1) ** number
        pixels[12:26, 38:52] = 128 + 120 * level * np.array([1, -1, 0])
        (folder := Path("images" if number < 60 else "new")).mkdir(exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).resize(size).save(folder / f"{name}.png")


def fit(name, layer="pooled", **human):
    seeded(lambda: timm.create_model(name))
    given = human or {"ratings": pd.Series(LEVELS[:60], NAMES[:60], name="=red")}
    how = {"checkpoint": "weights.safetensors", "training": [], **QUICK, "n_permutations": 0}
    api.run(images="images", networks=f"timm:{name}@{layer}", out="out", track=False, **how | given)


def assert_peaks_in_the_patch(files):
    for number, file in enumerate(files.values()):
        values = np.load(file) * (-1) ** number
        down, across = np.divide(np.unravel_index(values.argmax(), values.shape), values.shape) * 64
        assert 8 < down < 30 and 34 < across < 56  # Places that hold its edge count.


@pytest.mark.parametrize("layer", ["layer2", "pooled"])
def test_a_cnns_map_adds_up_to_its_prediction(layer):
    draw()
    fit("test_resnet", layer)
    files = api.explain("out", "new", dimension="=red", out="maps")
    with np.load(next(Path("out/readouts").iterdir())) as readout:
        average = readout["intercept"][0]
    sums = np.array([np.load(file).sum() for file in files.values()]) + average
    predicted = api.predict("out", "new")["=red"]
    np.testing.assert_allclose(sums.clip(predicted.min(), predicted.max()), predicted, atol=0.02)
    assert layer == "pooled" or assert_peaks_in_the_patch(files) is None


def test_a_transformers_map_finds_the_patch_in_wide_images():
    draw((96, 64))
    fit("test_vit")
    files = api.explain("out", "new", dimension="=RED", out="maps")
    assert np.load(files["ci.png"]).shape == (64, 96)
    assert_peaks_in_the_patch(files)


@pytest.mark.parametrize(("name", "layer"), [("test_resnet", "layer2"), ("test_vit", "blocks.1")])
def test_a_targets_map_finds_the_patch(name, layer):
    draw()
    responses = pd.DataFrame({"noise": LEVELS[::-1][:60], "cell": 10 + 5 * LEVELS[:60]})
    fit(name, layer, responses=responses, conditions=NAMES[:60], distance="none")
    said = objdims("explain", "out", "new", "--target", "cell", "--out", "maps")
    files = {name: Path("maps", f"{name}-cell.npy") for name in NAMES[60:]}
    assert "Wrote 6 maps" in said and Image.open("maps/ci-cell.png").width > 1000
    assert_peaks_in_the_patch(files)
    if name == "test_resnet":
        sums = [np.load(file).sum() + responses["cell"].mean() for file in files.values()]
        np.testing.assert_allclose(sums, api.predict("out", "new")["cell"], atol=0.1)
    objdims("explain", "out", "new", "--target", "noise", "--out", "maps")
    assert len(list(Path("maps").glob("*.npy"))) == 12


@pytest.mark.parametrize("fit", ["pad", "crop", "stretch"])
@pytest.mark.parametrize("size", [(300, 300), (400, 250), (180, 333)])
def test_a_map_lands_where_the_network_saw_it(fit, size):
    steps, pixels = replace(IMAGENET, fit=fit), np.zeros((*size[::-1], 3), np.uint8)
    pixels[110:140, 120:150] = 255
    seen = resize_and_crop(Image.fromarray(pixels), steps)[..., 0]
    back = over_image(seen, size, steps)
    assert back.sum() == pytest.approx(seen.sum(), rel=0.03)
    assert back[110:140, 120:150].sum() > 0.9 * back.sum()


def test_what_cannot_be_explained_is_named():
    draw()
    write_features("ready", [f"{n}.png" for n in NAMES[:60]], np.vander(LEVELS[:60], 3))
    ratings = pd.Series(LEVELS[:60], NAMES[:60], name="red")
    given = {"networks": ["pixels", "gabor"], "features": "ready", "pairs": "none", **QUICK}
    api.run(images="images", ratings=ratings, out="out", track=False, **given)
    for message, options in {
        "either --dimension or --target": {},
        "no 'rad' .nearest: red": {"dimension": "rad"},
        "no encoding model": {"target": "1"},
        "gabor is none": {"dimension": "red", "network": "gabor"},
        "ready is none": {"dimension": "red", "network": "ready"},
    }.items():
        with pytest.raises(ObjdimsError, match=message):
            api.explain("out", "new", out="maps", **options)
    Path("maps/ci-red.png").write_text("mine")
    with pytest.raises(ObjdimsError, match="did not write"):
        api.explain("out", "new", out="maps", dimension="red", network="pixels")
    assert_peaks_in_the_patch(api.explain("out", "new", out="b", dimension="red", network="pixels"))


def test_the_report_maps_the_extreme_objects():
    draw()
    fit(
        "test_resnet",
        "layer2",
        ratings=pd.Series(LEVELS[:60], NAMES[:60], name="red"),
        n_permutations=19,
    )
    results, order = api.load_results("out"), np.argsort(-LEVELS[:60])
    ((key, maps),) = read_illustrations(results.folder / ILLUSTRATIONS)[1].items()
    assert key[-1] == "red" and "looked-at.pdf" in results.report.read_text()
    files = api.explain("out", "images", dimension="red", out="maps")
    for own, row in zip(maps, order[[0, 1, -2, -1]], strict=True):
        whole = np.load(files[f"{NAMES[row]}.png"])
        np.testing.assert_allclose(own, whole * whole.size, atol=1e-3)
    assert maps[:2, 12:26, 38:52].mean() > 0 > maps[2:, 12:26, 38:52].mean()
    Path("weights.safetensors").unlink()
    shutil.rmtree("images")
    assert "looked-at.pdf" in api.redraw("out", out="again").read_text()


def test_a_network_with_the_users_weights_is_not_described_as_the_published_one(monkeypatch):
    model, labels = "timm:test_resnet.r160_in1k", {"timm:test_resnet": "Mine"}
    monkeypatch.setitem(DESCRIPTIONS, model, "learned to classify ImageNet")
    draw()
    fit("test_resnet", explain=False, ratings=pd.Series(LEVELS[:60], NAMES[:60], name="red"))
    for page in (Path("out/report.html"), api.redraw("out", out="again", labels=labels)):
        text = page.read_text()
        assert f"the architecture of {model}, with weights from our own file" in text
        assert "whose weights came from" in text and "classify ImageNet" not in text


def test_the_reports_maps_can_be_left_out():
    draw()
    ratings = pd.Series(LEVELS[:60], NAMES[:60], name="red")
    fit("test_resnet", "layer2", ratings=ratings, n_permutations=19, explain=False)
    assert "looked-at" not in Path("out/report.html").read_text()
