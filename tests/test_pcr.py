from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

import literal
from objdims.analyses.pcr.fitting import analyse_pcr, fit_folds
from objdims.analyses.pcr.unique import unique_variance
from objdims.analyses.shared.design import RatedSet, designs
from objdims.core.features import Features
from objdims.core.ratings import Ratings
from objdims.stats.inference import familywise_p
from objdims.stats.nested import elimination_ranks, voted_choices
from objdims.stats.objects import permutations
from support import quick, synthetic, with_ratings

SMALL = {"n_components": 8, "k": 3, "k_grid": (1,)}


def literal_r2(design, values, ratings, k):
    """Per fold under the exemplar split, and pooled under the object split."""
    y = ratings[design.objects]
    pairs = [
        (y[f.test], literal.pcr(values[f.train], y[f.train], values[f.test], 8, k))
        for f in design.folds
    ]
    if design.split == "object":
        pairs = [tuple(map(np.concatenate, zip(*pairs, strict=True)))]
    return np.array([r2_score(*pair) for pair in pairs])


@pytest.mark.parametrize("n_units", [12, 150], ids=["primal", "dual"])
@pytest.mark.parametrize("n_exemplars", [4, [2, 3, 4, 6, 1] * 4], ids=["equal", "unequal"])
def test_scores_equal_scikit_learn(n_units, n_exemplars):
    data, layer = synthetic(n_units=n_units, n_exemplars=n_exemplars, n_dimensions=2)
    table = analyse_pcr(data, "net", layer, quick(**SMALL))["scores"].set_index(
        ["split", "dimension", "k"]
    )
    for design in designs(data, 4, 0):
        for column, dimension in enumerate(data.ratings.dimensions):
            for k in (1, 3):
                expected = literal_r2(
                    design, layer["main"].values, data.ratings.values[:, column], k
                )
                row = table.loc[design.split, dimension, k]
                assert row["r2"] == pytest.approx(expected.mean(), abs=1e-9)
                assert row["adj_r2"] == pytest.approx(1 - (1 - expected.mean()) * 19 / (19 - k))
                if design.split == "exemplar":
                    assert row["sem"] == pytest.approx(pd.Series(expected).sem())


def test_p_and_chance_equal_literal_refits_and_p_fixed_the_papers_test():
    data, layer = synthetic(n_exemplars=[2, 3, 4, 5] * 5, n_dimensions=1)
    data = with_ratings(data, np.random.default_rng(5).normal(size=(20, 1)))
    values, y, orders = layer["main"].values, data.ratings.values[:, 0], permutations(20, 12, 0)
    table = analyse_pcr(data, "net", layer, quick(**SMALL, n_permutations=12))["scores"]
    for design in designs(data, 4, 0):
        row = table[(table["split"] == design.split) & (table["k"] == 3)].iloc[0]
        null = np.array([literal_r2(design, values, y[order], 3).mean() for order in orders])
        assert row["chance_r2"] == pytest.approx(null.mean(), abs=1e-9)
        assert row["p"] == ((null >= row["r2"]).sum() + 1) / 13
        guesses = [
            literal.pcr(values[f.train], y[design.objects][f.train], values[f.test], 8, 3)
            for f in design.folds
        ]
        parts = list(zip(design.tests[0].truth.objects, guesses, strict=True))
        if design.split == "object":
            parts = [tuple(map(np.concatenate, zip(*parts, strict=True)))]
        fixed = np.array(
            [np.mean([r2_score(y[order][o], guess) for o, guess in parts]) for order in orders]
        )
        assert row["p_fixed"] == ((fixed >= row["r2"]).sum() + 1) / 13
        z_guesses = [((guess - y.mean()) / y.std())[:, None, None] for guess in guesses]
        assert design.tests[0].truth.fixed_null(z_guesses, orders).ravel() == pytest.approx(fixed)


@pytest.mark.parametrize("split", [0, 1], ids=["exemplar", "object"])
def test_held_out_rows_cannot_influence_a_fit(split):
    data, layer = synthetic()
    design, none = list(designs(data, 4, 0))[split], permutations(20, 0, 0)
    held_out = design.folds[0].test
    changed = layer["main"].values.copy()
    changed[held_out[1:]] = 1000 * np.random.default_rng(0).normal(size=(len(held_out) - 1, 30))
    z_scores = design.z_scores.copy()
    if design.split == "object":
        z_scores[design.objects[held_out]] = 99
    before = fit_folds(design, layer, 8, [3], none)[0]
    after = fit_folds(
        replace(design, z_scores=z_scores),
        {"main": replace(layer["main"], values=changed)},
        8,
        [3],
        none,
    )[0]
    np.testing.assert_array_equal(before.order, after.order)
    np.testing.assert_allclose(before.predictions[0][0], after.predictions[0][0], atol=1e-12)
    assert not np.allclose(before.predictions[0][1], after.predictions[0][1])


@pytest.mark.parametrize("seed", range(5))
def test_elimination_on_correlated_scores_equals_rfe(seed):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(40, 12)) @ random.normal(size=(12, 12)) + 3
    targets = random.normal(size=(40, 3))
    expected = [
        RFE(LinearRegression(), n_features_to_select=1).fit(scores, y).ranking_ - 1
        for y in targets.T
    ]
    np.testing.assert_array_equal(elimination_ranks(scores, targets), expected)


def test_votes_decide_first_and_mean_rank_breaks_ties():
    ranks = np.array([[[0, 1, 2, 3]], [[3, 0, 1, 2]], [[0, 2, 3, 1]], [[3, 2, 0, 1]]])
    assert voted_choices(ranks, [1, 2])[0].tolist() == [[0]]
    assert voted_choices(ranks, [2])[0].tolist() == [[1, 0]]


def test_unique_variance_equals_a_joint_regression():
    data, first = synthetic(n_dimensions=1)
    mixed = first["main"].values[:, :15] + 2 * np.random.default_rng(1).normal(size=(80, 15))
    layers, settings = (
        {"a": first, "b": {"main": replace(first["main"], values=mixed)}},
        quick(**SMALL),
    )
    table = unique_variance(data, layers | {"copy": layers["a"]}, settings).set_index(
        ["network", "other", "split", "k"]
    )
    design = next(designs(data, 4, 0))
    y, gains = data.ratings.values[design.objects, 0], []
    for fold in design.folds:
        parts = []
        for layer in layers.values():
            train, test = literal.component_scores(
                layer["main"].values[fold.train], layer["main"].values[fold.test], 8
            )
            kept = literal.selected(train, y[fold.train], 3)
            parts.append((train[:, kept], test[:, kept]))
        joint = tuple(map(np.hstack, zip(*parts, strict=True)))
        both, other = (
            LinearRegression().fit(a, y[fold.train]).score(b, y[fold.test])
            for a, b in (joint, parts[1])
        )
        gains.append(both - other)
    row = table.loc["a", "b", "exemplar", 3]
    assert [row["unique_r2"], row["sem"]] == pytest.approx(
        [np.mean(gains), pd.Series(gains).sem()], abs=1e-6
    )
    assert row["unique_r2"] + row["shared_r2"] + table.loc["b", "a", "exemplar", 3][
        "unique_r2"
    ] == pytest.approx(row["joint_r2"])
    assert table.loc["a", "copy", "object", 3]["unique_r2"] == pytest.approx(0, abs=1e-6)


def test_new_objects_are_shuffled_as_objects_not_as_images():
    data, layer = synthetic(n_objects=40, n_exemplars=6, n_dimensions=60)
    old, new = data.ratings.objects[:20], data.ratings.objects[20:]
    noise = Ratings(new, data.ratings.dimensions, np.random.default_rng(0).normal(size=(20, 60)))
    data = replace(
        data,
        stimuli=data.stimuli.of_objects(old),
        ratings=Ratings(old, data.ratings.dimensions, data.ratings.values[:20]),
        test_sets={"new": RatedSet(data.stimuli.of_objects(new), noise)},
    )
    table = analyse_pcr(data, "net", layer | {"new": layer["main"]}, quick(**SMALL))["scores"]
    rows = table[table["test_set"] == "new"]
    assert len(rows) == 120 and (rows["p"] <= 0.05).mean() < 0.12


def test_features_of_low_rank_and_constant_units_do_no_harm():
    data, layer = synthetic(n_units=4)
    values = layer["main"].values
    padded = np.column_stack([values, values, np.full((80, 3), 0.1), np.zeros(80)])
    plain, odd = (
        analyse_pcr(
            data,
            "net",
            {"main": Features("layer", data.stimuli.images, own)},
            quick(k=4, k_grid=(2,)),
        )["scores"]
        for own in (values, padded)
    )
    np.testing.assert_allclose(odd["r2"], plain["r2"], atol=1e-8)


def test_folds_in_threads_give_the_same_numbers():
    data, layer = synthetic()
    alone = analyse_pcr(data, "net", layer, quick())["scores"]
    with threadpool_limits(2):
        pd.testing.assert_frame_equal(analyse_pcr(data, "net", layer, quick())["scores"], alone)


def test_the_familywise_p_standardises_each_score():
    random = np.random.default_rng(0)
    null = random.normal(size=(999, 2)) * [0.01, 10] + [0.5, -3]
    small_but_clear, large_but_usual = familywise_p(np.array([0.56, 5.0]), null)
    assert small_but_clear == 0.001 and large_but_usual > 0.2
