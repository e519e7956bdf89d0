import tracemalloc
from dataclasses import replace

import array_api_compat.torch
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

import literal
from networks import DEVICES
from objdims import PcrReadout, RidgeReadout
from objdims.analyses.pcr.fitting import analyse_pcr
from objdims.analyses.ridge.fitting import analyse_ridge, fit_folds
from objdims.analyses.ridge.ranking import Parts
from objdims.analyses.ridge.readout import apply_readout, fit_readout
from objdims.analyses.shared.design import designs
from objdims.analyses.work import Work
from objdims.stats.backend import NUMPY, NUMPY_FLOAT32, Backend
from objdims.stats.components import decompose
from objdims.stats.objects import Images, permutations
from objdims.stats.ridge import RELATIVE_PENALTIES, RidgeFit
from objdims.stats.ridge_null import recall_errors
from support import quick, synthetic, with_ratings

UNEQUAL = [2, 3, 1, 4] * 3


@pytest.mark.parametrize("n_units", [8, 90], ids=["primal", "dual"])
def test_predictions_equal_ridge_tuned_by_literally_leaving_objects_out(n_units):
    data, layer = synthetic(12, UNEQUAL, n_units, n_dimensions=2)
    values = layer["main"].values
    for design in designs(data, 3, 0):
        fit, fold = fit_folds(design, layer, permutations(12, 0, 0))[0], design.folds[0]
        objects = design.objects[fold.train]
        for column, y in enumerate(design.z_scores.T):
            expected = literal.ridge(
                values[fold.train], y[objects], objects, values[fold.test], RELATIVE_PENALTIES
            )
            np.testing.assert_allclose(fit.predictions[0][:, column], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("n_layers", "sizes"), [(1, UNEQUAL), (3, UNEQUAL), (1, [12, 9, 20, 12] * 3)]
)
def test_the_null_refits_the_penalty_and_the_choice_of_layer(n_layers, sizes):
    data, _ = synthetic(12, sizes)
    layers = [
        {"main": replace(synthetic(12, sizes, seed=n)[1]["main"], layer=f"layer{n}")}
        for n in range(n_layers)
    ]
    scores = analyse_ridge(data, "net", layers, quick(n_permutations=9)).scores
    null = np.array(
        [
            analyse_ridge(
                with_ratings(data, data.ratings.values[order]),
                "net",
                layers,
                quick(n_permutations=0),
            ).scores["r2"]
            for order in permutations(12, 9, 0)
        ]
    )
    assert ("chosen" in set(scores["layer"])) == (n_layers > 1)
    np.testing.assert_allclose(scores["chance_r2"], null.mean(0), atol=1e-9)
    np.testing.assert_allclose(scores["p"], ((null >= scores["r2"].to_numpy()).sum(0) + 1) / 10)


def test_the_informative_layer_is_chosen():
    data, layer = synthetic(40)
    noise = replace(layer["main"], layer="noise", values=synthetic(40, seed=9)[1]["main"].values)
    result = analyse_ridge(data, "net", [layer, {"main": noise}], quick())
    means = result.scores.query("split == 'object'").groupby("layer")["r2"].mean()
    assert (
        means["chosen"] == pytest.approx(means["layer"]) and means["noise"] < 0.1 < means["layer"]
    )
    assert (
        fit_readout("net", data.ratings, [noise, layer["main"]], result.by_layer).layer == "layer"
    )


def test_recall_is_the_mean_error_of_shuffled_ratings_at_a_fixed_penalty():
    data, layer = synthetic(n_dimensions=1)
    design = next(designs(data, 4, 0))
    values, fold = layer["main"].values, design.folds[0]
    components = decompose(values[fold.train], [values[fold.test]])
    train = Images(components.train, design.objects[design.folds[0].train])
    test = Images(components.tests[0], design.objects[design.folds[0].test])
    fit = RidgeFit(train, components.variances, design.z_scores)
    shuffled = design.z_scores[permutations(20, 20_000, 0), 0].T
    targets = shuffled[train.objects]
    weights = train.scores.T @ targets / (components.variances + fit.penalties[fit.choice])[:, None]
    errors = ((test.scores @ weights + targets.mean(0) - shuffled[test.objects]) ** 2).sum(0)
    assert recall_errors(fit, test)[0] == pytest.approx(errors.mean(), rel=0.01)


def test_held_out_objects_cannot_influence_the_tuning():
    data, layer = synthetic()
    design = list(designs(data, 4, 0))[1]
    held_out, none = design.folds[0].test, permutations(20, 0, 0)
    values, z_scores = layer["main"].values.copy(), design.z_scores.copy()
    values[held_out[1:]], z_scores[design.objects[held_out]] = 500, 99
    before = fit_folds(design, layer, none)[0]
    after = fit_folds(
        replace(design, z_scores=z_scores), {"main": replace(layer["main"], values=values)}, none
    )[0]
    np.testing.assert_allclose(before.inner, after.inner)
    np.testing.assert_allclose(before.predictions[0][0], after.predictions[0][0])


def test_fold_scores_average_to_the_pooled_r2():
    data, layer = synthetic(n_exemplars=[2, 3, 4, 5] * 5)
    result = analyse_ridge(data, "net", [layer], quick(n_repeats=2))
    parts, held_out = Parts.of(result.repeats), result.repeats[0]
    scores = parts.by_fold
    np.testing.assert_allclose(parts.by_object.mean(1), scores.mean(1))
    assert scores.shape == (2, 4, 3) and scores[0].mean() != scores[1].mean()
    assert scores[0].mean() == pytest.approx(
        r2_score(held_out.design.z_scores[held_out.design.objects], held_out.z_scores)
    )


@pytest.mark.parametrize("device", DEVICES)
def test_the_kernels_give_the_same_numbers_in_torch(device):
    data, layer = synthetic()
    backend = Backend(array_api_compat.torch, torch.device(device), 100)
    pd.testing.assert_frame_equal(
        analyse_ridge(data, "net", [layer], quick(), Work(backend)).scores,
        analyse_ridge(data, "net", [layer], quick()).scores,
    )
    pd.testing.assert_frame_equal(
        analyse_pcr(data, "net", layer, quick(), Work(backend))["scores"],
        analyse_pcr(data, "net", layer, quick())["scores"],
    )


def test_float32_kernels_for_large_studies_change_no_conclusion():
    data, layer = synthetic(100, 2)
    for analyse in (
        lambda backend: analyse_ridge(data, "net", [layer], quick(), Work(backend)).scores,
        lambda backend: analyse_pcr(data, "net", layer, quick(), Work(backend))["scores"],
    ):
        pd.testing.assert_frame_equal(analyse(NUMPY_FLOAT32), analyse(NUMPY), atol=1e-4)


@pytest.mark.parametrize("shape", [(100, 100_000), (100_000, 20)], ids=["wide", "tall"])
def test_memory_follows_the_smaller_side(shape):
    values = np.random.default_rng(0).random(shape, dtype=np.float32)
    tracemalloc.start()
    components = decompose(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6 and components.train.shape == (shape[0], min(shape[0] - 1, shape[1]))


def test_the_read_out_predicts_in_the_sheets_units_despite_empty_cells():
    data, layer = synthetic(12, UNEQUAL)
    sheet = data.ratings.values * [1, 100, 0.01] + [0, 5000, -3]
    sheet[2, 0] = np.nan
    data, values = with_ratings(data, sheet), layer["main"].values
    result = analyse_ridge(data, "net", [layer], quick())
    new = synthetic(seed=3)[1]["main"].values
    readout = fit_readout("net", data.ratings, [layer["main"]], result.by_layer)
    table = apply_readout(readout, new)
    objects = data.stimuli.object_index
    for column, name in enumerate(data.ratings.dimensions):
        expected = literal.ridge(values, sheet[objects, column], objects, new, RELATIVE_PENALTIES)
        low, high = readout.ends[:, column]
        np.testing.assert_allclose(table[name], expected.clip(low, high), atol=1e-6)
        assert ((table[f"{name}_low"] < table[name]) | (table[name] == low)).all()
        assert ((table[name] < table[f"{name}_high"]) | (table[name] == high)).all()


def test_estimators_equal_the_literal_pipelines():
    data, layer = synthetic(12, UNEQUAL)
    values, objects = layer["main"].values, data.stimuli.object_index
    y = data.ratings.values[objects, 0]
    np.testing.assert_allclose(
        PcrReadout(3, 8).fit(values, y).predict(values + 1),
        literal.pcr(values, y, values + 1, 8, 3),
    )
    expected = literal.ridge(values, y, objects, values + 1, RELATIVE_PENALTIES)
    for groups in (None, data.stimuli.image_objects):
        np.testing.assert_allclose(
            RidgeReadout().fit(values, y, groups).predict(values + 1), expected
        )


def test_a_grouped_cross_validation_equals_literal_ridge_in_each_fold():
    data, layer = synthetic(12, UNEQUAL)
    values, objects = layer["main"].values, data.stimuli.object_index
    y, folds = data.ratings.values[objects, 0], GroupKFold(3)
    found = cross_val_predict(
        RidgeReadout(), values, y, groups=objects, cv=folds, params={"groups": objects}
    )
    for train, test in folds.split(values, y, objects):
        expected = literal.ridge(
            values[train], y[train], objects[train], values[test], RELATIVE_PENALTIES
        )
        np.testing.assert_allclose(found[test], expected, atol=1e-8)


@parametrize_with_checks([PcrReadout(k=1), RidgeReadout()])
def test_estimators_follow_scikit_learns_conventions(estimator, check):
    check(estimator)
