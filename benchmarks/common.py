"""What the benchmarks share. Run each from the repository's root, after `dvc repro`."""

import os
import platform
import time
from pathlib import Path

from objdims.analyses.shared.design import Data
from objdims.core.layout import infer_objects
from objdims.core.stimuli import Stimuli
from objdims.io.features import read_network
from objdims.io.manifest import read_manifest
from objdims.io.ratings import Sheet

SIZES = {  # Objects, images, units, dimensions.
    "small": (20, 100, 512, 3),
    "paper": (80, 800, 1280, 15),
    "tenfold": (800, 8000, 1280, 15),
    "wide": (80, 800, 100_000, 15),
    "things": (1854, 26_107, 1280, 66),
}


def timed(work, repeats=1):
    """The shortest of several timings, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def print_hardware():
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")


def published(network="clip-vit"):
    folder = Path("data/walbrin2024/features/tools800", network)
    stimuli = read_manifest(folder / "manifest.csv").stimuli()
    ratings = Sheet.read(Path("data/walbrin2024/dimensions.csv")).ratings(stimuli.objects)[0]
    return Data("main", stimuli, ratings, {}), {"main": read_network(folder)[0]}


def other_set(ratings, folder):
    """Any sheet and feature folder. Objects with no rating are left out."""
    sheet, features = Sheet.read(ratings), read_network(folder)[-1]
    shown = Stimuli.arrange(features.images, infer_objects(features.images, sheet.labels()))
    rated = sheet.ratings(shown.objects)[0]
    return Data("main", shown.of_objects(rated.objects), rated, {}), features
