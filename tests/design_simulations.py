"""Synthetic studies with nested designs, written as files and read as a user's would be.

Each scenario takes a random generator and an effect size. With an effect of 0 it writes a design
that invites a false claim. With an effect above 0 it writes the randomised form of that design,
which holds a real effect. It returns the study's options.
"""

from collections import defaultdict

import nibabel
import numpy as np
import pandas as pd

from objdims.analyses.analysis import Given, Source
from objdims.analyses.work import AFRESH
from objdims.runner.analyse import analyses_of
from objdims.runner.run import check_study
from support import make_job, object_name, write_features

GRID_SHAPE = (4, 4, 3)
TARGET_COUNT = int(np.prod(GRID_SHAPE))
TIME_COUNT = 3
CATEGORY_COUNT = 6
CATEGORIES = np.arange(36) // CATEGORY_COUNT
NAMES = [object_name(index) for index in range(len(CATEGORIES))]
SETTINGS = {"n_permutations": 99, "n_bootstrap": 20, "n_repeats": 1, "n_folds": 5, "training": []}
RSA_KEYS = ("model_rdms", "model_rdm_kind", "partial", "searchlight")
RSA_TABLES = ("brain", "partial", "reweighted", "timecourse", "searchlight")


def write_network(random, latents, names=NAMES, name="net", noise=0.5):
    """Write a network whose 12 units mix `latents` (images, factors)."""
    units = latents @ random.normal(size=(latents.shape[1], 12)) / np.sqrt(latents.shape[1])
    units = units / units.std() + noise * random.normal(size=units.shape)
    write_features(name, [f"{image}.png" for image in names], units)
    return name


def write_recordings(random, subjects, names=NAMES):
    """Write each subject's volume, epochs and sheet, and an unrelated control for `--partial`.

    A subject is a table of trials, and (trials, targets, 1 + times) responses.
    """
    responses, sheets = [], []
    for index, (trials, values) in enumerate(subjects, 1):
        subject = f"sub-{index:02}"
        volumes = values[..., 0].T.reshape(*GRID_SHAPE, -1).astype(np.float32)
        nibabel.save(nibabel.Nifti1Image(volumes, np.eye(4)), f"{subject}_volume.nii")
        np.savez(f"{subject}_epochs.npz", responses=values[..., 1:], times=np.arange(TIME_COUNT))
        images = [f"{names[condition]}.png" for condition in trials["condition"]]
        sheet = trials.drop(columns="condition").assign(image=images)
        sheet.to_csv(f"{subject}_trials.csv", index=False)
        responses += [f"{subject}_volume.nii", f"{subject}_epochs.npz"]
        sheets.append(f"{subject}_trials.csv")
    positions = random.normal(size=len(names))
    images = [f"{name}.png" for name in names]
    pd.DataFrame(np.abs(positions[:, None] - positions), images, images).to_csv("control.csv")
    files = {"responses": responses, "conditions": sheets, "model_rdms": "control.csv"}
    return files | {"model_rdm_kind": "dissimilarity", "partial": "control", "searchlight": 1.5}


def draw_noise(random, row_count):
    return random.normal(size=(row_count, TARGET_COUNT, 1 + TIME_COUNT))


def draw_autocorrelated_noise(random, row_count, correlation):
    noise = draw_noise(random, row_count)
    for row in range(1, row_count):
        noise[row] = correlation * noise[row - 1] + np.sqrt(1 - correlation**2) * noise[row]
    return noise


def draw_category_blocks(random):
    """Order the conditions in blocks of one category."""
    blocks = random.permutation(np.arange(len(NAMES)).reshape(CATEGORY_COUNT, -1))
    return random.permuted(blocks, axis=1).ravel()


def write_category_study(random, trials, noise, effect):
    """Write one subject, and a network that knows the categories."""
    signal = effect * draw_noise(random, CATEGORY_COUNT)[CATEGORIES[trials["condition"]]]
    network = write_network(random, np.eye(CATEGORY_COUNT)[CATEGORIES])
    return {"features": network} | write_recordings(random, [(trials, signal + noise)])


def make_trials(orders):
    runs = np.repeat(range(len(orders)), list(map(len, orders)))
    return pd.DataFrame({"condition": np.concatenate(orders), "run": runs})


def simulate_ratings_per_image(random, effect):
    """20 objects x 4 images. The rating is a random number for each object, plus rater noise."""
    images = [f"{object_name(index // 4)}_{index % 4 + 1:02}" for index in range(80)]
    objects = np.arange(80) // 4
    if effect:  # Each image is an object of its own.
        images = [object_name(index) for index in range(80)]
        objects = np.arange(80)
    latents = random.normal(size=(80, 8))[objects]
    ratings = effect * latents[:, 0] + random.normal(size=80)[objects] + random.normal(0, 0.2, 80)
    pd.DataFrame({"image": images, "size": ratings}).to_csv("ratings.csv", index=False)
    network = write_network(random, latents, images, noise=0.2)
    return {"features": network, "ratings": "ratings.csv", "k_grid": [1], "k": 1}


def simulate_images_in_objects(random, effect):
    """12 objects x 3 images. The brain tells objects apart by patterns that the network lacks."""
    names = [f"{object_name(index // 3)}_{index % 3 + 1:02}" for index in range(36)]
    objects = np.arange(36) // 3
    if effect:  # Each image is an object of its own.
        names = NAMES
        objects = np.arange(36)
    latents = random.normal(size=(36, 6))[objects]
    signal = 0.7 * draw_noise(random, 36)[objects]
    signal += effect * np.tensordot(latents, draw_noise(random, 6), 1) / np.sqrt(6)
    trials = make_trials([random.permutation(36) for _ in range(6)])
    values = signal[trials["condition"]] + draw_noise(random, len(trials))
    network = write_network(random, latents, names)
    return {"features": network} | write_recordings(random, [(trials, values)], names)


def simulate_category_blocks(random, effect):
    """6 complete runs with AR(1) noise of 0.3, and the categories in blocks."""
    orders = [random.permutation(36) if effect else draw_category_blocks(random) for _ in range(6)]
    noise = np.concatenate([draw_autocorrelated_noise(random, 36, 0.3) for _ in orders])
    return write_category_study(random, make_trials(orders), noise, effect)


def write_study_with_offsets(random, orders, effect):
    """The randomised form has no offsets, so that removing them can only cost power."""
    trials = make_trials(orders)
    offsets = 0 if effect else 0.5 * draw_noise(random, len(orders))[trials["run"]]
    return write_category_study(random, trials, draw_noise(random, len(trials)) + offsets, effect)


def simulate_categories_in_runs(random, effect):
    """3 runs with offsets. Each holds two categories, and all three repeats of their images."""
    conditions = random.permutation(36) if effect else np.arange(36)
    orders = [random.permutation(np.repeat(run, 3)) for run in conditions.reshape(3, -1)]
    return write_study_with_offsets(random, orders, effect)


def simulate_alternating_runs(random, effect):
    """12 runs with offsets. Half the categories are in the odd runs."""
    halves = (random.permutation(36) if effect else np.arange(36)).reshape(2, -1)
    orders = [random.permutation(halves[run % 2]) for run in range(12)]
    return write_study_with_offsets(random, orders, effect)


def simulate_anchored_runs(random, effect):
    """As `simulate_categories_in_runs`, but one image recurs in every run and so links them."""
    conditions = random.permutation(36) if effect else np.arange(36)
    runs = np.array_split(conditions[1:], 3)
    orders = [random.permutation([conditions[0], *np.repeat(run, 2)]) for run in runs]
    return write_study_with_offsets(random, orders, effect)


def simulate_drift(random, effect):
    """One run with onsets and slow drift, and the categories in blocks."""
    trials = make_trials([random.permutation(36) if effect else draw_category_blocks(random)])
    trials["onset"] = np.cumsum(random.uniform(3, 5, 36)).round(2)
    noise = draw_noise(random, 36) + 0.7 * draw_autocorrelated_noise(random, 36, 0.9)
    return write_category_study(random, trials, noise, effect)


def simulate_subject_slopes(random, effect):
    """8 subjects, whose categories are more or less distinct than chance. The mean is `effect`."""
    subjects = []
    for _ in range(8):
        slope = effect if effect else np.clip(random.normal(0, 0.25), -0.6, 0.6)
        patterns = draw_noise(random, 36)
        means = patterns.reshape(CATEGORY_COUNT, -1, *patterns.shape[1:]).mean(1)[CATEGORIES]
        patterns += (np.sqrt(1 + slope) - 1) * means
        subjects.append((pd.DataFrame({"condition": range(36)}), patterns))
    network = write_network(random, np.eye(CATEGORY_COUNT)[CATEGORIES])
    return {"features": network, "encode": False} | write_recordings(random, subjects)


def write_encoding_study(trials, responses, networks):
    names = [object_name(index) for index in range(trials["condition"].max() + 1)]
    trials.assign(condition=np.array(names)[trials["condition"]]).to_csv("trials.csv", index=False)
    for name, values in responses.items():
        np.save(name, values)
    for name, values in networks.items():
        write_features(name, [f"{image}.png" for image in names], values)
    files = {"responses": list(responses), "conditions": "trials.csv", "distance": "none"}
    return files | {"features": list(dict.fromkeys(name.split("/")[0] for name in networks))}


def simulate_repeats_in_one_run(random, effect):
    """The true model of 200 images, dealt at random to 10 runs with all their repeats."""
    latents = random.normal(size=(200, 4))
    trials = make_trials(np.repeat(random.permutation(200), 3).reshape(10, -1))
    signal = (effect or 0.35) * latents @ random.normal(size=(4, 30))
    values = signal[trials["condition"]] + random.normal(size=(600, 30))
    if not effect:
        values += random.normal(size=(10, 30))[trials["run"]]
    return write_encoding_study(trials, {"it.npy": values}, {"net": latents})


def simulate_unequal_subjects(random, effect):
    """Five subjects with 10 targets follow `net`, and one with 80 follows `rival`.

    With an effect, all six have 10 targets and follow `net`.
    """
    net, rival = random.normal(size=(2, 60, 6))
    trials = make_trials([np.arange(60)] * 3)
    responses = {}
    for subject in range(6):
        features, target_count = (net, 10) if subject or effect else (rival, 80)
        signal = (effect or 0.4) * features @ random.normal(size=(6, target_count))
        noise = random.normal(size=(180, target_count))
        responses[f"sub-{subject + 1:02}_it.npy"] = signal[trials["condition"]] + noise
    return write_encoding_study(trials, responses, {"net": net, "rival": rival})


def simulate_useless_layers(random, effect):
    """Noise, with a network of one layer and a rival of four. An effect follows the first."""
    net, *layers = random.normal(size=(5, 40, 12))
    values = effect * net @ random.normal(size=(12, 60)) + random.normal(size=(40, 60))
    networks = {"net": net} | {f"rival/layer{i}": layer for i, layer in enumerate(layers, 1)}
    options = write_encoding_study(
        pd.DataFrame({"condition": range(40)}), {"it.npy": values}, networks
    )
    ratings = 4 * effect * net[:, :3] + random.normal(size=(40, 3))
    index = pd.Index(map(object_name, range(40)), name="object")
    pd.DataFrame(ratings, index, ["size", "weight", "grip"]).to_csv("ratings.csv")
    more = {"ratings": "ratings.csv", "k_grid": [1], "k": 1, "pairs": "none", "reweight": False}
    return options | more | {"distance": "correlation", "n_bootstrap": 100}


def find_fit_claims(tables, _):
    """Return whether each analysis claims that `net` fits. Tables of 0.8.2 have no verdicts."""
    claims = {}
    for name in ("headline", *RSA_TABLES, "encoding_summary"):
        if name not in tables:
            continue
        rows = tables[name].query("network == 'net'")
        if "verdict" in rows:
            passes = rows["verdict"].fillna("").str.match("above chance|predicted")
        elif name == "encoding_summary":
            passes = rows["explained_low"].fillna(rows["low"]) > 0
        else:
            passes = (rows["p" if name == "reweighted" else "p_fwe"] <= 0.05) & (rows["r"] > 0)
        claims[name] = bool(passes.any())
    return claims


def find_ceiling_claims(tables, effect):
    """Without an effect, it is false that the true model explains under 0.8 of the ceiling."""
    if effect:
        return find_fit_claims(tables, effect)
    return {"encoding_summary": not tables["encoding_summary"]["explained_high"].iloc[-1] >= 0.8}


def find_ranking_claims(tables, effect):
    """Return whether `net` is called better with an effect, or `rival` is without one."""
    winner = "net" if effect else "rival"
    rows = tables["encoding_differences"].query("quantity == 'median_r2'")
    is_claimed = (rows["verdict"] == "better") & (rows["network"] == winner)
    return {"encoding_differences": bool(is_claimed.any())}


def find_difference_claims(tables, _):
    names = ("differences", "brain_differences", "encoding_differences")
    return {
        name: bool((tables[name]["verdict"] == "better").any()) for name in names if name in tables
    }


# Each scenario, how its claims are read, and the effects at which power is moderate: for the
# tests by permutation, and for encoding models. None stands for analyses that it does not touch.
SCENARIOS = {
    "ratings per image": (simulate_ratings_per_image, find_fit_claims, 0.45, None),
    "images in objects": (simulate_images_in_objects, find_fit_claims, 0.3, 0.9),
    "category blocks": (simulate_category_blocks, find_fit_claims, 0.14, 0.3),
    "categories in runs": (simulate_categories_in_runs, find_fit_claims, 0.18, 0.45),
    "alternating runs": (simulate_alternating_runs, find_fit_claims, 0.14, 0.3),
    "anchored runs": (simulate_anchored_runs, find_fit_claims, 0.22, 0.55),
    "drift": (simulate_drift, find_fit_claims, 0.38, 0.95),
    "repeats in one run": (simulate_repeats_in_one_run, find_ceiling_claims, None, 0.08),
    "unequal subjects": (simulate_unequal_subjects, find_ranking_claims, None, 0.16),
    "subject slopes": (simulate_subject_slopes, find_fit_claims, 0.2, None),
    "useless layers": (simulate_useless_layers, find_difference_claims, 0.17, 0.23),
}
PERMUTATION_ANALYSES = ("ridge", *RSA_TABLES)


def compute_tables(options, analyses):
    """Read a study's files and run its analyses, without caching or writing the results."""
    job = make_job(**options)
    inputs = check_study(job.study, job.settings)
    context = Given(inputs, job.settings, AFRESH)
    sources = [Source(name, job.paired_layers(name)) for name in job.study.all_networks]
    tables = {}
    for name, analysis in analyses_of(job.study, inputs).items():
        if name in analyses:
            results = [analysis.per_network(context, source) for source in sources]
            tables |= analysis.across(context, sources, results).tables
    return tables


def simulate_claims(scenario, seed, effect_scale=0.0):
    """Analyse a study in the working directory, and return each table's claim."""
    simulate, find_claims, permutation_effect, encoding_effect = SCENARIOS[scenario]
    analyses_by_effect = defaultdict(list)
    if permutation_effect:
        analyses_by_effect[permutation_effect * effect_scale] += PERMUTATION_ANALYSES
    if encoding_effect:
        analyses_by_effect[encoding_effect * effect_scale] += ["encoding"]
    claims = {}
    for effect, analyses in analyses_by_effect.items():
        options = SETTINGS | simulate(np.random.default_rng(seed), effect) | {"seed": seed}
        if analyses == ["encoding"]:  # RDMs would only take time.
            options = {key: value for key, value in options.items() if key not in RSA_KEYS}
            options["distance"] = "none"
        claims |= find_claims(compute_tables(options, analyses), effect)
    return claims
