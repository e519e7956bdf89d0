"""How much longer a whole run takes with ten times as much of one thing, on synthetic data."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from common import print_hardware
from scale import measure, write_study

# The work on pairs of networks is timed apart.
TIMED_RUN = """
import time
from pathlib import Path
from objdims.analyses.partition import steps as partition
from objdims.analyses.pcr import steps as pcr
from objdims.cli.main import main

def time_apart(module, name):
    function = getattr(module, name)

    def timed(*given):
        start, result = time.perf_counter(), function(*given)
        Path(f"{name}.seconds").write_text(str(time.perf_counter() - start))  # It may be a fork.
        return result

    setattr(module, name, timed)

time_apart(pcr, "unique_variance")
time_apart(partition, "_between_networks")
main()
"""
PAIRED = {"unique_variance": "unique", "_between_networks": "partition"}


def write_responses(folder, n_targets):
    write_study(folder, (600, 600, 768, 1), {})
    random, features = np.random.default_rng(1), np.load(folder / "net/features.npy")
    responses = features[:, :20] @ random.standard_normal((20, n_targets), np.float32)
    responses += 40 * random.standard_normal(responses.shape, np.float32)
    np.save(folder / "region.npy", responses)
    images = (folder / "net/file_names.txt").read_text().split()
    pd.DataFrame({"image": images}).to_csv(folder / "shown.csv", index=False)
    keys = {"features": "net", "responses": "region.npy", "conditions": "shown.csv"}
    (folder / "study.yaml").write_text(json.dumps(keys | {"synthetic": True, "distance": "none"}))


FEWER = {"n_permutations": 200}
STUDIES = {  # The smaller count, and how to write a study with any.
    "exemplars": (12, lambda folder, n: write_study(folder, (60, 60 * n, 1000, 12), {})),
    "dimensions": (150, lambda folder, n: write_study(folder, (60, 300, 500, n), FEWER)),
    "networks": (2, lambda folder, n: write_study(folder, (60, 420, 500, 12), FEWER, n)),
    "targets": (20_000, write_responses),
}


def time_of(kind, count):
    """The seconds that are not for pairs, and those for each pair in each table."""
    with tempfile.TemporaryDirectory() as temporary:
        STUDIES[kind][1](folder := Path(temporary), count)
        (folder / "timed.py").write_text(TIMED_RUN)
        seconds, memory = measure("python timed.py run study.yaml --out out", folder)
        spent, each = {own.stem: float(own.read_text()) for own in folder.glob("*.seconds")}, {}
        for name, table in PAIRED.items() if kind == "networks" else ():
            pairs = pd.read_csv(folder / f"out/{table}.csv")[["network", "other"]]
            each[table] = round(spent[name] / (len(pairs.drop_duplicates()) / 2), 2)
        rest = seconds - sum(spent.values()) * (kind == "networks")
    apart = f", {rest:.1f} s without pairs, and for each pair {each}" * bool(each)
    print(f"{count:7} {kind:10} {seconds:6.1f} s {memory:4.1f} GB{apart}", flush=True)
    return rest


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(STUDIES))
    print_hardware()
    for kind in parser.parse_args().kinds:
        few, many = (time_of(kind, factor * STUDIES[kind][0]) for factor in (1, 10))
        print(f"Ten times the {kind}: {many / few:.1f} times as long", flush=True)
