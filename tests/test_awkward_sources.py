"""Useless, narrow and constant features, and ratings on a scale."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from objdims import RidgeReadout, api
from objdims.analyses import all_analyses
from objdims.analyses.shared.differences import difference_columns
from objdims.core.errors import ObjdimsError
from objdims.core.features import Features
from objdims.inputs.layers import require_decomposable
from objdims.io.readouts import read_readout, write_readout
from objdims.stats.inference import simultaneous
from support import analyse, analysed, synthetic, write_features, write_study

IMAGES = synthetic()[0].stimuli.images


def beside_net(values, **options):
    study = write_study() | {"training": [], "n_permutations": 0} | options
    return study | {"features": ["net", write_features("other", IMAGES, values)]}


@pytest.mark.parametrize("seed", range(3))
def test_unique_variance_comes_from_scores_floored_at_zero(seed):
    results = analyse(**beside_net(np.random.default_rng(seed).normal(size=(80, 30))))
    alone = results["scores"].query("readout == 'pcr'").rename(columns={"network": "other"})
    rows = results["unique"].merge(alone[["other", "split", "dimension", "k", "r2"]])
    assert rows["r2"].min() < -0.1 and (rows["joint_r2"] >= 0).all()
    expected = rows["joint_r2"] - rows["r2"].clip(lower=0)
    np.testing.assert_allclose(rows["unique_r2"], expected, atol=3e-4)


@pytest.mark.parametrize(("n_units", "k"), [(1, None), (1, 10), (3, 5)])
def test_a_narrow_source_holds_no_other_back(n_units, k):
    results = analyse(**beside_net(synthetic()[1]["main"].values[:, :n_units] ** 3, k=k))
    ks = results["scores"].groupby("network")["k"].max()
    assert (ks["net"], ks["other"]) == (30, n_units)
    assert (results["unique"].groupby(["network", "split"])["k"].max() == 30).all()
    own = results["scores"].query(f"network == 'other' and k == {n_units}")
    rows = results["unique"].query("network == 'net' and k >= 5")
    rows = rows.merge(own[["split", "dimension", "r2"]])
    expected = rows["joint_r2"] - rows["r2"].clip(lower=0)
    np.testing.assert_allclose(rows["unique_r2"], expected, atol=3e-4)


@pytest.mark.parametrize("row", [[0.0], [1.5, 1.5], [1, 2, 3]])
def test_features_that_never_vary_are_refused(row):
    values = np.tile(row, (80, 1)).astype(float)
    with pytest.raises(ObjdimsError, match=r"other.* same features"):
        api.check(**beside_net(values))
    with pytest.raises(ObjdimsError, match=r"net \(dead\) has the same features for all 80"):
        require_decomposable(Features("dead", IMAGES, values), "net (dead)")  # As if extracted.


@pytest.mark.parametrize("rest", [0.0, 1e15], ids=["in one image", "by rounding"])
def test_features_that_hardly_vary_predict_nothing(rest):
    values = np.full((80, 2), rest)
    values[5] += 1
    material = analysed(**beside_net(values, n_permutations=19))
    verdicts = material.tables["headline"].query("network == 'other'")["verdict"]
    assert set(verdicts) == {"not predicted"}
    plots = [own for name in ("ridge", "pcr") for own in all_analyses()[name].figures(material)]
    assert all(own := [plot.draw().axes for plot in plots if plot.network == "other"]) and own


def test_an_undefined_difference_is_not_tested_and_spoils_no_other():
    samples = np.random.default_rng(0).normal([5, 0, np.nan], 1, (200, 3))
    value = np.array([5, 0, np.nan])
    columns = difference_columns(simultaneous(value, samples))
    assert list(columns["verdict"]) == ["better", "cannot be told apart", "not tested"]
    np.testing.assert_array_equal(columns["low"][:2], simultaneous(value[:2], samples[:, :2]).low)


@pytest.mark.parametrize(("low", "high"), [(1, 7), (0, 100), (-3, 3), (0, 1)])
def test_predictions_stay_on_the_scale_and_lose_no_coverage(low, high):
    options = write_study() | {"training": [], "n_permutations": 0}
    sheet = pd.read_csv("ratings.csv", index_col=0)
    sheet = (low + (high - low) * (0.5 + 0.4 * (sheet - sheet.mean()) / sheet.std())).clip(
        low, high
    )
    sheet.to_csv("ratings.csv")
    analyse(**options, scale=(low, high))
    readout = read_readout(Path("analysed/readouts/net.npz"))
    write_readout(Path("free.npz"), replace(readout, scales=()), {})
    table, free = (api.predict(run, "net", network="net") for run in ("analysed", "free.npz"))
    for name, truth in sheet.items():
        columns = [f"{name}_low", name, f"{name}_high"]
        limits, unbounded = table[columns].to_numpy(), free[columns].to_numpy()
        assert unbounded.min() < low == limits.min() and limits.max() == high < unbounded.max()
        assert (np.diff(limits) >= 0).all() and (limits[:, 0] < limits[:, 2]).all()
        y = truth.to_numpy().repeat(4)
        covered, before = ((own[:, 0] <= y) & (y <= own[:, 2]) for own in (limits, unbounded))
        assert covered[before].all()


def on_a_scale(n_objects, n_exemplars, seed):
    data, layer = synthetic(n_objects, n_exemplars, 200, seed=seed)
    z_scores, objects = data.ratings.z_scores(), data.stimuli.object_index
    return layer["main"].values, (4 + 1.5 * z_scores[objects, 0]).round().clip(1, 7), objects


@pytest.mark.parametrize("seed", range(5))
def test_without_groups_equal_ratings_do_not_make_one_object(seed):
    values, y, objects = on_a_scale(120, 1, seed)
    for target in (y, y > 4, np.maximum(y, 4) + (y > 4) * values[:, 0]):
        guessed, told = (RidgeReadout().fit(values, target, own) for own in (None, objects))
        assert guessed.groups_.max() == 119
        np.testing.assert_allclose(guessed.predict(values), told.predict(values))


@pytest.mark.parametrize("seed", range(5))
def test_without_groups_an_objects_images_still_stay_together(seed):
    values, y, objects = on_a_scale(40, 5, seed)
    y = np.random.default_rng(seed).permutation(y[::5])[objects]  # Only recall could predict it.
    guessed, leaking = (RidgeReadout().fit(values, y, own) for own in (None, np.arange(200)))
    assert (pd.Series(guessed.groups_).groupby(objects).nunique() == 1).mean() > 0.9
    assert guessed.groups_.max() > 20 and guessed.penalty_ > 10 * leaking.penalty_
