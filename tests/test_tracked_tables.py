"""The comparison of tracked tables accepts rounding, and nothing else."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from support import ROOT, shell
from tracked_tables import assert_tracked_tables_close, list_tracked_tables

INTERVALS = "tables/walbrin2024/intervals.csv"
SCORES = "tables/objects92/scores.csv"
COMPONENTS = "tables/objects92/components.csv"


@pytest.fixture(autouse=True)
def copy_tracked_tables(own_folder):
    for name in list_tracked_tables(ROOT):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, name)


def add_to_column(column, amount, row_count=1):
    def change(table):
        table.loc[: row_count - 1, column] += amount
        return table

    return change


def change_table(name, change):
    change(pd.read_csv(name)).to_csv(name, index=False)


def test_every_tracked_result_is_compared():
    tracked = shell("git ls-files --cached --others --exclude-standard tables metrics plots", ROOT)
    existing = {name for name in tracked.splitlines() if (ROOT / name).exists()}
    assert existing - set(list_tracked_tables(ROOT)) == {"plots/curves.vl.json"}


def test_rounding_and_a_rare_change_of_selection_are_accepted():
    change_table(INTERVALS, add_to_column("half_width", 5e-7, row_count=60))
    change_table(SCORES, add_to_column("r2", 0.02, row_count=2))
    change_table(COMPONENTS, lambda table: table.drop(index=3))
    assert_tracked_tables_close(Path(), ROOT)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        (INTERVALS, add_to_column("half_width", 0.002)),
        (INTERVALS, add_to_column("half_width", float("nan"))),
        (INTERVALS, add_to_column("dimension", "x")),
        (INTERVALS, lambda table: table.drop(index=3)),
        ("tables/walbrin2024/scores.csv", add_to_column("r2", 0.002)),
        ("tables/v4/encoding_summary.csv", add_to_column("median_r2", 0.002)),
        (SCORES, add_to_column("r2", 0.002, row_count=20)),
        (SCORES, add_to_column("r2", 0.2)),
        (SCORES, lambda table: table.drop(columns="sem")),
        (COMPONENTS, lambda table: table[100:]),
    ],
)
def test_a_changed_table_is_named(name, change):
    change_table(name, change)
    with pytest.raises(AssertionError, match=name):
        assert_tracked_tables_close(Path(), ROOT)


def test_a_changed_metric_and_a_missing_table_are_found():
    path = Path("metrics/v4.json")
    metrics = json.loads(path.read_text())
    metrics["resnet50"]["encoding_r2"] += 0.002
    path.write_text(json.dumps(metrics))
    with pytest.raises(AssertionError, match=r"metrics/v4\.json"):
        assert_tracked_tables_close(Path(), ROOT)
    Path(INTERVALS).unlink()
    with pytest.raises(AssertionError, match="lists of tables differ"):
        assert_tracked_tables_close(Path(), ROOT)
