"""Targets that belong to single images, and very many of them."""

import tracemalloc
from dataclasses import replace

import numpy as np

import literal
from objdims.analyses.ridge.fitting import analyse_ridge, fit_folds
from objdims.analyses.shared.design import designs
from objdims.core.nesting import Nesting
from objdims.core.ratings import Ratings
from objdims.stats.resampling import draw_permutations
from objdims.stats.ridge import RELATIVE_PENALTIES
from support import quick, synthetic

UNEQUAL = [2, 3, 1, 3] * 3
NONE = np.empty((0, 0), int)


def per_image(data, values):
    names = tuple(f"T{number}" for number in range(values.shape[1]))
    stimuli = data.stimuli
    return replace(
        data, ratings=Ratings(stimuli.image_objects, names, values, images=stimuli.images)
    )


def test_ridge_holds_out_and_leaves_out_whole_objects():
    data, layer = synthetic(12, UNEQUAL)
    values, objects = layer["main"].values, data.stimuli.object_index
    targets = values[:, :4] + np.random.default_rng(0).normal(size=(12, 4))[objects]
    (design,) = designs(per_image(data, targets), 3, 0)
    for fold, fit in zip(design.folds, fit_folds(design, layer, NONE), strict=True):
        train, test = fold.train, fold.test
        assert not set(objects[train]) & set(objects[test])
        for column, y in enumerate(design.z_scores.T):
            expected = literal.ridge(
                values[train], y[train], objects[train], values[test], RELATIVE_PENALTIES
            )
            np.testing.assert_allclose(fit.predictions[0][:, column], expected, atol=1e-8)


def test_an_objects_rating_repeated_for_its_images_gives_the_same_results():
    data, layer = synthetic()
    repeated = per_image(data, data.ratings.values[data.stimuli.object_index])
    ours, theirs = (
        analyse_ridge(own, "net", [layer], quick()).scores.query("split == 'object'")
        for own in (repeated, data)
    )
    columns = ["r2", "sem", "chance_r2", "p", "p_fwe"]
    np.testing.assert_allclose(ours[columns], theirs[columns], atol=1e-9)


def test_objects_swap_whole_with_others_of_their_size():
    owners = np.repeat(np.arange(12), UNEQUAL)
    orders = draw_permutations(Nesting(owners), 600, 0)
    assert (np.sort(orders) == np.arange(len(owners))).all()
    for own in range(12):
        sources = owners[orders[:, owners == own]]
        assert (sources == sources[:, :1]).all()
        assert set(sources[:, 0]) == set(np.flatnonzero(np.array(UNEQUAL) == UNEQUAL[own]))


def test_targets_that_follow_objects_but_not_features_pass_at_five_percent():
    data, layer = synthetic(24, UNEQUAL * 2)
    random, objects = np.random.default_rng(0), data.stimuli.object_index
    targets = random.normal(size=(24, 600))[objects] + 0.5 * random.normal(size=(len(objects), 600))
    scores = analyse_ridge(per_image(data, targets), "net", [layer], quick()).scores
    assert 0.025 < (scores["p"] <= 0.05).mean() < 0.075


def test_100000_targets_are_tuned_in_blocks():
    data, layer = synthetic(10, 2)
    targets = np.random.default_rng(0).normal(size=(20, 100_000))
    (design,), (few,) = (designs(per_image(data, own), 2, 0) for own in (targets, targets[:, -3:]))
    tracemalloc.start()
    fit = fit_folds(design, layer, NONE)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(
        fit.predictions[0][:, -3:], fit_folds(few, layer, NONE)[0].predictions[0]
    )
    assert peak < 5 * targets.nbytes
