"""Fine-tuning every weight of a network, fold after fold."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from objdims.config.settings import Finetuning
from objdims.core.arrays import Floats, Ints
from objdims.core.errors import ObjdimsError
from objdims.core.folds import Fold
from objdims.core.processes import count_usable_cpus
from objdims.io.pixels import decode_image, resize_and_crop
from objdims.networks.batches import plan_batches, take_batch
from objdims.networks.device import pick_stepping
from objdims.networks.model import Model
from objdims.networks.precision import computing_in, faithful_arithmetic, spare_first_convolution
from objdims.networks.replay import Replayed
from objdims.stats.softmax import fit_softmax

_WARM_UP = 0.1  # Of all steps.


@dataclass(frozen=True)
class Course:
    """What a network is to learn. `labels` has each image's object."""

    images: Sequence[Path]
    labels: Ints
    folds: Sequence[Fold]
    options: Finetuning


@dataclass(frozen=True)
class TrainedFold:
    outputs: Floats  # (held-out images, objects)
    curve: Floats  # (epochs, 2): loss and accuracy on the training images
    seconds: float


class Trainer:
    """Holds one network and all images on the device. Each fold resets the same tensors in place,
    so a GPU records its step once.

    The model stays in evaluation mode while it learns. Batch norm thus keeps its statistics, and
    dropout and the auxiliary heads of GoogLeNet and InceptionV3 play no part.
    """

    @faithful_arithmetic()
    def __init__(self, model: Model, course: Course, device: torch.device) -> None:
        self._model, self._course, self._device = model, course, device
        self._on_gpu = device.type == "cuda"
        if self._on_gpu and device.index is not None:
            torch.cuda.set_device(device)  # Streams and graphs belong to the current device.
        self._precision, self._replayed = pick_stepping(device)
        steps = model.preprocessing
        with ThreadPoolExecutor(count_usable_cpus()) as pool:
            crops = pool.map(lambda path: resize_and_crop(decode_image(path), steps), course.images)
            self._pixels = torch.from_numpy(np.stack(list(crops))).to(device)
        self._labels = torch.as_tensor(course.labels, device=device)
        model.place(device)
        self._pretrained = {key: value.clone() for key, value in model.module.state_dict().items()}
        self._frozen_features = self._features(np.arange(len(course.images))).cpu().numpy()
        model.module.requires_grad_(True)
        if self._precision != "float32" and model.n_prefix_tokens:
            spare_first_convolution(model.module)  # It costs a transformer next to nothing.
        self._n_objects = int(course.labels.max()) + 1
        self._head = _Head(self._frozen_features.shape[1], self._n_objects).to(device)
        self._rate = torch.zeros((), device=device)  # A tensor, so that a recorded step sees it.
        self._optimiser = torch.optim.AdamW(
            [*model.module.parameters(), *self._head.parameters()],
            lr=self._rate,
            weight_decay=0.0,
            fused=True,
            capturable=self._replayed,
        )
        self._replays: dict[int, Replayed] = {}  # By batch size.
        self._fitter = ThreadPoolExecutor(1)
        self._first_heads: dict[int, Future[dict[str, Tensor]]] = {}

    @faithful_arithmetic()
    def train(self, index: int, seed: int) -> TrainedFold:
        """Held-out images are touched once, after the last step."""
        fold, options = self._course.folds[index], self._course.options
        started = time.perf_counter()
        self._start(index)
        size = min(options.batch_size, len(fold.train))
        random = np.random.default_rng((seed, index))
        plan = plan_batches(fold.train, options.epochs, size, self._pixels.shape[1], random)
        batches = torch.as_tensor(plan, device=self._device).flatten(0, 1)
        step, scores = self._step_for(size), torch.empty(len(batches), 2, device=self._device)
        for number, batch in enumerate(batches):
            self._rate.fill_(options.learning_rate * _schedule((number + 0.5) / len(batches)))
            scores[number] = step(batch)
        with torch.no_grad():
            outputs = self._head(self._features(fold.test)).cpu().numpy()
        if not np.isfinite(outputs).all():
            raise ObjdimsError(f"Training {self._model.name} diverged. Lower the learning_rate.")
        curve = scores.reshape(options.epochs, -1, 2).mean(1).cpu().numpy()
        return TrainedFold(outputs, curve, time.perf_counter() - started)

    def _start(self, index: int) -> None:
        # The next fold's head is fitted while this one trains, so that a GPU does not wait for it.
        for upcoming in range(len(self._course.folds))[index : index + 2]:
            if upcoming not in self._first_heads:
                rows = self._course.folds[upcoming].train
                fitted = self._frozen_features[rows], self._course.labels[rows], self._n_objects
                self._first_heads[upcoming] = self._fitter.submit(_fit_head, *fitted)
        self._model.module.load_state_dict(self._pretrained)
        self._head.load_state_dict(self._first_heads.pop(index).result())
        for state in self._optimiser.state.values():
            for moment in state.values():
                moment.zero_()

    def _step_for(self, size: int) -> Callable[[Tensor], Tensor]:
        if not self._replayed:
            return self._step
        if size not in self._replays:
            self._replays[size] = Replayed(self._step)
        return self._replays[size]

    def _step(self, batch: Tensor) -> Tensor:
        """The batch's loss and accuracy, before the update."""
        self._optimiser.zero_grad(set_to_none=True)
        size, scores = batch.shape[1], torch.zeros(2, device=self._device)
        # A CPU is faster on pieces that fit its cache. The gradient is the same.
        for piece in batch.split(size if self._on_gpu else 4, dim=1):
            with computing_in(self._precision, self._device):
                features = self._pooled(take_batch(self._pixels, piece))
            outputs = self._head(features)
            targets = self._labels[piece[0]]
            loss = nn.functional.cross_entropy(outputs, targets, reduction="sum") / size
            loss.backward()
            scores += torch.stack([loss.detach(), (outputs.argmax(1) == targets).sum() / size])
        self._optimiser.step()
        return scores

    def _pooled(self, pixels: Tensor) -> Tensor:
        return self._model.pooled(self._model.normalise(pixels)).flatten(1).float()

    @torch.no_grad()
    def _features(self, rows: Ints) -> Tensor:
        """In float32, whatever the steps are in: RDMs are made of these."""
        batches = torch.as_tensor(rows, device=self._device).split(80 if self._on_gpu else 8)
        return torch.cat([self._pooled(self._pixels[batch]) for batch in batches])


class _Head(nn.Module):
    """A new last layer, on z-scored features."""

    def __init__(self, n_units: int, n_objects: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(n_units))
        self.scale = nn.Buffer(torch.ones(n_units))
        self.weight = nn.Parameter(torch.zeros(n_units, n_objects))
        self.bias = nn.Parameter(torch.zeros(n_objects))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.scale @ self.weight + self.bias


def _fit_head(features: Floats, labels: Ints, n_objects: int) -> dict[str, Tensor]:
    """A logistic fit to the frozen features. The gradients of a random head would spoil them."""
    mean, spread = features.mean(0, dtype=float), features.std(0, dtype=float)
    # The floor keeps a nearly silent unit from dominating the gradient.
    scale = np.maximum(spread, max(0.1 * spread.mean(), 1e-12))
    weight, bias = fit_softmax((features - mean) / scale, labels, n_objects)
    state = {"mean": mean, "scale": scale, "weight": weight, "bias": bias}
    return {name: torch.from_numpy(values) for name, values in state.items()}


def _schedule(progress: float) -> float:
    return min(progress / _WARM_UP, 1.0) * (1 + math.cos(math.pi * progress)) / 2
