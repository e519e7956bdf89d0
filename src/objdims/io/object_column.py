"""Which column of a ratings sheet names the objects."""

from collections.abc import Sequence
from functools import cache

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import aliases, name_key
from objdims.io import titles
from objdims.io.grid import Grid
from objdims.io.numbers import readings


def label_columns(grid: Grid, whole_numbers: bool = False) -> list[int]:
    """The first column, any with an object's title, and any that starts with text."""

    def could_label(column: int) -> bool:
        cells = [cells[column] for _, cells in grid.rows[:20] if cells[column]]
        is_whole = whole_numbers and all(name_key(cell).lstrip("-").isdecimal() for cell in cells)
        return is_whole or not all(map(readings, cells))

    titled = {0, *grid.titled(titles.OBJECT)}
    return [c for c in range(len(grid.header)) if c in titled or could_label(c)]


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether the cells run 1, 2, 3 or 0, 1, 2, as R and pandas number rows."""
    cells = [cell for cell in cells if cell.isdecimal()]
    numbers = [str(number) for number in range(len(cells) + 1)]
    return len(cells) > 1 and cells in (numbers[:-1], numbers[1:])


class ObjectFinder:
    def __init__(self, objects: Sequence[str]) -> None:
        self._names = {key: name for name in objects for key in aliases(name)}
        self._are_numbers = any(key.lstrip("-").isdecimal() for key in self._names)
        self.object_of = cache(self._object_of)

    def _object_of(self, cell: str) -> str | None:
        return next((self._names[key] for key in aliases(cell) if key in self._names), None)

    def counts(self, grid: Grid, excluded: Sequence[int | None]) -> dict[int, int]:
        """How many objects each column names. Raters' numbers name none."""
        raters = grid.titled(titles.RATER) if self._are_numbers else []
        return {
            column: len(set(map(self.object_of, set(grid.cells(column)))) - {None})
            for column in label_columns(grid, self._are_numbers)
            if column not in excluded and column not in raters
        }

    def column(self, grid: Grid, counts: dict[int, int]) -> int:
        """The one that names most objects, unless another could and would name them otherwise."""

        def merit(column: int) -> tuple[int, bool, bool]:
            has_text = not readings(grid.rows[0][1][column])
            return counts[column], grid.says(column, titles.OBJECT), has_text

        best = max(counts, key=merit, default=0)
        others = [column for column in counts if counts[best] and column != best]
        if not (rivals := [c for c in others if self._rivals(grid, c, best, counts)]):
            return best
        # Under its documented title, the column is stated as plainly as by the flag.
        if (own := grid.find("object")) in (best, *rivals) and counts[own]:
            return own
        columns = sorted([best, *rivals])
        shown = [f"'{grid.title(c)}' ({listing(grid.cells(c)[:3])}...)" for c in columns]
        raise ObjdimsError(
            f"{grid.where}: the objects could be named by {' or by '.join(shown)}. Say which with "
            "--object-column, by its title or its number."
        )

    def _rivals(self, grid: Grid, column: int, best: int, counts: dict[int, int]) -> bool:
        cells, chosen = grid.cells(column), grid.cells(best)
        pairs = [tuple(map(self.object_of, pair)) for pair in set(zip(cells, chosen, strict=True))]
        if counts[column] >= 0.9 * counts[best]:
            return any(one and other and one != other for one, other in pairs)
        if not counts_rows(chosen) and not (chosen[0].isdecimal() and not grid.header[best]):
            return False
        # Row numbers name numbered objects by accident, even where the true labels do not.
        if grid.says(column, titles.OBJECT) and counts[column]:
            return True
        is_untitled = titles.key(grid.header[best]) in ("", "x", "1", "unnamed 0")
        is_label = all(cell.isdecimal() or not readings(cell) for cell in cells)
        return is_untitled and is_label and len(set(cells)) == len(cells)
