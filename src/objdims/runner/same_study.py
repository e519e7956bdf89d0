"""Whether a run would replace the results of another study."""

import os
from collections.abc import Iterable
from pathlib import Path

from objdims.config.study import Study
from objdims.core.errors import ObjdimsError, listing
from objdims.core.inputs import Inputs
from objdims.inputs.frames import IN_MEMORY, as_recorded
from objdims.io.files import read_record, write_record
from objdims.io.results import PROVENANCE, load_results
from objdims.runner.earlier_outputs import TABLES_DIRECTORY
from objdims.tracking.experiments import (
    EXPERIMENT_KEY,
    SOURCES,
    make_experiment_name,
    read_experiment_name,
)
from objdims.tracking.store import Store

_CONTROLS = (
    "rdm_order",
    "model_rdms",
    "covariates",
    "objects",
    "mask",
)  # They come and go, as networks do.


def _seen_from(out: Path, paths: Iterable[Path | None]) -> list[str]:
    """Relative, so that a project can move as a whole."""
    home = out.resolve()

    def seen(path: Path) -> Path:
        if (recorded := as_recorded(path)).parts[:1] == (IN_MEMORY,):
            return recorded
        path = path.resolve()
        return Path(os.path.relpath(path, home)) if path.drive == home.drive else path

    return [seen(path).as_posix() for path in paths if path]


def _sources(study: Study, out: Path) -> dict[str, list[str]]:
    data = [path for label, path in study.files().items() if not label.startswith(_CONTROLS)]
    data += [own.images for own in study.sets.values() if own.images]
    features = study.ready_made(study.set_name).values()
    return {"data": _seen_from(out, data), "features": _seen_from(out, features)}


def choose_experiment(study: Study, inputs: Inputs, out: Path) -> str | None:
    """Return the MLflow experiment of an unnamed study, or None for a study with a name."""
    if study.is_named:
        return None
    earlier_name = read_experiment_name(out)
    if earlier_name and not _describe_other_study(study, out):
        return earlier_name  # Data may have been added since.
    sources = _sources(study, out)
    names = sources["data"] or sources["features"]
    paths = [Path(name) if name.startswith(IN_MEMORY) else (out / name).resolve() for name in names]
    labels = []
    if any(name.startswith(IN_MEMORY) for name in names):
        labels += [stimuli.objects for stimuli in inputs.stimuli.values()]
        labels += [ratings.dimensions for ratings in inputs.ratings.values()]
        labels += [rdms.conditions for rdms in (*inputs.regions, *inputs.timecourses)]
    return make_experiment_name(Store.here(), paths, labels)


def write_sources(study: Study, out: Path, staging: Path, experiment: str | None = None) -> None:
    """Record the data's paths relative to `out`. provenance.json has them as they were typed."""
    write_record(staging / SOURCES, "sources", {**_sources(study, out), EXPERIMENT_KEY: experiment})


def _describe_other_study(study: Study, out: Path) -> str | None:
    """Return how the results in `out` differ from `study`, or None if they are none or its own.

    A study keeps its name and its data's paths. Networks and controls may come and go.
    """
    if not (out / PROVENANCE).is_file():
        return None
    stored = Study.parse(load_results(out).provenance["study"], str(out / PROVENANCE))
    recorded = out / SOURCES
    old = read_record(recorded, "sources") if recorded.exists() else _sources(stored, out)
    new = _sources(study, out)
    lost = [path for path in old["data"] if path not in new["data"]]
    if not stored.images and not set(old["features"]) & set(new["features"]):
        lost += old["features"]  # Without images, they are all that tells the stimuli apart.
    if lost:
        shown = (own if own.startswith(IN_MEMORY) else (out / own).resolve() for own in lost)
        return f"made from {listing(shown)}"
    return f"called '{stored.name}'" if stored.name != study.name else None


def require_same_study(study: Study, out: Path) -> None:
    """Raise if `out` holds another study's results, or a report drawn by `objdims report`."""
    if description := _describe_other_study(study, out):
        raise ObjdimsError(
            f"{out} holds the results of another study, {description}. Choose another --out, or "
            "replace them with --overwrite."
        )
    if (out / TABLES_DIRECTORY / PROVENANCE).is_file() and not (out / PROVENANCE).is_file():
        raise ObjdimsError(
            f"{out} holds a report drawn by `objdims report`. Choose another --out, or replace it "
            "with --overwrite."
        )
