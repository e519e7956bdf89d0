"""Ratings sheets, read one by one and merged by object."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import listing_with_nearest, name_key
from objdims.core.ratings import Ratings
from objdims.core.sheets import EACH_FILE, Account, Stated, is_called
from objdims.io import titles
from objdims.io.answers import LABELS, as_labels, read_answers
from objdims.io.grid import Grid
from objdims.io.object_column import label_columns
from objdims.io.rating_scale import detect_scales
from objdims.io.sheet_columns import ColumnSorter
from objdims.io.sheet_layout import Layout, NoRatingsError, locate_objects
from objdims.io.worksheets import Book


class Reading(NamedTuple):
    ratings: Ratings  # Of those of the objects that the sheets have.
    spare: list[str]  # The labels that have no images.
    account: Account


@dataclass(frozen=True)
class Sheet:
    book: Book
    stated: Stated

    @classmethod
    def read(cls, path: Path, stated: Stated | None = None) -> "Sheet":
        stated = stated or Stated()
        own = {name_key(title) for title in stated.columns().values() if not title.isdecimal()}

        def is_title(cell: str) -> bool:
            return name_key(cell) in own or titles.says(cell, titles.OBJECT, titles.RATER)

        return cls(Book.read(path, is_title), stated)

    def labels(self) -> set[str]:
        """Every cell, and every start or end of a survey's titles, that could name an object."""
        found: set[str] = set()
        for grid in self.book.grids:
            column = grid.stated(self.stated.object_column)
            for own in label_columns(grid) if column is None else [column]:
                found.update(grid.cells(own))
            has_keys = grid.titled(titles.RATER, titles.DIMENSION)
            if column is None and has_keys and not grid.titled(titles.OBJECT):
                for title in grid.header:
                    for word in titles.WORD.finditer(title):
                        found.update((title[: word.end()], title[word.start() :]))
        return found - {""}

    def layouts(self, objects: Sequence[str], account: Account) -> list[Layout]:
        def describe(grid: Grid) -> Layout:
            layout = locate_objects(grid, objects, self.stated)
            return ColumnSorter(layout, self.stated).sort() if layout.grid.rows else layout

        def n_rated(grid: Grid) -> int:
            try:
                layout = describe(grid)
            except ObjdimsError as error:  # Ratings with a fault are ratings still.
                size = min(len(objects), max(len(grid.rows), len(grid.header)))
                return 0 if isinstance(error, NoRatingsError) or size <= len(objects) / 2 else size
            in_header = {heading.object for heading in layout.values.values()} - {None}
            return len(in_header.union(layout.names.values()))

        book, grids = self.book, self.book.grids
        counts = {grid.worksheet: n_rated(grid) for grid in grids} if len(grids) > 1 else {}
        few = min(2, max(counts.values(), default=0) / 2)
        chosen = book.choose(lambda g: counts[g.worksheet] > few, account, self.stated.worksheets)
        return [describe(grid) for grid in chosen]

    def ratings(self, objects: Sequence[str]) -> Reading:
        return read_ratings([self], objects)


def read_ratings(sheets: Sequence[Sheet], objects: Sequence[str], complete: bool = True) -> Reading:
    """If `complete`, the sheets must hold all the stated dimensions. A test set's need not."""
    account, stated, spare = Account(), sheets[0].stated, []
    layouts = [layout for sheet in sheets for layout in sheet.layouts(objects, account)]
    _name_after_files(layouts, stated)
    tables = []
    for layout in layouts:
        grid, own = layout.grid, list(dict.fromkeys(layout.spare))
        spare += own + layout.spare_titles
        if not grid.rows:
            raise ObjdimsError(
                f"{grid.where} names none of the objects, such as "
                f"{listing_with_nearest(objects[:3], own)}. "
                "They must stand in a column, which --object-column names, or in the titles."
            )
        tables.append(read_answers(layout, stated, account))
        if own:
            shown = listing(label or "(no name)" for label in own)
            account.notes.append(
                f"{grid.name}: {len(layout.spare)} rows have no images and are ignored: {shown}."
            )
    answers = _stacked(tables)
    _note_gaps(answers, layouts, account)
    rated = set(answers["object"].unique())
    named = [name for name in objects if name in rated]
    dimensions = tuple(answers["dimension"].unique())
    lacking = [p for p in stated.dimensions if not any(is_called(d, p) for d in dimensions)]
    if lacking and (complete or not dimensions):
        there = [name for layout in layouts for name in layout.dimensions()]
        raise ObjdimsError(
            f"--dimensions: there is no {listing_with_nearest(lacking, there)} in "
            f"{listing(layout.grid.where for layout in layouts)}, only {listing(there)}."
        )
    answers = _without_copies(answers[answers["value"].notna()], layouts, account)
    return Reading(_averaged(answers, named, dimensions), spare, account)


def _name_after_files(layouts: Sequence[Layout], stated: Stated) -> None:
    """A column called rating may hold one dimension in size.csv and another in weight.csv."""
    generic = [
        (layout, column, heading)
        for layout in layouts
        for column, heading in layout.values.items()
        if titles.says(heading.dimension, titles.VALUE)
        or (heading.dimension and column == layout.grid.stated(stated.value_column))
    ]
    if len({id(layout) for layout, _, _ in generic}) < 2 or stated.rater_column == EACH_FILE:
        return
    title = generic[0][2].dimension
    if stated.value_column:
        for layout, column, heading in generic:
            layout.values[column] = heading._replace(dimension="")
    elif not stated.names(title) and len({name_key(h.dimension) for _, _, h in generic}) == 1:
        files = [layout for layout, _, _ in generic]
        if set(files[0].names.values()) & set(files[1].names.values()):
            raise ObjdimsError(
                f"{listing(own.grid.where for own in files)} each have a column '{title}'. If "
                f"these are the dimensions {listing(own.name for own in files)}, pass "
                f"--value-column '{title}'. If they are one dimension, pass "
                f"--dimensions '{title}'."
            )


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """With the column source, and one spelling of each label over all the sheets."""
    parts = [table[["line", "value"]].assign(source=index) for index, table in enumerate(tables)]
    stacked = pd.concat(parts, ignore_index=True)
    for role in LABELS:
        labels = union_categoricals([table[role] for table in tables])
        stacked[role] = as_labels(list(labels.categories))[labels.codes]
    return stacked


def _note_gaps(answers: pd.DataFrame, layouts: Sequence[Layout], account: Account) -> None:
    """An object that one file misspells would otherwise lose that file's dimensions unseen."""
    every = list(answers["object"].unique())
    for index, layout in enumerate(layouts):
        own = answers["dimension"][answers["source"] == index].unique()
        rated = set(answers["object"][answers["dimension"].isin(own)].unique())
        if len(own) and (lacking := [name for name in every if name not in rated]):
            account.notes.append(
                f"Not in {layout.grid.name}, so left out of its dimensions: "
                f"{listing_with_nearest(lacking, layout.spare)}."
            )


def _without_copies(
    answers: pd.DataFrame, layouts: Sequence[Layout], account: Account
) -> pd.DataFrame:
    """Two values for one cell need a rater or a session to tell them apart."""
    cell = ["object", "dimension"]
    nameless = answers["rater"] == ""
    if nameless.any() and not nameless.all():
        mixed = nameless.groupby([answers[role] for role in cell]).transform("nunique") > 1
        if mixed.any():
            _refuse_conflict(answers[mixed].drop_duplicates([*cell, "source"]), cell, layouts)
    if not answers.duplicated(LABELS).any():
        return answers
    distinct = answers.drop_duplicates([*LABELS, "value"])
    if (clashing := distinct.duplicated(LABELS, keep=False)).any():
        _refuse_conflict(distinct[clashing], LABELS, layouts)
    for source, copies in answers.drop(distinct.index).groupby("source"):
        account.notes.append(
            f"{layouts[source].grid.name}: {len(copies)} ratings repeat an earlier one exactly, "
            f"and count once (line {listing(sorted(set(copies['line'])))})."
        )
    return distinct


def _refuse_conflict(clashing: pd.DataFrame, cell: list[str], layouts: Sequence[Layout]) -> None:
    one, other = next(iter(clashing.groupby(cell)))[1].head(2).itertuples()
    first, second = (f"{layouts[own.source].grid.where}, line {own.line}" for own in (one, other))
    if one.source != other.source and one.rater and other.rater:
        remedy = "Name different people differently, or add a column called session."
    elif one.source != other.source:
        remedy = f"Keep one, or pass --rater-column {EACH_FILE} if each file is one rater."
    elif one.rater:
        remedy = "Tell them apart with --dimension-column, or in a column called session."
    else:
        remedy = "Keep one, or tell them apart with --rater-column or --dimension-column."
    raise ObjdimsError(
        f"Two ratings disagree about {one.object} on {one.dimension}"
        + f" by {one.rater}" * bool(one.rater and other.rater)
        + f": {one.value:g} ({first}) and {other.value:g} ({second}). {remedy}"
    )


def _averaged(answers: pd.DataFrame, objects: list[str], dimensions: tuple[str, ...]) -> Ratings:
    """Each rater counts once, however many sessions they had."""
    raters = sorted(answers["rater"].unique(), key=name_key) or [""]
    axes = {"rater": raters, "object": objects, "dimension": dimensions}
    places = tuple(answers[role].cat.set_categories(own).cat.codes for role, own in axes.items())
    totals, counts = np.zeros((2, len(raters), len(objects), len(dimensions)))
    np.add.at(totals, places, answers["value"].to_numpy())
    np.add.at(counts, places, 1)
    with np.errstate(invalid="ignore"):
        by_rater = totals / counts
        means = np.nansum(by_rater, 0) / (counts > 0).sum(0)
    scale = detect_scales(answers, dimensions)
    return Ratings(
        tuple(objects), dimensions, means, by_rater if any(raters) else None, scale=scale
    )
