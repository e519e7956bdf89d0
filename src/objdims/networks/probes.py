"""Fixed pictures, which show what a transform or a network does."""

import hashlib
from functools import cache

import numpy as np
from PIL import Image


@cache
def _coloured_squares(height: int, width: int) -> bytes:
    """Squares of every size, so that coarse and fine detail are both present, as in photographs.

    Drawn from a hash in whole numbers, so that no library's version changes them.
    """
    total, sides = np.zeros((height, width, 3), np.int64), (1, 4, 16, 64)
    for side in sides:
        shape = height // side + 1, width // side + 1, 3
        drawn = hashlib.shake_128(str(shape).encode()).digest(shape[0] * shape[1] * 3)
        colours = np.frombuffer(drawn, np.uint8).reshape(shape)
        total += colours.repeat(side, 0).repeat(side, 1)[:height, :width]
    return (total // 2 - 128).clip(0, 255).astype(np.uint8).tobytes()


def probe_pictures() -> list[Image.Image]:
    """A square one and a wide one."""
    sizes = (300, 300), (260, 349)
    return [Image.frombytes("RGB", (w, h), _coloured_squares(h, w)) for h, w in sizes]
