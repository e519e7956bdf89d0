"""Scores of whole objects, and how much of a score rests on a few of them."""

import numpy as np
import pandas as pd

from objdims.analyses.ridge.fitting import RidgeResult
from objdims.analyses.ridge.tables import INFLUENCE, OBJECT_SCORES
from objdims.stats.influence import most_influential

_FEW, _OBJECTS_FOR_EACH = 3, 5  # A small study gives up fewer.


def object_scores(network: str, result: RidgeResult) -> pd.DataFrame:
    return OBJECT_SCORES.of(
        (network, test_set, dimension, *both)
        for test_set, own in result.by_object.items()
        for dimension, both in zip(*own, strict=True)
    )


def influence(network: str, result: RidgeResult) -> pd.DataFrame:
    held_out = result.repeats[0]
    design, r2 = held_out.design, result.headline.scores.values["r2"]
    names = np.array(list(dict.fromkeys(design.ratings.objects)), dtype=object)
    n_rated = min(len(np.unique(design.ratings.owners[own.rated])) for own in design.patterns)
    taken, without = most_influential(
        design.z_scores[design.objects],
        held_out.residuals,
        design.ratings.owners[design.objects],
        int(np.clip(n_rated // _OBJECTS_FOR_EACH, 1, _FEW)),
    )
    share = 1 - without.clip(0) / np.where(r2 > 0, r2, np.nan)
    listed = ["; ".join(own) for own in names[taken.T]]
    rows = zip(design.ratings.dimensions, r2, without, share, listed, strict=True)
    return INFLUENCE.of((network, *row) for row in rows)
