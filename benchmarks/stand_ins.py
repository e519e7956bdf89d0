"""Synthetic images and random weights, for timing without a download. No result comes of them."""

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file

from objdims.networks.loading import load_model


def write_images(folder, n_objects, n_exemplars=10, side=400):
    """JPEGs of textured shapes on white. Exemplars of an object share its colours."""
    for number in range(n_objects):
        random = np.random.default_rng(number)
        colours = random.uniform(0, 255, (4, 4, 3))
        (folder / f"object-{number}").mkdir(parents=True)
        for exemplar in range(n_exemplars):
            fine = np.kron(colours, np.ones((12, 12, 1))) + random.normal(0, 40, (48, 48, 3))
            texture = Image.fromarray(fine.clip(0, 255).astype(np.uint8)).resize((side, side))
            outline = np.pad(random.integers(0, 256, (4, 4), np.uint8), 1)
            shape = Image.fromarray(outline).resize((side, side)).point(lambda v: 255 * (v > 90))
            image = Image.composite(texture, Image.new("RGB", texture.size, "white"), shape)
            image.save(folder / f"object-{number}/{exemplar + 1}.jpg", quality=85)
    return folder


@torch.no_grad()
def with_random_weights(network, folder, device):
    """The network with a seeded checkpoint, scaled so that every layer carries a signal."""
    torch.manual_seed(0)
    with device:
        model = load_model(network, with_weights=False)
    norms = [part for part in model.module.modules() if isinstance(part, torch.nn.BatchNorm2d)]
    for part in model.module.modules():
        if isinstance(part, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(part.weight)
    for norm in norms:
        norm.weight.clamp_(min=0.1)  # timm starts residual branches at 0.
        norm.train().momentum = None
    if norms:
        coarse = 2 * torch.randn(8, 3, 24, 24, device=device)
        model.pooled(torch.nn.functional.interpolate(coarse, model.preprocessing.crop))
    path = folder / "weights.safetensors"
    save_file({key: value.contiguous() for key, value in model.module.state_dict().items()}, path)
    return network.model_copy(update={"checkpoint": path})
