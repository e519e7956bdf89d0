"""A set of images: a folder, a zip or a manifest."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from objdims.core.errors import ObjdimsError, Problems, listing
from objdims.core.names import (
    IMAGE_SUFFIXES,
    listing_with_nearest,
    natural_order,
    without_image_suffix,
)
from objdims.core.processes import count_usable_cpus
from objdims.io.archives import unpacked
from objdims.io.manifest import MANIFEST, Manifest, image_name, read_manifest
from objdims.io.pixels import Inspection, inspect_image

_SHEETS = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
_NOT_IMAGES = (
    *_SHEETS, ".md", ".json", ".yaml", ".yml", ".ini", ".db", ".dvc", ".doc", ".docx",
    ".rtf", ".html", ".xml", ".xmp", ".log", ".py", ".m", ".r", ".ipynb", ".mat", ".npy",
)  # fmt: skip
_NOT_IMAGE_NAMES = ("readme", "license", "licence", "icon\r")


@dataclass(frozen=True)
class ImageFiles:
    paths: dict[str, Path]  # By the image's name.
    manifest: Manifest | None = None
    notes: tuple[str, ...] = ()

    def inspect(self, with_miniatures: bool = False) -> dict[str, Inspection]:
        """All damaged or oversized images are named in one error."""
        problems = Problems()

        def inspect(path: Path) -> Inspection | None:
            with problems.catching():
                return inspect_image(path, with_miniatures)
            return None

        with ThreadPoolExecutor(min(16, count_usable_cpus())) as pool:
            found = list(pool.map(inspect, self.paths.values()))
        problems.messages.sort()
        problems.raise_if_any()
        return {name: own for name, own in zip(self.paths, found, strict=True) if own}

    def digests(self) -> dict[str, str]:
        return {name: own.digest for name, own in self.inspect().items()}


def is_clutter(name: str) -> bool:
    """Whether a relative path is one that systems and editors leave behind."""
    *folders, file = name.split("/")
    if any(folder.startswith(".") or folder == "__MACOSX" for folder in folders):
        return True
    hidden = file.startswith(".") and not file.lower().endswith(IMAGE_SUFFIXES)
    return hidden or file.startswith(("._", "~$"))


def list_files(folder: Path) -> dict[str, Path]:
    """Every file below a folder, clutter aside, by relative name."""
    found: dict[str, Path] = {}

    def refuse(error: OSError) -> None:
        raise ObjdimsError(f"{error.filename} cannot be listed: {error.strerror}.")

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        # A link to a folder above would be followed for ever.
        above = {name for name in folders if here.resolve().is_relative_to((here / name).resolve())}
        folders[:] = [name for name in folders if name not in above and not is_clutter(f"{name}/")]
        for file in files:
            name = image_name((here / file).relative_to(folder).as_posix())
            if name in found:
                raise ObjdimsError(f"{folder} holds two files called {name}. Rename one.")
            if not is_clutter(name):
                found[name] = here / file
    return dict(sorted(found.items(), key=lambda item: natural_order(item[0])))


def find_images(source: Path) -> ImageFiles:
    if not source.exists():
        raise ObjdimsError(f"There is no folder, zip or manifest at {source}.")
    suffix = "" if source.is_dir() else source.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return ImageFiles({image_name(source.name): source})
    if suffix in _SHEETS:
        return _listed_in(source)
    if suffix == ".zip":
        return _in_folder(_below_wrapper(unpacked(source)), source)
    if source.is_dir():
        return _in_folder(source, source)
    raise ObjdimsError(f"{source} is not a folder, an image, a zip or a manifest (.csv or .xlsx).")


def _below_wrapper(folder: Path) -> Path:
    """Zipping a folder wraps its content in one more level."""
    inside = [path for path in folder.iterdir() if not is_clutter(f"{path.name}/")]
    return _below_wrapper(inside[0]) if len(inside) == 1 and inside[0].is_dir() else folder


def _in_folder(folder: Path, source: Path) -> ImageFiles:
    files = list_files(folder)
    images = {name: path for name, path in files.items() if name.lower().endswith(IMAGE_SUFFIXES)}
    if MANIFEST in files:
        listed = _listed_in(files[MANIFEST])
        used = set(listed.paths.values())
        if others := [name for name, path in images.items() if path not in used]:
            note = f"Not in {source / MANIFEST}, so left out: {listing(others)}."
            return replace(listed, notes=(note,))
        return listed
    rest = [n for n in files if n not in images and files[n].suffix.lower() not in _NOT_IMAGES]
    if unread := [name for name in rest if files[name].stem.lower() not in _NOT_IMAGE_NAMES]:
        raise ObjdimsError(
            f"{source} holds files that may be images in a format that is not read: "
            f"{listing(unread)}. Convert them to PNG or JPEG, or move them away."
        )
    if not images:
        raise ObjdimsError(f"{source} holds no images.")
    return ImageFiles(images)


def _listed_in(sheet: Path) -> ImageFiles:
    manifest = read_manifest(sheet)
    paths = {name: sheet.parent / name for name in manifest.images}
    if lost := [name for name, path in paths.items() if not path.is_file()]:
        # Windows and macOS ignore case and Unicode form, and people leave out the extension.
        files = list_files(sheet.parent)
        by_key = defaultdict(list)
        for name, path in files.items():
            if name.lower().endswith(IMAGE_SUFFIXES):
                by_key[name.casefold()].append(path)
                by_key[without_image_suffix(name).casefold()].append(path)
        paths |= {n: by_key[n.casefold()][0] for n in lost if len(by_key[n.casefold()]) == 1}
        if missing := [name for name in lost if not paths[name].is_file()]:
            shown = listing_with_nearest(missing, files, 5)
            raise ObjdimsError(
                f"{sheet} lists images that are not there: {shown}. "
                "Paths start from the manifest's folder."
            )
    return ImageFiles(paths, manifest)
