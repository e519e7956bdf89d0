"""A small job that shows whether a device computes what the CPU does."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from objdims.core.arrays import Floats
from objdims.networks.precision import computing_in, faithful_arithmetic
from objdims.networks.replay import Replayed

_TOLERANCES = {"float32": 1e-3, "bfloat16": 0.03}  # Of each result's length.
_N_STEPS = 6  # Enough for some to be replays.
_SHAPES = ((_N_STEPS, 4, 8, 8, 8), (16, 8, 3, 3), (16,), (16,), (16, 16))


def _small_job(
    device: torch.device, precision: str = "float32", replayed: bool = False
) -> list[Floats]:
    """Train each kind of layer. Returns the last output, and how far each weight has moved."""
    random = torch.Generator().manual_seed(0)
    drawn = [torch.randn(shape, generator=random, device="cpu") / 3 for shape in _SHAPES]
    batches, *weights = (values.to(device, copy=True) for values in drawn)
    kernel, gain, shift, matrix = (weight.requires_grad_() for weight in weights)
    mean, variance = 0.1 * shift.detach(), 1 + gain.detach() ** 2
    # With so large an eps, steps follow the gradient's size and not just its sign.
    rate = torch.full((), 0.1, device=device)
    optimiser = torch.optim.AdamW(weights, rate, eps=1.0, fused=True, capturable=replayed)

    def step(images: Tensor) -> Tensor:
        optimiser.zero_grad()
        with computing_in(precision, device):
            maps = functional.conv2d(images.contiguous(memory_format=torch.channels_last), kernel)
            maps = functional.batch_norm(maps, mean, variance, gain, shift)
            tokens = functional.gelu(maps).flatten(2).mT[:, None] @ matrix
            outputs = functional.scaled_dot_product_attention(tokens, tokens, tokens).float()
        outputs.square().mean().backward()
        optimiser.step()
        return outputs.detach()

    *_, outputs = map(Replayed(step) if replayed else step, batches)
    moves = (weight.detach().cpu() - old for weight, old in zip(weights, drawn[1:], strict=True))
    return [values.numpy() for values in (outputs.cpu(), *moves)]


def disagreement(
    job: Callable[[], Sequence[Floats]], expected: Sequence[Floats], tolerance: float
) -> str | None:
    """In a few words, why a job does not give what the CPU gave."""
    try:
        pairs = zip(job(), expected, strict=True)
    except Exception as error:  # Each driver and library has errors of its own.
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    norm = np.linalg.norm
    agrees = all(norm(theirs - ours) <= tolerance * norm(ours) for theirs, ours in pairs)
    return None if agrees else "its results differ from the CPU's"


def find_fault(
    device: torch.device, precision: str = "float32", replayed: bool = False
) -> str | None:
    """torch calls a GPU available even if it has no kernels for it, or no memory left on it."""
    with torch.inference_mode(False), torch.enable_grad(), faithful_arithmetic():
        expected = _small_job(torch.device("cpu"))
        return disagreement(
            lambda: _small_job(device, precision, replayed), expected, _TOLERANCES[precision]
        )
