"""How often each control finds something where there is nothing, on synthetic studies."""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import simulations


def within_groups(seed):
    return simulations.group_alone(seed)[0]


def held_out_groups(seed):
    return simulations.group_alone(seed)[1]


equally_good = partial(simulations.equally_good, n_objects=80, n_folds=10)
WEAK = {"n_units": 200, "noise": 12, "rating_noise": 0.3, "n_objects": 60, "n_exemplars": 1}
CASES = {
    "The network only encodes the covariates": simulations.only_encodes,
    "The same, one image for each of 80": partial(
        simulations.only_encodes, n_objects=80, n_exemplars=1
    ),
    "The same, ratings with little noise": partial(simulations.only_encodes, noise=0.1),
    "The same, ratings with no noise": partial(simulations.only_encodes, noise=0),
    "The same, an exact encoding": partial(simulations.only_encodes, blur=0),
    "A noisy copy of another network": simulations.worse_copy,
    "Ratings follow the group: held-out objects": within_groups,
    "Ratings follow the group: held-out groups": held_out_groups,
    "Equally good networks": equally_good,
    "The same, 15 dimensions": partial(equally_good, n_dimensions=15),
    "The same, weak, wide, one image for each of 60": partial(equally_good, **WEAK),
    "The same, predicting nothing": partial(equally_good, noise=100),
    "The same as the first, with n_repeats 1": partial(equally_good, n_repeats=1),
    "Partial r: only the control is shared": simulations.control_alone,
    "The same, with half the pairs": partial(simulations.control_alone, share_present=0.5),
    "Noise ratings of 500 objects, stopping early": simulations.many_objects,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--studies", type=int, default=500)
parser.add_argument("--only", default="", help="A part of the case's name.")
count, wanted = vars(parser.parse_args()).values()
for name, case in ((name, case) for name, case in CASES.items() if wanted in name):
    results = Parallel(-1)(delayed(case)(seed) for seed in range(count))
    parts = zip(*results, strict=True) if isinstance(results[0], tuple) else [results]
    rates = [f"{np.mean(np.array(own) <= 0.05):.1%}" for own in parts]
    print(f"{name:48} {' for a dimension, and for any: '.join(rates)}", flush=True)
