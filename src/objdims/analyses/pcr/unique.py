"""Variance partitioning between two networks, through their selected components."""

from collections.abc import Mapping, Sequence
from itertools import combinations, permutations

import numpy as np
import pandas as pd

from objdims.analyses.pcr.limits import Grid, fit_grid
from objdims.analyses.pcr.tables import UNIQUE
from objdims.analyses.shared.design import Data, Design, designs
from objdims.analyses.shared.folds import Part, over_folds
from objdims.analyses.shared.scores import by_k, tidy
from objdims.analyses.work import AFRESH, Work
from objdims.config.settings import Settings
from objdims.core.arrays import Floats
from objdims.core.features import Layer
from objdims.stats.joint import joint_predictions
from objdims.stats.patterns import by_dimension
from objdims.stats.pcr import PcrFit


def _together(
    ks: Sequence[int],
    design: Design,
    sides: list[tuple[Layer, int]],
    settings: Settings,
    work: Work,
) -> list[tuple[Floats, Floats]]:
    """For each k, the R squared (dimensions,) of the sides together and samples of it, floored.

    Unfloored, all that a useless network loses would count as the other's unique variance.
    """

    def predict(*parts: Part) -> Floats:
        offsets = np.cumsum([0] + [part.train.scores.shape[1] for part in parts])
        orders = [
            PcrFit(part.train, part.subset.variances, part.ratings).order + offset
            for part, offset in zip(parts, offsets, strict=False)
        ]
        return joint_predictions(
            np.hstack([part.train.scores for part in parts]),
            np.hstack([part.tests[0] for part in parts]),
            parts[0].ratings[parts[0].train.objects],
            [np.hstack([order[:, :k] for order in orders]) for k in ks],
        )

    truth, columns = design.tests[0].truth, design.tests[0].columns
    predictions = [own[:, columns] for own in over_folds(design, sides, predict, work)]
    r2 = truth.mean_r2(predictions)
    samples = truth.r2_samples(predictions, settings.n_bootstrap, settings.seed)
    # A bootstrap sample is an R squared of its own, but folds are floored only as their mean.
    samples = np.maximum(samples, 0) if truth.pooled else samples * (r2 > 0)
    return [(np.maximum(r2[:, i], 0), samples[..., i]) for i in range(len(ks))]


def _pair_rows(
    design: Design, pair: Mapping[str, Layer], grid: Grid, settings: Settings, work: Work
) -> list[pd.DataFrame]:
    test = design.tests[0]
    features = {name: layer[test.name] for name, layer in pair.items()}
    widths = {name: min(grid.n_components, own.values.shape[1]) for name, own in features.items()}
    narrow, wide = sorted(widths.values())
    counts = [np.full(len(p.columns), design.fewest_trained(p)) for p in design.patterns]
    fewest = by_dimension(design.patterns, counts, 0)[test.columns]
    allowed = {k: k + min(k, narrow) < fewest - 1 for k in grid.ks if k <= wide}
    ks = [k for k, dimensions in allowed.items() if dimensions.any()]

    def fit(*names: str) -> list[Floats]:
        sides = [(pair[name], widths[name]) for name in names]
        each = work.each(_together, ks, design, sides, settings.only("n_bootstrap", "seed"), work)
        return [np.stack(part, axis=-1) for part in zip(*each, strict=True)]

    if not ks:
        return []
    (joint, samples), alone = fit(*pair), {name: fit(name) for name in pair}
    pieces = []
    for name, other in permutations(pair):
        (own, _), (theirs, their_samples) = alone[name], alone[other]
        error = test.truth.standard_error(samples - their_samples)
        shares = {"unique_r2": joint - theirs, "shared_r2": own + theirs - joint}
        values = by_k(shares | {"joint_r2": joint, "sem": error})
        rows = tidy(test.dimensions, ks, values, network=name, other=other, split=design.split)
        rows = rows.assign(layer=features[name].layer, other_layer=features[other].layer)
        pieces.append(rows[np.stack([allowed[k] for k in ks], 1).ravel()])
    return pieces


def unique_variance(
    data: Data, layers: Mapping[str, Layer], settings: Settings, work: Work = AFRESH
) -> pd.DataFrame:
    """Each side brings k components, or all that it has: together, fewer than training images."""
    grid, pairs = fit_grid(data, settings), list(combinations(layers.items(), 2))
    every = designs(data, settings.n_folds, settings.seed)
    each = [(design, dict(pair), grid, settings) for design in every for pair in pairs]
    return UNIQUE.stack([own for rows in work.spread(_pair_rows, each, "Pairs") for own in rows])
