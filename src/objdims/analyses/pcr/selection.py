"""Which components are selected, how consistently, and how they order the objects."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from objdims.analyses.pcr.limits import Grid
from objdims.analyses.pcr.tables import (
    COMPONENT_OBJECTS,
    COMPONENTS,
    MOST_PAIRED,
    N_CLOSEST,
    OVERLAP,
)
from objdims.core.arrays import Floats, Ints
from objdims.core.features import Features
from objdims.core.stimuli import Stimuli
from objdims.stats.components import decompose
from objdims.stats.objects import object_means
from objdims.stats.scaling import signed

_N_SHOWN = 10


def selection_tables(
    dimensions: Sequence[str], chosen: Ints, grid: Grid, labels: Mapping[str, str]
) -> dict[str, pd.DataFrame]:
    """`chosen` is (folds, k, dimensions). The tables number components from 1."""
    kept = np.zeros((len(dimensions), len(chosen), grid.n_components), np.float32)
    np.put_along_axis(kept, chosen.transpose(2, 0, 1), 1, axis=2)
    names, shares = np.array(dimensions, dtype=object), kept.mean(1, dtype=float)
    rows, components = np.nonzero(shares)
    frequencies = {"component": components + 1, "frequency": shares[rows, components]}
    overlaps = []
    for row, others in enumerate(_partners(shares)):
        shared = kept[row] @ kept[others].mT  # (others, folds, folds)
        medians = np.median(shared.reshape(len(others), -1), axis=1)
        medians[others == row] = np.median(
            shared[others == row][0][np.triu_indices(len(chosen), 1)]
        )
        overlaps += [
            (*labels.values(), names[row], name, grid.k, median)
            for name, median in zip(names[others], medians.tolist(), strict=True)
        ]
    table = pd.DataFrame({**labels, "dimension": names[rows], "k": grid.k, **frequencies})
    return {"components": table[COMPONENTS.columns], "overlap": OVERLAP.of(overlaps)}


def _partners(shares: Floats) -> Iterator[Ints]:
    """For each of (dimensions, components), in rising order, those that it is compared with."""
    for row, own in enumerate(shares):
        if len(shares) <= MOST_PAIRED:
            yield np.arange(len(shares))
        else:
            mean_overlap = (shares @ own).round(9)
            mean_overlap[row] = np.inf
            yield np.sort(np.argsort(-mean_overlap, kind="stable")[: 1 + N_CLOSEST])


def component_objects(
    stimuli: Stimuli, features: Features, labels: Mapping[str, str]
) -> pd.DataFrame:
    scores = decompose(features.of(stimuli.images), most=_N_SHOWN).train
    rows = [
        (*labels.values(), number + 1, name, score)
        for number, column in enumerate(signed(object_means(scores, stimuli.object_index)).T)
        for name, score in zip(stimuli.objects, column, strict=True)
    ]
    return COMPONENT_OBJECTS.of(rows)
