"""The role of each column of a ratings sheet: as stated, or as only one reading allows."""

from collections import Counter
from dataclasses import replace

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import name_key
from objdims.core.sheets import Stated
from objdims.io import titles
from objdims.io.headings import Heading, rater_headings
from objdims.io.key_columns import Groups, KeyFinder
from objdims.io.numbers import NumberReader, readings
from objdims.io.object_column import counts_rows
from objdims.io.sheet_layout import Layout, NoRatingsError


class ColumnSorter:
    """Completes a layout whose objects are located."""

    def __init__(self, layout: Layout, stated: Stated) -> None:
        self.layout, self.stated, self.grid = layout, stated, layout.grid
        numbers = NumberReader(self.grid, layout.free(), stated.missing)
        self.groups = Groups(self.grid)
        self.value = self.grid.stated(stated.value_column)
        shares = {column: numbers.share_numeric(column) for column in layout.free()}
        self.numeric = [c for c in shares if shares[c] >= 0.5 or self._must_be_numeric(c)]
        self.whole = set(filter(numbers.are_whole, self.numeric))
        self.titles = layout.header.titles(self.numeric)

    def _must_be_numeric(self, column: int) -> bool:
        """So that a word among its ratings is an error, and does not cost the whole column."""
        is_named = name_key(self.grid.header[column]) in map(name_key, self.stated.dimensions)
        return is_named or column == self.value or column in self.layout.values

    def sort(self) -> Layout:
        layout = self.layout
        if layout.objects is None:
            self._sort_beside_objects()
        else:
            self._sort_by_title()
        for column in layout.free():
            if column not in layout.values:
                layout.unused[column] = "as text" if any(self.grid.cells(column)) else "as empty"
        if not layout.values:
            raise NoRatingsError(
                f"{self.grid.where} has no column of numbers to rate objects by. Its columns: "
                f"{listing(filter(None, self.grid.header))}. Name any that is a dimension with "
                "--dimensions."
            )
        self._drop_summary_rows()
        return layout

    def _find_keys(self, values: list[int], has_raters: bool = False) -> None:
        layout = self.layout
        free = [c for c in layout.free() if c not in layout.values and any(self.grid.cells(c))]
        free = [c for c in free if not self._is_asked_for(c, self.titles.get(c, ""))]
        text = [column for column in free if column not in self.numeric]
        labels = [column for column in free if column in text or column in self.whole]
        KeyFinder(layout, self.groups, labels, text).find(self.stated, values, has_raters)

    def _sort_beside_objects(self) -> None:
        layout, grid = self.layout, self.grid
        self._find_keys([])
        stems = {titles.stem(heading.dimension) for heading in layout.values.values()}
        for column in set(layout.free()) & set(self.numeric):
            if column not in layout.values:
                layout.unused[column] = "as naming no object that has images"
                layout.spare_titles.append(self.titles[column])
                continue
            own = layout.values[column].dimension
            reason = titles.why_no_dimension(own, stems, whole_numbers=False)
            if reason and not self._is_asked_for(column, own):
                layout.unused[column] = reason
        layout.values = {c: h for c, h in layout.values.items() if c not in layout.unused}
        text = [c for c in layout.free() if c not in self.numeric]
        unique = [c for c in text if self.groups.count(c) == len(grid.rows)]
        labels = [c for c in unique if not titles.is_logged(grid.header[c])]
        is_bare = not any(heading.dimension for heading in layout.values.values())
        if is_bare and labels and not layout.key_columns():
            raise ObjdimsError(
                f"{grid.where} has a column for each object, and '{grid.title(labels[0])}' "
                f"({listing(grid.cells(labels[0]), 3)}) could name dimensions or raters. Say which "
                "with --dimension-column or --rater-column."
            )

    def _sort_by_title(self) -> None:
        layout, grid = self.layout, self.grid
        stems = {titles.stem(title) for title in self.titles.values()}
        reasons = {c: self._why_no_dimension(c, title, stems) for c, title in self.titles.items()}
        rated = {column: title for column, title in self.titles.items() if not reasons[column]}
        layout.values = rater_headings(grid, layout.header, rated, self.stated)
        self._find_keys([c for c in rated if not titles.is_logged(rated[c])], bool(layout.values))
        keys = layout.key_columns()
        layout.unused |= {c: why for c, why in reasons.items() if why and c not in keys}
        averaged = {titles.stem(heading.dimension) for heading in layout.values.values()}
        rest = []
        for column in (c for c in layout.free() if c in rated and c not in layout.values):
            title = rated[column]
            if averaged and (titles.stem(title) in averaged or titles.is_statistic(title)):
                layout.unused[column] = titles.AS_STATISTICS
            elif keys and (reason := self._why_no_answer(column, title)):
                layout.unused[column] = reason
            else:
                rest.append(column)
        if self.value is not None or (layout.dimension is not None and rest):
            chosen = [] if layout.values else [self._value_column(rest)]
            layout.unused |= {c: "as other than the value column" for c in rest if c not in chosen}
            rest = chosen
        if twice := [k for k, n in Counter(name_key(rated[c]) for c in rest).items() if n > 1]:
            raise ObjdimsError(f"{grid.where} has two columns called {listing(twice)}. Rename one.")
        layout.values |= {c: Heading(rated[c] if layout.dimension is None else "") for c in rest}

    def _is_asked_for(self, column: int, title: str) -> bool:
        exact = Stated(tuple(name for name in self.stated.dimensions if "*" not in name))
        if column == self.value or exact.names(title):
            return True
        # With one row for each object, numbers under these titles are ratings.
        is_quality = titles.key(title) in ("person", "user", "judge")
        return is_quality and self.groups.count(self.layout.objects) == len(self.grid.rows)

    def _why_no_dimension(self, column: int, title: str, stems: set[str]) -> str | None:
        grid, objects = self.grid, self.layout.objects or 0
        if self._is_asked_for(column, title):
            return None
        if not title and column > objects:
            line, cells = next(row for row in grid.rows if readings(row[1][column]))
            raise ObjdimsError(
                f"{grid.where}, line {line}: '{cells[column]}' stands in a column with no "
                "title. Give it one, or quote any number or name that holds the delimiter."
            )
        is_first = column == 0 and column in self.whole
        numbers_rows = is_first and (titles.key(title) in ("x", "1") or self.layout.is_numbered)
        is_label = column in self.whole and titles.says(title, titles.OBJECT, titles.RATER)
        is_count = title.lower().endswith(("index", "number")) and counts_rows(grid.cells(column))
        if not title or numbers_rows or is_label or is_count:
            return "as counters or labels"
        return titles.why_no_dimension(title, stems, column in self.whole)

    def _why_no_answer(self, column: int, title: str) -> str | None:
        """In a sheet of answers, some numbers are about the person or the trial."""
        groups, rater = self.groups, self.layout.rater
        if self._is_asked_for(column, title):
            return None
        is_logged, is_personal = titles.is_logged(title), titles.says(title, titles.PERSONAL)
        if rater is not None and groups.count(rater) < len(self.grid.rows) / 3:
            varies = groups.count(column) > 1
            if groups.follows(column, rater) and (varies or is_personal or is_logged):
                return "as the same throughout each rater's rows"
        # On a short scale, a duration is a rating like any other.
        is_scale = titles.key(title) in ("duration", "time", "run") and column in self.whole
        if is_logged and not (is_scale and 2 < groups.count(column) <= 11):
            return "as records of the experiment"
        return None

    def _value_column(self, columns: list[int]) -> int:
        if self.value is not None and self.value in (
            self.layout.objects,
            *self.layout.key_columns(),
        ):
            raise ObjdimsError(f"{self.grid.where}: --value-column names a column of labels.")
        if self.value is not None:
            return self.value
        named = [c for c in columns if titles.says(self.titles[c], titles.VALUE, titles.MEAN)]
        if len(likely := named or columns) > 1:
            shown = " or ".join(f"'{self.titles[column]}'" for column in likely)
            dimension = self.grid.title(self.layout.dimension or 0)
            raise ObjdimsError(
                f"{self.grid.where} names its dimensions in '{dimension}', and their values could "
                f"be in {shown}. Say which with --value-column."
            )
        return likely[0]

    def _drop_summary_rows(self) -> None:
        """A row of means below the raters is no further rater."""
        layout, grid = self.layout, self.grid
        column = layout.rater
        if column is None and layout.objects is None and layout.dimension is None:
            column = 0
        if column is not None:
            labels = {cell for cell in set(grid.cells(column)) if titles.says(cell, titles.SUMMARY)}
            if rows := [row for row in grid.rows if row[1][column] not in labels]:
                layout.summaries = [line for line, cells in grid.rows if cells[column] in labels]
                layout.grid = replace(grid, rows=rows)
