"""Features from a researcher's own module and transform."""

import copy
import hashlib
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError
from objdims.core.progress import progress
from objdims.core.recipe import OWN, Recipe
from objdims.io.pixels import decode_image
from objdims.networks.device import pick_device
from objdims.networks.filling import BATCH_SIZE
from objdims.networks.layers import LayerReader, plan_taps
from objdims.networks.libraries import first_line
from objdims.networks.model import Traceable, first_tensor, prefix_tokens
from objdims.networks.precision import faithful_arithmetic
from objdims.networks.probes import probe_pictures

Transform = Callable[[Image.Image], Any]
_N_REPEATS = 8  # To notice a transform that has a random generator of its own.


@dataclass(frozen=True)
class _OwnModel(Traceable):
    example: Tensor  # One transformed image, on the module's device.

    def blank(self, n_images: int) -> Tensor:
        return self.example.new_zeros(n_images, *self.example.shape)


def extract_module(
    name: str,
    module: nn.Module,
    transform: Transform,
    paths: Sequence[Path],
    layers: Sequence[str],
    pooling: str,
    device: str,
    windows: bool = False,
) -> list[tuple[Recipe, Floats]]:
    """(images, units) for each layer, in evaluation mode and float32. The module is left as is."""
    if not isinstance(module, nn.Module):
        raise ObjdimsError(f"Network {name} is a {type(module).__name__}, not a torch.nn.Module.")
    if not callable(transform):
        raise ObjdimsError(
            f"The transform of {name} is a {type(transform).__name__}. Give a function from a PIL "
            "image to a tensor."
        )
    if not paths:
        raise ObjdimsError(f"Network {name} was given no images.")
    fingerprint, place = _hash_transform(name, transform), pick_device(device)
    example = _apply(name, transform, decode_image(paths[0]), paths[0])

    def prepare(path: Path) -> Tensor:
        image = _apply(name, transform, decode_image(path), path)
        if image.shape != example.shape:
            raise ObjdimsError(
                f"The transform of {name} gives {path} the size {tuple(image.shape)}, and "
                f"{paths[0]} the size {tuple(example.shape)}. Resize or crop all to one size."
            )
        return image

    with _borrowed(name, module, place) as runs, torch.no_grad(), faithful_arithmetic():
        model = _OwnModel(
            OWN + name,
            runs,
            lambda images: first_tensor(runs(images)),
            example.to(place),
            **prefix_tokens(runs),
        )
        _require_steady_output(name, model)
        weights, taps = model.weights_sha256(), plan_taps(model, layers, pooling, windows)
        size, pieces = BATCH_SIZE[place.type], []
        with closing(LayerReader(model, taps)) as read:
            for start in progress("Extracting batches", range(0, len(paths), size)):
                batch = torch.stack([prepare(path) for path in paths[start : start + size]])
                pieces.append([values.cpu().numpy() for values in read(batch.to(place))])
    found = []
    for tap, parts in zip(taps, zip(*pieces, strict=True), strict=True):
        values = np.concatenate(parts)
        if not (finite := np.isfinite(values).all(1)).all():
            raise ObjdimsError(
                f"Layer {tap.layer.name} of {name} gave values that are not finite for "
                f"{paths[int(finite.argmin())]}. Check the weights and the transform."
            )
        what = model.name, weights, tap.layer.name, tap.pooling
        found.append((Recipe(*what, None, device=place.type, transform=fingerprint), values))
    return found


def _apply(name: str, transform: Transform, image: Image.Image, source: object) -> Tensor:
    try:
        result = transform(image)
    except Exception as error:  # The user's code may raise anything.
        raise ObjdimsError(
            f"The transform of {name} failed on {source}: {first_line(error)}"
        ) from error
    if not isinstance(result, Tensor):
        raise ObjdimsError(
            f"The transform of {name} returns a {type(result).__name__}, not a tensor. End it with "
            "torchvision's ToTensor, for example."
        )
    return result.detach().cpu().float() if result.is_floating_point() else result.cpu()


def _random_states() -> tuple[object, ...]:
    numpys = np.random.get_state(legacy=False)["state"]
    return torch.get_rng_state().tolist(), random.getstate(), numpys["key"].tolist(), numpys["pos"]


def _hash_transform(name: str, transform: Transform) -> str:
    def once() -> str:
        digest = hashlib.sha256()
        for picture in probe_pictures():
            result = _apply(name, transform, picture, "a test picture")
            digest.update(str(tuple(result.shape)).encode() + result.numpy().tobytes())
        return digest.hexdigest()

    # A step that seldom acts, such as a rare flip, still draws a number each time.
    before, first = _random_states(), once()
    if _random_states() != before or any(once() != first for _ in range(_N_REPEATS)):
        raise ObjdimsError(
            f"The transform of {name} is random, so an image would get other features each time. "
            "Give the one for evaluation, with CenterCrop in place of RandomCrop and no flips."
        )
    return first


@contextmanager
def _borrowed(name: str, module: nn.Module, device: torch.device) -> Iterator[nn.Module]:
    """The module in evaluation mode, or a copy if it has to be moved or converted."""
    tensors = [*module.parameters(), *module.buffers()]
    if any(nn.parameter.is_lazy(tensor) or tensor.is_meta for tensor in tensors):
        raise ObjdimsError(f"Network {name} has no weights yet. Load them, or run it once.")
    place = torch.empty(0, device=device).device  # With its index.
    ready = all(
        tensor.device == place and (tensor.dtype == torch.float32 or not tensor.is_floating_point())
        for tensor in tensors
    )
    modes = [(part, part.training) for part in module.modules()]
    # Some modules keep statistics even in evaluation mode.
    buffers = [
        (part, key, buffer, buffer.clone())
        for part in module.modules()
        for key, buffer in part.named_buffers(recurse=False)
    ]
    try:
        for part, _ in modes:  # Not eval(), which a module may override to do more.
            part.training = False
        yield module if ready else copy.deepcopy(module).to(place, torch.float32)
    finally:
        for part, training in modes:
            part.training = training
        for part, key, buffer, values in buffers:
            buffer.data.copy_(values)
            setattr(part, key, buffer)


def _require_steady_output(name: str, model: _OwnModel) -> None:
    image = model.example
    try:
        first, second = (model.pooled(torch.stack([image, image])) for _ in range(2))
    except Exception as error:  # The user's code may raise anything.
        raise ObjdimsError(
            f"Network {name} failed on what its transform gives, {image.dtype} of size "
            f"{tuple(image.shape)}: {first_line(error)}"
        ) from error
    if not isinstance(first, Tensor) or first.shape[:1] != (2,):
        raise ObjdimsError(f"Network {name} must return a tensor with a row for each image.")
    if not torch.allclose(first, second, rtol=1e-4, atol=1e-6, equal_nan=True):
        raise ObjdimsError(
            f"Network {name} gives one image different outputs, even in evaluation mode. Turn off "
            "its dropout or sampling."
        )
