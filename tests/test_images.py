import shutil
import struct
import unicodedata
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from objdims import ObjdimsError, api
from objdims.core.layout import infer_objects
from objdims.io import archives
from objdims.io.images import find_images
from objdims.io.pixels import decode_image
from support import noise_image, write_images


@pytest.mark.parametrize(
    ("images", "known", "objects"),
    [
        (["cup/a.jpg", "cup/b 2.jpg", "big saw/x.1.png"], [], ["cup", "cup", "big saw"]),
        (["saw3.png", "saw10.png", "cup1.png", "cup2.png"], [], ["saw", "saw", "cup", "cup"]),
        (
            ["saw_03.jpg", "saw_01b.jpg", "bat1_01s.jpg", "bat1 (2).jpg"],
            [],
            ["saw", "saw", "bat1", "bat1"],
        ),
        (
            ["bat1.png", "bat2.png", "cup.png", "saw.png", "pen.png"],
            [],
            ["bat1", "bat2", "cup", "saw", "pen"],
        ),
        (
            ["bat1.png", "bat2.png", "bow1.png", "bow2.png"],
            ["bat1", "bat2", "Bow1", "bow2"],
            ["bat1", "bat2", "bow1", "bow2"],
        ),
        (
            ["bat1.png", "bat2.png", "cup.png", "saw.png", "pen.png"],
            ["bat"],
            ["bat", "bat", "cup", "saw", "pen"],
        ),
        (["img01.png", "img02.png"], [], ["img01", "img02"]),
        (["tools/saw.png", "food/egg.png"], ["saw", "egg"], ["saw", "egg"]),
        (["/data/set/saw1.png", "/data/set/saw2.png"], ["saw"], ["saw", "saw"]),
    ],
)
def test_layouts(images, known, objects):
    assert infer_objects(images, known) == objects


def test_folders_of_one_name_are_ambiguous():
    with pytest.raises(ObjdimsError, match="animal/bat, sport/bat share a name"):
        infer_objects(["animal/bat/1.png", "sport/bat/1.png"])


def test_formats_names_and_clutter():
    names = [
        "a b.PNG",
        "c.d.JpEg",
        "e.bmp",
        "f.TIFF",
        "g.webp",
        unicodedata.normalize("NFD", "é.png"),
    ]
    folder = write_images(
        "set", [*names, "._a b.PNG", "__MACOSX/x.png", ".ipynb_checkpoints/y.png"]
    )
    for clutter in (".DS_Store", "Thumbs.db", "README"):
        (folder / clutter).write_text("clutter")
    assert sorted(find_images(folder).digests()) == [*names[:5], "é.png"]
    (folder / "phone.HEIC").write_text("an image that cannot be read")
    with pytest.raises(ObjdimsError, match=r"phone\.HEIC"):
        find_images(folder)


def test_a_zip_reads_as_its_folder():
    folder = write_images("top/set", ["cup/1.png", "café/1.png"])
    assert (
        find_images(Path(shutil.make_archive("set", "zip", "top"))).digests()
        == find_images(folder).digests()
    )


@pytest.mark.parametrize(
    "name", ["../escaped.png", "/absolute.png", "a\\..\\..\\escaped.png", "C:/drive.png"]
)
def test_an_archive_cannot_write_outside_its_folder(name):
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.writestr(name, "x")
    with pytest.raises(ObjdimsError, match="outside its folder"):
        find_images(Path("set.zip"))
    assert not list(Path().rglob("*.png"))


def test_an_oversized_archive_is_refused_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile("set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.png", bytes(2000))
    with pytest.raises(ObjdimsError, match="The limits are"):
        find_images(Path("set.zip"))
    assert not Path(".cache").exists()


@pytest.mark.parametrize(
    "sheet",
    [
        "image,object\nraw/é.png,cup\nraw/b.png,cup\nraw/c.png,saw\n",
        "Stimuli\r\n\r\nObject;File name\r\nSaw "
        ";raw\\C.PNG\r\n;\r\ncup;./raw/é.png\r\ncup;raw/b\r\n",
    ],
)
def test_manifests(sheet):
    write_images(".", [unicodedata.normalize("NFD", "raw/é.png"), "raw/b.png", "raw/c.png"])
    Path("list.csv").write_bytes(sheet.encode("cp1252"))
    files = find_images(Path("list.csv"))
    stimuli = files.manifest.stimuli()
    assert [name.lower() for name in stimuli.image_objects] == ["cup", "cup", "saw"]
    assert [files.paths[name].name[0] for name in stimuli.images] == ["b", "e", "c"]


def test_a_manifest_names_missing_images_and_notes_unlisted_ones():
    folder = write_images("set", ["a.png", "b.png"])
    (folder / "manifest.csv").write_text("image,object\na.png,cup\n")
    assert "b.png" in find_images(folder).notes[0]
    (folder / "manifest.csv").write_text("image,object\naa.png,cup\n")
    with pytest.raises(ObjdimsError, match=r"'aa.png' \(nearest: a.png"):
        find_images(folder)


def pixels(image, name="image.png", **options):
    image.save(name, **options)
    return np.asarray(decode_image(Path(name)))


def test_colour_modes_give_the_picture_that_people_see():
    colour, grey = noise_image(0), noise_image(0).convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    for name in ("deep.png", "deep.tif"):
        np.testing.assert_array_equal(pixels(deep, name), grey.convert("RGB"))
    np.testing.assert_array_equal(pixels(grey), grey.convert("RGB"))
    np.testing.assert_array_equal(pixels(colour.convert("CMYK"), "image.tif"), colour)
    np.testing.assert_array_equal(pixels(colour.quantize()), colour.quantize().convert("RGB"))


def test_transparent_pixels_are_laid_on_white():
    assert (pixels(Image.new("RGBA", (2, 2), (0, 0, 0, 0))) == 255).all()
    assert (pixels(Image.new("LA", (2, 2), (0, 128))) == 127).all()
    assert (pixels(Image.new("P", (2, 2), 0), transparency=0) == 255).all()


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    np.testing.assert_array_equal(
        pixels(noise_image(0).rotate(90, expand=True), exif=exif), noise_image(0)
    )


def test_damaged_and_oversized_images_are_all_named_before_a_network_loads():
    folder = write_images("set", ["cut.jpg", "cut.png", "cut.bmp", "huge.png", "good.png"])
    for path in folder.glob("cut.*"):
        path.write_bytes(path.read_bytes()[:-200])
    content = (folder / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 50_000, 50_000) + content[24:29]
    (folder / "huge.png").write_bytes(
        content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    )
    with pytest.raises(ObjdimsError) as raised:
        api.extract(folder, "timm:no_such_model", out="out")
    named = [Path(line.split()[0]).name for line in str(raised.value).splitlines()]
    assert named == ["cut.bmp", "cut.jpg", "cut.png", "huge.png"]
