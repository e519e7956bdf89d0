"""Which places of an image raise or lower a linear function of one layer's features."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np
import scipy
import torch
from torch import Tensor

from objdims.config.networks import Network
from objdims.core.arrays import Floats, Pixels
from objdims.core.encoder import NO_WINDOW
from objdims.core.errors import ObjdimsError
from objdims.core.recipe import Recipe
from objdims.core.windows import window_weights
from objdims.networks.blocks import find_blocks
from objdims.networks.device import pick_device
from objdims.networks.layers import Layer, LayerReader, Tap, list_layers, plan_taps
from objdims.networks.loading import load_model
from objdims.networks.model import first_tensor
from objdims.networks.precision import faithful_arithmetic
from objdims.networks.probes import probe_pictures

N_STEPS = 4
# An SD, as a share of the view. In fine layers, neighbouring places cancel each other at edges.
_SMOOTHING = 0.05
_INPUT = Tap(Layer("", 0, ()), "", places=lambda image: image.permute(0, 2, 3, 1))


class Attribution:
    """The function is `weights` . (features - `means`), where any window's features come second."""

    def __init__(self, network: Network, recipe: Recipe, window: int, device: str) -> None:
        self.model = model = load_model(network)
        self._window, self._device = window, pick_device(device)
        self._taps = plan_taps(model, network.layers, network.pooling, window != NO_WINDOW)
        own = replace(recipe, weights_sha256=model.weights_sha256())
        recipe.require_compatible(own, "The weights' features")
        layers, tap = list_layers(model), self._taps[0]
        reached = list(layers)[: list(layers).index(tap.layer.name) + 1]
        maps = [n for n in reached if len(layers[n].shape) == 3 and min(layers[n].shape) > 1]
        self._averaged = self._find_averaged(tap, self._with_places(maps[-1:]))
        blocks = [n for n in find_blocks(model.module, layers) if n in reached]
        blocks = [name for name in blocks if sum(size > 1 for size in layers[name].shape) > 1]
        blocks = [name for name in blocks if name != tap.layer.name]
        self._source = [*self._with_places(blocks[len(blocks) // 2 :][:1]), _INPUT][0]
        model.place(self._device)

    def _with_places(self, names: Sequence[str]) -> list[Tap]:
        return [tap for tap in plan_taps(self.model, names, "mean") if tap.places] if names else []

    def _find_averaged(self, tap: Tap, last: Sequence[Tap]) -> Tap | None:
        """The layer with places whose mean the features are, if there is one."""
        if tap.pooling != "none":
            return tap if tap.pooling == "mean" and tap.places else None
        if not last:
            return None
        height, width = self.model.preprocessing.crop
        probe = torch.tensor(np.asarray(probe_pictures()[0].resize((width, height))))
        with closing(LayerReader(self.model, [*last, tap])) as read, torch.no_grad():
            mean, features = read(self.model.normalise(probe[None]))
        is_mean = mean.shape == features.shape and mean.allclose(features, 1e-4, 1e-5)
        return last[0] if is_mean else None

    @faithful_arithmetic()
    def __call__(self, pixels: Pixels, weights: Floats, means: Floats) -> Floats:
        """(rows, columns) over the network's view of (height, width, 3)."""
        image = self.model.normalise(torch.tensor(pixels[None], device=self._device))
        work = self._exact if self._averaged else self._integrated
        shares = work(image, image.new_tensor(weights), image.new_tensor(means))
        if not np.isfinite(found := shares.cpu().numpy()).all():
            raise ObjdimsError(f"{self.model.name} gave values that are not finite.")
        return scipy.ndimage.gaussian_filter(found, _SMOOTHING * np.array(found.shape))

    @torch.no_grad()
    def _exact(self, image: Tensor, weights: Tensor, means: Tensor) -> Tensor:
        assert self._averaged and self._averaged.places
        shapes, places = [], self._averaged.places

        def keep(output: Tensor) -> Tensor:
            shapes.append((maps := places(output)).shape[1:])
            return maps

        with closing(LayerReader(self.model, [Tap(self._averaged.layer, "", keep)])) as read:
            maps = read(image)[0].reshape(shapes[0])
        rows, columns, n_channels = maps.shape
        spreads = [np.full(rows * columns, 1 / (rows * columns))]
        spreads += [window_weights(rows, columns)[self._window]] * (self._window != NO_WINDOW)
        parts = zip(spreads, weights.split(n_channels), means.split(n_channels), strict=True)
        terms = [
            maps.new_tensor(spread).view(rows, columns) * ((maps - mean) @ own)
            for spread, own, mean in parts
        ]
        return torch.stack(terms).sum(0)

    @torch.enable_grad()
    def _integrated(self, image: Tensor, weights: Tensor, _means: Tensor) -> Tensor:
        """Integrated gradients (Sundararajan et al. 2017) in a middle block, from where all of
        its places are alike. From a blank image, a transformer's layer norms would spoil them."""
        source, found = self._source, []
        missing = (torch.arange(N_STEPS, device=image.device).view(-1, 1, 1, 1) + 0.5) / N_STEPS

        def move(_module: Any, _inputs: Any, output: Any) -> None:
            assert source.places
            places = source.places(first_tensor(output).movedim(source.layer.batch_axis, 0))
            departure = places - places.mean((1, 2), keepdim=True)
            found.extend([departure[0], (missing * departure).requires_grad_()])
            places -= found[1]  # A view, so the network goes on from the changed output.

        path = image.repeat(N_STEPS, 1, 1, 1)
        with closing(LayerReader(self.model, self._taps)) as read, ExitStack() as hooks:
            if source is _INPUT:
                move(None, None, path)
            else:
                part = self.model.module.get_submodule(source.layer.name)
                hooks.enter_context(part.register_forward_hook(move, prepend=True))
            features, *windows = read(path)
        through = [own.unflatten(1, (-1, features.shape[1]))[:, self._window] for own in windows]
        predicted = torch.hstack([features, *through]) @ weights
        (slopes,) = torch.autograd.grad(predicted.mean(), found[1])
        return -(slopes.sum(0) * found[0]).sum(2)
