from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from objdims import ObjdimsError
from rdm_samples import (
    NAMES,
    PAIRS,
    assert_holds,
    order_file,
    pair_list,
    people,
    read,
    read_rdms,
    square,
)

VALUES = people()
TABLE, LONG, COUNT = square(VALUES[0]), pair_list(VALUES), len(NAMES)
ONE = LONG[LONG["subject"] == "s0"].drop(columns="subject")
FROM_ONE = range(1, COUNT + 1)
CODES = np.array([*combinations(range(COUNT), 2)])
WIDE = pd.DataFrame(VALUES.T, columns=["anna", "bob", "cleo"])
BY_R = [name.replace(" ", ".").replace("-", ".") for name in NAMES]


def joined(template):
    return [template.format(*pair) for pair in PAIRS]


SURVEY = pd.DataFrame(VALUES, columns=joined("Q1_{}_{}")).assign(
    Progress=100, ResponseId=list("abc")
)
SESSIONS = pd.DataFrame(
    VALUES.T.repeat(2, axis=1) + [-1, 1] * 3,
    joined("{}|{}"),
    pd.MultiIndex.from_product([["s1", "s2", "s3"], ["run1", "run2"]]),
)


def shuffled(table, seed=0):
    return table.sample(frac=1, random_state=seed)


LABELLED_SQUARES = {
    "R's table": TABLE.to_csv(index_label=False),
    "R's column names": TABLE.set_axis(BY_R, axis=1).to_csv(),
    "R's row numbers": TABLE.set_axis(FROM_ONE).to_csv(),
    "R's V1, V2": TABLE.set_axis([f"V{i}" for i in FROM_ONE], axis=1).to_csv(),
    "an index beside the labels": TABLE.reset_index(names="object").to_csv(),
    "no diagonal": TABLE.where(np.tri(COUNT, k=-1, dtype=bool)).iloc[1:, :-1].to_csv(),
    "upper, no diagonal": TABLE.where(~np.tri(COUNT, dtype=bool)).iloc[:-1, 1:].to_csv(),
    "upper, blank diagonal": TABLE.where(~np.tri(COUNT, dtype=bool)).to_csv(),
    "header over a triangle": TABLE.where(np.tri(COUNT, k=-1, dtype=bool)).to_csv(index=False),
    "header over the upper": TABLE.where(~np.tri(COUNT, dtype=bool)).to_csv(index=False),
    "merged first items": ONE.assign(item1=ONE["item1"].mask(ONE["item1"].duplicated())).to_csv(),
    "two header rows and a total": "Pair,,Values\n" + ONE.to_csv(index=False) + "Total,,99\n",
    "labels at the side": TABLE.to_csv(header=False),
    "melted": TABLE.stack().rename_axis(["Var1", "Var2"]).rename("value").to_csv(),
    "pairs without a header": ONE.to_csv(header=False, index=False),
    "pair labels without a header": pd.Series(VALUES[0], joined("{}|{}")).to_csv(header=False),
    "pairs with other columns": shuffled(ONE).assign(rt=VALUES[1], n=20, note="ok").to_csv(),
}
UNLABELLED = {
    "lower, blank diagonal": (
        TABLE.where(np.tri(COUNT, k=-1, dtype=bool)).to_csv(header=False, index=False),
        1,
    ),
    "upper, blank diagonal": (
        TABLE.where(~np.tri(COUNT, dtype=bool)).to_csv(header=False, index=False),
        1,
    ),
    "NaN diagonal": (
        TABLE.mask(np.eye(COUNT, dtype=bool)).to_csv(header=False, index=False, na_rep="NaN"),
        1,
    ),
    "pandas' labels": (pd.DataFrame(TABLE.to_numpy()).to_csv(), 1),
    "pandas' header": (pd.DataFrame(TABLE.to_numpy()).to_csv(index=False), 1),
    "R's labels": (
        pd.DataFrame(TABLE.to_numpy(), FROM_ONE, [f"V{i}" for i in FROM_ONE]).to_csv(),
        1,
    ),
    "numbered pairs": (shuffled(ONE.assign(item1=CODES[:, 0], item2=CODES[:, 1])).to_csv(), 1),
    "numbered, no header": (
        pd.DataFrame(CODES + 1).assign(d=VALUES[0]).to_csv(header=False, index=False),
        1,
    ),
    "a series": (pd.Series(VALUES[0]).to_csv(), 1),
    "a series, no index": (pd.Series(VALUES[0]).to_csv(index=False), 1),
    "tall": (pd.DataFrame(VALUES.T).to_csv(), 3),
    "tall, no index": (pd.DataFrame(VALUES.T).to_csv(index=False), 3),
    "tall, no header": (pd.DataFrame(VALUES.T).to_csv(header=False), 3),
    "tall, bare": (pd.DataFrame(VALUES.T).to_csv(header=False, index=False), 3),
    "tall, named": (WIDE.set_axis(range(1, len(PAIRS) + 1)).to_csv(index_label="pair"), 3),
    "tall, from R": (
        pd.DataFrame(VALUES.T, range(1, len(PAIRS) + 1), ["V1", "V2", "V3"]).to_csv(),
        3,
    ),
    "wide": (pd.DataFrame(VALUES).to_csv(), 3),
    "wide, no index": (pd.DataFrame(VALUES).to_csv(index=False), 3),
    "wide, no header": (pd.DataFrame(VALUES).to_csv(header=False), 3),
    "wide, bare": (pd.DataFrame(VALUES).to_csv(header=False, index=False), 3),
    "wide, named": (WIDE.T.to_csv(), 3),
    "long": (LONG[["subject", "distance"]].to_csv(index=False), 3),
}
GROUPS = {
    "long": shuffled(LONG).to_csv(),
    "files joined with their headers": "".join(
        own.to_csv(index=False) for _, own in LONG.groupby("subject")
    ),
    "other titles": LONG.set_axis(["Participant ID", "left", "right", "x"], axis=1).to_csv(),
    "subjects under id": LONG.assign(subject=LONG["subject"].str[1])
    .rename(columns={"subject": "ID"})
    .to_csv(),
    "subjects under an odd title": LONG.rename(columns={"subject": "who"}).to_csv(),
    "merged cells": LONG.assign(
        subject=LONG["subject"].mask(LONG["subject"].duplicated())
    ).to_csv(),
    "trials": shuffled(LONG).assign(trial=range(len(LONG)), time=np.arange(len(LONG)) * 7).to_csv(),
    "a column each": pd.concat([ONE[["item1", "item2"]], WIDE], axis=1).to_csv(index=False),
    "and their mean": WIDE.assign(mean=VALUES.mean(0), SD=VALUES.std(0))
    .set_axis(joined("{}|{}"))
    .to_csv(),
    "a survey": pd.concat([SURVEY.map(lambda _: "How alike?")[:1], SURVEY]).to_csv(index=False),
    "subjects above sessions": SESSIONS.to_csv(),
    "spelt in two ways": LONG.assign(subject=["S0", *LONG["subject"][1:]]).to_csv(),
    "a row each": shuffled(WIDE.set_axis(joined("{} vs {}"))).T.to_csv(),
    "squares below each other": pd.concat(
        {f"s{i}": square(v) for i, v in enumerate(VALUES)}, names=["subject", "object"]
    ).to_csv(),
    **{
        template: shuffled(WIDE.set_axis(joined(template))).to_csv()
        for template in ("{}_{}", "{}-{}", "{} - {}", "('{}', '{}')", "{}_vs_{}", "d_{}_{}")
    },
}


def written(text):
    Path("it.csv").write_text(text, encoding="utf-8")
    return Path("it.csv")


@pytest.mark.parametrize("layout", LABELLED_SQUARES)
def test_one_labelled_rdm(layout):
    assert_holds(read(written(LABELLED_SQUARES[layout]))[0]["it"], VALUES[0])


@pytest.mark.parametrize("layout", UNLABELLED)
def test_row_and_column_numbers_are_neither_conditions_nor_subjects(layout):
    text, count = UNLABELLED[layout]
    regions, account = read(written(text), ordered=True)
    assert_holds(regions["it"], VALUES[:count])
    assert "come from order.txt" in account


@pytest.mark.parametrize("layout", GROUPS)
def test_named_pairs_of_several_subjects(layout):
    assert_holds(read(written(GROUPS[layout]))[0]["it"], VALUES)


@pytest.mark.parametrize("seed", range(10))
def test_generated_pair_lists(seed):
    random = np.random.default_rng(seed)
    kept = random.random(VALUES.shape) < random.uniform(0.4, 1.2)
    table, swap = LONG[kept.ravel()].copy(), random.random(kept.sum()) < 0.5
    table.loc[swap, ["item1", "item2"]] = table.loc[swap, ["item2", "item1"]].to_numpy()
    table = shuffled(table, seed)[random.permutation(table.columns)]
    options = {"sep": ";", "decimal": ","} if seed % 2 else {"index": False}
    assert_holds(read(written(table.to_csv(**options)))[0]["it"], np.where(kept, VALUES, np.nan))


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("labelled", [False, True])
def test_more_subjects_than_pairs(across, labelled):
    values = people(125)
    table = pd.DataFrame(values, [f"s{i}" for i in range(125)], joined("{}|{}"))
    text = (table if across else table.T).to_csv(header=labelled, index=labelled)
    np.testing.assert_allclose(read(written(text), not labelled)[0]["it"].values, values)


def test_an_empty_line_in_a_bare_column_is_a_missing_pair():
    values = np.where(np.arange(len(PAIRS)) == 5, np.nan, VALUES[0])
    text = pd.Series(values).to_csv(header=False, index=False)
    assert_holds(read(written(text), ordered=True)[0]["it"], values)


def test_sessions_regions_and_times_in_columns():
    parts = [
        LONG.assign(distance=LONG["distance"] * gain + shift, ROI=region, Session=shift, time=time)
        for region, time, gain in (("V1", 100, 1), ("V1", 200, 2), ("IT", 100, 3))
        for shift in (1, 3)
    ]
    regions, account = read(written(pd.concat(parts).to_csv(index=False)))
    assert list(regions) == ["V1 time 100", "V1 time 200", "IT time 100"]
    assert_holds(regions["V1 time 200"], 2 * VALUES + 2)
    assert "3 subjects (s0, s1, s2), each the mean of 2 sessions" in account


def test_unused_columns_and_codes_are_named():
    table = ONE.assign(rt=VALUES[1], note="ok", distance=[999, *VALUES[0, 1:]])
    regions, account = read(written(table.to_csv(index=False)))
    assert_holds(regions["it"], [np.nan, *VALUES[0, 1:]])
    assert "set aside rt, note" in account and "1 cells of 999" in account


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            LONG.drop(columns="subject").to_csv(),
            "lines 2 and 122: the pair cat, dog has two values",
        ),
        (ONE.assign(similarity=-VALUES[0]).to_csv(), "each of distance, similarity"),
        (shuffled(WIDE).to_csv(), "row numbers are out of order"),
        (WIDE.set_axis([f"q{i * 3}" for i in range(len(PAIRS))]).to_csv(), "are not pairs"),
        (TABLE.iloc[::-1, ::-1].to_csv(), "broom as condition 1, but the stated order has cat"),
        (WIDE.set_axis(["V1", "V2", "V3"], axis=1).to_csv(index=False), "could be visual areas"),
        (
            LONG.assign(distance=["ca. 2", *VALUES.ravel()[1:]]).to_csv(index=False),
            "line 2.*not a number",
        ),
        (LONG[:0].to_csv(), "holds no numbers"),
        (WIDE.set_axis(["anna", "bob", "bob"], axis=1).to_csv(), "two columns called 'bob'"),
        (TABLE.iloc[[*range(COUNT), 0]].to_csv(), "names a condition twice: cat"),
        (TABLE.rename(columns="my {}s".format).to_csv(), "but the rows are cat, dog"),
    ],
    ids=[
        "repeats",
        "two values",
        "sorted",
        "odd labels",
        "another order",
        "V1",
        "mistyped",
        "no values",
        "a title twice",
        "a row twice",
        "other labels on top",
    ],
)
def test_unclear_sheets_are_refused(text, message):
    with pytest.raises(ObjdimsError, match=message):
        read_rdms(written(text), order_file())


def test_numbers_stand_for_places_in_the_order_only_if_they_start_at_0_or_1():
    labels = [f"V{number}" for number in FROM_ONE]
    backwards = pd.DataFrame(TABLE.to_numpy(), labels, labels).iloc[::-1, ::-1]
    assert_holds(read(written(backwards.to_csv()), ordered=True)[0]["it"], VALUES[0])
    later = range(5, COUNT + 5)
    with pytest.raises(ObjdimsError, match="has 5 as condition 1"):
        read(written(pd.DataFrame(TABLE.to_numpy(), later, later).to_csv()), ordered=True)


def test_a_list_of_pairs_has_no_order_to_contradict():
    assert_holds(read(written(shuffled(ONE).to_csv()), ordered=True)[0]["it"], VALUES[0])


@pytest.mark.parametrize(("code", "is_code"), [(-99, True), (99, False)])
def test_a_code_for_no_answer_lies_far_outside_the_range(code, is_code):
    values = np.append(90 * VALUES[0, 1:] / VALUES[0].max(), code)
    expected = np.where(is_code & (values == code), np.nan, values)
    assert_holds(read(written(square(values).to_csv()), kind="dissimilarity")[0]["it"], expected)


def test_trials_are_not_counted_as_sessions():
    regions, account = read(written(ONE.assign(trial=range(len(ONE))).to_csv(index=False)))
    assert_holds(regions["it"], VALUES[0])
    assert "1 subject (1). The values" in account


def test_a_list_of_pairs_on_its_side_is_refused():
    pairs = pd.DataFrame(combinations("abcdefgh", 2), columns=["item1", "item2"])
    pairs.assign(distance=range(28)).T.to_csv("side.csv")
    with pytest.raises(ObjdimsError, match="Give each pair a row"):
        read_rdms(Path("side.csv"))
