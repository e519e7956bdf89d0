"""Every command that works on a study, and its Python function, on synthetic inputs of two sizes.

Each starts with an empty cache. The network is tiny, so that objdims' own work shows.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from common import print_hardware
from objdims.config.networks import resolve_network
from scale import measure
from stand_ins import with_random_weights, write_images

SIZES = {"small": (24, 4, 3), "large": (250, 20, 30)}  # Objects, exemplars, dimensions.
NETWORK = "timm:test_resnet"
WEIGHTS = {"checkpoint": "weights.safetensors"}
STUDY = {"images": "images", "networks": NETWORK, "ratings": "ratings.csv", **WEIGHTS}
RECORDED = {"responses": "responses.npy", "conditions": "trials.csv"}
CHOICE = {"vary": "D0", "match": "D1", "n": 10}
CALLS = {  # Each command's arguments, its options, and where it writes.
    "check": ([], STUDY, ""),
    "extract": (["images"], {"networks": NETWORK, **WEIGHTS}, "features"),
    "run": ([], STUDY, "results"),
    "predict": (["cli-results", "images"], WEIGHTS, "scores.csv"),
    "select": (["cli-results", "images"], CHOICE | WEIGHTS, "chosen.csv"),
    "explain": (["cli-results", "images/object-0"], {"dimension": "D0", **WEIGHTS}, "maps"),
    "report": (["cli-results"], {}, ""),
    "compare": (["cli-results", "python-results"], {}, "compared"),
    "rdm": ([], RECORDED, "rdm.csv"),
}
OTHERS = {
    "init": "objdims init repository --images images --network pixels --ratings ratings.csv",
    "track": "objdims track cli-results",
    "networks": f"objdims networks {NETWORK}",
}
ESTIMATOR = (
    "import numpy as np, objdims; from pathlib import Path; "
    "x = np.load(*Path('cli-features').rglob('features.npy')); "
    "groups = np.arange(len(x)) // {1}; y = np.random.rand({0}, {2})[groups]; "
)
FITS = {"RidgeReadout": "fit(x, y, groups=groups)", "PcrReadout": "fit(x, y)"}


def write_inputs(folder, n_objects, n_exemplars, n_dimensions):
    write_images(folder / "images", n_objects, n_exemplars, side=200)
    with_random_weights(resolve_network(NETWORK), folder, torch.device("cpu"))
    random, names = np.random.default_rng(0), [f"object-{n}" for n in range(n_objects)]
    colours = [np.random.default_rng(n).uniform(0, 1, 48) for n in range(n_objects)]
    ratings = pd.DataFrame(colours @ random.normal(size=(48, n_dimensions)), names)
    ratings.add_prefix("D").to_csv(folder / "ratings.csv", index_label="object")
    runs = np.repeat(range(n_exemplars), n_objects)
    pd.DataFrame({"object": names * n_exemplars, "run": runs}).to_csv(
        folder / "trials.csv", index=False
    )
    np.save(folder / "responses.npy", random.normal(size=(len(runs), 8 * n_objects)))


def as_command(name, arguments, options):
    flags = (f"--{key.replace('networks', 'network')} {value}" for key, value in options.items())
    return " ".join(["objdims", name, *arguments, *flags])


def as_python(name, arguments, options):
    function = name.replace("report", "redraw")
    return f'python -c "import objdims; objdims.{function}(*{arguments}, **{options})"'


def commands(size):
    for name, (arguments, options, out) in CALLS.items():
        for interface, spell in (("cli", as_command), ("python", as_python)):
            own = options | ({"out": f"{interface}-{out}"} if out else {})
            yield name, interface, spell(name, arguments, own)
    yield from ((name, "cli", command) for name, command in OTHERS.items())
    for name, fit in FITS.items():
        code = f"{ESTIMATOR.format(*SIZES[size])}objdims.{name}().{fit}.predict(x)"
        yield name, "python", f'python -c "{code}"'


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES))
    print_hardware()
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as temporary:
            write_inputs(folder := Path(temporary), *SIZES[size])
            for name, interface, command in commands(size):
                seconds, memory = measure(command, folder)
                print(
                    f"{size} {name:12} {interface:6} {seconds:6.1f} s {memory:4.1f} GB", flush=True
                )
