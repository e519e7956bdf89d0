"""The work that needs networks: extracting features, and fine-tuning."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field

from objdims.analyses.shared.transfer import FULL, Representation
from objdims.core.errors import ObjdimsError
from objdims.core.inputs import Inputs
from objdims.io.files import file_sha256
from objdims.io.images import find_images
from objdims.io.packed import fingerprint
from objdims.runner.embed import write_embedded
from objdims.runner.extract import enforce_readout_precision, extract_features
from objdims.runner.finetune import finetune
from objdims.runner.job import Failures, Job
from objdims.runner.parallel import run_tasks

_log = logging.getLogger(__name__)


@dataclass
class Prepared:
    inputs: Inputs
    # What each feature folder, and each fine-tuned network, holds and was made from.
    stamps: dict[tuple[str, str], str] = field(default_factory=dict)
    tuned: dict[str, tuple[str, Representation]] = field(default_factory=dict)
    failed: Failures = field(default_factory=dict)


def _stamp(job: Job, inputs: Inputs, set_name: str, network: str) -> str:
    """Empty if the folder cannot be read."""
    made_from: list[object] = []
    if network not in job.study.ready_made(set_name):
        own = job.network(network)
        made_from = [own, own.checkpoint and file_sha256(own.checkpoint)]
    if network in inputs.sentences:
        made_from += [inputs.sentences[network], inputs.stimuli[set_name], write_embedded]
    elif made_from and (images := job.study.sets[set_name].images):
        manifest = find_images(images).manifest
        made_from += [inputs.hashes[f"images/{set_name}"], manifest and manifest.stimuli()]
        made_from += [job.settings.precision, extract_features]
    with suppress(ObjdimsError, OSError):
        return fingerprint(made_from, job.layers(set_name, network))
    return ""


def _extract(job: Job, set_name: str, now: Prepared) -> None:
    study, done = job.study, {name for own, name in now.stamps if own == set_name}
    new = {n: job.network(n) for n in study.extracted(set_name) if n not in {*done, *now.failed}}
    if new and (images := study.sets[set_name].images):
        _log.info("Extracting %s from %s", ", ".join(new), set_name)
        folders = {name: job.feature_folder(set_name, name) for name in new}
        now.failed |= extract_features(find_images(images), new, folders, job.settings, job.cache)


def _embed(job: Job, now: Prepared) -> None:
    """All of a network's sets at once, so that it is loaded once."""
    arguments = {}
    for name, sentences in now.inputs.sentences.items():
        sets = {s: own for s, own in now.inputs.stimuli.items() if name in job.study.networks_of(s)}
        if any((own, name) not in now.stamps for own in sets):
            _log.info("Extracting %s from the objects' text", name)
            folders = {own: job.feature_folder(own, name) for own in sets}
            arguments[name] = (job.network(name), sentences, sets, folders)
            now.stamps = {key: own for key, own in now.stamps.items() if key[1] != name}
    now.failed |= run_tasks(write_embedded, arguments, None)[1]


def _finetune(job: Job, now: Prepared, earlier: Prepared) -> None:
    stimuli = now.inputs.stimuli[main := now.inputs.main]
    course = (stimuli, job.settings.only("finetuning", "n_folds", "seed"), finetune)
    names = [name for name in job.study.trainable if name not in now.failed]
    keys = {name: fingerprint(now.stamps[main, name], course) for name in names}
    tuned = {name: own for name, (key, own) in earlier.tuned.items() if keys.get(name) == key}
    if new := [name for name in names if name not in tuned]:
        more, failures = finetune(job, stimuli, new)
        tuned, now.failed = tuned | more, now.failed | failures
    now.tuned = {name: (keys[name], tuned[name]) for name in names if name in tuned}


def prepare(job: Job, inputs: Inputs, earlier: Prepared | None = None) -> Prepared:
    """What `earlier` made is kept where it still holds, so a clone needs no cache and no GPU."""
    job = enforce_readout_precision(job)
    job, now, earlier = job.for_workers(), Prepared(inputs), earlier or Prepared(inputs)
    wanted = [(own, name) for own in job.study.sets for name in job.study.networks_of(own)]
    stamps = {key: _stamp(job, inputs, *key) for key in wanted if key in earlier.stamps}
    now.stamps = {key: own for key, own in stamps.items() if own and own == earlier.stamps[key]}
    _embed(job, now)
    for set_name in job.study.sets:
        _extract(job, set_name, now)
    wanted = [key for key in wanted if key[1] not in now.failed]
    now.stamps = {key: now.stamps.get(key) or _stamp(job, inputs, *key) for key in wanted}
    if FULL in job.study.training:
        _finetune(job, now, earlier)
    return now
