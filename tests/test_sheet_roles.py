"""Headers above title-like categories, stated missing codes, files per dimension, image rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from objdims import ObjdimsError, api
from objdims.core.sheets import Stated
from objdims.io.objects import read_objects
from objdims.io.ratings import Sheet, read_ratings
from support import object_name, write_study

NAMES = [object_name(number) for number in range(12)]
VALUES = np.random.default_rng(0).integers(1, 8, (12, 2))
TABLE = pd.DataFrame(VALUES, pd.Index(NAMES, name="object"), ["size", "weight"])


def read_table(table, objects=NAMES, **stated):
    table.to_csv("ratings.csv")
    return Sheet.read(Path("ratings.csv"), Stated(**stated)).ratings(objects)


@pytest.mark.parametrize("title", ["Motif", None])
@pytest.mark.parametrize(
    "kinds",
    [
        ["Scene", "Object"] * 6,
        ["Object"] + ["Scene"] * 11,
        ["Word", "Picture"] * 6,
        ["Tool", "Tool", "Person"] * 4,
    ],
)
def test_a_category_is_not_taken_for_the_header(title, kinds):
    ratings = read_table(TABLE.rename_axis(title).assign(Kind=kinds, Origin="studio")).ratings
    assert ratings.dimensions == ("size", "weight") and ratings.values.tolist() == VALUES.tolist()


def test_a_recurring_category_is_not_the_header_of_a_text_table():
    table = pd.DataFrame({"Motif": NAMES, "Kind": ["Scene", "Object"] * 6})
    table.to_csv("objects.csv", index=False)
    assert read_objects(Path("objects.csv")).objects == NAMES


@pytest.mark.parametrize("code", ["-1", "no answer"])
def test_only_the_stated_codes_are_missing(code):
    table = TABLE.astype(object)
    table.iloc[0] = [999, code]
    ratings, _, account = read_table(table, missing=(code,))
    np.testing.assert_array_equal(ratings.values[0], [999, np.nan])
    assert any("999 in size lies apart" in note and "is kept" in note for note in account.notes)


def test_the_suggested_codes_include_those_that_were_detected():
    table = TABLE.copy()
    table.iloc[0] = [999, 88]
    with pytest.raises(ObjdimsError, match=r"pass --missing 88,999\. .* pass --missing 999\."):
        read_table(table)


def test_only_the_stated_codes_of_covariates_are_missing():
    study = write_study(n_objects=12)
    TABLE.assign(size=[999, *VALUES[1:, 0]]).to_csv("counts.csv")
    with pytest.raises(ObjdimsError, match="has no size for"):
        api.check(**study, covariates="counts.csv")
    said = "\n".join(api.check(**study, covariates="counts.csv", covariate_missing=["-1"]))
    assert "is kept, as --covariate-missing does not name it" in said


@pytest.mark.parametrize("has_raters", [False, True])
def test_files_with_the_same_columns_may_be_dimensions(has_raters):
    for name, values in TABLE.items():
        table = pd.DataFrame({"photo": values, "sketch": 8 - values})
        if has_raters:
            table = pd.concat([table.assign(rater=rater) for rater in ("anna", "bert")])
        table.to_csv(f"{name}.csv")

    def read_files(**stated):
        sheets = [Sheet.read(Path(f"{name}.csv"), Stated(**stated)) for name in TABLE]
        return read_ratings(sheets, NAMES).ratings

    with pytest.raises(ObjdimsError, match=r"dimensions size and weight.*--value-column 'photo'"):
        read_files()
    ratings = read_files(value_column="photo")
    assert ratings.dimensions == ("size", "weight") and ratings.values.tolist() == VALUES.tolist()


OBJECTS = [name for name in NAMES[:4] for _ in range(3)]
STEMS = [f"{name}_{index % 3 + 1}" for index, name in enumerate(OBJECTS)]
PATHS = [f"{name}/{stem}.png" for name, stem in zip(OBJECTS, STEMS, strict=True)]
NUMBERED_PATHS = [f"{name}/{index % 3 + 1}.png" for index, name in enumerate(OBJECTS)]
IMAGE_LAYOUTS = {  # The image column's cells, and the names that they are matched with.
    "stems": (STEMS, STEMS),
    "file names": ([f"{stem}.png" for stem in STEMS], STEMS),
    "paths and stems": ([f"stimuli\\{path}" for path in PATHS], STEMS),
    "file names and paths": ([f"{stem}.png" for stem in STEMS], PATHS),
    "names that recur": (["1.png", "2.png", "3.png"] * 4, NUMBERED_PATHS),
}


def make_image_table(cells):
    return TABLE.set_axis(pd.Index(OBJECTS, name="object")).assign(image=cells)


@pytest.mark.parametrize("layout", IMAGE_LAYOUTS)
@pytest.mark.parametrize("variant", ["plain", "raters", "merged objects", "stated objects"])
def test_a_row_for_each_picture_hands_on_its_object(layout, variant):
    cells, images = IMAGE_LAYOUTS[layout]
    table = make_image_table(cells)
    stated = {}
    if variant == "raters":
        table = pd.concat([table.assign(rater=rater) for rater in ("anna", "bert")])
    elif variant == "merged objects":
        table.index = table.index.where(~table.index.duplicated(), "")
    elif variant == "stated objects":
        table = table.rename_axis("Motif")
        stated = {"object_column": "Motif"}
    ratings, _, account = read_table(table, images[::-1], **stated)
    assert ratings.objects == tuple(images[::-1])
    assert ratings.sheet_objects == tuple(OBJECTS[::-1])
    assert ratings.values.tolist() == VALUES[::-1].tolist()
    assert "the image column is 'image'" in account.understood[0] and not account.notes
    assert ratings.only(["size"]).sheet_objects == ratings.sheet_objects


def test_image_labels_are_those_of_the_image_column():
    make_image_table(STEMS).to_csv("ratings.csv")
    assert Sheet.read(Path("ratings.csv")).image_labels() == STEMS
    make_image_table(["1.png", "2.png", "3.png"] * 4).to_csv("ratings.csv")
    assert Sheet.read(Path("ratings.csv")).image_labels() == NUMBERED_PATHS
    TABLE.to_csv("ratings.csv")
    assert Sheet.read(Path("ratings.csv")).image_labels() == []


def test_rows_for_objects_have_no_sheet_objects():
    ratings = read_table(TABLE.assign(image=[f"{name}.png" for name in NAMES])).ratings
    assert ratings.sheet_objects is None and ratings.values.tolist() == VALUES.tolist()


@pytest.mark.parametrize(("label", "message"), [("other", "and elsewhere"), ("", "has no entry")])
def test_each_picture_needs_one_object(label, message):
    first, second = (make_image_table(STEMS).assign(rater=rater) for rater in ("anna", "bert"))
    second.index = pd.Index([*OBJECTS[:-1], label], name="object")
    with pytest.raises(ObjdimsError, match=message):
        read_table(pd.concat([first[:-1] if not label else first, second]), STEMS)
