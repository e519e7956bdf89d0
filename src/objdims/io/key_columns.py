"""Which columns tell apart the rows of one object: the rater, the dimension, the session."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import pandas as pd

from objdims.core.arrays import Ints
from objdims.core.errors import ObjdimsError
from objdims.core.names import IMAGE_SUFFIXES, name_key
from objdims.core.sheets import Stated
from objdims.io import titles
from objdims.io.grid import Grid
from objdims.io.sheet_layout import Layout


class Groups:
    """How columns divide the rows of a sheet."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.codes = cache(self._codes)

    def _codes(self, column: int) -> Ints:
        codes, cells = pd.factorize(np.array(self.grid.cells(column), object))
        keys = np.array([name_key(cell) for cell in cells], object)
        return pd.factorize(keys)[0][codes]

    def count(self, *columns: int | None) -> int:
        """How many different rows there are, by these columns alone."""
        joint = np.zeros(len(self.grid.rows), int)
        for column in columns:
            if column is not None:
                joint = pd.factorize(joint * len(joint) + self.codes(column))[0]
        return int(joint.max()) + 1

    def follows(self, column: int, *others: int | None) -> bool:
        return self.count(column, *others) == self.count(*others)


class KeyFinder:
    """Fills in the rater, the dimension and the repeats of a layout."""

    def __init__(self, layout: Layout, groups: Groups, labels: list[int], text: list[int]) -> None:
        self.layout, self.groups, self.grid = layout, groups, layout.grid
        self.labels = labels  # Columns of text or whole numbers.
        self.text = text

    def _free(self) -> list[int]:
        return [column for column in self.labels if column not in self.layout.key_columns()]

    def _titled(self, pattern: re.Pattern[str]) -> list[int]:
        return [c for c in self._free() if self.grid.says(c, pattern)]

    def _told_apart(self, *more: int) -> int:
        return self.groups.count(self.layout.objects, *self.layout.key_columns(), *more)

    def _divides(self, column: int) -> bool:
        return self._told_apart(column) > self._told_apart()

    def _completes(self, column: int) -> bool:
        """Whether rows come in sets, and this column tells which of its set each row is."""
        n_rows, now = len(self.grid.rows), self._told_apart()
        levels, then = self.groups.count(column), self._told_apart(column)
        # Ratings differ between rows too, but not with as few values as a set has rows.
        is_even = column in self.text or (levels <= 2 * n_rows / now and then >= 0.98 * n_rows)
        return now < 0.8 * n_rows and then >= 0.9 * n_rows and levels <= n_rows / 2 and is_even

    def _shown(self, column: int) -> str:
        cells = list(dict.fromkeys(self.grid.cells(column)))
        return f"'{self.grid.title(column)}' ({', '.join(cells[:3])}{'...' * (len(cells) > 3)})"

    def _only(self, columns: Iterable[int], role: str) -> int | None:
        """Columns that divide the rows alike, as a name and its number do, count as one."""
        distinct: list[int] = []
        for column in sorted(columns, key=lambda column: column not in self.text):
            follows = self.groups.follows
            if not any(follows(column, other) and follows(other, column) for other in distinct):
                distinct.append(column)
        if len(distinct) > 1:
            raise ObjdimsError(
                f"{self.grid.where}: the {role} could be in "
                f"{' or in '.join(map(self._shown, distinct))}. Say which with --{role}-column."
            )
        return distinct[0] if distinct else None

    def _holds_people(self, column: int) -> bool:
        cells, is_id = set(self.grid.cells(column)), titles.key(self.grid.header[column]) == "id"
        return is_id or all(titles.says(cell, titles.PERSON, titles.INITIAL) for cell in cells)

    def find(self, stated: Stated, values: Sequence[int], has_raters: bool) -> None:
        """`values` may hold ratings. `has_raters` says that the header names the raters."""
        layout, grid, groups = self.layout, self.grid, self.groups
        layout.rater = grid.stated(stated.rater_column)
        layout.dimension = grid.stated(stated.dimension_column)
        if layout.dimension is None and grid.find("dimension") in self._free():
            layout.dimension = grid.find("dimension")
        if layout.rater is None and not has_raters:
            raters = self._titled(titles.RATER)
            # A column with one value, or with a new one on each row, tells no people apart.
            people = [c for c in raters if groups.count(c) > 1 and self._recurs(c)]
            layout.rater = self._only(people or raters[:1], "rater")
        if self._told_apart() == len(grid.rows) == groups.count(layout.objects):
            return
        if layout.dimension is None:
            named = [c for c in self._titled(titles.DIMENSION) if c in self.text]
            varying = [c for c in named if not groups.follows(c, layout.objects)]
            finest = [c for c in varying if self._told_apart(c) == self._told_apart(*varying)]
            layout.dimension = self._only(finest or varying, "dimension")
        if layout.rater is None and not has_raters:
            people = [c for c in self._free() if self._holds_people(c) and self._divides(c)]
            layout.rater = self._only(filter(self._recurs, people), "rater")
        if layout.objects is not None:
            values = [column for column in values if column not in layout.key_columns()]
            self._find_untitled(stated, values, has_raters)
        # A trial's number tells any two rows apart, so it counts only within a rater.
        trials = self._titled(titles.TRIAL) if layout.rater is not None else []
        for column in [*self._titled(titles.REPEAT), *self._titled(titles.BLOCK), *trials]:
            if self._divides(column):
                layout.repeats += (column,)

    def _recurs(self, column: int) -> bool:
        return self.layout.objects is None or self.groups.count(column) < len(self.grid.rows)

    def _find_untitled(self, stated: Stated, values: Sequence[int], has_raters: bool) -> None:
        """Columns whose titles say nothing. Taking one for the dimension merges no values."""
        layout, grid = self.layout, self.grid
        generic = [column for column in values if grid.says(column, titles.VALUE)]
        one_value = len(values) == 1 or generic or grid.stated(stated.value_column) is not None
        lacks_dimension = bool(one_value or has_raters) and layout.dimension is None
        blocks = self._titled(titles.BLOCK) if lacks_dimension and generic else []
        unlogged = [column for column in self._free() if not titles.is_logged(grid.header[column])]
        unknown = blocks + [c for c in unlogged if not grid.says(c, titles.PERSONAL, titles.VALUE)]
        completing = [column for column in unknown if self._completes(column)]
        text = [column for column in completing if column in self.text]
        named = [c for c in text if not grid.cells(c)[0].lower().endswith(IMAGE_SUFFIXES)]
        knows_raters = has_raters or layout.rater is not None
        if named and lacks_dimension and knows_raters:
            layout.dimension = self._only(named, "dimension")
        elif completing and not any(map(self._completes, self._titled(titles.REPEAT))):
            roles = ["rater"] * (not knows_raters) + ["dimension"] * (layout.dimension is None)
            flags = " or ".join(f"--{role}-column" for role in roles)
            raise ObjdimsError(
                f"{grid.where} has several rows for each object, which differ in "
                f"{' and '.join(map(self._shown, completing))}. "
                + f"If that names the {' or the '.join(roles)}, say so with {flags}. " * bool(roles)
                + "If the rows are repeats to be averaged, call that column session."
            )
        elif lacks_dimension and generic and not (stated.dimensions or stated.value_column):
            self._refuse_factors([c for c in unknown if c in self.text], grid.title(generic[0]))

    def _refuse_factors(self, columns: Sequence[int], value: str) -> None:
        """Where each person rates an object on one dimension only, no two rows collide."""
        grid, count, objects = self.grid, self.groups.count, self.layout.objects
        for column in columns:
            is_factor = count(column, objects) > 1.5 * count(objects)
            is_few = count(column) < min(count(self.layout.rater), len(grid.rows) / 6)
            if is_factor and is_few and all(grid.cells(column)):
                raise ObjdimsError(
                    f"{grid.where}: {self._shown(column)} may name the dimension that is rated in "
                    f"'{value}'. If so, pass --dimension-column '{grid.title(column)}'. If all "
                    f"rows rate one dimension, pass --dimensions '{value}'."
                )
