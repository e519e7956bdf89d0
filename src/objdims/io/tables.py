"""Result tables as CSV: rounded, so that re-runs leave git clean, and safe in a spreadsheet."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from objdims.io.files import write_text

TEXT_COLUMNS = {
    "network", "other", "layer", "other_layer", "training", "other_training", "readout", "split",
    "test_set", "dimension", "other_dimension", "object", "other_object", "image", "region",
    "subject", "measure", "quantity", "against", "group", "verdict",
}  # fmt: skip
COUNTS = ("above_chance", "out_of")  # Whole numbers that may be empty.
_FORMULA_START = re.compile(r"^(?='*[=+\-@\t\r])")
_ESCAPE = re.compile(r"^'(?='*[=+\-@\t\r])")


def as_text(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell


def from_text(cell: str) -> str:
    return _ESCAPE.sub("", cell)


def write_table(path: Path, table: pd.DataFrame, own_units: Iterable[str] = ()) -> None:
    """Fractions keep 4 decimals. P-values and columns in `own_units` keep significant digits."""
    shown = table.copy()
    digits = dict.fromkeys(own_units, 7)
    digits |= {str(name): 4 for name in table if re.match(r"p(_|$)", str(name))}
    for name in table.columns:
        if not pd.api.types.is_numeric_dtype(table[name]):
            shown[name] = table[name].map({cell: as_text(cell) for cell in table[name].unique()})
        elif name in digits:
            shown[name] = table[name].map(f"{{:.{digits[name]}g}}".format, na_action="ignore")
        elif pd.api.types.is_float_dtype(table[name]):
            shown[name] = table[name].round(4) + 0.0  # Adding zero turns -0.0 into 0.0.
    shown.columns = pd.Index([as_text(name) for name in table.columns])
    write_text(path, shown.to_csv(index=False, lineterminator="\n"))


def read_table(path: Path, more_text: Iterable[str] = ()) -> pd.DataFrame:
    text = TEXT_COLUMNS.union(more_text)
    types = dict.fromkeys(text, "str") | dict.fromkeys(("k", *COUNTS), "Int64")
    table: pd.DataFrame = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    for name in text.intersection(table.columns):
        table[name] = table[name].fillna("").str.replace(_ESCAPE, "", regex=True)
    return table
