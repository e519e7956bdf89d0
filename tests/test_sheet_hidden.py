"""Hidden rows and columns of a workbook are never used, or left out, without a word."""

import struct
import zipfile
from pathlib import Path

import openpyxl
import pytest

from objdims import ObjdimsError
from objdims.core.sheets import Account, Stated
from objdims.io.conditions import read_conditions
from objdims.io.grid import read_rows
from objdims.io.hidden_cells import HiddenRanges, read_hidden_ranges
from objdims.io.manifest import read_manifest
from objdims.io.objects import read_objects
from objdims.io.ratings import Sheet
from objdims.io.trials import TrialSheet
from rdm_samples import NAMES, people, read, square

HEADER = ["object", "image", "label", "subject", "dimension", "response", "remark"]
ROWS = [HEADER, *([name, f"{name}.png", name, "s1", "size", 1, "ok"] for name in NAMES)]
RATINGS = [["object", "size", "weight"], *([name, i, i * i] for i, name in enumerate(NAMES))]
READERS = {
    "ratings": lambda path: Sheet.read(path).ratings(NAMES),
    "trials": lambda path: TrialSheet.read(path, Stated()).trials(Account()),
    "objects": read_objects,
    "manifest": read_manifest,
    "conditions": read_conditions,
    "matrix": read_rows,
}


def save_xlsx(rows, lines=(), columns=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for line in lines:
        book.active.row_dimensions[line].hidden = True
    for column in columns:
        book.active.column_dimensions["ABCDEFGHIJ"[column]].hidden = True
    book.save("book.xlsx")
    return Path("book.xlsx")


def save_strict_xlsx(rows, lines=(), columns=()):
    with (
        zipfile.ZipFile(save_xlsx(rows, lines, columns)) as source,
        zipfile.ZipFile("strict.xlsx", "w") as target,
    ):
        for name in source.namelist():
            text = source.read(name).decode()
            for part in ("spreadsheetml", "officeDocument"):
                transitional = f"http://schemas.openxmlformats.org/{part}/2006/"
                text = text.replace(transitional, f"http://purl.oclc.org/ooxml/{part}/")
            target.writestr(name, text)
    return Path("strict.xlsx")


def save_xls(rows, lines=(), columns=()):
    import xlwt

    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for index, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(index, column, cell)
    for line in lines:
        sheet.row(line - 1).hidden = True
    for column in columns:
        sheet.col(column).hidden = True
    book.save("book.xls")
    return Path("book.xls")


def save_ods(rows, lines=(), columns=()):
    body = ""
    for column in range(10):
        visibility = "collapse" if column in columns else "visible"
        body += f'<table:table-column table:visibility="{visibility}"/>'
    for line, row in enumerate([*rows, *[[]] * 30], 1):
        cells = "".join(
            f'<table:table-cell office:value-type="string"><text:p>{cell}</text:p>'
            "</table:table-cell>"
            for cell in row
        )
        visibility = "filter" if line in lines else "visible"
        body += f'<table:table-row table:visibility="{visibility}">{cells}</table:table-row>'
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile("book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return Path("book.ods")


@pytest.mark.parametrize("save", [save_xlsx, save_strict_xlsx, save_xls, save_ods])
def test_every_format_shows_its_hidden_cells(save):
    with pytest.raises(ObjdimsError, match=r"filtered-out rows \(line 3, 17\).*unhide"):
        READERS["ratings"](save(RATINGS, lines=[3, 17]))
    with pytest.raises(ObjdimsError, match=r"hidden columns \(weight\)"):
        READERS["ratings"](save(RATINGS, columns=[2]))
    ratings = READERS["ratings"](save(RATINGS, lines=[18, 30], columns=[3, 9])).ratings
    assert ratings.values.tolist() == [row[1:] for row in RATINGS[1:]]


def test_hidden_ranges_of_a_binary_workbook():
    def encode_string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def make_relationships(target):
        attributes = f'Id="rId1" Type="x/officeDocument" Target="{target}"'
        return f"<Relationships><Relationship {attributes}/></Relationships>"

    entry = bytes(8) + encode_string("rId1") + encode_string("data")
    records = b"\x3c\x12" + struct.pack("<II8xH", 2, 3, 1)
    for index, flags in ((0, 0x20), (4, 0x30)):
        records += b"\x00\x11" + struct.pack("<I7xB5x", index, flags)
    with zipfile.ZipFile("book.xlsb", "w") as archive:
        archive.writestr("_rels/.rels", make_relationships("xl/workbook.bin"))
        archive.writestr("xl/_rels/workbook.bin.rels", make_relationships("sheet1.bin"))
        archive.writestr("xl/workbook.bin", b"\x9c\x01" + bytes([len(entry)]) + entry)
        archive.writestr("xl/sheet1.bin", records)
    expected = {"data": HiddenRanges([range(4, 5)], [range(2, 4)])}
    assert read_hidden_ranges(Path("book.xlsb")) == expected


@pytest.mark.parametrize("reader", READERS)
def test_every_reader_refuses_hidden_cells_that_it_would_use(reader):
    with pytest.raises(ObjdimsError, match=r"filtered-out rows \(line 5\)"):
        READERS[reader](save_xlsx(ROWS, lines=[5]))
    with pytest.raises(ObjdimsError, match=r"hidden columns \((object|column 1)\)"):
        READERS[reader](save_xlsx(ROWS, columns=[0]))


def test_hidden_cells_that_are_not_used_do_no_harm():
    path = save_xlsx([["Norms, second wave"], *RATINGS], lines=[1], columns=[2])
    reading = Sheet.read(path, Stated(dimensions=("size",))).ratings(NAMES)
    assert reading.ratings.dimensions == ("size",)
    assert "book.xlsx: set aside as not named by --dimensions: weight." in reading.account.notes
    book = openpyxl.load_workbook(save_xlsx(RATINGS))
    book.create_sheet("notes").append(["Second round"])
    book["notes"].row_dimensions[1].hidden = True
    book.save(path)
    assert READERS["ratings"](path).ratings.dimensions == ("size", "weight")


def test_hidden_worksheets_are_named_and_never_stand_in_for_another():
    table = square(people(1)[0])
    book = openpyxl.load_workbook(save_xlsx([["", *NAMES], *table.itertuples(name=None)]))
    book.copy_worksheet(book.active).title = "old"
    book["old"].sheet_state = "hidden"
    book.save("book.xlsx")
    assert "book.xlsx: set aside as hidden worksheets: old." in read("book.xlsx")[1]
    with pytest.raises(ObjdimsError, match=r"--worksheet: old in book\.xlsx is hidden"):
        Sheet.read(Path("book.xlsx"), Stated(worksheets=("old",))).ratings(NAMES)
