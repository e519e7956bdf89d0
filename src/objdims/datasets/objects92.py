"""The 92 images of Kriegeskorte et al. 2008, out of their MATLAB file."""

from collections.abc import Collection
from pathlib import Path

from PIL import Image

from objdims.datasets.fetch import fetch
from objdims.io.files import replacing, write_text
from objdims.io.matlab import read_matlab

RAW, IMAGES = Path("data/raw/objects92"), Path("data/images/objects92")


def provide(_networks: Collection[str]) -> None:
    fetch("objects92", RAW)
    stimuli = read_matlab(RAW / "stimuli.mat")["stimuli_92objs"]
    names = [f"{n + 1:02}_{kind.replace(' ', '_')}" for n, kind in enumerate(stimuli["category"])]
    with replacing(IMAGES) as folder:
        folder.mkdir()
        for name, pixels in zip(names, stimuli["image"], strict=True):
            # Uncompressed, so that the bytes do not depend on the version of zlib.
            Image.fromarray(pixels).save(folder / f"{name}.bmp")
    write_text(RAW / "order.txt", "".join(f"{name}\n" for name in names))
