"""What a network gives for held-out exemplars, at each level of training."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from objdims.core.arrays import Bools, Floats
from objdims.core.errors import ObjdimsError, in_words
from objdims.core.features import Features
from objdims.core.folds import Fold, exemplar_folds
from objdims.core.rdms import CORRELATION
from objdims.core.stimuli import Stimuli
from objdims.stats.backend import map_folds
from objdims.stats.components import decompose
from objdims.stats.softmax import fit_softmax_to_scores

FROZEN, HEAD, FULL = "frozen", "head", "full"


@dataclass(frozen=True)
class Representation:
    network: str
    training: str
    features: Features  # After training: an output for each object, for held-out images only.
    # After fine-tuning:
    curves: Floats | None = None  # (folds, epochs, 2) training loss and accuracy
    seconds: Floats | None = None  # (folds,)

    def rows(self, stimuli: Stimuli) -> tuple[Bools, Floats]:
        """Which of the images are present, and their values."""
        known = set(self.features.images)
        present = np.array([name in known for name in stimuli.images])
        return present, self.features.of([name for name in stimuli.images if name in known])


def transfer_folds(stimuli: Stimuli, n_folds: int) -> list[Fold]:
    folds = exemplar_folds(stimuli.object_index, stimuli.exemplar_index, n_folds, stimuli.twin_rows)
    if not folds:
        raise ObjdimsError(
            "Training a head or a whole network holds out exemplars, so most objects need at least "
            "2 images. Use training: frozen."
        )
    return folds


def held_out_outputs(
    layer: str, stimuli: Stimuli, folds: list[Fold], outputs: list[Floats]
) -> Features:
    images = tuple(stimuli.images[row] for fold in folds for row in fold.test)
    return Features(layer, images, np.concatenate(outputs))


def train_head(stimuli: Stimuli, features: Features, n_folds: int) -> Features:
    """A logistic head on z-scored features. Its penalty is the same in component space."""
    values, folds = features.of(stimuli.images), transfer_folds(stimuli, n_folds)

    def outputs(fold: Fold) -> Floats:
        components = decompose(values[fold.train], [values[fold.test]])
        labels = stimuli.object_index[fold.train]
        weights, bias = fit_softmax_to_scores(components.train, labels, len(stimuli.objects))
        return (components.tests[0] @ weights + bias).astype(np.float32)

    every = map_folds(outputs, folds, values.size, "Training heads")
    return held_out_outputs(features.layer, stimuli, folds, every)


def fold_accuracies(stimuli: Stimuli, outputs: Features, n_folds: int) -> Floats:
    """(folds that were run,)"""
    predicted = dict(zip(outputs.images, outputs.values.argmax(1), strict=True))
    right = np.array([predicted.get(name) for name in stimuli.images]) == stimuli.object_index
    folds = [f for f in transfer_folds(stimuli, n_folds) if stimuli.images[f.test[0]] in predicted]
    return np.array([right[fold.test].mean() for fold in folds])


def other_distances(table: pd.DataFrame, usual: str = CORRELATION) -> Iterator[str]:
    for distance, rows in table[table["distance"] != usual].groupby("distance"):
        names = in_words(list(rows["network"].unique()))
        yield f"With too few columns to correlate, {names} used the {distance} instead."
