"""A model from any of the libraries, together with its own preprocessing."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from objdims.config.networks import UNTRAINED, Network
from objdims.core.errors import ObjdimsError, listing
from objdims.core.recipe import IMAGENET, Preprocessing
from objdims.io.pixels import PIXELS
from objdims.networks.checkpoint_files import read_checkpoint
from objdims.networks.checkpoints import load_checkpoint
from objdims.networks.clip import load_clip, require_known_activation
from objdims.networks.hugging_face import load_transformer, refuse_checkpoint
from objdims.networks.libraries import building
from objdims.networks.model import Model, prefix_tokens
from objdims.networks.untrained import draw_untrained


def load_model(network: Network, *, with_weights: bool = True) -> Model:
    """In evaluation mode, on the CPU. Without weights, a model serves only to list its layers."""
    if network.model == "pixels":
        flatten = nn.Flatten()
        return Model("pixels", flatten.eval(), flatten, replace(PIXELS, fit=network.fit))
    library, _, name = network.model.removeprefix(UNTRAINED).partition(":")
    if library not in _LOADERS:
        raise ObjdimsError(
            f"{network.model} has no weights that see images, so it cannot be fine-tuned. Leave it "
            "out of a study with training full."
        )
    if library == "transformers":
        refuse_checkpoint(network)
    checkpoint = read_checkpoint(network.checkpoint) if network.checkpoint else None
    with building(network.model):
        if library == "timm" and not network.as_named:
            name = _with_trained_activation(name)
        if network.is_untrained:
            model = draw_untrained(lambda: _LOADERS[library](name, False), network.seed or 0)
        else:
            model = _LOADERS[library](name, with_weights and checkpoint is None)
    if checkpoint is not None:
        if library == "open_clip" and not network.as_named:
            require_known_activation(name, model.module)
        absent = load_checkpoint(model.module, checkpoint, network.model, model.classifiers)
        model = replace(model, unavailable_layers=_explain_absent_layers(absent, checkpoint.path))
    model.module.eval().requires_grad_(False)
    steps = IMAGENET if network.recipe == "imagenet" else model.preprocessing
    return replace(model, preprocessing=replace(steps, fit=network.fit))


def _explain_absent_layers(classifiers: Iterable[str], path: Path) -> dict[str, str]:
    """Return an error message for each classifier in `classifiers` and each module around it."""
    messages = {}
    for classifier in classifiers:
        name = classifier
        while name:
            messages[name] = (
                f"Layer {name} cannot be read, because {path} holds no weights for the classifier "
                f"{classifier}. Choose pooled or an earlier layer."
            )
            name = name.rpartition(".")[0]
    return messages


def _find_classifier_names(module: nn.Module, heads: Iterable[nn.Module]) -> tuple[str, ...]:
    """Return the name in `module` of the last linear or convolutional layer of each head."""
    names = {part: name for name, part in module.named_modules()}
    classifiers = []
    for head in heads:
        weighted = [part for part in head.modules() if isinstance(part, nn.Linear | nn.Conv2d)]
        if weighted:
            classifiers.append(names[weighted[-1]])
    return tuple(classifiers)


def _with_trained_activation(name: str) -> str:
    """timm also offers weights that were trained with QuickGELU under names that run GELU."""
    import timm

    architecture = name.partition(".")[0]
    config = timm.get_pretrained_cfg(name) if timm.is_model(architecture) else None
    if config and "QuickGELU" in str(config.notes) and "quickgelu" not in architecture:
        return f"{architecture.replace('_clip_', '_clip_quickgelu_')}.{config.tag}"
    return name


def _bypassing(module: nn.Module, classifier: nn.Module) -> Callable[[Tensor], Tensor]:
    """Make a model return its classifier's input. Hooks placed before this one still see logits."""
    classifier.register_forward_hook(lambda _module, inputs, _output: inputs[0])
    return module


def _timm(name: str, pretrained: bool) -> Model:
    import timm
    from timm.data.config import resolve_model_data_config

    module: Any = timm.create_model(name, pretrained=pretrained)
    config = resolve_model_data_config(module)
    crop = tuple(config["input_size"][1:])
    resize = tuple(math.floor(side / config["crop_pct"]) for side in crop)
    if config["crop_mode"] == "border":
        raise ObjdimsError(f"timm:{name} pads its images, which is not supported.")
    if config["crop_mode"] != "squash" and resize[0] == resize[1]:
        resize = resize[:1]
    mean, std = tuple(config["mean"]), tuple(config["std"])
    classifier = module.get_classifier()
    heads = classifier if isinstance(classifier, tuple) else (classifier,)  # Two if distilled.
    tag = module.pretrained_cfg.get("tag")
    return Model(
        f"timm:{name}.{tag}" if tag and "." not in name and ":" not in name else f"timm:{name}",
        module,
        _bypassing(module, classifier)
        if isinstance(classifier, nn.Linear) and getattr(module, "aux_head", None) is None
        else lambda images: module.forward_head(module.forward_features(images), pre_logits=True),
        Preprocessing(resize, crop, config["interpolation"], mean, std),
        n_prefix_tokens=getattr(module, "num_prefix_tokens", 0),
        has_class_token=getattr(module, "cls_token", None) is not None,
        classifiers=_find_classifier_names(module, heads),
    )


def _torchvision(name: str, pretrained: bool) -> Model:
    from torchvision import models

    architecture, _, tag = name.partition("/")
    choices = models.get_model_weights(architecture)
    if tag and tag not in choices.__members__:
        tags = listing(choices.__members__)
        raise ObjdimsError(f"torchvision:{architecture} has {tags}, not {tag}.")
    weights = choices[tag or "DEFAULT"]
    options = {}
    if architecture in ("googlenet", "inception_v3") and not pretrained:
        # What torchvision sets when it loads the weights itself.
        options = {"transform_input": True, "init_weights": False, "aux_logits": False}
    module = models.get_model(architecture, weights=weights if pretrained else None, **options)
    for auxiliary in ("aux1", "aux2", "AuxLogits"):
        if hasattr(module, auxiliary):
            setattr(module, auxiliary, None)
            module.aux_logits = False
    linear = [part for part in module.modules() if isinstance(part, nn.Linear)]
    if not linear:  # SqueezeNet classifies each place, and only then takes the mean.
        module.classifier.register_forward_hook(lambda _module, inputs, _: inputs[0].mean((2, 3)))
    own = weights.transforms()
    resize, crop = tuple(own.resize_size), (own.crop_size[0],) * 2
    steps = Preprocessing(resize, crop, own.interpolation.value, tuple(own.mean), tuple(own.std))
    pooled = _bypassing(module, linear[-1]) if linear else module
    name = f"torchvision:{architecture}/{weights.name}"
    classifiers = _find_classifier_names(module, [linear[-1] if linear else module.classifier])
    return Model(name, module, pooled, steps, classifiers=classifiers, **prefix_tokens(module))


_LOADERS: dict[str, Callable[[str, bool], Model]] = {
    "timm": _timm,
    "open_clip": load_clip,
    "torchvision": _torchvision,
    "transformers": load_transformer,
}
