"""One fold's refitted nulls in torch, against NumPy on the same machine, on synthetic data."""

import numpy as np

from common import timed
from objdims.config.settings import Settings
from objdims.networks.gpu_arrays import torch_backend
from objdims.stats.backend import NUMPY, NUMPY_FLOAT32
from objdims.stats.components import decompose
from objdims.stats.objects import Images, permutations
from objdims.stats.pcr import PcrFit
from objdims.stats.ridge import RidgeFit
from objdims.stats.ridge_null import null_errors


def fit_nulls(n_objects, n_images, n_units, n_dimensions):
    """For each read-out, a function from permutations and a backend to held-out squared errors."""
    random, settings = np.random.default_rng(0), Settings()
    objects = np.arange(n_images) % n_objects
    latent = random.standard_normal((n_objects, 40))
    values = (latent @ random.standard_normal((40, n_units)))[objects]
    values += 6 * random.standard_normal(values.shape)
    ratings = random.standard_normal((n_objects, n_dimensions))
    held_out = np.arange(n_images) >= 0.9 * n_images
    every = decompose(values[~held_out], [values[held_out]])

    def fit(readout, components):
        train = Images(components.train, objects[~held_out])
        tests = [Images(components.tests[0], objects[held_out])]
        return readout(train, components.variances, ratings), tests

    ridge, ridge_tests = fit(RidgeFit, every)
    pcr, pcr_tests = fit(PcrFit, every.leading(settings.n_components))
    return {
        "ridge": lambda *how: null_errors(ridge, ridge_tests, *how)[1][0],
        "pcr": lambda *how: pcr.null_errors(pcr_tests, settings.k_grid, *how)[0],
    }


def compare(null, n_objects, n_permutations, device):
    orders, backend = permutations(n_objects, n_permutations, 0), torch_backend(device)
    few = orders[: n_permutations // 25]
    expected = null(few, NUMPY)
    with backend.turn():
        null(few, backend)  # Warms the device up.
        fast, found = timed(lambda: null(orders, backend))
    slow, _ = timed(lambda: null(orders, NUMPY_FLOAT32))
    return {
        "cpu_s": slow,
        "s": fast,
        "ratio": slow / fast,
        # Not all: where two penalties or components all but tie, rounding picks between them.
        "share_equal": np.isclose(found[: len(few)], expected, rtol=1e-4, atol=0).mean(),
    }
