"""How far a device's float32 and float16 move the results, against float32 on the CPU."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np

import objdims
from extraction import lowest_centred_cosine
from objdims.networks.device import pick_device

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images", type=Path)
parser.add_argument("ratings", type=Path)
parser.add_argument("network")
parser.add_argument("--checkpoint", type=Path)
options = parser.parse_args()
device = pick_device().type
ways = dict.fromkeys([("cpu", "float32"), (device, "float32"), (device, "float16")])

with tempfile.TemporaryDirectory() as temporary:
    folders = [Path(temporary, "-".join(way)) for way in ways]
    for (where, precision), folder in zip(ways, folders, strict=True):
        os.environ["OBJDIMS_CACHE"] = f"{folder}-cache"  # Devices would share one.
        how = {"device": where, "precision": precision, "checkpoint": options.checkpoint}
        objdims.extract(options.images, options.network, out=folder, **how)
        (folder / "recipe.json").unlink()  # A study with ratings refuses a float16 recipe.
    scores = objdims.run(
        features=folders,
        ratings=options.ratings,
        drop_unrated=True,
        n_permutations=0,
        n_bootstrap=20,
        training=[],
        track=False,
        out=Path(temporary, "out"),
    )["scores"].query("readout == 'ridge' or k == 10")
    expected, *others = (np.load(folder / "features.npy") for folder in folders)

r2 = scores.pivot_table("r2", ["readout", "split", "dimension"], "network")
for folder, found in zip(folders[1:], others, strict=True):
    print(f"{folder.name}: lowest centred cosine {lowest_centred_cosine(found, expected):.7f}")
    change = (r2[folder.name] - r2[folders[0].name]).abs().rename("change in R2")
    print(change.groupby(["readout", "split"]).agg(["median", "max"]).round(4))
