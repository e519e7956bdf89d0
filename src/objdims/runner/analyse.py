"""Every analysis that applies to a study: first for each network, and then across them."""

import logging
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, cast

from objdims.analyses import all_analyses
from objdims.analyses.analysis import Analysis, Given, Output, Source
from objdims.analyses.shared.transfer import FULL, HEAD, Representation, train_head
from objdims.analyses.work import Work
from objdims.config.settings import Settings
from objdims.config.study import Study
from objdims.core.errors import Problems
from objdims.core.inputs import Inputs
from objdims.core.kinds import IMAGE
from objdims.core.processes import CAN_FORK, count_usable_cpus, limit_blas_threads, side_by_side
from objdims.inputs.layers import require_decomposable
from objdims.runner.job import Failures, Job
from objdims.runner.parallel import raise_failures, run_tasks
from objdims.runner.placement import work_of
from objdims.runner.prepare import Prepared
from objdims.stats.ridge_null import MANY_OBJECTS

_log = logging.getLogger(__name__)


def analyses_of(study: Study, inputs: Inputs) -> dict[str, Analysis]:
    every = all_analyses().items()
    return {name: own for name, own in every if own.applies(study) and own.has_material(inputs)}


def check_settings(study: Study, settings: Settings, inputs: Inputs, problems: Problems) -> None:
    for analysis in analyses_of(study, inputs).values():
        with problems.catching():
            analysis.check(inputs, settings)
    problems.raise_if_any()


def _given(analysis: Analysis, job: Job, inputs: Inputs, work: Work) -> Given:
    declared = {name: getattr(inputs, name) for name in ("main", *analysis.inputs)}
    settings = job.settings.only(*analysis.settings)
    return Given(cast(Inputs, SimpleNamespace(**declared)), settings, work)


def _reads_training(analysis: Analysis) -> bool:
    return "training" in analysis.inputs


def _source(job: Job, name: str, trained: tuple[Representation, ...] = ()) -> Source:
    study = job.study
    definition = study.network(name) if name in study.extracted(study.set_name) else None
    return Source(name, job.paired_layers(name), definition, trained)


def _for_network(
    job: Job, keys: list[str], inputs: Inputs, name: str, tuned: Representation | None
) -> tuple[tuple[Representation, ...], dict[str, Any]]:
    """Its trained levels, and each analysis' result."""
    _log.info("Analysing %s: %s", name, ", ".join(keys))
    chosen, is_image = {key: all_analyses()[key] for key in keys}, job.study.kind(name) == IMAGE
    source, work, main = _source(job, name), work_of(job, inputs), inputs.main
    for layer in source.layers if job.study.has_targets else ():
        require_decomposable(layer[main], f"{name} ({layer[main].layer})")
    levels, training = {FULL: tuned}, inputs.training * _reads_training(chosen[keys[0]])
    if HEAD in training and is_image:
        given = (inputs.stimuli[main], source.layers[-1][main], job.settings.n_folds)
        levels[HEAD] = Representation(name, HEAD, work.once(train_head, *given))
    source = replace(source, trained=tuple(filter(None, map(levels.get, training))))
    return source.trained, {
        key: work.once(own.per_network, _given(own, job, inputs, work), source)
        for key, own in chosen.items()
        if own.per_network
    }


def working(study: Study, failed: Failures) -> list[str]:
    """The networks that have not failed, and then their combinations."""
    return [name for name in (*study.all_networks, *study.combinations) if name not in failed]


def _run(job: Job, prepared: Prepared, keys: list[str]) -> tuple[dict[str, Output], Failures]:
    inputs, tuned = prepared.inputs, {name: own for name, (_, own) in prepared.tuned.items()}
    taking = {
        name: [key for key in keys if job.study.kind(name) in all_analyses()[key].kinds]
        for name in working(job.study, prepared.failed)
    }
    arguments = {n: (job.for_workers(), k, inputs, n, tuned.get(n)) for n, k in taking.items() if k}
    done, failures = run_tasks(_for_network, arguments, job.settings.scheduler)
    sources, outputs = {n: _source(job, n, done[n][0]) for n in done}, {}
    work = work_of(job, inputs)
    for key in () if failures else keys:
        own, names = all_analyses()[key], [name for name in done if key in taking[name]]
        each = [sources[name] for name in names], [done[name][1].get(key) for name in names]
        if names or not own.per_network or ("hypotheses" in own.inputs and inputs.hypotheses):
            outputs[key] = work.once(own.across, _given(own, job, inputs, work), *each)
    return outputs, failures


def _is_small(job: Job, inputs: Inputs, networks: list[str]) -> bool:
    """Whether most of the time will go to Python itself, which threads cannot share out."""
    if not networks or inputs.recordings or inputs.searchlights:
        return False
    size = max(own.values.size for name in networks for own in job.layers(inputs.main, name))
    n_objects, ratings = len(inputs.stimuli[inputs.main].objects), inputs.ratings.get(inputs.main)
    shuffled = job.settings.n_permutations * (ratings.values.size if ratings else n_objects)
    return size < 10**6 and shuffled < 10**6 and n_objects < MANY_OBJECTS


def analyse(job: Job, prepared: Prepared) -> tuple[dict[str, Output], Failures]:
    """A network that fails is left out of every analysis, and so are its combinations."""
    lacking = {
        name: f"It needs {member}."
        for name, members in job.study.combinations.items()
        for member in members
        if member in prepared.failed
    }
    prepared = replace(prepared, failed=prepared.failed | lacking)
    if not (names := [name for name in job.study.all_networks if name not in prepared.failed]):
        raise_failures(prepared.failed)
    chosen = analyses_of(job.study, prepared.inputs)
    # Those that read the trained levels share no work with the others.
    groups = [[key for key in chosen if _reads_training(chosen[key]) == own] for own in (0, 1)]
    most = 1 + (CAN_FORK and not job.settings.scheduler and _is_small(job, prepared.inputs, names))
    with limit_blas_threads(count_usable_cpus()):
        done = side_by_side(_run, [(job, prepared, keys) for keys in groups if keys], most)
    if failures := {name: why for _, failed in done for name, why in failed.items()}:
        return analyse(job, replace(prepared, failed=prepared.failed | failures))
    outputs = {key: output for own, _ in done for key, output in own.items()}
    return {key: outputs[key] for key in chosen if key in outputs}, prepared.failed
