"""Seeded networks, and what their own libraries compute with them."""

import platform

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
# Not `can_pack`, so that a fault in it fails these tests instead of skipping them.
on_x86 = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="only x86 is packed"
)


def seeded(make, path="weights.safetensors"):
    """A model with random weights and norm statistics, saved as a checkpoint."""
    torch.manual_seed(0)
    model = make().eval()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.1)
            module.running_var.uniform_(0.5, 1.5)
            module.weight.data.uniform_(0.5, 1.5)
    state = {key: value.contiguous() for key, value in model.state_dict().items()}
    (save_file if path.endswith("safetensors") else torch.save)(state, path)
    return model


def timm_transform(model):
    return timm.data.create_transform(**timm.data.resolve_model_data_config(model))


def assert_same(features, expected, threshold=0.99999):
    expected = expected.detach().flatten(1).numpy().astype(float)
    ours, theirs = features.values - expected.mean(0), expected - expected.mean(0)
    cosines = (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    assert cosines.min() >= threshold
