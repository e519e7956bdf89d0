"""Objects' names or texts to features, with a row for each image."""

from collections.abc import Mapping
from pathlib import Path

from objdims.config.networks import Network
from objdims.core.features import Features
from objdims.core.stimuli import Stimuli
from objdims.io.features import plan_layers, write_layer
from objdims.io.files import replacing
from objdims.io.manifest import MANIFEST, write_manifest

Sentences = Mapping[str, Mapping[str, str]]  # By layer, and then by object.


def embed(
    network: Network, sentences: Sentences, sets: Mapping[str, Stimuli]
) -> dict[str, list[Features]]:
    """Each set's layers. Every image takes its object's vector."""
    from objdims.networks.text import embed_texts

    layers = embed_texts(network, {name: list(own.values()) for name, own in sentences.items()})
    return {
        name: [
            Features(recipe.layer, own.images, values[own.index_in(list(objects))], recipe)
            for (recipe, values), objects in zip(layers, sentences.values(), strict=True)
        ]
        for name, own in sets.items()
    }


def write_embedded(
    network: Network,
    sentences: Sentences,
    sets: Mapping[str, Stimuli],
    folders: Mapping[str, Path],
) -> None:
    for name, layers in embed(network, sentences, sets).items():
        with replacing(folders[name]) as partial:
            places = plan_layers(partial, [own.layer for own in layers])
            for place, own in zip(places, layers, strict=True):
                write_layer(place, own.images, own.values, own.recipe)
            write_manifest(partial / MANIFEST, sets[name])
