"""Copies of an image never stand on both sides of a split."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from objdims import ObjdimsError, api
from objdims.analyses.shared.design import Data, designs
from objdims.analyses.shared.transfer import transfer_folds
from objdims.runner.run import check_study
from support import QUICK, analyse, noise_image, object_name, write_images


def test_copies_are_reported_and_never_stand_on_both_sides():
    folder = write_images("set", ["cup/1.png", "cup/2.png", "saw/1.png"])
    shutil.copy(folder / "cup/1.png", folder / "cup/3.png")
    summary = api.check(images=folder, networks="pixels")
    assert "3 images" in summary[0] and "cup/3.png = cup/1.png" in summary[1]
    shutil.copy(folder / "cup/2.png", folder / "saw/2.png")
    with pytest.raises(ObjdimsError, match=r"two objects: cup/2.png = saw/2.png"):
        api.check(images=folder, networks="pixels")


def resave(source, target, scale=0.75, quality=70):
    with Image.open(source) as image:
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        image.resize([round(scale * side) for side in image.size]).save(target, quality=quality)


def write_set(n_objects=12, n_exemplars=3):
    for number in range(n_objects * n_exemplars):
        path = Path("images", object_name(number // n_exemplars), f"{number % n_exemplars}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        noise_image(number, (300, 240)).save(path)
    names = [object_name(number) for number in range(n_objects)]
    pd.DataFrame({"object": names, "size": np.sin(range(n_objects))}).to_csv("r.csv", index=False)
    return {"images": "images", "networks": "pixels", "ratings": "r.csv", **QUICK}


def test_resaved_photographs_are_named_and_no_others(photographs):
    originals = sorted(photographs.glob("images/*/*.jpg"))
    Path("images").mkdir()
    for path in originals:
        Path("images", path.name).symlink_to(path)
    random = np.random.default_rng(0)
    for number, path in enumerate(originals[::20]):
        suffix = random.choice(["jpg", "png", "webp"])
        how = random.uniform(0.5, 2), int(random.integers(60, 96))
        resave(path, f"images/again{number}.{suffix}", *how)
    (note,) = (line for line in api.check(images="images", networks="pixels") if "copies" in line)
    assert note.count(" ~ ") == 40 and all(path.name in note for path in originals[::20])


def test_a_suspected_copy_never_trains_a_fold_that_tests_its_twin():
    options = write_set() | {"training": ["frozen", "head"]}
    resave("images/objaaa/0.png", "images/objaaa/1.png")
    resave("images/objaab/0.png", "images/objaaf/2.png", 1.5)
    analyse(**options)
    inputs = check_study(*api.configure(**options))
    stimuli = inputs.stimuli["main"]
    assert len(stimuli.twins) == 2
    every = [fold for design in designs(Data.of(inputs), 12, 0) for fold in design.folds]
    for fold in every + transfer_folds(stimuli, 4):
        for pair in stimuli.twin_rows:
            assert not (np.isin(pair, fold.train).any() and np.isin(pair, fold.test).any())
        assert len(fold.train) + len(fold.test) >= 36 - 2


def test_objects_whose_images_are_all_copies_have_no_exemplar_split():
    options = write_set(n_exemplars=1)
    for path in list(Path("images").glob("*/0.png")):
        resave(path, path.with_name("1.jpg"))
    assert set(analyse(**options)["scores"]["split"]) == {"object"}


@pytest.mark.parametrize(("step", "said"), [(11, None), (0.2, "series of distinct stimuli")])
def test_look_alike_stimuli_stop_nobody(step, said):
    Path("images").mkdir()
    lengths = pd.Series(140 + step * np.arange(40), map(object_name, range(40)), name="length")
    for name, length in lengths.items():
        picture = Image.new("RGB", (3000, 1000), "white")
        ImageDraw.Draw(picture).rectangle((50, 425, 50 + 5 * length, 575), fill="navy")
        picture.reduce(5).save(f"images/{name}.png")
    lengths.to_csv("r.csv", index_label="object")
    results = analyse(images="images", networks="pixels", ratings="r.csv", **QUICK)
    notes = " ".join(results.provenance["inputs"]["notes"])
    assert said in notes if said else "images" not in notes
    assert results["ranking"]["r2"].item() > 0.8


def test_copies_of_training_images_are_left_out_of_a_test_set():
    options = write_set() | {"test_sets": {"more": {"images": "more"}}}
    for number in range(3):
        resave(f"images/{object_name(number)}/0.png", f"more/{object_name(number)}/copy.jpg")
    with pytest.raises(ObjdimsError, match="only copies of training images"):
        api.check(**options)
    write_images("more", [f"{object_name(number)}/new.png" for number in range(4)], 100)
    said = " ".join(api.check(**options))
    assert "more: 4 images" in said and "objaab/copy.jpg ~ objaab/0.png" in said
