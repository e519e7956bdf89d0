"""Where networks run."""

import logging
from functools import cache

import torch

from objdims.core.errors import ObjdimsError
from objdims.networks.trial import find_fault

_log = logging.getLogger(__name__)


def _gpu_counts() -> dict[str, int]:
    return {"cuda": torch.cuda.device_count(), "mps": torch.mps.device_count()}


@cache
def pick_device(wanted: str = "auto") -> torch.device:
    """A GPU is used only once it has passed a trial against the CPU."""
    if wanted == "auto":
        return _best_device()
    device = torch.device(wanted)
    if device.type == "cpu":
        return device
    if (device.index or 0) >= _gpu_counts()[device.type]:
        raise ObjdimsError(f"There is no {device} device here. Use device auto or cpu.")
    if fault := find_fault(device):
        raise ObjdimsError(f"The {device} device failed a trial: {fault}. Use device auto or cpu.")
    return device


def _best_device() -> torch.device:
    for device in (torch.device(kind) for kind, count in _gpu_counts().items() if count):
        if not (fault := find_fault(device)):
            return device
        _log.warning("Using the CPU, because the %s device failed a trial: %s.", device, fault)
    return torch.device("cpu")


@cache
def pick_stepping(device: torch.device) -> tuple[str, bool]:
    """The precision of training steps, and whether they are replayed as a CUDA graph."""
    if device.type != "cuda":
        return "float32", False
    with torch.cuda.device(device):
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        fast = "bfloat16" if native else "float32", True
        if not (fault := find_fault(device, *fast)):
            return fast
    _log.warning("Training step by step in float32, because replay failed a trial: %s.", fault)
    return "float32", False
