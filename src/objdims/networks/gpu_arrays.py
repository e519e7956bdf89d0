"""Running the permutation kernels and the encoding models on a GPU."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import array_api_compat.torch
import numpy as np
import torch

from objdims.core.arrays import Floats, Ints
from objdims.networks.device import pick_device
from objdims.networks.precision import faithful_arithmetic
from objdims.networks.trial import disagreement
from objdims.stats.backend import NUMPY, NUMPY_FLOAT32, Backend
from objdims.stats.components import Components, decompose
from objdims.stats.encoding import TargetRidge
from objdims.stats.objects import Images
from objdims.stats.pcr import PcrFit
from objdims.stats.ridge import RidgeFit
from objdims.stats.ridge_null import MANY_OBJECTS, null_errors

_log = logging.getLogger(__name__)
_BLOCK_ROWS = 16_384
_one_fold = threading.Lock()
_CHECK_TOLERANCE = 1e-4  # Relative to the norm of each result.
# Choosing a penalty or a component is discontinuous. If two candidates are closer than float32's
# rounding error (about 1e-6), a correct device may choose either, and the held-out error then moves
# by more than _CHECK_TOLERANCE. With this seed every choice wins by a relative margin above 5e-5.
_CHECK_SEED = 56
CHECK_KS = (1, 5)


@contextmanager
def _turn() -> Iterator[None]:
    """One fold fills a GPU. More at once would only multiply the memory."""
    with _one_fold, faithful_arithmetic():
        yield


def torch_backend(device: torch.device) -> Backend:
    """In float32, as on a CPU. Most GPUs are 32 to 64 times slower in float64."""
    return Backend(array_api_compat.torch, device, _BLOCK_ROWS, np.float32, _turn)


@dataclass(frozen=True)
class CheckProblem:
    """A small synthetic study that a backend must solve as NumPy does in float64."""

    components: Components
    train: Images
    test: Images
    ratings: Floats  # (objects, dimensions)
    orders: Ints  # (permutations, objects). The first is the identity.


def make_check_problems() -> list[CheckProblem]:
    """Return a small problem, and one with enough objects for the code paths of large studies."""
    return [_make_check_problem(20, 3), _make_check_problem(MANY_OBJECTS, 4)]


def _make_check_problem(object_count: int, exemplar_count: int) -> CheckProblem:
    # Unlike Generator, RandomState keeps its stream in every version of NumPy.
    random = np.random.RandomState(_CHECK_SEED)
    objects = np.tile(np.arange(object_count), exemplar_count)
    values = random.normal(size=(len(objects), 10))
    ratings = random.normal(size=(object_count, 2))
    shuffled = [random.permutation(object_count) for _ in range(9)]
    components = decompose(values[object_count:], [values[:object_count]])
    return CheckProblem(
        components,
        train=Images(components.train, objects[object_count:]),
        test=Images(components.tests[0], objects[:object_count]),
        ratings=ratings,
        orders=np.stack([np.arange(object_count), *shuffled]),
    )


def _solve_check_problem(problem: CheckProblem, backend: Backend) -> list[Floats]:
    """Return ridge's inner and held-out errors, the encoder's predictions and PCR's errors."""
    ridge = RidgeFit(problem.train, problem.components.variances, problem.ratings)
    pcr = PcrFit(problem.train, problem.components.variances, problem.ratings)
    targets = problem.ratings[problem.train.objects].T
    with backend.turn():
        inner_errors, ridge_errors = null_errors(ridge, [problem.test], problem.orders, backend)
        encoder = TargetRidge(problem.components, problem.train.objects, backend)
        tuned = encoder.tune(backend.send(targets - targets.mean(1, keepdims=True)))
        predictions = backend.fetch(encoder.predict(tuned.coefficients))
        pcr_errors = pcr.null_errors([problem.test], CHECK_KS, problem.orders, backend)
    return [inner_errors, *ridge_errors, predictions, *pcr_errors]


def find_backend_error(backend: Backend) -> str | None:
    """Return why `backend` does not reproduce NumPy's float64 results, or None if it does."""
    problems = make_check_problems()

    def solve_all(solver: Backend) -> list[Floats]:
        return [array for problem in problems for array in _solve_check_problem(problem, solver)]

    return disagreement(lambda: solve_all(backend), solve_all(NUMPY), _CHECK_TOLERANCE)


@cache
def statistics_backend(wanted: str) -> Backend:
    """For large studies: CUDA if it gives NumPy's numbers for a small one, and otherwise NumPy."""
    device = pick_device(wanted)
    if device.type != "cuda":
        return NUMPY_FLOAT32
    backend = torch_backend(device)
    if fault := find_backend_error(backend):
        _log.warning("Statistics run on the CPU, because %s failed a trial: %s.", device, fault)
        return NUMPY_FLOAT32
    return backend
