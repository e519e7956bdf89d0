"""One seeded model of each family in each library, against its own pass."""

import argparse
import re
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import open_clip
import timm
import torch
import transformers
from PIL import Image
from torchvision import models

from objdims import ObjdimsError
from objdims.config.networks import Network
from objdims.io.images import find_images
from objdims.networks.extraction import Extractor
from objdims.networks.filling import fill_caches
from stand_ins import write_images

# Kinds of transformers model that are saved with a classifier, and that module's name.
CLASSIFIERS = dict.fromkeys(
    (
        *("cvt", "data2vec-vision", "poolformer", "levit", "segformer", "pvt", "pvt_v2", "ijepa"),
        *("vit_msn", "focalnet", "hiera", "convnextv2", "mobilevitv2", "dinov2", "clip"),
    ),
    "classifier",
) | {"swiftformer": "head", "hgnet_v2": "fc"}


def n_parameters(name):
    try:
        with torch.device("meta"):
            return sum(parameter.numel() for parameter in timm.create_model(name).parameters())
    except (RuntimeError, NotImplementedError):  # Some models compute while they are built.
        return np.inf


def timm_model(name):
    model = timm.create_model(name)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

    def forward(images):
        model.reset_classifier(0)
        return model.eval()(images)

    return model, transform, forward


def open_clip_model(name):
    architecture, _, tag = name.partition("/")
    config = open_clip.get_pretrained_cfg(architecture, tag)
    model, _, transform = open_clip.create_model_and_transforms(
        architecture,
        pretrained_text=False,
        force_quick_gelu=config.get("quick_gelu", False),
        **{f"image_{key}": config[key] for key in ("mean", "std", "interpolation", "resize_mode")},
    )
    return model.visual, transform, lambda images: model.encode_image(images, normalize=False)


def torchvision_model(name):
    inception = {"transform_input": True, "init_weights": False, "aux_logits": False}
    model = models.get_model(name, **inception if name in ("googlenet", "inception_v3") else {})
    last = [m for m in model.modules() if isinstance(m, torch.nn.Linear | torch.nn.Conv2d)][-1]

    def forward(images):
        seen = []
        last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        model(images)
        return seen[0].mean((2, 3)) if seen[0].ndim == 4 else seen[0]

    return model, models.get_model_weights(name).DEFAULT.transforms(), forward


def transformers_model(name, folder):
    """`name` is a kind of model and the class of its processor."""
    kind, _, processor = name.partition("/")
    options = {"mask_ratio": 0.0} if kind == "vit_mae" else {}
    whole = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **options))
    getattr(transformers, f"{processor}ImageProcessor")().save_pretrained(folder)
    prepare = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")

    def forward(images):
        output = getattr(whole, "vision_model", whole)(images)
        token = kind in ("vit", "deit", "vit_mae")
        return output.last_hidden_state[:, 0] if token else output.pooler_output.flatten(1)

    return whole, lambda image: prepare(image, return_tensors="pt").pixel_values[0], forward


def transformers_classifier(name, folder):
    """`name` is a kind of model. The reference is the input of its own classifier."""
    config = transformers.AutoConfig.for_model(name, architectures=[])
    model = transformers.AutoModelForImageClassification.from_config(config)
    side = getattr(config, "image_size", 224)
    side = side if isinstance(side, int) else side[0]
    transformers.ViTImageProcessor(size={"height": side, "width": side}).save_pretrained(folder)
    prepare = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    classifier = model.get_submodule(CLASSIFIERS[name])

    def forward(images):
        seen = []
        classifier.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        model(images)
        return seen[0].flatten(1)

    return model, lambda image: prepare(image, return_tensors="pt").pixel_values[0], forward


def families():
    """The smallest of each family's first few models."""
    for module in timm.list_modules():
        if names := timm.list_models(module=module):
            small = [n for n in names if re.search("tiny|nano|small|xs|_s|_t|b0|atto|18|50", n)]
            some = (small or names)[:: max(1, len(small or names) // 4)]
            yield "timm", min(some, key=n_parameters)
    for name in (
        *("RN50/openai", "ViT-B-32/openai", "ViT-B-32/laion2b_e16", "ViT-B-16-SigLIP/webli"),
        *("convnext_base/laion400m_s13b_b51k", "coca_ViT-B-32/laion2b_s13b_b90k"),
        *("EVA02-B-16/merged2b_s8b_b131k", "MobileCLIP-S1/datacompdr", "ViTamin-S/datacomp1b"),
        "PE-Core-T-16-384/meta",
    ):
        yield "open_clip", name
    by_module = defaultdict(list)
    for name in models.list_models(models):
        by_module[models.get_model_builder(name).__module__].append(name)
    for names in by_module.values():
        sizes = {n: models.get_model_weights(n).DEFAULT.meta["num_params"] for n in names}
        yield "torchvision", min(sizes, key=sizes.get)
    for name in (
        *("vit/ViT", "deit/DeiT", "vit_mae/ViT", "beit/Beit", "swin/ViT", "swinv2/ViT", "bit/Bit"),
        *("dinov2/Bit", "dinov2_with_registers/Bit", "dinov3_vit/ViT", "clip/CLIP"),
        *("siglip/Siglip", "resnet/ConvNext", "convnext/ConvNext", "regnet/ConvNext"),
        "mobilenet_v2/MobileNetV2",
    ):
        yield "transformers", name
    for name in CLASSIFIERS:
        yield "transformers", name


@torch.no_grad()
def relative_error(library, name, files, folder):
    torch.manual_seed(0)
    make = {"timm": timm_model, "open_clip": open_clip_model, "torchvision": torchvision_model}
    make_transformer = transformers_classifier if name in CLASSIFIERS else transformers_model
    make["transformers"] = partial(make_transformer, folder=folder / "model")
    model, transform, forward = make[library](name)
    for part in model.eval().modules():
        if isinstance(part, torch.nn.BatchNorm2d) and part.affine:
            part.running_mean.normal_(0, 0.1)
            part.weight.uniform_(0.5, 1)
    if library == "transformers":
        model.save_pretrained(folder / "model")
        network = Network(model=f"transformers:{folder / 'model'}")
    else:
        torch.save(model.state_dict(), weights := folder / "weights.pth")
        network = Network(model=f"{library}:{name}", checkpoint=weights, as_named=True)
    extractor = Extractor(network, folder, "cpu", "float32")
    images = {digest: files.paths[image] for image, digest in files.digests().items()}
    fill_caches([extractor], images)
    if extractor.error:
        raise extractor.error
    found = np.stack([extractor.caches[0].read(digest) for digest in images])
    expected = forward(torch.stack([transform(Image.open(p)) for p in images.values()])).numpy()
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("specs", nargs="*", help="By default, one of each family.")
chosen = [spec.split(":") for spec in parser.parse_args().specs] or families()
outcomes = defaultdict(list)
with tempfile.TemporaryDirectory() as temporary:
    files = find_images(write_images(Path(temporary, "images"), 2, 1))
    for library, name in chosen:
        try:
            error = relative_error(library, name, files, Path(temporary))
            outcome, detail = "equal" if error < 1e-4 else "DIFFERENT", f"{error:.0e}"
        except Exception as fault:
            outcome = "refused" if isinstance(fault, ObjdimsError) else "CRASHED"
            detail = f"{type(fault).__name__}: {fault}"[:200]
        outcomes[outcome].append(name)
        print(f"{outcome:10}{library}:{name} {detail}", flush=True)
print({outcome: len(names) for outcome, names in outcomes.items()})
sys.exit(bool(outcomes["DIFFERENT"] or outcomes["CRASHED"]))
