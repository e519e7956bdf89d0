"""Models of the library transformers. Code that comes with a model is never run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from objdims.config.networks import Network
from objdims.core.errors import ObjdimsError, listing
from objdims.core.recipe import POOLED, Preprocessing
from objdims.io.pixels import resize_and_crop
from objdims.networks.classifier_input import ClassifierInput
from objdims.networks.libraries import import_transformers, without_warnings
from objdims.networks.model import Model, prefix_tokens
from objdims.networks.probes import probe_pictures

_GREY_LEVELS = 1.0  # By which our preprocessing may differ from the library's, on average.
_POOLED_TOLERANCE = 1e-5  # Relative to the norm of the classifier's input.


def refuse_checkpoint(network: Network) -> None:
    if network.checkpoint:
        raise ObjdimsError(
            f"{network.model} takes no checkpoint. Save your model and its processor or tokenizer "
            "with save_pretrained, and give that folder in place of the model's name."
        )


def load_part(kind: str, name: str, **options: Any) -> Any:
    """`kind` is one of the library's Auto classes."""
    with _quietly():
        loader = getattr(import_transformers(), kind)
        return loader.from_pretrained(name, trust_remote_code=False, **options)


@contextmanager
def _quietly() -> Iterator[None]:
    switches = import_transformers().utils.logging
    had_bars = switches.is_progress_bar_enabled()
    switches.disable_progress_bar()
    try:
        with without_warnings():
            yield
    finally:
        if had_bars:
            switches.enable_progress_bar()


def create_transformer(name: str, config: Any, pretrained: bool) -> Any:
    """The bare model in float32. The library would fill missing weights at random."""
    module, missing_keys = _create_model("AutoModel", name, config, pretrained)
    _require_weights(name, missing_keys)
    return module


def _create_model(kind: str, name: str, config: Any, pretrained: bool) -> tuple[Any, list[str]]:
    """Return a model of the Auto class `kind`, and the keys of the weights that its file lacks."""
    options = {"config": config, "dtype": torch.float32}
    if pretrained:
        module, report = load_part(kind, name, output_loading_info=True, **options)
    else:
        auto_class = getattr(import_transformers(), kind)
        module = auto_class.from_config(trust_remote_code=False, **options)
        report = {"missing_keys": ()}
    if hasattr(getattr(module, "pooler", None), "dense"):
        module.pooler = None  # ViT's and BERT's. Most of their files hold no weights for it.
    return module.eval(), sorted(set(report["missing_keys"]) & module.state_dict().keys())


def _require_weights(name: str, missing_keys: list[str]) -> None:
    if missing_keys:
        raise ObjdimsError(f"The weights of transformers:{name} lack {listing(missing_keys, 3)}.")


def load_transformer(name: str, pretrained: bool) -> Model:
    config = load_part("AutoConfig", name)
    if not hasattr(getattr(config, "vision_config", config), "num_channels"):
        raise ObjdimsError(
            f"transformers:{name} is not a vision encoder. If it is a text model, write "
            f"text:transformers:{name}."
        )
    steps = _preprocessing(name, load_part("AutoImageProcessor", name, backend="pil"))
    config.architectures = config.architectures or []  # The Auto classes iterate over it.
    if config.model_type == "vit_mae":
        config.mask_ratio = 0.0
    whole, missing_keys = _create_model("AutoModel", name, config, pretrained)
    module = getattr(whole, "vision_model", whole)
    tokens = prefix_tokens(module)
    pooled = partial(_pool_output, module, tokens["has_class_token"])
    model = Model(f"transformers:{name}", module, pooled, steps, **tokens)
    is_classifier = any(
        "ForImageClassification" in architecture for architecture in config.architectures
    )
    if not is_classifier:
        _require_weights(name, missing_keys)
        has_classifier_class = (
            type(config) in import_transformers().MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
        )
        if not has_classifier_class or _has_pooler_output(model):
            return model  # There is no classifier to follow, or the model states its embedding.
    return _match_classifier_input(model, name, config, pretrained, is_complete=not missing_keys)


def _pool_output(module: Any, has_class_token: bool, images: Tensor) -> Tensor:
    """Return a bare model's pooler output, or else its class token, or else its spatial mean."""
    config = module.config
    options = {}
    if config.model_type == "vit_mae":  # Even when it hides no patches, it sorts them by `noise`.
        order = torch.arange((config.image_size // config.patch_size) ** 2, device=images.device)
        options["noise"] = order.expand(len(images), -1)
    output = module(pixel_values=images, **options)
    if output.get("pooler_output") is not None:
        return output.pooler_output.flatten(1)
    last = output.feature_maps[-1] if "feature_maps" in output else output.last_hidden_state
    if last.ndim == 4:
        return last.mean((2, 3))
    return last[:, 0] if has_class_token else last.mean(1)


@torch.no_grad()
def _has_pooler_output(model: Model) -> bool:
    return model.module(pixel_values=model.blank(1)).get("pooler_output") is not None


def _match_classifier_input(
    bare: Model, name: str, config: Any, pretrained: bool, *, is_complete: bool
) -> Model:
    """Return a model whose `pooled` is the input of the architecture's own classifier.

    That is `bare` itself if its weights are all present (`is_complete`) and its `pooled` equals
    that input on a probe picture.
    """
    with torch.random.fork_rng(devices=[]):  # Leaves an untrained network's later draws unchanged.
        whole, missing_keys = _create_model(
            "AutoModelForImageClassification", name, config, pretrained
        )
    classifier_input = ClassifierInput(whole, bare.name)
    if not pretrained:
        classifier_input.backbone.load_state_dict(bare.module.state_dict(), strict=False)
    if required_keys := classifier_input.clear_missing_classifier_weights(missing_keys):
        if not is_complete:
            _require_weights(name, required_keys)
        message = (
            f"Layer pooled of {bare.name} is the input of its classifier, and the weights lack "
            f"{listing(required_keys, 3)}. Give a model that was saved with its classifier, or "
            "choose another layer."
        )
        return replace(bare, unavailable_layers={POOLED: message})
    if is_complete and _have_equal_outputs(bare, classifier_input):
        return bare
    return replace(bare, module=classifier_input.attach_head(), pooled=classifier_input)


@torch.no_grad()
def _have_equal_outputs(bare: Model, classifier_input: ClassifierInput) -> bool:
    crop = resize_and_crop(probe_pictures()[0], bare.preprocessing)
    image = bare.normalise(torch.from_numpy(np.stack([crop])))
    actual = bare.pooled(image)
    expected = classifier_input(image)
    if actual.shape != expected.shape:
        return False
    return bool((actual - expected).norm() <= _POOLED_TOLERANCE * expected.norm())


def _preprocessing(name: str, processor: Any) -> Preprocessing:
    """Processors are code, so what we read from their settings is checked against their output."""
    steps = _read_steps(processor)
    if steps is None or not all(_agree(steps, processor, one) for one in probe_pictures()):
        raise ObjdimsError(
            f"transformers:{name} prepares its images in a way that is not supported. Only "
            "resizing, a centre crop and normalising are."
        )
    return steps


def _read_steps(processor: Any) -> Preprocessing | None:
    def sides(size: Any) -> tuple[int, ...]:
        both = size.get("height"), size.get("width")
        return both if all(both) else (size.get("shortest_edge"),)

    resize = crop = sides(processor.size)
    if getattr(processor, "do_center_crop", False):
        crop = sides(processor.crop_size)
    elif (share := getattr(processor, "crop_pct", None)) and len(resize) == 1:
        crop = resize * 2  # ConvNeXt's rule, which ResNet shares.
        resize = (int(resize[0] / share),) if resize[0] < 384 else crop
    if len(crop) != 2 or not all(resize):
        return None
    interpolation = Image.Resampling(processor.resample).name.lower()
    steps = Preprocessing(resize, crop, interpolation, (0.0,) * 3, (1.0,) * 3, rounding="down")
    if getattr(processor, "do_normalize", False):
        return replace(steps, mean=tuple(processor.image_mean), std=tuple(processor.image_std))
    return steps


def _agree(steps: Preprocessing, processor: Any, picture: Image.Image) -> bool:
    theirs = np.asarray(processor(picture)["pixel_values"][0])
    if theirs.shape != (3, *steps.crop):
        return False
    grey_levels = (theirs.transpose(1, 2, 0) * steps.std + steps.mean) * 255
    return bool(np.abs(grey_levels - resize_and_crop(picture, steps)).mean() < _GREY_LEVELS)
