"""The findings name a network only if it beats chance, allowing for all that were tried."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from objdims import api
from objdims.analyses import all_analyses
from objdims.analyses.brain import report as brain
from objdims.analyses.geometry import report as geometry
from objdims.analyses.geometry.measures import _p_of_guessing
from objdims.analyses.material import Material
from objdims.analyses.ridge import report as ridge
from objdims.analyses.ridge.fitting import Entry, analyse_ridge
from objdims.analyses.ridge.ranking import headline_table
from objdims.analyses.shared.scores import Scores
from objdims.core.verdicts import with_interval
from objdims.figures.fits import fit_bars
from objdims.report import prose
from objdims.report.page import render_page
from objdims.report.parts import Links
from objdims.runner.old_verdicts import add_missing_verdicts
from objdims.stats.inference import standardised
from objdims.stats.rdm import identification_hits
from objdims.tracking.records import run_records
from support import (
    analyse,
    material_of,
    quick,
    synthetic,
    with_ratings,
    write_features,
    write_study,
)


def test_one_network_needs_no_further_correction():
    data, layer = synthetic()
    other = {"main": replace(synthetic(seed=1)[1]["main"], layer="other")}
    result = analyse_ridge(data, "net", [layer, other], quick())
    table = headline_table({"net": result.headline})
    chosen = result.scores.query("split == 'object' and layer == 'chosen'")
    assert set(table["layer"]) == {"chosen"}
    assert table["p_study"].tolist() == chosen["p_fwe"].tolist()
    twins = headline_table({"net": result.headline, "twin": result.headline})
    assert twins["p_study"].tolist() == 2 * chosen["p_fwe"].tolist()


def test_the_correction_equals_the_maximum_over_networks_and_dimensions():
    every = np.random.default_rng(0).normal(size=(100, 4, 3)) * [1, 5, 0.1] + [0, -2, 1]
    entries = {
        n: Entry(
            "x", tuple("abc"), Scores({"r2": every[0, n]}, *standardised(every[0, n], every[1:, n]))
        )
        for n in range(4)
    }
    z = ((every - every.mean(0)) / every.std(0)).reshape(100, 12)
    np.testing.assert_allclose(
        headline_table(entries)["p_study"], (z.max(1)[:, None] >= z[0]).mean(0)
    )


def test_networks_of_noise_pass_at_five_percent():
    data, layer = synthetic(20, 1, 8)
    passed = []
    for seed in range(80):
        random = np.random.default_rng(seed)
        values = random.normal(size=(20, 3))
        values[seed % 20, : seed % 2] = np.nan
        settings = quick(seed=seed, n_folds=2, n_permutations=59, n_bootstrap=20)
        layers = [
            {"main": replace(layer["main"], values=own)} for own in random.normal(size=(5, 20, 8))
        ]
        own = with_ratings(data, values)
        entries = {n: analyse_ridge(own, "", [x], settings).headline for n, x in enumerate(layers)}
        passed.append(headline_table(entries)["p_study"].min() <= 0.05)
    assert 0 < np.mean(passed) <= 0.1


def noise_folders(count):
    images = synthetic()[0].stimuli.images
    values = np.random.default_rng(2).normal(size=(count, len(images), 10))
    return [write_features(f"junk{n}", images, own) for n, own in enumerate(values)]


def page_of(results):
    return render_page(
        material_of(results), {"ridge": all_analyses()["ridge"]}, [], Links("figures")
    )


SAYING = {"ridge": ridge.findings, "brain": brain.findings, "geometry": geometry.findings}
NO_NETWORKS = {"study": {"definitions": {}}, "networks": {}}


def findings(tables, n_permutations):
    settings = {"n_permutations": n_permutations, "measures": ["spearman"]}
    provenance = {"settings": settings, "inputs": {"regions": {}}} | NO_NETWORKS
    return [
        said
        for name, table in {"ridge": "ranking", "brain": "brain", "geometry": "geometry"}.items()
        if table in tables
        for said in SAYING[name](Material(provenance, tables))
    ]


def test_noise_has_no_winner_and_a_real_network_is_named():
    options = write_study() | {"training": []}
    results = analyse("noise", **options | {"features": noise_folders(3)})
    said = prose.findings(material_of(results))[0]
    assert said.startswith("No dimension is predicted above chance") and "junk" not in said
    assert "Best predicted" not in page_of(results)
    results = analyse("real", **options | {"features": [*noise_folders(3), "net"]})
    assert findings(results.read_all(), 99)[0].startswith("net predicts")
    assert "Best predicted by net" in page_of(results)


def test_the_named_network_is_one_that_predicts_even_if_another_ranks_higher():
    tables = {
        "ranking": pd.DataFrame(
            {"network": ["a", "b"], "r2": [0.1, 0.05], "low": 0, "high": 1, "rank": [1, 2]}
        ),
        "headline": pd.DataFrame(
            {"network": ["a", "b"], "verdict": ["not predicted", "predicted"]}
        ),
        "differences": pd.DataFrame({"network": ["a"], "other": "b", "verdict": "better"}),
    }
    (said,) = findings(tables, 99)
    assert said.startswith("b predicts 1 of 1") and said.endswith("b is worse on average than a.")


@pytest.mark.parametrize("n_permutations", [0, 18, 19])
def test_too_few_permutations_test_nothing(n_permutations):
    results = analyse(**write_study(n_objects=40) | {"n_permutations": n_permutations})
    tables, untested = results.read_all(), n_permutations < 19
    for name in ("scores", "headline"):
        assert ((tables[name]["verdict"] == "not tested") == untested).all()
    assert tables["scores"]["predicted"].any() != untested
    legend = fit_bars({"net": tables["scores"].tail(3)}).legends[0]
    metrics = [key for key, _, _ in run_records(results)[0].metrics]
    assert any(key.endswith("/predicted") for key in metrics) != untested
    for text in (
        findings(tables, n_permutations)[0],
        page_of(results),
        legend.get_texts()[-1].get_text(),
    ):
        assert ("not tested" in text) == untested and not (untested and "not predicted" in text)


def describe_stored_brain_results(tables, permutation_count):
    """Return the findings for tables from before 0.9.0, which get their verdicts on loading."""
    material = Material({"settings": {"n_permutations": permutation_count}}, tables)
    return findings(add_missing_verdicts(material).tables, permutation_count)


@pytest.mark.parametrize(
    ("p_fwe", "n_permutations", "words"),
    [
        ([0.3, 0.06], 99, "is b (spearman r = 0.20; corrected p = 0.06), which is not above"),
        ([0.01, 0.01], 99, "IT is most like b (spearman r = 0.20; corrected p = 0.01)"),
        ([0.02, 0.06], 99, "0.06), which is not above chance. Lower, but above chance: a."),
        ([0.1, 0.1], 9, "is b (spearman r = 0.20), which was not tested"),
        ([np.nan] * 2, 0, "is b (spearman r = 0.20), which was not tested"),
    ],
)
def test_a_region_is_likened_only_to_a_network_that_beats_chance(p_fwe, n_permutations, words):
    keys = {"region": "IT", "measure": "spearman", "layer": "x", "training": "frozen"}
    values = {"network": ["a", "b"], "r": [0.1, 0.2], "p_fwe": p_fwe, "ceiling_low": np.nan}
    pair = {"network": ["b"], "other": "a", "verdict": "cannot be told apart"}
    tables = {"brain": pd.DataFrame(keys | values), "brain_differences": pd.DataFrame(keys | pair)}
    assert words in describe_stored_brain_results(tables, n_permutations)[0]


def test_the_finding_of_a_region_allows_for_the_other_regions():
    keys = {"measure": "spearman", "layer": "x", "training": "frozen", "network": "a"}
    values = {"region": ["IT", "V1"], "r": 0.2, "p_fwe": [0.02, 0.03], "ceiling_low": np.nan}
    rows = pd.DataFrame(keys | values)
    tables = {"brain": rows, "brain_differences": rows.assign(other="", verdict="").iloc[:0]}
    assert describe_stored_brain_results(tables, 99) == [
        "IT is most like a (spearman r = 0.20; corrected p = 0.04).",
        "The network closest to V1 is a (spearman r = 0.20; corrected p = 0.06), which is not "
        "above chance.",
    ]
    assert all("was not tested" in line for line in describe_stored_brain_results(tables, 38))


@pytest.mark.parametrize(("n_objects", "n_sets"), [(10, 2), (10, 10), (40, 5)])
def test_the_best_of_nine_noise_networks_rarely_identifies_objects(n_objects, n_sets):
    random = np.random.default_rng(0)

    def p():
        rates = identification_hits(list(random.normal(size=(n_sets, n_objects, 20)))).mean(0)
        return _p_of_guessing(SimpleNamespace(hit_rates=rates))

    values = np.array([p() for _ in range(900)])
    assert (values <= 0.05).mean() < 0.065
    assert (9 * values.reshape(-1, 9).min(1) <= 0.05).mean() <= 0.05


def test_identification_at_chance_has_no_winner():
    real = write_study()["features"]
    for out, folders, start in (("a", noise_folders(2), "No network"), ("b", real, "net (")):
        analyse(out, features=folders, n_bootstrap=200, training=["frozen"])
        assert findings(api.load_results(out).read_all(), 99)[0].startswith(start)


def test_a_narrow_interval_gets_the_decimals_that_tell_its_ends_apart():
    assert with_interval(0.456, 0.381, 0.544) == "0.46 (95% interval 0.38 to 0.54)"
    assert with_interval(0.0184, 0.0161, 0.0207) == "0.018 (95% interval 0.016 to 0.021)"
