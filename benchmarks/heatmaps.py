"""Whether maps are faithful, and their speed against occlusion. The discs are synthetic."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw

import objdims
from common import print_hardware, timed
from objdims.config.settings import Settings
from objdims.io.images import find_images
from objdims.io.pixels import border_colour, decode_image, resize_and_crop
from objdims.networks.layers import LayerReader, plan_taps
from objdims.networks.loading import load_model
from objdims.runner import explain
from objdims.runner.new_images import NewImages, network_of

QUICK = {"n_permutations": 0, "n_bootstrap": 20, "n_repeats": 1, "training": [], "track": False}
SIDE, PATCH, CELLS, N_MASKS = 400, 100, 8, 2000


def fitted(folder, images, ratings, network, dimension):
    objdims.run(
        images=images, ratings=ratings, networks=network, drop_unrated=True, out=folder, **QUICK
    )
    linear = explain.of_dimension(
        folder, dimension, None, NewImages(images, None, {}, Settings(), folder)
    )
    return linear, explain.Explainer(linear, None, "auto")


def redness(level):
    return np.full((PATCH, PATCH, 3), (128 + 127 * level, 128 - 127 * level, 128))


def pattern(level):
    """From stripes to a chequerboard."""
    down, across = np.sign(np.sin((np.indices((PATCH, PATCH)) + 0.5) * np.pi / 10))
    return (128 + 127 * across * (1 - level + (1 + level) * down) / 2)[..., None].repeat(3, 2)


def peaks_in_patch(folder, photographs, network, paint):
    """The dimension is the look of one disc, which lies anywhere on a photograph.

    Test discs are clearly high or low, since an average one has no effect to find.
    """
    random, rows, disc = np.random.default_rng(0), [], Image.new("1", (PATCH, PATCH))
    ImageDraw.Draw(disc).ellipse((0, 0, PATCH, PATCH), 1)
    for number, path in enumerate(photographs[:200]):
        (left, top), level = random.integers(30, SIDE - PATCH - 30, 2), random.uniform(-1, 1)
        level = level if number < 160 else np.sign(level) * (1 + abs(level)) / 2
        image = Image.open(path).convert("RGB")
        image.paste(Image.fromarray(paint(level).astype(np.uint8)), (left, top), disc)
        image.save(file := folder / ("train" if number < 160 else "test") / f"{number}.png")
        rows.append((file, str(number), level, left, top))
    ratings = pd.DataFrame([own[1:3] for own in rows], columns=["object", "level"])
    linear, explainer = fitted(folder / "discs", folder / "train", ratings, network, "level")
    hits = []
    for file, _, _, left, top in rows[160:]:
        values = explainer(decode_image(file), linear)
        down, across = np.unravel_index(np.abs(values).argmax(), values.shape)
        hits.append(left <= across <= left + PATCH and top <= down <= top + PATCH)
    return objdims.load_results(folder / "discs")["ranking"]["r2"][0], np.mean(hits)


def hiding(folder, data, photographs, network):
    """How far the prediction moves when the 4 top cells of 64 are hidden, or 4 random ones."""
    ratings = pd.read_csv(data / "ratings.csv", index_col=0).iloc[:, :1]
    for path in photographs[:240]:
        (target := folder / "rated" / path.parent.name / path.name).parent.mkdir(exist_ok=True)
        target.symlink_to(path)
    linear, explainer = fitted(
        folder / "fit", folder / "rated", ratings, network, ratings.columns[0]
    )
    model, random = load_model(network_of(linear.bands[0], {})), np.random.default_rng(0)
    read = LayerReader(model, plan_taps(model, [linear.bands[0].layer], "auto"))

    @torch.no_grad()
    def predicted(pixels, masks):
        blank, grown = (
            border_colour(pixels),
            masks.repeat(SIDE // CELLS, 1).repeat(SIDE // CELLS, 2),
        )
        hidden = (Image.fromarray(np.where(own[..., None], blank, pixels)) for own in grown)
        batch = np.stack([resize_and_crop(own, model.preprocessing) for own in hidden])
        return read(model.normalise(torch.from_numpy(batch)))[0].numpy() @ linear.weights

    falls, seconds = [], []
    for path in photographs[-30:]:
        took, values = timed(lambda path=path: explainer(decode_image(path), linear))
        pixels = np.asarray(Image.open(path).convert("RGB"))
        cells = values.reshape(CELLS, SIDE // CELLS, CELLS, -1).sum((1, 3)).ravel()
        masks = np.zeros((5, CELLS**2), bool)
        masks[1, np.argsort(-np.abs(cells))[:4]] = True
        for mask in masks[2:]:
            mask[random.choice(CELLS**2, 4, replace=False)] = True
        whole, top, *chance = predicted(pixels, masks.reshape(-1, CELLS, CELLS))
        changes = np.array([top, *chance]) - whole
        falls.append((abs(changes[0]), np.abs(changes[1:]).mean()))
        seconds.append(took)
    slow, _ = timed(lambda: predicted(pixels, random.random((40, CELLS, CELLS)) < 0.5), 2)
    spread = ratings.iloc[:, 0].std()
    return np.mean(falls, 0) / spread, np.median(seconds), slow * N_MASKS / 40


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="A folder with images of 400 x 400 and ratings.csv.")
parser.add_argument(
    "networks", nargs="*", default=["resnet50@layer2", "resnet50", "open_clip:ViT-B-32/openai"]
)
options = parser.parse_args()
every = list(find_images(options.data / "images").paths.values())
shuffled = [every[row].absolute() for row in np.random.default_rng(0).permutation(len(every))]
print_hardware()
for name in options.networks:
    with tempfile.TemporaryDirectory() as temporary:
        for part in ("train", "test", "rated"):
            Path(temporary, part).mkdir()
        discs = {
            own: peaks_in_patch(Path(temporary), shuffled, name, own) for own in (redness, pattern)
        }
        moves, fast, slow = hiding(Path(temporary), options.data, shuffled, name)
    print(name)
    for paint, (r2, share) in discs.items():
        print(f"  {paint.__name__}: R2 {r2:.2f}, and the peak in the disc {share:.0%}")
    print("  hiding top / random cells: {:.2f} / {:.2f} SD".format(*moves))
    print(f"  {fast:.2f} s against {slow:.0f} s for {N_MASKS} masks (from 40), {slow / fast:.0f}x")
