"""The arithmetic that networks run in."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


@contextmanager
def faithful_arithmetic() -> Iterator[None]:
    """Whole float32, and the same kernels on every run, whatever the process was set to.

    By default, cuDNN rounds float32 convolutions to 10 bits, and adds gradients in any order.
    """
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    kernels = (backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv)
    wanted: list[tuple[Any, str, object]] = [(one, "fp32_precision", "ieee") for one in kernels]
    wanted += [(cudnn, "deterministic", True), (cudnn, "benchmark", False)]
    before = [(owner, flag, getattr(owner, flag)) for owner, flag, _ in wanted]
    with ExitStack() as stack:
        for old, new in zip(before, wanted, strict=True):
            stack.callback(setattr, *old)
            setattr(*new)
        yield


def computing_in(precision: str, device: torch.device) -> AbstractContextManager[object]:
    if precision == "float32":
        return nullcontext()
    # Cached casts would outlive a recorded step.
    return torch.autocast(device.type, getattr(torch, precision), cache_enabled=False)


def spare_first_convolution(network: nn.Module) -> None:
    """Keep it in float32. CLIP tells blank patches apart by differences that 16 bits round away."""
    first = next((part for part in network.modules() if isinstance(part, nn.Conv2d)), None)
    if first is not None:
        first.forward = partial(_in_float32, first.forward)  # type: ignore[method-assign]


def _in_float32(forward: Any, images: Tensor) -> Tensor:
    with torch.autocast(images.device.type, enabled=False):
        return forward(images.float())
