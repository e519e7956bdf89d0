from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from objdims import ObjdimsError, api
from objdims.io.rdm_kind import sign_statistic
from rdm_samples import NAMES, assert_holds, order_file, people, read, square
from support import write_features

VALUES = people() / 10
SIMILAR = 1 - VALUES
NOISE = np.random.default_rng(0).normal(size=120)


def test_the_sign_statistic_equals_its_definition():
    pairs = list(combinations(range(16), 2))
    design = np.array([[condition in pair for condition in range(16)] for pair in pairs], float)
    residuals = VALUES[0] - design @ np.linalg.lstsq(design, VALUES[0])[0]
    unit = squareform(-residuals / residuals.std())
    total = sum(unit[a, b] * unit[b, c] * unit[c, a] for a, b, c in permutations(range(16), 3))
    assert sign_statistic(VALUES[0]) == pytest.approx(total / np.sqrt(6 * 16 * 15 * 14))


@pytest.mark.parametrize("share", [1, 0.3])
def test_noise_has_no_sign_and_distances_have(share):
    random = np.random.default_rng(0)
    gaps = np.where(random.random((200, 780)) < share, 0, np.nan)
    assert np.mean([abs(sign_statistic(random.normal(size=780) + g)) > 3 for g in gaps]) < 0.02
    assert min(sign_statistic(pdist(random.normal(size=(40, 3))) + g) for g in gaps[:20]) > 3


@pytest.mark.parametrize("diagonal", [1, 0, np.nan, np.inf, "condensed"])
def test_similarities_are_refused_until_they_are_declared(diagonal):
    if diagonal == "condensed":
        np.save("it.npy", SIMILAR)
    else:
        np.save("it.npy", [np.where(np.eye(16), diagonal, squareform(own)) for own in SIMILAR])
    with pytest.raises(ObjdimsError, match="--rdm-kind similarity"):
        read("it.npy", ordered=True)
    assert_holds(read("it.npy", True, "similarity")[0]["it"], VALUES)
    regions, account = read("it.npy", True, "dissimilarity")
    assert_holds(regions["it"], SIMILAR)
    assert "look like the opposite" in account


def test_one_subject_who_reversed_the_scale():
    np.save("it.npy", [VALUES[0], SIMILAR[1], VALUES[2]])
    with pytest.raises(ObjdimsError, match="similarities for subject 2,"):
        read("it.npy", ordered=True)
    assert_holds(read("it.npy", True, "similarity")[0]["it"], VALUES)


@pytest.fixture
def study():
    values = np.random.default_rng(0).normal(size=(16, 12))
    np.save("it.npy", VALUES)
    square(SIMILAR[0]).iloc[::-1, ::-1].to_csv("judged.csv")
    features = write_features(Path("net"), [f"{name}.png" for name in NAMES], values)
    return {"features": features, "rdms": "it.npy", "rdm_order": order_file(), "n_dimensions": 2}


@pytest.mark.parametrize("kind", [None, "similarity", "dissimilarity"])
def test_similarity_takes_similarities_beside_dissimilar_rdms(study, kind):
    said = "\n".join(api.check(**study, similarity="judged.csv", rdm_kind=kind))
    assert "region judged: 1 subject (1). The values are similarities, turned" in said
    assert "region it: 3 subjects (1, 2, 3). The values are dissimilarities" in said
    assert "own labels are used" in said


def test_a_flag_for_the_judgements_never_flips_noisy_rdms(study):
    np.save("it.npy", -np.sign(sign_statistic(NOISE)) * NOISE)
    with pytest.raises(ObjdimsError, match=r"could be meant for \S*judged.csv alone"):
        api.check(**study, similarity="judged.csv", rdm_kind="similarity")


def test_the_account_names_sparse_subjects_and_narrow_features(study):
    values = VALUES.copy()
    values[0, 5:] = values[1, :40] = np.nan
    np.save("it.npy", values)
    study["features"] = write_features(
        Path("size"), [f"{name}.png" for name in NAMES], np.arange(16.0)[:, None]
    )
    said = "\n".join(api.check(**study))
    assert "set aside subject 1: fewer than 10" in said and "80 to 120 of the 120 pairs" in said
    assert "size has features with 1 column" in said and "absolute difference" in said


def test_numbered_conditions_ask_for_the_order(study):
    pd.DataFrame(squareform(VALUES[0])).to_csv("it.csv")
    with pytest.raises(ObjdimsError, match="--rdm-order"):
        api.check(features=study["features"], rdms="it.csv")


@pytest.mark.parametrize("hint", ["diagonal", "diagonal in a list of pairs", "title"])
def test_noisy_similarities_are_told_by_their_diagonal_or_title(hint):
    table = square(NOISE) + 9 * np.eye(16) * (hint != "title")
    pairs = table.stack().rename("similarity" if hint == "title" else "value")
    (table if hint == "diagonal" else pairs.rename_axis(["a", "b"])).to_csv("it.csv")
    with pytest.raises(ObjdimsError, match="seems to hold similarities"):
        read("it.csv")


def test_a_noisy_subject_is_of_the_kind_that_the_mean_shows():
    np.save("it.npy", [*SIMILAR, NOISE / 100])
    with pytest.raises(ObjdimsError, match="seems to hold similarities, where"):
        read("it.npy", ordered=True)


def test_judgements_of_no_clear_kind_need_the_flag(study):
    square(-np.sign(sign_statistic(NOISE)) * NOISE).to_csv("judged.csv")
    with pytest.raises(ObjdimsError, match="could hold similarities or dissimilarities"):
        api.check(**study, similarity="judged.csv")


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", ["it.csv", "rdm.csv", "similarity.csv", "dist_or_similarity.csv"])
def test_rdms_that_show_neither_kind_need_the_flag(name, sign):
    values = 5 + sign * NOISE
    square(values).to_csv(name)
    with pytest.raises(ObjdimsError, match=r"could hold similarities or .*--rdm-kind"):
        read(name)
    (rdms,) = read(name, kind="dissimilarity")[0].values()
    assert_holds(rdms, values)


@pytest.mark.parametrize(
    "source", ["file", "hyphen", "directory", "corner", "column", "variable", "kind"]
)
def test_a_name_states_the_kind(source):
    table = square(NOISE)
    Path("IT_distances").mkdir()
    table.to_csv("IT_distances/sub-01.csv")
    table.to_csv("IT_dissimilarity.csv")
    table.to_csv("IT dis-similarity.csv")
    table.to_csv("corner.csv", index_label="dissimilarity")
    table.stack().rename("distance").rename_axis(["a", "b"]).to_csv("column.csv")
    np.savez("variable.npz", dissimilarities=NOISE, labels=NAMES)
    np.savez("kind.npz", rdms=NOISE, labels=NAMES, kind="dissimilarity")
    paths = {
        "file": "IT_dissimilarity.csv",
        "hyphen": "IT dis-similarity.csv",
        "directory": "IT_distances",
        "variable": "variable.npz",
        "kind": "kind.npz",
    }
    regions, account = read(paths.get(source, f"{source}.csv"))
    (rdms,) = regions.values()
    assert_holds(rdms, NOISE)
    assert "dissimilarities, as their name says" in account and "set aside" not in account


def test_noisy_time_bins_follow_the_clear_ones_of_their_array():
    np.savez("it.npz", rdms=[NOISE, VALUES[0]], times=[0, 100], labels=NAMES)
    assert_holds(read("it.npz")[0]["it time 0"], NOISE)
    np.savez("it.npz", behaviour=NOISE, V1=VALUES[0], labels=NAMES)
    with pytest.raises(ObjdimsError, match="could hold similarities or dissimilarities"):
        read("it.npz")


@pytest.mark.parametrize(
    "categories", [np.arange(16) // 8, np.arange(16) // 2, np.arange(16) == 0, np.arange(16) % 15]
)
def test_category_models_show_their_kind(categories):
    model = pdist(1.0 * categories[:, None], "hamming")
    np.save("model.npy", model)
    assert_holds(read("model.npy", ordered=True)[0]["model"], model)
    np.save("model.npy", 1 - model)
    with pytest.raises(ObjdimsError, match="--rdm-kind"):
        read("model.npy", ordered=True)


def test_a_model_that_shows_neither_kind_names_its_own_flag(study):
    square(NOISE).to_csv("model.csv")
    with pytest.raises(ObjdimsError, match="--model-rdm-kind dissimilarity"):
        api.check(**study, model_rdms="model.csv", rdm_kind="dissimilarity")
    said = api.check(**study, model_rdms="model.csv", model_rdm_kind="dissimilarity")
    assert "Model RDMs (1): model." in "\n".join(said)
