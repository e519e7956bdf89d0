"""Images that are not square."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from objdims import ObjdimsError, api
from objdims.core.recipe import IMAGENET
from objdims.io.pixels import resize_and_crop
from support import QUICK, analyse, noise_image, objdims, object_name, write_images


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("fit", ["pad", "stretch"])
def test_all_four_corners_reach_the_network(fit, seed):
    random = np.random.default_rng(seed)
    width, height = random.permutation([random.integers(150, 300), random.integers(301, 700)])
    background = random.integers(0, 128, 3)
    picture = np.full((height, width, 3), background, np.uint8)
    for rows in (slice(10), slice(-10, None)):
        for columns in (slice(10), slice(-10, None)):
            picture[rows, columns] = 255
    seen = resize_and_crop(Image.fromarray(picture), replace(IMAGENET, fit=fit))
    assert seen.shape == (224, 224, 3)
    quarters = (seen == 255).all(2).reshape(2, 112, 2, 112)
    assert quarters.any((1, 3)).all() and (seen == background).all(2).mean() > 0.9
    rows, columns = np.nonzero((seen == 255).all(2))
    aspect = width / height if fit == "pad" else 1
    assert np.ptp(columns) / np.ptp(rows) == pytest.approx(aspect, rel=0.1)


def fitted(fit):
    names = [object_name(number) for number in range(10)]
    write_images("images", [f"{name}.png" for name in names])
    pd.DataFrame({"object": names, "size": np.sin(range(10))}).to_csv("r.csv", index=False)
    analyse(fit, images="images", networks="pixels", ratings="r.csv", fit=fit, **QUICK)


def test_square_images_keep_their_features_and_mix_with_any_fit():
    image = noise_image(0, (300, 300))
    for fit in ("pad", "stretch"):
        found = resize_and_crop(image, replace(IMAGENET, fit=fit))
        np.testing.assert_array_equal(found, resize_and_crop(image, IMAGENET))
    fitted("crop")
    Path("square").mkdir()
    image.save("square/x.png")
    api.extract("square", "pixels", out="features")
    pd.testing.assert_frame_equal(api.predict("crop", "features"), api.predict("crop", "square"))


@pytest.mark.parametrize("fit", ["pad", "crop", "stretch"])
def test_predict_uses_the_fit_that_the_read_out_was_trained_with(fit):
    fitted(fit)
    write_images("new", ["x.png", "y.png"], 100)
    objdims("extract", "new", "--network", "pixels", "--fit", fit, "--out", "same")
    pd.testing.assert_frame_equal(api.predict(fit, "new"), api.predict(fit, "same"))
    objdims("extract", "new", "--network", "pixels", "--out", "default")
    assert json.loads(Path("default/recipe.json").read_text())["preprocessing"]["fit"] == "pad"
    if fit != "pad":
        with pytest.raises(ObjdimsError, match=f"fit is pad instead of {fit}"):
            api.predict(fit, "default")
