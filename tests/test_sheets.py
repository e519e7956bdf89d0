"""A sheet as people save it reads as its clean twin, or is refused with the cause."""

import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from objdims import ObjdimsError, api
from objdims.config.study import Study
from objdims.core.sheets import Account, Stated
from objdims.io import grid
from objdims.io.manifest import read_manifest
from objdims.io.ratings import Sheet
from objdims.io.tables import read_table, write_table
from objdims.io.trials import TrialSheet
from objdims.io.worksheets import require_stated
from support import analyse, write_study

OBJECTS = ("café", "fish_hook", "hammer", "NA")
VALUES = [[1.5, 10], [-2.25, 2000], [0.125, 30], [4, 40]]
CLEAN = "object,size,weight\ncafé,1.5,10\nfish_hook,-2.25,2000\nhammer,0.125,30\nNA,4,40\n"
ROWS = list(zip(OBJECTS, VALUES, strict=True))
LINES = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(content, name="ratings.csv", objects=OBJECTS, **stated):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Sheet.read(Path(name), Stated(**stated)).ratings(objects)


def each_line(change):
    return "\n".join(change(index, line) for index, line in enumerate(LINES))


TWINS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": EUROPEAN,
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "NumPy's commented header": "# " + CLEAN.replace(",", " "),
    "a minus sign as brackets": CLEAN.replace("-2.25", "(2.25)"),
    "separator line": "sep=;\n" + EUROPEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "R's write.table": '"size" "weight"\n' + "".join(f'"{n}" {s} {w}\n' for n, (s, w) in ROWS),
    "R's write.table, unquoted": CLEAN.replace("object,", "").replace(",", " "),
    "R's write.table, with tabs": CLEAN.replace("object,", "").replace(",", "\t"),
    "R's write.table, with decimal commas": EUROPEAN.replace("object;", "").replace(";", " "),
    "R's row numbers": each_line(lambda i, line: f'"{i}" ' * bool(i) + line.replace(",", " ")),
    "aligned with spaces": "\n".join("".join(f"{c:>12}" for c in s.split(",")) for s in LINES),
    "a column for each object": "dimension,café,fish_hook,hammer,NA\nsize,1.5,-2.25,0.125,4\n"
    "weight,10,2000,30,40\n",
    "units below the header": CLEAN.replace("weight\n", "weight\n,cm,g\n"),
    "groups above the header": ",Visual,Haptic\n" + CLEAN,
    "a preamble": "Participant,everyone\nObject,tools\n\n" + CLEAN,
    "quoted": each_line(lambda _, line: '"' + line.replace(",", '","') + '"'),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "title": "Ratings, second round\n\n" + CLEAN,
    "padded title": "Ratings;;\nExported;2024;\n;;\n" + EUROPEAN,
    "title above an unknown header": "Ratings\n\n" + CLEAN.replace("object", "tool"),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": each_line(lambda _, line: f",{line},,"),
    "spaces and case": CLEAN.replace("hammer", " Hammer ")
    .replace("fish_hook", "Fish  Hook")
    .replace(",", " , "),
    "joined words": CLEAN.replace("fish_hook", "fishhook"),
    "file names": CLEAN.replace("hammer", "hammer.JPG"),
    "two languages": CLEAN.replace("hammer", "martelo|hammer"),
    "text columns": each_line(lambda i, line: line + (',"fine, I think"' if i else ",comment")),
    "object column last": each_line(
        lambda _, line: ",".join(line.split(",")[1:] + line.split(",")[:1])
    ),
    "row numbers": each_line(lambda i, line: f"{i or ''},{line}"),
    "no title for names": CLEAN.replace("object", ""),
    "shuffled rows": "\n".join(LINES[:1] + LINES[:0:-1]),
    "rows without images": CLEAN + "spoon,1,2\nMean,x,y\nSource: pilot\n",
    "repeated header and row": CLEAN + "\n".join(LINES[:2]),
    "thousands": CLEAN.replace("2000", '"2,000"'),
    "european thousands": EUROPEAN.replace("2000", "2.000"),
    "typeset": CLEAN.replace("-2.25", "\u22122.25")
    .replace("2000", "2\u00a0000")
    .replace("0.125", "1.25E-1"),
}


@pytest.mark.parametrize("name", TWINS)
def test_twins_read_as_the_clean_sheet(name):
    ratings = read(TWINS[name])[0]
    assert (ratings.objects, ratings.dimensions) == (OBJECTS, ("size", "weight"))
    assert ratings.values.tolist() == VALUES and ratings.by_rater is None


def test_a_workbook_with_a_title_and_an_empty_first_sheet():
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    for row in (
        ["Ratings"],
        [],
        ["object", "size", "weight"],
        *([n, *v] for n, v in zip(OBJECTS, VALUES, strict=True)),
    ):
        sheet.append(row)
    book.save("ratings.xlsx")
    assert Sheet.read(Path("ratings.xlsx")).ratings(OBJECTS)[0].values.tolist() == VALUES
    book.copy_worksheet(sheet)
    book.save("ratings.xlsx")
    with pytest.raises(ObjdimsError, match="several sheets"):
        Sheet.read(Path("ratings.xlsx")).ratings(OBJECTS)


def test_long_sheets_average_raters():
    rows = [
        (r, name, size + shift, weight - shift)
        for r, shift in ((1, -1), (2, 1))
        for name, (size, weight) in zip(OBJECTS, VALUES, strict=True)
    ]
    long = pd.DataFrame(rows, columns=["Participant", "object", "size", "weight"])
    longer = long.melt(["Participant", "object"], var_name="dimension", value_name="rating")
    for table in (long, longer, pd.concat([long, long[:1]])):
        ratings = read(table.to_csv(index=False))[0]
        assert (ratings.dimensions, ratings.values.tolist()) == (("size", "weight"), VALUES)
        assert ratings.by_rater.shape == (2, 4, 2)


def test_names_that_are_also_usual_titles():
    ratings = read("tool,scale,size\nsaw,1,2\nitem,3,4\n", objects=("item", "saw"))[0]
    assert (ratings.dimensions, ratings.values.tolist()) == (("scale", "size"), [[3, 4], [1, 2]])


def test_numbered_objects_survive_a_spreadsheet():
    assert read("size,item\n5,1\n6,2\n", objects=("001", "002"))[0].values.tolist() == [[5], [6]]


@pytest.mark.parametrize("mark", ["", "NA", "n/a", "-", "NaN", "#N/A"])
def test_empty_cells(mark):
    assert (
        np.isnan(read(CLEAN.replace("1.5", mark))[0].values).tolist()
        == [[True, False]] + [[False, False]] * 3
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1.5", "1.5x"), r"line 2, column 'size': '1.5x' is not a number"),
        (CLEAN.replace("1.5", "inf"), "not a number"),
        ('object,weight\ncafé,"1,234"\nhammer,5\n', "could mean 1234 or 1.234"),
        (CLEAN.replace("1.5", "1,5"), "line 2: '10' stands in a column with no title"),
        (CLEAN + "hammer,9,9\n", "disagree about hammer"),
        (CLEAN.replace("weight", "Size"), "two columns called size"),
        ("\n".join(LINES[1:]), "no title above"),
        ("what,café,hammer,NA\nsize,1,2,3\n", "--dimension-column or --rater-column"),
        (CLEAN.replace("fish_hook", '"fish_hook'), "never closed"),
        (CLEAN.replace("10", "10%"), "percentages"),
        ("object,remark\nhammer,good\n", "no column of numbers"),
        (CLEAN + "object,weight,size\nsaw,1,2\n", "line 6 starts another table"),
        ("object,size,Object\nhammer,1,NA\nNA,2,hammer\n", "two columns called 'object'"),
        ("rater,object,size\nAnn,NA,1\nAnn,café,2\n,hammer,3\n", "line 4: 'rater' is empty"),
        ("", "is empty"),
        (b"\x89PNG\0\0\0\0", "not text"),
    ],
)
def test_ambiguous_sheets_are_refused_with_the_cause(content, message):
    with pytest.raises(ObjdimsError, match=message):
        read(content)


def test_a_stated_code_is_missing_however_it_is_written():
    ratings = read("object,size\ncafé,1\nhammer,5.0\n", missing=("5",))[0]
    np.testing.assert_equal(ratings.values, [[1], [np.nan]])


def test_a_stated_dimension_with_words_in_it_is_refused_at_the_word():
    with pytest.raises(ObjdimsError, match="line 3, column 'size': 'big' is not a number"):
        read("object,size,weight\ncafé,1,1\nhammer,big,2\nNA,small,3\n", dimensions=("size",))


def test_other_columns_settle_the_decimal_mark():
    assert read("object\tsize\tweight\nhammer\t1,234\t2,5\n")[0].values.tolist() == [[1.234, 2.5]]


def test_a_name_guarded_from_spreadsheets_loses_its_apostrophe():
    assert read("object,'=size\nhammer,1\n")[0].dimensions == ("=size",)


@pytest.mark.parametrize(
    ("stated", "sizes"), [({}, [[1], [2]]), ({"object_column": "3"}, [[2], [1]])]
)
def test_of_two_columns_of_objects_the_stated_or_else_the_documented_one_counts(stated, sizes):
    ratings = read("object,size,foil\ncafé,1,hammer\nhammer,2,café\n", **stated)[0]
    assert ratings.values.tolist() == sizes


def test_hidden_and_misnamed_worksheets():
    book = openpyxl.Workbook()
    book.create_sheet("notes").append(["Second round"])
    for sheet in (book.active, book.create_sheet("old")):
        for line in LINES:
            sheet.append(line.split(","))
    book["old"].sheet_state = "hidden"
    book.save("ratings.xlsx")
    sheet = Sheet.read(Path("ratings.xlsx"))
    assert "ratings.xlsx: set aside as hidden worksheets: old." in sheet.ratings(OBJECTS)[2].notes
    with pytest.raises(ObjdimsError, match=r"--worksheet: there is no 'old' .* only Sheet, notes"):
        require_stated(Stated(worksheets=("old",)), [sheet.book])


def test_trials_with_labels_written_once_and_images_for_objects():
    Path("trials.csv").write_text(
        "subject,dimension,image,response\nAnn,size,img/cup.png,Extreme A\n"
        ",size,img/saw.png,Extreme B\n,grip,img/saw.png,A\n"
    )
    trials = TrialSheet.read(Path("trials.csv"), Stated(("size",))).trials(account := Account())
    assert trials.values.tolist() == [["Ann", "size", "cup.png", 1], ["Ann", "size", "saw.png", 0]]
    assert "1 trials of 'grip', which --dimensions does not name" in account.notes[0]


def test_a_manifest_keeps_exemplars_and_lists_an_image_once_however_it_is_spelt():
    Path("list.csv").write_text("image,object,exemplar\n./a/b.png,cup,2\na\\b.png,cup,2\n")
    manifest = read_manifest(Path("list.csv"))
    assert (manifest.images, manifest.exemplars) == (("a/b.png",), ("2",))
    assert manifest.account.notes == ["list.csv: set aside as repeats of an earlier row: line 3."]


def test_an_oversized_sheet_is_refused_unread():
    with Path("huge.csv").open("wb") as file:
        file.truncate(grid.MAX_SHEET_BYTES + 1)
    with pytest.raises(ObjdimsError, match="limit is 200 MB"):
        Sheet.read(Path("huge.csv"))


def test_unrated_images_are_named_with_the_nearest_names_unless_dropped():
    options = write_study()
    sheet = Path("ratings.csv")
    sheet.write_text(sheet.read_text().replace("objaab", "objaabx"))
    with pytest.raises(ObjdimsError, match=r"'objaab' \(nearest: objaabx\).*--drop-unrated"):
        api.check(**options)
    summary = "\n".join(api.check(**options, drop_unrated=True))
    assert (
        "19 objects rated" in summary and "1 rows have no images" in summary and "objaab" in summary
    )


def test_a_manifest_takes_the_only_columns_that_fit_and_accounts_for_the_rest():
    Path("list.csv").write_text("name,file,concept\nMug,a.png,cup\nBowl,b.png,\nSaw,c.png,saw\n")
    manifest = read_manifest(Path("list.csv"))
    assert (manifest.images, manifest.objects) == (
        ("a.png", "b.png", "c.png"),
        ("cup", "cup", "saw"),
    )
    assert manifest.account.notes == ["list.csv: set aside as columns that are not needed: name."]
    Path("list.csv").write_text("file,concept,category\na.png,cup,kitchen\n")
    with pytest.raises(ObjdimsError, match="could be in 'concept' or 'category'"):
        read_manifest(Path("list.csv"))


def test_a_stated_column_that_no_sheet_has_is_named():
    with pytest.raises(ObjdimsError, match=r"--object-column: .*'objekt' \(nearest: object"):
        api.check(**write_study(), object_column="objekt")


def test_a_study_stores_one_ratings_path_as_a_path_and_several_as_a_list():
    for given in (None, "a.csv", ["a.csv", "b.csv"]):
        study = api.configure(features="net", ratings=given, missing=999, dimensions="a, b")[0]
        stored = study.model_dump(mode="json")
        assert (stored["ratings"], stored["missing"], stored["dimensions"]) == (
            given,
            ["999"],
            ["a", "b"],
        )
        assert Study.parse(stored, "provenance") == study


def test_check_reports_every_problem_at_once():
    options = write_study()
    pd.read_csv("ratings.csv")[1:].assign(flat=3).to_csv("ratings.csv", index=False)
    with pytest.raises(ObjdimsError) as raised:
        api.check(**options, rdms="lost.npy")
    assert all(
        part in str(raised.value) for part in ("lost.npy", "objaaa", "'flat' is 3 for every object")
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"k": 70},
            "k is 70, but can be at most 59, because the smallest training fold has 60 images",
        ),
        ({"k": 31}, "at most 30, because net .* has 30 units"),
        ({"k": 0}, "k: .* greater than or equal to 1"),
        ({"n_permutation": 5}, "nearest: n_permutations"),
    ],
)
def test_impossible_settings_give_the_value_and_the_limit(changes, message):
    with pytest.raises(ObjdimsError, match=message):
        api.check(**write_study() | changes)


def test_a_small_study_shrinks_and_says_so():
    results = analyse(**write_study(n_objects=7, n_exemplars=1) | {"n_folds": 10})
    design = results.provenance["design"]
    assert (design["n_components"], design["ks"], design["n_folds"]) == (5, [1, 5], {"object": 7})
    assert len(design["notes"]) == 3 and results["scores"]["r2"].notna().all()


def test_shuffled_files_and_rows_change_nothing():
    options = write_study(n_objects=12, n_exemplars=11)
    before = analyse("before", **options)
    order = np.random.default_rng(0).permutation(132)
    np.save("net/features.npy", np.load("net/features.npy")[order])
    Path("net/file_names.txt").write_text(
        "\n".join(np.array(Path("net/file_names.txt").read_text().split())[order])
    )
    pd.read_csv("ratings.csv", dtype=str).sample(frac=1, random_state=0).to_csv(
        "ratings.csv", index=False
    )
    assert analyse("after", **options).provenance["files"] == before.provenance["files"]


def test_names_stay_text_in_a_spreadsheet_and_come_back_whole():
    names = ["=1+1", "+x", "-x", "@SUM(A1)", "'=quoted", "NA", "007", "a,b"]
    write_table(Path("table.csv"), pd.DataFrame({"dimension": names, "=title": -1.0}))
    cells = Path("table.csv").read_text().splitlines()
    assert cells[0] == "dimension,'=title" and not any(
        line.startswith(tuple("=+-@")) for line in cells
    )
    assert read_table(Path("table.csv"))["dimension"].tolist() == names


def test_a_value_column_cannot_be_the_objects():
    Path("r.csv").write_text("object,size,weight\n" + "".join(f"{n},1,2\n" for n in "abcdefgh"))
    with pytest.raises(ObjdimsError, match="--value-column names a column of labels"):
        Sheet.read(Path("r.csv"), Stated(value_column="object")).ratings(tuple("abcdefgh"))
