"""Does anything beat plain ridge on held-out objects?

Each variant's penalty is chosen for each dimension by 9 inner folds of whole objects, inside each
of the 10 training folds.
"""

import argparse
from pathlib import Path

import numpy as np

from common import other_set, published
from objdims.core.folds import object_folds
from objdims.stats.components import Scaling
from objdims.stats.objects import object_means
from objdims.stats.rdm import unit_rows
from objdims.stats.ridge import RELATIVE_PENALTIES


def linear(z, _train, _objects):
    return z @ z.T


def gaussian(z, _train, _objects):
    rows = unit_rows(z, centre=False)
    return np.exp(rows @ rows.T)


def within_shrunk(z, train, objects):
    """Directions in which an object's exemplars differ count for less."""
    within = z[train] - object_means(z[train], objects)[np.unique(objects, return_inverse=True)[1]]
    scatter, cross = within @ within.T, z @ within.T
    scatter[np.diag_indices(len(train))] += 3 * np.trace(scatter) / len(train)
    return z @ z.T - cross @ np.linalg.solve(scatter, cross.T)


def predict(kernel_of, z, y, objects, train, test):
    """(penalties, test images, dimensions)"""
    kernel = kernel_of(z, train, objects[train])[:, train]
    kernel -= kernel[train].mean(0)
    kernel -= kernel.mean(1, keepdims=True)
    values, vectors = np.linalg.eigh(kernel[train])
    gains = 1 / (values.clip(0) + RELATIVE_PENALTIES[:, None] * values.mean())
    mean = y[train].mean(0)
    return kernel[test] @ vectors @ (gains[..., None] * (vectors.T @ (y[train] - mean))) + mean


def held_out_r2(kernel_of, values, y, objects):
    error, folds = 0, object_folds(objects, 10, 0)
    for fold in folds:
        z = Scaling.fit(values[fold.train]).apply(values)
        inner = sum(
            (
                (
                    predict(
                        kernel_of, z, y, objects, np.setdiff1d(fold.train, other.test), other.test
                    )
                    - y[other.test]
                )
                ** 2
            ).sum(1)
            for other in folds
            if other is not fold
        )
        errors = (
            (predict(kernel_of, z, y, objects, fold.train, fold.test) - y[fold.test]) ** 2
        ).sum(1)
        error += np.take_along_axis(errors, inner.argmin(0)[None], 0)[0]
    return np.mean(1 - error / ((y - y.mean(0)) ** 2).sum(0))


def report(title, stimuli, ratings, networks):
    stimuli = stimuli.of_objects(ratings.objects)
    objects = stimuli.index_in(ratings.objects)
    y, arrays = (
        ratings.z_scores()[objects],
        {name: own.of(stimuli.images) for name, own in networks.items()},
    )
    for name, values in arrays.items():
        scores = (
            f"{kind.__name__} {held_out_r2(kind, values, y, objects):.3f}"
            for kind in (linear, gaussian, within_shrunk)
        )
        print(f"{title}, {name}:", *scores, flush=True)
    print(
        f"{title}, side by side: linear "
        f"{held_out_r2(linear, np.hstack([*arrays.values()]), y, objects):.3f}"
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("ratings", type=Path, help="A second data set's sheet.")
parser.add_argument("features", type=Path, nargs="+", help="Its feature folders.")
options = parser.parse_args()
tools = published()[0]
report(
    "tools",
    tools.stimuli,
    tools.ratings,
    {name: published(name)[1]["main"] for name in ("clip-vit", "in21k-vit")},
)
sets = {folder.name: other_set(options.ratings, folder) for folder in options.features}
second = next(iter(sets.values()))[0]
report("second set", second.stimuli, second.ratings, {name: own for name, (_, own) in sets.items()})
