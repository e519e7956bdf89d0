"""Extraction outside a study: `objdims extract`."""

from collections.abc import Mapping
from pathlib import Path

from objdims.config.networks import Network
from objdims.config.settings import Settings
from objdims.core.names import slug
from objdims.io.features import MARKERS
from objdims.io.files import cache_root
from objdims.io.images import find_images
from objdims.io.out_folder import staged_in
from objdims.runner.extract import extract_features
from objdims.runner.job import seeded
from objdims.runner.parallel import raise_failures


def extract_to(
    images: Path, networks: Mapping[str, Network], settings: Settings, out: Path
) -> dict[str, Path]:
    """One network goes into `out` itself, and several into a subfolder each."""
    places = {name: Path(slug(name) if len(networks) > 1 else "") for name in networks}
    markers = {name: [(place / m).as_posix() for m in MARKERS] for name, place in places.items()}
    files, written = find_images(images), set[str]()
    with staged_in(
        out, [m for own in markers.values() for m in own], written.__contains__
    ) as staging:
        folders = {name: staging / place for name, place in places.items()}
        failures = extract_features(
            files,
            {n: seeded(own, settings) for n, own in networks.items()},
            folders,
            settings,
            cache_root(),
        )
        written.update(*(markers[name] for name in networks.keys() - failures.keys()))
    raise_failures(failures)
    return {name: out / place for name, place in places.items()}
