"""The three image sets of Walbrin et al., filled from wherever a user has them."""

import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from objdims.config.files import IMAGE_SETS
from objdims.config.networks import resolve_network
from objdims.config.settings import Settings
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import IMAGE_SUFFIXES, name_key, without_image_suffix
from objdims.core.stimuli import Stimuli
from objdims.datasets import walbrin2024
from objdims.datasets.pinning import fetch_from_osf, pin_folder
from objdims.io.archives import members, open_archive, unpacked
from objdims.io.download import Checksum, download
from objdims.io.features import read_network
from objdims.io.files import cache_root
from objdims.io.images import ImageFiles, find_images, is_clutter, list_files
from objdims.io.manifest import MANIFEST, write_manifest
from objdims.runner.extract import extract_features
from objdims.runner.parallel import raise_failures
from objdims.stats.rdm import unit_rows

TOOLS_PROJECT = "yx7rn"
THINGS_URL, THINGS_BYTES = "https://osf.io/download/rdxy2/", 5_022_473_688
SAME_FEATURES = 0.999  # Centred cosine. A wrong recipe still reaches about 0.98.
# The same lab's scripts spell some objects in another way.
_VARIANTS = {"dardos": "dardo"}


def _image_key(path: str) -> str:
    """The same for Class_001_01_bottle_opener_05s.jpg and bottle_opener/bottle_opener_05s.png."""
    stem = re.sub(r"^class \d+ \d+ ", "", name_key(without_image_suffix(PurePosixPath(path).name)))
    words = [_VARIANTS.get(word, word) for word in re.findall(r"\d+|[^\d ]+", stem)]
    return " ".join(word.lstrip("0") for word in words if word not in ("de", "da", "do"))


def _published(set_name: str) -> Stimuli:
    if not walbrin2024.RAW.exists():
        raise ObjdimsError(
            "The authors' file lists are not here. In the objdims checkout, run `dvc repro` first."
        )
    return walbrin2024.published_stimuli(set_name)


def _match(
    stimuli: Stimuli, available: Iterable[str], where: str
) -> tuple[dict[str, str], list[str]]:
    """For each published name, the file that has it; and the files that are left over."""
    images = [n for n in available if n.lower().endswith(IMAGE_SUFFIXES) and not is_clutter(n)]
    by_key = defaultdict(list)
    for name in images:
        by_key[_image_key(name)].append(name)
    found = {}
    for image in stimuli.images:
        candidates = by_key[_image_key(image)]
        exact = [name for name in candidates if PurePosixPath(name).name == image]
        if len(exact or candidates) > 1:
            raise ObjdimsError(
                f"{where} has several files for {image}: {listing(candidates)}. Keep one."
            )
        if candidates:
            found[image] = (exact or candidates)[0]
    extra = sorted(set(images) - set(found.values()))
    if missing := [image for image in stimuli.images if image not in found]:
        raise ObjdimsError(
            f"{where} lacks {len(missing)} of the {len(stimuli.images)} images: {listing(missing)}."
            + (f" It has these instead: {listing(extra)}." if extra else "")
        )
    return found, extra


def _from_osf() -> dict[str, Path]:
    files = fetch_from_osf(TOOLS_PROJECT, suffixes=(*IMAGE_SUFFIXES, ".zip"))
    for name in [name for name in files if name.lower().endswith(".zip")]:
        files |= {f"{name}/{n}": path for n, path in list_files(unpacked(files.pop(name))).items()}
    return files


def download_things() -> Path:
    archive = cache_root() / "osf" / "jum2f" / "images_THINGS.zip"
    if not archive.exists():
        download(THINGS_URL, archive, Checksum("size", str(THINGS_BYTES)))
    return archive


def is_locked(source: Path) -> bool:
    if not source.is_file():
        return False
    with open_archive(source) as archive:
        return any(entry.flag_bits & 1 for entry in archive.infolist())


def fill_set(set_name: str, source: Path | None, password: str | None, repin: bool) -> list[str]:
    """Fill and pin data/images/SET from a folder, a zip or else OSF. Returns the unused images."""
    stimuli = _published(set_name)
    with tempfile.TemporaryDirectory() as temporary:
        if source and source.is_file():
            with open_archive(source, password) as archive:
                entries = members(archive)
                found, extra = _match(stimuli, entries, str(source))
                files = {name: Path(temporary, str(n)) for n, name in enumerate(found.values())}
                for name, path in files.items():
                    with archive.open(entries[name]) as packed, path.open("wb") as target:
                        shutil.copyfileobj(packed, target)
        else:
            files = list_files(source) if source else _from_osf()
            found, extra = _match(stimuli, files, str(source or f"OSF project {TOOLS_PROJECT}"))
        # The published stem, with the extension of the format that the file really has.
        stems = {without_image_suffix(image): own for image, own in found.items()}
        named = {stem + Path(own).suffix.lower(): files[own] for stem, own in stems.items()}
        ImageFiles(named).digests()
        write_manifest(Path(temporary, MANIFEST), replace(stimuli, images=tuple(named)))
        pin_folder(named | {MANIFEST: Path(temporary, MANIFEST)}, IMAGE_SETS / set_name, repin)
    return extra


def compare_recipes(set_name: str, network: str, checkpoint: Path | None) -> pd.DataFrame:
    """How closely each preprocessing recipe reproduces the published features."""
    published = read_network(walbrin2024.OUT / "features" / set_name / network)[0]
    preset = resolve_network(network)
    networks = {
        r: preset.model_copy(update={"recipe": r, "fit": "crop", "checkpoint": checkpoint})
        for r in ("imagenet", "model")
    }
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        folders = {recipe: Path(temporary, recipe) for recipe in networks}
        files, settings = find_images(IMAGE_SETS / set_name), Settings(precision="float32")
        raise_failures(extract_features(files, networks, folders, settings, cache_root()))
        by_stem = {without_image_suffix(name): name for name in files.paths}
        for recipe, folder in folders.items():
            names = [by_stem[without_image_suffix(name)] for name in published.images]
            both = np.stack([read_network(folder)[0].of(names), published.values])
            cosines = np.vecdot(*unit_rows(both - published.values.mean(0), False))
            rows.append((recipe, np.median(cosines), cosines.min(), cosines.min() >= SAME_FEATURES))
    return pd.DataFrame(rows, columns=["recipe", "median_cosine", "lowest_cosine", "reproduces"])
