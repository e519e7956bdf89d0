"""Reading the input of the classifier in an image classification model of transformers."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn

from objdims.core.errors import ObjdimsError

# The attribute names of classifiers in transformers, in order of preference.
_CLASSIFIER_NAMES = ("classifier", "cls_classifier", "head", "fc")
_DISTILLATION_NAMES = ("distillation_classifier", "classifier_distill", "dist_head")


class _ClassifierReachedError(Exception):
    """Ends a forward pass and carries the classifier's input, so that threads share no state."""

    def __init__(self, features: Tensor) -> None:
        self.features = features


def _stop_forward_pass(_module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    raise _ClassifierReachedError(inputs[0])


class ClassifierInput:
    """A function from normalised images to the (images, units) that `model` classifies."""

    def __init__(self, model: Any, model_name: str) -> None:
        self._model = model
        self.backbone: nn.Module = getattr(model.base_model, "vision_model", model.base_model)
        candidates = [getattr(model, name, None) for name in _CLASSIFIER_NAMES]
        classifiers = [
            part
            for part in candidates
            if isinstance(part, nn.Module) and not isinstance(part, nn.ModuleList)
        ]
        if not classifiers:
            raise ObjdimsError(
                f"The classifier of {model_name} was not found, so its layer pooled cannot be "
                "checked. In Python, give the model as a module of your own."
            )
        classifiers[0].register_forward_pre_hook(_stop_forward_pass)

    def __call__(self, images: Tensor) -> Tensor:
        try:
            self._model(pixel_values=images)
        except _ClassifierReachedError as reached:
            return reached.features.flatten(1)
        raise ObjdimsError(f"{type(self._model).__name__} never calls its classifier.")

    def clear_missing_classifier_weights(self, missing_keys: Iterable[str]) -> list[str]:
        """Zero the classifier's weights among `missing_keys`, and return the other keys.

        The library draws missing weights at random, which would change the hash on every load.
        """
        state = self._model.state_dict()
        other_keys = []
        for key in missing_keys:
            if key.partition(".")[0] in (*_CLASSIFIER_NAMES, *_DISTILLATION_NAMES):
                state[key].zero_()
            else:
                other_keys.append(key)
        return other_keys

    def attach_head(self) -> nn.Module:
        """Return the backbone with the model's other modules as its child `classification_head`.

        The backbone's layers thus keep the names that they have in the bare model, while hashing,
        moving and training it cover every weight.
        """
        if self.backbone is not self._model:
            children = self._model.named_children()
            head = {name: part for name, part in children if part is not self.backbone}
            self.backbone.add_module("classification_head", nn.ModuleDict(head))
        return self.backbone
