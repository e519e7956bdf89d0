"""How often the ranking tells apart two networks that are equally good."""

from dataclasses import replace

import numpy as np

from common import published
from objdims.analyses.ridge.fitting import HeldOut, analyse_ridge
from objdims.analyses.ridge.ranking import Parts, rank_networks
from objdims.config.settings import Settings

data, clip = published()
settings = Settings(n_permutations=0, n_bootstrap=20)


def told_apart(scores):
    return rank_networks(scores)["differences"]["verdict"].iloc[0] != "cannot be told apart"


def rated(values):
    names = tuple(map(str, range(values.shape[1])))
    return replace(data, ratings=replace(data.ratings, dimensions=names, values=values))


def only(held_out, columns):
    design = replace(held_out.design, z_scores=held_out.design.z_scores[:, columns])
    return HeldOut(design, held_out.z_scores[:, columns])


# Dimensions are fitted independently, so one fit serves many studies of random ratings.
noise = rated(np.random.default_rng(0).normal(size=(80, 3000)))
layers = {"clip-vit": clip, "in21k-vit": published("in21k-vit")[1]}
fits = {
    name: analyse_ridge(noise, name, [layer], settings).repeats for name, layer in layers.items()
}
for size in (1, 15):
    verdicts = [
        told_apart(
            {
                name: Parts.of([only(r, slice(start, start + size)) for r in fit])
                for name, fit in fits.items()
            }
        )
        for start in range(0, 3000, size)
    ]
    print(
        f"The two ViTs, {size} random dimensions: {np.mean(verdicts):.1%} of {len(verdicts)} "
        "studies"
    )

verdicts = []
for seed in range(300):
    random = np.random.default_rng(seed)
    latent, mixing = random.normal(size=(80, 8)), np.random.default_rng(0).normal(size=(8, 40))
    study, scores = rated(latent[:, :5] + 0.5 * random.normal(size=(80, 5))), {}
    for name in ("first", "second"):
        values = (latent @ mixing + 3 * random.normal(size=(80, 40))).repeat(
            10, 0
        ) + 3 * random.normal(size=(800, 40))
        layer = {"main": replace(clip["main"], images=data.stimuli.images, values=values)}
        scores[name] = Parts.of(analyse_ridge(study, name, [layer], settings).repeats)
    verdicts.append(told_apart(scores))
print(
    f"Two simulated networks that both predict: {np.mean(verdicts):.1%} of {len(verdicts)} studies"
)
