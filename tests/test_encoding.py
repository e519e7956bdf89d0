"""Encoding models against literal loops, and from files to predictions."""

import tracemalloc
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from networks import DEVICES, seeded, timm_transform
from objdims import ObjdimsError, api
from objdims.analyses import all_tables
from objdims.analyses.encoding import targets
from objdims.analyses.encoding.summary import is_reliable
from objdims.core.windows import WINDOWS, window_weights
from objdims.io.features import read_network
from objdims.networks.gpu_arrays import torch_backend
from objdims.stats.backend import NUMPY
from objdims.stats.components import decompose
from objdims.stats.encoding import TargetRidge, ceilings
from objdims.stats.objects import group_means
from objdims.stats.ridge import RELATIVE_PENALTIES
from objdims.stats.runs import RunDesign
from recording_simulations import difference_fires
from recordings import AFFINE, encode, write_nifti, write_recorded_study
from support import QUICK, analyse, logged_runs, objdims, write_features, write_images


def problem(n_images, n_units, n_targets, seed=0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(n_images, 5)) @ random.normal(size=(5, n_units))
    features += random.normal(size=features.shape)
    signal = features @ random.normal(size=(n_units, n_targets))
    noise = random.normal(size=signal.shape) * np.geomspace(0.1, 3, n_targets)
    return features, signal / signal.std(0) + noise + 5


def literal_fit(features, responses, owners):
    """For each penalty: the leave-one-object-out error, and a function that predicts."""
    mean, spread = features.mean(0), features.std(0)
    scores, errors, models = (features - mean) / spread, [], []
    for penalty in RELATIVE_PENALTIES * features.shape[1]:
        left_out = np.empty_like(responses)
        for held in (owners == owner for owner in np.unique(owners)):
            centre, level = scores[~held].mean(0), responses[~held].mean(0)
            own = scores[~held] - centre
            weights = np.linalg.solve(own.T @ own + penalty * np.eye(len(mean)), own.T)
            left_out[held] = (scores[held] - centre) @ weights @ responses[~held] + level
        errors.append(((left_out - responses) ** 2).sum(0))
        model = Ridge(penalty).fit(scores, responses)
        models.append(lambda new, model=model: model.predict((new - mean) / spread))
    return np.array(errors), models


@pytest.mark.parametrize("n_units", [8, 50])
@pytest.mark.parametrize("sizes", [[1] * 40, [3, 1, 4, 2] * 4], ids=["images", "objects"])
def test_layer_and_penalty_are_chosen_as_a_literal_nested_loop_does(n_units, sizes):
    owners = np.arange(len(sizes)).repeat(sizes)
    first, responses = problem(40, n_units, 9)
    layers = first, first + 2 * np.random.default_rng(1).normal(size=first.shape)
    fitted, split = encode(layers, responses, owners)
    expected = np.empty((3, *responses.shape))
    for fold in split.folds:
        assert not set(owners[fold.train]) & set(owners[fold.test])
        fits = [
            literal_fit(x[fold.train], responses[fold.train], owners[fold.train]) for x in layers
        ]
        errors = np.array([own for own, _ in fits])
        every = np.array(
            [[m(x[fold.test]) for m in ms] for x, (_, ms) in zip(layers, fits, strict=True)]
        )
        for target in range(9):
            each = every[[0, 1], errors[..., target].argmin(1), :, target]
            expected[:, fold.test, target] = [*each, each[errors[..., target].min(1).argmin()]]
    found = 1 - fitted.held_out.errors.sum(2) / fitted.held_out.totals.sum(1)
    r2 = [r2_score(responses, own, multioutput="raw_values") for own in expected]
    np.testing.assert_allclose(found, r2, atol=2e-4)
    r = [
        np.corrcoef(one, other)[0, 1] for one, other in zip(expected[2].T, responses.T, strict=True)
    ]
    np.testing.assert_allclose(fitted.held_out.r, r, atol=2e-4)


@pytest.mark.parametrize("n_units", [20, 300])
def test_walking_down_the_error_finds_the_best_penalty_of_nearly_every_target(n_units, monkeypatch):
    features, responses = problem(210, n_units, 2000)
    components, centred = decompose(features, [features[:0]]), (responses - responses.mean(0)).T
    walked = TargetRidge(components, np.arange(210), NUMPY).tune(centred)
    monkeypatch.setattr("objdims.stats.encoding._FEW_IMAGES", 210)
    best = TargetRidge(components, np.arange(210), NUMPY).tune(centred)
    assert (walked.penalty == best.penalty).mean() > 0.995
    assert (walked.error / best.error).max() < 1.01


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("n_exemplars", [1, 2])
def test_torch_gives_numpys_encoding(device, n_exemplars):
    features, responses = problem(280, 20, 30)
    responses[3, 0] = np.nan
    owners, backend = np.arange(280) // n_exemplars, torch_backend(torch.device(device))
    ours, theirs = (encode([features], responses, owners, own)[0] for own in (NUMPY, backend))
    np.testing.assert_allclose(theirs.r2, ours.r2, atol=1e-4)
    np.testing.assert_allclose(theirs.fields[0].weights, ours.fields[0].weights, atol=1e-4)


def test_noise_scores_about_zero_however_many_windows_and_layers_compete():
    random = np.random.default_rng(0)
    layers = [(random.normal(size=(80, 4)), random.normal(size=(80, len(WINDOWS), 4)))] * 2
    fitted, _ = encode(layers, random.normal(size=(80, 300)))
    assert -0.2 < np.median(fitted.r2) < 0 and (fitted.r2 > 0.1).mean() < 0.01


def test_held_out_responses_do_not_reach_their_own_prediction():
    features, responses = problem(40, 10, 5)
    before, split = encode([features], responses)
    moved = responses.copy()
    moved[split.folds[0].test] += 100
    after, _ = encode([features], moved)
    # Shifting them by c leaves errors e + c, whose squares a second shift lets us check.
    moved[split.folds[0].test] -= 200
    mirrored, _ = encode([features], moved)
    own = np.arange(split.n_parts) % len(split.folds) == 0

    def squares(fit, values):
        return fit.held_out.errors[0][:, own].sum(1) * values.var(0)

    raised = responses + 100 * np.isin(np.arange(40), split.folds[0].test)[:, None]
    both = (squares(after, raised) + squares(mirrored, moved)) / 2 - 100**2 * 10
    np.testing.assert_allclose(both, squares(before, responses), atol=0.1)


def test_each_target_finds_its_layer_and_window():
    random, places = np.random.default_rng(0), [3, 12, 30]
    layers = [
        (random.normal(size=(90, 3)), random.normal(size=(90, len(WINDOWS), 3))) for _ in "ab"
    ]
    sources = [layers[number % 2][1][:, place] for number, place in enumerate(places)]
    responses = np.column_stack([own.sum(1) for own in sources]) + 0.3 * random.normal(size=(90, 3))
    fitted, _ = encode(layers, responses)
    assert fitted.held_out.view[:, :2].tolist() == [[0, 3], [1, 12], [0, 30]]
    assert fitted.r2.min() > 0.9


def test_chunks_and_gaps_leave_other_targets_as_they_were(monkeypatch):
    features, responses = problem(60, 10, 8)
    whole = encode([features], responses)[0].r2
    responses[:25, 1] = responses[:2, 2] = responses[:45, 3] = np.nan
    responses[:, 4] = 7
    monkeypatch.setattr(targets, "_VALUES_PER_CHUNK", 100)
    monkeypatch.setattr("objdims.core.recordings._VALUES_PER_BLOCK", 180)
    found = encode([features], responses)[0].r2
    np.testing.assert_allclose(found[[0, 5, 6, 7]], whole[[0, 5, 6, 7]], atol=1e-4)
    assert np.isnan(found[[3, 4]]).all() and np.abs(found - whole)[[1, 2]].max() < 0.1


@pytest.mark.parametrize("n_layers", [1, 2])
def test_many_targets_side_by_side_equal_few(n_layers):
    features, responses = problem(40, 10, 8)
    layers = [features[:, :2], features][-n_layers:]
    few, many = (encode(layers, np.tile(responses, count))[0] for count in (1, 2100))
    np.testing.assert_allclose(many.r2, np.tile(few.r2, 2100), atol=1e-4)
    np.testing.assert_array_equal(many.held_out.view, np.tile(few.held_out.view, (2100, 1)))


def test_memory_does_not_grow_with_the_responses(monkeypatch):
    monkeypatch.setattr(targets, "_VALUES_PER_CHUNK", 200_000)
    monkeypatch.setattr("objdims.core.recordings._VALUES_PER_BLOCK", 100_000)
    features, responses = problem(2000, 3, 2000)
    tracemalloc.start()
    encode([features], responses, n_folds=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < responses.nbytes / 3


def test_the_true_model_reaches_its_ceiling():
    random = np.random.default_rng(0)
    conditions = np.arange(500).repeat(random.integers(1, 6, 500))
    truth = random.normal(size=(500, 40))
    values = truth[conditions] + 1.5 * random.normal(size=(len(conditions), 40))
    values[random.random(values.shape) < 0.05] = np.nan
    means = group_means(values, conditions)
    r2 = 1 - np.nanmean((means - truth) ** 2, 0) / np.nanvar(means, 0)
    assert np.mean(r2 / ceilings(values, RunDesign(conditions, None), means)) == pytest.approx(
        1, abs=0.03
    )


@pytest.mark.parametrize("is_balanced", [True, False])
def test_run_offsets_count_as_neither_signal_nor_noise(is_balanced):
    random, (runs, conditions) = np.random.default_rng(0), np.divmod(np.arange(900), 300)
    runs = runs if is_balanced else random.integers(0, 6, 900)
    truth = random.normal(size=(300, 40))
    values = truth[conditions] + random.normal(size=(900, 40)) + 2.0 * runs[:, None]
    design = RunDesign(conditions, runs)
    means = design.compute_means(values)
    r2 = 1 - (means - truth).var(0) / means.var(0)
    assert ceilings(values, design, means).mean() == pytest.approx(r2.mean(), abs=0.015)
    assert r2.mean() == pytest.approx(0.75, abs=0.015)


def test_the_ceiling_follows_its_formula_and_noise_is_seldom_reliable():
    values, conditions = np.random.default_rng(0).normal(size=(80, 2000)), np.arange(80) // 2
    repeats = values.reshape(40, 2, -1)
    expected = 1 - (repeats.var(1, ddof=1) / 2).mean(0) / repeats.mean(1).var(0, ddof=1)
    np.testing.assert_allclose(
        ceilings(values, RunDesign(conditions, None), repeats.mean(1)), expected
    )
    assert is_reliable(expected, 40).mean() < 0.01


@pytest.mark.parametrize("strength", [0.25, 1])
def test_equally_good_networks_are_seldom_told_apart(strength):
    assert np.mean([difference_fires(seed, strength) for seed in range(100)]) <= 0.08


def test_windows_are_gaussians_where_they_say():
    weights = window_weights(30, 50).reshape(-1, 30, 50)
    np.testing.assert_allclose(weights.sum((1, 2)), 1)
    for own, (x, y, _) in zip(weights, WINDOWS, strict=True):
        down, across = np.unravel_index(own.argmax(), own.shape)
        assert abs((across + 0.5) / 50 - x) < 0.021 and abs((down + 0.5) / 30 - y) < 0.034


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "layer"), [("test_resnet", "layer2"), ("test_vit", "blocks.1")])
def test_extracted_windows_equal_weighted_means_of_the_layer(name, layer, device):
    model, images = seeded(lambda: timm.create_model(name)), write_images("in", ["a.png", "b.png"])
    options = {"checkpoint": "weights.safetensors", "fit": "crop", "device": device, "out": "out"}
    api.extract(images, f"timm:{name}@{layer},pooled", windows=True, **options)
    (spatial, pooled), outputs = read_network(Path("out")), []
    model.get_submodule(layer).register_forward_hook(lambda *call: outputs.append(call[2].detach()))
    model(torch.stack([timm_transform(model)(Image.open(images / n)) for n in spatial.images]))
    places = outputs[0][:, 1:] if name == "test_vit" else outputs[0].flatten(2).mT
    side = round(places.shape[1] ** 0.5)
    np.testing.assert_allclose(
        spatial.windows, window_weights(side, side) @ places.numpy(), atol=1e-4
    )
    assert pooled.windows is None
    api.extract(images, f"timm:{name}@{layer},pooled", **options)
    assert read_network(Path("out"))[0].windows is None


def test_a_study_ranks_networks_and_logs_them():
    options = write_recorded_study() | {"combine": "good+poor"}
    results = api.run(out="out", **options)
    summary = results["encoding_summary"].query("layer == 'chosen'").set_index("network")
    assert summary["low"]["good"] > 0.5 and summary["high"]["poor"] < 0.1
    assert summary["explained"]["good"] == pytest.approx(1, abs=0.08)
    assert summary["median_r2"]["good+poor"] == pytest.approx(
        summary["median_r2"]["good"], abs=0.03
    )
    pairs = results["encoding_differences"].query("network == 'good' and other == 'poor'")
    assert pairs["verdict"].tolist() == ["better"] * 2
    assert len(results["encoding"]) == 36 and "time" not in results["encoding"]
    assert results["brain"].set_index("network")["p"]["good"] == 0.01
    assert "good" in results.report.read_text() and (results.figures / "ceilings-it.pdf").exists()
    client, runs = logged_runs()
    (run,) = (own for own in runs if own.data.params["network"] == "good")
    assert run.data.metrics["encoding_r2"] == summary["median_r2"]["good"]
    assert {"reweighted_r", "encoding_summary/it/chosen/explained"} <= set(run.data.metrics)
    assert [own.path for own in client.list_artifacts(run.info.run_id, "encoders")] == [
        "encoders/good.npz"
    ]


def test_covariates_take_what_they_explain():
    options = write_recorded_study() | {"distance": "none", "covariates": "sizes.csv"}
    names = [name.removesuffix(".png") for name in Path("good/file_names.txt").read_text().split()]
    values = pd.DataFrame(np.load("good/features.npy"), names, list("abcdef")).rename_axis("object")
    shares = []
    for columns in ("a", "abcdef"):
        values[list(columns)].to_csv("sizes.csv")
        shares.append(analyse(columns, **options)["encoding_partition"].set_index("network"))
    assert shares[0]["low"]["good"] > 0.3 and abs(shares[1]["unique_r2"]["good"]) < 0.01
    assert shares[0]["low"]["poor"] <= 0
    values.iloc[2:].to_csv("sizes.csv")
    with pytest.raises(ObjdimsError, match="--drop-unrated"):
        api.check(**options)
    assert analyse(**options, drop_unrated=True)["encoding"]["unique_r2"].notna().all()


def test_conditions_may_be_objects_with_several_images():
    options = write_recorded_study() | {"features": "exemplars", "distance": "none"}
    plain = analyse("plain", **options | {"features": "good"})["encoding"]
    names, values = Path("good/file_names.txt").read_text().split(), np.load("good/features.npy")
    images = [f"{name[:-4]}/{number}.png" for number in (1, 2) for name in names]
    spread = np.random.default_rng(1).normal(size=values.shape)
    write_features("exemplars", images, np.vstack([values + spread, values - spread]))
    trials = pd.read_csv("trials.csv")
    trials.assign(image=trials["image"].str[:-4]).to_csv("trials.csv", index=False)
    np.testing.assert_allclose(
        analyse(**options, training=[])["encoding"]["r2"], plain["r2"], atol=1e-4
    )


def test_subjects_times_and_regions_each_get_their_rows():
    options = write_recorded_study(n_targets=3) | {"responses": ["eeg.npz"], "features": "good"}
    trials, evoked = pd.read_csv("trials.csv"), np.load("it.npy")
    values = np.stack([np.random.default_rng(1).normal(size=evoked.shape), evoked], axis=2)
    both = np.vstack([values, values[: len(values) // 3 + 50]])
    np.savez("eeg.npz", responses=both, times=[-0.1, 0.1], ch_names=["Cz", "=Oz", "Pz"])
    subjects = [
        trials.assign(subject="ann"),
        trials.assign(subject="bo")[: len(both) - len(values)],
    ]
    pd.concat(subjects).to_csv("trials.csv", index=False)
    results = api.run(out="out", track=False, **options)
    table = results["encoding"].set_index(["target", "time"])["r2"]
    assert len(table) == 12 and table["bo/=Oz", 0.1] > 0.3 > 0.1 > table["ann/Cz", -0.1]
    assert results["encoding_summary"]["n_targets"].tolist() == [6, 6]
    early, late = results["encoding_timecourse"]["median_r2"]
    assert early < 0.1 < 0.4 < late and results["latencies"]["onset"].tolist() == [0.1]
    for name in ("encoding", "encoding_summary", "encoding_timecourse", "timecourse", "latencies"):
        declared = all_tables()[name]
        assert set(results[name]) == set(declared.columns) - {"unique_r2"}
        assert not results[name].duplicated(list(declared.keys)).any()
    assert "ann/=Oz@0.1" in api.predict("out", "good")


def test_maps_lie_on_the_grid_of_the_responses():
    options = write_recorded_study(n_targets=1) | {"responses": "bold.nii.gz", "mask": "atlas.nii"}
    volumes, atlas = np.random.default_rng(1).normal(size=(4, 5, 3, 180)), np.zeros((4, 5, 3))
    volumes[3, 1, 2] = np.load("it.npy")[:, 0]
    volumes[0, 0, 0], atlas[:2], atlas[3] = 0, 7, 2
    write_nifti("bold.nii.gz", volumes), write_nifti("atlas.nii", atlas)
    results = api.run(out="out", track=False, **options | {"features": "good"})
    image = nibabel.load("out/maps/encoding-good-bold-r2.nii.gz")
    r2, table = image.get_fdata(), results["encoding"].set_index("target")
    np.testing.assert_array_equal(image.affine, AFFINE)
    assert np.unravel_index(np.nanargmax(r2), r2.shape) == (3, 1, 2)
    assert np.isnan(r2[2]).all() and np.isnan(r2).sum() == 16
    assert table["region"]["3_1_2"] == "bold-2" and set(table["region"]) == {"bold-2", "bold-7"}
    np.testing.assert_allclose(
        [r2[*map(int, n.split("_"))] for n in table.index], table["r2"], atol=1e-4
    )
    assert (results.figures / "encoding-good-bold-r2.png").exists()
    assert api.predict("out", "good", region="bold-2").shape == (60, 1 + 15 + 3)


@pytest.mark.parametrize("n_targets", [3, 90])
def test_predictions_equal_a_plain_ridge_fit(n_targets):
    features, responses = problem(30, 40, n_targets)
    names = [f"{number}.png" for number in range(35)]
    (
        write_features("net", names[:30], features),
        write_features("new/net", names[30:], features[:5] * 0.9),
    )
    options = {"features": "net", "conditions": names[:30], "distance": "none", **QUICK}
    api.run(responses=responses, out="out", track=False, **options)
    errors, models = literal_fit(features, responses, np.arange(30))
    expected = np.array([own(features[:5] * 0.9) for own in models])[
        errors.argmin(0), :, range(n_targets)
    ]
    for run in ("out", "out/encoders/net.npz"):
        found = api.predict(run, "new/net").set_index("image").loc[names[30:]].iloc[:, :n_targets]
        assert np.isclose(found, expected.T, atol=1e-3).mean() > 0.97


def test_new_images_are_predicted_through_the_fitted_windows():
    seeded(lambda: timm.create_model("test_resnet"))
    names = [f"{chr(97 + n // 26)}{chr(97 + n % 26)}.png" for n in range(70)]
    write_images("images", names[:60]), write_images("new", names[60:], first_seed=60)
    pixels = np.array(
        [Image.open(own) for own in sorted(Path().glob("*/??.png"), key=lambda p: p.name)]
    )
    truth = np.column_stack(
        [pixels[:, :12, :10, 0].mean((1, 2)), pixels[:, -12:, -10:, 2].mean((1, 2))]
    )
    pd.DataFrame(truth[:60], columns=["top", "bottom"]).assign(image=names[:60]).to_csv("v1.csv")
    network = "--network", "timm:test_resnet@conv1,layer1", "--checkpoint", "weights.safetensors"
    recorded = "--responses", "v1.csv", "--conditions", "v1.csv", "--distance", "none"
    objdims("run", "--images", "images", *network, *recorded, "--n-folds", 3, "--out", "out")
    table = pd.read_csv("out/encoding.csv", index_col="target")
    assert (
        table.loc["top", ["window_x", "window_y"]].max() < 0.4 < 0.6 < table["window_x"]["bottom"]
    )
    assert {"fields-v1.png", "encoding-depth-v1.png"} < {
        p.name for p in Path("out/figures").iterdir()
    }
    objdims("predict", "out", "new", "--out", "new.csv")
    predicted = pd.read_csv("new.csv")[["top", "bottom"]]
    assert r2_score(truth[60:], predicted) > 0.6
    objdims("extract", "new", *network, "--out", "plain")
    assert "--windows" in objdims("predict", "out", "plain", "--out", "new.csv", ok=False)
