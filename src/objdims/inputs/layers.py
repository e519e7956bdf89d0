"""A network's layers across image sets."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

from objdims.core.errors import ObjdimsError, listing
from objdims.core.features import Features, Layer

MAX_DECOMPOSED = 16_384  # The smaller of images and units: one such matrix takes 2 GB.
_MOST_LAYER_CHOICES = 64


def require_decomposable(features: Features, what: str) -> None:
    values = features.values
    n_images, n_units = values.shape
    if not any((row != values[0]).any() for row in values):
        raise ObjdimsError(
            f"{what} has the same features for all {n_images:,} images, so it can predict nothing. "
            "Check how they were extracted, or choose another layer."
        )
    if min(n_images, n_units) > MAX_DECOMPOSED:
        raise ObjdimsError(
            f"{what} has {n_images:,} images and {n_units:,} units. One of the two must be at most "
            f"{MAX_DECOMPOSED:,}. Pool the layer instead of flattening it."
        )


def pair_layers(network: str, main: str, sets: Mapping[str, list[Features]]) -> list[Layer]:
    """Each layer's features in every set, once they are known to be of one kind."""
    layers: list[dict[str, Features]] = [{main: features} for features in sets[main]]
    for layer in layers:
        own = layer[main]
        for name, theirs in sets.items():
            same = [f for f in theirs if f.layer == own.layer or len(theirs) == len(layers) == 1]
            if not same:
                raise ObjdimsError(
                    f"Test set {name} lacks layer {own.layer} of {network}. It has "
                    f"{listing(features.layer for features in theirs)}."
                )
            own.require_compatible(same[0], f"The features of {network} for {name}")
            layer[name] = same[0]
    return list(layers)


def combine_layers(members: Mapping[str, Sequence[Layer]]) -> list[Layer]:
    """Each way to take one layer of every network, on the image sets that all of them have."""
    if (count := math.prod(map(len, members.values()))) > _MOST_LAYER_CHOICES:
        raise ObjdimsError(
            f"The layers of {listing(members)} can be combined in {count} ways, and the limit is "
            f"{_MOST_LAYER_CHOICES}. Name fewer layers."
        )
    return [
        {
            name: Features.joined({n: own[name] for n, own in zip(members, layers, strict=True)})
            for name in layers[0]
            if all(name in own for own in layers)
        }
        for layers in product(*members.values())
    ]
