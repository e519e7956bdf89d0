"""Convolutions by tiles and by patches, against torch's own in float64."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

from networks import on_x86
from objdims.networks import winograd
from objdims.networks.convolutions import own_forward
from objdims.networks.packing import PackedConvolution


@torch.no_grad()
def assert_rounds_like_float32(convolution, images):
    expected = deepcopy(convolution).double()(images.double())
    found = own_forward(convolution)(images)
    assert found.shape == expected.shape
    error = found - expected
    assert error.abs().max() < 2e-5 * expected.std() and error.std() < 2e-6 * expected.std()


def test_patches_leave_out_the_margin_as_a_convolution_does():
    torch.manual_seed(0)
    assert_rounds_like_float32(nn.Conv2d(3, 20, (8, 16), (8, 16)), torch.rand(2, 3, 35, 50))


@on_x86
@pytest.mark.parametrize("seed", range(12))
def test_tiles_fit_any_size_and_layout(seed):
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    n_in, n_out = random.integers(64, 140, 2).tolist()
    images = torch.rand(random.integers(1, 5), n_in, *random.integers(7, 24, 2))
    layout = torch.channels_last if seed % 2 else torch.contiguous_format
    convolution = nn.Conv2d(n_in, n_out, 3, padding=1, bias=seed % 3 > 0)
    assert_rounds_like_float32(convolution, images.to(memory_format=layout))


@on_x86
@pytest.mark.parametrize(
    ("shape", "tiled"),
    [((3, 64, 120, 121), [2, 1]), ((2, 64, 2, 9), []), ((1, 64, 257, 256), [])],
)
def test_large_batches_are_tiled_in_parts_and_extreme_images_not_at_all(shape, tiled, monkeypatch):
    counts, transforms = [], winograd._transforms
    monkeypatch.setattr(
        winograd, "_transforms", lambda n, *size: counts.append(n) or transforms(n, *size)
    )
    torch.manual_seed(0)
    assert_rounds_like_float32(nn.Conv2d(64, 64, 3, padding=1), torch.rand(shape))
    assert counts == tiled


@pytest.mark.parametrize(
    "change",
    [
        {"stride": 2},
        {"padding": 0},
        {"dilation": 2},
        {"groups": 2},
        {"padding_mode": "reflect"},
        {"kernel_size": (3, 1)},
    ],
)
def test_other_convolutions_are_left_to_the_library(change):
    assert own_forward(nn.Conv2d(128, 128, **{"kernel_size": 3, "padding": 1} | change)) is None


@on_x86
def test_weights_are_laid_out_once_for_full_batches_even_if_a_short_one_comes_first():
    weight, layouts = torch.randn(8, 8, 1, 1), []
    geometry = (0, 0), (1, 1), (1, 1), 1
    convolution = PackedConvolution(lambda: layouts.append(count) or weight, None, geometry)
    for count in (1, 4, 4, 3, 4, 2, 4):
        images = torch.rand(count, 8, 5, 5)
        np.testing.assert_allclose(convolution(images), torch.conv2d(images, weight), atol=1e-5)
    assert layouts == [1, 4, 3, 2]
