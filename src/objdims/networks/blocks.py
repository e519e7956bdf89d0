"""Finding a network's blocks from how its modules are nested."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from torch import nn

_LISTS = nn.Sequential | nn.ModuleList
_WEIGHTED = nn.Conv1d | nn.Conv2d | nn.Conv3d | nn.Linear
# What comes before, between and after the blocks.
_OTHER_PARTS = re.compile("stem|embed|downsample|pool|head|logits|classifier")


def find_blocks(root: nn.Module, layers: Collection[str]) -> list[str]:
    """Those of `layers` that are blocks, in their order.

    A block holds several weighted layers, and is no stage, which holds a list of like blocks. In a
    plain chain such as VGG, the activation functions stand in for blocks.
    """
    stages = {type(part) for part in root.modules() if any(map(_repeats, part.modules()))}
    found = set(_blocks_in(root, "", stages)).intersection(layers)
    if len(found) < 2:
        found = {name for name, part in root.named_modules() if _is_activation(part)}
    return [name for name in layers if name in found]


def _blocks_in(module: nn.Module, prefix: str, stages: set[type[nn.Module]]) -> Iterator[str]:
    for name, part in module.named_children():
        if _OTHER_PARTS.search(name):
            continue
        if _is_compound(part) and type(part) not in stages:
            yield prefix + name
        else:
            yield from _blocks_in(part, f"{prefix}{name}.", stages)


def _is_compound(module: nn.Module) -> bool:
    n_weighted = sum(isinstance(part, _WEIGHTED) for part in module.modules())
    return n_weighted > 1 and not isinstance(module, _LISTS)


def _repeats(module: nn.Module) -> bool:
    if not isinstance(module, _LISTS):
        return False
    kinds = Counter(type(part) for part in module.children() if _is_compound(part))
    return max(kinds.values(), default=0) > 1


def _is_activation(module: nn.Module) -> bool:
    from_there = "activation" in type(module).__module__
    return from_there and not isinstance(module, nn.MultiheadAttention)
