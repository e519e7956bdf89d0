"""A small synthetic study whose dimensions are known, because we draw the images from them."""

import colorsys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from objdims.core.arrays import Floats
from objdims.io.features import write_layer
from objdims.io.files import write_text
from objdims.io.out_folder import staged_in
from objdims.io.tables import write_table

N_OBJECTS, N_EXEMPLARS, N_RATERS, N_SUBJECTS, N_NEW = 40, 5, 8, 6, 4
DIMENSIONS = ("size", "elongation", "darkness", "arbitrary")  # No image shows the last.
_SIDE = 96
_STUDY = """\
# Synthetic data, drawn by `objdims demo`.
name: synthetic-demo
synthetic: true
pairs: none
images: images
networks: [pixels]
features: [mean-colour]
ratings: ratings.csv
rdms: [simulated-region.npy]
rdm_order: order.txt
training: [frozen, head]
n_permutations: 1000
n_bootstrap: 500
"""


def _draw(traits: Floats, hue: float, random: np.random.Generator) -> Image.Image:
    size, elongation, darkness = traits[:3] + random.normal(0, 0.03, 3)
    radii = (10 + 16 * size) * (1 + 0.7 * elongation) ** np.array([1, -1])
    centre = _SIDE / 2 + random.normal(0, 1.5, 2)
    colour = tuple(round(255 * c) for c in colorsys.hsv_to_rgb(hue, 0.35, 0.88 - 0.65 * darkness))
    image = Image.new("RGB", (4 * _SIDE, 4 * _SIDE), "white")
    ImageDraw.Draw(image).ellipse([*4 * (centre - radii), *4 * (centre + radii)], colour)
    return image.reduce(4)


def draw_study(folder: Path, seed: int = 0) -> Path:
    """Write the inputs, and return the study file."""
    random = np.random.default_rng(seed)
    traits = random.random((N_OBJECTS + N_NEW, len(DIMENSIONS)))
    objects = [f"shape-{number + 1:02}" for number in range(N_OBJECTS)]
    places = [[f"images/{name}/{e + 1}.png" for e in range(N_EXEMPLARS)] for name in objects]
    places += [[f"new-images/new-{number + 1}.png"] for number in range(N_NEW)]
    with staged_in(folder) as out:
        colours = {}
        for own, paths in zip(traits, places, strict=True):
            hue = random.random()
            for path in paths:
                (out / path).parent.mkdir(parents=True, exist_ok=True)
                (image := _draw(own, hue, random)).save(out / path)
                if path.startswith("images/"):
                    pixels = np.asarray(image).reshape(-1, 3)
                    colours[path.removeprefix("images/")] = pixels.mean(0)
        write_layer(out / "mean-colour", list(colours), colours.values(), None)
        noise = random.normal(0, 1, (N_RATERS, N_OBJECTS, len(DIMENSIONS)))
        answers, raters = 1 + 6 * traits[:N_OBJECTS] + noise, range(1, N_RATERS + 1)
        rows = pd.MultiIndex.from_product([raters, objects], names=["rater", "object"])
        sheet = pd.DataFrame(answers.reshape(len(rows), -1).round(1), rows, DIMENSIONS)
        write_table(out / "ratings.csv", sheet.reset_index())
        distances = np.linalg.norm(np.subtract(*traits[np.triu_indices(N_OBJECTS, 1), :3]), axis=1)
        np.save(
            out / "simulated-region.npy",
            np.abs(distances + random.normal(0, 0.3, (N_SUBJECTS, len(distances)))),
        )
        write_text(out / "order.txt", "".join(f"{name}\n" for name in objects))
        write_text(out / "study.yaml", _STUDY)
    return folder / "study.yaml"
