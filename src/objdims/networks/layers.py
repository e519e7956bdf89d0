"""Reading chosen layers in one forward pass that stops after the last of them."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from objdims.config.networks import BLOCKS
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import with_nearest
from objdims.core.recipe import OWN, POOLED
from objdims.core.windows import POOLING, SMALLEST_SIDE, window_weights
from objdims.networks.blocks import find_blocks
from objdims.networks.model import Traceable, first_tensor

Shape = tuple[int, ...]
Reader = Callable[[Tensor], list[Tensor]]  # Images to (images, units) for each layer.


def _shapes(model: Traceable, n_images: int) -> dict[str, list[Shape]]:
    """The shape of each module's output on each of its calls, in the order of completion."""
    shapes: dict[str, list[Shape]] = defaultdict(list)

    def note(name: str, _module: Any, _inputs: Any, output: Any) -> None:
        if name and isinstance(tensor := first_tensor(output), Tensor):
            shapes[name].append(tuple(tensor.shape))

    images = model.blank(n_images)
    try:
        note(POOLED, None, None, model.trace(images, note))
    except (RuntimeError, AssertionError, ValueError) as error:
        raise ObjdimsError(
            f"{model.name} does not take images of {tuple(images.shape[2:])}: {error}. "
            "Use the model's own recipe."
        ) from None
    return shapes


@dataclass(frozen=True)
class Layer:
    name: str
    batch_axis: int
    shape: Shape  # For one image.


def list_layers(model: Traceable) -> dict[str, Layer]:
    """The modules that run once and give each image an output of its own."""
    one, two = _shapes(model, 1), _shapes(model, 2)
    layers = {}
    for name, (shape, *other_calls) in one.items():
        sizes = zip(shape, two[name][0], strict=False)
        axes = [axis for axis, both in enumerate(sizes) if both == (1, 2)]
        if len(axes) == 1 and not other_calls:
            layers[name] = Layer(name, axes[0], shape[: axes[0]] + shape[axes[0] + 1 :])
    return layers


@dataclass(frozen=True)
class Tap:
    """A layer, and how its output becomes one vector per image."""

    layer: Layer
    pooling: str
    reduce: Callable[[Tensor], Tensor] = lambda output: output
    places: Callable[[Tensor], Tensor] | None = None  # To (images, rows, columns, channels).

    def read(self, output: Any) -> Tensor:
        batch_first = first_tensor(output).movedim(self.layer.batch_axis, 0)
        # A copy, because an in-place ReLU may overwrite the output next.
        return self.reduce(batch_first.float()).reshape(len(batch_first), -1).clone()


def _has_channels_last(model: Traceable, layer: Layer) -> bool:
    """As in Swin, and inside ConvNeXt. Where the shape leaves it open, a blank image tells: its
    places respond alike, and its channels do not."""
    first, middle, last = layer.shape
    image = model.blank(1) + 1
    if image.shape[-2] == image.shape[-1] and not first == middle == last:
        return first == middle
    outputs = []

    def note(name: str, _module: Any, _inputs: Any, output: Any) -> None:
        if name == layer.name:
            outputs.append(Tap(layer, "flatten").read(output))

    note(POOLED, None, None, model.trace(image, note))
    values = outputs[0].reshape(layer.shape)
    return bool(values.diff(dim=2).abs().mean() > values.diff(dim=0).abs().mean())


def _tap(model: Traceable, layer: Layer, pooling: str) -> Tap:
    shape = layer.shape
    if sum(size > 1 for size in shape) <= 1:
        return Tap(layer, "none")
    if pooling == "flatten":
        return Tap(layer, pooling)
    if len(shape) == 2:  # (tokens, units). Early layers come before the prefix tokens are added.
        patches = shape[0] - model.n_prefix_tokens
        prefix = model.n_prefix_tokens if math.isqrt(patches) ** 2 == patches else 0
        side = math.isqrt(shape[0] - prefix)
        is_grid = side**2 == shape[0] - prefix and side >= SMALLEST_SIDE
        places = (lambda output: output[:, prefix:].unflatten(1, (side, side))) if is_grid else None
        if pooling != "mean" and prefix and model.has_class_token:
            return Tap(layer, "cls", lambda output: output[:, 0], places)
        if pooling != "cls":
            return Tap(layer, "mean", lambda output: output[:, prefix:].mean(1), places)
    elif len(shape) == 3 and pooling != "cls":
        axes = (1, 2) if _has_channels_last(model, layer) else (2, 3)
        is_grid = min(shape[axis - 1] for axis in axes) >= SMALLEST_SIDE
        places = (lambda output: output.movedim(axes, (1, 2))) if is_grid else None
        return Tap(layer, "mean", lambda output: output.mean(axes), places)
    raise ObjdimsError(
        f"Layer {layer.name} of {model.name}, with shape {shape}, does not allow pooling "
        f"'{pooling}'. Use mean or flatten."
    )


def _through_windows(places: Callable[[Tensor], Tensor], output: Tensor) -> Tensor:
    """(images, windows, channels)"""
    maps = places(output)
    with torch.autocast(maps.device.type, enabled=False):
        return maps.new_tensor(window_weights(*maps.shape[1:3])) @ maps.flatten(1, 2)


def plan_taps(
    model: Traceable, names: Sequence[str], pooling: str, windows: bool = False
) -> list[Tap]:
    """Return a tap for each layer in `names`, in the order of the forward pass, `pooled` last.

    With `windows`, each layer that has places gets a second tap, after all the first ones.
    """
    layers = list_layers(model)
    if BLOCKS in names:
        if not (blocks := find_blocks(model.module, layers)):
            raise ObjdimsError(
                f"{model.name} has no blocks. Name its layers. {_help(model, layers)}"
            )
        names = [one for name in names for one in (blocks if name == BLOCKS else [name])]
    for name in names:
        if name in model.unavailable_layers:
            raise ObjdimsError(f"{model.unavailable_layers[name]} {_help(model, layers)}")
        if name not in layers:
            exists = name in dict(model.module.named_modules())
            fault = "does not give one output per image" if exists else "does not exist"
            raise ObjdimsError(
                f"Layer {with_nearest(name, layers)} of {model.name} {fault}. "
                f"{_help(model, layers)}"
            )
    taps = [_tap(model, layer, pooling) for name, layer in layers.items() if name in names]
    spatial = [(tap.layer, tap.places) for tap in taps if windows and tap.places]
    return taps + [Tap(own, POOLING, partial(_through_windows, places)) for own, places in spatial]


def _help(model: Traceable, layers: Iterable[str]) -> str:
    if model.name.startswith(OWN):
        return f"Its layers are {listing(layers)}."
    return f"`objdims networks {model.name}` lists the layers."


class _AllLayersReadError(Exception):
    """Ends a forward pass early."""


class LayerReader:
    """Several threads may call one reader at once."""

    def __init__(self, model: Traceable, taps: Sequence[Tap]) -> None:
        self._model, self._taps = model, taps
        self._local = threading.local()
        self._hooks = ExitStack()
        for tap in taps:
            if tap.layer.name != POOLED:
                module = model.module.get_submodule(tap.layer.name)
                keep = partial(self._keep, tap)
                self._hooks.enter_context(module.register_forward_hook(keep, prepend=True))

    def close(self) -> None:
        self._hooks.close()

    def _keep(self, tap: Tap, _module: Any, _inputs: Any, output: Any) -> None:
        self._local.found[tap] = tap.read(output)
        if len(self._local.found) == len(self._taps):
            raise _AllLayersReadError

    def __call__(self, images: Tensor) -> list[Tensor]:
        """(images, units) for each layer."""
        found: dict[Tap, Tensor] = {}
        self._local.found = found
        with suppress(_AllLayersReadError):
            output = self._model.pooled(images)
            found |= {tap: tap.read(output) for tap in self._taps if tap.layer.name == POOLED}
        return [found[tap] for tap in self._taps]
