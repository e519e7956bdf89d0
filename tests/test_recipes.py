"""The commands of docs/recipes.md, run on small synthetic files under the names that it uses.

`pixels` stands in for ResNet50, a tiny network for ResNet18, and ready-made features for CLIP-ViT
and for ResNet50's layers. Of the lines that call git and DVC, tests/test_install.py and
tests/test_pipeline.py run the like.
"""

import os
import re
import shlex
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from scipy.spatial.distance import pdist, squareform

from objdims import api
from objdims.config.files import Params
from recordings import design, noisy, write_category_model, write_nifti
from support import ROOT, objdims, object_name, write_features

PAGE = (ROOT / "docs/recipes.md").read_text()
RECIPES = dict(re.findall(r"(?ms)^## ([^\n]+)\n(.*?)(?=^## |\Z)", PAGE))
STAND_INS = {
    "--network resnet50@layer1,layer2,layer3,pooled": "--features resnet50",
    "--network resnet50": "--network pixels",
    "--combine resnet50": "--combine pixels",
    "--network resnet18@blocks": "--network untrained:timm:test_resnet@blocks",
    "--network untrained:resnet18": "",
    "--network clip-vit": "--features clip-vit",
    "/shared/": "../shared/",
}
QUICK = ["--n-permutations", 99, "--n-bootstrap", 50, "--no-track"]
OBJECTS = [object_name(number) for number in range(60)]
IMAGES = [f"{name}.jpg" for name in OBJECTS]
DIMENSIONS = ["size", "darkness", "price"]  # The last does not show in an image.
TRAITS = np.random.default_rng(0).random((60, 3))
FOLLOWED = {"I want scores for new images"}  # It needs the first recipe's results.


def recipe(title):
    """Marks a test as that of a recipe, and hands it the recipe's text."""
    FOLLOWED.add(title)
    return pytest.mark.parametrize("text", [RECIPES[title]], ids=[""])


def block(text, language):
    return "".join(re.findall(rf"(?s)```{language}\n(.*?)```", text))


def follow(text, only_check=False):
    """Run a recipe's objdims commands, and return what each printed."""
    printed = []
    for line in block(text, "bash").replace("\\\n", "").splitlines():
        if line.startswith("objdims run "):  # As printed, with the real networks' names.
            checked = objdims("check", *shlex.split(re.sub(r"--out \S+", "", line))[2:])
            if only_check:
                printed.append(checked)
                continue
        for real, stand_in in STAND_INS.items():
            line = line.replace(real, stand_in)
        program, *words = shlex.split(line)
        if program == "cd":
            os.chdir(*words)
        elif program == "objdims":
            printed.append(objdims(*words, *QUICK * (words[0] == "run")))
    return printed


def draw(folder, names, traits, seed=0):
    """A disc for each name. Its tint and place vary, so that no image is another's copy."""
    random = np.random.default_rng(seed)
    for name, (size, darkness, *_) in zip(names, traits, strict=True):
        image, centre = Image.new("RGB", (64, 64), "white"), 32 + random.normal(0, 0.7, 2)
        colour = (180 - 140 * darkness + random.uniform(-12, 12, 3)).astype(int)
        radius = 12 + 14 * size
        ImageDraw.Draw(image).ellipse([*centre - radius, *centre + radius], tuple(colour))
        mark = random.integers(0, 56, 2)
        ImageDraw.Draw(image).rectangle([*mark, *mark + 3], "black")
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        image.save(Path(folder, name), quality=95)


def features(noise, seed=1):
    random = np.random.default_rng(seed)
    return TRAITS[:, :2] @ random.normal(size=(2, 12)) + noise * random.normal(size=(60, 12))


@pytest.fixture
def answers():
    """Writes photos/, survey.csv and CLIP-ViT's stand-in. Returns a row for each answer."""
    draw("photos", IMAGES, TRAITS)
    write_features("clip-vit", IMAGES, features(noise=100))
    people = [f"R_{number}" for number in range(8)]
    given = 1 + 6 * TRAITS + np.random.default_rng(2).normal(0, 0.7, (8, 60, 3))
    given = given.round().clip(1, 7).astype(int)
    titles = [f"{name}_{dimension}" for name in OBJECTS for dimension in DIMENSIONS]
    survey = pd.DataFrame(given.reshape(8, -1), people, titles)
    survey.assign(Progress=100).to_csv("survey.csv", index_label="ResponseId")
    rows = pd.MultiIndex.from_product([people, OBJECTS, DIMENSIONS])
    return pd.Series(given.ravel(), rows.set_names(["who", "picture", "what"]), name="score")


def predicted(results, network):
    rows = results["headline"].query("network == @network and verdict == 'predicted'")
    return rows["dimension"].tolist()


def assert_shown(text, results):
    """The files that a recipe tells its reader to open are there."""
    prose = re.sub(r"(?s)```.*?```", "", text)
    for name in re.findall(rf"`({results.folder}/\S+)`", prose):
        assert any(Path(name.replace("resnet50", own)).is_file() for own in ("resnet50", "pixels"))
    named = [
        name for name in re.findall(r"([\w-]+)\.csv`", prose) if not Path(f"{name}.csv").exists()
    ]
    assert set(named) - {"brain"} <= set(results.tables)  # That of layers names it in an aside.


@recipe("I have a survey export and 60 photographs")
def test_a_survey_and_then_new_images(text, answers):
    checked, ran = follow(text)
    assert "Raters (8)" in checked and "Progress" in checked
    assert "pixels predicts 2 of 3 dimensions" in ran
    results = api.load_results("results")
    assert_shown(text, results)
    assert predicted(results, "pixels") == ["size", "darkness"]
    assert not predicted(results, "clip-vit")
    assert results["dimensions"]["ceiling_r2"].between(0.9, 1).all()
    assert results["differences"][["network", "verdict"]].values.tolist() == [["pixels", "better"]]

    draw("new-photos", ["small.jpg", "large.jpg"], [(0.2, 0.5), (0.8, 0.5)], seed=3)
    Image.new("RGB", (64, 64), "red").save("new-photos/red.jpg")
    follow(RECIPES["I want scores for new images"])
    scores = pd.read_csv("new-scores.csv", index_col="image")
    for name, truth in (("small.jpg", 2.2), ("large.jpg", 5.8)):
        assert scores["size_low"][name] < truth < scores["size_high"][name]
    assert scores["size_high"]["small.jpg"] < scores["size_low"]["large.jpg"]
    assert scores.index[scores["unlike_training"]].tolist() == ["red.jpg"]


@recipe("My sheet was refused or misread")
def test_an_unclear_sheet(text, answers):
    answers.mask(np.arange(len(answers)) % 97 == 0, 9).to_csv("answers.csv")
    objdims("check", "--features", "clip-vit", "--ratings", "answers.csv", ok=False)
    (checked,) = follow(text)
    assert "Dimensions (2): size, darkness." in checked and "Raters (8)" in checked
    assert checked.endswith("No problems found.\n")


@recipe("I have fMRI RDMs: which network is most like my region?")
def test_rdms_of_two_regions(text, answers):
    random = np.random.default_rng(4)
    write_features("clip-vit", IMAGES, meaning := random.normal(size=(60, 12)))
    pixels = [np.asarray(Image.open(f"photos/{name}")).ravel() for name in IMAGES]
    order = random.permutation(60)
    Path("order.txt").write_text("\n".join(OBJECTS[row] for row in order))
    for region, patterns in (("LOC", meaning), ("EVC", np.array(pixels))):
        Path("rdms", region).mkdir(parents=True)
        rdm = pdist(patterns[order], "correlation")
        for subject in range(1, 5):
            noisy = rdm + rdm.std() * random.normal(size=len(rdm))
            np.save(f"rdms/{region}/sub-{subject:02}.npy", squareform(noisy))
    (ran,) = follow(text)
    assert "LOC is most like clip-vit" in ran and "EVC is most like pixels" in ran
    assert_shown(text, results := api.load_results("rsa"))
    best = results["brain"].query("region == 'LOC' and network == 'clip-vit'").iloc[0]
    assert best["ceiling_low"] < best["r"] < best["ceiling_high"]
    assert results["brain_differences"]["verdict"].tolist() == ["better", "better"]


@recipe("I only have similarity judgements")
def test_similarity_judgements(text, answers):
    random, truth = np.random.default_rng(5), TRAITS[:, :2] * [2, 1]
    pairs = pd.DataFrame(combinations(OBJECTS, 2), columns=["object1", "object2"])
    judged = [
        pairs.assign(subject=name, similarity=7 - 2 * pdist(truth) + random.normal(0, 0.2, 1770))
        for name in ("s01", "s02")
    ]
    pd.concat(judged).to_csv("pairs.csv", index=False)
    follow(text)
    assert_shown(text, results := api.load_results("judged"))
    derived = results["derived_ratings"].set_index("object").loc[OBJECTS]
    assert abs(np.corrcoef(derived["D1"], TRAITS[:, 0])[0, 1]) > 0.95
    assert predicted(results, "pixels") == ["D1", "D2"] and "stress" in results.report.read_text()
    objdims("check", "--features", "clip-vit", "--rdms", "pairs.csv", "--rdm-kind", "similarity")


@recipe("I only have several images of each object")
def test_exemplars_alone(text):
    traits = [(size, darkness) for size in np.linspace(0, 1, 5) for darkness in (0, 1)]
    for number in range(3):
        draw("exemplars", [f"{name}/{number + 1}.jpg" for name in OBJECTS[:10]], traits, number)
    (ran,) = follow(text)
    assert "identifies objects across exemplars" in ran
    assert_shown(text, results := api.load_results("stability"))
    geometry = results["geometry"].set_index("training")
    assert geometry[["identification", "rdm_similarity"]].gt(0.4).all(axis=None)
    assert geometry["validation_accuracy"]["head"] > 0.4


@recipe("I already have features")
def test_features_in_and_out(text, answers):
    exec(block(text, "python"), {"values": features(noise=0.1), "names": IMAGES})
    checked, _ = follow(text, only_check=True)
    assert "60 images" in checked and "size, darkness, price" in checked
    assert np.load("resnet50-features/features.npy").shape == (60, 3 * 32 * 32)


@recipe("Which layer is best?")
def test_layers(text, answers):
    layers = {"layer1": 100, "layer2": 0.05, "layer3": 1, "pooled": 100}
    for seed, (layer, noise) in enumerate(layers.items()):
        write_features(f"resnet50/{layer}", IMAGES, features(noise, seed))
    listed, _ = follow(text)
    assert set(layers) <= set(listed.split())
    assert_shown(text, results := api.load_results("layers"))
    scores = results["scores"].query("readout == 'ridge' and split == 'object'")
    size = scores.query("dimension == 'size'").set_index("layer")["r2"]
    assert size[list(layers)].idxmax() == "layer2" and size["chosen"] > 0.9
    assert set(results["headline"]["layer"]) == {"chosen"}


def hits(table):
    return table["dimension"][table["verdict"] == "predicted"].tolist()


@recipe("Is it only size or word frequency?")
def test_covariates(text, answers):
    sheet = {"object": OBJECTS, "area": TRAITS[:, 0], "log_frequency": np.sin(np.arange(60))}
    pd.DataFrame(sheet).to_csv("covariates.csv", index=False)
    follow(text)
    assert_shown(text, results := api.load_results("beyond"))
    assert hits(results["partition"]) == ["darkness"] and results["partition"]["shared_r2"][0] > 0.8


@recipe("Is it only the category?")
def test_groups(text, answers):
    for number in range(2):
        draw("exemplars", [f"{name}/{number + 1}.jpg" for name in OBJECTS], TRAITS, number)
    groups = pd.Series(TRAITS[:, 0], OBJECTS, name="group").rank().floordiv(6.1)
    groups.astype(int).to_csv("objects.csv", index_label="object")  # Ten bands of size.
    follow(text)
    assert_shown(text, results := api.load_results("grouped"))
    size, darkness, _ = results["within_groups"].itertuples()
    assert size.chance_r2 > 0.8 and darkness.chance_r2 < 0.1 and darkness.verdict == "predicted"
    assert results["influence"]["share"][:2].max() < 0.1


@recipe("Is it only the architecture?")
def test_baselines_and_blocks(text, answers):
    follow(text)
    assert_shown(text, results := api.load_results("baselines"))
    assert predicted(results, "silhouette") == ["size"] and len(results["ranking"]) == 4
    page = results.report.read_text()
    assert "layers of untrained:timm:test_resnet, mean R² goes from" in page
    assert "untrained:timm:test_resnet (layer4.0) predicts" in page


@recipe("Is it only the name?")
def test_names(text, answers, hub):
    """Each label says whether its object is cheap, which no image shows."""
    labels = np.where(TRAITS[:, 2] > 0.5, "golden crown", "paper clip")
    pd.DataFrame({"object": OBJECTS, "label": labels}).to_csv("labels.csv", index=False)
    draw("new-photos", ["IMG_07.jpg", "IMG_08.jpg"], [(0.2, 0.5), (0.8, 0.5)], seed=3)
    Path("new-objects.csv").write_text("object,label\nIMG_07,golden crown\nIMG_08,paper clip\n")
    follow(text.replace("--out named\n", "--out named --objects labels.csv\n"))
    assert_shown(text, results := api.load_results("named"))
    both = results["ranking"]["network"][0]
    assert "+" in both and predicted(results, both) == DIMENSIONS
    assert hits(results["partition"].query("other == 'pixels'")) == ["price"]
    crown, clip = pd.read_csv("named-scores.csv").itertuples()
    assert crown.price > clip.price + 2 and crown.size < clip.size - 2
    assert set(api.predict("named", "new-photos")["network"]) == {"pixels"}
    Path("unnamed.csv").write_text("object,group\nIMG_07,a\nIMG_08,b\n")
    for sheet, message in ((None, "Give --objects a sheet"), ("unnamed.csv", "gives no label")):
        with pytest.raises(ValueError, match=message):
            api.predict("named", "new-photos", network=both, objects=sheet)


@recipe("On which dimensions do two networks differ?")
def test_dimensions_and_families(text, answers):
    follow(text)
    assert_shown(text, results := api.load_results("compared"))
    for table, n_better in {"dimension_differences": 2, "family_differences": 1}.items():
        assert results[table]["verdict"].tolist() == ["better"] * n_better + [
            "neither beats chance"
        ]


def square(values):
    return pd.DataFrame(squareform(values), OBJECTS, OBJECTS)


@recipe("I have hypotheses about my region")
def test_hypotheses(text):
    random, animacy = np.random.default_rng(8), pdist(TRAITS[:, :1] > 0.5, "hamming")
    square(animacy).to_csv("animacy.csv")
    square(animacy + pdist(TRAITS[:, 1:])).to_csv("shape.csv")
    Path("order.txt").write_text("\n".join(OBJECTS))
    Path("rdms/LOC").mkdir(parents=True)
    for subject in range(1, 5):
        np.save(f"rdms/LOC/sub-{subject:02}.npy", animacy + random.random(1770))
    follow(text)
    assert_shown(text, results := api.load_results("hypotheses"))
    (shape,) = results["partial"].itertuples()
    assert shape.plain_r > 0.6 and abs(shape.r) < 0.05


@recipe("I work in a notebook")
def test_a_notebook(text, answers):
    import torch

    draw("new-photos", ["small.jpg", "large.jpg"], [(0.2, 0.5), (0.8, 0.5)], seed=3)
    given = {
        "ratings": answers.groupby(["picture", "what"]).mean().unstack(),
        "covariates": pd.DataFrame({"area": TRAITS[:, 0]}, OBJECTS),
        "activations": pd.DataFrame(features(noise=100), IMAGES),
        "rdms": [square(pdist(features(0.1, seed))) for seed in range(3)],
        "model": torch.nn.Sequential(torch.nn.AvgPool2d(8), torch.nn.Flatten()),
        "transform": lambda image: torch.tensor(np.asarray(image).T / 255, dtype=torch.float32),
    }
    quick = "n_permutations=99, n_bootstrap=50, track=False, out="
    exec(block(text, "python").replace("out=", quick), given)
    results, sizes = given["results"], given["scores"].set_index("image")["size"]
    assert hits(results["partition"].query("other == 'covariates'")) == ["darkness"]
    assert sizes["small.jpg"] < 3 < 5 < sizes["large.jpg"] and "srcdoc" in results._repr_html_()


@recipe("Does the result hold for other images?")
def test_test_sets(text, answers):
    draw("scenes", IMAGES, TRAITS, seed=6)
    novel = [object_name(number) for number in range(60, 70)]
    traits = np.random.default_rng(7).random((10, 3))
    draw("novel", [f"{name}.jpg" for name in novel], traits, seed=7)
    pd.DataFrame(1 + 6 * traits, novel, DIMENSIONS).to_csv("novel.csv", index_label="object")
    Path("study.yaml").write_text(block(text, "yaml"))
    (checked,) = follow(text, only_check=True)
    assert "scenes: 60 images of 60 objects" in checked and "novel: 10 objects rated" in checked


@recipe("A colleague wants to reproduce my study")
def test_a_repository(text, answers):
    follow(text)
    (study,) = Params.read().studies("my-study").values()
    assert Path.cwd().name == "my-study" and Path("dvc.yaml").exists()
    assert len(list(study.images.iterdir())) == 60
    assert study.ratings[0].read_bytes() == Path("../survey.csv").read_bytes()
    assert "shared/dvc-storage" in Path(".dvc/config").read_text()


@recipe("I have spike counts: which network predicts my neurons?")
def test_neurons(text):
    draw("photos", IMAGES[:30], TRAITS[:30])
    draw("new-photos", ["light.jpg", "dark.jpg"], [(0.5, 0.1), (0.5, 0.9)], seed=3)
    pd.DataFrame({"image": IMAGES[:30] * 4}).to_csv("trials.csv", index=False)
    rates = 5 + 60 * TRAITS[:30, [0, 1, 1]]
    np.save("spikes.npy", np.random.default_rng(0).poisson(np.tile(rates, (4, 1))))
    text = text.replace("--network resnet18 --out", "--network untrained:timm:test_resnet --out")
    ran, *_ = follow(text.replace("--out neurons", "--out neurons --n-folds 3"))
    assert np.load("maps/dark-1.npy").sum() > 0 > np.load("maps/light-1.npy").sum()
    assert_shown(text, results := api.load_results("neurons"))
    chosen = results["encoding_summary"].query("layer == 'chosen'")
    assert "predicts spikes best" in ran and chosen["explained"].max() > 0.7
    responses = pd.read_csv("responses.csv", index_col="image")["1"]
    assert responses["dark.jpg"] > responses["light.jpg"] + 20


def write_animacy(trials, *shape):
    """Responses that are noise, and a pattern for each of two kinds of condition."""
    kinds = write_category_model(OBJECTS[:12], "animacy.csv", 2)[np.arange(len(trials)) % 12]
    return noisy(trials, *shape, signal=0), np.random.default_rng(1).normal(size=(2, *shape))[kinds]


@recipe("I have beta maps: where does my model fit?")
def test_beta_maps(text):
    (trials := design(12)).to_csv("trials.tsv", sep="\t", index=False)
    values, patterns = write_animacy(trials, 12, 3, 2)
    values[:, :3] += 2 * patterns[:, :3]
    write_nifti("betas.nii.gz", np.moveaxis(values, 0, -1))
    write_nifti("mask.nii.gz", np.ones((12, 3, 2)) + (np.arange(12) > 5)[:, None, None])
    wrote, ran = follow(text)
    assert_shown(text, results := api.load_results("voxels"))
    assert "Wrote 2 RDMs" in wrote and "betas-1 is most like animacy" in ran
    assert results["brain"]["r"][0] > 0.8 > 0.3 > results["brain"]["r"][1]
    assert results["searchlight"]["x"][0] > 0 and results["searchlight"]["p_fwe"][0] <= 0.05


@recipe("I have EEG epochs: when does my model fit?")
def test_epochs(text):
    trials = pd.concat([design(12).assign(subject=number) for number in (1, 2, 3)])
    trials.to_csv("trials.csv", index=False)
    values, patterns = write_animacy(trials, 8, 15)
    np.save("epochs.npy", values + patterns * (np.arange(15) >= 10))
    (ran,) = follow(text)
    assert_shown(text, results := api.load_results("eeg"))
    assert "above chance from time 0.1 " in ran and results["timecourse"]["ceiling_low"].max() > 0.5


@recipe("Would other weights for the units do better?")
def test_reweighting(text):
    draw("photos", IMAGES, TRAITS)
    write_features("clip-vit", IMAGES, values := np.random.default_rng(0).normal(size=(60, 20)))
    pd.DataFrame(squareform(pdist(values[:, :2])), OBJECTS, OBJECTS).to_csv("judgements.csv")
    follow(text)
    assert_shown(text, results := api.load_results("weights"))
    assert results["reweighted"]["r"][0] > results["reweighted"]["plain_r"][0] + 0.3


def test_every_recipe_is_followed():
    assert set(RECIPES) == FOLLOWED
