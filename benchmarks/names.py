"""Do other prompts, encoders or kernels beat images with "a photo of a NAME." on held-out objects?

In each contest, every dimension picks a candidate, its mix and its penalty inside the training
fold. The score is the ranking's: the mean over dimensions and three draws of ten folds.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from common import other_set, published
from objdims.analyses.shared.design import object_design
from objdims.config.networks import DEFAULT_PROMPT, NAME, resolve_network
from objdims.inputs.objects import sentences_for
from objdims.io.objects import read_objects
from objdims.networks.text import embed_texts
from objdims.stats.bands import mixes
from objdims.stats.components import Scaling, eigen
from objdims.stats.objects import Images
from objdims.stats.rdm import unit_rows
from objdims.stats.ridge import RidgeFit

ENCODERS = (
    "open_clip:ViT-B-32/openai",
    "open_clip:ViT-L-14/openai",
    "transformers:sentence-transformers/all-mpnet-base-v2",
)
PROMPTS = (
    DEFAULT_PROMPT,
    "NAME",
    "a NAME on a white background.",
    "a person using a NAME.",
    "what a NAME is used for.",
    "what a NAME is made of.",
)
FIXED = (ENCODERS[0], DEFAULT_PROMPT)
BY_PROMPT = [(ENCODERS[0], prompt) for prompt in PROMPTS]
BY_ENCODER = [(encoder, DEFAULT_PROMPT) for encoder in ENCODERS]
EVERY_TEXT = [(encoder, prompt) for encoder in ENCODERS for prompt in PROMPTS]
# A candidate is a kind of kernel, and the texts whose kernels it averages.
CONTESTS = {
    "The fixed prompt": [("linear", (FIXED,))],
    "Six prompts": [("linear", own) for own in (*zip(BY_PROMPT), tuple(BY_PROMPT))],
    "Three encoders": [("linear", own) for own in (*zip(BY_ENCODER), tuple(BY_ENCODER))],
    "Linear or Gaussian kernels": [(kind, (FIXED,)) for kind in ("linear", "gaussian")],
}
CONTESTS["All of these, and all texts' mean"] = [
    *dict.fromkeys(own for each in CONTESTS.values() for own in each),
    *((kind, tuple(EVERY_TEXT)) for kind in ("linear", "gaussian")),
]


def kernel(kind, values, train):
    """(images, training images), centred on the training images and of unit variance there."""
    z = Scaling.fit(values[train]).apply(values)
    z = z if kind == "linear" else unit_rows(z, centre=False)
    products = z @ z[train].T if kind == "linear" else np.exp(z @ z[train].T)
    products -= products[train].mean(0)
    products -= products.mean(1, keepdims=True)
    return products / np.trace(products[train])


def fitted(products, design, fold):
    """The inner error, and the predictions for the held-out images."""
    variances, vectors = eigen(products[fold.train])
    scores, objects = products @ vectors / np.sqrt(variances), design.objects[fold.train]
    fit = RidgeFit(Images(scores[fold.train], objects), variances, design.z_scores)
    return fit.inner_error, fit.predict(scores[fold.test])


def contests(design, image, texts):
    y = design.z_scores[design.objects]
    predicted = {name: np.empty(y.shape) for name in ("The image alone", *CONTESTS)}
    for fold in design.folds:
        seen = {kind: kernel(kind, image, fold.train) for kind in ("linear", "gaussian")}
        alone = {kind: fitted(own, design, fold) for kind, own in seen.items()}
        fits = {}
        for kind, keys in dict.fromkeys(own for each in CONTESTS.values() for own in each):
            read = np.mean([kernel(kind, texts[key], fold.train) for key in keys], axis=0)
            mixed = (a * seen[kind] + b * read for a, b in mixes(2) if b)
            fits[kind, keys] = [alone[kind], *(fitted(own, design, fold) for own in mixed)]
        predicted["The image alone"][fold.test] = alone["linear"][1]
        for name, candidates in CONTESTS.items():
            errors, each = zip(*(fit for own in candidates for fit in fits[own]), strict=True)
            best = np.argmin(errors, axis=0)[None, None]
            predicted[name][fold.test] = np.take_along_axis(np.array(each), best, 0)[0]
    return pd.Series({name: r2_score(y, own) for name, own in predicted.items()})


def scores(data, features, sheet):
    designs = [object_design(data, data.ratings, 10, 0, repeat) for repeat in range(3)]
    names, texts = sentences_for(data.ratings.objects, NAME, read_objects(sheet)).values(), {}
    for encoder in ENCODERS:
        sentences = {prompt: [prompt.replace(NAME, own) for own in names] for prompt in PROMPTS}
        for recipe, values in embed_texts(resolve_network(f"text:{encoder}"), sentences):
            texts[encoder, recipe.layer] = values[designs[0].objects]
    image = features.of(designs[0].stimuli.images)
    return sum(contests(design, image, texts) for design in designs) / len(designs)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("ratings", type=Path, help="A second data set's sheet.")
parser.add_argument("features", type=Path, help="Its feature folder.")
parser.add_argument("objects", type=Path, help="Its sheet with the columns object and label.")
options = parser.parse_args()
tools, layer = published()
table = {}
for title, data, features, sheet in (
    ("tools", tools, layer["main"], Path("data/walbrin2024/objects.csv")),
    ("second set", *other_set(options.ratings, options.features), options.objects),
):
    table[title] = scores(data, features, sheet)
print(pd.DataFrame(table).round(3))
