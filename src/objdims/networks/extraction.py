"""A torch network as a source of features."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from objdims.config.networks import Network
from objdims.core.arrays import Floats, Pixels
from objdims.core.processes import count_usable_cpus
from objdims.core.recipe import Recipe
from objdims.networks.convolutions import rework_convolutions
from objdims.networks.device import pick_device
from objdims.networks.filling import BATCH_SIZE, CacheFiller
from objdims.networks.folding import activate_in_place, fold_batch_norms
from objdims.networks.layers import LayerReader, plan_taps
from objdims.networks.loading import load_model
from objdims.networks.precision import computing_in, faithful_arithmetic, spare_first_convolution
from objdims.networks.tokens import skip_unread_tokens, token_layers

_TOKENS_AT_ONCE = 800  # With fewer, a CPU spends its time fetching the weights.
_GPU_BATCHES_AT_ONCE = 4  # While one is on the device, others are decoded or stored.


class Extractor(CacheFiller):
    def __init__(self, network: Network, cache: Path, device: str, precision: str) -> None:
        self.model = model = load_model(network)
        self.device = pick_device(device)
        self.n_bytes = sum(4 * parameter.numel() for parameter in model.module.parameters())
        if precision == "auto":
            precision = "float32"  # On a GPU too: float16 changes which components are selected.
        self._precision = precision
        weights = model.weights_sha256()
        taps = plan_taps(model, network.layers, network.pooling, bool(network.windows))
        how = model.preprocessing, precision, self.device.type
        recipes = [
            Recipe(model.name, weights, tap.layer.name, tap.pooling, *how, seed=model.seed)
            for tap in taps
        ]
        super().__init__(cache, recipes)
        self._taps, self._is_prepared = taps, False

    def prepare(self) -> None:
        """Rework the network for speed, which takes a few passes through it."""
        if self._is_prepared:
            return
        model, taps = self.model, self._taps
        folded = fold_batch_norms(model, [tap.layer.name for tap in taps])
        self._read = LayerReader(model, taps)
        self.batch_size = BATCH_SIZE[self.device.type]
        if model.has_class_token and (calls := token_layers(model, self._read)):
            skip_unread_tokens(model, self._read, [layer for layer, _ in calls])
            n_tokens = max(count for _, count in calls)
            self.batch_size = max(self.batch_size, min(_TOKENS_AT_ONCE // n_tokens, 32))
        model.place(self.device)
        if self._precision != "float32":
            spare_first_convolution(model.module)
        elif self.device.type == "cpu":
            activate_in_place(model.module)
            rework_convolutions(model, self._read, folded)
        self._most_images, self._is_prepared = self.batch_size, True

    @contextmanager
    def running(self, n_batches: int) -> Iterator[int]:
        original_thread_count = torch.get_num_threads()
        n_cores = min(original_thread_count, count_usable_cpus())
        n_workers = min(n_batches, n_cores if self.device.type == "cpu" else _GPU_BATCHES_AT_ONCE)
        torch.set_num_threads(max(1, n_cores // n_workers))
        try:
            with faithful_arithmetic():
                yield n_workers
        finally:
            torch.set_num_threads(original_thread_count)

    def compute(self, pixels: Pixels) -> list[Floats]:
        """Batches shrink until they fit the device's memory."""
        self.prepare()
        batch = torch.from_numpy(pixels)
        while True:
            try:
                pieces = [self._forward_piece(piece) for piece in batch.split(self._most_images)]
                return [np.concatenate(layer) for layer in zip(*pieces, strict=True)]
            except torch.OutOfMemoryError:
                if self._most_images == 1:
                    raise
                self._most_images //= 2

    def _forward_piece(self, pixels: torch.Tensor) -> list[Floats]:
        with torch.inference_mode(), computing_in(self._precision, self.device):
            images = self.model.normalise(pixels.to(self.device))
            return [values.cpu().numpy() for values in self._read(images)]
