"""RDMs from responses, time courses, searchlights and reweighting, against literal versions."""

from itertools import combinations, permutations
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
import rsatoolbox
from rsatoolbox.data.noise import cov_from_residuals, prec_from_unbalanced
from scipy.linalg import sqrtm
from scipy.spatial.distance import pdist, squareform
from scipy.special import polygamma
from scipy.stats import pearsonr, spearmanr
from sklearn.linear_model import Ridge

import recording_simulations as simulations
from objdims import api
from objdims.stats import objects, reweighting
from objdims.stats.distances import Distances
from objdims.stats.inference import corrected_p
from objdims.stats.many_rdms import largest_relabelled, onsets
from objdims.stats.rdm import standardised
from recordings import AFFINE, design, noisy, write_category_model, write_nifti
from support import QUICK, SHARED, analyse, logged_runs, need, objdims, write_features

METHODS = {"shrinkage": "shrinkage_diag", "diagonal": "diag"}


@pytest.fixture
def recorded():
    need((SHARED / "testdata/fmri-slice").is_dir(), "the recordings are not beside the checkout")
    return SHARED / "testdata"


def estimate_precision(cells, noise):
    """From (runs, conditions, targets): shrunk log variances, and rsatoolbox's correlations."""
    run_count, condition_count, target_count = cells.shape
    residuals = cells - cells.mean(0) - cells.mean(1, keepdims=True) + cells.mean((0, 1))
    residuals = residuals.reshape(-1, target_count)
    freedom = (run_count - 1) * (condition_count - 1)
    logs = np.log((residuals**2).sum(0) / freedom)
    weight = min(1, polygamma(1, freedom / 2) / logs.var(ddof=1))
    deviations = np.exp((logs - weight * (logs - logs.mean())) / 2)
    covariance = cov_from_residuals(residuals, freedom, METHODS[noise])
    scales = deviations / np.sqrt(np.diag(covariance))
    return np.linalg.inv(covariance * np.outer(scales, scales))


def compute_literal_crossnobis(values, trials, noise):
    """Cross each pair of complete runs with the precision of other runs."""
    run_count = trials["run"].nunique()
    order = np.lexsort((trials["condition"], trials["run"]))
    cells = values[order].reshape(run_count, -1, values.shape[1])
    groups = np.arange(run_count) * 3 // run_count
    first, second = np.triu_indices(cells.shape[1], 1)
    differences = cells[:, first] - cells[:, second]
    products = []
    for m, n in combinations(range(run_count), 2):
        noise_runs = ~np.isin(range(run_count), [m, n])
        if run_count >= 6:
            is_same_group = groups[m] == groups[n]
            noise_runs = groups == (groups[m] - 1 if is_same_group else -groups[m] - groups[n]) % 3
        precision = estimate_precision(cells[noise_runs], noise)
        products.append(np.vecdot(differences[m] @ precision, differences[n]))
    return np.mean(products, axis=0) / values.shape[1]


def compute_reference_rdm(values, trials, distance, noise):
    if distance == "crossnobis" and noise != "none":
        return compute_literal_crossnobis(values, trials, noise)
    labels = {name: trials[name].to_numpy() for name in ("condition", "run")}
    data = rsatoolbox.data.Dataset(values, obs_descriptors=labels)
    precision = (
        prec_from_unbalanced(data, "condition", method=METHODS[noise]) if noise in METHODS else None
    )
    if precision is not None and distance == "correlation":
        spread = np.diag(np.linalg.inv(precision)) ** 0.5
        root = sqrtm(precision * np.outer(spread, spread)).real
        data = rsatoolbox.data.Dataset(values / spread @ root, obs_descriptors=labels)
    method = "mahalanobis" if distance == "euclidean" and precision is not None else distance
    how = {"noise": precision, "cv_descriptor": "run"}
    return rsatoolbox.rdm.calc_rdm(data, method, "condition", **how).dissimilarities[0]


@pytest.mark.parametrize("n_targets", [5, 60])
@pytest.mark.parametrize("noise", ["none", "diagonal", "shrinkage"])
@pytest.mark.parametrize("distance", ["crossnobis", "correlation", "euclidean"])
def test_every_distance_equals_its_reference(distance, noise, n_targets):
    trials = design().sample(frac=1, random_state=0)
    mixing = np.eye(n_targets) + 0.3 * np.random.default_rng(1).normal(size=(n_targets,) * 2)
    values = noisy(trials, n_targets) @ mixing + 100
    found = api.rdm(responses=values, conditions=trials, distance=distance, noise=noise)
    np.testing.assert_allclose(
        found.iloc[0], compute_reference_rdm(values, trials, distance, noise), atol=1e-8
    )


@pytest.mark.parametrize("noise", ["none", "shrinkage"])
def test_crossnobis_of_real_voxels_equals_its_reference(recorded, noise):
    responses, mask, trials = (
        recorded / "fmri-slice" / name for name in ("responses.nii.gz", "mask.nii.gz", "trials.csv")
    )
    flags = "--responses", responses, "--conditions", trials, "--mask", mask
    objdims("rdm", *flags, *("--noise", noise) * (noise == "none"), "--out", "rdm.csv")
    square = pd.read_csv("rdm.csv", index_col=0)
    values = nibabel.load(responses).get_fdata()[nibabel.load(mask).get_fdata() > 0].T
    expected = compute_reference_rdm(values, pd.read_csv(trials), "crossnobis", noise)
    np.testing.assert_allclose(squareform(square), expected, atol=1e-8)
    if noise == "none":
        assert square.loc["bottle", ["cat", "house"]].round(4).tolist() == [0.0269, 0.1536]


def test_crossnobis_is_the_mean_over_pairs_of_runs_and_unbiased_where_runs_lack_conditions():
    runs, conditions = np.divmod(np.arange(20), 5)
    values = np.random.default_rng(0).normal(size=(20, 50, 2000)) + 30
    cells = values[..., 0].reshape(4, 5, -1)
    expected = [
        np.mean([(m[a] - m[b]) @ (n[a] - n[b]) / 50 for m, n in permutations(cells, 2)])
        for a, b in combinations(range(5), 2)
    ]
    whole = Distances(conditions, runs, "crossnobis", "none").over_time(values)
    np.testing.assert_allclose(whole[0], expected)
    kept = np.delete(np.arange(20), [0, 6, 11, 19])
    values[conditions == 1] += 1
    found = Distances(conditions[kept], runs[kept], "crossnobis", "none").over_time(values[kept])
    np.testing.assert_allclose(found.mean(0), pdist(np.eye(5)[:, 1:2]), atol=0.02)


def test_each_subject_region_and_bin_gets_its_own_rdm_and_the_stack_reads_back():
    trials = pd.concat([design().assign(subject=name) for name in ("s2", "s10")])
    trials.loc[(trials["subject"] == "s10") & (trials["condition"] == "objaaa"), "condition"] = ""
    values = {"early": noisy(design(9, 8), 6, 3), "late": noisy(design(9, 8), 7, 3, seed=1)}
    table = api.rdm(responses=values, conditions=trials, times="-0.1,0.05", out="all.npz")
    assert len(table) == 12 and table.index.names == ["region", "subject", "time"]
    own = design().query("condition != 'objaaa'")
    expected = compute_reference_rdm(
        values["late"][36 + own.index, :, 2], own, "crossnobis", "shrinkage"
    )
    np.testing.assert_allclose(table.loc["late", "s10", 0.0], expected)
    np.testing.assert_allclose(squareform(np.load("all.npz")["rdms"][-1]), expected)
    still = api.rdm(responses={"it": values["late"][..., 0]}, conditions=trials, out="it.npz")
    assert still.isna().sum(axis=1).tolist() == [0, 8]
    write_category_model(sorted(set(design()["condition"])))
    given = {"model_rdms": "kind.csv", **QUICK}
    stored = analyse("stored", rdms="it.npz", rdm_kind="dissimilarity", **given)
    direct = api.run(
        out="direct",
        track=False,
        responses={"it": values["late"][..., 0]},
        conditions=trials,
        **given,
    )
    # Only the responses show how much noise the trials share, which enters the p-values.
    scores = [
        results["brain"].drop(columns=["p", "p_fwe", "p_study"]) for results in (stored, direct)
    ]
    pd.testing.assert_frame_equal(*scores)


@pytest.mark.parametrize(
    ("noise", "time", "peak"), [("none", 0.17, 0.49), ("shrinkage", 0.15, 0.46)]
)
def test_the_time_course_of_it(recorded, noise, time, peak):
    folder = recorded / "it-over-time"
    names = sorted(set(pd.read_csv(folder / "trials.csv")["condition"]))
    shown = np.array([name.split("_")[0] for name in names])
    model = {"object": pd.DataFrame(1 * (shown[:, None] != shown), names, names)}
    files = {"responses": folder / "responses.npz", "conditions": folder / "trials.csv"}
    results = api.run(**files, model_rdms=model, noise=noise, out="out")
    course, (when,) = results["timecourse"].set_index("time"), results["latencies"].itertuples()
    assert course["p_fwe"][:0.1].min() > 0.05 and course["r"][:0.1].abs().max() < 0.2
    assert (when.onset, when.peak, round(when.peak_r, 2)) == (0.11, time, peak)
    assert 0 < when.onset_low <= 0.11 <= when.onset_high and when.peak_low < time < when.peak_high
    assert noise != "none" or round(course["r"][0.11], 2) == 0.32
    assert "like a neuron" not in results.report.read_text("utf-8")  # No network, so no units.
    client, (run,) = logged_runs()
    history = client.get_metric_history(run.info.run_id, "timecourse/responses/r")
    assert {own.step: own.value for own in history}[round(time * 1000)] == when.peak_r


def test_the_largest_shuffled_r_equals_a_literal_loop():
    random = np.random.default_rng(0)
    models, data = random.integers(0, 3, (2, 28)) * 1.0, random.normal(size=(5, 28))
    orders = objects.permutations(8, 20, 0)
    found = largest_relabelled(*(standardised(own, "spearman") for own in (models, data)), orders)
    moved = [[squareform(squareform(m)[np.ix_(o, o)]) for m in models] for o in orders]
    expected = [max(spearmanr(m, row)[0] for m in own for row in data) for own in moved]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert corrected_p(np.array([max(expected), 2, -1]), found).tolist() == [2 / 21, 1 / 21, 1]


def test_the_test_over_time_fires_on_noise_at_its_nominal_rate():
    fired = list(map(simulations.over_time_fires, range(400)))
    assert 0.025 <= np.mean(fired) <= 0.075


def test_the_interval_of_the_peak_covers_it_and_onsets_do_not_come_early():
    signal = 0.8 * np.clip(1 - np.abs(np.arange(20) - 12) / 6, 0, 1)
    found = np.array([simulations.time_course(seed, signal)[1] for seed in range(100)])
    assert np.mean((found[:, 4] <= 12) & (found[:, 5] >= 12)) >= 0.9
    assert np.mean(found[:, 0] <= 6) <= 0.06
    above = np.array([[1, 0, 1, 1, 0], [1, 1, 1, 1, 1], [1, 0, 0, 0, 1], [1, 0, 0, 0, 0]], bool)
    assert onsets(above, 3).tolist() == [2, 0, 4, 5]


@pytest.mark.parametrize("distance", ["crossnobis", "correlation"])
def test_a_searchlight_equals_one_rdm_for_each_sphere(distance):
    trials, inside = design(), np.random.default_rng(0).random((4, 3, 3)) < 0.8
    volumes = np.moveaxis(noisy(trials, *inside.shape), 0, -1).astype(np.float32)
    files = {"responses": write_nifti("bold.nii", volumes), "mask": write_nifti("mask.nii", inside)}
    api.rdm(**files, conditions=trials, searchlight=4, distance=distance, out="spheres.nii.gz")
    found, voxels = nibabel.load("spheres.nii.gz").get_fdata(), np.argwhere(inside)
    assert np.isnan(found[~inside]).all()
    for centre in voxels[::3]:
        near = voxels[np.linalg.norm((voxels - centre) * [2, 2, 3], axis=1) <= 4]
        noise = "shrinkage" if distance == "crossnobis" else "none"
        expected = compute_reference_rdm(volumes[*near.T].T.astype(float), trials, distance, noise)
        np.testing.assert_allclose(found[*centre], expected, atol=1e-5)


def test_a_searchlight_finds_where_subjects_follow_a_model():
    trials = design(12)
    kinds = write_category_model(sorted(set(trials["condition"])))
    for seed in (1, 2):
        volumes = np.moveaxis(noisy(trials, 8, 6, 2, seed=seed, signal=0), 0, -1)
        volumes[:2, :2] += np.random.default_rng(seed).normal(size=(2, 2, 2, 3))[
            ..., np.tile(kinds, 4)
        ]
        volumes[7, seed] = 0
        write_nifti(f"sub-0{seed}/betas.nii.gz", volumes)
    files = sorted(Path().glob("sub-*/betas.nii.gz"))
    options = {"conditions": trials, "model_rdms": "kind.csv", "searchlight": 3.7, **QUICK}
    results = api.run(responses=files, out="out", **options)
    (row,) = results["searchlight"].itertuples()
    r, p = (nibabel.load(f"out/maps/searchlight-kind-betas-{n}.nii.gz") for n in ("r", "p_fwe"))
    assert (p.get_fdata()[:2, :2] <= 0.05).all() and not (p.get_fdata()[4:] <= 0.05).any()
    peak = np.linalg.solve(AFFINE, [row.x, row.y, row.z, 1]).round().astype(int)[:3]
    assert r.get_fdata()[*peak] == pytest.approx(row.r, abs=1e-4) and row.n_spheres == 92
    each = [api.rdm(responses=own, conditions=trials, searchlight=3.7) for own in files]
    model, name = pdist(np.eye(3)[kinds]), "_".join(map(str, peak))
    by_subject = [spearmanr(own.loc["betas", name], model)[0] for own in each]
    assert row.r == pytest.approx(np.mean(by_subject), abs=1e-4)
    assert results["brain_subjects"]["subject"].tolist() == ["sub-01", "sub-02"]
    assert (results.figures / "searchlight-kind-betas-r.png").exists()
    assert logged_runs()[1][0].data.metrics["searchlight_r"] == row.r


def test_the_searchlights_test_fires_on_noise_at_its_nominal_rate():
    assert 0.025 <= np.mean(list(map(simulations.searchlight_fires, range(400)))) <= 0.075


def literal_reweighting(features, rdm, folds):
    units = (features - features.mean(0)) / features.std(0)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    first, second = np.triu_indices(len(units), 1)
    products, scores = units[first] * units[second], []

    def score(fold, left_out, penalty):
        train = ~np.isin(folds[first], left_out) & ~np.isin(folds[second], left_out)
        test = (folds[first] == fold) & (folds[second] == fold)
        model = Ridge(penalty * products[train].var(0).sum()).fit(products[train], rdm[train])
        return pearsonr(model.predict(products[test]), rdm[test])[0]

    for fold in range(5):
        inner = [
            sum(score(other, [fold, other], penalty) for other in ((fold + 1) % 5, (fold - 1) % 5))
            for penalty in reweighting.RELATIVE_PENALTIES
        ]
        scores.append(score(fold, [fold], reweighting.RELATIVE_PENALTIES[np.argmax(inner)]))
    return scores


@pytest.mark.parametrize("n_units", [12, 300], ids=["on units", "on pairs"])
def test_reweighting_equals_ridge_on_the_table_of_pairs(n_units):
    random = np.random.default_rng(0)
    features = random.normal(size=(30, 6)) @ random.normal(size=(6, n_units))
    features += random.normal(size=features.shape)
    rdms = pdist(features[:, :3]) + random.normal(size=(2, 435))
    folds = random.permutation(30) % 5
    found = reweighting.Reweighting(features).held_out(folds, rdms.astype(np.float32))
    expected = [literal_reweighting(features, own, folds) for own in rdms]
    np.testing.assert_allclose(found.T, expected, atol=1e-3)


@pytest.mark.parametrize("share_empty", [0, 0.3])
def test_reweighting_an_unrelated_rdm_scores_zero_and_fires_at_the_nominal_rate(share_empty):
    rows = [simulations.unrelated_reweighting(seed, share_empty) for seed in range(200)]
    r, _, p = np.transpose(rows)
    assert abs(r.mean()) < 0.04 and 0.015 <= (p <= 0.05).mean() <= 0.085


def test_reweighting_finds_the_units_that_matter_in_brains_and_judgements():
    random, names = np.random.default_rng(0), [f"{n}.png" for n in range(40)]
    write_features("net", names, features := random.normal(size=(40, 30)))
    square = pd.DataFrame(features[:, :3] @ features[:, :3].T, names, names)
    options = {"features": "net", "rdms": {"it": 20 - square}, "similarity": square, **QUICK}
    options |= {"n_dimensions": 1, "track": False}
    results = api.run(out="out", **options)
    table = results["reweighted"]
    assert table["region"].tolist() == ["it", "similarity"] and (table["p"] == 0.01).all()
    assert table["r"].min() > 0.9 and table["plain_r"].max() < 0.5
    assert "reweighted" not in api.run(out="out", reweight=False, **options).tables
