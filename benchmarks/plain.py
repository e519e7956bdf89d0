"""The plain way to feed a network: float32, batches of 32, decoding in the same thread."""

import timm
import torch
from PIL import Image
from torchvision import transforms

from objdims.networks.loading import load_model


def load_any(network, device):
    """The library's own module, the call that gives its pooled output, and its transform."""
    model = load_model(network)
    steps = model.preprocessing
    size = steps.resize if len(steps.resize) > 1 else steps.resize[0]
    transform = [
        transforms.Resize(size, transforms.InterpolationMode(steps.interpolation)),
        transforms.CenterCrop(steps.crop),
        transforms.ToTensor(),
        transforms.Normalize(steps.mean, steps.std),
    ]
    return model.module.to(device), model.pooled, transforms.Compose(transform)


def load_timm(network, device):
    """The model with the network's weights, and its transform."""
    name = network.model.removeprefix("timm:")
    with device:
        model = timm.create_model(
            name, pretrained=not network.checkpoint, checkpoint_path=network.checkpoint
        )
    return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))


def batches(paths, transform, device):
    for start in range(0, len(paths), 32):
        images = [transform(Image.open(path).convert("RGB")) for path in paths[start : start + 32]]
        yield torch.stack(images).to(device)
