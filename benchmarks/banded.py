"""Banded ridge for held-out tools, on the published CLIP-ViT features and names, against himalaya.

himalaya gets the same folds, scaling, weights and penalties, and then a random search of its own.
"""

from pathlib import Path

import numpy as np
from himalaya.kernel_ridge import MultipleKernelRidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler

from common import print_hardware, published, timed
from objdims.analyses.ridge.fitting import HeldOut, fit_folds
from objdims.analyses.shared.design import object_design
from objdims.core.features import Features
from objdims.io.features import read_network
from objdims.stats.bands import mixes
from objdims.stats.objects import permutations
from objdims.stats.ridge import RELATIVE_PENALTIES

NAMES = Path("prepared/walbrin2024/tools800/names")
data, layer = published()
bands = {"image": layer["main"], "name": read_network(NAMES)[0]}
design = object_design(data, data.ratings, 10, 0)
y, weights = design.z_scores[design.objects], np.array(mixes(2))
SEARCHES = {
    "the same 5 mixes": {"n_iter": weights / weights.sum(1, keepdims=True)},
    "20 random mixes": {"n_iter": 20},
}


def kernels(fold):
    """Of the training and the test images, in float32, which is himalaya's faster choice."""
    sides = []
    for band in bands.values():
        values = band.of(data.stimuli.images).astype("float32")
        z = StandardScaler().fit(values[fold.train]).transform(values)
        sides.append(z @ z[fold.train].T / z.shape[1])
    return np.stack(sides)[:, fold.train], np.stack(sides)[:, fold.test]


def himalaya(search):
    predicted = np.empty(y.shape)
    for fold in design.folds:
        train, test = kernels(fold)
        inner = list(GroupKFold(9).split(fold.train, groups=design.objects[fold.train]))
        options = search | {"alphas": RELATIVE_PENALTIES, "progress_bar": False}
        model = MultipleKernelRidgeCV(
            "precomputed", solver_params=options, cv=inner, random_state=0
        )
        mean = y[fold.train].mean(0)
        model.fit(train, (y[fold.train] - mean).astype("float32"))
        predicted[fold.test] = model.predict(test) + mean
    return predicted


def objdims():
    fits = fit_folds(design, {"main": Features.joined(bands)}, permutations(80, 0, 0))
    return HeldOut.gather(design, fits).z_scores


print_hardware()
np.seterr(divide="ignore")  # himalaya takes the logarithm of each weight.
ours, predicted = timed(objdims, 3)
print(f"{'objdims':28} {ours:6.2f} s  mean R2 {r2_score(y, predicted):.4f}")
for name, search in SEARCHES.items():
    theirs, predicted = timed(lambda search=search: himalaya(search))
    score = r2_score(y, predicted)
    print(f"{'himalaya, ' + name:28} {theirs:6.2f} s  mean R2 {score:.4f}  {theirs / ours:.1f}x")
