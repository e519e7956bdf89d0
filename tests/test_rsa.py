from itertools import combinations

import numpy as np
import pytest
import rsatoolbox
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr, spearmanr, ttest_rel
from sklearn.linear_model import LogisticRegression

import literal
from objdims import ObjdimsError
from objdims.analyses.brain.comparison import ModelRdm, compare_with_regions, model_rdm
from objdims.analyses.geometry.measures import QUANTITIES, geometry_tables, measure_geometry
from objdims.analyses.shared.transfer import Representation, train_head
from objdims.config.networks import Network
from objdims.core.features import Features
from objdims.core.rdms import Rdms
from objdims.inputs.derived import derive_dimensions
from objdims.io.matlab import read_matlab
from objdims.stats import backend, rdm, rdm_bootstrap
from objdims.stats.calibration import reliability
from objdims.stats.objects import permutations
from objdims.stats.rdm_permutation import relabelled
from objdims.stats.scaling import nonmetric_scaling
from objdims.stats.softmax import fit_softmax
from rdm_samples import read_rdms
from support import quick, synthetic

ORACLE = {"pearson": "corr", "spearman": "spearman", "tau_a": "tau-a", "cosine": "cosine"}
measures = pytest.mark.parametrize("measure", ORACLE)


def random_rdms(count, seed=0, n_conditions=12):
    """All but the last are rounded, so that they hold ties."""
    shared = pdist(np.random.default_rng(99).normal(size=(n_conditions, 3)))
    values = shared + np.random.default_rng(seed).random((count, len(shared))) * 3
    values[:-1] = values[:-1].round(1)
    return values


def oracle(values):
    return rsatoolbox.rdm.RDMs(values)


@measures
def test_comparisons_and_ceilings_equal_rsatoolbox(measure):
    models, data = random_rdms(3), random_rdms(4, 1)
    expected = rsatoolbox.rdm.compare(oracle(models), oracle(data), ORACLE[measure])
    np.testing.assert_allclose(rdm.compare(models, data, measure), expected, atol=1e-12)
    data += np.random.default_rng(0).random(data.shape) / 100
    ceiling = rsatoolbox.inference.boot_noise_ceiling(oracle(data), ORACLE[measure])
    assert rdm.noise_ceiling(data, measure) == pytest.approx(ceiling, abs=1e-9)


@measures
@pytest.mark.parametrize("block", [200_000, 1])
def test_the_bootstrap_equals_rsatoolbox_on_the_same_resamples(measure, block, monkeypatch):
    monkeypatch.setattr(backend, "_VALUES_PER_BLOCK", block)
    models, data = random_rdms(3), random_rdms(4, 1)
    draws = np.random.default_rng(0).integers(12, size=(5, 12))
    expected = [
        rsatoolbox.rdm.compare(
            *(oracle(own).subsample_pattern("index", draw) for own in (models, data)),
            ORACLE[measure],
        )
        for draw in draws
    ]
    counts = np.array([np.bincount(draw, minlength=12) for draw in draws], dtype=float)
    np.testing.assert_allclose(
        rdm_bootstrap.resampled(models, data, measure, counts), expected, atol=1e-10
    )


@measures
@pytest.mark.parametrize("n_missing", [0, 5, 59])
def test_relabelling_equals_shuffling_the_matrix(measure, n_missing):
    models, data, orders = random_rdms(2), random_rdms(3, 1), permutations(12, 40, 0)
    data[1, :n_missing] = np.nan
    models = np.vstack([models, np.ones(66), np.arange(66) == 0])  # Flat, always or at times.
    shuffled = [np.array([squareform(squareform(m)[np.ix_(o, o)]) for m in models]) for o in orders]
    expected = [
        (
            rdm.compare(own, data[[0, 2]], measure).sum(1)
            + rdm.compare(own[:, n_missing:], data[[1], n_missing:], measure)[:, 0]
        )
        / 3
        for own in shuffled
    ]
    np.testing.assert_allclose(relabelled(models, data, measure, orders), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_tau_a_equals_its_definition(seed):
    random = np.random.default_rng(seed)
    models, data = (random.integers(random.choice([1, 3, 10**9]), size=(2, 28)) for _ in range(2))
    counts = random.multinomial(8, [1 / 8] * 8)
    repeats = squareform(np.outer(counts, counts), checks=False)
    first, second = (
        np.sign(drawn[:, :, None] - drawn[:, None])
        for drawn in (models.repeat(repeats, 1), data.repeat(repeats, 1))
    )
    expected = np.einsum("mij,sij->ms", first, second) / (repeats.sum() * (repeats.sum() - 1))
    found = rdm_bootstrap.resampled(models * 1.0, data * 1.0, "tau_a", counts[None] * 1.0)
    np.testing.assert_allclose(found[0], expected, atol=1e-12)


def brain_tables(models, data, **settings):
    conditions = tuple(map(str, range(len(squareform(models[0])))))
    rdms = Rdms("region", tuple(map(str, range(len(data)))), conditions, data)
    named = [
        ModelRdm((f"net{index}", "layer", "frozen"), model) for index, model in enumerate(models)
    ]
    return compare_with_regions([(rdms, named)], "spearman", quick(**settings))


def test_each_subject_is_compared_on_their_own_cells():
    models, data = random_rdms(1), random_rdms(3, 1)
    data[0, 0] = data[2, 1] = np.nan
    row = brain_tables(models, data)["brain"].iloc[0]
    assert row["r"] == pytest.approx(
        np.mean([spearmanr(models[0], own, nan_policy="omit").statistic for own in data])
    )
    assert row["low"] < row["r"] < row["high"]


def with_gaps(data, share, random):
    return np.where(random.random(data.shape) < share, data, np.nan)


@measures
def test_the_bootstrap_with_gaps_equals_resampling_each_matrix(measure):
    random = np.random.default_rng(0)
    models, data = random_rdms(2), with_gaps(random_rdms(3, 1), 0.6, random)
    draws = random.integers(12, size=(4, 12))
    counts = np.array([np.bincount(draw, minlength=12) for draw in draws], dtype=float)
    found = rdm_bootstrap.resampled(models, data, measure, counts)
    for index, subject in np.ndindex(4, 3):
        model, own = (
            oracle(values).subsample_pattern("index", draws[index]).dissimilarities
            for values in (models, data[[subject]])
        )
        kept = ~np.isnan(own[0])
        expected = rdm.compare(model[:, kept], own[:, kept], measure)[:, 0]
        np.testing.assert_allclose(found[index, :, subject], expected, atol=1e-10)


@pytest.mark.parametrize("share", [0.1, 0.4])
def test_gaps_leave_p_values_and_intervals_valid(share):
    """Some objects are far from all others, in the model as in the data, which tests of cells
    would take for a resemblance."""
    p, covered = [], []
    for seed in range(100):
        random = np.random.default_rng(seed)
        points, unrelated = random.standard_t(4, size=(2, 24, 3))
        full = np.array([pdist(points + random.normal(size=(24, 3))) for _ in range(4)])
        models, data = [pdist(unrelated), pdist(points)], with_gaps(full, share, random)
        table = brain_tables(models, data, n_permutations=99, n_bootstrap=60, seed=seed)["brain"]
        p.append(table["p"].to_numpy())
        covered.append(table["low"].iloc[0] < 0 < table["high"].iloc[0])
    false_positives, power = (np.array(p) <= 0.05).mean(0)
    assert 0.01 <= false_positives <= 0.1 and power > 0.9 and np.mean(covered) >= 0.93


@measures
@pytest.mark.parametrize("design", ["random", "halves", "near and far"])
def test_with_gaps_the_ceilings_still_enclose_the_true_model(measure, design):
    random = np.random.default_rng(0)
    truth = pdist(random.normal(size=(40, 4)))
    full = (truth + random.normal(size=(8, len(truth)))) * random.uniform(1, 5, (8, 1))
    data = with_gaps(full, 0.3 if design == "random" else 0.7, random)
    side = np.arange(len(truth)) % 2 if design == "halves" else truth < np.median(truth)
    if design != "random":
        data[:3, side == 1] = data[3:6, side == 0] = np.nan
    low, high = rdm.noise_ceiling(data, measure)
    assert 0 < low < rdm.compare(truth[None], data, measure).mean() < high < 1


def test_subjects_who_share_no_pairs_have_no_ceiling():
    data = random_rdms(2)
    data[0, ::2] = data[1, 1::2] = np.nan
    assert np.isnan(rdm.noise_ceiling(data, "spearman")).all()


def test_dimensions_from_people_who_judged_different_pairs_and_use_the_scale_differently():
    random = np.random.default_rng(0)
    points, names = random.normal(size=(30, 2)), tuple(map(str, range(30)))
    data = with_gaps(pdist(points) + 3 * random.normal(size=(10, 1)), 0.2, random)
    ratings, _ = derive_dimensions(Rdms("judged", names[:10], names, data), 2)
    assert pearsonr(pdist(ratings.values), pdist(points)).statistic > 0.98
    data[:, :29] = np.nan
    with pytest.raises(ObjdimsError, match="too few pairs with 0:"):
        derive_dimensions(Rdms("judged", names[:10], names, data), 2)


@pytest.mark.parametrize(("width", "name"), [(1, "absolute difference"), (2, "Euclidean distance")])
def test_features_too_narrow_to_correlate_are_compared_by_distance(width, name):
    stimuli = synthetic()[0].stimuli
    places = 1e5 * np.random.default_rng(0).normal(size=(20, width))
    values = places[stimuli.object_index]
    level = Representation("size", "frozen", Features("layer", stimuli.images, values))
    model = model_rdm(stimuli, level, stimuli.objects)
    np.testing.assert_allclose(model.values, pdist(places))
    geometry = measure_geometry(stimuli, level, quick())
    assert model.distance == geometry.row["distance"] == name
    assert [geometry.row[key] for key in QUANTITIES] == pytest.approx([1, 1])
    assert np.isfinite(geometry.heat_map).all()


def test_a_model_that_never_varies_resembles_nothing():
    table = brain_tables([np.ones(66), random_rdms(1)[0]], random_rdms(3, 1))["brain"]
    assert table.loc[0, ["r", "low", "high", "p"]].tolist() == [0, 0, 0, 1]


def test_the_true_model_reaches_the_noise_ceiling():
    random = np.random.default_rng(0)
    truth = pdist(random.normal(size=(30, 4)))
    row = brain_tables([truth], truth + random.normal(size=(20, len(truth))))["brain"].iloc[0]
    assert (
        row["ceiling_low"] <= row["r"] <= row["ceiling_high"]
        and row["r"] / row["ceiling_high"] > 0.93
    )


def test_unrelated_and_equally_good_models_are_rarely_significant():
    unrelated, told_apart = [], []
    for seed in range(100):
        random = np.random.default_rng(seed)
        points = random.normal(size=(20, 4))
        data = np.array([pdist(points + random.normal(size=(20, 4))) for _ in range(5)])
        unrelated.append(
            brain_tables([pdist(random.normal(size=(20, 4)))], data, seed=seed)["brain"]["p"].iloc[
                0
            ]
        )
        equal = [pdist(points + random.normal(size=(20, 4))) for _ in range(3)]
        told_apart.append(
            brain_tables(equal, data, n_bootstrap=200, seed=seed)["brain_differences"][
                "p_corrected"
            ].min()
        )
    assert 0.01 <= np.mean(np.array(unrelated) <= 0.05) <= 0.1
    assert np.mean(np.array(told_apart) <= 0.05) <= 0.05


def test_the_classic_models_of_the_92_objects(mirror, tmp_path):
    folder = mirror / "rsagroup/rsatoolbox/demos/92imageData"
    (order := tmp_path / "order.txt").write_text("\n".join(map(str, range(92))))
    (brain,) = read_rdms(folder / "92_brainRDMs.mat", order)
    assert (brain.region, brain.subjects) == ("hIT", ("BE", "KO", "SN", "TI"))
    classic = read_matlab(folder / "92_modelRDMs.mat")["Models"]
    models = np.array([squareform(matrix, checks=False) for matrix in classic["RDM"]], dtype=float)
    r = dict(
        zip(classic["name"], rdm.compare(models, brain.values, "spearman").mean(1), strict=True)
    )
    assert [r[name] for name in ("animacy", "monkeyIT", "HMAX", "V1")] == pytest.approx(
        [0.3862, 0.2963, 0.1599, 0.0265], abs=1e-3
    )
    assert rdm.noise_ceiling(brain.values, "spearman") == pytest.approx((0.3723, 0.6657), abs=1e-3)


def noisy_levels(*noises):
    data, layer = synthetic()
    random = np.random.default_rng(0)
    for index, noise in enumerate(noises):
        values = layer["main"].values + noise * random.normal(size=(80, 30))
        yield (
            data.stimuli,
            Representation(f"net{index}", "frozen", Features("layer", data.stimuli.images, values)),
        )


def test_geometry_equals_literal_loops():
    geometries, literal_values = [], []
    for stimuli, level in noisy_levels(2, 3, 5):
        sets = [level.features.values[e::4] for e in range(4)]
        hits, similarities = [], []
        for first, second in combinations(sets, 2):
            r = np.corrcoef(first, second)[:20, 20:]
            hits.append(np.mean([r.argmax(0) == np.arange(20), r.argmax(1) == np.arange(20)]))
            similarities.append(
                pearsonr(pdist(first, "correlation"), pdist(second, "correlation")).statistic
            )
        geometries.append(measure_geometry(stimuli, level, quick(n_bootstrap=500)))
        literal_values.append((hits, similarities))
        row = geometries[-1].row
        assert [row["identification"], row["rdm_similarity"]] == pytest.approx(
            [np.mean(hits), np.mean(similarities)]
        )
        assert row["identification_low"] < row["identification"] < row["identification_high"]
        assert geometries[-1].resamples["identification"].mean() == pytest.approx(
            np.mean(hits), abs=0.01
        )
        mean_rdm = np.mean([pdist(own, "correlation") for own in sets], axis=0)
        np.testing.assert_allclose(model_rdm(stimuli, level, stimuli.objects).values, mean_rdm)
    depths = {
        f"net{index}": Network(model="pixels", depth=depth)
        for index, depth in enumerate((5, 50, 9))
    }
    tables = geometry_tables(geometries, depths)
    first, paper = (
        tables["geometry_differences"].iloc[0],
        ttest_rel(literal_values[0][0], literal_values[1][0]),
    )
    assert [first["t"], first["p_t_bonferroni"]] == pytest.approx(
        [paper.statistic, min(1, 3 * paper.pvalue)]
    )
    expected = pearsonr([np.mean(hits) for hits, _ in literal_values], [5, 50, 9]).statistic
    assert tables["geometry_correlations"]["r"].iloc[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("many_outputs", "tolerance"), [(10**6, 2e-3), (0, 0.05)], ids=["float64", "float32"]
)
def test_the_head_equals_logistic_regression_on_the_other_exemplars(
    many_outputs, tolerance, monkeypatch
):
    monkeypatch.setattr("objdims.stats.softmax._MANY_OUTPUTS", many_outputs)
    stimuli, level = next(noisy_levels(2))
    values, held_out = level.features.values, stimuli.exemplar_index == 1
    train, test = literal.z_scored(values[~held_out], values[held_out])
    model = LogisticRegression(tol=1e-10, max_iter=5000).fit(train, stimuli.object_index[~held_out])
    outputs = train_head(stimuli, level.features, 4).of(np.array(stimuli.images)[held_out])
    np.testing.assert_allclose(outputs, model.decision_function(test), atol=tolerance)
    np.testing.assert_allclose(
        fit_softmax(train, stimuli.object_index[~held_out], 20)[0], model.coef_.T, atol=tolerance
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_heads_fit_finds_the_optimum_whatever_the_classes_sizes(seed):
    random = np.random.default_rng(seed)
    n_classes, n_units = random.integers(3, 12), random.choice([1, 5, 200])
    labels = np.repeat(np.arange(n_classes), random.choice([1, 2, 30], n_classes))
    values = random.choice([0, 0.3, 10]) * random.normal(size=(n_classes, n_units))[labels]
    values += random.normal(size=values.shape)
    values -= values.mean(0)
    model = LogisticRegression(solver="newton-cg", tol=1e-12).fit(values, labels)
    weights, bias = fit_softmax(values, labels, n_classes)
    expected = model.decision_function(values)
    np.testing.assert_allclose(values @ weights + bias, expected, atol=2e-3 * expected.std())
    weights, bias = fit_softmax(values, labels, n_classes + 1)  # One has no training image.
    assert np.isfinite(weights).all() and (values @ weights + bias).argmax(1).max() < n_classes


@pytest.mark.parametrize("n_missing", [0, 20])
def test_nonmetric_scaling_recovers_points_from_the_order_of_their_distances(n_missing):
    points = np.random.default_rng(0).normal(size=(30, 2)) * [3, 1]
    bent = pdist(points) ** 2
    bent[np.random.default_rng(1).choice(len(bent), n_missing, replace=False)] = np.nan
    found, stress = nonmetric_scaling(bent, 2)
    assert stress < 0.01 < nonmetric_scaling(bent, 1)[1]
    assert pearsonr(pdist(found), pdist(points)).statistic > 0.999
    assert abs(np.corrcoef(found.T)[0, 1]) < 1e-9 and found[:, 0].std() > found[:, 1].std()
    assert (found.max(0) == np.abs(found).max(0)).all()


def test_reliability_is_cronbachs_alpha_and_the_true_models_r2():
    random = np.random.default_rng(0)
    truth = random.normal(size=2000)
    answers = truth + 2 * random.normal(size=(6, 2000))
    shifted = answers + np.arange(6)[:, None]
    alpha = 6 / 5 * (1 - shifted.var(1, ddof=1).sum() / shifted.sum(0).var(ddof=1))
    assert reliability(shifted) == pytest.approx(alpha)
    answers[random.random(answers.shape) < 0.2] = np.nan
    best_r2 = 1 - np.var(np.nanmean(answers, 0) - truth) / np.var(np.nanmean(answers, 0))
    assert reliability(answers) == pytest.approx(best_r2, abs=0.04)
