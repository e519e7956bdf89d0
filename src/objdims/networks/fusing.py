"""Which convolutions may add their block's shortcut, and apply its activation, as they write."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from objdims.networks.layers import Reader
from objdims.networks.model import Model
from objdims.networks.operations import Operation, Operations

# As oneDNN calls them. Applying one twice does no harm, so a module with other uses can stay.
_ACTIVATIONS = {nn.ReLU: ("relu", ()), nn.ReLU6: ("hardtanh", (0.0, 6.0))}


@dataclass(frozen=True)
class Ending:
    activation: str = "none"
    limits: tuple[float, ...] = ()
    adds_shortcut: bool = False


@dataclass
class Fusions:
    endings: dict[nn.Module, Ending] = field(default_factory=dict)  # Of convolutions.
    needless: list[nn.Module] = field(default_factory=list)  # Activations with nothing left to do.


def _is_spent(shortcut: Tensor, addition: Operation, operations: Operations) -> bool:
    """Whether the sum may overwrite it: the pass made it, and nothing reads it afterwards."""
    made = (own for own in operations.in_order if own.name in ("conv2d", "relu"))
    return (
        any(output is shortcut for own in made for output in own.outputs)
        and operations.reading(shortcut)[-1] is addition
    )


def _adds_shortcut(convolution: Operation, addition: Operation, operations: Operations) -> bool:
    """As in `x += shortcut`. The convolution waits for it, so its input must stay as it is."""
    if addition.name != "add_" or len(addition.inputs) != 2:
        return False
    images, output = convolution.inputs[0], convolution.outputs[0]
    total, shortcut = addition.inputs
    return (
        total is output
        and shortcut.shape == output.shape
        and operations.reading(images)[-1] is convolution
        and _is_spent(shortcut, addition, operations)
    )


@torch.no_grad()
def plan_fusions(model: Model, read: Reader, convolutions: Collection[nn.Module]) -> Fusions:
    """For convolutions that run once. A tapped layer is among what reads them, so it stays true."""
    operations, fusions = Operations(), Fusions()
    starts: dict[nn.Module, list[int]] = defaultdict(list)

    def note(module: nn.Module, _inputs: object) -> None:
        starts[module].append(len(operations.in_order))

    with ExitStack() as hooks:
        for module in model.module.modules():
            if module in convolutions or type(module) in _ACTIVATIONS:
                hooks.enter_context(module.register_forward_pre_hook(note))
        with operations:
            layers = read(model.blank(1))
    if not all(values.isfinite().all() for values in layers):
        return fusions  # oneDNN's activations would hide broken weights, by turning NaN into 0.
    calls = {module: [operations.in_order[at] for at in own] for module, own in starts.items()}
    activations = {call: own for own in calls if own not in convolutions for call in calls[own]}
    fused = set()
    for module in calls.keys() & convolutions:
        convolution = calls[module][0]
        output = convolution.outputs[0]
        readers = operations.reading(output)
        adds = bool(readers) and _adds_shortcut(convolution, readers[0], operations)
        if not readers[adds:]:
            continue
        first, *later = readers[adds:]
        if first in activations and (not later or first.outputs[0] is output):
            fusions.endings[module] = Ending(*_ACTIVATIONS[type(activations[first])], adds)
            fused.add(first)
    fusions.needless = [own for own in calls if fused.issuperset(calls[own])]
    return fusions
