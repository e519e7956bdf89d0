"""Giving each convolution the form in which a CPU runs it fastest, in float32."""

from collections.abc import Collection
from functools import partial
from typing import Any

from torch import nn

from objdims.networks.layers import Reader
from objdims.networks.model import Model
from objdims.networks.packing import pack_convolutions
from objdims.networks.patches import by_patches, takes_patches
from objdims.networks.winograd import TiledConvolution, is_worth_tiling


def own_forward(module: Any) -> Any:
    """None where the library's way of convolving is the best."""
    if takes_patches(module):
        return partial(by_patches, module)
    return TiledConvolution(module) if is_worth_tiling(module) else None


def rework_convolutions(model: Model, read: Reader, folded: Collection[nn.Module]) -> None:
    forwards = {own: forward for own in model.module.modules() if (forward := own_forward(own))}
    pack_convolutions(model, read, set(folded) - forwards.keys())  # It must trace plain ones.
    for own, forward in forwards.items():
        own.forward = forward
