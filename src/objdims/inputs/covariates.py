"""Numbers for each object that networks are to be tested against."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from objdims.core.errors import ObjdimsError, listing, reworded
from objdims.core.names import listing_with_nearest
from objdims.core.ratings import Ratings
from objdims.core.sheets import Account
from objdims.inputs.image_ratings import read_by_object_or_image
from objdims.inputs.kind import Kind
from objdims.inputs.matching import FEWEST_RATED
from objdims.io import titles
from objdims.io.grid import Grid
from objdims.io.numbers import is_empty
from objdims.io.ratings import Sheet

_FLAGS = {"--dimensions": "--covariate-columns", "--missing": "--covariate-missing"}
_MEASURES = (titles.AS_STATISTICS, titles.AS_TIMINGS)
_TRUTH = dict.fromkeys(("yes", "y", "true"), "1") | dict.fromkeys(("no", "n", "false"), "0")


def _for_covariates(text: str) -> str:
    """The sheets are read like ratings, but have flags of their own."""
    for word, own in (*_FLAGS.items(), ("Dimensions (", "Covariates (")):
        text = text.replace(word, own)
    return text


def _with_numbers_for_truth(grid: Grid) -> Grid:
    for column in range(len(grid.header)):
        cells = grid.cells(column)
        if all(cell.lower() in _TRUTH or is_empty(cell) for cell in cells):
            grid = grid.with_column(column, [_TRUTH.get(cell.lower(), cell) for cell in cells])
    return grid


def _every_measure(sheets: list[Sheet], objects: Sequence[str]) -> tuple[str, ...]:
    """Reaction times, spreads and counts are no ratings, but they are covariates like any other."""
    names, more = list[str](), list[str]()
    for layout in (own for sheet in sheets for own in sheet.layouts(objects, Account())):
        names += layout.dimensions()
        if layout.objects is not None and not layout.key_columns():
            unused = {layout.grid.header[column]: why for column, why in layout.unused.items()}
            more += [t for t, why in unused.items() if why in _MEASURES or titles.key(t) == "count"]
    return (*names, *more) if more else ()


class Covariates(Kind):
    def read(self) -> None:
        self._sheets: list[Sheet] = []
        with self.problems.catching():
            self._sheets = list(map(self._sheet, self.study.covariates))
        self.books += [sheet.book for sheet in self._sheets]

    def _sheet(self, path: Path) -> Sheet:
        """A 9 that means no answer among ratings is a number of letters here."""
        study = self.study
        missing = study.covariate_missing or study.missing * (path in study.ratings)
        stated = replace(study.stated, dimensions=study.covariate_columns, missing=missing)
        book = Sheet.read(path, stated).book
        if not any(
            grid.titled(titles.DIMENSION) or grid.stated(stated.dimension_column) is not None
            for grid in book.grids
        ):
            stated = replace(stated, value_column=None)
        return Sheet(replace(book, grids=list(map(_with_numbers_for_truth, book.grids))), stated)

    def _needed(self) -> list[str]:
        """The objects that have ratings or responses."""
        inputs, ratings = self.inputs, self.inputs.ratings.get(self.inputs.main)
        needed = list(ratings.objects if ratings else ())
        if inputs.recordings:
            stimuli = inputs.stimuli[inputs.main]
            object_of = dict(zip(stimuli.images, stimuli.image_objects, strict=True))
            needed += [object_of.get(name, name) for name in inputs.recordings.conditions]
        return list(dict.fromkeys(needed))

    def finish(self) -> None:
        if not (self._sheets and (needed := self._needed())):
            return
        where = listing(path.name for path in self.study.covariates)
        stimuli = self.inputs.stimuli[self.inputs.main]
        with reworded(_for_covariates):
            names = self.study.covariate_columns or _every_measure(self._sheets, stimuli.objects)
            sheets = [Sheet(s.book, replace(s.stated, dimensions=names)) for s in self._sheets]
            given, spare, account = read_by_object_or_image(sheets, stimuli)
            codes = "".join(f" {note}" for note in account.notes if "--missing" in note)
            with reworded(lambda text: text + codes):
                given = self._complete(given, needed, spare, where)
            given.require_variation(where, FEWEST_RATED)
        self.tell(Account(*(list(map(_for_covariates, own)) for own in vars(account).values())))
        self.inputs.covariates = given

    def _complete(self, given: Ratings, rated: list[str], spare: list[str], where: str) -> Ratings:
        whole = ~np.isnan(given.values).any(1) & np.isin(given.objects, rated)
        if given.images:  # An object needs the covariates of all its images.
            stimuli = self.inputs.stimuli[self.inputs.main]
            is_covered = np.isin(stimuli.images, list(compress(given.images, whole)))
            whole &= ~np.isin(given.objects, list(compress(stimuli.image_objects, ~is_covered)))
        objects = tuple(compress(given.objects, whole))
        if missing := [name for name in rated if name not in objects]:
            empty = list(compress(given.dimensions, np.any(np.isnan(given.values), axis=0)))
            names = listing_with_nearest(missing, spare)
            fault = f"{where} has no {listing(empty) or 'row'} for {names}"
            if not self.study.drop_unrated:
                raise ObjdimsError(
                    f"{fault}. Fill these in, or leave them out of the comparison with covariates "
                    "with --drop-unrated."
                )
            self.inputs.notes.append(f"{fault}, so the comparison with covariates leaves them out.")
        images = tuple(compress(given.images, whole))
        return Ratings(objects, given.dimensions, given.values[whole], images=images)
