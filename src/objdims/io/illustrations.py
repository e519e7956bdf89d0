"""What a study's figures show and no table holds: thumbnails, and a few arrays."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from objdims.core.arrays import Extras, Pixels
from objdims.io.bundles import read_bundle, write_bundle

ILLUSTRATIONS = "illustrations.npz"
Thumbnails = Mapping[str, Mapping[str, bytes]]  # WEBP, by image set and object.


def as_webp(picture: Pixels) -> bytes:
    Image.fromarray(picture).save(file := io.BytesIO(), "WEBP", quality=95, method=1)
    return file.getvalue()


def as_pictures(thumbnails: Thumbnails) -> dict[str, dict[str, Pixels]]:
    return {
        image_set: {name: np.asarray(Image.open(io.BytesIO(webp))) for name, webp in own.items()}
        for image_set, own in thumbnails.items()
    }


def write_illustrations(path: Path, thumbnails: Thumbnails, extras: Extras) -> None:
    """The thumbnails' files follow each other in one array of bytes."""
    sizes = {s: {name: len(webp) for name, webp in own.items()} for s, own in thumbnails.items()}
    joined = b"".join(webp for own in thumbnails.values() for webp in own.values())
    arrays = {f"extra-{number}": values for number, values in enumerate(extras.values())}
    arrays["thumbnails"] = np.frombuffer(joined, np.uint8)
    write_bundle(path, "illustrations", {"thumbnails": sizes, "extras": list(extras)}, arrays)


def read_illustrations(path: Path) -> tuple[Thumbnails, Extras]:
    about, arrays = read_bundle(path, "illustrations")
    joined = io.BytesIO(arrays["thumbnails"].tobytes())
    thumbnails = {
        image_set: {name: joined.read(size) for name, size in sizes.items()}
        for image_set, sizes in about["thumbnails"].items()
    }
    return thumbnails, {tuple(key): arrays[f"extra-{n}"] for n, key in enumerate(about["extras"])}
