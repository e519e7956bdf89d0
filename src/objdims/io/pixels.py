"""One image file to RGB pixels, as a person sees it on a white page."""

import hashlib
import io
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from objdims.core.arrays import Floats, Pixels
from objdims.core.errors import ObjdimsError
from objdims.core.recipe import Preprocessing

MAX_PIXELS = 80_000_000
MAX_ASPECT = 100
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "AVIF")
PIXELS = Preprocessing((32, 32), (32, 32), "bilinear", (0.0, 0.0, 0.0), (1.0, 1.0, 1.0))


class Miniature(NamedTuple):
    pixels: Pixels  # (32, 32, 3), stretched
    aspect: float  # Width over height.


class Inspection(NamedTuple):
    digest: str  # SHA-256
    size: tuple[int, int]  # As stored.
    miniature: Miniature | None


_CLOCK_TICK = 2  # Seconds, on the coarsest file systems.
_inspected: dict[object, Inspection] = {}  # By digest, and by the stamp of the file.


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Image.Image, bytes]]:
    too_large = f"The limit is {MAX_PIXELS:,} pixels, with sides no more than {MAX_ASPECT} to 1."
    try:
        content = path.read_bytes()
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            width, height = image.size
            if width * height > MAX_PIXELS or max(image.size) > MAX_ASPECT * min(image.size):
                raise ObjdimsError(f"{path} is {width} x {height}. {too_large} Resize it.")
            yield image, content
    except ObjdimsError:
        raise
    except Image.DecompressionBombError:
        raise ObjdimsError(f"{path} is too large. {too_large} Resize it.") from None
    except UnidentifiedImageError:
        raise ObjdimsError(f"{path} is not a readable image. Replace or remove it.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise ObjdimsError(f"{path} is damaged ({error}). Replace or remove it.") from None


def _stamp(path: Path) -> tuple[int, ...] | None:
    """What changes with a file. None for a new one, which could change within the clock's tick."""
    with suppress(OSError):
        own = path.stat()
        if own.st_ino and max(own.st_mtime, own.st_ctime) < time.time() - _CLOCK_TICK:
            return own.st_dev, own.st_ino, own.st_size, own.st_mtime_ns, own.st_ctime_ns
    return None


def inspect_image(path: Path, with_miniature: bool = False) -> Inspection:
    """Several stages of a run ask about the same files. Each is read only for the first."""
    known = _inspected.get(stamp := _stamp(path))
    if not known or (with_miniature and not known.miniature):
        known = _inspect(path, with_miniature)
        if stamp:
            _inspected[stamp] = known
    return known


def _inspect(path: Path, with_miniature: bool) -> Inspection:
    """Check that an image is whole, as cheaply as its format allows. A miniature costs more."""
    with _opened(path) as (image, content):
        known = _inspected.get(digest := hashlib.sha256(content).hexdigest())
        if known and (known.miniature or not with_miniature):
            return known
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise ObjdimsError(f"{path} holds several frames. Save the one that you mean.")
        size, miniature = image.size, None
        if image.format == "PNG":
            Image.open(io.BytesIO(content)).verify()  # It spends the image that it checks.
        else:
            image.draft(None, (200, 200) if with_miniature else (1, 1))
            image.load()
        if with_miniature:
            seen = _as_seen(image)
            small = seen.resize((32, 32), Image.Resampling.BILINEAR)
            miniature = Miniature(np.asarray(small), seen.width / seen.height)
        _inspected[digest] = Inspection(digest, size, miniature)
        return _inspected[digest]


def decode_image(path: Path, sha256: str | None = None) -> Image.Image:
    with _opened(path) as (stored, content):
        if sha256:
            known = _inspected.get(_stamp(path))
            if sha256 != (known.digest if known else hashlib.sha256(content).hexdigest()):
                raise ObjdimsError(f"{path} changed during the run. Run again.")
        return _as_seen(stored)


def _as_seen(stored: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(stored)
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    white = 1.0 if image.mode == "F" else 65535.0
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(f"its values are not between 0 and {white:g}")
    grey = np.rint(values * (255 / white)).astype(np.uint8)
    grey[values == image.info.get("transparency", -1)] = 255
    return Image.fromarray(grey)


def placement(size: tuple[int, int], steps: Preprocessing) -> tuple[int, int, int, int]:
    """The width and height that an image is resized to, and where the network's view starts in it.

    With the fit `pad`, the view starts outside the image.
    """
    (tall, wide), is_square = steps.crop, size[0] == size[1]
    if not is_square and steps.fit == "stretch":
        return wide, tall, 0, 0
    if not is_square and steps.fit == "pad":
        # Straight to the size of the crop, which would otherwise cut the ends off after all.
        scale = min(wide / size[0], tall / size[1])
        width, height = (max(1, round(scale * side)) for side in size)
        return width, height, -((wide - width) // 2), -((tall - height) // 2)
    if len(steps.resize) == 1:
        width, height = (int(steps.resize[0] * side / min(size)) for side in size)
    else:
        height, width = steps.resize
    whole = math.floor if steps.rounding == "down" else round
    return width, height, whole((width - wide) / 2), whole((height - tall) / 2)


def over_image(places: Floats, size: tuple[int, int], steps: Preprocessing) -> Floats:
    """(height, width) A map of the network's view, laid back on the image with the same sum.

    What the network did not see is 0, and the share of any padding is left out.
    """
    (tall, wide), (width, height, left, top) = steps.crop, placement(size, steps)
    smoothly = Image.Resampling.BILINEAR
    view = Image.fromarray(places.astype(np.float32)).resize((wide, tall), smoothly)
    whole = view.crop((-left, -top, width - left, height - top)).resize(size, smoothly)
    return np.asarray(whole) * (places.size * width * height / (wide * tall * math.prod(size)))


def resize_and_crop(image: Image.Image, steps: Preprocessing) -> Pixels:
    """(height, width, 3) Square images are, pixel for pixel, what torchvision's Resize and
    CenterCrop give, and so are all with the fit `crop`. Padding has the border's median colour."""
    resampling = Image.Resampling[steps.interpolation.upper()]
    width, height, left, top = placement(image.size, steps)
    resized = image.resize((width, height), resampling)
    if image.width != image.height and steps.fit == "pad":
        padded = np.full((*steps.crop, 3), border_colour(inner := np.asarray(resized)))
        padded[-top : height - top, -left : width - left] = inner
        return padded
    return np.asarray(resized.crop((left, top, left + steps.crop[1], top + steps.crop[0])))


def border_colour(image: Pixels) -> Pixels:
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    return np.median(border, axis=0).astype(np.uint8)


def thumbnail(path: Path, side: int = 128) -> Pixels:
    return np.asarray(ImageOps.pad(decode_image(path), (side, side), color="white"))
