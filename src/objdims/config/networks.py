"""How a network is named, and the presets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from objdims.config.base import Block
from objdims.core.errors import ObjdimsError
from objdims.core.names import with_nearest
from objdims.core.recipe import POOLED

LIBRARIES = ("timm", "open_clip", "torchvision", "transformers")
BASELINE_NAMES = ("pixels", "gabor", "silhouette", "colour")
UNTRAINED, TEXT = "untrained:", "text:"
BLOCKS = "blocks"  # As a layer: the output of every block.
NAME = "NAME"  # Stands for the object's name in a prompt.
DEFAULT_PROMPT = f"a photo of a {NAME}."
FORMS = (
    "timm:NAME, open_clip:NAME/TAG, torchvision:NAME/WEIGHTS, transformers:NAME, untrained:SPEC, "
    f"text:open_clip:NAME/TAG, text:transformers:NAME or one of {', '.join(BASELINE_NAMES)}"
)


class Network(Block):
    model: str
    layers: Annotated[tuple[str, ...], Field(min_length=1)] = (POOLED,)
    pooling: Literal["auto", "cls", "mean", "flatten"] = "auto"
    recipe: Literal["model", "imagenet"] = "model"
    fit: Literal["pad", "crop", "stretch"] = "pad"
    windows: bool | None = None
    as_named: bool = False
    checkpoint: Path | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    prompts: Annotated[tuple[str, ...], Field(min_length=1)] = (DEFAULT_PROMPT,)
    depth: int | None = None
    million_parameters: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_untrained_preset(cls, fields: Any) -> Any:
        model = fields.get("model") if isinstance(fields, Mapping) else None
        untrained = isinstance(model, str) and model.startswith(UNTRAINED)
        if untrained and (preset := PRESETS.get(str(model).removeprefix(UNTRAINED))):
            own = _untrained_fields(preset)
            return {**own, **fields, "model": own["model"]}
        return fields

    @model_validator(mode="after")
    def _no_weights_if_untrained(self) -> Self:
        if self.is_untrained and self.checkpoint:
            raise ValueError("an untrained network takes no checkpoint")
        return self

    @model_validator(mode="after")
    def _has_layers_to_pick(self) -> Self:
        if (self.is_text or self.model in BASELINE_NAMES) and BLOCKS in self.layers:
            raise ValueError(f"{self.model} has no {BLOCKS}")
        return self

    @field_validator("model")
    @classmethod
    def _known_library(cls, model: str) -> str:
        is_text = model.startswith(TEXT)
        library, _, name = model.removeprefix(TEXT if is_text else UNTRAINED).partition(":")
        known = ("open_clip", "transformers") if is_text else LIBRARIES
        if model not in BASELINE_NAMES and not (library in known and name):
            raise ValueError(f"a model is {FORMS}")
        return model

    @field_validator("prompts")
    @classmethod
    def _hold_the_name(cls, prompts: tuple[str, ...]) -> tuple[str, ...]:
        if not all(NAME in prompt for prompt in prompts):
            raise ValueError(f"a prompt needs the word {NAME}, as in '{DEFAULT_PROMPT}'")
        return prompts

    @property
    def is_text(self) -> bool:
        return self.model.startswith(TEXT)

    @property
    def is_untrained(self) -> bool:
        return self.model.startswith(UNTRAINED)

    @field_validator("layers", "prompts")
    @classmethod
    def _each_once(cls, layers: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(layers))


def _untrained_fields(trained: Network) -> dict[str, Any]:
    """Without Lee's sizes, which would put it among the trained networks that he compares."""
    fields = trained.model_dump(exclude={"checkpoint", "depth", "million_parameters"})
    return fields | {"model": UNTRAINED + trained.model}


def _walbrin(model: str, layer: str = POOLED) -> Network:
    return Network(model=model, layers=(layer,), recipe="imagenet")


def _lee(model: str, depth: int, million_parameters: float) -> Network:
    return Network(model=model, depth=depth, million_parameters=million_parameters)


PRESETS = {
    "pixels": Network(model="pixels"),
    "clip-vit": _walbrin("timm:vit_huge_patch14_clip_224.laion2b"),
    "in21k-vit": _walbrin("timm:vit_huge_patch14_224.orig_in21k"),
    "in1k-resnext101": _walbrin("torchvision:resnext101_32x8d/IMAGENET1K_V1", "avgpool"),
    "in1k-vgg16": _walbrin("torchvision:vgg16/IMAGENET1K_V1", "classifier.4"),
    "in1k-alexnet": _walbrin("torchvision:alexnet/IMAGENET1K_V1", "classifier.5"),
    # The same architecture at a size that suits a CPU, with and without captions.
    "clip-b16": Network(model="open_clip:ViT-B-16/openai", layers=("ln_post",)),
    "in21k-b16": Network(model="timm:vit_base_patch16_224.augreg2_in21k_ft_in1k"),
    # Depths and parameter counts are those of Lee 2021, Table 1.
    "alexnet": _lee("torchvision:alexnet/IMAGENET1K_V1", 8, 61.0),
    "googlenet": _lee("torchvision:googlenet/IMAGENET1K_V1", 22, 7.0),
    "resnet18": _lee("timm:resnet18.a1_in1k", 18, 11.7),
    "resnet50": _lee("timm:resnet50.tv_in1k", 50, 25.6),
    "resnet101": _lee("timm:resnet101.tv_in1k", 101, 44.6),
    "vgg16": _lee("timm:vgg16.tv_in1k", 16, 138.0),
    "vgg19": _lee("timm:vgg19.tv_in1k", 19, 144.0),
    "inceptionv3": _lee("timm:inception_v3.tv_in1k", 48, 23.9),
    "mobilenetv2": _lee("timm:mobilenetv2_100.ra_in1k", 54, 3.5),
}


_IMAGENET = "that learned to classify the photographs of ImageNet"
_ABOUT = {
    ("clip-vit", "clip-b16"): "a vision transformer that learned to match images with captions",
    ("in21k-vit", "in21k-b16"): f"a vision transformer {_IMAGENET}",
    tuple(name for name, own in PRESETS.items() if own.depth or name.startswith("in1k-")): (
        f"a convolutional network {_IMAGENET}"
    ),
}
# By model, for readers of the report.
DESCRIPTIONS = {PRESETS[name].model: about for names, about in _ABOUT.items() for name in names} | {
    "pixels": "the raw pixels, as a baseline with no learning",
    "gabor": "the energy of oriented edges, as a baseline with no learning",
    "silhouette": "the object's filled outline, as a baseline with no learning",
    "colour": "the image's colours, as a baseline with no learning",
}


def resolve_network(name: str, definitions: Mapping[str, Network] | None = None) -> Network:
    """A network from its definition, its preset or its model's name, in that order."""
    known = {**PRESETS, **(definitions or {})}
    if name in known:
        return known[name]
    trained = name.removeprefix(UNTRAINED)
    if trained in known:
        return Network.parse(_untrained_fields(known[trained]), name)
    if ":" not in trained and trained not in BASELINE_NAMES:
        raise ObjdimsError(
            f"Unknown network {with_nearest(trained, known)}. Give a preset (`objdims networks` "
            f"lists them), {FORMS}."
        )
    preset = next((p for p in PRESETS.values() if p.model == name and p.depth), None)
    return preset or Network.parse({"model": name}, "network")


def _takes(network: Network, option: str) -> bool:
    """Whether an option that was given for all networks is meant for this one."""
    if network.is_text or option == "prompts":
        return network.is_text and option == "prompts"
    if network.model in BASELINE_NAMES:
        return option == "fit"
    return not (option == "checkpoint" and network.is_untrained)


def customise_networks(
    specs: tuple[str, ...], defined: Mapping[str, object], **options: object
) -> dict[str, Network]:
    """Definitions for `NAME` or `NAME@layer,layer`, with the options that are set."""
    chosen = {key: value for key, value in options.items() if value or value is False}
    definitions = {}
    for spec in specs:
        name, _, layers = spec.partition("@")
        if name in definitions:
            raise ObjdimsError(f"Network {name} is given twice. For layers, write {name}@one,two.")
        meant = defined.keys() & {name, name.removeprefix(UNTRAINED)}
        base = resolve_network(name, {key: Network.parse(defined[key], key) for key in meant})
        own = {key: value for key, value in chosen.items() if _takes(base, key)}
        fields = base.model_dump() | own
        if layers:
            fields["layers"] = [layer.strip() for layer in layers.split(",")]
        definitions[name] = Network.parse(fields, name)
    return definitions
