"""Convolutions that add the shortcut and activate in one go must change no layer's values."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from torch import nn

from networks import on_x86, seeded
from objdims.config.networks import Network
from objdims.core.recipe import Preprocessing
from objdims.networks import extraction
from objdims.networks.fusing import plan_fusions
from objdims.networks.layers import LayerReader, plan_taps
from objdims.networks.model import Model
from objdims.networks.packing import pack_convolutions

pytestmark = on_x86
STEPS = Preprocessing((8,), (8, 8), "bilinear", (0.5,) * 3, (0.2,) * 3)


class Block(nn.Module):
    def __init__(self, twist, in_place):
        super().__init__()
        self.twist = twist
        self.stem, self.first, self.last = (nn.Conv2d(n, 8, 3, padding=1) for n in (3, 8, 8))
        self.act, self.end = nn.ReLU(in_place), nn.ReLU(in_place)
        self.constant = nn.Parameter(torch.randn(1, 8, 8, 8))

    def forward(self, images):
        shortcut = self.act(self.stem(images))
        row = shortcut[:, :, :1]
        inner = self.act(self.first(shortcut))
        out = self.last(inner)
        match self.twist:
            case "input changes":
                inner.mul_(2)
            case "shape is read":
                assert out.shape[1] == 8
            case "activation is shared":
                shortcut = self.end(shortcut - 0.2)
            case "broadcast":
                shortcut = self.act(shortcut.mean((2, 3), keepdim=True))
            case "constant":
                shortcut = self.constant
        out += shortcut
        end = self.end(out)
        later = {"shortcut is read": shortcut, "view is read": row, "sum is read": out}
        return (end + later.get(self.twist, 0)).flatten(1)


def reader(block, layers):
    model = Model("block", block, block, STEPS)
    return model, LayerReader(model, plan_taps(model, layers, "flatten"))


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize(
    ("twist", "tapped", "fuses"),
    [
        (None, "end", True),
        (None, "stem", True),
        (None, "last", False),
        ("shortcut is read", "end", False),
        ("view is read", "end", False),
        ("input changes", "end", False),
        ("shape is read", "end", False),
        ("broadcast", "end", False),
        ("constant", "end", False),
        ("activation is shared", "stem", True),
        ("sum is read", "end", None),  # An activation in place has changed it anyway.
    ],
)
@torch.inference_mode()
def test_a_shortcut_is_overwritten_only_where_nothing_can_tell(twist, tapped, fuses, in_place):
    torch.manual_seed(0)
    block, layers = Block(twist, in_place), [tapped, "pooled"]
    _, plain = reader(deepcopy(block), layers)
    model, read = reader(block, layers)
    convolutions = {block.stem, block.first, block.last}
    ending = plan_fusions(model, read, convolutions).endings.get(block.last)
    assert bool(ending and ending.adds_shortcut) == (in_place if fuses is None else fuses)
    pack_convolutions(model, read, convolutions)
    for count in (3, 1):
        images = model.normalise(torch.randint(256, (count, 8, 8, 3), dtype=torch.uint8))
        for ours, theirs in zip(read(images), plain(images), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)


def extractor(name, layers=("pooled",)):
    network = Network(
        model=f"timm:{name}", checkpoint="weights.safetensors", layers=layers, pooling="flatten"
    )
    return extraction.Extractor(network, Path("cache"), "cpu", "float32")


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("test_resnet", ("pooled",)),
        ("test_resnet", ("bn1", "layer1.0.bn2", "layer2.0.downsample", "layer3.0.act3", "layer4")),
        ("mobilenetv2_050", ("blocks.1.0.bn1", "blocks.1.1.bn2.drop", "pooled")),
    ],
)
def test_torchs_private_convolutions_equal_its_public_ones(name, layers, monkeypatch):
    seeded(lambda: timm.create_model(name))
    packed = extractor(name, layers)
    packed.prepare()
    monkeypatch.setattr(extraction, "rework_convolutions", lambda *_: None)
    plain = extractor(name, layers)
    for count in (4, 1):
        given = np.random.default_rng(0).integers(0, 256, (count, *plain.steps.crop, 3), np.uint8)
        with torch.profiler.profile() as profile:
            found = packed.compute(given)
        assert "mkldnn::_convolution_pointwise" in {event.name for event in profile.events()}
        for ours, theirs in zip(found, plain.compute(given), strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-4, 1e-5)


@pytest.mark.parametrize("name", ["test_resnet", "mobilenetv2_050"])
def test_broken_weights_are_not_hidden_by_an_activation(name):
    def broken():
        model = timm.create_model(name)
        next(model.parameters()).data[0] = torch.nan
        return model

    seeded(broken)
    own = extractor(name)
    assert np.isnan(own.compute(np.zeros((1, *own.steps.crop, 3), np.uint8))).any()
