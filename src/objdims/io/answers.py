"""A ratings sheet and its layout, to one row for each answer, with an account of the reading."""

import numpy as np
import pandas as pd

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import name_key
from objdims.core.sheets import EACH_FILE, NO_CODE, Account, Stated
from objdims.io import titles
from objdims.io.missing_codes import find_codes
from objdims.io.numbers import NumberReader
from objdims.io.sheet_layout import Layout
from objdims.io.worksheets import note_unused

LABELS = ["object", "rater", "repeat", "dimension"]


def as_labels(labels: "pd.Series[str] | list[str]") -> pd.Categorical:
    """In order of appearance, with each name under its first spelling."""
    codes, given = pd.factorize(np.asarray(labels, object))
    spelling: dict[str, str] = {}
    first = np.array([spelling.setdefault(name_key(own), own) for own in given], object)
    merged, names = pd.factorize(first)
    return pd.Categorical.from_codes(merged[codes], pd.Index(names, dtype=object))


def _row_labels(layout: Layout, stated: Stated) -> dict[str, list[str]]:
    grid = layout.grid

    def cells(column: int | None, otherwise: str = "") -> list[str]:
        return [otherwise] * len(grid.rows) if column is None else grid.cells(column)

    raters = cells(layout.rater, grid.where if stated.rater_column == EACH_FILE else "")
    if layout.objects is None and layout.dimension is None:  # A row is a person, named or not.
        lines = (f"{grid.where} line {line}" for line, _ in grid.rows)
        raters = [name or line for name, line in zip(raters, lines, strict=True)]
    return {
        "object": [layout.names.get(label, "") for label in cells(layout.objects)],
        "rater": raters,
        "repeat": ["/".join([row[c] for c in layout.repeats]) for _, row in grid.rows],
        "dimension": cells(layout.dimension, layout.name),
    }


def read_answers(layout: Layout, stated: Stated, account: Account) -> pd.DataFrame:
    """The columns LABELS, line and value. An empty cell is NaN, and a nameless rater is ''."""
    grid, named = layout.grid, layout.dimension is not None
    every = sorted(layout.values.items())
    headings = {c: own for c, own in every if named or stated.wants(own.dimension or layout.name)}
    unwanted = "as not named by --dimensions"
    unused = layout.unused | dict.fromkeys(layout.values.keys() - headings.keys(), unwanted)
    numbers = NumberReader(grid, headings, stated.missing)
    n_rows, table = len(grid.rows), {}
    for role, labels in _row_labels(layout, stated).items():
        # A column's heading goes before the labels of the row.
        above = [getattr(heading, role, None) or "" for heading in headings.values()]
        both = as_labels([*labels, *above])
        is_above = np.array(above, object)[:, None] != ""
        codes = np.where(is_above, both.codes[n_rows:, None], both.codes[:n_rows])
        table[role] = pd.Categorical.from_codes(codes.ravel(), both.categories)
    answers = pd.DataFrame(table).assign(
        line=np.tile([line for line, _ in grid.rows], len(headings)),
        value=np.array([numbers.column(column) for column in headings], float).ravel(),
    )
    for role, column in (("rater", layout.rater), ("dimension", layout.dimension)):
        is_nameless = (answers[role] == "") & (column is not None)
        if len(lines := answers["line"][is_nameless & answers["value"].notna()]):
            raise grid.empty_cell(lines.iloc[0], grid.title(column or 0))
        answers = answers[~is_nameless]
    note_unused(layout.titled_grid(), unused, account)
    names = answers["dimension"].unique()
    others = {name: unwanted for name in names if not stated.wants(name)}
    if named and not stated.dimensions:
        stems = {titles.stem(name) for name in names}
        reasons = {name: titles.why_no_dimension(name, stems, False) for name in names}
        others = {name: reason for name, reason in reasons.items() if reason}
    account.set_aside(grid.name, others)
    account.set_aside(grid.name, {f"line {line}": "as summaries" for line in layout.summaries})
    answers = answers[~answers["dimension"].isin(others)]
    if len(answers):
        answers, codes_found = _without_codes(answers, layout, stated, account)
        account.understood.append(_in_words(answers, layout, [*stated.missing, *codes_found]))
    return answers


def _without_codes(
    answers: pd.DataFrame, layout: Layout, stated: Stated, account: Account
) -> tuple[pd.DataFrame, list[str]]:
    if NO_CODE in map(str.lower, stated.missing):
        return answers, []
    grid, values = layout.grid, answers["value"].to_numpy(copy=True)
    rows = {str(name): own for name, own in answers.groupby("dimension").indices.items()}
    found = find_codes({name: values[own] for name, own in rows.items()})
    if stated.missing:  # The user has stated the codes, so no other number is one.
        suspects = {
            f"{code:g} in {name}"
            for by_dimension in found.values()
            for name, codes in by_dimension.items()
            for code in codes
        }
        if suspects:
            account.notes.append(
                f"{grid.name}: {listing(sorted(suspects))} lies apart from the other ratings, and "
                "is kept, as --missing does not name it."
            )
        return answers, []
    if doubtful := found["doubtful"]:
        # Stating --missing ends the detection, so both suggestions name the certain codes too.
        certain = {code for codes in found["code"].values() for code in codes}
        uncertain = {code for codes in doubtful.values() for code in codes}
        raise ObjdimsError(
            f"{grid.where}: {_format_codes(uncertain)} in {listing(doubtful)} lies apart from the "
            f"other ratings. If it means no answer, pass --missing "
            f"{_format_codes(certain | uncertain)}. If it is a rating, pass --missing "
            f"{_format_codes(certain - uncertain) or NO_CODE}."
        )
    dropped = []
    for name, own in found["code"].items():
        coded = rows[name][np.isin(values[rows[name]], own)]
        values[coded] = np.nan
        shown = " and ".join(f"{code:g}" for code in own)
        dropped.append(f"{shown} in {name} ({len(coded)} of {len(rows[name])} cells)")
    reason = f"as codes for no answer, far outside the scale (--missing {NO_CODE} keeps them)"
    account.set_aside(grid.name, dict.fromkeys(dropped, reason))
    used = {code for own in found["code"].values() for code in own}
    return answers.assign(value=values), [f"{code:g}" for code in sorted(used)]


def _format_codes(codes: set[float]) -> str:
    return ",".join(sorted(f"{code:g}" for code in codes))


def _in_words(answers: pd.DataFrame, layout: Layout, codes: list[str]) -> str:
    grid = layout.grid
    roles = {"object": layout.objects, "rater": layout.rater, "dimension": layout.dimension}
    if layout.dimension is not None and len(layout.values) == 1:
        roles["value"] = next(iter(layout.values))
    if layout.image_objects is not None:
        roles |= {"image": layout.objects, "object": layout.image_objects}
    parts = ["the columns' titles name the objects"] * (layout.objects is None)
    titled = {role: grid.title(column) for role, column in roles.items() if column is not None}
    parts += [f"the {role} column is '{title}'" for role, title in titled.items()]
    parts += [f"each rater's answers are averaged over '{grid.title(c)}'" for c in layout.repeats]
    if (n_rows := len(layout.header.rows)) > 1:
        parts.append(f"the header has {n_rows} rows")
    dimensions = [name for name in answers["dimension"].unique() if name]
    raters = [name.removeprefix(f"{grid.where} ") for name in answers["rater"].unique() if name]
    codes = [code for code in codes if code.lower() != NO_CODE]
    return (
        f"{grid.name}: {'; '.join(parts)}. "
        f"Dimensions ({len(dimensions)}): {', '.join(dimensions)}. "
        + (f"Raters ({len(raters)}): {', '.join(raters)}. " if raters else "Raters: none named. ")
        + f"Missing codes: {', '.join(codes) or NO_CODE}."
    )
