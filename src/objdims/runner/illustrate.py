"""The parts of a report that need the images: thumbnails, and maps of the extreme objects."""

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from objdims.analyses.material import Material
from objdims.analyses.ridge.glance import ATTRIBUTION, N_EXTREME
from objdims.analyses.ridge.report import ranked
from objdims.analyses.work import Work
from objdims.config.networks import BASELINE_NAMES
from objdims.core.arrays import Extras, Floats
from objdims.core.errors import ObjdimsError
from objdims.core.inputs import Inputs
from objdims.core.processes import count_usable_cpus
from objdims.core.table import where
from objdims.core.verdicts import PREDICTED
from objdims.figures.objects import extreme_objects
from objdims.io.illustrations import ILLUSTRATIONS, as_pictures, as_webp, write_illustrations
from objdims.io.images import find_images
from objdims.io.pixels import decode_image, thumbnail
from objdims.io.readouts import read_readout
from objdims.runner.explain import Explainer, Linear, of_readout
from objdims.runner.job import Job

_MOST_DIMENSIONS = 3  # A transformer takes seconds for each map.
_MAP_SIDE = 64
_log = logging.getLogger(__name__)


def _thumbnails(source: Path, images: dict[str, str], _content: str) -> dict[str, bytes]:
    paths = find_images(source).paths
    with ThreadPoolExecutor(count_usable_cpus()) as pool:
        files = pool.map(lambda image: as_webp(thumbnail(paths[image])), images.values())
        return dict(zip(images, files, strict=True))


def _maps(
    wanted: list[tuple[Linear, list[str]]], source: Path, _content: str, device: str
) -> list[Floats]:
    """(images, side, side) for each function, laid out as the thumbnails are."""
    _log.info("Mapping what %s looks at", wanted[0][0].bands[0].network)
    explainer, paths = Explainer(wanted[0][0], None, device), find_images(source).paths

    def small(image: str, linear: Linear) -> Floats:
        values = explainer(decode_image(paths[image]), linear)
        return np.asarray(ImageOps.pad(Image.fromarray(values * values.size), (_MAP_SIDE,) * 2))

    return [np.stack([small(image, linear) for image in images]) for linear, images in wanted]


def _first_images(material: Material, image_set: str) -> dict[str, str]:
    rows = where(material.tables["objects_used"], test_set=image_set)
    return dict(zip(rows["object"], rows["image"], strict=True))


def _attributions(job: Job, hashes: Mapping[str, str], material: Material, work: Work) -> Extras:
    """For the best predicted dimensions of the best network that the study ran itself."""
    study, main = job.study, job.study.set_name
    if not (study.explain and study.images and "ranking" in material.tables):
        return {}
    for network in (name for name in ranked(material) if name in study.extracted(main)):
        rows = where(material.tables["headline"], network=network, verdict=PREDICTED)
        if rows.empty or study.network(network).model in BASELINE_NAMES:
            continue
        readout = read_readout(job.results / material.provenance["readouts"][network])
        checkpoint = study.network(network).checkpoint
        checkpoints = {network: checkpoint} if checkpoint else {}
        first, ratings, wanted = _first_images(material, main), material.ratings(main), []
        for name in (names := list(rows.nlargest(_MOST_DIMENSIONS, "r2")["dimension"])):
            highest, lowest = extreme_objects(ratings[name], N_EXTREME)
            images = [first[own] for own in (*highest, *lowest)]
            wanted.append((of_readout(readout, checkpoints, name), images))
        try:
            maps = work.once(
                _maps, wanted, study.images, hashes[f"images/{main}"], job.settings.device
            )
        except ObjdimsError as error:  # The features may have come from a machine with the weights.
            _log.warning("The report has no maps of %s. %s", network, error)
            return {}
        return {(ATTRIBUTION, network, name): own for name, own in zip(names, maps, strict=True)}
    return {}


def illustrate(job: Job, inputs: Inputs, material: Material, work: Work) -> Material:
    """They are stored too, so that `objdims report` needs neither the images nor a network."""
    thumbnails = {}
    for name in inputs.stimuli:
        if source := job.study.sets[name].images:
            first, content = _first_images(material, name), inputs.hashes[f"images/{name}"]
            thumbnails[name] = work.once(_thumbnails, source, first, content)
    extras = material.extras | _attributions(job, inputs.hashes, material, work)
    write_illustrations(job.results / ILLUSTRATIONS, thumbnails, extras)
    return replace(material, pictures=as_pictures(thumbnails), extras=extras)
