"""Features that need no weights, and so no torch."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from objdims.config.networks import Network
from objdims.core.arrays import Floats, Pixels
from objdims.core.errors import ObjdimsError
from objdims.core.recipe import POOLED, Preprocessing, Recipe
from objdims.io.pixels import PIXELS
from objdims.networks.descriptors import colour_histogram, gabor_energy, silhouette
from objdims.networks.filling import CacheFiller

_SMALL = replace(PIXELS, resize=(128,), crop=(128, 128))
# How images are sized, and what turns (images, height, width, 3) bytes into (images, ...).
BASELINES: dict[str, tuple[Preprocessing, Callable[[Pixels], Floats]]] = {
    "pixels": (PIXELS, lambda pixels: pixels.transpose(0, 3, 1, 2) / np.float32(255)),
    "gabor": (_SMALL, gabor_energy),
    "silhouette": (_SMALL, silhouette),
    "colour": (_SMALL, colour_histogram),
}


def baseline_shape(name: str) -> tuple[int, ...]:
    """Of one image's features, before they are flattened."""
    steps, describe = BASELINES[name]
    return describe(np.zeros((1, *steps.crop, 3), np.uint8)).shape[1:]


class Baseline(CacheFiller):
    def __init__(self, network: Network, cache: Path) -> None:
        name = network.model
        if others := [layer for layer in network.layers if layer != POOLED]:
            raise ObjdimsError(f"Layer {others[0]} of {name} does not exist. It has only {POOLED}.")
        steps, self._describe = BASELINES[name]
        steps, no_weights = replace(steps, fit=network.fit), hashlib.sha256().hexdigest()
        super().__init__(cache, [Recipe(name, no_weights, POOLED, "none", steps, device="cpu")])

    def compute(self, pixels: Pixels) -> list[Floats]:
        return [self._describe(pixels).reshape(len(pixels), -1)]
