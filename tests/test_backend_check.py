"""The check that decides whether a GPU may run the statistics."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

from objdims.networks.gpu_arrays import (
    CHECK_KS,
    find_backend_error,
    make_check_problems,
    torch_backend,
)
from objdims.stats import ridge_null
from objdims.stats.backend import NUMPY_FLOAT32, Backend
from objdims.stats.pcr import PcrFit
from objdims.stats.quadratic import least_form
from objdims.stats.ridge import RidgeFit

MIN_MARGIN = 5e-5  # Relative. Rounding to float32 moves an inner error by up to 1e-6.


def test_no_penalty_in_the_check_problems_wins_by_a_near_tie(monkeypatch):
    margins = []

    def record_margins(form_of, count, rows, *arguments):
        errors = np.sort([form_of(index)(rows) for index in range(count)], axis=0)
        margins.extend(errors[1] / errors[0] - 1)
        return least_form(form_of, count, rows, *arguments)

    monkeypatch.setattr(ridge_null, "least_form", record_margins)
    for problem in make_check_problems():
        fit = RidgeFit(problem.train, problem.components.variances, problem.ratings)
        ridge_null.null_errors(fit, [problem.test], problem.orders)
    assert len(margins) == 40
    assert min(margins) > MIN_MARGIN


def test_no_component_in_the_check_problems_wins_by_a_near_tie():
    for problem in make_check_problems():
        for order in problem.orders:
            fit = PcrFit(problem.train, problem.components.variances, problem.ratings[order])
            magnitudes = np.sort(np.abs(fit.coefficients), axis=0)
            for k in CHECK_KS:
                margins = (magnitudes[-k] - magnitudes[-k - 1]) / magnitudes[-1]
                assert margins.min() > MIN_MARGIN


@dataclass(frozen=True)
class RoundingBackend(Backend):
    """Keeps `mantissa_bits` of every floating-point input."""

    mantissa_bits: int = 23

    def send(self, values):
        if values.dtype.kind == "f":
            mantissas, exponents = np.frexp(values)
            scale = 2.0 ** (self.mantissa_bits + 1)
            values = np.ldexp(np.round(mantissas * scale) / scale, exponents)
        return super().send(values)


@dataclass(frozen=True)
class OneWrongValueBackend(Backend):
    def by_permutation(self, values, n_dimensions):
        result = super().by_permutation(values, n_dimensions).copy()
        result[-1, -1] *= 1.002
        return result


@pytest.mark.parametrize(
    "backend",
    [
        NUMPY_FLOAT32,
        torch_backend(torch.device("cpu")),
        RoundingBackend(dtype=np.float32, mantissa_bits=19),
    ],
    ids=["numpy", "torch", "16 times the rounding error"],
)
def test_a_correct_float32_backend_passes(backend):
    assert find_backend_error(backend) is None


@pytest.mark.parametrize(
    "backend",
    [RoundingBackend(dtype=np.float32, mantissa_bits=10), OneWrongValueBackend(dtype=np.float32)],
    ids=["tf32", "one wrong value"],
)
def test_an_incorrect_backend_fails(backend):
    assert find_backend_error(backend) == "its results differ from the CPU's"
