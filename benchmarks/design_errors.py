"""Measure false claims and power on nested designs. All data are synthetic.

The scenarios are in tests/design_simulations.py. To measure another release on the same studies,
put its source first on the path:

    git archive c4eaa39 src | tar -xC /tmp && PYTHONPATH=/tmp/src python benchmarks/design_errors.py
"""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from design_simulations import SCENARIOS, simulate_claims

FIRST_SEED = 1000  # Past those of the test suite.


def run_study(scenario, seed, effect_scale):
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        os.environ["OBJDIMS_CACHE"] = directory
        return simulate_claims(scenario, seed, effect_scale)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS, help=", ".join(SCENARIOS))
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument(
        "--effects", type=float, nargs="+", default=[0, 1], help="Multiples of each usual effect."
    )
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.studies)
    for scenario in options.scenarios:
        for scale in options.effects:
            rates = pd.DataFrame([run_study(scenario, seed, scale) for seed in seeds]).mean()
            label = f"power at {scale:g}" if scale else "false claims"
            cells = ", ".join(f"{table} {rate:.1%}" for table, rate in rates.items())
            print(f"{scenario:19} {label:13} {cells}", flush=True)


if __name__ == "__main__":
    main()
