"""What large studies do otherwise must give the answers that the long way gives."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

import simulations
from objdims import api
from objdims.analyses.pcr.limits import Grid
from objdims.analyses.pcr.selection import selection_tables
from objdims.analyses.ridge import fitting
from objdims.analyses.shared import stopping
from objdims.analyses.shared.scores import Scores, corrected_together, n_shared
from objdims.config.settings import Settings
from objdims.core import progress
from objdims.core.ratings import Ratings
from objdims.io.files import read_record
from objdims.stats import rdm_bootstrap, ridge_null
from objdims.stats.backend import NUMPY, NUMPY_FLOAT32
from objdims.stats.components import decompose
from objdims.stats.inference import is_settled, standardised
from objdims.stats.objects import Images, permutations, resample_counts
from objdims.stats.quadratic import least_form, quadratic_form
from objdims.stats.rdm_permutation import relabelled
from objdims.stats.ridge import RidgeFit
from support import analysed, logged_runs, synthetic, write_study


@pytest.mark.parametrize("size", [1, 256, 257, 700])
def test_half_of_a_symmetric_matrix_gives_the_whole_form(size):
    random = np.random.default_rng(size)
    half, rows = random.normal(size=(size, size)), random.normal(size=(5, size))
    expected = [row @ (half + half.T) @ row for row in rows]
    np.testing.assert_allclose(quadratic_form(half + half.T, NUMPY)(rows), expected)


def test_the_least_form_is_found_unless_a_row_gives_up_on_the_way():
    values = np.array([[1, 9, 3, 2], [1, 2.1, 2.2, 2], [5, 5, 5, 5], [4, 3, 2, 2.5]])

    def search(most_excess):
        return least_form(lambda i: lambda rows: rows[:, i].copy(), 4, values, most_excess, NUMPY)

    assert [own.tolist() for own in search(np.inf)] == [[1, 1, 5, 2], [0, 0, 0, 2]]
    assert [own.tolist() for own in search(0.2)] == [[2, 1, 5, 2], [3, 0, 0, 2]]


@pytest.mark.parametrize(
    ("decay", "n_objects", "most_tried"),
    [(0, 500, 0.7), (0.5, 500, 0.7), (1, 500, 0.9), (0, 150, 0.8), (0.5, 150, 0.8)],
)
def test_giving_up_on_small_penalties_changes_next_to_no_permutation(
    decay, n_objects, most_tried, monkeypatch
):
    random, objects = np.random.default_rng(0), np.tile(np.arange(n_objects), 3)
    values = random.normal(size=(n_objects, 200))[objects] + random.normal(size=(len(objects), 200))
    values = values * np.arange(1, 201.0) ** -decay @ random.normal(size=(200, 200))
    ratings = np.c_[random.normal(size=n_objects), random.exponential(size=n_objects) ** 3]
    parts = decompose(values[n_objects:], [values[:n_objects]])
    fit = RidgeFit(Images(parts.train, objects[n_objects:]), parts.variances, ratings)
    given = fit, [Images(parts.tests[0], objects[:n_objects])], permutations(n_objects, 1000, 0)
    tried, real = [], ridge_null.quadratic_form

    def counted(*arguments):
        form = real(*arguments)
        return lambda rows: tried.append(len(rows)) or form(rows)

    monkeypatch.setattr(ridge_null, "quadratic_form", counted)
    _, (fast,) = ridge_null.null_errors(*given)
    assert sum(tried) < most_tried * 11 * 2000
    monkeypatch.setattr(ridge_null, "SLOW_OBJECTS", np.inf)
    assert np.isclose(fast, ridge_null.null_errors(*given)[1][0]).mean() >= 0.998


def test_a_p_is_settled_outside_a_band_around_five_percent():
    counts = np.arange(1001)
    in_doubt = counts[~is_settled((counts + 1) / 1001, 1000)]
    assert in_doubt.tolist() == list(range(33, 70))


def test_stopping_keeps_the_familys_errors_at_five_percent_and_the_verdicts_as_they_were():
    ratings = Ratings(tuple(map(str, range(500))), ("D",), np.arange(500.0)[:, None])
    settings, outcomes = Settings(), []
    for seed in range(3000):
        observed, *_ = drawn = np.random.default_rng(seed).exponential(size=(5001, 2))

        def test(own, observed=observed, drawn=drawn):
            return [Scores({}, *standardised(observed, drawn[1 : own.n_permutations + 1]))]

        family = stopping.until_settled(test, lambda own: [own], settings, ratings)
        passed = [corrected_together(own)[0].min() <= 0.05 for own in (family, test(settings))]
        outcomes.append((*passed, n_shared(family) == 1000))
    early, whole, stopped = np.transpose(outcomes)
    assert 0.04 < early.mean() < 0.06 and (early != whole).mean() <= 0.002
    assert 0.9 < stopped.mean() < 0.98


def test_noise_passes_at_the_nominal_rate_with_five_hundred_objects():
    p, _ = simulations.many_objects(0, n_dimensions=150, n_permutations=99)
    assert 0.02 < (p <= 0.05).mean() < 0.09


@pytest.fixture
def stops_soon(monkeypatch):
    """Twenty objects count as many."""
    monkeypatch.setattr(stopping, "MANY_OBJECTS", 20)
    monkeypatch.setattr(stopping, "FEWEST_BEFORE_STOPPING", 200)


@pytest.mark.parametrize(
    ("changes", "n_objects", "expected"),
    [
        ({}, 500, 1000),
        ({}, 499, 5000),
        ({"stop_early": False}, 500, 5000),
        ({"n_permutations": 1500}, 500, 1500),
        ({"n_permutations": 50_000}, 500, 10_000),
    ],
)
def test_when_the_first_look_is_taken(changes, n_objects, expected):
    ratings = synthetic(n_objects, 1)[0].ratings
    assert stopping.first_look(Settings(**changes), ratings).n_permutations == expected


def controlled_study():
    options = write_study(networks=("net", "other"), n_objects=40)
    sheet = pd.read_csv("ratings.csv", index_col=0)
    sheet[[]].assign(group=list("abcd") * 10).to_csv("objects.csv")
    sheet[[]].assign(area=np.random.default_rng(3).normal(size=40)).to_csv("area.csv")
    return options | {"objects": "objects.csv", "covariates": "area.csv", "k_grid": [5]}


TESTED = ("scores", "headline", "within_groups", "partition")


def ridge_rows(material):
    tables = {name: material.tables[name] for name in TESTED}
    return tables | {"scores": tables["scores"].query("readout == 'ridge'")}


@pytest.mark.parametrize(("settles", "count"), [(True, 200), (False, 600)])
def test_each_test_gives_what_its_number_of_permutations_gives(
    stops_soon, monkeypatch, settles, count
):
    monkeypatch.setattr(stopping, "is_settled", lambda p, _: np.full(p.shape, settles))
    options = controlled_study()
    found = ridge_rows(analysed(**options | {"n_permutations": 600}))
    plain = ridge_rows(analysed("plain", **options | {"n_permutations": count}, stop_early=False))
    for name in TESTED:
        assert set(found[name]["n_permutations"]) == {count}
        pd.testing.assert_frame_equal(found[name], plain[name])


def test_a_doubt_over_all_networks_makes_each_of_them_go_on(stops_soon, monkeypatch):
    real = stopping.are_settled
    alone = lambda family, settings: len(family) == 1 or real(family, settings)  # noqa: E731
    monkeypatch.setattr(stopping, "is_settled", lambda p, _: np.full(p.shape, False))
    monkeypatch.setattr(stopping, "are_settled", alone)
    options = write_study(networks=("net", "other")) | {"n_permutations": 600, "pairs": "none"}
    found = analysed(**options).tables
    assert set(found["scores"].query("readout == 'ridge'")["n_permutations"]) == {200}
    expected = analysed("plain", **options, stop_early=False).tables["headline"]
    pd.testing.assert_frame_equal(found["headline"], expected)


def test_the_report_and_mlflow_say_that_a_test_stopped(stops_soon):
    options = write_study(n_objects=40, n_dimensions=1) | {"n_permutations": 600, "k_grid": [5]}
    results = api.run(**options, out="out")
    counts = results["scores"].groupby("readout")["n_permutations"].agg(set).to_dict()
    assert counts == {"pcr": {600}, "ridge": {200}}
    assert "stopped after 200 permutations" in results.report.read_text("utf-8")
    logged = {k: v for k, v in logged_runs()[1][0].data.metrics.items() if "n_permutations" in k}
    assert set(logged.values()) == {200}
    whole = api.run(**options, stop_early=False, out="whole")
    assert "stopped after" not in whole.report.read_text("utf-8")


def test_the_headline_alone_is_that_of_the_whole_analysis():
    (data, layer), settings = synthetic(), Settings(n_permutations=30, n_folds=3, n_repeats=1)
    layers = [layer, {"main": replace(synthetic(seed=1)[1]["main"], layer="other")}]
    alone = fitting.headline_entry(data, layers, settings, fitting.AFRESH)
    whole = fitting.analyse_ridge(data, "net", layers, settings).headline
    assert alone.layer == whole.layer == "chosen"
    np.testing.assert_array_equal(alone.scores.maxima, whole.scores.maxima)


def large_rdms(n_conditions):
    """Two models, and subjects who follow the first closely, loosely and not at all."""
    random = np.random.default_rng(0)
    points = random.normal(size=(n_conditions, 4)) * random.lognormal(0, 0.3, (n_conditions, 1))
    noisy = [pdist(points + noise * random.normal(size=points.shape)) for noise in (0.2, 1, 99)]
    return np.array([pdist(points), pdist(points[:, :1] > 0)]), np.array(noisy).round(1)


def test_the_first_order_bootstrap_of_ranks_is_within_a_tenth_of_the_spread(monkeypatch):
    given = *large_rdms(500), "spearman", resample_counts(500, 40, 0)
    fast = rdm_bootstrap.resampled(*given)
    monkeypatch.setattr(rdm_bootstrap, "MANY_CELLS", np.inf)
    exact = rdm_bootstrap.resampled(*given)
    error = np.sqrt(((fast - exact) ** 2).mean(0)) / exact.std(0)
    assert error.min() > 0 and error.max() < 0.12


def test_large_rdms_are_shuffled_as_a_literal_loop_does():
    (models, data), orders = large_rdms(330), permutations(330, 2, 0)
    for order, found in zip(orders, relabelled(models, data, "spearman", orders), strict=True):
        moved = [squareform(squareform(own)[np.ix_(order, order)]) for own in models]
        expected = [np.mean([spearmanr(own, subject)[0] for subject in data]) for own in moved]
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_with_very_many_dimensions_overlap_keeps_the_closest():
    random, names = np.random.default_rng(0), [f"D{number}" for number in range(130)]
    chosen = random.random((4, 30, 130)).argsort(1)[:, :5]
    chosen[..., 129] = chosen[..., 0] = np.arange(5)
    labels = {"network": "net", "layer": "layer"}
    many, few = (
        selection_tables(names[:n], chosen[..., :n], Grid(30, 5, (5,)), labels)["overlap"]
        for n in (130, 100)
    )
    assert len(many) == 130 * 11 and len(few) == 100 * 100
    assert (
        many.query("dimension == 'D0' and other_dimension == 'D129'")["median_overlap"].item() == 5
    )
    among_few = many[
        many["dimension"].isin(names[:100]) & many["other_dimension"].isin(names[:100])
    ]
    assert len(among_few.merge(few)) == len(among_few)


def test_figures_show_the_first_hundred_dimensions_and_say_so():
    options = write_study(n_objects=12, n_exemplars=1, n_dimensions=103) | {"k_grid": []}
    results = api.run(**options, out="out", track=False)
    figures = read_record(Path("out/figures/figures.json"), "figures")["figures"]
    cut = {own["name"] for own in figures if "first 100" in own["caption"]}
    assert {"glance", "objects-net", "fits-net", "curves-net", "components-net"} <= cut
    assert not {"ranking", "predicted"} & cut and len(results["headline"]) == 103


def test_a_log_gets_the_time_left_of_long_steps_only(monkeypatch):
    monkeypatch.setattr("sys.stderr", log := io.StringIO())
    assert list(progress.progress("Quick", range(3))) == [0, 1, 2] and not log.getvalue()
    monkeypatch.setattr(progress, "_SECONDS_IN_A_LOG", 0)
    analysed(**write_study())
    assert "Ridge, object folds: 4 of 4" in log.getvalue() and "00:00 left" in log.getvalue()


@pytest.mark.parametrize("oddity", ["none", "copies", "low rank", "tiny unit"])
def test_very_many_float32_units_give_the_components_of_float64(oddity):
    random = np.random.default_rng(0)
    values = random.normal(size=(70, 8)) @ random.normal(size=(8, 20_000))
    values = (values + (oddity != "low rank") * random.normal(size=values.shape)).astype("f4")
    if oddity == "copies":
        values[1] = values[0]
    elif oddity == "tiny unit":
        values[:, 0] *= np.float32(1e-41)
    found, expected = (decompose(own[:60], [own[60:]]) for own in (values, values.astype(float)))
    np.testing.assert_allclose(found.variances, expected.variances, rtol=1e-5)
    kernels = [own.tests[0] / own.variances @ own.train.T for own in (found, expected)]
    np.testing.assert_allclose(*kernels, atol=1e-6)
    assert np.array_equal(found.variances, expected.variances) == (oddity in ("copies", "low rank"))


@pytest.mark.parametrize("jitter", [0, 0.01, 1], ids=["text", "near copies", "photographs"])
def test_float32_keeps_each_penaltys_inner_error_where_objects_are_fitted_exactly(jitter):
    random, objects = np.random.default_rng(0), np.arange(800) % 40
    values = random.normal(size=(40, 60))[objects] + jitter * random.normal(size=(800, 60))
    parts, ratings = decompose(values), random.normal(size=(40, 1))
    fit = RidgeFit(train := Images(parts.train, objects), parts.variances, ratings)
    exact, single = (ridge_null._Residuals(fit, train, own) for own in (NUMPY, NUMPY_FLOAT32))
    for penalty in range(len(fit.penalties)):
        mapped = fit.left_out(penalty, exact.mapped(penalty))
        error = single.left_out_squares(penalty) - (expected := mapped.T @ mapped)
        assert np.linalg.norm(error) < 2e-3 * np.linalg.norm(expected)
