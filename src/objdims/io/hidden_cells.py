"""The hidden and filtered-out rows and columns of a workbook, which calamine does not report."""

import io
import itertools
import posixpath
import struct
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from objdims.core.errors import ObjdimsError, listing

_XML_TRUE = ("1", "true")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# Record types of [MS-XLSB].
_ROW_HEADER, _COLUMN_INFO, _SHEET_ENTRY = 0, 60, 156


@dataclass
class HiddenRanges:
    """Zero-based ranges of one worksheet. They may extend far beyond its cells."""

    rows: list[range] = field(default_factory=list)
    columns: list[range] = field(default_factory=list)


@dataclass(frozen=True)
class HiddenCells:
    """The hidden lines (from 1) and columns (from 0) of one worksheet that are not empty."""

    lines: tuple[int, ...] = ()
    columns: tuple[int, ...] = ()

    @classmethod
    def find(cls, rows: Sequence[tuple[int, list[str]]], ranges: HiddenRanges) -> "HiddenCells":
        """`rows` are the worksheet's filled rows, each with its line number."""
        height = rows[-1][0] if rows else 0
        width = max((len(cells) for _, cells in rows), default=0)
        indices = {index for span in ranges.rows for index in range(height)[span.start : span.stop]}
        columns = {
            column
            for span in ranges.columns
            for column in range(width)[span.start : span.stop]
            if any(column < len(cells) and cells[column] for _, cells in rows)
        }
        return cls(tuple(line for line, _ in rows if line - 1 in indices), tuple(sorted(columns)))


def require_visible_rows(lines: Sequence[int], where: object) -> None:
    """Refuse hidden `lines`, since people hide rows both to exclude them and to see less."""
    if lines:
        raise ObjdimsError(
            f"{where} has hidden or filtered-out rows (line {listing(lines)}), which may or may "
            "not be meant to count. To use them, clear the filter and unhide them. To leave them "
            "out, delete them, or copy the visible rows to a new file."
        )


def require_visible_columns(column_titles: Sequence[str], where: object) -> None:
    """Refuse the hidden columns that a reader would use."""
    if column_titles:
        raise ObjdimsError(
            f"{where} has hidden columns ({listing(column_titles)}), which may or may not be "
            "meant to count. To use them, unhide them. To leave them out, delete them."
        )


def read_hidden_ranges(path: Path) -> dict[str, HiddenRanges]:
    """Return the hidden ranges by worksheet name. The format is told from the content."""
    try:
        if not path.read_bytes().startswith(b"PK"):
            return _read_xls(path)
        with zipfile.ZipFile(path) as archive:
            if "content.xml" in archive.namelist():
                return _read_ods(archive)
            return _read_office_package(archive)
    except Exception as error:  # zipfile, ElementTree and xlrd raise many kinds on a damaged file.
        raise ObjdimsError(f"{path} is not a readable workbook ({error}). Save it again.") from None


def _read_xls(path: Path) -> dict[str, HiddenRanges]:
    import xlrd

    book = xlrd.open_workbook(path, formatting_info=True, logfile=io.StringIO())
    return {
        sheet.name: HiddenRanges(
            [range(index, index + 1) for index, row in sheet.rowinfo_map.items() if row.hidden],
            [range(index, index + 1) for index, info in sheet.colinfo_map.items() if info.hidden],
        )
        for sheet in book.sheets()
    }


def _read_ods(archive: zipfile.ZipFile) -> dict[str, HiddenRanges]:
    ranges = {}
    starts = {"row": 0, "column": 0}
    hidden = HiddenRanges()
    with archive.open("content.xml") as stream:
        for _, element in ElementTree.iterparse(stream):
            axis = element.tag.removeprefix(f"{_ODS_TABLE}table-")
            if element.tag == f"{_ODS_TABLE}table":
                ranges[element.attrib[f"{_ODS_TABLE}name"]] = hidden
                starts = {"row": 0, "column": 0}
                hidden = HiddenRanges()
            elif axis in starts:
                stop = starts[axis] + int(element.get(f"{_ODS_TABLE}number-{axis}s-repeated", 1))
                if element.get(f"{_ODS_TABLE}visibility", "visible") != "visible":
                    axis_ranges = hidden.rows if axis == "row" else hidden.columns
                    axis_ranges.append(range(starts[axis], stop))
                starts[axis] = stop
                element.clear()
    return ranges


def _read_office_package(archive: zipfile.ZipFile) -> dict[str, HiddenRanges]:
    """Read .xlsx, also Strict, and .xlsb. Part names are case-insensitive."""
    parts = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

    def read_relationships(part: str) -> Iterator[tuple[ElementTree.Element, str]]:
        directory, name = posixpath.split(part)
        content = archive.read(parts[posixpath.join(directory, "_rels", f"{name}.rels")])
        for element in ElementTree.fromstring(content):
            target = posixpath.normpath(posixpath.join("/", directory, element.attrib["Target"]))
            yield element, target.lstrip("/").lower()

    workbook = next(
        target
        for element, target in read_relationships("")
        if element.attrib["Type"].endswith("/officeDocument")
    )
    targets = {element.get("Id"): target for element, target in read_relationships(workbook)}
    is_binary = workbook.endswith(".bin")
    list_sheets = _list_xlsb_sheets if is_binary else _list_xlsx_sheets
    read_sheet = _read_xlsb_sheet if is_binary else _read_xlsx_sheet
    return {
        name: read_sheet(archive.read(parts[targets[relationship]]))
        for name, relationship in list_sheets(archive.read(parts[workbook]))
        if targets.get(relationship) in parts
    }


def _list_xlsx_sheets(content: bytes) -> Iterator[tuple[str, str]]:
    """Yield each sheet's name and relationship ID."""
    for sheet in ElementTree.fromstring(content).iterfind("{*}sheets/{*}sheet"):
        for key, value in sheet.attrib.items():
            if key.endswith("}id"):
                yield sheet.attrib["name"], value


def _read_xlsx_sheet(content: bytes) -> HiddenRanges:
    hidden = HiddenRanges()
    line = 0
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag.endswith("}row"):
            line = int(element.get("r", line + 1))
            if _is_hidden(element, "ht"):
                hidden.rows.append(range(line - 1, line))
            element.clear()
        elif element.tag.endswith("}col") and _is_hidden(element, "width"):
            hidden.columns.append(range(int(element.attrib["min"]) - 1, int(element.attrib["max"])))
    return hidden


def _is_hidden(element: ElementTree.Element, size_attribute: str) -> bool:
    return element.get("hidden") in _XML_TRUE or float(element.get(size_attribute, 1)) == 0


def _iterate_records(content: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the type and data of each .xlsb record. Type and size have 7 bits in each byte."""
    stream = io.BytesIO(content)

    def read_integer() -> int:
        value = 0
        for shift in itertools.count(step=7):
            (byte,) = stream.read(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return value

    while stream.tell() < len(content):
        record_type = read_integer()
        yield record_type, stream.read(read_integer())


def _list_xlsb_sheets(content: bytes) -> Iterator[tuple[str, str]]:
    """Yield each sheet's name and relationship ID, which are UTF-16 after a 4-byte length."""
    for record_type, data in _iterate_records(content):
        if record_type == _SHEET_ENTRY:
            end = 12 + 2 * int.from_bytes(data[8:12], "little")
            yield data[end + 4 :].decode("utf-16-le"), data[12:end].decode("utf-16-le")


def _read_xlsb_sheet(content: bytes) -> HiddenRanges:
    hidden = HiddenRanges()
    for record_type, data in _iterate_records(content):
        if record_type == _ROW_HEADER:
            index, flags = struct.unpack_from("<I7xB", data)
            if flags & 0x10:
                hidden.rows.append(range(index, index + 1))
        elif record_type == _COLUMN_INFO:
            first, last, flags = struct.unpack_from("<II8xH", data)
            if flags & 0x01:
                hidden.columns.append(range(first, last + 1))
    return hidden
