"""Tables and torch modules from a notebook, as ordinary inputs for the length of a call."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from objdims.config.study import Study
from objdims.core.errors import ObjdimsError, reworded
from objdims.core.recipe import POOLED
from objdims.inputs.frames import IN_MEMORY, child
from objdims.io.features import write_network
from objdims.io.files import cache_root, remove
from objdims.io.images import find_images
from objdims.io.manifest import MANIFEST, write_manifest

Modules = dict[str, tuple[Any, Any]]  # Each with its transform, by NAME or NAME@layer,layer.


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It lies in the cache, which a cluster's workers can reach. Messages leave its path out."""
    temporary = cache_root() / f".objdims-{uuid.uuid4().hex[:12]}"
    try:
        with reworded(lambda text: text.replace(f"{temporary}{os.sep}", "")):
            yield temporary / IN_MEMORY
    finally:
        remove(temporary)


def split_networks(given: Any) -> tuple[list[str], Modules]:
    """Those that are named, and the user's own."""
    specs, modules = [], Modules()
    for item in given if isinstance(given, list | tuple) else [] if given is None else [given]:
        if isinstance(item, str):
            specs.append(item)
        elif isinstance(item, Mapping) and all(map(_is_pair, item.values())):
            modules |= {str(name): (own[0], own[1]) for name, own in item.items()}
        else:
            raise ObjdimsError(
                "networks: give each network's name, or your own module with its transform, as in "
                "networks={'mine': (module, transform)}."
            )
    return specs, modules


def _is_pair(given: Any) -> bool:
    return isinstance(given, list | tuple) and len(given) == 2


def with_stand_ins(keys: dict[str, Any], specs: list[str], modules: Modules) -> dict[str, Any]:
    """A study that can be checked before any module runs."""
    stand_ins = {spec.partition("@")[0]: {"model": "pixels"} for spec in modules}
    definitions = keys.get("definitions", {}) | stand_ins
    return keys | {"networks": [*specs, *stand_ins], "definitions": definitions}


def with_features(
    keys: dict[str, Any], study: Study, modules: Modules, folder: Path
) -> dict[str, Any]:
    """The modules' features, as ready-made ones of each image set that is to have them."""
    made, options = {}, {"windows": study.is_encoded} | keys
    for name, own in study.sets.items():
        wanted = {s: m for s, m in modules.items() if s.partition("@")[0] in study.extracted(name)}
        place, images = folder / "modules" / name, own.images
        made[name] = [
            *own.features,
            *(extract_modules(wanted, images, place, options) if images else ()),
        ]
    tests = {n: own.model_dump() | {"features": made[n]} for n, own in study.test_sets.items()}
    return keys | {"features": made[study.set_name], "test_sets": tests}


def extract_modules(
    modules: Modules, images: Path, folder: Path, options: Mapping[str, Any]
) -> list[Path]:
    """A feature folder for each. The options are `layers`, `pooling`, `windows` and `device`."""
    from objdims.networks.own import extract_module

    files, folders = find_images(images), []
    for spec, (module, transform) in modules.items():
        name, _, own = spec.partition("@")
        wanted = own or options.get("layers") or [POOLED]
        names = [n.strip() for n in wanted.split(",")] if isinstance(wanted, str) else wanted
        how = options.get("pooling") or "auto", options.get("device") or "auto"
        paths, windows = list(files.paths.values()), bool(options.get("windows"))
        layers = extract_module(name, module, transform, paths, names, *how, windows)
        folders.append(target := child(folder, name))
        write_network(target, list(files.paths), layers)
        if files.manifest:
            write_manifest(target / MANIFEST, files.manifest.stimuli())
    return folders
