"""A plain description of a ratings sheet, and its first part: where the objects are named."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from objdims.core.errors import ObjdimsError
from objdims.core.names import match_labels
from objdims.core.sheets import Stated
from objdims.io import titles
from objdims.io.grid import Grid
from objdims.io.headings import Header, Heading, object_headings, split_header
from objdims.io.image_column import match_image_rows
from objdims.io.numbers import readings
from objdims.io.object_column import ObjectFinder, counts_rows
from objdims.io.triplets import refuse_triplets
from objdims.io.worksheets import without_folder


class NoRatingsError(ObjdimsError):
    """The table holds something else, such as a codebook."""


@dataclass
class Layout:
    grid: Grid  # Only the rows that are read.
    header: Header
    objects: int | None = None  # The object column. None where the header names the objects.
    names: dict[str, str] = field(default_factory=dict)  # The object of each of its labels.
    rater: int | None = None  # The column of raters, and likewise of dimensions.
    dimension: int | None = None
    repeats: tuple[int, ...] = ()  # Runs or sessions, which are averaged within each rater.
    values: dict[int, Heading] = field(default_factory=dict)  # The columns of ratings.
    unused: dict[int, str] = field(default_factory=dict)  # All other columns, with the reason.
    spare: list[str] = field(default_factory=list)  # The label of each row that has no images.
    spare_titles: list[str] = field(default_factory=list)  # Likewise of each column.
    is_numbered: bool = False  # Whether the first column counts the rows.
    summaries: list[int] = field(default_factory=list)  # Lines with a mean or a total.
    image_objects: int | None = None  # If `objects` names images: the column of their objects.

    @property
    def name(self) -> str:
        """That of a dimension which no cell names."""
        return self.grid.worksheet or self.grid.path.stem

    def dimensions(self) -> list[str]:
        own = [heading.dimension or self.name for heading in self.values.values()]
        named = own if self.dimension is None else self.grid.cells(self.dimension)
        return list(dict.fromkeys(named))

    def titled_grid(self) -> Grid:
        """With the whole title of each column that the header's main row leaves unclear."""
        header, rows = self.grid.header, self.header.rows
        is_unclear = len(rows) > 1 and ("" in rows[0] or len(set(header)) < len(header))
        whole = self.header.titles(range(1, len(header))) if is_unclear else {}
        return replace(self.grid, header=[whole.get(c) or title for c, title in enumerate(header)])

    def key_columns(self) -> list[int]:
        return [c for c in (self.rater, self.dimension, *self.repeats) if c is not None]

    def free(self) -> list[int]:
        taken = {self.objects, self.image_objects, *self.key_columns(), *self.unused}
        return [column for column in range(len(self.grid.header)) if column not in taken]


def locate_objects(grid: Grid, objects: Sequence[str], stated: Stated) -> Layout:
    finder = ObjectFinder(objects)
    grid, header = split_header(without_folder(grid), finder.object_of)
    if not grid.rows:
        raise NoRatingsError(f"{grid.where} has no rows below its header.")
    refuse_triplets(grid, finder.object_of)
    column, image_objects = grid.stated(stated.object_column), None
    if image_rows := match_image_rows(grid, objects, stated):
        grid, column, image_objects = image_rows
    if column is None:
        others = (stated.rater_column, stated.dimension_column, stated.value_column)
        counts = finder.counts(grid, [grid.stated(title) for title in others])
        most = max(counts.values(), default=0)
        numeric = [c for c in range(len(grid.header)) if any(map(readings, grid.cells(c)))]
        headings = object_headings(header, numeric, objects) if len(numeric) >= most else {}
        in_header = len({heading.object for heading in headings.values()})
        if in_header > most:
            return Layout(grid, header, values=headings)
        column = finder.column(grid, counts)
        if in_header == most > 0 and titles.key(grid.header[column]) == "id":
            raise ObjdimsError(
                f"{grid.where}: '{grid.title(column)}' could number the objects or the raters. "
                "Say which with --object-column or --rater-column."
            )
        title = grid.header[column]
        is_data = finder.object_of(title) or all(readings(grid.header[c]) for c in numeric)
        is_name = title and not titles.says(title, titles.OBJECT)
        if is_data and is_name and any(map(readings, grid.header)):
            raise ObjdimsError(
                f"{grid.where} starts with the row of '{title}', with no title above each column. "
                "Add a header row, and quote any number that holds the delimiter."
            )
    keys = [grid.stated(stated.rater_column), grid.stated(stated.dimension_column)]
    keys += grid.titled(titles.RATER)
    keys += [c for c in range(column + 2)[: len(grid.header)] if not readings(grid.rows[0][1][c])]
    grid = grid.filled_down({column, *(key for key in keys if key is not None)})
    names = match_labels(objects, grid.cells(column), grid.where)
    spare = [label for label in grid.cells(column) if label not in names]
    is_numbered = counts_rows(grid.cells(0))
    grid = replace(grid, rows=[row for row in grid.rows if row[1][column] in names])
    return Layout(
        grid,
        header,
        column,
        names,
        spare=spare,
        is_numbered=is_numbered,
        image_objects=image_objects,
    )
