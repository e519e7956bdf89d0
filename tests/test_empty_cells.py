"""Dimensions that rate different objects share folds, components and permutations."""

from collections import Counter
from dataclasses import replace
from itertools import permutations as every_order

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import literal
from objdims.analyses.pcr.fitting import analyse_pcr
from objdims.analyses.pcr.unique import unique_variance
from objdims.analyses.ridge.fitting import analyse_ridge
from objdims.analyses.ridge.readout import apply_readout, fit_readout, prediction_table
from objdims.analyses.shared import folds
from objdims.analyses.shared.design import RatedSet, describe_folds, designs
from objdims.core.ratings import Ratings
from objdims.stats.objects import permutations
from objdims.stats.patterns import Pattern
from objdims.stats.ridge import RELATIVE_PENALTIES
from objdims.stats.scoring import Truth
from support import quick, synthetic, with_ratings

SMALL = {"n_components": 5, "k": 3, "k_grid": (), "n_bootstrap": 20}


def holed(data, *counts, seed=0):
    """That many empty cells in each of the first dimensions."""
    values, random = data.ratings.values.copy(), np.random.default_rng(seed)
    for column, count in enumerate(counts):
        values[random.choice(len(values), count, replace=False), column] = np.nan
    return with_ratings(data, values)


def scores(data, layer, **settings):
    own = quick(**SMALL | settings)
    pcr = analyse_pcr(data, "net", layer, own)["scores"]
    return pd.concat([pcr, analyse_ridge(data, "net", [layer], own).scores], ignore_index=True)


def literal_r2(readout, design, values, ratings):
    y, pairs = ratings[design.objects], []
    for fold in design.folds:
        train, test = fold.train, fold.test[~np.isnan(y[fold.test])]
        if not len(test):
            continue
        if readout == "pcr":
            guess = literal.pcr(values[train], y[train], values[test], 5, 3)
        else:
            objects = design.objects[train]
            guess = literal.ridge(
                values[train], y[train], objects, values[test], RELATIVE_PENALTIES
            )
        pairs.append((y[test], guess))
    if design.split == "object":
        pairs = [tuple(map(np.concatenate, zip(*pairs, strict=True)))]
    return np.mean([r2_score(*pair) for pair in pairs if np.ptp(pair[0])] or 0)


@pytest.mark.parametrize("n_units", [12, 90], ids=["primal", "dual"])
def test_fits_equal_scikit_learn_on_the_rated_images(n_units):
    data, layer = synthetic(14, [2, 3] * 7, n_units)
    data = holed(data, 1, 6)  # Ridge takes few images out, and rotates where there are many.
    table = scores(data, layer, n_folds=3).set_index(["readout", "split", "dimension"])["r2"]
    for design in designs(data, 3, 0):
        for readout in ("pcr", "ridge"):
            for name, ratings in zip(("D1", "D2"), data.ratings.values.T, strict=False):
                expected = literal_r2(readout, design, layer["main"].values, ratings)
                assert table[readout, design.split, name] == pytest.approx(expected, abs=1e-8)


def test_folds_in_which_a_rare_property_never_shows_earn_nothing():
    data, layer = synthetic(24, [1, 1, 2, 2] + [5] * 20, 12)
    counts, values = np.bincount(data.stimuli.object_index), data.ratings.values.copy()
    values[:, 0], values[:, 1] = counts == 1, counts == 2
    data, features = with_ratings(data, values), layer["main"].values
    table = scores(data, layer, n_folds=5, n_permutations=3)
    design = next(designs(data, 5, 0))
    (note,) = describe_folds(data, 5, 0)["notes"]
    assert "no score for D1 in main under the exemplar split" in note
    for readout, rows in table.groupby("readout"):
        rows = rows.set_index(["split", "dimension"])
        assert ("exemplar", "D1") not in rows.index  # No object that has it is ever held out.
        found = rows.loc["exemplar", "D2"]
        assert found["r2"] == pytest.approx(literal_r2(readout, design, features, values[:, 1]))
        null = [
            literal_r2(readout, design, features, values[order, 1])
            for order in permutations(24, 3, 0)
        ]
        assert found["chance_r2"] == pytest.approx(np.mean(null))


def test_only_objects_are_held_out_if_no_rating_varies_among_held_out_exemplars():
    data, layer = synthetic(24, [1] * 4 + [3] * 20, 12)
    data = with_ratings(data, np.eye(2)[(np.bincount(data.stimuli.object_index) > 1) * 1])
    assert set(scores(data, layer, n_permutations=3)["split"]) == {"object"}
    assert "do not vary" in describe_folds(data, 5, 0)["notes"][-1]


def test_resamples_without_a_rare_property_do_not_count_as_perfect():
    ratings = np.where(np.arange(100) < 2, 7.0, -1 / 7)[:, None]
    truth = Truth(ratings, [np.arange(100)], True, np.arange(100))
    samples = truth.r2_samples([np.zeros((100, 1, 1))], 200, 0)
    assert np.isnan(samples).any() and np.nanmax(samples) < 1e-9
    assert truth.standard_error(samples) < 0.02


def test_the_joint_null_equals_refits_of_the_permuted_sheet():
    data, layer = synthetic(16, [1, 2, 3, 4] * 4, 60)
    data = holed(data, 1, 7)
    data = replace(
        data, test_sets={"more": RatedSet(data.stimuli.of_objects(data.ratings.objects[3:]))}
    )
    layer |= {"more": replace(layer["main"], values=layer["main"].values[:, ::-1])}
    values, refits = data.ratings.values, []
    for order in permutations(16, 9, 0):
        permuted = values.copy()
        for row, column in np.argwhere(~np.isnan(values)):
            source = order[row]
            while np.isnan(values[source, column]):
                source = order[source]
            permuted[row, column] = values[source, column]
        refits.append(scores(with_ratings(data, permuted), layer, n_permutations=0)["r2"])
    table, null = scores(data, layer, n_permutations=9), np.array(refits)
    np.testing.assert_allclose(table["chance_r2"], null.mean(0), atol=1e-8)
    np.testing.assert_allclose(table["p"], ((null >= table["r2"].to_numpy()).sum(0) + 1) / 10)
    for _, family in table.groupby(["readout", "split", "test_set"]):
        every = np.vstack([family["r2"], null[:, family.index]])
        z = (every - every.mean(0)) / every.std(0)
        np.testing.assert_allclose(family["p_fwe"], (z.max(1)[:, None] >= z[0]).mean(0))


def test_every_order_of_the_rated_objects_is_induced_equally_often():
    pattern = Pattern(np.array([True, False, True, False, True]), np.array([0]))
    induced = pattern.induced(np.array(list(every_order(range(5)))))
    assert Counter(map(tuple, induced)) == dict.fromkeys(every_order(range(3)), 20)


@pytest.mark.parametrize("seed", range(4))
def test_empty_cells_leave_the_other_dimensions_alone(seed):
    data, layer = synthetic(n_exemplars=1 + seed, seed=seed)
    whole, result = (
        scores(own, layer, n_components=100).query("dimension == 'D3'")
        for own in (data, holed(data, 1, 3 * seed, seed=seed))
    )
    columns = ["r2", "sem", "adj_r2", "chance_r2", "p", "p_fixed", "recall_r2"]
    pd.testing.assert_frame_equal(result[columns], whole[columns])


def test_empty_cells_cost_no_power_and_no_further_decomposition(monkeypatch):
    data, layer = synthetic(40, 1, n_dimensions=12)
    calls, decompose = [], folds.decompose
    monkeypatch.setattr(folds, "decompose", lambda *a: calls.append(1) or decompose(*a))
    whole, n_calls = scores(data, layer)["predicted"].sum(), len(calls)
    assert scores(holed(data, *[1] * 11), layer)["predicted"].sum() >= whole - 2 > 15
    assert len(calls) == 2 * n_calls


def test_familywise_errors_stay_at_five_percent_with_correlated_dimensions():
    data, layer = synthetic(20, 2, 10)
    errors = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        noise = random.normal(size=(20, 1)) + 0.5 * random.normal(size=(20, 4))
        own = holed(with_ratings(data, noise), 1, 6, seed=seed)
        table = scores(own, layer, seed=seed, n_folds=2, n_permutations=59)
        errors.append(table.groupby(["readout", "split"])["p_fwe"].min() <= 0.05)
    assert 0.015 < np.mean(errors) < 0.08


@pytest.mark.parametrize("seed", range(6))
def test_a_dimension_with_six_ratings_gets_every_result(seed):
    data, layer = synthetic(30, [1, 2, 2, 5, 3] * 6, seed=seed)
    data = holed(data, 24, seed=seed)
    settings = quick(n_folds=2 + 8 * (seed % 2), seed=seed, n_repeats=2, n_permutations=19)
    pcr, ridge = (
        analyse_pcr(data, "a", layer, settings),
        analyse_ridge(data, "a", [layer], settings),
    )
    table = pd.concat([pcr["scores"], ridge.scores])
    assert np.isfinite(table[["r2", "chance_r2", "p", "p_fwe", "p_fixed"]]).all(axis=None)
    assert len(prediction_table("a", ridge.repeats[0])) == 66
    readout = fit_readout("a", data.ratings, [layer["main"]], ridge.by_layer)
    assert apply_readout(readout, layer["main"].values).notna().all(axis=None)
    unique = unique_variance(data, {"a": layer, "b": layer}, settings)
    assert unique["unique_r2"].abs().max() < 1e-4


def test_new_objects_with_empty_cells_score_as_they_do_without_those_objects():
    data, layer = synthetic(32, 2)
    names, dimensions, values = data.ratings.objects, data.ratings.dimensions, data.ratings.values

    def scored(new, given):
        test = RatedSet(data.stimuli.of_objects(new), Ratings(new, dimensions, given))
        known = Ratings(names[:20], dimensions, values[:20])
        own = replace(data, ratings=known, test_sets={"new": test})
        table = scores(own, layer | {"new": layer["main"]})
        return table.query("test_set == 'new' and dimension == 'D1'")[["r2", "sem", "adj_r2"]]

    given = values[20:].copy()
    given[:3, 0] = np.nan
    pd.testing.assert_frame_equal(scored(names[20:], given), scored(names[23:], values[23:]))
