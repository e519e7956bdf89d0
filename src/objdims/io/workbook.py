"""The worksheets of an Excel or OpenDocument workbook, as text."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from objdims.core.errors import ObjdimsError

_COMMA_IN_NUMBER = re.compile(r"\d,\d")


def _text(cell: object, beside_commas: bool) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # Beside numbers typed as text, such as 4,5, a true 1.234 must not read as 1234.
        return text + "0" * (beside_commas and text[-4:-3] == "." and "e" not in text)
    return str(getattr(cell, "value", cell))  # An error, such as #DIV/0!, has its text as a value.


def read_worksheets(path: Path, most_cells: int) -> Iterator[tuple[str, list[list[str]] | None]]:
    """Each worksheet's name and its rows, which are None if it is hidden."""
    import python_calamine as calamine

    has_ranges = path.suffix.lower() != ".ods"  # There, merged labels are filled in as in a CSV.
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        for about in book.sheets_metadata:
            if about.typ != calamine.SheetTypeEnum.WorkSheet:
                continue
            if about.visible != calamine.SheetVisibleEnum.Visible:
                yield about.name, None
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=has_ranges)
            if (sheet.total_height + 1) * (sheet.total_width + 1) > most_cells:
                raise ObjdimsError(f"{path} is over the limit of {most_cells:,} cells.")
            cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            typed = (cell for row in cells for cell in row if isinstance(cell, str))
            has_commas = any(map(_COMMA_IN_NUMBER.search, typed))
            rows = [[_text(cell, has_commas) for cell in row] for row in cells]
            # Only downwards: a title that is merged across the table must not look like a header.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_ranges else ():
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            yield about.name, rows
    except calamine.CalamineError as error:
        raise ObjdimsError(f"{path} is not a readable workbook ({error}). Save it again.") from None
