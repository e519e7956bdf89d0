"""The canonical order of a network's layers. The last one is the network's headline layer."""

import re
from collections.abc import Mapping, Sequence

from objdims.core.features import Features
from objdims.core.kinds import OWN_TEXT
from objdims.core.names import natural_order
from objdims.core.recipe import POOLED

# Customary names of the modules that follow a network's blocks, in the order of the forward pass.
_FINAL_LAYER_PATTERNS = (
    r"norm|layernorm|ln_post",
    r"avgpool|global_pool",
    r"(fc\d*|classifier|head)([._].*)?",
    r"logits",
    f"{POOLED}|{OWN_TEXT}",
)


def sort_layers(layers: Sequence[Features], depths: Mapping[str, int]) -> list[Features]:
    """Sort by `depths` if it has every layer's name, and otherwise by the names alone.

    Names sort naturally (layer2 before layer10), except that those of a network's final modules
    follow all others.
    """
    if all(features.layer in depths for features in layers):
        return sorted(layers, key=lambda features: depths[features.layer])
    by_name = sorted(layers, key=lambda features: natural_order(features.layer))
    return sorted(by_name, key=lambda features: _get_name_rank(features.layer))


def _get_name_rank(name: str) -> int:
    for rank, pattern in enumerate(_FINAL_LAYER_PATTERNS, 1):
        if re.fullmatch(pattern, name, re.IGNORECASE):
            return rank
    return 0
