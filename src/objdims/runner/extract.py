"""Images to feature folders."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from objdims.config.networks import Network
from objdims.config.settings import Settings
from objdims.inputs.feature_precision import HALF_PRECISIONS
from objdims.io.feature_cache import FeatureCache
from objdims.io.features import write_network
from objdims.io.files import replacing
from objdims.io.images import ImageFiles
from objdims.io.manifest import MANIFEST, write_manifest
from objdims.networks.baselines import BASELINES, Baseline
from objdims.networks.filling import CacheFiller, fill_caches
from objdims.runner.job import Failures, Job
from objdims.runner.parallel import count_workers, describe, run_tasks

_log = logging.getLogger(__name__)
_WEIGHTS_AT_ONCE = 3 * 10**9  # Bytes. Networks that fit in this share one decoding of the images.


def enforce_readout_precision(job: Job) -> Job:
    """Return `job`, with precision float32 if its study fits the paper's read-out."""
    precision = job.settings.precision
    if precision not in HALF_PRECISIONS or not job.study.has_dimensions:
        return job
    _log.warning(
        "Extracting in float32 and not %s, which would change the paper's read-out.", precision
    )
    return replace(job, settings=job.settings.model_copy(update={"precision": "float32"}))


def _load(network: Network, cache: Path, settings: Settings) -> CacheFiller:
    if network.model in BASELINES:
        return Baseline(network, cache)
    from objdims.networks.extraction import Extractor

    return Extractor(network, cache, settings.device, settings.precision)


def _fill(
    networks: Mapping[str, Network], images: Mapping[str, Path], cache: Path, settings: Settings
) -> tuple[dict[str, list[FeatureCache]], Failures]:
    caches, failures, waiting = dict[str, list[FeatureCache]](), {}, list(networks)
    while waiting:
        loaded: dict[str, CacheFiller] = {}
        while waiting and sum(one.n_bytes for one in loaded.values()) < _WEIGHTS_AT_ONCE:
            try:
                loaded[waiting[0]] = _load(networks[waiting[0]], cache, settings)
            except Exception as error:
                failures[waiting[0]] = describe(error)
            waiting.pop(0)
        fill_caches(list(loaded.values()), images)
        failures |= {name: describe(own.error) for name, own in loaded.items() if own.error}
        caches |= {name: own.caches for name, own in loaded.items() if not own.error}
    return caches, failures


def extract_features(
    files: ImageFiles,
    networks: Mapping[str, Network],
    folders: Mapping[str, Path],
    settings: Settings,
    cache: Path,
) -> Failures:
    """Write each network's features to its folder."""
    inspected = files.inspect()
    digests = {name: own.digest for name, own in inspected.items()}
    images = [(digest, files.paths[name].absolute()) for name, digest in digests.items()]
    # On a cluster, each task takes one network and a share of the images.
    groups = [(name,) for name in networks] if settings.scheduler else [tuple(networks)]
    n_shares = max(1, min(count_workers(settings.scheduler) // len(groups), len(images)))
    shares = [dict(images[start::n_shares]) for start in range(n_shares)]
    arguments = {
        (group, number): ({name: networks[name] for name in group}, share, cache, settings)
        for group in groups
        for number, share in enumerate(shares)
    }
    done, lost = run_tasks(_fill, arguments, settings.scheduler)
    failures = {name: why for (group, _), why in lost.items() for name in group}
    caches: dict[str, list[FeatureCache]] = {}
    for filled, failed in done.values():
        failures |= failed
        for name, own in filled.items():
            if caches.setdefault(name, own) != own:
                failures[name] = "The workers differ in objdims, weights, device or precision."
    all_square = all(own.size[0] == own.size[1] for own in inspected.values())
    for name in caches.keys() - failures.keys():
        with replacing(folders[name]) as partial:
            taps = [
                (replace(own.recipe, all_square=all_square), map(own.read, digests.values()))
                for own in caches[name]
            ]
            write_network(partial, list(digests), taps)
            if files.manifest:
                write_manifest(partial / MANIFEST, files.manifest.stimuli())
    return failures
