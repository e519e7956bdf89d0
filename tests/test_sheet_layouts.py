"""The same synthetic answers, laid out in many ways, give the same ratings or a flag to pass."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from objdims import ObjdimsError
from objdims.core.layout import infer_objects
from objdims.core.sheets import Stated
from objdims.io.ratings import Sheet, read_ratings

WORDS = [
    "axe",
    "bat1",
    "bat2",
    "butter knife",
    "knife",
    "orange",
    "tilt_-45",
    "tilt_45",
    "é",
    "saw",
]
NUMBERS = [str(number) for number in range(1, 13)]
DIMENSIONS = ["size", "orange", "hand grip"]
RATERS = ["Ann", "Bo", "Cy", "Di"]


def answers(seed=0, objects=WORDS):
    """A row for each rater, object and dimension."""
    rows = pd.MultiIndex.from_product([RATERS, objects, DIMENSIONS])
    values = np.random.default_rng(seed).integers(1, 8, len(rows))
    names = ["rater", "object", "dimension"]
    return pd.Series(values, rows.set_names(names), name="rating").reset_index()


def spread(long, rows, columns):
    return long.pivot_table("rating", rows, columns, sort=False)


def by_rater(long):
    return spread(long, ["rater", "object"], "dimension").reset_index()


def means(long):
    return spread(long, "object", "dimension")


def flat(table, pattern):
    return table.set_axis([pattern.format(*parts) for parts in table.columns], axis=1)


def survey(long, pattern="{}_{}"):
    return flat(spread(long, "rater", ["object", "dimension"]), pattern).reset_index()


def save(table, name="ratings.csv", **options):
    (table.to_excel if name.endswith("xlsx") else table.to_csv)(name, **{"index": False} | options)
    return name


def read(*names, objects=WORDS, **stated):
    return read_ratings([Sheet.read(Path(name), Stated(**stated)) for name in names], objects)


def assert_reads_as(reading, long, n_raters=None):
    ratings, expected = reading.ratings, means(long)
    found = pd.DataFrame(ratings.values, ratings.objects, ratings.dimensions)
    assert sorted(found.columns) == sorted(expected.columns)
    np.testing.assert_allclose(found.loc[expected.index, expected.columns], expected)
    if n_raters:
        assert len(ratings.by_rater) == n_raters


def qualtrics(long):
    table = survey(long, "How is its {1}? - {0}").assign(Progress=100, StartDate="2026-03-02 10:15")
    codes = ["ResponseId", *(f"Q{n}" for n in range(table.shape[1] - 3)), "Progress", "StartDate"]
    questions = [title.replace("How is its ", "").replace("?", "") for title in table]
    top = pd.DataFrame([questions, [f'{{"ImportId":"{c}"}}' for c in codes]], columns=codes)
    return save(pd.concat([top, table.set_axis(codes, axis=1)]))


def blanked(table, column):
    table = table.sort_values(column, kind="stable")
    return table.assign(**{column: table[column].mask(table[column].duplicated())})


def with_sessions(long, title="session"):
    twice = [long.assign(session=n, rating=long["rating"] + d) for n, d in ((1, -0.5), (2, 0.5))]
    return save(pd.concat(twice).rename(columns={"session": title}))


def with_codebook(long):
    with pd.ExcelWriter("book.xlsx") as book:
        terms = {"column": ["object", *DIMENSIONS], "meaning": list("abcd"), "highest": 7}
        pd.DataFrame(terms).to_excel(book, sheet_name="codebook", index=False)
        by_rater(long).to_excel(book, sheet_name="data", index=False)
    return "book.xlsx"


def logged(long):
    person, rows = long["rater"].map(RATERS.index), np.arange(len(long))
    return long.assign(
        trial=rows % 50, rt=rows / 7, age=20 + person, gender=person.map("fmff".__getitem__)
    )


def between_people(long):
    return long.assign(rater=long["rater"] + long["dimension"])


RATED_BY_FOUR = {
    "a row for each answer": save,
    "another word for dimension": lambda t: save(t.rename(columns={"dimension": "Eigenschaft"})),
    "numbered raters": lambda t: save(t.assign(rater=t["rater"].map(RATERS.index))),
    "an unknown word for rater": lambda t: save(
        by_rater(t.assign(rater="p" + t["rater"].map(RATERS.index).astype(str))).rename(
            columns={"rater": "vp"}
        )
    ),
    "a log of answers": lambda t: save(logged(t)),
    "a log of objects": lambda t: save(logged(by_rater(t))),
    "sessions": with_sessions,
    "repeated trials": lambda t: with_sessions(t, "trial"),
    "a header row of raters above the dimensions": lambda t: save(
        spread(t, "object", ["rater", "dimension"]), index=True
    ),
    "names in two spellings": lambda t: save(pd.concat([t[:9], t[9:].replace("Ann", "ANN")])),
    "rows of timings": lambda t: save(pd.concat([t, t[::3].assign(dimension="rt")])),
    "a block for each dimension": lambda t: save(t.rename(columns={"dimension": "block"})),
    "images' paths": lambda t: save(t.assign(object="stimuli\\" + t["object"] + ".png")),
    "a labelled scale": lambda t: save(t.replace({"rating": {1: "1 - least", 7: "7 (most)"}})),
    "a header row of raters": lambda t: save(
        spread(t, "object", ["dimension", "rater"]), index=True
    ),
    "merged objects": lambda t: save(
        spread(t, ["object", "rater"], "dimension").sort_index(), "m.xlsx", index=True
    ),
    "merged raters": lambda t: save(
        t.set_index(["rater", "object", "dimension"]), "m.xlsx", index=True
    ),
    "once-merged objects": lambda t: save(blanked(by_rater(t), "object")),
    "once-merged raters": lambda t: save(blanked(by_rater(t), "rater")),
    "a codebook": with_codebook,
    "a survey": lambda t: save(survey(t)),
    "a survey, dimension first": lambda t: save(survey(t, "{1} [{0}.jpg]")),
    "a survey without names": lambda t: save(survey(t).drop(columns="rater")),
    "a survey with a row of means": lambda t: save(
        pd.concat([survey(t), survey(t.assign(rater="Mean", rating=1))])
    ),
    "a survey's questions": qualtrics,
    "a survey with two header rows": lambda t: save(
        spread(t, "rater", ["object", "dimension"]), "s.xlsx", index=True
    ),
    "a column for each object": lambda t: save(
        spread(t, ["rater", "dimension"], "object").reset_index()
    ),
    "a column for each rater": lambda t: save(
        flat(
            spread(t.assign(rater=t["rater"].map(RATERS.index)), "object", ["dimension", "rater"]),
            "{}_r{}",
        ),
        index=True,
    ),
}
AVERAGED = {
    "statistics": lambda m: save(
        m.assign(size_SD=0.5 * m["size"], SE=0.1, nRaters=20, item_id=range(len(m)), size_max=7),
        index=True,
    ),
    "two header rows": lambda m: save(
        pd.concat({"Mean": m, "SD": m / 3}, axis=1).swaplevel(axis=1).sort_index(axis=1),
        "n.xlsx",
        index=True,
    ),
    "statistics above the dimensions": lambda m: save(
        pd.concat({"M": m, "SD": m / 3}, axis=1), index=True
    ),
    "R's write.csv": lambda m: save(
        m.reset_index().set_axis(range(1, len(m) + 1)), index=True, quoting=2
    ),
    "R's write.table": lambda m: save(
        m, "r.txt", index=True, index_label=False, sep=" ", quoting=2
    ),
}


@pytest.mark.parametrize("objects", [WORDS, NUMBERS], ids=["words", "numbers"])
@pytest.mark.parametrize("layout", [*RATED_BY_FOUR, *AVERAGED])
def test_layouts_give_the_same_ratings(layout, objects):
    for seed in range(2):
        long = answers(seed, objects)
        if layout in AVERAGED:
            name, n_raters = AVERAGED[layout](means(long).sample(frac=1, random_state=seed)), None
        else:
            name, n_raters = RATED_BY_FOUR[layout](long), 4
        assert_reads_as(read(name, objects=objects), long, n_raters)


@pytest.mark.parametrize(
    ("change", "stated"),
    [
        (lambda t: by_rater(t).rename(columns={"rater": "who"}), {"rater_column": "who"}),
        (lambda t: by_rater(t).assign(subject=np.arange(40) % 3), {"rater_column": "rater"}),
        (
            lambda t: (
                spread(t, "object", ["dimension", "rater"])
                .rename_axis(columns=[None, None])
                .reset_index()
            ),
            {"rater_column": "lower-row"},
        ),
        (lambda t: t.assign(score=t["rating"] * 2), {"value_column": "rating"}),
        (
            lambda t: (
                means(t).stack().rename("value").rename_axis(["object", "what"]).reset_index()
            ),
            {"dimension_column": "what"},
        ),
        (
            lambda t: between_people(t).rename(columns={"dimension": "what"}),
            {"dimension_column": "what"},
        ),
        (
            lambda t: means(t).reset_index(names="tool").assign(twin=WORDS[::-1]),
            {"object_column": "tool"},
        ),
    ],
)
def test_two_readings_are_refused_until_the_named_flag_settles_them(change, stated):
    name = save(change(answers()))
    with pytest.raises(ObjdimsError, match="--" + next(iter(stated)).replace("_", "-")):
        read(name)
    assert_reads_as(read(name, **stated), answers())


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("title", ["picture", "Bild"])
def test_row_numbers_are_never_taken_for_numbered_objects(first, title):
    long = answers(objects=NUMBERS)
    table = means(long).sample(frac=1, random_state=0).reset_index(names=title)
    name = save(table.set_axis(range(first, first + 12)), index=True)
    for objects in (NUMBERS, NUMBERS[:8]):
        with pytest.raises(ObjdimsError, match=f"'column 1'.*'{title}'.*--object-column"):
            read(name, objects=objects)
    assert_reads_as(read(name, objects=NUMBERS, object_column=title), long)


def test_columns_that_may_be_raters_or_dimensions():
    long = answers().query("dimension == 'size'")
    name = save(
        spread(long, "object", "rater").set_axis(["P1", "P2", "P3", "P4"], axis=1),
        "size.csv",
        index=True,
    )
    with pytest.raises(ObjdimsError, match="raters or dimensions"):
        read(name)
    assert_reads_as(read(name, rater_column="P*"), long, 4)
    assert read(name, dimensions=("P*",)).ratings.dimensions == ("P1", "P2", "P3", "P4")


def test_stated_dimensions_that_look_like_raters_stay_dimensions():
    table = means(answers()).set_axis(titles := ("judge1", "judge2", "judge3"), axis=1)
    assert read(save(table, index=True), dimensions=titles).ratings.dimensions == titles


def test_a_duration_on_a_short_scale_is_a_rating():
    long = answers().replace("size", "duration")
    assert_reads_as(read(save(by_rater(long))), long, 4)


def test_two_columns_that_could_name_the_raters_are_shown():
    with pytest.raises(ObjdimsError, match=r"rater could be in 'rater' .* or in 'subject'"):
        read(save(by_rater(answers()).assign(subject=np.arange(40) % 3)))


def test_each_rater_counts_once_however_many_sessions_they_had():
    Path("r.csv").write_text("rater,session,object,size\nAnn,1,axe,1\nAnn,2,axe,3\nBo,1,axe,6\n")
    assert read("r.csv").ratings.values.tolist() == [[4]]


def test_a_test_set_may_lack_a_stated_dimension():
    sheet = Sheet.read(Path(save(answers())), Stated(dimensions=("size", "weight")))
    assert read_ratings([sheet], WORDS, complete=False).ratings.dimensions == ("size",)


def test_a_doubtful_code_that_is_not_among_the_stated_ones_is_kept_with_a_note():
    long = answers()
    long.loc[0, "rating"] = 88
    assert_reads_as(reading := read(save(long), missing=("0",)), long)
    assert "88 in size lies apart from the other ratings, and is kept" in reading.account.notes[0]


def test_a_nine_among_ranks_is_no_code():
    table = pd.DataFrame({"object": WORDS[:6], "size": [1, 2, 3, 4, 5, 9]})
    assert read(save(table)).ratings.values.max() == 9


def test_titles_that_only_resemble_statistics_stay_dimensions():
    titles = [
        "n_parts",
        "sem_distance",
        "var 1",
        "grasp index",
        "age",
        "duration",
        "max reach",
        "person",
    ]
    table = pd.DataFrame(np.random.default_rng(0).integers(1, 8, (10, 8)), WORDS, titles)
    assert read(save(table, index=True)).ratings.dimensions == tuple(titles)


def test_stated_dimensions_overrule_and_everything_is_accounted_for():
    name = save(by_rater(answers()).assign(size_sd=np.arange(40) / 9, remark="x", N=3))
    reading = read(name, dimensions=("Size", "size_sd"), missing=("0",))
    assert reading.account.understood == [
        "ratings.csv: the object column is 'object'; the rater column is 'rater'. Dimensions (2): "
        "size, size_sd. Raters (4): Ann, Bo, Cy, Di. Missing codes: 0."
    ]
    assert reading.account.notes == [
        "ratings.csv: set aside as not named by --dimensions: orange, hand grip.",
        "ratings.csv: set aside as text: remark.",
        "ratings.csv: set aside as statistics of a rating: N.",
    ]
    with pytest.raises(ObjdimsError, match=r"no 'sise' \(nearest: size"):
        read(name, dimensions=("sise", "orange"))


@pytest.mark.parametrize(
    ("code", "top", "is_certain"),
    [
        (999, 7, True),
        (-99, 7, True),
        (-1, 7, True),
        (99, 7, True),
        (999, 91, True),
        (-999, 91, True),
        (9, 7, False),
        (88, 7, False),
        (999, 280, False),
    ],
)
def test_a_code_for_no_answer_is_never_a_rating(code, top, is_certain):
    for seed in range(3):
        long = answers(seed)
        long["rating"] *= top // 7
        coded = long.sample(5, random_state=seed).index
        long.loc[coded, "rating"] = code
        name = save(long if seed else by_rater(long))
        if is_certain:
            assert_reads_as(reading := read(name), long.drop(coded))
            assert f"Missing codes: {code}." in reading.account.understood[0]
        else:
            with pytest.raises(ObjdimsError, match=f"--missing {code}"):
                read(name)
        assert_reads_as(read(name, missing=(str(code),)), long.drop(coded))
        assert_reads_as(read(name, missing=("none",)), long)


@pytest.mark.parametrize(("low", "high"), [(-3, 3), (-1, 1), (0, 100), (1, 9), (0, 10), (1, 2000)])
def test_ratings_that_look_like_codes_stay(low, high):
    for seed in range(5):
        long = answers()
        long["rating"] = np.random.default_rng(seed).integers(low, high + 1, len(long))
        long.loc[0, "rating"] = max(code for code in (-1, 9, 99, 999) if code <= high)
        assert_reads_as(read(save(long)), long)


@pytest.mark.parametrize("part", ["rater", "object", "dimension"])
def test_files_are_merged_by_object(part):
    long = answers()
    parts = [own.sample(frac=1, random_state=0) for _, own in long.groupby(part)]
    names = [save(by_rater(own) if n % 2 else own, f"{n}.csv") for n, own in enumerate(parts)]
    assert_reads_as(read(*names), long, 4)


@pytest.mark.parametrize("n_objects", [79, 127, 300])
def test_files_in_different_orders_are_merged_whatever_their_size(n_objects):
    long = answers(objects=(objects := [f"tool{number}x" for number in range(n_objects)]))
    tables = [
        means(own.sample(frac=1, random_state=len(d))) for d, own in long.groupby("dimension")
    ]
    names = [save(table, f"{n}.csv", index=True) for n, table in enumerate(tables)]
    assert_reads_as(read(*names, objects=objects), long)


def test_files_that_disagree_are_not_merged():
    long = answers()
    names = [save(means(own), f"{rater}.csv", index=True) for rater, own in long.groupby("rater")]
    for clashing in (names, [save(long), names[0]]):
        with pytest.raises(
            ObjdimsError, match=r"disagree about .*Ann.csv, line \d+.*--rater-column"
        ):
            read(*clashing)
    assert_reads_as(read(*names, rater_column="file"), long, 4)


def test_files_that_each_call_their_dimension_rating():
    long = between_people(answers())
    names = [
        save(own.drop(columns="dimension"), f"{d}.csv") for d, own in long.groupby("dimension")
    ]
    with pytest.raises(ObjdimsError, match="--value-column 'rating'"):
        read(*names)
    assert_reads_as(read(*names, value_column="rating"), long)


def test_a_file_with_none_of_the_stated_dimensions_is_set_aside():
    long = answers()
    names = [save(means(own), f"{d}.csv", index=True) for d, own in long.groupby("dimension")]
    reading = read(*names, dimensions=("size",))
    assert_reads_as(reading, long.query("dimension == 'size'"))
    assert "orange.csv: set aside as not named by --dimensions: orange." in reading.account.notes


def test_an_object_that_one_file_misspells_is_named():
    table = means(answers())
    first = save(table[["size"]], "a.csv", index=True)
    second = save(table[["orange"]].rename(index={"saw": "saws"}), "b.csv", index=True)
    assert "'saw' (nearest: saws)" in read(first, second).account.notes[-1]


def test_worksheets_are_chosen_by_name():
    long = answers()
    with pd.ExcelWriter("book.xlsx") as book:
        for dimension, own in long.groupby("dimension"):
            means(own).to_excel(book, sheet_name=dimension)
    with pytest.raises(ObjdimsError, match="--worksheet"):
        read("book.xlsx")
    assert_reads_as(read("book.xlsx", worksheets=("*",)), long)
    assert "hand grip, orange" in read("book.xlsx", worksheets=("size",)).account.notes[0]


def test_numbers_typed_as_text_beside_true_numbers_in_a_workbook():
    table = pd.DataFrame({"object": WORDS[:4], "size": ["4,5", "1,043", "2.466", 1.125]})
    with pytest.raises(ObjdimsError, match="'1,043' could mean"):
        read(save(table, "typed.xlsx"))
    assert read(save(table[:3], "typed.xlsx")).ratings.values.tolist() == [[4.5], [1.043], [2466]]
    assert read(save(table[::3], "typed.xlsx")).ratings.values.tolist() == [[4.5], [1.125]]


def test_a_sign_tells_objects_apart_but_a_hyphen_does_not():
    stems = ["tilt_-45", "tilt_45", "tilt_90", "gap_-1", "gap_1"]
    assert infer_objects([f"{stem}.png" for stem in stems]) == stems
    assert infer_objects([f"{stem}-{n}.png" for n in (1, 2) for stem in stems]) == stems * 2
    Path("ratings.csv").write_text("object,size\nTilt \u221245,1\ntilt 45,2\ncup-2,3\n", "utf-8")
    reading = read("ratings.csv", objects=["tilt_45", "tilt_-45", "cup_2"])
    assert reading.ratings.values.tolist() == [[2], [1], [3]]
