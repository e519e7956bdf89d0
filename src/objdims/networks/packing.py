"""Convolutions whose weights oneDNN lays out once, instead of on every call.

These are the operators that torch.compile emits, without its minute of compiling.
"""

import platform
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from objdims.networks.fusing import Ending, plan_fusions
from objdims.networks.layers import Reader
from objdims.networks.model import Model

_PLAIN = Ending()


@dataclass(frozen=True)
class _AwaitingShortcut:
    """Stands in for a convolution's output until the block's own code adds the shortcut to it."""

    add_into: Callable[[Tensor], Tensor]

    def __iadd__(self, shortcut: Tensor) -> Tensor:
        return self.add_into(shortcut)

    add_ = __iadd__


def can_pack() -> bool:
    return torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")


class PackedConvolution:
    """The geometry is its padding, stride, dilation and groups."""

    def __init__(
        self,
        weight: Callable[[], Tensor],
        bias: Tensor | None,
        geometry: tuple[Any, ...],
        ending: Ending = _PLAIN,
    ) -> None:
        self._weight, self._bias, self._geometry = weight, bias, geometry
        self._adds = ending.adds_shortcut
        self._activation = ending.activation, ending.limits, ""
        self._packed_for = lru_cache(2)(self._pack)  # A full batch, and what is left over.

    def _pack(self, shape: torch.Size, _n_threads: int) -> Any:
        """The layout depends on both. Given another, oneDNN converts it slowly on every call."""
        return torch.ops.mkldnn._reorder_convolution_weight(self._weight(), *self._geometry, shape)

    def __call__(self, images: Tensor) -> Any:
        packed = self._packed_for(images.shape, torch.get_num_threads())
        given = images, packed, self._bias, *self._geometry
        if self._adds:
            return _AwaitingShortcut(partial(self._add, given))
        return torch.ops.mkldnn._convolution_pointwise(*given, *self._activation)

    def _add(self, given: tuple[Any, ...], shortcut: Tensor) -> Any:
        in_place = torch.ops.mkldnn._convolution_pointwise_.binary
        return in_place(shortcut, *given, "add", 1.0, *self._activation)


def pack_convolutions(model: Model, read: Reader, folded: Collection[nn.Module]) -> None:
    """For float32 on x86."""
    plain = {
        own
        for own in folded
        if type(own) is nn.Conv2d and not isinstance(own.padding, str)
        if own.padding_mode == "zeros"
    }
    if not plain or not can_pack():
        return
    fusions = plan_fusions(model, read, plain)
    for own in plain:
        geometry = own.padding, own.stride, own.dilation, own.groups
        ending = fusions.endings.get(own, _PLAIN)
        own.forward = PackedConvolution(own.weight.detach, own.bias, geometry, ending)  # type: ignore[assignment]
    for activation in fusions.needless:
        activation.forward = nn.Identity().forward
