"""Held-out predictions to the rows of scores.csv."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from objdims.analyses.shared.design import TestSet
from objdims.config.settings import Settings
from objdims.core.arrays import Floats, Ints
from objdims.core.nesting import Nesting
from objdims.core.verdicts import ALPHA, FEWEST_PERMUTATIONS, NOT_PREDICTED, NOT_TESTED, PREDICTED
from objdims.stats.inference import permutation_p, standardised
from objdims.stats.resampling import draw_permutations
from objdims.stats.scoring import adjusted_r2


@dataclass(frozen=True)
class Scores:
    """One test set's at one k, with what it takes to correct over others as well."""

    values: dict[str, Floats]  # (dimensions,) each
    standard: Floats  # (dimensions,) R squared, standardised by its own null
    maxima: Floats  # (permutations,) over dimensions, on that scale


def tidy(
    dimensions: Sequence[str],
    ks: Sequence[int | None],
    values: Sequence[Mapping[str, Floats]],
    /,
    **labels: Any,
) -> pd.DataFrame:
    """A row for each dimension and k. Each k brings arrays shaped (dimensions,)."""
    keys = {
        "dimension": np.repeat(np.array(dimensions, dtype=object), len(ks)),
        "k": pd.array(list(ks) * len(dimensions), dtype="Int64"),
    }
    columns = {name: np.stack([own[name] for own in values], 1).ravel() for name in values[0]}
    return pd.DataFrame(labels | keys | columns)


def by_k(values: Mapping[str, Floats]) -> list[dict[str, Floats]]:
    n_ks = next(iter(values.values())).shape[1]
    return [{name: own[:, index] for name, own in values.items()} for index in range(n_ks)]


def fit_values(
    test: TestSet, predictions: Sequence[Floats], ks: Sequence[int | None], settings: Settings
) -> dict[str, Floats]:
    """Each is (dimensions, k). Each fold's predictions cover the dimensions that the set has."""
    truth = test.truth
    r2 = truth.mean_r2(predictions)
    samples = truth.r2_samples(predictions, settings.n_bootstrap, settings.seed)
    adjusted = adjusted_r2(r2, test.n_points, np.array(ks, dtype=float))
    return {"r2": r2, "sem": truth.standard_error(samples), "adj_r2": adjusted}


def score(
    test: TestSet,
    number: int,
    fits: Sequence[Any],
    ks: Sequence[int | None],
    settings: Settings,
    groups: Ints | None = None,
) -> list[Scores]:
    """For each k. The folds' `predictions` and `null_errors` hold this test set at `number`."""
    predictions = [np.atleast_3d(fit.predictions[number][:, test.columns]) for fit in fits]
    values = fit_values(test, predictions, ks, settings)
    owners = test.truth.owners
    nesting = Nesting(owners, None if groups is None else groups[owners])
    orders = draw_permutations(nesting, settings.n_permutations, settings.seed)
    # Ratings that took no part in training can be shuffled against fixed predictions.
    null = fixed = test.truth.fixed_null(predictions, orders)
    if test.shares_ratings:
        errors = [np.atleast_3d(fit.null_errors[number][:, test.columns]) for fit in fits]
        null = test.truth.refitted_null(errors, orders)
    chance = null.mean(0) if len(null) else np.full(null.shape[1:], np.nan)
    values |= {
        "chance_r2": chance,
        "chance_adj_r2": adjusted_r2(chance, test.n_points, np.array(ks, dtype=float)),
        "p": permutation_p(values["r2"], null),
        "p_fixed": permutation_p(values["r2"], fixed),
    }
    pairs = enumerate(by_k(values))
    return [Scores(own, *standardised(own["r2"], null[..., index])) for index, own in pairs]


def verdicts(r2: pd.Series, corrected_p: pd.Series, n_permutations: int) -> pd.Series:
    """Chance lies below zero for held-out objects, so beating it is not enough."""
    failing = NOT_PREDICTED if n_permutations >= FEWEST_PERMUTATIONS else NOT_TESTED
    return ((corrected_p <= ALPHA) & (r2 > 0)).map({True: PREDICTED, False: failing})


def n_shared(scores: Sequence[Scores]) -> int:
    return min(len(own.maxima) for own in scores)


def corrected_together(scores: Sequence[Scores]) -> list[Floats]:
    """P-values over all of them, from the permutations that they all met."""
    count = n_shared(scores)
    maxima = np.max([own.maxima[:count] for own in scores], axis=0)[:, None]
    return [permutation_p(own.standard, maxima) for own in scores]


def score_rows(
    test: TestSet, ks: Sequence[int | None], scores: Sequence[Scores], **labels: str
) -> pd.DataFrame:
    corrected = zip(scores, corrected_together(scores), strict=True)
    values = [own.values | {"p_fwe": p} for own, p in corrected]
    table = tidy(test.dimensions, ks, values, **labels, test_set=test.name)
    verdict = verdicts(table["r2"], table["p_fwe"], count := n_shared(scores))
    return table.assign(verdict=verdict, predicted=verdict == PREDICTED, n_permutations=count)
