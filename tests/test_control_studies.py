"""The controls as users reach them: files, messages, tables, the report, MLflow and notebooks."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from rsatoolbox.rdm import RDMs
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr, zscore

from objdims import ObjdimsError, analyses, api
from objdims.config.files import Params
from objdims.runner.run import check_study
from support import (
    CONTROL_TABLES,
    QUICK,
    analyse,
    analysed,
    logged_runs,
    objdims,
    object_name,
    write_features,
    write_images,
)

OBJECTS = [object_name(number) for number in range(30)]
IMAGES = [f"{name}/{number}.png" for name in OBJECTS for number in (1, 2)]
FAST = QUICK | {"n_folds": 10, "training": [], "k": 2, "k_grid": [2]}


def tables():
    """`size` follows a covariate, `kind` the group, and `use` what only the network `b` knows."""
    random = np.random.default_rng(0)
    area, use, kind = *random.normal(size=(2, 30)), np.arange(30) % 3 - 1.0

    def network(*causes):
        values = np.repeat(np.c_[causes] @ random.normal(size=(len(causes), 12)), 2, axis=0)
        return pd.DataFrame(values + 0.3 * random.normal(size=values.shape), IMAGES)

    def square(values):
        return pd.DataFrame(squareform(values), OBJECTS, OBJECTS)

    models = {"kind": pdist(kind[:, None]), "area": pdist(area[:, None])}
    rated = np.c_[area, kind, use] + 0.2 * random.normal(size=(30, 3))
    return {
        "features": {"a": network(area, kind), "b": network(use)},
        "ratings": pd.DataFrame(rated, OBJECTS, ["size", "kind", "use"]),
        "covariates": pd.DataFrame({"area": area, "letters": random.normal(size=30)}, OBJECTS),
        "objects": pd.DataFrame({"group": ["pots", "saws", "toys"] * 10}, OBJECTS),
        "rdms": {"IT": [square(models["kind"] + random.random(435)) for _ in range(3)]},
        "model_rdms": {name: square(values) for name, values in models.items()},
    }


def as_files():
    given = tables()
    for key in ("ratings", "covariates", "objects"):
        given[key].to_csv(f"{key}.csv", index_label="object")
    Path("IT").mkdir()
    for number, matrix in enumerate(given["rdms"]["IT"], 1):
        matrix.to_csv(f"IT/sub-{number:02}.csv")
    for name, matrix in given["model_rdms"].items():
        matrix.to_csv(f"{name}.csv")
    return {key: f"{key}.csv" for key in ("ratings", "covariates", "objects")} | {
        "features": [write_features(n, IMAGES, own) for n, own in given["features"].items()],
        "rdms": ["IT"],
        "model_rdms": ["kind.csv", "area.csv"],
    }


CONTROLS = {"combine": "a+b", "partial": "kind", "families": {"seen": "size,kind", "known": "u*"}}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("controls"))
        patch.setenv("OBJDIMS_CACHE", "cache")
        return api.run(**as_files(), **CONTROLS, **FAST, out=folder / "out")


def hits(table, **wanted):
    rows = table[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)]
    return rows["dimension"][rows["verdict"] == "predicted"].tolist()


def test_each_control_finds_what_was_planted(whole):
    assert hits(whole["headline"], network="a") == ["size", "kind"]
    assert hits(whole["headline"], network="a+b") == ["size", "kind", "use"]
    assert whole["ranking"]["network"].tolist() == ["a+b", "a", "b"]
    assert hits(whole["partition"], network="a", other="covariates") == ["kind"]
    assert hits(whole["partition"], network="b", other="a") == ["use"]
    assert hits(whole["within_groups"], network="a") == ["size"]
    for table, verdicts in {"dimension": "better better worse", "family": "better worse"}.items():
        rows = whole[f"{table}_differences"].query("network == 'a' and other == 'b'")
        assert rows["verdict"].tolist() == verdicts.split()
    partial = whole["partial"].set_index("network")
    declared = analyses.all_tables()
    assert all(set(whole[name]) == set(declared[name].columns) for name in CONTROL_TABLES)
    assert partial["plain_r"]["a"] > 0.2 and partial["r"].abs().max() < 0.1
    assert whole["brain"].set_index("network")["r"].idxmax() == "kind"


def test_each_control_has_a_figure_a_finding_methods_and_metrics(whole):
    page = whole.report.read_text()
    figures = "covariates-a partition groups-a whole-objects dimension-differences partial-IT-kind"
    assert all(f"{name}.pdf" in page for name in figures.split())
    for sentence in (
        "predicts 1 of 3 dimensions beyond the covariates",
        "b predicts 1 of 3 dimensions beyond a",
        "a predicts 1 of 3 dimensions beyond the objects",
        "images together, a reaches",
        "most influential objects, the dimensions that a predicts lose",
        "a is better than b on size, kind, and worse than b on use",
        "Controlling for kind, the closest to IT is",
        "which is not above chance",
        "Freedman and Lane",
        "times within groups",
        "Dekker et al.",
    ):
        assert sentence in page
    runs = {run.data.params["network"]: run for run in logged_runs(whole.folder.parent)[1]}
    assert set(runs) == {"a", "b", "a+b", "kind", "area"}
    for table, key in {
        "partition": "covariates/size/unique_r2",
        "within_groups": "size/chance_r2",
        "influence": "size/r2_without",
        "object_scores": "main/size/object_r2",
        "families": "seen/r2",
        "dimension_differences": "b/size/difference",
        "partial": "IT/spearman/kind/r",
    }.items():
        expected = whole[table].query("network == 'a'")[key.rpartition("/")[2]].iloc[0]
        assert runs["a"].data.metrics[f"{table}/{key}"] == expected


def test_data_in_memory_give_the_results_of_files_and_the_same_study_twice(whole):
    results = api.run(**tables(), **CONTROLS, **FAST, out="out", track=False)
    assert results.tables == whole.tables
    for name in whole.tables:
        pd.testing.assert_frame_equal(results[name], whole[name])
    hashes = results.provenance["inputs"]["hashes"]
    assert set(hashes) == set(whole.provenance["inputs"]["hashes"])
    assert ".objdims-" not in json.dumps(results.provenance)
    assert not list(Path(".cache").glob(".objdims-*"))
    again = api.run(**tables(), **CONTROLS, **FAST, out="out", track=False)
    assert again.provenance == results.provenance
    assert "beyond the covariates" in results._repr_html_() and "<h2" not in results._repr_html_()


def test_a_combination_scores_new_images_and_whole_objects(whole):
    for name, frame in tables()["features"].items():
        write_features(f"new/{name}", IMAGES, frame)
    table = api.predict(whole.folder, "new")
    assert set(table["network"]) == {"a+b"} and table["object"].unique().tolist() == OBJECTS
    assert_allclose(table["use_object"][::2], table["use"].to_numpy().reshape(30, 2).mean(1))
    truth = tables()["ratings"]
    assert all(np.corrcoef(table[f"{d}_object"][::2], truth[d])[0, 1] > 0.9 for d in truth)
    assert set(api.predict(whole.folder, "new/b")["network"]) == {"b"}
    with pytest.raises(ObjdimsError, match=r"needs a feature folder for each.*none called a"):
        api.predict(whole.folder, "new/b", network="a+b")
    pd.testing.assert_frame_equal(api.predict(whole.folder, tables()["features"]), table)
    alone = api.predict(whole.folder, tables()["features"]["b"], network="b")
    pd.testing.assert_frame_equal(alone, api.predict(whole.folder, "new/b"))
    write_features("new/b", IMAGES[1:], tables()["features"]["b"][1:])
    with pytest.raises(ObjdimsError, match=f"only some networks have {IMAGES[0]}"):
        api.predict(whole.folder, "new")


def test_sheets_as_people_save_them_give_the_clean_results(whole):
    options, given = as_files(), tables()
    covariates = given["covariates"].rename(index=str.upper)[::-1].assign(note="seen")
    covariates.loc["spare"] = [1.5, 2.5, "new"]
    covariates.to_csv("covariates.csv", sep=";", decimal=",", encoding="utf-8-sig")
    groups = given["objects"]["group"].sort_values()
    merged = groups.str.title().mask(groups.duplicated()).rename("Category")  # Merged cells.
    merged.to_excel("objects.xlsx", index_label="Object", startrow=2)
    (3 - given["model_rdms"]["kind"]).iloc[::-1, ::-1].to_csv("kind.csv", sep="\t")
    options |= {"objects": "objects.xlsx", "model_rdms": "kind.csv", "model_rdm_kind": "similarity"}
    results = analyse(**options, **CONTROLS, **FAST)
    for name in ("partition", "within_groups"):
        pd.testing.assert_frame_equal(results[name], whole[name])
    assert results["partial"]["r"].tolist() == whole["partial"]["r"].tolist()[:2]


def inputs_of(**options):
    with api._configured(None, tables() | options, run_modules=False) as study:
        return check_study(*study)


def test_any_measure_is_a_covariate_and_the_ratings_flags_are_not_theirs():
    sheet = tables()["covariates"].assign(RT=np.arange(30) ** 2.1, sd_area=np.arange(30) / 7)
    sheet = sheet.assign(living=["Yes", "no"] * 15, score=np.arange(30) % 11 + 2)
    long = tables()["ratings"].stack().rename_axis(["object", "dimension"]).rename("score")
    options = {"covariates": sheet, "ratings": long, "missing": 9, "value_column": "score"}
    found = inputs_of(**options).covariates
    assert found.dimensions == tuple(sheet)
    assert_allclose(found.values, sheet.assign(living=[1, 0] * 15))
    sheet.loc[OBJECTS[0], "score"] = 999
    with pytest.raises(ObjdimsError, match=r"no score for.*--covariate-missing none keeps.*999"):
        inputs_of(**options)
    assert inputs_of(**options, covariate_missing="none").covariates.values.max() > 999


def test_frames_may_be_indexed_by_numbers_and_keep_their_row_numbers():
    given, numbers = tables(), dict(zip(OBJECTS, range(1, 31), strict=True))
    images = [f"{number}/{exemplar}.png" for number in numbers.values() for exemplar in (1, 2)]
    options = {key: given[key].rename(numbers) for key in ("ratings", "covariates", "objects")}
    options["covariates"]["note"] = "seen"
    options["ratings"] = options["ratings"].reset_index(names="object")[::-1]
    features = {"a": given["features"]["a"].set_axis(images)}
    inputs = inputs_of(**options, features=features, rdms=None, model_rdms=None)
    assert inputs.groups["2"] == "saws" and len(inputs.covariates.objects) == 30
    named = given["ratings"].reset_index(names="name")[::-1]
    assert_allclose(inputs_of(ratings=named).ratings["main"].values, given["ratings"])


@pytest.mark.parametrize("container", ["folder", "variables"])
def test_every_model_rdm_counts_whatever_it_is_called(container):
    kind, area = tables()["model_rdms"].values()
    models = {"model_kind": kind, "mean_area": area, "area": area**2, "group": (kind + area) / 2}
    if container == "folder":
        (path := Path("models")).mkdir()
        for name, matrix in models.items():
            matrix.to_csv(path / f"{name}.csv")
    else:
        np.savez(path := Path("models.npz"), labels=OBJECTS, **models)
    found = inputs_of(model_rdms=path).hypotheses
    assert set(found) == set(models)
    for name, matrix in models.items():
        assert_allclose(found[name][tuple(OBJECTS)], squareform(matrix))


def test_peoples_judgements_are_one_model_and_a_kind_spares_clear_dissimilarities():
    given = tables()
    kind, area = given["model_rdms"].values()
    models = {"same": kind == 0, "area": area, "judged": given["rdms"]["IT"]}
    found = inputs_of(model_rdms=models, model_rdm_kind="similarity").hypotheses
    expected = {"same": kind > 0, "area": area, "judged": sum(given["rdms"]["IT"]) / 3}
    for name, matrix in expected.items():
        assert_allclose(found[name][tuple(OBJECTS)], squareform(matrix.to_numpy(float)))


def changed(key, change):
    return {key: change(tables()[key])}


def without_area(frame):
    return frame.assign(area=frame["area"].mask(frame.index == OBJECTS[3]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (changed("covariates", without_area), f"no area for '{OBJECTS[3]}.*--drop-unrated"),
        (changed("covariates", lambda f: f[1:]), f"no row for '{OBJECTS[0]}"),
        (changed("covariates", lambda f: f.to_numpy()), "DataFrame indexed by object"),
        (changed("covariates", lambda f: f.reset_index(drop=True)), "nothing names the objects"),
        ({"covariate_columns": "aera"}, "aera.*area"),
        (changed("objects", lambda f: f[1:]), f"gives no group for '{OBJECTS[0]}"),
        (changed("objects", lambda f: f.assign(group="x")), "all in one group"),
        (changed("objects", lambda f: f.assign(group=f.index)), "a group of their own"),
        (changed("objects", lambda f: f.add_prefix("x")), "column called label, text or group"),
        (changed("objects", lambda f: f.add_prefix("no", axis=0)), "names none of the objects"),
        (
            changed("objects", lambda f: pd.concat([f, f[:1].assign(group="toys")])),
            "has the group 'toys', and on an earlier line 'pots'",
        ),
        (changed("features", lambda f: f["a"]), "name each table"),
        (changed("features", lambda f: {"../a": f["a"]}), "no slash"),
        (changed("features", lambda f: {"a": f["a"].assign(x="y")}), "not numbers: x"),
        (changed("features", lambda f: {"a": f["a"].reset_index(drop=True)}), "each row's image"),
        (changed("model_rdms", lambda m: {"m": m["area"].iloc[1:, 1:]}), f"lacks.*{OBJECTS[0]}"),
        (changed("model_rdms", lambda m: {"a": m["area"]}), "name of a network.*: a"),
        (changed("model_rdms", lambda m: list(m.values())), "name each model"),
        (changed("objects", lambda f: f.replace("toys", np.nan)), "gives no group for"),
        ({"prompts": "the NAME"}, "--prompt needs a text network"),
        ({"networks": "colour@blocks"}, "colour has no blocks"),
        ({"combine": [("a", "d")]}, "d.* is not among"),
        ({"combine": "a+c"}, "c.* is not among the study's networks"),
        ({"combine": "a+a"}, "2 to 4 different networks"),
        ({"families": {"f": "sise"}}, "Family f: there is no dimension 'sise.*size"),
        ({"partial": "knid"}, "knid.*kind.* is neither a network nor a model RDM"),
        ({"partial": "a+b+kind+area"}, "leaves no network"),
        ({"rdms": None}, "with model_rdms, give rdms or responses as well"),
        ({"ratings": None}, "with covariates, give ratings, similarity or responses"),
        ({"networks": [torch.nn.Identity()]}, "your own module with its transform"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(ObjdimsError, match=message) as caught:
        api.check(**tables() | options)
    assert ".objdims-" not in str(caught.value)


def test_objects_without_a_covariate_leave_that_comparison_alone(whole):
    options = as_files() | {"drop_unrated": True, "rdms": None, "model_rdms": None}
    without_area(tables()["covariates"]).to_csv("covariates.csv", index_label="object")
    ours = analysed(**options, **FAST).tables
    assert ours["ranking"]["r2"].tolist() == whole["ranking"]["r2"].tolist()[1:]
    ratings = tables()["ratings"]
    ratings.loc[OBJECTS[3]] += 100
    ratings.to_csv("ratings.csv", index_label="object")
    other = analysed("other", **options, **FAST).tables
    same = (other["partition"] == ours["partition"]).all(axis=1)
    assert same.tolist() == (ours["partition"]["other"] == "covariates").tolist()


def test_hypotheses_need_no_images_and_may_come_from_rsatoolbox(whole):
    given = tables()

    def stack(frames, **descriptors):
        values = np.stack(list(frames))
        return RDMs(values, rdm_descriptors=descriptors, pattern_descriptors={"conds": OBJECTS})

    results = api.run(
        rdms={"IT": stack(given["rdms"]["IT"], subject=[1, 2, 3])},
        model_rdms=stack(given["model_rdms"].values(), name=["kind", "area"]),
        **QUICK,
        partial="kind",
        out="out",
    )
    for name in ("brain", "partial"):
        ours, theirs = (own[name].set_index("network")["r"] for own in (results, whole))
        assert len(ours) and ours.to_dict() == theirs.drop(["a", "b"]).to_dict()
    assert "IT is most like kind" in results.report.read_text()


@pytest.mark.parametrize("z_score", [False, True])
@pytest.mark.parametrize("distance", ["correlation", "cosine", "euclidean"])
def test_the_distance_and_the_z_scoring_of_units(distance, z_score):
    as_files()
    options, given = {"features": "a", "rdms": "IT", "network_distance": distance}, tables()
    (r,) = analysed(**options, **FAST, z_score_units=z_score).tables["brain"]["r"]
    values = given["features"]["a"].to_numpy()
    values = zscore(values) if z_score else values
    rdm = pdist(values[::2], distance) + pdist(values[1::2], distance)  # The two exemplar sets.
    each = [spearmanr(rdm, squareform(subject)).statistic for subject in given["rdms"]["IT"]]
    assert r == pytest.approx(np.mean(each), abs=1e-4)


@pytest.mark.parametrize(
    ("n_networks", "pairs", "expected"),
    [(4, "auto", 6), (5, "auto", 4), (5, "all", 10), (3, "first", 2), (3, "none", 0)],
)
def test_which_pairs_are_partitioned(n_networks, pairs, expected):
    as_files()
    frame = tables()["features"]["a"]
    folders = [write_features(f"n{number}", IMAGES, frame) for number in range(n_networks)]
    study = api.configure(features=folders, ratings="ratings.csv", pairs=pairs)
    assert len(chosen := check_study(*study).pairs) == expected
    assert all("n0" in pair for pair in chosen) == (expected < 6)


def test_a_repository_holds_the_controls_files(monkeypatch):
    as_files()
    flags = (
        "--features a --features b --ratings ratings.csv --covariates covariates.csv --objects "
        "objects.csv --rdms IT --model-rdms kind.csv area.csv --partial kind --combine a+b "
        "--family seen=size --family seen=kind --network-distance cosine"
    )
    objdims("init", "repo", *flags.split())
    monkeypatch.chdir("repo")
    (study,) = (params := Params.read()).studies("repo").values()
    assert all(path.exists() and path.parts[0] == "data" for path in study.paths())
    assert len(study.paths()) == 8 and params.settings.network_distance == "cosine"
    inputs = check_study(study, params.settings)
    assert list(inputs.hypotheses) == ["kind", "area"] and inputs.controls == [("kind",)]
    assert inputs.families == {"seen": ("size", "kind")} and list(study.combinations) == ["a+b"]


def test_a_module_of_ones_own_is_recorded_and_asked_for_again():
    write_images("images", [f"{name}.png" for name in OBJECTS])
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, 8))

    def transform(image):
        return torch.tensor(np.asarray(image.resize((4, 4))) / 255, dtype=torch.float32)

    own = {"mine": (module, transform)}
    options = {"images": "images", "ratings": tables()["ratings"], "track": False} | FAST
    results = api.run(networks=own, **options, out="out")
    assert results.provenance["networks"]["mine"][0]["recipe"]["transform"]
    assert len(api.predict("out", "images", modules=own)) == 30
    with pytest.raises(ObjdimsError, match=r"modules=\{'mine'"):
        api.predict("out", "images")
    module[1].weight.data += 1
    with pytest.raises(ObjdimsError, match="weights"):
        api.predict("out", "images", modules=own)
