"""The stages of dvc.yaml. Each imports only what it needs, since each is a process."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from objdims.config.files import Params
from objdims.core.errors import ObjdimsError, Problems
from objdims.io.files import content_key, remove, write_text
from objdims.project.layout import FIGURES, PREPARED, RECEIPT, RESULTS, TABLES, watch

if TYPE_CHECKING:
    from objdims.runner.job import Job

_RECORD = "prepared.npz"
_CURVES = "network,split,k,r2,chance_r2\n"


def _jobs(key: str, *roots: Path) -> "list[Job]":
    params = Params.read()
    if not (studies := params.studies(key)):
        for root in roots:  # Git keeps no empty folder.
            write_text(root / key / "off.txt", "This study runs once run_on names an image set.\n")
        return []
    from objdims.runner.job import Job

    return [
        Job(study, params.settings, RESULTS / place, FIGURES / place, PREPARED / place)
        for place, study in studies.items()
    ]


def fetch(key: str) -> None:
    (study,) = Params.read().studies(key).values()
    import_module(f"objdims.datasets.{key}").provide(study.ready_made(study.set_name))


def prepare(key: str) -> None:
    kept = [] if (jobs := _jobs(key, PREPARED)) else [PREPARED / key / "off.txt"]
    for job in jobs:
        kept += _prepare(job)
    for path in sorted((PREPARED / key).rglob("*"), reverse=True):
        if not any(path.is_relative_to(own) or own.is_relative_to(path) for own in kept):
            remove(path)


def _prepare(job: "Job") -> list[Path]:
    """Returns what it wrote or kept."""
    from objdims.io.packed import read_packed, write_packed
    from objdims.runner import prepare
    from objdims.runner.parallel import raise_failures
    from objdims.runner.run import check_study

    watch(job.study)
    inputs, earlier = check_study(job.study, job.settings), None
    with suppress(ObjdimsError):
        earlier = read_packed(job.features / _RECORD)
    prepared = prepare.prepare(job, inputs, earlier)
    portable = replace(inputs, recordings=None, searchlights=[])  # These point into files.
    write_packed(job.features / _RECORD, replace(prepared, inputs=portable))
    raise_failures(prepared.failed)
    return [job.features / _RECORD, *(job.feature_folder(*own) for own in prepared.stamps)]


def analyse(key: str) -> None:
    numbers, curves = dict[str, object](), ""
    for job in _jobs(key, RESULTS, FIGURES, TABLES):
        _analyse(job)
        own = json.loads((job.results / "summary.json").read_bytes())
        numbers |= own if job.results.parent == RESULTS else {job.results.name: own}
        if (path := job.results / "curves.csv").exists():
            curves = curves or path.read_text(encoding="utf-8")  # Of the first image set.
    write_text(RESULTS / f"{key}.json", json.dumps(numbers, indent=1) + "\n")
    write_text(FIGURES / f"{key}.csv", curves or _CURVES)


def _analyse(job: "Job") -> None:
    from objdims.analyses import all_tables
    from objdims.inputs.recordings import reopened
    from objdims.io.packed import read_packed
    from objdims.runner.analyse import check_settings
    from objdims.runner.parallel import raise_failures
    from objdims.runner.present import present
    from objdims.runner.results import write_results

    prepared = read_packed(job.features / _RECORD)
    reopened(job.study, prepared.inputs)
    check_settings(job.study, job.settings, prepared.inputs, Problems())
    material = write_results(job, prepared)
    raise_failures(material.provenance["failed"])
    present(job, prepared.inputs, material)
    small = [f"{name}.csv" for name in material.tables if all_tables()[name].in_git]
    (copies := TABLES / job.results.relative_to(RESULTS)).mkdir(parents=True, exist_ok=True)
    for name in ("summary.json", *small):
        shutil.copyfile(job.results / name, copies / name)


def track() -> None:
    from objdims.io.results import load_results
    from objdims.tracking import log, store

    params = Params.read()
    studies = [load_results(RESULTS / p) for key in params.declared for p in params.studies(key)]
    log.track(store.Store.here(), studies)
    write_text(RECEIPT, "".join(f"{content_key(results.provenance)}\n" for results in studies))


STAGES = {stage.__name__: stage for stage in (fetch, prepare, analyse, track)}
