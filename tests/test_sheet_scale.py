"""A rating scale is detected only from individual raters' answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from objdims.io.ratings import Sheet

OBJECTS = [f"tool_{letter}" for letter in "abcdefgh"]
UNBOUNDED = [-np.inf, np.inf]


def read_table(table):
    table.to_csv("ratings.csv", index=False)
    return Sheet.read(Path("ratings.csv")).ratings(OBJECTS).ratings


def make_answers(rater_count=3, **ends):
    """Return a row for each rater and object, with integers that reach both `ends`."""
    tables = []
    for index in range(rater_count):
        columns = {
            name: np.roll(np.linspace(*pair, 8).round(), index) for name, pair in ends.items()
        }
        tables.append(pd.DataFrame({"object": OBJECTS, "rater": f"r{index}", **columns}))
    return pd.concat(tables, ignore_index=True)


@pytest.mark.parametrize("ends", [(1, 5), (1, 7), (0, 10), (0, 100), (-3, 3)])
def test_answers_that_reach_both_ends_show_the_scale(ends):
    assert read_table(make_answers(size=ends)).scale.tolist() == [list(ends)]


@pytest.mark.parametrize("ends", [(2, 7), (1, 12), (0, 97), (-2, 3), (10, 500)])
def test_other_ranges_show_no_scale(ends):
    assert read_table(make_answers(size=ends)).scale is None


def test_means_single_raters_and_measurements_show_no_scale():
    single = make_answers(1, size=(1, 7))
    assert read_table(single).scale is None
    assert read_table(single.drop(columns="rater")).scale is None
    measured = make_answers(size=(1, 7))
    measured.loc[3, "size"] = 4.89
    assert read_table(measured).scale is None


def test_sessions_are_not_averaged_before_detection():
    first = make_answers(size=(1, 7))
    second = first.assign(size=np.roll(first["size"], 1))
    table = pd.concat([first.assign(session=1), second.assign(session=2)])
    assert read_table(table).scale.tolist() == [[1, 7]]


def test_the_scale_follows_a_subset_of_dimensions():
    ratings = read_table(make_answers(size=(1, 7), weight=(3, 40), grip=(1, 5)))
    assert ratings.scale.tolist() == [[1, 7], UNBOUNDED, [1, 5]]
    assert ratings.only(["grip", "weight"]).scale.tolist() == [[1, 5], UNBOUNDED]
