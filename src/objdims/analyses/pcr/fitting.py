"""The paper's analyses of one layer: fits, nested selection and the consistency of selection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from objdims.analyses.pcr.limits import fit_grid
from objdims.analyses.pcr.selection import component_objects, selection_tables
from objdims.analyses.pcr.tables import NESTED
from objdims.analyses.ridge.tables import SCORES
from objdims.analyses.shared.design import EXEMPLAR, Data, Design, designs
from objdims.analyses.shared.folds import Part, over_folds
from objdims.analyses.shared.scores import Scores, by_k, fit_values, score, score_rows, tidy
from objdims.analyses.work import AFRESH, Work
from objdims.config.settings import Settings
from objdims.core.arrays import Floats, Ints
from objdims.core.features import Layer
from objdims.stats.nested import elimination_ranks, voted_choices
from objdims.stats.objects import Images
from objdims.stats.pcr import PcrFit
from objdims.stats.resampling import draw_permutations

N_INNER_FOLDS = 5


@dataclass(frozen=True)
class FoldFit:
    order: Ints  # (components, dimensions), the strongest first
    predictions: list[Floats]  # For each test set: (images, dimensions, k).
    null_errors: dict[int, Floats]  # For those that share the training ratings.
    nested: list[Floats]  # Like the predictions; NaN where there was no nested selection.


@dataclass(frozen=True)
class _AtK:
    scores: Sequence[Scores]  # For each test set.
    nested: Sequence[dict[str, Floats]]
    chosen: Ints  # (folds, k, dimensions)


def fit_folds(
    design: Design,
    layer: Layer,
    n_components: int,
    ks: Sequence[int],
    orders: Ints,
    nested: bool = False,
    work: Work = AFRESH,
) -> list[FoldFit]:
    def fit_part(part: Part) -> FoldFit:
        fit = PcrFit(part.train, part.subset.variances, part.ratings)
        induced = part.pattern.induced(orders)
        with work.backend.turn():
            errors = fit.null_errors(list(part.rated.values()), ks, induced, work.backend)
        predictions = [fit.predict(test, [fit.order[:, :k] for k in ks]) for test in part.tests]
        inner = (part.train, design.stimuli.exemplar_index[part.rows], part.ratings)
        if nested and (ranks := work.once(_inner_ranks, *inner)) is not None:
            voted = [fit.predict(test, voted_choices(ranks, ks)) for test in part.tests]
        else:
            voted = [np.full_like(predicted, np.nan) for predicted in predictions]
        return FoldFit(fit.order.T, predictions, dict(zip(part.rated, errors, strict=True)), voted)

    return over_folds(design, [(layer, n_components)], fit_part, work)


def _inner_ranks(train: Images, exemplars: Ints, ratings: Floats) -> Ints | None:
    """None where an inner fold would have no more images than components."""
    groups = np.array_split(np.unique(exemplars), N_INNER_FOLDS)
    kept = [~np.isin(exemplars, group) for group in groups if len(group)]
    if min(rows.sum() for rows in kept) <= train.scores.shape[1] + 1:
        return None
    targets = ratings[train.objects]
    return np.stack([elimination_ranks(train.scores[rows], targets[rows]) for rows in kept])


def _at_each_k(
    ks: Sequence[int],
    design: Design,
    layer: Layer,
    n_components: int,
    settings: Settings,
    work: Work,
) -> list[_AtK]:
    orders = draw_permutations(design.nesting, settings.n_permutations, settings.seed)
    is_nested = design.split == EXEMPLAR
    fits = fit_folds(design, layer, n_components, ks, orders, is_nested, work)
    scores = [score(test, number, fits, ks, settings) for number, test in enumerate(design.tests)]
    nested = [
        by_k(fit_values(test, [fit.nested[number][:, test.columns] for fit in fits], ks, settings))
        for number, test in enumerate(design.tests if is_nested else ())
    ]
    order = np.stack([fit.order for fit in fits])
    return [
        _AtK([own[i] for own in scores], [own[i] for own in nested], order[:, :k])
        for i, k in enumerate(ks)
    ]


def analyse_pcr(
    data: Data, network: str, layer: Layer, settings: Settings, work: Work = AFRESH
) -> dict[str, pd.DataFrame]:
    features = layer[data.main]
    grid = fit_grid(data, settings, features.values.shape[1])
    labels = {"network": network, "layer": features.layer}
    for_any_k = settings.only("n_permutations", "n_bootstrap", "seed")
    scores, nested, chosen = [], [], []
    for whole in designs(data, settings.n_folds, settings.seed):
        design = whole.only(layer)
        at_k = work.each(_at_each_k, grid.ks, design, layer, grid.n_components, for_any_k, work)
        chosen.append(at_k[grid.ks.index(grid.k)].chosen)
        for number, test in enumerate(design.tests):
            own = [each.scores[number] for each in at_k]
            scores.append(score_rows(test, grid.ks, own, **labels, split=design.split))
            if design.split == EXEMPLAR:
                voted = [each.nested[number] for each in at_k]
                rows = tidy(test.dimensions, grid.ks, voted, **labels, test_set=test.name)
                nested.append(rows.dropna(subset="r2"))
    return {
        "scores": SCORES.stack(scores).assign(readout="pcr"),
        "nested": NESTED.stack(nested),
        **selection_tables(data.ratings.dimensions, chosen[0], grid, labels),
        "component_objects": work.once(component_objects, data.stimuli, features, labels),
    }
