"""The ridge read-out of one network, for each layer and with the layer chosen inside the folds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd

from objdims.analyses.ridge.tables import SCORES
from objdims.analyses.shared.design import (
    EXEMPLAR,
    OBJECT,
    Data,
    Design,
    TestSet,
    designs,
    object_design,
)
from objdims.analyses.shared.folds import Part, over_mixes
from objdims.analyses.shared.scores import Scores, score, score_rows
from objdims.analyses.shared.stopping import until_settled
from objdims.analyses.work import AFRESH, Work
from objdims.config.settings import Settings
from objdims.core.arrays import Floats, Ints
from objdims.core.features import Layer
from objdims.stats.resampling import draw_permutations
from objdims.stats.ridge import RidgeFit
from objdims.stats.ridge_null import null_errors, recall_errors

CHOSEN = "chosen"  # In place of a layer's name.


@dataclass(frozen=True)
class FoldFit:
    inner: Floats  # (dimensions,) leave-one-object-out error in the training fold
    predictions: list[Floats]  # For each test set: (images, dimensions).
    recall_errors: dict[int, Floats]  # (dimensions,) for test sets that show training objects
    null_inner: Floats  # (permutations, dimensions)
    null_errors: dict[int, Floats]  # The same shape, for test sets that share the training ratings.

    def or_better(self, other: "FoldFit") -> "FoldFit":
        """For each dimension, permuted or not, the fit with the smaller inner error."""
        own, null_own = self.inner <= other.inner, self.null_inner <= other.null_inner
        return FoldFit(
            np.minimum(self.inner, other.inner),
            [np.where(own, p, other.predictions[i]) for i, p in enumerate(self.predictions)],
            {i: np.where(own, e, other.recall_errors[i]) for i, e in self.recall_errors.items()},
            np.minimum(self.null_inner, other.null_inner),
            {i: np.where(null_own, e, other.null_errors[i]) for i, e in self.null_errors.items()},
        )


def best_of(fits: Iterable[FoldFit]) -> FoldFit:
    return reduce(FoldFit.or_better, fits)


@dataclass(frozen=True)
class HeldOut:
    """Predictions for every image, its object held out."""

    design: Design
    z_scores: Floats  # (images, dimensions)

    @classmethod
    def gather(cls, design: Design, fits: Sequence[FoldFit]) -> "HeldOut":
        z_scores = np.empty((len(design.objects), design.z_scores.shape[1]))
        for fold, fit in zip(design.folds, fits, strict=True):
            z_scores[fold.test] = fit.predictions[0]
        return cls(design, z_scores)

    @property
    def residuals(self) -> Floats:
        """(images, dimensions), NaN where the object is not rated."""
        return self.z_scores - self.design.z_scores[self.design.objects]


@dataclass(frozen=True)
class Entry:
    """One network's part in the test over all: the object split, any layer chosen in the folds."""

    layer: str
    dimensions: tuple[str, ...]
    scores: Scores


@dataclass(frozen=True)
class RidgeResult:
    scores: pd.DataFrame
    by_layer: dict[str, HeldOut]
    repeats: list[HeldOut]  # With the layer chosen inside the folds.
    headline: Entry
    # For each test set, its dimensions and their R squared by image and by object.
    by_object: dict[str, tuple[tuple[str, ...], Floats]]


def fit_ridge(design: Design, part: Part) -> RidgeFit:
    owners = design.ratings.owners[part.pattern.rated]
    return RidgeFit(part.train, part.subset.variances, part.ratings, part.subset.removed, owners)


def fit_folds(design: Design, layer: Layer, orders: Ints, work: Work = AFRESH) -> list[FoldFit]:
    def fit_part(part: Part) -> FoldFit:
        fit, induced = fit_ridge(design, part), part.pattern.induced(orders)
        with work.backend.turn():
            null_inner, errors = null_errors(fit, list(part.rated.values()), induced, work.backend)
        known = part.rated if design.split == EXEMPLAR else {}
        recall = {number: recall_errors(fit, own) for number, own in known.items()}
        predictions = [fit.predict(test) for test in part.tests]
        null = dict(zip(part.rated, errors, strict=True))
        return FoldFit(fit.inner_error, predictions, recall, null_inner, null)

    return over_mixes(design, layer, fit_part, best_of, work)


def each_and_chosen(
    design: Design, layers: Sequence[Layer], orders: Ints, work: Work
) -> Iterator[tuple[str, list[FoldFit]]]:
    best: list[FoldFit] = []
    for layer in layers:
        fits = fit_folds(design, layer, orders, work)
        best = [old.or_better(new) for old, new in zip(best, fits, strict=True)] if best else fits
        yield layer[design.tests[0].name].layer, fits
    if len(layers) > 1:
        yield CHOSEN, best


def _score(design: Design, number: int, fits: Sequence[FoldFit], settings: Settings) -> Scores:
    test = design.tests[number]
    (scores,) = score(test, number, fits, [None], settings)
    if number in fits[0].recall_errors:
        recall = np.stack([fit.recall_errors[number][test.columns] for fit in fits])
        scores.values["recall_r2"] = test.truth.expected_r2(recall)[:, 0]
    return scores


def _both_ways(design: Design, number: int, fits: Sequence[FoldFit]) -> Floats:
    """(dimensions, 2) R squared of single images, and of the mean over each object's images."""
    test = design.tests[number]
    predictions = [fit.predictions[number][:, test.columns, None] for fit in fits]
    return np.hstack([test.truth.mean_r2(predictions, by_object) for by_object in (False, True)])


@dataclass(frozen=True)
class _Tested:
    """One layer's fit to one test set."""

    layer: str
    test: TestSet
    scores: Scores
    both_ways: Floats | None  # For objects that were not trained on.
    held_out: HeldOut | None  # For the study's own images, under the object split.


def _test(design: Design, layers: Sequence[Layer], work: Work, settings: Settings) -> list[_Tested]:
    orders = draw_permutations(design.nesting, settings.n_permutations, settings.seed)
    tested, by_object = [], design.split == OBJECT
    for name, fits in each_and_chosen(design, layers, orders, work):
        for number, test in enumerate(design.tests):
            is_new = by_object or not test.shares_ratings
            both_ways = _both_ways(design, number, fits) if is_new else None
            held_out = HeldOut.gather(design, fits) if by_object and not number else None
            scores = _score(design, number, fits, settings)
            tested.append(_Tested(name, test, scores, both_ways, held_out))
    return tested


def headline_entry(data: Data, layers: Sequence[Layer], settings: Settings, work: Work) -> Entry:
    """That of `analyse_ridge`, with all the permutations."""
    *_, whole = designs(data, settings.n_folds, settings.seed)
    last = _test(whole.only([data.main]), layers, work, settings)[-1]
    return Entry(last.layer, last.test.dimensions, last.scores)


def analyse_ridge(
    data: Data, network: str, layers: Sequence[Layer], settings: Settings, work: Work = AFRESH
) -> RidgeResult:
    rows: list[pd.DataFrame] = []
    by_layer: dict[str, HeldOut] = {}
    by_object = {}
    for whole in designs(data, settings.n_folds, settings.seed):
        test = partial(_test, whole.only(layers[0]), layers, work)
        tested = until_settled(
            test, lambda every: ([t.scores] for t in every), settings, data.ratings
        )
        labels = {"network": network, "readout": "ridge", "split": whole.split}
        for own in tested:  # The chosen layer comes last, and so is the one that stays.
            rows.append(score_rows(own.test, [None], [own.scores], layer=own.layer, **labels))
            if own.both_ways is not None:
                by_object[own.test.name] = own.test.dimensions, own.both_ways
            if own.held_out:
                by_layer[own.layer] = first = own.held_out
                headline = Entry(own.layer, own.test.dimensions, own.scores)
    unshuffled = draw_permutations(first.design.nesting, 0, 0)
    repeats, draws = [first], [by_object.pop(data.main)[1]]
    for repeat in range(1, settings.n_repeats):
        design = object_design(data, first.design.ratings, settings.n_folds, settings.seed, repeat)
        *_, (_, fits) = each_and_chosen(design.only([data.main]), layers, unshuffled, AFRESH)
        repeats.append(HeldOut.gather(design, fits))
        draws.append(_both_ways(design, 0, fits))
    by_object = {data.main: (headline.dimensions, np.mean(draws, axis=0))} | by_object
    return RidgeResult(SCORES.stack(rows), by_layer, repeats, headline, by_object)
