"""Choosing stimuli by their predicted dimensions."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from objdims import ObjdimsError, api
from objdims.stats import matching
from objdims.stats.matching import matched_sets
from support import QUICK, analyse, objdims, write_features, write_images, write_study

ONLY_RIDGE = {"training": [], "k_grid": [1], "k": 1}


def gaps(scores, high, low):
    return scores[list(high)].mean(0) - scores[list(low)].mean(0)


def merit(scores, high, low):
    means, squares = gaps(scores, high, low), gaps(scores[:, 1:] ** 2, high, low)
    costs = matching._MEAN_COST * abs(means[1:]).sum() + matching._SQUARE_COST * abs(squares).sum()
    return means[0] - costs


@pytest.mark.parametrize("seed", range(12))
def test_small_pools_against_trying_every_pair_of_sets(seed):
    random = np.random.default_rng(seed)
    scores, groups = random.normal(size=(10, 2 + seed % 2)), random.integers(0, 6, 10)
    sets = [own for own in combinations(range(10), 2) if len(set(groups[list(own)])) == 2]
    allowed = [
        merit(scores, high, low)
        for high in sets
        for low in sets
        if not set(high) & set(low) and abs(gaps(scores, high, low)[1:]).max() <= 0.03
    ]
    found = matched_sets(scores, 2, 0.03, groups, 1)
    assert (found is None) == (not allowed)
    if found:
        assert merit(scores, *found) == pytest.approx(max(allowed), rel=0.03, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_sets_always_keep_their_rules(seed):
    random = np.random.default_rng(seed)
    size, n, most = random.integers(200, 3000), random.integers(5, 40), random.integers(1, 4)
    scores = random.standard_t(5, (size, 3)) @ np.triu(np.ones((3, 3))) / 2
    high, low = matched_sets(scores, n, 0.05, groups := random.integers(0, 90, size), most)
    assert len(high) == len(low) == n and len({*high, *low}) == 2 * n
    assert max(np.bincount(groups[own]).max() for own in (high, low)) <= most
    assert abs(gaps(scores, high, low)[1:]).max() <= 0.05 + 1e-6 < gaps(scores, high, low)[0]


def test_the_tools_differ_in_material_and_match_in_grip_and_function(
    published, mirror, monkeypatch
):
    from objdims.datasets import walbrin2024

    monkeypatch.setenv("OBJDIMS_MIRROR", str(mirror))
    Path("data").mkdir()
    Path("data/pins.csv").write_bytes((Path(__file__).parents[1] / "data/pins.csv").read_bytes())
    walbrin2024.provide(["clip-vit"])
    pool, ratings = (
        walbrin2024.OUT / "features/tools800/clip-vit",
        walbrin2024.OUT / "dimensions.csv",
    )
    analyse(features=pool, ratings=ratings, **QUICK | ONLY_RIDGE | {"n_permutations": 0})
    flags = ["--vary", "V1", "--match", "M1,F1", "--n", 20]
    said = objdims("select", "analysed", pool, *flags, "--out", "chosen.csv")
    chosen, every = pd.read_csv("chosen.csv"), api.predict("analysed", pool).set_index("image")
    assert chosen["set"].value_counts().to_dict() == {"high": 20, "low": 20}
    assert chosen["image"].is_unique and not every["unlike_training"][chosen["image"]].any()
    names = ["V1", "M1", "F1"]
    means = every.loc[chosen["image"], names].groupby(chosen["set"].to_numpy()).mean()
    apart = (means.loc["high"] - means.loc["low"]) / every[names].std()
    assert apart["V1"] >= 2 and apart[1:].abs().max() <= 0.1
    balance = pd.read_csv("chosen-balance.csv", index_col=0)
    assert len(balance) == 15 and list(balance["role"][:4]) == ["varied", *["matched"] * 2, "free"]
    np.testing.assert_allclose(balance["mean_high"][names], means.loc["high"], atol=1e-6)
    np.testing.assert_allclose(balance["difference_in_sd"][names], apart, atol=0.03)
    assert f"V1 (varied): high minus low is {balance['difference_in_sd']['V1']:.2f} SD" in said


@pytest.fixture
def study():
    """Synthetic. The dimension `twin` is all but D1."""
    options = write_study(n_objects=40)
    sheet = pd.read_csv("ratings.csv", index_col=0)
    sheet.assign(twin=2 * sheet["D1"] + 0.01 * sheet["D2"]).to_csv("ratings.csv")
    return analyse(**options | ONLY_RIDGE).folder


def test_a_pool_that_cannot_be_matched_is_refused(study):
    for message, changes in {
        r"no two sets of 10 that differ by 1 SD.*D1 and twin correlate at 1\.00": {"match": "twin"},
        "Two sets of 90 need 180": {"n": 90},
        "40 objects, which are too few": {"n": 41, "per_object": 1},
        "no two sets of 10 that differ by 9 SD on D1. The best": {"separation": 9},
        "cannot both vary and be matched": {"match": "D2,d1"},
        "--match: there is no 'D7'": {"match": "D7"},
        "n: Input should be greater": {"n": 0},
    }.items():
        with pytest.raises(ObjdimsError, match=message):
            api.select(study, "net", out="chosen.csv", **{"vary": "D1", "n": 10} | changes)
    assert not list(Path().glob("chosen*"))


def test_unfamiliar_images_and_copies_are_left_out(study):
    values, names = np.load("net/features.npy"), Path("net/file_names.txt").read_text().split()
    plain = api.select(study, "net", vary="D1", match=["D2"], n=8)
    copies = values[[names.index(own) for own in plain["image"]]] * (1 + 1e-6)
    more = [*names, *(f"a copy {n}/1.png" for n in range(176))]
    write_features("more/net", more, np.vstack([values, copies, values * 30]))
    chosen = api.select(study, "more/net", vary="D1", match=["D2"], n=8)
    assert set(chosen["image"]) <= set(names)
    balance, before = (pd.DataFrame(own.attrs["balance"]).T for own in (chosen, plain))
    assert balance["pool_sd"]["D2"] == pytest.approx(before["pool_sd"]["D2"], rel=0.05)
    spread = api.select(study, "net", vary="D1", n=8, per_object=1)
    assert not spread.duplicated(["set", "object"]).any()


def test_a_name_with_a_comma_can_be_matched():
    options = write_study(n_objects=40)
    pd.read_csv("ratings.csv").rename(columns={"D2": "long, thin"}).to_csv(
        "ratings.csv", index=False
    )
    run = analyse(**options | ONLY_RIDGE).folder
    chosen = api.select(run, "net", vary="D1", match="Long, thin,D3", n=4, separation=0.1)
    assert list(chosen.columns[3:6]) == ["D1", "long, thin", "D3"]


def test_a_picture_that_was_saved_again_is_not_chosen_twice():
    names = [f"{letter}{other}" for letter in "abcdef" for other in "abcdef"]
    write_images("images", [f"{name}.png" for name in names])
    levels = [np.asarray(Image.open(f"images/{name}.png")).mean() for name in names]
    pd.Series(levels, names, name="light").to_csv("ratings.csv", index_label="object")
    given = {"networks": "pixels", "ratings": "ratings.csv"}
    run = analyse(images="images", **given, **QUICK | ONLY_RIDGE).folder
    for name in names:
        Image.open(f"images/{name}.png").save(f"images/{name} 2.jpg", quality=95, subsampling=0)
    chosen = api.select(run, "images", vary="light", n=4, separation=0.1)
    assert chosen["image"].str.endswith(".png").all()


def test_the_contact_sheet_shows_the_chosen_images_and_names_stay_text():
    levels = np.linspace(20, 235, 30).round()
    names = [f"={n:02}+cmd $x$" for n in range(30)]
    Path("images").mkdir()
    for name, level in zip(names, levels, strict=True):
        Image.new("RGB", (16, 16), (int(level), 0, 255)).save(f"images/{name}.png")
    ratings = pd.Series(levels, names, name="@red")
    api.run(images="images", networks="pixels", ratings=ratings, out="out", track=False, **QUICK)
    for _ in range(2):
        chosen = api.select("out", "images", vary="@red", n=3, out="new/sets.csv")
    for file in ("sets.csv", "sets-balance.csv"):
        cells = Path("new", file).read_text().replace("\n", ",").split(",")
        assert not [own for own in cells if own.startswith(("=", "@"))] and len(cells) > 10
    colours = Image.open("new/sets-sheet.png").getcolors(10**6)
    shown = {red for count, (red, *rest) in colours if count > 5000 and rest == [0, 255]}
    assert shown == {levels[names.index(own.removesuffix(".png"))] for own in chosen["image"]}
    assert chosen.groupby("set")["@red"].mean().diff().iloc[-1] < -100


@pytest.mark.parametrize("name", ["mine.csv", "mine-balance.csv", "mine-sheet.png"])
def test_a_users_own_files_are_not_overwritten(name):
    Path(name).write_text("image,set,object,\n")
    with pytest.raises(ObjdimsError, match="did not write it"):
        api.select("nowhere", "nothing", vary="D1", n=1, out="mine.csv")
