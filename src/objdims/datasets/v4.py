"""One recording from macaque V4 (Cowley et al. 2023): 50 neurons, 640 images, up to 10 repeats."""

from collections.abc import Collection
from pathlib import Path

from objdims.core.names import natural_order
from objdims.datasets.fetch import fetch
from objdims.io.archives import members, open_archive
from objdims.io.files import write_text

RAW, CONDITIONS = Path("data/raw/v4"), Path("data/v4/conditions.csv")


def provide(_networks: Collection[str]) -> None:
    """The responses follow the images' numbers."""
    fetch("v4", RAW)
    with open_archive(RAW / "images.zip") as archive:
        names = sorted(members(archive), key=natural_order)
    write_text(CONDITIONS, "".join(f"{name}\n" for name in ("image", *names)))
