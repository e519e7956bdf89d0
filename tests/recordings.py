"""Synthetic recordings, as arrays and as files."""

from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from objdims.analyses.encoding.fitting import Split
from objdims.analyses.encoding.steps import fit_targets
from objdims.analyses.encoding.views import Views
from objdims.analyses.work import Work
from objdims.core.features import Features
from objdims.core.recordings import Mapped, Population, Recordings
from objdims.stats.backend import NUMPY_FLOAT32
from support import QUICK, object_name, write_features

AFFINE = np.array([[-2.0, 0, 0, 10], [0, 2, 0, -8], [0, 0, 3, 5], [0, 0, 0, 1]])


def design(n_conditions=9, n_runs=4):
    runs, conditions = np.divmod(np.arange(n_conditions * n_runs), n_conditions)
    return pd.DataFrame({"condition": list(map(object_name, conditions)), "run": runs + 1})


def noisy(trials, *shape, seed=0, signal=1.0):
    """(observations, *shape), with a pattern for each condition."""
    random, (codes, names) = np.random.default_rng(seed), pd.factorize(trials["condition"])
    patterns = signal * random.normal(size=(len(names), *shape))
    return patterns[codes] + random.normal(size=(len(codes), *shape))


def write_nifti(path, values, affine=AFFINE):
    Path(path).parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.asarray(values, np.float32), affine), path)
    return path


def write_category_model(names, path="kind.csv", n_kinds=3):
    kinds = np.arange(len(names)) % n_kinds
    pd.DataFrame(1 * (kinds[:, None] != kinds), names, names).to_csv(path)
    return kinds


def write_recorded_study(n_images=60, n_targets=12, n_runs=3, noise=0.7, seed=0):
    """Features `good` and `poor`, and responses that follow the first. Returns the options."""
    random, trials = np.random.default_rng(seed), design(n_images, n_runs)
    images = [f"{object_name(number)}.png" for number in range(n_images)]
    good = random.normal(size=(n_images, 6))
    write_features("good", images, good)
    write_features("poor", images, random.normal(size=(n_images, 6)))
    truth = good @ random.normal(size=(6, n_targets)) / 6**0.5 + 10
    responses = np.tile(truth, (n_runs, 1)) + noise * random.normal(size=(len(trials), n_targets))
    np.save("it.npy", responses)
    trials.assign(condition=images * n_runs).rename(columns={"condition": "image"}).to_csv(
        "trials.csv", index=False
    )
    files = {"responses": "it.npy", "conditions": "trials.csv"}
    return {"features": ["good", "poor"], "synthetic": True, **files, **QUICK}


def recordings_of(responses, owners=None):
    """One observation of each condition."""
    np.save(path := "responses.npy", responses)
    rows, columns = np.arange(len(responses)), np.arange(responses.shape[1])
    source = Mapped(path, ("observation", "target"), "")
    population = Population("region", "1", source, rows, rows, None, columns, columns.astype(str))
    return Recordings(tuple(map(str, rows)), rows if owners is None else owners, [population], [])


def encode(layers, responses, owners=None, backend=NUMPY_FLOAT32, n_folds=4):
    """Each layer is values, or values and windows. Returns the fit and its folds."""
    recordings = recordings_of(responses, owners)
    names, rows = recordings.conditions, np.arange(len(responses))
    pairs = (own if isinstance(own, tuple) else (own, None) for own in layers)
    views = [Views.of([Features("", names, v, windows=w)], names, rows) for v, w in pairs]
    split = Split.draw(recordings.owners, np.empty((0, 2), int), n_folds, 0)
    return fit_targets(
        recordings, views, split, Work(for_targets=backend), rows >= 0, with_fields=True
    ), split
