"""A synthetic study as large as the THINGS database, with default settings, against release 0.2.0.

That release would take over an hour. So it runs with fewer permutations and bootstrap samples, and
the time inside its loops over them is scaled up. All its other time counts once.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from common import SIZES, print_hardware
from scale import measure, write_study

COMMIT, SHARE = "b5dcc2b", 25  # 200 of the 5,000 permutations, and 80 of the 2,000 samples.
TIMED_RELEASE = """
import atexit, time
from objdims.cli.main import main
from objdims.stats import backend, rdm_bootstrap, rdm_permutation

spent, permuted = [], backend.Backend.permuted

def timed_blocks(*given):
    start = time.perf_counter()
    yield from permuted(*given)
    spent.append(time.perf_counter() - start)

def timed_rows(*given):
    start, result = time.perf_counter(), backend.map_rows(*given)
    spent.append(time.perf_counter() - start)
    return result

backend.Backend.permuted = timed_blocks
rdm_bootstrap.map_rows = rdm_permutation.map_rows = timed_rows
atexit.register(lambda: open("loops.txt", "w").write(str(sum(spent))))
main()
"""


def earlier(folder):
    subprocess.run(f"git archive {COMMIT} src | tar -xC '{folder}'", shell=True, check=True)
    (folder / "timed.py").write_text(TIMED_RELEASE)
    draws = f"--n-permutations {5000 // SHARE} --n-bootstrap {2000 // SHARE}"
    command = f"python timed.py run study.yaml --out earlier {draws}"
    seconds, memory = measure(command, folder, PYTHONPATH=str(folder / "src"))
    loops = float((folder / "loops.txt").read_text())
    print(f"0.2.0: {seconds:.0f} s, of which {loops:.0f} s in the loops, {memory:.2f} GB")
    return seconds + (SHARE - 1) * loops


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="things")
    size = parser.parse_args().size
    print_hardware()
    with tempfile.TemporaryDirectory() as temporary:
        write_study(folder := Path(temporary), SIZES[size], {})
        now, memory = measure("objdims run study.yaml --out now", folder)
        scores = pd.read_csv(folder / "now/scores.csv")
        counts = scores.groupby(["readout", "split"])["n_permutations"].max().to_dict()
        print(f"Now: {now:.0f} s, {memory:.2f} GB. Permutations: {counts}", flush=True)
        before = earlier(folder)
        keys = ["readout", "split", "dimension", "k"]
        both = scores.merge(pd.read_csv(folder / "earlier/scores.csv"), on=keys)
        gap = (both["r2_x"] - both["r2_y"]).abs().max()
        print(f"{before:.0f} s scaled up, or {before / now:.1f}x. ", end="")
        print(f"{len(both)} of {len(scores)} scores are in both, and differ by at most {gap:.4f}.")


if __name__ == "__main__":
    main()
