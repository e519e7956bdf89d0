"""The tables of a whole study, and what is made of them, against plain calculations."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr, spearmanr, ttest_1samp
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import literal
from objdims import api
from objdims.analyses import all_analyses
from objdims.analyses.analysis import Output
from objdims.analyses.brain.comparison import ModelRdm, compare_with_regions
from objdims.analyses.geometry.measures import geometry_tables, measure_geometry
from objdims.analyses.pcr.fitting import analyse_pcr
from objdims.analyses.pcr.unique import unique_variance
from objdims.analyses.ridge import glance
from objdims.analyses.ridge.ranking import Parts, rank_networks
from objdims.analyses.shared.design import RatedSet, designs
from objdims.analyses.shared.scores import verdicts
from objdims.analyses.shared.transfer import Representation
from objdims.core.features import Features
from objdims.core.rdms import Rdms
from objdims.core.table import where
from objdims.io.readouts import read_readout
from objdims.io.tables import read_table
from objdims.runner.results import _write_tables
from objdims.stats.inference import by_objects
from objdims.stats.objects import resample_counts
from support import (
    analysed,
    make_job,
    quick,
    synthetic,
    write_full_study,
    write_images,
    write_study,
)

CLOSE = {"atol": 2e-4}
DATA = synthetic()[0]
OBJECTS, EXEMPLARS = DATA.stimuli.object_index, DATA.stimuli.exemplar_index


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("full"))
        patch.setenv("OBJDIMS_CACHE", "cache")
        options = write_full_study() | {"n_components": 12, "k": 3}
        return folder, make_job(**options), analysed(**options)


@pytest.fixture
def tables(study):
    return study[2].tables


@pytest.fixture
def late(study):
    """The last listed layer of the network `deep`."""
    return np.load(study[0] / "deep/late/features.npy")


def test_selected_components_and_their_overlap(study, tables, late):
    y, chosen = study[2].ratings("main").to_numpy()[OBJECTS, 0], []
    for exemplar in range(4):
        train = exemplar != EXEMPLARS
        scores, _ = literal.component_scores(late[train], late[~train], 12)
        chosen.append(set(np.arange(1, 13)[literal.selected(scores, y[train], 3)]))
    own = {"network": "deep", "layer": "late", "dimension": "D1"}
    found = where(tables["components"], **own).set_index("component")["frequency"].to_dict()
    assert found == (pd.Series([n for fold in chosen for n in fold]).value_counts() / 4).to_dict()
    overlaps = [len(one & other) for one, other in combinations(chosen, 2)]
    assert where(tables["overlap"], **own, other_dimension="D1")["median_overlap"][0] == np.median(
        overlaps
    )


def test_two_folds_overlap_in_what_they_share():
    data, layer = synthetic(n_exemplars=2, n_dimensions=8)
    tables = analyse_pcr(data, "net", layer, quick(k=5, n_permutations=0))
    in_both = tables["components"].groupby("dimension")["frequency"].agg(lambda own: sum(own == 1))
    overlap = tables["overlap"].query("dimension == other_dimension")["median_overlap"]
    assert overlap.tolist() == in_both.tolist() != [5] * 8


def test_objects_along_the_components(tables, late):
    scores = make_pipeline(StandardScaler(), PCA(2, svd_solver="full")).fit_transform(late)
    rows = where(tables["component_objects"], network="deep", layer="late", component=2)
    assert tuple(rows["object"]) == DATA.stimuli.objects
    assert abs(pearsonr(rows["score"], scores[:, 1].reshape(20, 4).mean(1))[0]) > 0.9999


def test_nested_selection_is_a_vote_of_inner_folds(study, tables, late):
    r2 = []
    for y in study[2].ratings("main").to_numpy()[OBJECTS].T:
        for exemplar in range(4):
            train = exemplar != EXEMPLARS
            scores, test = literal.component_scores(late[train], late[~train], 12)
            inner = [EXEMPLARS[train] != own for own in np.unique(EXEMPLARS[train])]
            ranks = np.array([literal.ranks(scores[rows], y[train][rows]) for rows in inner])
            kept = sorted(range(12), key=lambda c: (-(ranks[:, c] < 3).sum(), ranks[:, c].mean()))[
                :3
            ]
            r2.append(
                LinearRegression().fit(scores[:, kept], y[train]).score(test[:, kept], y[~train])
            )
    own = {"network": "deep", "layer": "late", "k": 3}
    found = where(tables["nested"], **own)["r2"]
    np.testing.assert_allclose(found, np.reshape(r2, (3, 4)).mean(1), **CLOSE)
    assert not found.equals(where(tables["scores"], **own, split="exemplar")["r2"])


def test_chance_is_adjusted_as_the_score_is(tables):
    rows = where(tables["scores"], readout="pcr", k=3)
    for adjusted, plain in (("adj_r2", "r2"), ("chance_adj_r2", "chance_r2")):
        np.testing.assert_allclose(rows[adjusted], 1 - (1 - rows[plain]) * 19 / 16, **CLOSE)


def test_beating_a_negative_chance_is_not_a_prediction():
    said = verdicts(pd.Series([-0.01, 0.01, 0.5]), pd.Series([0.01, 0.05, 0.06]), 99)
    assert said.tolist() == ["not predicted", "predicted", "not predicted"]


def test_another_image_set_shows_only_held_out_objects_under_the_object_split():
    more = replace(DATA, test_sets={"more": RatedSet(DATA.stimuli)})
    by_exemplar, by_object = designs(more, 4, 0)
    assert all(len(rows) == 80 for rows in by_exemplar.tests[1].rows)
    for fold, rows in zip(by_object.folds, by_object.tests[1].rows, strict=True):
        assert rows.tolist() == fold.test.tolist()


def test_unique_variance_takes_last_layers_and_leaves_images_to_spare(tables):
    assert set(where(tables["unique"], network="deep")["layer"]) == {"late"}
    data, layer = synthetic(n_exemplars=1)  # 15 training images.
    noise = {"main": replace(layer["main"], values=np.random.default_rng(0).random((20, 30)))}
    table = unique_variance(data, {"a": layer, "b": noise}, quick(k=6, k_grid=(7, 8)))
    assert set(table["k"]) == {6}
    assert table["sem"].max() < 0.5  # Samples lie between 0 and 1, once they are floored.


def test_predictions_and_intervals_are_in_the_ratings_units(study, tables):
    ratings = study[2].ratings("main").to_numpy()
    rows = where(tables["predictions"], network="net")
    np.testing.assert_allclose(rows["rating"], ratings.ravel(), rtol=1e-6)
    errors = (rows["prediction"] - rows["rating"]) / np.tile(ratings.std(0), 20)
    np.testing.assert_allclose(rows["error_in_sd"], errors, **CLOSE)
    intervals = where(tables["intervals"], network="net")
    widths = read_readout(study[0] / "analysed/readouts/net.npz").half_width
    np.testing.assert_allclose(intervals["half_width"], widths, rtol=1e-6)
    assert intervals["coverage"].between(0.75, 1).all()


def test_differences_between_networks_are_corrected_for_their_number():
    scores = np.random.default_rng(0).normal([[[0.3]], [[0.2]], [[0]]], 0.1, (3, 2, 10))
    plain = by_objects((scores[0] - scores[2])[..., None], 10, 1)
    named = zip("abc", scores[..., None], strict=True)
    ranked = rank_networks({name: Parts(own, own) for name, own in named})
    row = where(ranked["differences"], network="a", other="c")
    assert row["p_corrected"][0] == pytest.approx(3 * plain.p[0]) and row["low"][0] < plain.low[0]


def test_the_ceiling_of_a_dimension_is_cronbachs_alpha(study, tables):
    first, second = pd.read_csv(study[0] / "ratings.csv")["D1"].to_numpy().reshape(2, -1)
    alpha = 2 * (1 - (first.var() + second.var()) / (first + second).var())
    assert tables["dimensions"]["ceiling_r2"][0] == pytest.approx(alpha, abs=1e-4)


def test_each_subjects_similarity_to_each_layer(study, tables, late):
    model = np.mean([pdist(late[own == EXEMPLARS], "correlation") for own in range(4)], axis=0)
    expected = [spearmanr(model, subject)[0] for subject in np.load(study[0] / "it.npy")]
    wanted = {"network": "deep", "layer": "late", "training": "frozen", "measure": "spearman"}
    np.testing.assert_allclose(where(tables["brain_subjects"], **wanted)["r"], expected, **CLOSE)


def test_brain_intervals_resample_subjects_and_p_is_corrected_over_models():
    random = np.random.default_rng(0)
    values = random.random((8, 435))
    models = [ModelRdm((str(n), "x", "frozen"), own) for n, own in enumerate(values)]
    # One subject is the first model, and the others are noise.
    subjects = np.vstack([values[0], random.random((3, 435))])
    rdms = Rdms("it", tuple("abcd"), tuple(map(str, range(30))), subjects)
    table = compare_with_regions([(rdms, models)], "pearson", quick(n_bootstrap=400))["brain"]
    assert (resample_counts(4, 400, 0, stream=1)[:, 0] == 0).mean() > 0.1
    assert table["low"][0] < 0.05 and table["high"][0] > 0.5
    assert (table["p_fwe"][1:] > table["p"][1:]).sum() >= 6


def test_geometry_and_the_head_take_the_last_layer(study, tables, late):
    rows = where(tables["geometry"], network="deep").set_index("training")
    assert set(rows["layer"]) == {"late"}
    head = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8, max_iter=1000))
    right = [
        head.fit(late[train], OBJECTS[train]).score(late[~train], OBJECTS[~train])
        for train in (own != EXEMPLARS for own in range(4))
    ]
    assert rows["validation_accuracy"]["head"] == pytest.approx(np.mean(right), abs=1e-4)
    assert rows["validation_sd"]["head"] == pytest.approx(np.std(right, ddof=1), abs=1e-4)
    shown = study[2].tables["overview"].query("network == 'deep' and score == 'identification'")
    assert list(shown["value"]) == [rows["identification"]["frozen"]]


def test_objects_in_the_geometry(tables, late):
    own = {"network": "deep", "training": "frozen"}
    objects, row = (
        where(tables["geometry_objects"], **own),
        where(tables["geometry"], **own).iloc[0],
    )
    rates = objects["identification"]
    assert objects["mds_1"].std() > objects["mds_2"].std()
    well = min(rates > rates.median(), rates >= rates.median(), key=lambda s: abs(s.mean() - 0.5))
    for name, half in (("well", well), ("badly", ~well)):
        rdms = [pdist(late[each == EXEMPLARS][half], "correlation") for each in range(4)]
        expected = np.mean([pearsonr(*pair)[0] for pair in combinations(rdms, 2)])
        assert row[f"similarity_{name}_identified"] == pytest.approx(expected, abs=1e-4)


def test_identification_is_tested_over_objects_and_corrected_for_the_rows(late):
    level = Representation("net", "frozen", Features("x", DATA.stimuli.images, late))
    geometry = measure_geometry(DATA.stimuli, level, quick())
    p = ttest_1samp(geometry.hit_rates, 1 / 20, alternative="greater").pvalue
    found = geometry_tables([geometry] * 3, {})["geometry"]["identification_p"]
    np.testing.assert_allclose(found, 3 * p)


def test_figures_and_examples_get_the_right_rows(study, tables):
    ridge, pcr = all_analyses()["ridge"], all_analyses()["pcr"]
    plots = {plot.name: plot.draw.args for own in (ridge, pcr) for plot in own.figures(study[2])}
    for network, rows in tables["headline"].groupby("network"):
        (drawn,) = plots[f"objects-{network}"][0].values()
        assert drawn["r2"].tolist() == rows["r2"].tolist()
        assert drawn["predicted"].tolist() == (rows["verdict"] == "predicted").tolist()
    best, second, _ = tables["ranking"]["network"]
    sides = [set(rows["network"] + rows["split"]) for rows in plots[f"unique-object-{second}"]]
    assert sides == [{f"{best}object"}, {f"{second}object"}]
    blocks = list(glance.section(study[2]))[-4:]
    assert [own.split()[0] for own in blocks[::2]] == ["Best", "Worst"]
    good, bad = ([float(text.split()[1]) for text in own.captions.values()] for own in blocks[1::2])
    assert good == sorted(good) and max(good) < min(bad) and bad == sorted(bad, reverse=True)


def test_a_new_column_of_text_stays_text():
    table = pd.DataFrame({"network": "a", "target": ["007", "=1"], "r2": 0.5})
    text = _write_tables(Path(), [Output({"ranking": table})])
    assert read_table(Path("ranking.csv"), text["ranking"]).equals(table)


def test_respelt_trials_give_the_same_tables():
    options = write_study() | {"trials": "trials.csv", "training": []}
    Path("trials.csv").write_text("subject,dimension,object,response\n1,d1,OBJaaa.png,A\n")
    row = analysed(**options).tables["behaviour_objects"].iloc[0]
    assert (row["dimension"], row["object"]) == ("D1", "objaaa") and row["bin"] > 0


def test_figures_show_a_changed_image_and_say_when_data_are_synthetic():
    write_images("images", [f"{name}.png" for name in "abcd"])

    def gallery(**options):
        api.run(images="images", networks="pixels", out="out", track=False, **options)
        return Path("out/figures/images-main.png").read_bytes()

    first = gallery()
    assert gallery(synthetic=True) != first == gallery()
    write_images("images", ["a.png"], first_seed=9)
    assert gallery() != first
