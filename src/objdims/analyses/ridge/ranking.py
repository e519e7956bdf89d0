"""Which network predicts held-out objects best, and whether the data can tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from objdims.analyses.ridge.fitting import Entry, HeldOut
from objdims.analyses.ridge.tables import DIFFERENCES, DIMENSION_DIFFERENCES, FAMILY_DIFFERENCES
from objdims.analyses.shared.differences import difference_columns, withhold_below_chance
from objdims.analyses.shared.scores import corrected_together, n_shared, tidy, verdicts
from objdims.core.arrays import Floats
from objdims.core.table import Table
from objdims.core.verdicts import NOT_TESTED, PREDICTED
from objdims.stats.inference import by_objects, cross_validated
from objdims.stats.objects import object_sums


@dataclass(frozen=True)
class Parts:
    """R squared is a ratio of sums. These values linearise it: their mean is the pooled R squared,
    and their spread allows for both sums.
    """

    by_fold: Floats  # (repeats, folds, dimensions)
    by_object: Floats  # (repeats, objects, dimensions)

    @classmethod
    def of(cls, repeats: Sequence[HeldOut]) -> "Parts":
        by_fold, by_object = [], []
        for held_out in repeats:
            design = held_out.design
            ratings, owners = design.z_scores[design.objects], design.ratings.owners[design.objects]
            squares = np.stack([held_out.residuals, ratings - np.nanmean(ratings, 0)], axis=1) ** 2
            squares = np.nan_to_num(squares)
            by_fold.append(_linearised(np.stack([squares[f.test].sum(0) for f in design.folds])))
            by_object.append(_linearised(object_sums(squares, owners, owners.max() + 1)))
        return cls(np.array(by_fold), np.array(by_object))

    def weighted(self, weights: Floats) -> "Parts":
        """By (dimensions, means)."""
        return Parts(self.by_fold @ weights, self.by_object @ weights)


def _linearised(sums: Floats) -> Floats:
    """From (parts, 2, dimensions): the squared errors, and the squares about the mean."""
    errors, totals = sums[:, 0], sums[:, 1]
    ratio = errors.sum(0) / totals.sum(0)
    return 1 - ratio - (errors - ratio * totals) / totals.mean(0)


def _ranked(scores: Mapping[str, Parts]) -> list[str]:
    return sorted(scores, key=lambda name: -scores[name].by_fold.mean())


def _differences(scores: Mapping[str, Parts], table: Table, labels: Sequence[str]) -> pd.DataFrame:
    """Corrected over all pairs and labels. The table's third key, if any, takes the labels."""
    pairs, rows = list(combinations(scores.items(), 2)), []
    for (name, one), (other, two) in pairs:
        gaps = one.by_object - two.by_object
        estimates = by_objects(gaps, one.by_fold.shape[1], len(pairs) * len(labels))
        keys = dict(zip(table.keys, (name, other, list(labels)), strict=False))
        rows.append(pd.DataFrame(keys | difference_columns(estimates)))
    return table.stack(rows)


def _with_intervals(scores: Floats) -> dict[str, Floats]:
    each = cross_validated(scores)
    return {"r2": each.value, "low": each.low, "high": each.high}


def rank_networks(scores: Mapping[str, Parts]) -> dict[str, pd.DataFrame]:
    """All networks met the same folds."""
    names = _ranked(scores)
    means = np.stack([scores[name].by_fold.mean(2) for name in names])
    ranking = {"network": names, "rank": range(1, len(names) + 1)} | _with_intervals(means)
    count = scores[names[0]].by_fold.shape[2]
    whole = {name: scores[name].weighted(np.full((count, 1), 1 / count)) for name in names}
    return {"ranking": pd.DataFrame(ranking), "differences": _differences(whole, DIFFERENCES, [""])}


def compare_by_dimension(
    scores: Mapping[str, Parts], dimensions: Sequence[str], families: Mapping[str, Sequence[str]]
) -> dict[str, pd.DataFrame]:
    """The pairs stand as in the ranking, so a difference may be negative."""
    ranked = {name: scores[name] for name in _ranked(scores)}
    tables = {"dimension_differences": _differences(ranked, DIMENSION_DIFFERENCES, dimensions)}
    if families:
        shares = np.array([np.isin(dimensions, own) / len(own) for own in families.values()])
        means = {name: own.weighted(shares.T) for name, own in ranked.items()}
        each = np.concatenate([np.moveaxis(own.by_fold, 2, 0) for own in means.values()])
        keys = pd.MultiIndex.from_product([ranked, families], names=["network", "family"])
        tables["families"] = pd.DataFrame(_with_intervals(each), keys).reset_index()
        tables["family_differences"] = _differences(means, FAMILY_DIFFERENCES, list(families))
    return tables


def withhold_differences(
    tables: Mapping[str, pd.DataFrame], families: Mapping[str, Sequence[str]]
) -> dict[str, pd.DataFrame]:
    """Return the tables of differences, without verdicts where neither network predicts anything.

    Without a test against chance, a positive R squared has to do.
    """
    headline = tables["headline"]
    is_untested = (headline["verdict"] == NOT_TESTED) & (headline["r2"] > 0)
    passing = headline[(headline["verdict"] == PREDICTED) | is_untested]
    predicted = passing.groupby("network")["dimension"].agg(set).to_dict()

    def is_either_predicting(row: dict[Any, Any]) -> bool:
        dimensions = predicted.get(row["network"], set()) | predicted.get(row["other"], set())
        if "dimension" in row:
            return row["dimension"] in dimensions
        if "family" in row:
            return not dimensions.isdisjoint(families[row["family"]])
        return bool(dimensions)

    names = (table.name for table in (DIFFERENCES, DIMENSION_DIFFERENCES, FAMILY_DIFFERENCES))
    return {
        name: withhold_below_chance(
            tables[name], list(map(is_either_predicting, tables[name].to_dict("records")))
        )
        for name in names
        if name in tables
    }


def study_rows(entries: Mapping[str, Entry], p_name: str, *columns: str) -> pd.DataFrame:
    """Those columns of each network's scores, tested over all networks and dimensions."""
    family = [entry.scores for entry in entries.values()]
    pieces, corrected, count = [], corrected_together(family), n_shared(family)
    for (name, entry), p in zip(entries.items(), corrected, strict=True):
        values = {own: entry.scores.values[own] for own in columns} | {p_name: p}
        pieces.append(tidy(entry.dimensions, [None], [values], network=name, layer=entry.layer))
    table = pd.concat(pieces, ignore_index=True).drop(columns="k")
    return table.assign(verdict=verdicts(table["r2"], table[p_name], count), n_permutations=count)


def headline_table(entries: Mapping[str, Entry]) -> pd.DataFrame:
    return study_rows(entries, "p_study", "r2")
