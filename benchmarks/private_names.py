"""What the private names of SciPy and torch save over their public routes, in CPU time."""

import io
import time
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image
from scipy.stats import kendalltau

from common import print_hardware
from objdims.config.networks import PRESETS
from objdims.figures.files import _png
from objdims.networks import extraction, loading
from objdims.stats.ranks import TauA


def compare(title, public, private, repeats=7):
    """The routes take turns, so that a busy machine slows both."""
    seconds = np.empty((repeats, 2))
    for repeat, index in np.ndindex(seconds.shape):
        start = time.process_time()
        (public, private)[index]()
        seconds[repeat, index] = time.process_time() - start
    slow, fast = 1000 * seconds.min(0)
    print(f"{title:30} public {slow:6.1f} ms  private {fast:6.1f} ms  {slow / fast:.2f}x")


def tau_a(n_conditions):
    models, data = np.random.default_rng(0).random((2, 4, n_conditions * (n_conditions - 1) // 2))
    compare(
        f"tau-a, {n_conditions} conditions",
        lambda: [kendalltau(model, own) for model in models for own in data],
        TauA(models, data),
    )


def packing(name):
    with mock.patch.object(
        extraction, "load_model", lambda network: loading.load_model(network, with_weights=False)
    ):
        packed = extraction.Extractor(PRESETS[name], Path("unused"), "cpu", "float32")
        plain = extraction.Extractor(PRESETS[name], Path("unused"), "cpu", "float32")
    with mock.patch.object(extraction, "rework_convolutions"):
        plain.prepare()
    packed.prepare()
    pixels = np.random.default_rng(0).integers(0, 256, (4, *packed.steps.crop, 3), np.uint8)
    compare(f"packing, {name}", lambda: plain.compute(pixels), lambda: packed.compute(pixels))


def png():
    image = Image.open("docs/splits.png").convert("RGB")
    compare(
        "PNG", lambda: image.save(io.BytesIO(), "PNG", compress_level=1), lambda: _png(image, 300)
    )


print_hardware()
png()
torch.set_num_threads(1)  # Extraction gives each batch one core.
for count in (20, 92, 400):
    tau_a(count)
for preset in ("resnet18", "resnet50", "mobilenetv2"):
    packing(preset)
