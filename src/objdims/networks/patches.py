"""The convolution at the start of a ViT as one matrix product, which takes a CPU less time."""

from torch import Tensor, nn

_SMALLEST_PATCH = 8


def by_patches(convolution: nn.Conv2d, images: Tensor) -> Tensor:
    tall, wide = convolution.kernel_size
    patches = images.unfold(2, tall, tall).unfold(3, wide, wide).permute(0, 2, 3, 4, 5, 1)
    weights = convolution.weight.permute(0, 2, 3, 1).flatten(1)
    return nn.functional.linear(patches.flatten(3), weights, convolution.bias).permute(0, 3, 1, 2)


def takes_patches(module: nn.Module) -> bool:
    return (
        type(module) is nn.Conv2d
        and (module.groups, module.dilation, module.padding) == (1, (1, 1), (0, 0))
        and module.kernel_size == module.stride
        and min(module.stride) >= _SMALLEST_PATCH
    )
