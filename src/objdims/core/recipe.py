"""How features were made, and whether two sets of them may be mixed."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from objdims.core.errors import ObjdimsError

POOLED = "pooled"  # The vector that a model hands to its classifier, or its embedding.
OWN = "module:"  # Starts the name of a torch module that was given in Python.


@dataclass(frozen=True)
class Preprocessing:
    resize: tuple[int, ...]  # The shorter side, or (height, width).
    crop: tuple[int, ...]  # (height, width), about the centre.
    interpolation: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    fit: str = "crop"  # For images that are not square: pad, crop or stretch.
    rounding: str = "even"  # Of the crop's corner: even in torchvision, down in transformers.


IMAGENET = Preprocessing(
    (256,), (224, 224), "bilinear", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
)


@dataclass(frozen=True)
class Recipe:
    model: str
    weights_sha256: str | None  # None where features were published without it.
    layer: str
    pooling: str  # cls, mean or flatten, or none for a layer that is a vector already.
    preprocessing: Preprocessing | None  # None for text, and for a transform of the user's own.
    precision: str = "float32"
    device: str = "unknown"
    assumed: bool = False  # The preprocessing is a guess.
    all_square: bool = False  # Then the fit played no part.
    seed: int | None = None  # Of an untrained network's weights.
    transform: str | None = None  # A hash of what the user's own transform does to test pictures.
    has_windows: bool = False  # Whether the layer's folder also holds its values through windows.

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Recipe":
        if fields["preprocessing"] is None:
            return cls(**fields)
        steps: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in fields["preprocessing"].items()
        }
        recipe = cls(**{**fields, "preprocessing": Preprocessing(**steps)})
        squeezenet = recipe.model.startswith("torchvision:squeezenet")
        if "fit" not in steps and squeezenet and recipe.layer == POOLED:
            return replace(recipe, layer="classifier")  # What format version 1 called pooled there.
        return recipe

    def _traits(self, other: "Recipe") -> dict[str, object]:
        """What must be the same. Without two hashes, the model's name stands in for the weights."""
        weights = "weights_sha256" if self.weights_sha256 and other.weights_sha256 else "model"
        traits = {field: getattr(self, field) for field in (weights, "layer", "pooling")}
        steps = asdict(self.preprocessing) if self.preprocessing else {}
        fit = steps.pop("fit", None)
        traits |= {"preprocessing": steps, "the transform": self.transform}
        if not (self.all_square or other.all_square):
            traits["fit"] = fit
        if all(one.model.startswith(("timm:", "untrained:timm:")) for one in (self, other)):
            # timm has the same weights under two names.
            traits["the activation"] = "QuickGELU" if "quickgelu" in self.model else "GELU"
        return traits

    def require_compatible(self, other: "Recipe", what: str) -> None:
        """Device and precision may differ."""
        theirs = other._traits(self)
        differences = [
            f"{name} is {theirs[name]} instead of {ours}"
            for name, ours in self._traits(other).items()
            if ours != theirs[name]
        ]
        if differences:
            raise ObjdimsError(
                f"{what} were made differently from the training features: "
                f"{'; '.join(differences)}. Extract them again with the same settings."
            )
