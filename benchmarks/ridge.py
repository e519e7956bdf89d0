"""Ridge on the object split of the published CLIP-ViT features, against himalaya."""

import numpy as np
from himalaya.kernel_ridge import KernelRidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler

from common import print_hardware, published, timed
from objdims.analyses.ridge.fitting import HeldOut, fit_folds
from objdims.analyses.shared.design import object_design
from objdims.stats.objects import permutations
from objdims.stats.ridge import RELATIVE_PENALTIES

data, layer = published()
design = object_design(data, data.ratings, 10, 0)
values, y = layer["main"].of(data.stimuli.images), design.z_scores[design.objects]


def himalaya(dtype):
    predicted = np.empty(y.shape)
    for fold in design.folds:
        scaler = StandardScaler().fit(values[fold.train].astype(dtype))
        train, test = (
            scaler.transform(values[rows].astype(dtype)) for rows in (fold.train, fold.test)
        )
        inner = list(GroupKFold(9).split(train, groups=design.objects[fold.train]))
        model = KernelRidgeCV(
            RELATIVE_PENALTIES * values.shape[1], cv=inner, fit_intercept=True, warn=False
        )
        predicted[fold.test] = model.fit(train, y[fold.train].astype(dtype)).predict(test)
    return predicted


def objdims():
    return HeldOut.gather(design, fit_folds(design, layer, permutations(80, 0, 0))).z_scores


print_hardware()
ours, predicted = timed(objdims, 3)
print(f"objdims             {ours:6.2f} s  mean R2 {r2_score(y, predicted):.4f}")
for dtype in ("float32", "float64"):
    theirs, predicted = timed(lambda dtype=dtype: himalaya(dtype), 2)
    print(
        f"himalaya, {dtype}   {theirs:6.2f} s  mean R2 {r2_score(y, predicted):.4f}  "
        f"{theirs / ours:.1f}x"
    )
