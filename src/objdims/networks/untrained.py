"""Random weights that use a network's whole depth, and neither fade nor explode."""

import math
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from objdims.config.networks import UNTRAINED
from objdims.io.pixels import resize_and_crop
from objdims.networks.model import Model
from objdims.networks.probes import probe_pictures

_GAIN = re.compile("weight|gain|gamma|scale|lambda")


def draw_untrained(build: Callable[[], Model], seed: int) -> Model:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would also seed GPUs.
        model = build()
        with torch.no_grad():
            _open_branches(model.module.eval())
            _scale_batch_norms(model)
    return replace(model, name=UNTRAINED + model.name, seed=seed)


def _open_branches(root: nn.Module) -> None:
    """Libraries start many residual branches at or near zero, which makes blocks do nothing."""
    for module in root.modules():
        for name, weights in module.named_parameters(recurse=False):
            if _GAIN.search(name) and weights.numel() and 0 <= weights.min() == weights.max() < 0.5:
                if name == "weight" and isinstance(module, nn.Conv2d | nn.Linear):
                    module.reset_parameters()
                else:
                    weights.fill_(1.0)


def _scale_batch_norms(model: Model) -> None:
    """A new batch norm has no statistics, and so scales nothing. Each is given one factor that
    brings the probe pictures near unit size. It is a power of two, so that rounding, which differs
    between machines, leaves the weights the same."""

    def scale(norm: Any, inputs: tuple[Tensor, ...]) -> None:
        if size := float(inputs[0].double().square().mean().sqrt()):
            norm.running_var.fill_(4.0 ** round(math.log2(size)))

    norms = [m for m in model.module.modules() if getattr(m, "running_var", None) is not None]
    if norms:
        crops = [resize_and_crop(picture, model.preprocessing) for picture in probe_pictures()]
        with ExitStack() as hooks:
            for norm in norms:
                hooks.enter_context(norm.register_forward_pre_hook(scale))
            model.pooled(model.normalise(torch.from_numpy(np.stack(crops))))
