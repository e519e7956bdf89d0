"""The real trials are not public, so these tests use simulated observers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import erfc

import literal
from objdims import ObjdimsError, api
from objdims.analyses.behaviour.curves import analyse_trials
from objdims.core.ratings import Ratings
from objdims.core.sheets import Account, Stated
from objdims.inputs.trials import in_rated_spelling, proxy_values
from objdims.io.trials import TrialSheet
from objdims.stats.psychometric import fit_cumulative_gaussians
from support import QUICK, object_name, synthetic, write_features, write_study


def read_trials(path, stated=None):
    return TrialSheet.read(path, stated or Stated()).trials(Account())


def simulate(objects, bins, midpoint, slope, seed=0, n_subjects=12, dimension="D1"):
    random = np.random.default_rng(seed)
    chance = erfc(-slope * (np.asarray(bins) - midpoint) / np.sqrt(2)) / 2
    rows = [
        (f"s{subject}", dimension, name, float(random.random() < p))
        for subject in range(n_subjects)
        for name, p in zip(objects, chance, strict=True)
        for _ in range(3)
    ]
    return pd.DataFrame(rows, columns=["subject", "dimension", "object", "chose_a"])


@pytest.mark.parametrize(("midpoint", "slope"), [(5.5, 0.5), (4.0, 0.9), (6.5, -0.3)])
def test_an_observers_parameters_are_recovered(midpoint, slope):
    objects = tuple(map(object_name, range(80)))
    ratings = Ratings(objects, ("D1",), np.exp(np.arange(80.0) / 20)[:, None])
    fits = pd.concat(
        [
            analyse_trials(
                simulate(objects, np.arange(80) // 8 + 1, midpoint, slope, seed), ratings, 60, 0
            )["behaviour_fits"]
            for seed in range(8)
        ]
    )
    assert [fits["midpoint"].mean(), fits["slope"].mean()] == pytest.approx(
        [midpoint, slope], rel=0.05
    )
    for name, truth in (("midpoint", midpoint), ("slope", slope)):
        assert ((fits[f"{name}_low"] < truth) & (truth < fits[f"{name}_high"])).sum() >= 6


@pytest.mark.parametrize("n_trials", [8, 200])
def test_curves_fit_as_closely_as_scipys(n_trials):
    random, x = np.random.default_rng(0), np.arange(1.0, 11)
    midpoints, slopes = random.uniform(2, 9, (100, 1)), random.uniform(-1.5, 1.5, (100, 1))
    shares = random.binomial(n_trials, erfc(-slopes * (x - midpoints) / np.sqrt(2)) / 2) / n_trials
    shares[random.random(shares.shape) < 0.05] = np.nan
    found = fit_cumulative_gaussians(x, shares)
    expected = np.array([literal.cumulative_gaussian_fit(x, row) for row in shares])
    ours, theirs = (
        np.nansum((erfc(-fit[:, 1:] * (x - fit[:, :1]) / np.sqrt(2)) / 2 - shares) ** 2, axis=1)
        for fit in (found, expected)
    )
    assert (ours <= theirs + 1e-6).all()
    well_defined = (abs(expected[:, 1]) > 0.2) & (abs(expected[:, 1]) < 1.5)
    np.testing.assert_allclose(found[well_defined], expected[well_defined], atol=2e-3)


def test_each_person_counts_once():
    Path("trials.csv").write_text(
        "Participant;Dimension;Object;Phase;Response\n1;V1;cup;test;A\n1;V1;Cup "
        ";test;a\n1;V1;cup;test;1\n"
        "1;V1;cup;test;B\n2;V1;cup;test;0\n2;V1;cup;test;\n2;V1;cup;training;A\n"
    )
    trials = read_trials(Path("trials.csv"))
    row = analyse_trials(trials, None, 20, 0)["behaviour_objects"].iloc[0]
    assert [row["percent_a"], row["sem"], row["n_subjects"]] == pytest.approx([37.5, 37.5, 2])
    assert proxy_values(trials).values.tolist() == [[37.5]]


def write_trials(phases):
    rows = [
        (subject, "V1", "cup", phase, "B") for subject, own in enumerate(phases) for phase in own
    ]
    table = pd.DataFrame(rows, columns=["subject", "dimension", "object", "phase", "response"])
    table.to_csv("trials.csv", index=False)
    return Path("trials.csv")


def test_every_spelling_of_the_test_phase_is_used_and_other_phases_are_counted():
    tests = ["test", "Testing", "3", "3.0", "phase 3", "test_phase"]
    path = write_trials([["practice", "exposure", label] for label in tests])
    trials = TrialSheet.read(path, Stated(missing=("0",))).trials(account := Account())
    assert trials["subject"].tolist() == list("012345")
    assert account.notes == [
        "trials.csv: set aside 6 trials of the phase 'practice', 6 trials of the phase 'exposure'."
    ]


@pytest.mark.parametrize("odd", [["main"], ["test", "tset"], ["test", "posttest"], ["test", ""]])
def test_a_phase_that_may_be_the_test_is_refused_until_stated(odd):
    path = write_trials([["training", "test"], odd])
    with pytest.raises(ObjdimsError, match=f"phase is '{odd[-1]}'.*--test-phase"):
        read_trials(path)
    assert len(read_trials(path, Stated(test_phase=("test", *odd)))) == 1 + len(odd)


def test_two_likely_columns_of_trials_need_a_flag():
    Path("trials.csv").write_text("rater,participant,dimension,item,choice\n1,a,V1,cup,0\n")
    with pytest.raises(ObjdimsError, match=r"'rater' or 'participant'.*--rater-column"):
        read_trials(Path("trials.csv"))
    trials = read_trials(Path("trials.csv"), Stated(rater_column="participant", missing=("0",)))
    assert trials.to_numpy().tolist() == [["a", "V1", "cup", 0.0]]


def test_an_unknown_response_is_named():
    Path("trials.csv").write_text("subject,dimension,object,response\n1,V1,cup,1\n1,V1,cup,2\n")
    with pytest.raises(ObjdimsError, match="line 3: the response '2'"):
        read_trials(Path("trials.csv"))


def test_trials_feed_the_test_of_new_objects_and_the_figures():
    data, layer = synthetic(50, 2, n_dimensions=1)
    features, objects, values = layer["main"], data.ratings.objects, data.ratings.values[:, 0]
    pd.Series(values[:30], objects[:30], name="D1").to_csv("ratings.csv", index_label="object")
    bins = pd.Series(values).rank(pct=True) * 10
    simulate(objects, bins, 5.5, 0.4).rename(columns={"chose_a": "response"}).to_csv(
        "trials.csv", index=False
    )
    results = api.run(
        features=write_features("old/net", features.images[:60], features.values[:60]),
        ratings="ratings.csv",
        test_sets={
            "new": {
                "features": write_features("new/net", features.images[60:], features.values[60:]),
                "trials": "trials.csv",
            }
        },
        training=[],
        synthetic=True,
        out="out",
        track=False,
        **QUICK,
    )
    row = results["scores"].query("test_set == 'new' and readout == 'ridge'").iloc[0]
    assert row["r2"] > 0.3 and row["p"] <= 0.05
    assert results["behaviour_objects"]["bin"].isna().sum() == 20
    assert results.provenance["inputs"]["notes"] == []
    assert "were permuted against fixed predictions" in results.report.read_text()
    assert {"behaviour-curves.pdf", "behaviour-objects.png"} <= {
        path.name for path in results.figures.iterdir()
    }


def test_equal_ratings_share_a_decile_whatever_the_objects_are_called():
    objects = tuple(map(object_name, range(20)))
    ratings = Ratings(objects, ("D1",), np.repeat([1.0, 2, 3, 4], 5)[:, None])
    table = analyse_trials(simulate(objects, range(20), 10, 0.2), ratings, 20, 0)
    assert table["behaviour_objects"]["bin"].tolist() == np.repeat([2, 4, 7, 9], 5).tolist()


def test_trials_take_the_spelling_of_the_ratings():
    objects = tuple(map(object_name, range(20)))
    ratings = Ratings(objects, ("D1",), np.arange(20.0)[:, None])
    clean = simulate(objects, range(20), 10, 0.2)
    typed, second_file = clean.copy(), clean["subject"] > "s5"
    typed.loc[second_file, "dimension"] = "d1"
    typed.loc[second_file, "object"] = typed["object"].str.upper() + ".png"
    expected = analyse_trials(clean, ratings, 20, 0)
    for name, table in analyse_trials(in_rated_spelling(typed, ratings), ratings, 20, 0).items():
        pd.testing.assert_frame_equal(table, expected[name])


def test_check_names_misspelt_objects_and_dimensions_of_the_trials():
    options = write_study() | {"trials": "trials.csv"}
    header = "subject,dimension,object,response\n1,D1,OBJaaa,A\n"
    Path("trials.csv").write_text(header)
    assert not [line for line in api.check(**options) if "no decile" in line]
    Path("trials.csv").write_text(header + "1,D1,objaabx,B\n")
    assert "no decile: 'objaabx' (nearest: objaab" in api.check(**options)[-1]
    Path("trials.csv").write_text(header + "1,D11,objaab,B\n")
    with pytest.raises(ObjdimsError, match=r"lack: 'D11' \(nearest: D1"):
        api.check(**options)
