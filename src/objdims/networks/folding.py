"""The same function in fewer passes over memory: folded batch norms, and QuickGELU in place."""

from collections import Counter, OrderedDict
from collections.abc import Collection
from typing import Any

from torch import Tensor, nn

from objdims.networks.model import Model
from objdims.networks.operations import Operations


def _is_plain_norm(module: nn.Module) -> bool:
    plain = type(module).__name__ in ("BatchNorm2d", "BatchNormAct2d")
    return plain and module.running_mean is not None


def fold_batch_norms(model: Model, tapped: Collection[str]) -> set[nn.Module]:
    """Fold only where the norm is the convolution's sole reader, and no tap sees between them.

    Returns the folded convolutions.
    """
    folded: set[nn.Module] = set()
    calls: list[tuple[str, nn.Module, Any, Any]] = []
    if not any(_is_plain_norm(module) for module in model.module.modules()):
        return folded
    with Operations() as operations:
        model.trace(model.blank(1), lambda *call: calls.append(call))
    n_calls = Counter(id(module) for _, module, _, _ in calls)
    seen = {id(output) for name, _, _, output in calls if name in tapped}
    made_by = {
        id(output): module
        for _, module, _, output in calls
        if type(module).__name__ in ("Conv2d", "Conv2dSame") and n_calls[id(module)] == 1
    }
    for name, norm, inputs, _ in calls:
        if not _is_plain_norm(norm) or n_calls[id(norm)] > 1:
            continue
        if any(tap.startswith(f"{name}.") for tap in tapped):
            continue
        source = id(inputs[0])
        n_readers = sum(bool(reader.outputs) for reader in operations.reading(inputs[0]))
        if source in made_by and n_readers == 1 and source not in seen:
            folded.add(made_by[source])
            model.module.set_submodule(name, _fold(made_by[source], norm))
    return folded


def _fold(convolution: Any, norm: Any) -> nn.Module:
    """Returns what is left of the norm: timm's hold an activation, under these names."""
    scaling = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    fused = nn.utils.fuse_conv_bn_weights(convolution.weight, convolution.bias, *scaling)
    convolution.weight, convolution.bias = fused
    rest = OrderedDict((name, getattr(norm, name, nn.Identity())) for name in ("drop", "act"))
    return nn.Sequential(rest)


def _quick_gelu(values: Tensor) -> Tensor:
    return nn.functional.silu(values.mul_(1.702), inplace=True).div_(1.702)


def activate_in_place(root: nn.Module) -> None:
    """The libraries' QuickGELU makes three copies of the widest tensor in each block."""
    for part in root.modules():
        if type(part).__name__ in ("QuickGELU", "QuickGELUActivation"):
            part.forward = _quick_gelu
