"""Finding out which images a set holds, from its pictures or from its ready-made features."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from objdims.config.study import Study
from objdims.core.errors import ObjdimsError, listing
from objdims.core.features import Features
from objdims.core.layout import infer_objects
from objdims.core.stimuli import Stimuli
from objdims.io.features import read_network
from objdims.io.files import content_key
from objdims.io.images import find_images
from objdims.io.manifest import MANIFEST, Manifest, read_manifest
from objdims.io.pixels import Miniature

_ENOUGH_UNITS = 64  # With fewer, different images may well have equal features.


@dataclass(frozen=True)
class FoundSet:
    images: tuple[str, ...]
    manifest: Manifest | None
    digests: dict[str, str]  # Equal for copies of one image.
    ready_made: dict[str, list[Features]]
    hashes: dict[str, str]
    notes: tuple[str, ...]
    miniatures: dict[str, Miniature]  # Empty if there are only features.

    def stimuli(self, known: Iterable[str]) -> Stimuli:
        if self.manifest:
            return self.manifest.stimuli()
        return Stimuli.arrange(self.images, infer_objects(self.images, known))


def _row_digests(layer: Features, folder: Path) -> dict[str, str]:
    digests, varies = {}, False
    for name, row in zip(layer.images, layer.values, strict=True):
        if not np.isfinite(row).all():
            raise ObjdimsError(
                f"{folder}: the features of {name} are not finite. Extract them again."
            )
        digests[name] = hashlib.sha256(row.tobytes()).hexdigest()
        varies = varies or digests[name] != digests[layer.images[0]]
    if not varies:
        raise ObjdimsError(f"{folder}: every image has the same features.")
    return digests


def find_set(study: Study, set_name: str) -> FoundSet:
    source = study.sets[set_name].images
    files = find_images(source) if source else None
    seen = files.inspect(with_miniatures=True) if files else {}
    digests = {name: own.digest for name, own in seen.items()}
    images, manifest = tuple(digests), files.manifest if files else None
    hashes = {f"images/{set_name}": content_key(digests)} if files else {}
    ready_made = {}
    for network, folder in study.ready_made(set_name).items():
        ready_made[network] = layers = read_network(folder)
        if manifest is None and (folder / MANIFEST).exists():
            manifest = read_manifest(folder / MANIFEST)
        images = images or layers[0].images
        rows = [_row_digests(layer, folder) for layer in layers]
        for listed in (*rows, manifest.images if manifest else images):
            if odd := set(images) ^ set(listed):
                raise ObjdimsError(
                    f"{folder} does not list the same images as the rest of set {set_name}. Only "
                    f"one side has {listing(sorted(odd))}."
                )
        if not digests and layers[0].values.shape[1] >= _ENOUGH_UNITS:
            digests = rows[0]
        spatial = [own.identity[-1] for own in layers if own.windows is not None]
        hashes[f"features/{set_name}/{network}"] = content_key(rows, *spatial)
    if not images:
        raise ObjdimsError(
            f"Test set {set_name} has features for none of the study's networks "
            f"({listing(study.all_networks)}). Name each feature folder after its network."
        )
    digests = digests or {name: f"{set_name}/{name}" for name in images}
    notes = files.notes if files else ()
    miniatures = {name: own.miniature for name, own in seen.items() if own.miniature}
    return FoundSet(images, manifest, digests, ready_made, hashes, notes, miniatures)
