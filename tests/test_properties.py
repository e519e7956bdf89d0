"""Seeded random studies of awkward shapes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from objdims.analyses.pcr.fitting import analyse_pcr
from objdims.analyses.ridge.fitting import analyse_ridge
from objdims.analyses.ridge.ranking import Parts
from objdims.analyses.ridge.readout import apply_readout, fit_readout
from objdims.analyses.shared.design import RatedSet, designs
from support import quick, synthetic, with_ratings


def awkward_study(seed):
    """Unequal exemplars, few units, empty cells, a yes-or-no dimension and a tiny test set."""
    random = np.random.default_rng(seed)
    n_objects = int(random.integers(8, 16))
    counts = random.integers(1, random.integers(2, 14), n_objects)
    data, layer = synthetic(n_objects, counts, int(random.choice([1, 3, 20, 90])), seed=seed)
    values = data.ratings.values.copy()
    values[random.integers(n_objects, size=2), 0] = np.nan
    values[:, 1] = np.arange(n_objects) < 2
    shown = data.stimuli.of_objects(data.ratings.objects[-5:])
    other = replace(
        layer["main"], values=layer["main"].values + random.normal(size=layer["main"].values.shape)
    )
    return replace(with_ratings(data, values), test_sets={"more": RatedSet(shown)}), layer | {
        "more": other
    }


def all_scores(data, layer):
    settings = quick(n_folds=10, n_permutations=19)
    ridge = analyse_ridge(data, "net", [layer], settings)
    return pd.concat([analyse_pcr(data, "net", layer, settings)["scores"], ridge.scores]), ridge


@pytest.mark.parametrize("seed", range(12))
def test_scores_are_complete_and_free_of_the_units_of_measurement(seed):
    data, layer = awkward_study(seed)
    scores, ridge = all_scores(data, layer)
    assert (
        np.isfinite(scores[["r2", "sem", "chance_r2"]]).all(axis=None) and (scores["r2"] <= 1).all()
    )
    assert scores["p"].between(1 / 20, 1).all() and (scores["p_fwe"] >= scores["p"]).all()
    assert all(np.isfinite(own).all() for own in vars(Parts.of(ridge.repeats)).values())
    readout = fit_readout("net", data.ratings, [layer["main"]], ridge.by_layer)
    assert apply_readout(readout, layer["more"].values).notna().all(axis=None)
    gains = np.random.default_rng(0).uniform(0.01, 100, layer["main"].values.shape[1])
    rescaled = {name: replace(own, values=own.values * gains - 7) for name, own in layer.items()}
    again, _ = all_scores(with_ratings(data, data.ratings.values * -40 + 1000), rescaled)
    np.testing.assert_allclose(again["r2"], scores["r2"], atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_folds_hold_each_image_out_once_and_keep_objects_on_the_right_side(seed):
    for design in designs(awkward_study(seed)[0], 10, seed):
        held_out = np.sort(np.concatenate([fold.test for fold in design.folds]))
        can_be = (np.bincount(design.objects)[design.objects] > 1) | (design.split == "object")
        np.testing.assert_array_equal(held_out, np.flatnonzero(can_be))
        for fold in design.folds:
            trained = np.isin(design.objects[fold.test], design.objects[fold.train])
            assert trained.all() if design.split == "exemplar" else not trained.any()
