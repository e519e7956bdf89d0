"""On data with no effect, tests must reject at the nominal rate, and intervals must cover."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from objdims.analyses.pcr.fitting import analyse_pcr
from objdims.analyses.ridge.fitting import analyse_ridge
from objdims.analyses.ridge.ranking import Parts, rank_networks
from objdims.analyses.ridge.readout import apply_readout, fit_readout
from objdims.analyses.shared.design import Data
from objdims.core.layout import infer_objects
from objdims.core.stimuli import Stimuli
from objdims.io.features import read_network
from objdims.io.ratings import Sheet
from support import quick, synthetic, with_ratings


@pytest.fixture(scope="module")
def clip(published):
    (features,) = read_network(published / "eighty_tools/clip-vit")
    stimuli = Stimuli.arrange(features.images, infer_objects(features.images))
    ratings = Sheet.read(published / "behavioural_dimensions/selected_dimensions.csv").ratings(
        stimuli.objects
    )[0]
    return Data("main", stimuli, ratings, {}), {"main": features}


def both_readouts(data, layers, settings):
    pcr = analyse_pcr(data, "net", layers[0], settings)["scores"]
    return pd.concat([pcr, analyse_ridge(data, "net", layers, settings).scores])


@pytest.mark.parametrize("beside_real", [False, True])
def test_random_ratings_on_the_published_features(clip, beside_real):
    data, layer = clip
    noise = np.random.default_rng(int(beside_real)).normal(size=(80, 200))
    data = with_ratings(data, np.hstack([noise, data.ratings.values]) if beside_real else noise)
    table = both_readouts(data, [layer], quick(n_folds=10, k_grid=(), n_permutations=59))
    table = table[table["dimension"].str[1:].astype(int) <= 200]
    families = table.groupby(["readout", "split"])
    rates = families["p"].agg(lambda p: (p <= 0.05).mean())
    assert len(rates) == 4 and rates.between(0.015, 0.095).all(), rates
    assert (families["r2"].mean().xs("object", level="split") <= 0.02).all()
    # The paper's test, by contrast, passes noise.
    assert (families.get_group(("pcr", "exemplar"))["p_fixed"] <= 0.05).mean() > 0.95


def test_familywise_errors_stay_at_five_percent_with_a_choice_of_layers():
    data, _ = synthetic(16, 2)
    layers = [
        {"main": replace(synthetic(16, 2, 10, seed=n)[1]["main"], layer=f"layer{n}")}
        for n in range(3)
    ]
    errors = []
    for seed in range(60):
        noisy = with_ratings(data, np.random.default_rng(seed).normal(size=(16, 5)))
        table = both_readouts(
            noisy,
            layers,
            quick(seed=seed, n_folds=2, n_permutations=59, n_components=5, n_bootstrap=20),
        )
        errors.append(table.groupby(["layer", "readout", "split"])["p_fwe"].min() <= 0.05)
    rates = pd.DataFrame(errors).mean()
    assert 0.02 < rates.mean() < 0.08 and rates["chosen"].mean() < 0.11, rates


def verdicts(n_studies, signal, advantage=0.0):
    """Two networks that see the same latent objects, each through its own noise."""
    data, layer = synthetic(40, 2)
    for seed in range(n_studies):
        random = np.random.default_rng(seed)
        latent = random.normal(size=(40, 6))
        own = with_ratings(data, signal * latent[:, :2] + random.normal(size=(40, 2)))
        mixing, scores = np.random.default_rng(99).normal(size=(6, 20)), {}
        for name, noise in (("a", 2.0), ("b", 2.0 + advantage)):
            means = latent @ mixing + noise * random.normal(size=(40, 20))
            features = replace(
                layer["main"], values=means.repeat(2, 0) + random.normal(size=(80, 20))
            )
            settings = quick(n_permutations=0, n_bootstrap=20, n_folds=10, n_repeats=3, seed=seed)
            scores[name] = Parts.of(
                analyse_ridge(own, name, [{"main": features}], settings).repeats
            )
        yield rank_networks(scores)["differences"].iloc[0]


@pytest.mark.parametrize("signal", [0, 2], ids=["useless", "good"])
def test_equally_good_networks_are_rarely_told_apart(signal):
    assert (
        np.mean([row["verdict"] != "cannot be told apart" for row in verdicts(60, signal)]) <= 0.05
    )


def test_a_better_network_is_told_apart():
    assert (
        np.mean([(row["network"], row["verdict"]) == ("a", "better") for row in verdicts(8, 3, 20)])
        > 0.6
    )


def test_intervals_cover_objects_that_took_no_part_in_fit_or_calibration(clip):
    data, layer = clip
    ratings, inside, flagged = data.ratings, [], []
    for held_out in np.random.default_rng(0).permutation(80).reshape(4, 20):
        values = ratings.values.copy()
        values[held_out] = np.nan
        known = replace(data, ratings=replace(ratings, values=values))
        result = analyse_ridge(known, "clip", [layer], quick(n_permutations=0, n_folds=10))
        readout = fit_readout("clip", known.ratings, [layer["main"]], result.by_layer)
        new = data.stimuli.of_objects(ratings.objects[index] for index in held_out)
        table, truth = (
            apply_readout(readout, layer["main"].of(new.images)),
            ratings.values[new.index_in(ratings.objects)],
        )
        inside.append(
            (table.filter(like="_low").to_numpy() <= truth)
            & (truth <= table.filter(like="_high").to_numpy())
        )
        flagged.append(table["unlike_training"].mean())
    assert 0.87 <= np.mean(inside) <= 0.93
    assert np.mean(flagged) < 0.08


def test_a_nearly_silent_unit_ruins_no_fold(clip):
    data, layer = clip
    silent = np.zeros((800, 1))
    silent[3], silent[17] = 1e-4, 2
    spoilt = {"main": replace(layer["main"], values=np.hstack([layer["main"].values, silent]))}
    clean, result = (
        both_readouts(data, [own], quick(n_folds=10, n_permutations=0, k_grid=()))
        for own in (layer, spoilt)
    )
    assert np.abs(result["r2"] - clean["r2"]).max() < 0.05
