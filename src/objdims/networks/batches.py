"""The training batches of one fold: which images, and how each is shifted and mirrored."""

import math

import numpy as np
import torch
from torch import Tensor

from objdims.core.arrays import Ints

_MAX_SHIFT = 0.07  # Of the image's side.


def plan_batches(
    rows: Ints, epochs: int, size: int, side: int, random: np.random.Generator
) -> Ints:
    """(epochs, batches, 4, size): each image's row, its two shifts, and whether it is mirrored.

    An epoch's last batch is filled from its first, so that every batch has one shape.
    """
    plan = np.empty((epochs, math.ceil(len(rows) / size), 4, size), np.int64)
    for epoch in plan:
        epoch[:, 0] = np.resize(random.permutation(rows), (len(epoch), size))
        for batch in epoch:
            batch[1:3] = np.rint(random.uniform(-_MAX_SHIFT, _MAX_SHIFT, (2, size)) * side)
            batch[3] = random.random(size) < 0.5
    return plan


def take_batch(pixels: Tensor, batch: Tensor) -> Tensor:
    """One planned batch of the (images, height, width, 3). A shifted image repeats its edge."""
    _, height, width, _ = pixels.shape
    images, down, across, mirrored = batch[:, :, None]
    rows = (torch.arange(height, device=pixels.device) + down).clamp(0, height - 1)
    columns = (torch.arange(width, device=pixels.device) + across).clamp(0, width - 1)
    columns = torch.where(mirrored.bool(), columns.flip(1), columns)
    return pixels[images[:, None], rows[:, :, None], columns[:, None, :]]
