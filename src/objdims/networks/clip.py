"""Models of open_clip, with the activation function that their weights were trained with."""

from typing import Any

from torch import nn

from objdims.core.errors import ObjdimsError, listing
from objdims.core.recipe import Preprocessing
from objdims.networks.libraries import without_warnings
from objdims.networks.model import Model, first_tensor


def create_clip(name: str, pretrained: bool) -> tuple[Any, dict[str, Any]]:
    """Both towers, and what open_clip records about the weights."""
    import open_clip

    architecture, _, tag = name.partition("/")
    config = open_clip.get_pretrained_cfg(architecture, tag) if tag else {}
    if not config and (tag or pretrained):
        tags = listing(open_clip.list_pretrained_tags_by_model(architecture)) or "none"
        raise ObjdimsError(f"open_clip:{name} needs a known /TAG. {architecture} has: {tags}.")
    with without_warnings():
        towers = open_clip.create_model(
            architecture,
            pretrained=tag if pretrained else None,
            pretrained_text=False,
            # open_clip only warns when weights trained with QuickGELU meet the ordinary one.
            force_quick_gelu=config.get("quick_gelu", False),
        )
    return towers, config


def require_known_activation(name: str, module: nn.Module) -> None:
    """A checkpoint does not say which GELU it was trained with. The tag does."""
    import open_clip

    tags = open_clip.list_pretrained_tags_by_model(name)
    quick = [tag for tag in tags if open_clip.get_pretrained_cfg(name, tag).get("quick_gelu")]
    if quick and any(isinstance(part, nn.GELU) for part in module.modules()):
        raise ObjdimsError(
            f"Some weights of {name} need QuickGELU and others GELU, and a checkpoint does not say "
            f"which. Name the weights that it holds or started from, as in open_clip:{name}/"
            f"{quick[0]}. The tags are {listing(tags, len(tags))}."
        )


def load_clip(name: str, pretrained: bool) -> Model:
    towers, config = create_clip(name, pretrained)
    visual = towers.visual
    steps = visual.preprocess_cfg | {key: value for key, value in config.items() if value}
    crop = (steps["size"],) * 2 if isinstance(steps["size"], int) else tuple(steps["size"])
    if steps["resize_mode"] == "longest":
        raise ObjdimsError(f"open_clip:{name} pads its images, which is not supported.")
    resize = crop if steps["resize_mode"] == "squash" else crop[:1]
    trunk = getattr(visual, "trunk", None)
    has_token = hasattr(visual, "class_embedding") or getattr(trunk, "cls_token", None) is not None
    mean, std = tuple(steps["mean"]), tuple(steps["std"])
    return Model(
        f"open_clip:{name}",
        visual,
        lambda images: first_tensor(visual(images)),  # CoCa also returns its tokens.
        Preprocessing(resize, crop, steps["interpolation"], mean, std),
        n_prefix_tokens=getattr(trunk, "num_prefix_tokens", int(has_token)),
        has_class_token=has_token,
    )
