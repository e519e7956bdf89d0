"""Comparing the tables that git tracks with those of a fresh run, on any processor."""

import json
import math

import numpy as np
import pandas as pd

PATTERNS = ("tables/*/*", "metrics/*.json", "plots/*.csv")
# Numbers agree within ATOL + RTOL * |expected|. Text, columns and the order of rows are equal.
ATOL = 1e-3
RTOL = 1e-4
# These hold the paper's read-out of features that are extracted anew in float32. Where two
# components nearly tie, the processor's rounding selects one, which changes a few rows by more.
SELECTION_TABLES = {
    "plots/objects92.csv",
    *(
        f"tables/objects92/{name}.csv"
        for name in ("components", "curves", "overlap", "scores", "unique")
    ),
}
MAX_CHANGED_ROW_SHARE = 0.05
MAX_R2_CHANGE = 0.1


def list_tracked_tables(root):
    paths = (path for pattern in PATTERNS for path in root.glob(pattern))
    return sorted(path.relative_to(root).as_posix() for path in paths)


def read_table(path):
    if path.suffix == ".json":
        return pd.json_normalize(json.loads(path.read_text())).sort_index(axis="columns")
    return pd.read_csv(path)


def assert_tracked_tables_close(actual_root, expected_root):
    names = list_tracked_tables(expected_root)
    assert names, f"{expected_root} has no tracked tables"
    assert list_tracked_tables(actual_root) == names, "the lists of tables differ"
    for name in names:
        actual = read_table(actual_root / name)
        expected = read_table(expected_root / name)
        if name in SELECTION_TABLES:
            assert_most_rows_close(actual, expected, name)
        else:
            pd.testing.assert_frame_equal(
                actual, expected, check_dtype=False, atol=ATOL, rtol=RTOL, obj=name
            )


def assert_most_rows_close(actual, expected, name):
    """Match rows by their text and integer cells, since a selection may add or remove a row."""
    assert list(actual) == list(expected), f"{name} has other columns"
    numbers = pd.concat([actual, expected]).select_dtypes(float)
    float_columns = [column for column in numbers if column != "k"]  # Empty for ridge, so a float.
    keys = [column for column in expected if column not in float_columns]
    pairs = actual.merge(expected, on=keys, suffixes=("_actual", ""), validate="one_to_one")
    is_close = np.ones(len(pairs), bool)
    for column in float_columns:
        values = pairs[f"{column}_actual"], pairs[column]
        is_close &= np.isclose(*values, atol=ATOL, rtol=RTOL, equal_nan=True)
        if column.endswith("r2"):
            np.testing.assert_allclose(*values, atol=MAX_R2_CHANGE, err_msg=f"{name}: {column}")
    changed_count = max(len(actual), len(expected)) - is_close.sum()
    limit = math.ceil(MAX_CHANGED_ROW_SHARE * len(expected))
    assert changed_count <= limit, f"{name}: {changed_count} rows changed, and the limit is {limit}"
