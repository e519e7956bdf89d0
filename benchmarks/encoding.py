"""Encoding models against himalaya and scikit-learn, on synthetic responses.

Each side runs in a process of its own, on the same folds, z-scored features and penalties. Its time
runs from the files to each target's held-out R squared.
"""

import argparse
import multiprocessing
import resource
import tempfile
from pathlib import Path

import numpy as np

from common import print_hardware, timed
from objdims.analyses.encoding.fitting import Split
from objdims.analyses.encoding.steps import fit_targets
from objdims.analyses.encoding.views import Views
from objdims.analyses.work import Work
from objdims.core.features import Features
from objdims.core.recordings import OBSERVATION, TARGET, Mapped, Population, Recordings
from objdims.stats.backend import NUMPY_FLOAT32
from objdims.stats.ridge import RELATIVE_PENALTIES

N_FOLDS = 5


def write_problem(folder, n_images, n_units, n_targets):
    """Features with a falling spectrum, and targets that are 0% to 80% signal."""
    random = np.random.default_rng(0)
    latent = random.standard_normal((n_images, 300), np.float32) / np.arange(1, 301) ** 0.5
    features = latent @ random.standard_normal((300, n_units))
    features = np.maximum(features + random.standard_normal(features.shape), 0)
    np.save(folder / "features.npy", features.astype(np.float32))
    shape, latent = (n_images, n_targets), latent.astype(np.float32)
    responses = np.lib.format.open_memmap(folder / "responses.npy", "w+", np.float32, shape)
    for start in range(0, n_targets, 10_000):
        count = min(10_000, n_targets - start)
        signal = latent @ random.standard_normal((300, count), np.float32)
        share = random.uniform(0, 0.8, count)
        noise = random.standard_normal(signal.shape, np.float32) * (1 - share) ** 0.5
        responses[:, start : start + count] = signal / signal.std(0) * share**0.5 + noise
    responses.flush()


def split_of(n_images):
    return Split.draw(np.arange(n_images), np.empty((0, 2), int), N_FOLDS, 0)


def ours(folder, backend=NUMPY_FLOAT32):
    features = np.load(folder / "features.npy")
    source = Mapped(str(folder / "responses.npy"), (OBSERVATION, TARGET), "")
    rows, columns = np.arange(len(features)), np.arange(source.shape[2])
    names = tuple(map(str, rows))
    population = Population("", "", source, rows, rows, None, columns, columns.astype(str))
    recordings = Recordings(names, rows, [population], [])
    views = Views.of([Features("", names, features)], names, rows)
    return fit_targets(
        recordings, [views], split_of(len(rows)), Work(for_targets=backend), rows >= 0
    ).r2


def by_peer(folder, make):
    features, responses = (np.load(folder / f"{name}.npy") for name in ("features", "responses"))
    errors = 0
    for fold in split_of(len(features)).folds:
        scores = (features - features[fold.train].mean(0)) / features[fold.train].std(0)
        model = make((RELATIVE_PENALTIES * features.shape[1]).astype(np.float32))
        model.fit(scores[fold.train], responses[fold.train])
        errors += ((model.predict(scores[fold.test]) - responses[fold.test]) ** 2).sum(0)
    return 1 - errors / (len(responses) * responses.var(0))


def scikit_learn(folder):
    from sklearn.linear_model import RidgeCV

    return by_peer(folder, lambda alphas: RidgeCV(alphas, alpha_per_target=True))


def himalaya(folder):
    """Its kernel form, which is its faster one when units outnumber images."""
    from himalaya.kernel_ridge import KernelRidgeCV

    options = {"solver_params": {"n_targets_batch": 5000, "n_targets_batch_refit": 5000}}
    return by_peer(folder, lambda alphas: KernelRidgeCV(alphas, fit_intercept=True, **options))


def measured(side, folder):
    seconds, r2 = timed(lambda: side(folder))
    return seconds, r2, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def apart(work, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=(1000, 2048, 100_000))
    parser.add_argument("--tenfold", action="store_true", help="Also ten times the targets.")
    options = parser.parse_args()
    n_images, n_units, n_targets = options.shape
    print_hardware()
    runs = [(side, n_targets) for side in (ours, scikit_learn, himalaya)]
    first = None
    with tempfile.TemporaryDirectory() as name:
        for side, count in runs + [(ours, 10 * n_targets)] * options.tenfold:
            if side is ours:
                apart(write_problem, Path(name), n_images, n_units, count)
            seconds, r2, memory = apart(measured, side, Path(name))
            first = first or seconds
            print(
                f"{side.__name__:13} {count:9,} targets {seconds:6.1f} s ({seconds / first:4.1f}x) "
                f"{memory:4.1f} GB, mean R2 {r2.mean():.5f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
