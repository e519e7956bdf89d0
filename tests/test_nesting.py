"""Objects, runs, drift and subjects: the maths against literal versions, and the verdicts."""

from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.linear_model import Ridge

import design_simulations as simulations
from objdims import ObjdimsError, api
from objdims.analyses.shared.claims import decide_verdicts
from objdims.core.folds import Fold
from objdims.core.nesting import Nesting
from objdims.report import prose
from objdims.stats.backend import NUMPY
from objdims.stats.components import decompose
from objdims.stats.distances import Distances
from objdims.stats.encoding import TargetRidge
from objdims.stats.fold_nuisance import FoldNuisance
from objdims.stats.group_test import compute_group_p
from objdims.stats.rdm_nuisance import remove_invariant_part
from objdims.stats.resampling import draw_permutations
from objdims.stats.ridge import RELATIVE_PENALTIES
from objdims.stats.runs import RunDesign
from recordings import design, noisy, write_category_model
from support import QUICK, analysed, object_name, write_features


@pytest.mark.parametrize("seed", range(10))
def test_permutations_keep_objects_whole_and_conditions_in_their_blocks(seed):
    random = np.random.default_rng(seed)
    objects = random.permutation(np.repeat(np.arange(12), random.integers(1, 4, 12)))
    nesting = Nesting(objects, random.integers(0, 2, len(objects)))
    orders = draw_permutations(nesting, 50, seed)
    assert (np.sort(orders) == np.arange(len(objects))).all()
    assert (nesting.blocks[orders] == nesting.blocks).all()
    for order in orders:
        assert len(set(zip(objects, objects[order], strict=True))) == 12
    np.testing.assert_array_equal(orders[:10], draw_permutations(nesting, 10, seed))


def test_the_invariant_part_is_the_mean_over_permutations():
    nesting = Nesting(np.arange(12) // 2, np.arange(12) // 6)
    model = np.random.default_rng(0).normal(size=66)
    orders = draw_permutations(nesting, 5000, 0)
    permuted = [squareform(squareform(model)[np.ix_(order, order)]) for order in orders]
    actual = model - remove_invariant_part(nesting, model[None])[0]
    np.testing.assert_allclose(actual, np.mean(permuted, axis=0), atol=0.06)


def test_condition_means_equal_least_squares_with_runs():
    random = np.random.default_rng(0)
    conditions = np.tile(np.arange(15), 3)
    runs = random.integers(0, 4, 45)
    values = random.normal(size=(45, 3))
    regressors = np.hstack([np.eye(15)[conditions], np.eye(4)[runs]])
    expected = np.linalg.lstsq(regressors, values)[0][:15]
    actual = RunDesign(conditions, runs).compute_means(values)
    np.testing.assert_allclose(actual - actual.mean(0), expected - expected.mean(0), atol=1e-9)


def test_an_anchor_does_not_join_separate_runs():
    conditions = np.array([0, 1, 2, 6, 3, 4, 5, 6])
    assert RunDesign(conditions, np.repeat([0, 1], 4)).blocks.tolist() == [0, 0, 0, 1, 1, 1, 2]


@pytest.mark.parametrize("distance", ["crossnobis", "euclidean"])
def test_incomplete_runs_give_the_true_distances_whatever_their_offsets(distance):
    random = np.random.default_rng(0)
    runs, conditions = np.divmod(np.delete(np.arange(48), [0, 3, 17, 20, 33, 38, 46]), 12)
    patterns = random.normal(size=(12, 20))
    values = patterns[conditions] + 5 * random.normal(size=(4, 20))[runs]
    actual = Distances(conditions, runs, distance, "none").over_time(values[..., None])[0]
    np.testing.assert_allclose(actual, pdist(patterns, "sqeuclidean") / 20, rtol=1e-3)


@pytest.mark.parametrize("run_count", [4, 5, 6, 9])
def test_crossnobis_of_autocorrelated_noise_is_zero_within_and_between_blocks(run_count):
    runs, conditions = np.divmod(np.arange(run_count * 16), 16)
    noise = np.random.default_rng(0).normal(size=(len(runs) + 1, 60, 300))
    rdms = Distances(conditions, runs, "crossnobis", "shrinkage").over_time(noise[1:] + noise[:-1])
    is_adjacent = pdist(np.arange(16)[:, None]) == 1
    for estimates in (rdms[:, is_adjacent].mean(1), rdms[:, ~is_adjacent].mean(1)):
        assert abs(estimates.mean()) < 4 * estimates.std() / np.sqrt(len(estimates))


def test_crossnobis_crosses_every_pair_of_runs_once():
    """With one target that has equal noise in all groups of runs, whitening only scales it."""
    runs, conditions = np.divmod(np.arange(30), 5)
    random = np.random.default_rng(0)
    noise = random.normal(size=5)
    cells = random.normal(size=5) + np.outer([1, -1, 1, -1, -1, 1], noise)
    actual = Distances(conditions, runs, "crossnobis", "diagonal").over_time(
        cells.reshape(30, 1, 1)
    )
    expected = [
        np.mean([(m[a] - m[b]) * (n[a] - n[b]) for m, n in permutations(cells, 2)])
        for a, b in combinations(range(5), 2)
    ]
    np.testing.assert_allclose(actual[0], np.array(expected) / (2 * noise.var(ddof=1)))


def test_leaving_one_out_with_nuisance_equals_refitting():
    random = np.random.default_rng(0)
    regressors = np.eye(3)[np.arange(24) % 3]
    nuisance = FoldNuisance.fit(regressors, Fold(np.arange(24), np.empty(0, int)))
    features, _ = nuisance.adjust_features(random.normal(size=(24, 40)))
    target = random.normal(size=24)
    target -= nuisance.basis @ (nuisance.basis.T @ target)
    components = decompose(features, [features[:0]])
    inputs = np.hstack([components.train, 1e4 * regressors])  # The large columns go unpenalised.
    errors = np.zeros(6)
    for (index, penalty), row in product(enumerate(RELATIVE_PENALTIES[:6]), range(24)):
        train = np.arange(24) != row
        model = Ridge(penalty * components.variances.sum() / 24, fit_intercept=False, solver="svd")
        prediction = model.fit(inputs[train], target[train]).predict(inputs[[row]])[0]
        errors[index] += (prediction - target[row]) ** 2
    ridge = TargetRidge(components, np.arange(24), NUMPY, nuisance.basis)
    products = target[None] @ (components.train / ridge.lengths)
    actual = [ridge._left_out(i, target[None].copy(), products.copy())[0] for i in range(6)]
    np.testing.assert_allclose(actual, errors, rtol=1e-3)


def test_sign_flips_are_exact_for_few_subjects_and_calibrated_over_regions():
    names = list("abcdefgh")
    assert compute_group_p([np.ones((5, 1))], [names[:5]], 99, 0)[0] == 1 / 32
    assert np.isnan(compute_group_p([np.ones((1, 1))], [names[:1]], 99, 0)[0])
    random = np.random.default_rng(0)

    def find_smallest_p(shift):
        scores = random.normal(size=(2, 8, 5)) + random.normal(size=(8, 1)) + shift
        return np.min(compute_group_p(list(scores), [names, names], 99, 0))

    assert 0.03 <= np.mean([find_smallest_p(0) <= 0.05 for _ in range(1000)]) <= 0.07
    assert np.mean([find_smallest_p(1.5) <= 0.05 for _ in range(100)]) > 0.8


def test_a_general_claim_needs_both_tests():
    rows = [
        (0.2, 0.01, 0.01, True, True, "above chance"),
        (0.2, 0.01, 0.30, True, True, "not consistent over subjects"),
        (0.2, 0.01, 0.06, False, True, "above chance in these subjects"),
        (0.2, 0.30, 0.01, True, True, "not above chance"),
        (-0.2, 0.01, 0.01, True, True, "not above chance"),
        (0.2, 0.01, 0.01, True, False, "not tested"),
    ]
    *arguments, expected = zip(*rows, strict=True)
    assert decide_verdicts(*arguments).tolist() == list(expected)


@pytest.mark.parametrize("scenario", simulations.SCENARIOS)
def test_nested_designs_seldom_give_false_claims_and_find_large_effects(scenario):
    """benchmarks/design_errors.py measures the rates. This catches a gross failure."""
    false_claims = pd.DataFrame([simulations.simulate_claims(scenario, seed) for seed in range(8)])
    assert false_claims.sum().max() <= 2
    assert all(simulations.simulate_claims(scenario, 0, effect_scale=6).values())


@pytest.mark.parametrize("source", ["directories", "numbers", "manifest", "column"])
def test_ratings_per_image_keep_their_objects(source):
    random = np.random.default_rng(0)
    objects = [object_name(index // 4) for index in range(80)]
    stems = [object_name(100 + index) for index in range(80)]
    if source == "numbers":
        stems = [f"{name}_{index % 4}" for index, name in enumerate(objects)]
    images = [f"{stem}.png" for stem in stems]
    sheet = pd.DataFrame({"image": images, "size": random.normal(size=20).repeat(4)})
    sheet["size"] += random.normal(0, 0.1, 80)
    if source == "directories":
        images = [f"{name}/{image}" for name, image in zip(objects, images, strict=True)]
    values = random.normal(size=(20, 50)).repeat(4, 0) + 0.3 * random.normal(size=(80, 50))
    write_features("net", images, values)
    if source == "manifest":
        pd.DataFrame({"image": images, "object": objects}).to_csv("net/manifest.csv", index=False)
    if source == "column":
        sheet["object"] = objects
    sheet.sample(frac=1, random_state=0).to_csv("ratings.csv", index=False)
    sheet.assign(size=random.normal(size=80)).to_csv("covariates.csv", index=False)
    options = {"features": "net", "ratings": "ratings.csv", "covariates": "covariates.csv"}
    results = api.run(out="out", track=False, **options, **QUICK)
    assert results["ranking"]["r2"].item() < 0.3
    assert results["dimensions"]["n_objects"].item() == 20
    expected = sheet["size"].groupby(np.array(objects)).mean()
    np.testing.assert_allclose(results["predictions"]["rating"], expected, atol=1e-5)
    assert "tested over 20" in results.report.read_text("utf-8")


def test_a_model_that_only_separates_runs_is_refused():
    trials = design(12, 2)
    kinds = write_category_model(sorted(set(trials["condition"])))
    trials["run"] = np.tile(kinds, 2)
    with pytest.raises(ObjdimsError, match="confounded with the runs"):
        api.check(responses=noisy(trials, 10), conditions=trials, model_rdms="kind.csv")
    rdm = api.rdm(responses=noisy(trials, 10), conditions=trials).iloc[0]
    np.testing.assert_array_equal(rdm.isna(), pdist(kinds[:, None]) > 0)


def test_a_subject_with_one_run_leaves_the_other_distances_alone():
    subjects = [
        design(9, count).assign(subject=name) for name, count in zip("abc", (6, 6, 1), strict=True)
    ]
    trials = pd.concat(subjects)
    values = noisy(trials, 10)
    expected = api.rdm(responses=values[:108], conditions=trials[:108])
    pd.testing.assert_frame_equal(api.rdm(responses=values, conditions=trials), expected)


def write_rdms(slopes, model, region):
    """Write each subject's RDM, which follows `model` (pairs,) by their slope."""
    random = np.random.default_rng(len(region))
    names = [object_name(index) for index in range(30)]
    Path(region).mkdir()
    for index, slope in enumerate(slopes, 1):
        values = 10 + slope * model / model.std() + random.normal(size=len(model))
        pd.DataFrame(squareform(values), names, names).to_csv(f"{region}/sub-{index:02}.csv")
    return region


@pytest.mark.parametrize(
    ("slopes", "verdict", "words"),
    [
        ([0.5] * 6, "above chance", "it is most like net (spearman"),
        ([0.5] * 4, "above chance in these subjects", "most like net in these 4 subjects"),
        ([1.5, -0.5] * 3, "not consistent over subjects", "and not over subjects"),
    ],
)
def test_sentences_tables_and_headline_scores_give_one_verdict(slopes, verdict, words):
    features = np.random.default_rng(0).normal(size=(30, 8))
    write_features("net", [f"{object_name(index)}.png" for index in range(30)], features)
    model = pdist(features, "correlation")
    regions = [write_rdms(slopes, model, "it"), write_rdms([0] * len(slopes), model, "early")]
    material = analysed(features="net", rdms=regions, rdm_kind="dissimilarity", **QUICK)
    row = material.tables["brain"].iloc[0]
    sentence = prose.findings(material)[0]
    assert row["verdict"] == verdict and row["p_study"] >= row["p_fwe"]
    assert words in sentence and f"corrected p = {row['p_study']:.3g}" in sentence
    scores = material.tables["overview"].set_index("score")
    for score in ("brain_r", "reweighted_r"):
        assert scores.loc[score, "above_chance"] == verdict.startswith("above")
        assert scores.loc[score, "out_of"] == 2


def test_a_dimension_without_reliability_is_not_predicted():
    random = np.random.default_rng(0)
    names = [object_name(index) for index in range(40)]
    features = random.normal(size=(40, 3))
    write_features("net", [f"{name}.png" for name in names], features)
    disagreement = 3 * random.normal(size=40)
    ratings = [
        pd.DataFrame(
            {"object": names, "rater": rater, "size": features[:, 0] + sign * disagreement}
        )
        for rater, sign in (("first", 1), ("second", -1))
    ]
    pd.concat(ratings).to_csv("ratings.csv", index=False)
    material = analysed(features="net", ratings="ratings.csv", **QUICK)
    row = material.tables["headline"].iloc[0]
    assert row["r2"] > 0.9 and row["verdict"] == "not predicted"
    assert not material.tables["scores"]["predicted"].any()
    assert "The raters do not agree on size" in " ".join(prose.findings(material))
