"""After a transformer's last attention, only the class token may matter. The rest is skipped."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from objdims.networks.layers import Reader
from objdims.networks.model import Model

_AFTER_ATTENTION = (3, 2)  # Linear layers: the attention's projection and the MLP, or the MLP.


@torch.no_grad()
def token_layers(model: Model, read: Reader) -> list[tuple[nn.Linear, int]]:
    """The linear layers that run on a row of tokens before `read` ends, and the rows' lengths."""
    calls: list[tuple[nn.Linear, int]] = []

    def note(layer: nn.Linear, inputs: tuple[Tensor, ...]) -> None:
        if inputs and inputs[0].ndim == 3 and inputs[0].shape[1] > 1:
            calls.append((layer, inputs[0].shape[1]))

    with ExitStack() as hooks:
        for part in model.module.modules():
            if type(part) is nn.Linear:
                hooks.enter_context(part.register_forward_pre_hook(note))
        read(model.blank(1))
    return calls


def _spoil(_layer: nn.Module, _inputs: Any, output: Tensor) -> None:
    output[:, 1:] = torch.nan


@torch.no_grad()
def _are_unread(layers: list[nn.Linear], model: Model, read: Reader) -> bool:
    """Whether their other tokens reach nothing that is read, which NaN would show."""
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(_spoil, prepend=True))
        return all(values.isfinite().all() for values in read(model.blank(1)))


def _first_only(forward: Callable[[Tensor], Tensor], tokens: Tensor) -> Tensor:
    return forward(tokens[:, :1]).repeat(1, tokens.shape[1], 1)


def skip_unread_tokens(model: Model, read: Reader, called: list[nn.Linear]) -> None:
    """`called` is from `token_layers`."""
    for count in _AFTER_ATTENTION:
        last = called[-count:]
        if not set(last) & set(called[:-count]) and _are_unread(last, model, read):
            for layer in last:
                layer.forward = partial(_first_only, layer.forward)  # type: ignore[method-assign]
            return
