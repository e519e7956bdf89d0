"""3 x 3 convolutions in a quarter of the multiplications (Lavin and Gray 2016).

Tiles of the image are transformed, multiplied by transformed weights, and transformed back. Both
transforms are sparse matrices over places, so they also pad, cut and join, and nothing is copied.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from objdims.networks.packing import PackedConvolution, can_pack

_TILE, _SPAN = 4, 6  # Tiles of 4 x 4 outputs each see 6 x 6 inputs.
_FEWEST_CHANNELS, _SMALLEST_SIDE = 64, 7  # Below these, transforming the tiles costs too much.
_VALUES_AT_ONCE = 2_000_000  # Of the input. The tiles hold over twice as many.
_MOST_PLACES = 256**2  # Of one image. The transforms take 400 bytes for each.
_POINTS = np.array([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2])  # They round less than the usual 1 and 2.
_GEOMETRY = (0, 0), (1, 1), (1, 1), _SPAN**2  # Each of a tile's values has a matrix of its own.

Transform = Callable[[Tensor], Tensor]


def _values_at_points(n_coefficients: int) -> np.ndarray:
    """Of a polynomial. The last point is infinity, which gives its leading coefficient."""
    return np.vstack([np.vander(_POINTS, n_coefficients, True), np.eye(n_coefficients)[-1]])


def _along_one_axis(length: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """From places to the tiles' values, and back."""
    n_tiles = -(-length // _TILE)
    interpolation = np.linalg.inv(_values_at_points(_SPAN)).T.round(14)  # Makes its zeros exact.
    places = (np.arange(n_tiles)[:, None] * _TILE + np.arange(_SPAN) - 1).reshape(-1, 1)
    cut = places == np.arange(length)
    there = np.kron(np.eye(n_tiles), interpolation) @ cut
    back = np.kron(np.eye(n_tiles), _values_at_points(_TILE).T)[:length]
    return sparse.csr_array(there), sparse.csr_array(back)


def _multiplying_by(matrix: sparse.csr_array) -> Transform:
    """torch's fastest product of a sparse and a dense matrix is the one meant for embeddings."""
    return partial(
        nn.functional.embedding_bag,
        torch.tensor(matrix.indices, dtype=torch.int32),
        offsets=torch.tensor(matrix.indptr, dtype=torch.int32),
        per_sample_weights=torch.tensor(matrix.data, dtype=torch.float32),
        mode="sum",
        include_last_offset=True,
    )


@lru_cache(16)
def _transforms(count: int, height: int, width: int) -> tuple[Transform, Transform]:
    """From (images x rows x columns, channels) to (tiles x 36, channels), and back."""
    down, across = _along_one_axis(height), _along_one_axis(width)
    there, back = (
        sparse.kron(sparse.eye_array(count), sparse.kron(*both, "csr"), "csr")
        for both in zip(down, across, strict=True)
    )
    by_axis = np.arange(there.shape[0]).reshape(-1, _SPAN, -(-width // _TILE), _SPAN)
    by_tile = by_axis.swapaxes(1, 2).ravel()
    return _multiplying_by(there[by_tile]), _multiplying_by(back[:, by_tile])


def _transformed_weights(convolution: nn.Conv2d) -> Tensor:
    """(36 x channels out, channels in, 1, 1)"""
    to_points = torch.from_numpy(np.kron(*[_values_at_points(3)] * 2)).float()
    by_place = convolution.weight.permute(2, 3, 0, 1).reshape(9, -1)
    return (to_points @ by_place).view(-1, convolution.in_channels, 1, 1)


class TiledConvolution:
    """For float32, once the weights are final."""

    def __init__(self, plain: nn.Conv2d) -> None:
        self._plain = plain
        self._multiply = PackedConvolution(partial(_transformed_weights, plain), None, _GEOMETRY)

    def __call__(self, images: Tensor) -> Tensor:
        _, n_channels, height, width = images.shape
        if min(height, width) < _SMALLEST_SIDE or height * width > _MOST_PLACES:
            return nn.Conv2d.forward(self._plain, images)
        some = images.split(max(1, _VALUES_AT_ONCE // (n_channels * height * width)))
        outputs = [self._convolve(own.permute(0, 2, 3, 1)) for own in some]
        whole = torch.cat(outputs) if len(outputs) > 1 else outputs[0]
        if self._plain.bias is not None:
            whole += self._plain.bias
        return whole.permute(0, 3, 1, 2)

    def _convolve(self, images: Tensor) -> Tensor:
        *places, n_channels = images.shape
        there, back = _transforms(*places)
        tiles = there(images.reshape(-1, n_channels).contiguous())
        column = tiles.view(1, -1, 1, _SPAN**2 * n_channels).permute(0, 3, 1, 2)
        products = self._multiply(column).permute(0, 2, 3, 1)
        return back(products.reshape(len(tiles), -1)).view(*places, -1)


def is_worth_tiling(module: nn.Module) -> bool:
    return (
        can_pack()
        and type(module) is nn.Conv2d
        and (module.kernel_size, module.groups, module.padding_mode) == ((3, 3), 1, "zeros")
        and module.stride == module.padding == module.dilation == (1, 1)
        and min(module.in_channels, module.out_channels) >= _FEWEST_CHANNELS
    )
