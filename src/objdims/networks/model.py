"""A torch module, and what must be known of it to read its layers."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from objdims.core.recipe import Preprocessing

_CLASS_TOKENS = ("cls_token", "class_token", "class_embedding")
_OTHER_TOKENS = ("dist_token", "distillation_token", "reg_token", "register_tokens")


@dataclass(frozen=True)
class Traceable(ABC):
    name: str  # With the weights' tag written out.
    module: nn.Module
    pooled: Callable[[Tensor], Tensor]  # Normalised images to (images, units).
    _: KW_ONLY
    n_prefix_tokens: int = 0
    has_class_token: bool = False
    # Names of the modules that turn `pooled` into logits. `pooled` does not depend on them.
    classifiers: tuple[str, ...] = ()
    # Layers whose weights the file lacked, each with the message for a user who asks for it.
    unavailable_layers: Mapping[str, str] = field(default_factory=dict)

    @abstractmethod
    def blank(self, n_images: int) -> Tensor:
        """An input of zeros."""

    def trace(self, images: Tensor, note: Callable[[str, nn.Module, Any, Any], None]) -> Tensor:
        """`pooled`, which shows `note` the name, module, inputs and output of each call."""
        with ExitStack() as hooks, torch.no_grad():
            for name, part in self.module.named_modules():
                if not isinstance(part, torch.jit.ScriptModule):  # These take no hooks.
                    hook = partial(note, name)
                    hooks.enter_context(part.register_forward_hook(hook, prepend=True))
            return self.pooled(images)

    def weights_sha256(self) -> str:
        return hash_weights(self.module)


@dataclass(frozen=True)
class Model(Traceable):
    """One whose images objdims prepares itself."""

    preprocessing: Preprocessing
    seed: int | None = None  # Of random weights.

    def blank(self, n_images: int) -> Tensor:
        return torch.zeros(n_images, 3, *self.preprocessing.crop)

    def normalise(self, pixels: Tensor) -> Tensor:
        """(images, height, width, 3) bytes to (images, 3, height, width), channels last."""
        mean, std = _channel_statistics(self.preprocessing, pixels.shape[-2], pixels.device)
        return pixels.float().div_(255).sub_(mean).div_(std).permute(0, 3, 1, 2)

    def place(self, device: torch.device) -> None:
        for parameter in self.module.to(device).parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.to(memory_format=torch.channels_last)


@cache
def _channel_statistics(
    steps: Preprocessing, width: int, device: torch.device
) -> tuple[Tensor, ...]:
    """Kept, because a copy to a GPU waits for it, and cannot be part of a recorded step.

    They span a whole row, since a CPU is slow to repeat three values.
    """
    return torch.tensor([[steps.mean] * width, [steps.std] * width], device=device).unbind()


def hash_weights(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(module.state_dict().items()):
        if isinstance(tensor, Tensor) and tensor.is_floating_point():
            digest.update(name.encode())
            digest.update(tensor.detach().float().cpu().contiguous().numpy().data)
    return digest.hexdigest()


def first_tensor(output: Any) -> Any:
    if isinstance(output, Mapping):
        output = tuple(output.values())
    return output[0] if isinstance(output, tuple | list) and output else output


def prefix_tokens(module: nn.Module) -> dict[str, Any]:
    """The fields of a model that does not declare its tokens, from their customary names."""
    sizes = {
        last: weights.numel() // weights.shape[-1]
        for name, weights in module.named_parameters()
        if (last := name.rpartition(".")[2]) in (*_CLASS_TOKENS, *_OTHER_TOKENS)
    }
    has_class_token = any(name in sizes for name in _CLASS_TOKENS)
    return {"n_prefix_tokens": sum(sizes.values()), "has_class_token": has_class_token}
