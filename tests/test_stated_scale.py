"""Predictions are clipped to a stated scale, and to no scale guessed from mean ratings."""

from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

from objdims import ObjdimsError, api
from objdims.tracking.model import save_model
from support import QUICK, analyse, objdims, object_name, write_features, write_study

NEW_WEIGHTS = [-2.0, 0.3, 7.0]


@pytest.fixture
def options():
    """Write a study of weights from 1.1 to 4.9 kg, and features of objects beyond that range."""
    random = np.random.default_rng(0)
    weights = np.r_[np.linspace(1.1, 4.9, 40), NEW_WEIGHTS]
    names = [object_name(index) for index in range(len(weights))]
    features = np.outer(weights, random.normal(size=10)) + random.normal(0, 0.05, (len(names), 10))
    write_features("net", names[:40], features[:40])
    write_features("new/net", names[40:], features[40:])
    pd.DataFrame({"object": names, "weight": weights})[:40].to_csv("ratings.csv", index=False)
    return QUICK | {"features": "net", "ratings": "ratings.csv", "training": [], "k_grid": [1]}


def test_measurements_are_not_clipped(options):
    results = analyse(**options)
    predicted = api.predict(results.folder, "new/net")["weight"]
    np.testing.assert_allclose(predicted, NEW_WEIGHTS, atol=0.2)
    assert results["intervals"][["scale_low", "scale_high"]].isna().all(axis=None)


def test_a_stated_scale_clips_predictions_intervals_and_the_mlflow_model(options):
    results = analyse(**options, scale=(0, 6))
    assert results["intervals"][["scale_low", "scale_high"]].to_numpy().tolist() == [[0, 6]]
    save_model(results.folder / "readouts/net.npz", Path("model"))
    from_model = mlflow.pyfunc.load_model("model").predict(np.load("new/net/features.npy"))
    for table in (api.predict(results.folder, "new/net"), from_model):
        np.testing.assert_allclose(table["weight"], [0, 0.3, 6], atol=0.1)
        assert (table["weight_low"].min(), table["weight_high"].max()) == (0, 6)


def test_the_flag_and_the_study_key_take_a_negative_end(options):
    Path("study.yaml").write_text("features: net\nratings: ratings.csv\nscale: [-5, 5]\n")
    assert "from -5 to 5" in objdims("check", "study.yaml")
    assert "from -7 to 7.5" in objdims("check", "study.yaml", "--scale", "-7,7.5")


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        ("2,5", r"10 of the ratings are outside it, such as 1.1 in 'weight' for objaaa"),
        ("7", "the lowest and the highest"),
        ("1,4,7", "the lowest and the highest"),
        ("7,1", "first end must be lower"),
        ("1,nan", "finite"),
        ("low,high", "valid number"),
    ],
)
def test_an_invalid_scale_is_rejected(options, scale, message):
    with pytest.raises(ObjdimsError, match=message):
        api.check(**options, scale=scale)


def test_one_raters_answer_outside_the_scale_is_rejected_although_the_mean_is_inside():
    options = write_study()
    means = pd.read_csv("ratings.csv", index_col=0).rank().floordiv(7) + 3  # From 3 to 5.
    raters = [(means + shift).assign(rater=name) for name, shift in (("ann", -2), ("bob", 2))]
    pd.concat(raters).to_csv("ratings.csv")
    with pytest.raises(ObjdimsError, match="such as 7 in 'D1'"):
        api.check(**options, scale=(1, 6.5))


def test_a_scale_needs_ratings(options):
    with pytest.raises(ObjdimsError, match="with scale, give ratings"):
        api.check(features="net", scale="1,7")
