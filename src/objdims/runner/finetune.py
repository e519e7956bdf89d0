"""Fine-tuning whole networks, a fold at a time. Finished folds are kept in the cache."""

import gc
import logging
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from objdims.analyses.shared.transfer import FULL, Representation, held_out_outputs, transfer_folds
from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError
from objdims.core.recipe import POOLED
from objdims.core.stimuli import Stimuli
from objdims.io.bundles import read_bundle, write_bundle
from objdims.io.files import content_key
from objdims.io.images import find_images
from objdims.io.source import code_key
from objdims.runner.job import Failures, Job
from objdims.runner.parallel import run_tasks

if TYPE_CHECKING:
    from objdims.networks.finetuning import Trainer

_log = logging.getLogger(__name__)
_latest_trainer: "dict[str, Trainer]" = {}  # Consecutive folds share the network and the images.


def _release_trainer() -> None:
    if _latest_trainer:
        _latest_trainer.clear()
        gc.collect()  # A recorded step refers back to its trainer, and holds GPU memory.


def _train_fold(
    job: Job, stimuli: Stimuli, network: str, index: int, images: tuple[Path, ...], images_key: str
) -> dict[str, Floats]:
    from objdims.networks.device import pick_device, pick_stepping
    from objdims.networks.finetuning import Course, Trainer
    from objdims.networks.loading import load_model

    settings, recipe = job.settings, job.layers(job.study.set_name, network)[-1].recipe
    assert recipe is not None  # We extracted these features, so they name their weights.
    folds, device = transfer_folds(stimuli, settings.n_folds), pick_device(settings.device)
    weights = (recipe.model, recipe.weights_sha256, recipe.preprocessing)
    rows = [(fold.train.tolist(), fold.test.tolist()) for fold in folds]
    course_key = content_key(
        (code_key(Trainer.__module__), weights, images_key, stimuli.object_index.tolist(), rows),
        (settings.finetuning.model_dump(exclude={"folds"}), device.type, pick_stepping(device)),
    )
    path = job.cache / "folds" / f"{content_key(course_key, settings.seed, index)}.npz"
    try:
        arrays = read_bundle(path, "fold")[1]
    except ObjdimsError:
        _log.info("Fine-tuning %s, fold %d", network, index + 1)
        if course_key not in _latest_trainer:
            _release_trainer()
            course = Course(images, stimuli.object_index, folds, settings.finetuning)
            model = load_model(job.network(network))
            _latest_trainer[course_key] = Trainer(model, course, device)
        trained = _latest_trainer[course_key].train(index, settings.seed)
        arrays = {name: np.asarray(value) for name, value in vars(trained).items()}
        write_bundle(path, "fold", {}, arrays)
    return arrays


def finetune(
    job: Job, stimuli: Stimuli, networks: Sequence[str]
) -> tuple[dict[str, Representation], Failures]:
    study, settings = job.study, job.settings
    assert study.images is not None  # The study's validation sees to it.
    folds = transfer_folds(stimuli, settings.n_folds)[: settings.finetuning.folds]
    files = find_images(study.images)
    digests = files.digests()
    images = tuple(files.paths[name].absolute() for name in stimuli.images)
    images_key = content_key([digests[name] for name in stimuli.images])
    pairs = product(networks, range(len(folds)))
    arguments = {pair: (job, stimuli, *pair, images, images_key) for pair in pairs}
    done, lost = run_tasks(_train_fold, arguments, settings.scheduler)
    _release_trainer()
    tuned, failures = {}, {name: why for (name, _), why in lost.items()}
    for name in set(networks) - failures.keys():
        outputs, curves, seconds = (
            [done[name, index][part] for index in range(len(folds))]
            for part in ("outputs", "curve", "seconds")
        )
        held_out = held_out_outputs(POOLED, stimuli, folds, outputs)
        tuned[name] = Representation(name, FULL, held_out, np.stack(curves), np.stack(seconds))
    return tuned, failures
