"""Time and peak memory of whole studies, by size and by interface, on synthetic data."""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.spatial.distance import pdist

from common import SIZES, print_hardware

COMMANDS = {
    "cli": ("true", "objdims run study.yaml --out out"),
    "python": ("true", "python -c \"import objdims; objdims.run('study.yaml', out='out')\""),
    "dvc": ("objdims init repo study.yaml", "cd repo && dvc repro"),
}


def write_study(folder, shape, keys, n_networks=1):
    """`shape` counts the objects, images, units and dimensions."""
    n_objects, n_images, n_units, n_dimensions = shape
    random = np.random.default_rng(0)
    latent = random.standard_normal((n_objects, 40), np.float32)
    objects, names = np.arange(n_images) % n_objects, [f"object-{n}" for n in range(n_objects)]
    networks = ["net", *(f"net{number}" for number in range(2, n_networks + 1))]
    for network in networks:
        values = (latent @ random.standard_normal((40, n_units), np.float32))[objects]
        values += 6 * random.standard_normal(values.shape, np.float32)
        (folder / network).mkdir()
        np.save(folder / network / "features.npy", values)
        images = "".join(f"{names[own]}/{number}.png\n" for number, own in enumerate(objects))
        (folder / network / "file_names.txt").write_text(images)
    ratings = latent @ random.normal(size=(40, n_dimensions))
    ratings += 5 * random.normal(size=ratings.shape)
    sheet = pd.DataFrame(ratings, names).add_prefix("D")
    sheet.to_csv(folder / "ratings.csv", index_label="object")
    subjects = [pdist(latent + random.normal(size=latent.shape)) for _ in range(4)]
    np.save(folder / "region.npy", subjects)
    (folder / "order.txt").write_text("\n".join(names))
    inputs = {"features": networks if n_networks > 1 else "net", "ratings": "ratings.csv"}
    inputs |= {"rdms": "region.npy", "rdm_order": "order.txt"}
    (folder / "study.yaml").write_text(json.dumps({"synthetic": True} | inputs | keys))


def measure(command, folder, **variables):
    """Seconds, and the peak memory of all its processes together in GB. The cache starts empty."""
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables |= {"OBJDIMS_CACHE": tempfile.mkdtemp(dir=folder), "DVC_NO_ANALYTICS": "1"}
    start, peak, log = time.perf_counter(), 0, folder / "log.txt"
    with log.open("w") as output:
        how = {"cwd": folder, "stdout": output, "stderr": output, "env": os.environ | variables}
        process = psutil.Popen(command, shell=True, **how)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = (process, *process.children(recursive=True))
            peak = max(peak, sum(own.memory_info().rss for own in family))
        time.sleep(0.1)
    assert process.returncode == 0, log.read_text()
    return time.perf_counter() - start, peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="+", choices=SIZES)
    parser.add_argument("--interfaces", nargs="+", choices=COMMANDS, default=["cli"])
    parser.add_argument("--n-permutations", type=int, default=5000)
    parser.add_argument("--training", nargs="+", default=["frozen"])
    options = parser.parse_args()
    keys = {key: getattr(options, key) for key in ("n_permutations", "training")}
    print_hardware()
    for size, interface in product(options.sizes, options.interfaces):
        with tempfile.TemporaryDirectory() as temporary:
            write_study(folder := Path(temporary), SIZES[size], keys)
            seconds, memory = [measure(own, folder) for own in COMMANDS[interface]][-1]
            print(f"{size:8} {interface:7} {seconds:7.1f} s {memory:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
