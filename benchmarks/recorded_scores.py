"""Encoding of V4 and reweighting of animals-120: on other folds, and with the data shuffled."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

import objdims
from common import print_hardware, timed
from objdims.analyses.reweighted.steps import reweight
from objdims.config.settings import Settings
from objdims.core.rdms import Rdms
from objdims.io.features import read_network
from objdims.stats.inference import permutation_p
from objdims.stats.rdm import pattern_rdm


def encode_v4(folder):
    responses, random = np.load("data/raw/v4/V4.npy"), np.random.default_rng(0)
    shuffled = responses[:, random.permutation(responses.shape[1])]
    given = {"features": "prepared/v4/v4/resnet50", "conditions": "data/v4/conditions.csv"}
    given |= {"axes": "target,observation,repeat", "out": folder / "v4", "track": False}
    for name, values, seed in (
        ("V4", responses, 1),
        ("V4", responses, 2),
        ("shuffled", shuffled, 0),
    ):
        summary = objdims.run(responses=values, seed=seed, **given)["encoding_summary"]
        print(f"{name}, seed {seed}: median R2 {summary['median_r2'].iloc[-1]:.4f}", flush=True)


def reweight_animals(data, folder):
    objdims.extract(data / "images", "open_clip:ViT-B-32/openai", out=folder / "clip")
    square = pd.read_csv(data / "similarity.csv", index_col=0)
    features = read_network(folder / "clip")[0].of([f"{name}.jpg" for name in square.index])
    given, rdm = (features, pattern_rdm(features)), -squareform(square.to_numpy(), checks=False)

    def fit_rdms(rdms, settings):
        regions = [Rdms("", ("1",), tuple(square.index), values[None]) for values in rdms]
        return reweight(*given, regions, ["1"], settings)

    seconds, (fit,) = timed(lambda: fit_rdms([rdm], Settings()))
    p = permutation_p(fit.permuted[0], fit.permuted[1:])
    print(f"animals-120: r {fit.r:.4f}, plain {fit.plain_r:.4f}, p {p:.3f}, in {seconds:.1f} s")
    real, unrelated = [], []
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(len(features))
        rdms = np.stack([rdm, squareform(squareform(rdm)[np.ix_(order, order)])])
        fit, shuffled = fit_rdms(rdms, Settings(seed=seed, n_permutations=0))
        real.append((fit.r, fit.plain_r))
        unrelated.append((shuffled.r, shuffled.plain_r))
    for name, values in (("20 seeds", real), ("shuffled", unrelated)):
        print(
            f"{name}: r and plain r {np.mean(values, 0).round(3)}, SD {np.std(values, 0).round(3)}"
        )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("animals", type=Path, help="A folder with images and similarity.csv.")
animals = parser.parse_args().animals
print_hardware()
with TemporaryDirectory() as temporary:
    reweight_animals(animals, Path(temporary))
    encode_v4(Path(temporary))
