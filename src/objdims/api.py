"""The Python interface. Each function does what the command of the same name does."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from objdims.config.files import read_study_file, split_options
from objdims.config.networks import customise_networks
from objdims.config.recordings import Recorded
from objdims.config.settings import Settings
from objdims.config.study import Study, unlisted_members
from objdims.core.errors import ObjdimsError
from objdims.io.results import Results, load_results

if TYPE_CHECKING:
    from objdims.runner.new_images import NewImages

__all__ = [
    "Results",
    "check",
    "compare",
    "configure",
    "explain",
    "extract",
    "load_results",
    "predict",
    "rdm",
    "redraw",
    "run",
    "select",
]
Location = str | Path
_NETWORK_OPTIONS = ("layers", "pooling", "recipe", "fit", "checkpoint", "prompts", "windows")


def _as_tuple(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _is_unset(value: object) -> bool:
    return value is None or (isinstance(value, tuple) and not value)


def configure(study: Location | None = None, **options: Any) -> tuple[Study, Settings]:
    """A study file's keys, overridden by keyword arguments of the same names.

    `layers`, `pooling`, `recipe`, `fit`, `checkpoint`, `prompts` and `windows` apply to all
    of the networks.
    """
    return _parsed(_merged(study, options), study)


def _merged(study: Location | None, options: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in options.items() if not _is_unset(value)}
    return (read_study_file(Path(study)) if study else {}) | given


def _parsed(keys: dict[str, Any], study: Location | None) -> tuple[Study, Settings]:
    merged = dict(keys)
    shared = {name: merged.pop(name, None) for name in _NETWORK_OPTIONS}
    shared = {name: value for name, value in shared.items() if value or value is False}
    specs = _as_tuple(merged.get("networks", ()))
    combine = ["+".join(_as_tuple(own)) for own in _as_tuple(merged.get("combine", ()))]
    merged["combine"] = combine
    specs += unlisted_members(merged)
    shared |= {key: _as_tuple(shared[key]) for key in ("layers", "prompts") if key in shared}
    names = tuple(spec.partition("@")[0] for spec in specs)
    changed = tuple(spec for spec in specs if shared or "@" in spec)
    known = merged.get("definitions", {})
    merged["definitions"] = known | customise_networks(changed, known, **shared)
    if "prompts" in shared and not any(merged["definitions"][own].is_text for own in names):
        raise ObjdimsError("--prompt needs a text network, such as text:open_clip:ViT-B-32/openai.")
    merged["networks"] = names
    merged["combine"] = [re.sub(r"@[^+]*", "", own) for own in combine]
    return split_options(merged, str(study or "options"))


@contextmanager
def _configured(
    study: Location | None, options: dict[str, Any], run_modules: bool
) -> Iterator[tuple[Study, Settings]]:
    """Data in memory become files, and so pass the same readers and checks."""
    from objdims.inputs.frames import written_out
    from objdims.runner import memory
    from objdims.runner.run import check_study

    with memory.scratch_folder() as folder:
        keys = _merged(study, written_out(options, folder))
        specs, modules = memory.split_networks(keys.get("networks"))
        configured = _parsed(memory.with_stand_ins(keys, specs, modules), study)
        if modules and run_modules:
            check_study(*configured)
            keys = memory.with_features(keys | {"networks": specs}, configured[0], modules, folder)
            configured = _parsed(keys, study)
        yield configured


def check(study: Location | None = None, **options: Any) -> list[str]:
    """Raise one error that names every problem of the inputs, or return a summary and any notes."""
    from objdims.runner.run import check_study

    with _configured(study, options, run_modules=False) as configured:
        return check_study(*configured).account()


def run(
    study: Location | None = None, *, out: Location, track: bool = True, **options: Any
) -> Results:
    """Run a study, write its results and report to `out`, and log them to MLflow.

    If some networks fail, the others' results are written and logged before the error is raised.
    """
    from objdims.runner.parallel import raise_failures
    from objdims.runner.run import run_study
    from objdims.tracking import log, store

    with _configured(study, options, run_modules=True) as configured:
        results = run_study(*configured, Path(out))
    if track:
        log.track(store.Store.here(), [results])
    raise_failures(results.provenance["failed"])
    return results


def extract(
    images: Location, networks: str | Sequence[str], *, out: Location, **options: Any
) -> dict[str, Path]:
    """Write feature folders, and return each network's."""
    from objdims.io.manifest import MANIFEST
    from objdims.io.output_files import require_not_input
    from objdims.runner.standalone import extract_to

    study, settings = configure(images=images, networks=networks, **options)
    defined = {name: study.network(name) for name in study.networks}
    if texts := [name for name, own in defined.items() if own.is_text]:
        raise ObjdimsError(
            f"{texts[0]} reads the objects' names, and not images. `objdims run` writes its "
            "features, to the folder features."
        )
    require_not_input([Path(out, MANIFEST), *Path(out).glob(f"*/{MANIFEST}")], [Path(images)])
    return extract_to(Path(images), defined, settings, Path(out))


def explain(
    run: Location,
    images: Location,
    *,
    out: Location,
    dimension: str | None = None,
    target: str | None = None,
    network: str | None = None,
    checkpoint: Location | None = None,
    device: str = "auto",
) -> dict[str, Path]:
    """Map what raises and lowers one dimension or target in each image. Returns the .npy files."""
    from objdims.runner import explain as stage

    if (dimension is None) == (target is None):
        raise ObjdimsError("Name what to explain: either --dimension or --target.")
    find, name = (stage.of_target, target) if dimension is None else (stage.of_dimension, dimension)
    with _new_images(images, network, None, None, device, "auto") as new:
        linear = find(Path(run), str(name), network, new)
    weights = Path(checkpoint) if checkpoint else None
    return stage.explain(linear, Path(images), Path(out), weights, device)


def rdm(*, out: Location | None = None, overwrite: bool = False, **options: Any) -> pd.DataFrame:
    """RDMs of responses: a row for each region, subject and time, and a column for each pair."""
    from objdims.inputs.frames import written_out
    from objdims.runner.memory import scratch_folder
    from objdims.runner.rdms import make_rdms

    with scratch_folder() as folder:
        keys = Recorded.parse(_merged(None, written_out(options, folder)), "options")
        return make_rdms(keys, Path(out) if out else None, overwrite)


@contextmanager
def _new_images(
    images: Any, network: str | None, objects: Any, modules: Any, device: str, precision: str
) -> "Iterator[NewImages]":
    from objdims.inputs.frames import written_out
    from objdims.runner.memory import scratch_folder, split_networks
    from objdims.runner.new_images import NewImages

    settings = Settings.parse({"device": device, "precision": precision}, "options")
    with scratch_folder() as folder:
        sheet = written_out({"objects": objects}, folder)["objects"]
        if not isinstance(images, str | Path):
            tables = images if isinstance(images, Mapping) else {network or "features": images}
            written = written_out({"features": tables}, folder)["features"]
            images = written[0] if len(written) == 1 else written[0].parent
        own = {name.partition("@")[0]: pair for name, pair in split_networks(modules)[1].items()}
        yield NewImages(Path(images), sheet and Path(sheet), own, settings, folder)


def predict(
    run: Location,
    images: Any,
    *,
    out: Location | None = None,
    network: str | None = None,
    region: str | None = None,
    checkpoint: Location | None = None,
    objects: Any = None,
    modules: Any = None,
    device: str = "auto",
    precision: str = "auto",
) -> pd.DataFrame:
    """Score images or their features with a run's best network or with one read-out file.

    With `region`, or if the run has no ratings, the scores are the responses of its targets.
    """
    from objdims.runner import predict as stage
    from objdims.runner import predict_responses as encoders

    weights = Path(checkpoint) if checkpoint else None
    with _new_images(images, network, objects, modules, device, precision) as new:
        if out:
            stage.require_writable(Path(out), new)
        if region or encoders.are_all_of(Path(run)):
            table = encoders.predict(Path(run), new, network, region, weights)
        else:
            table = stage.predict(Path(run), new, network, weights)
    if out:
        stage.write_predictions(Path(out), table)
    return table


def select(
    run: Location,
    images: Any,
    *,
    vary: str,
    n: int,
    match: str | Sequence[str] = (),
    out: Location | None = None,
    tolerance: float = 0.1,
    separation: float = 1.0,
    per_object: int | None = None,
    network: str | None = None,
    checkpoint: Location | None = None,
    objects: Any = None,
    modules: Any = None,
    device: str = "auto",
    precision: str = "auto",
) -> pd.DataFrame:
    """Pick two sets of `n` images, far apart on one predicted dimension and matched on others."""
    from objdims.config.selection import Wanted
    from objdims.runner import select as stage

    limits = {"tolerance": tolerance, "separation": separation, "per_object": per_object}
    wanted = Wanted.parse({"vary": vary, "match": match, "n": n} | limits, "options")
    weights = Path(checkpoint) if checkpoint else None
    with _new_images(images, network, objects, modules, device, precision) as new:
        if out:
            stage.require_writable(Path(out), new)
        return stage.select(Path(run), new, wanted, network, weights, Path(out) if out else None)


def redraw(
    run: Location,
    *,
    out: Location | None = None,
    format: str = "pdf",
    networks: str | Sequence[str] = (),
    objects: Any = None,
    labels: Mapping[str, str] | None = None,
    descriptions: Mapping[str, str] | None = None,
) -> Path:
    """Draw a run's figures and report again from its tables, as `objdims report` does."""
    from objdims.inputs.frames import written_out
    from objdims.runner import redraw as stage
    from objdims.runner.memory import scratch_folder

    if format.lower() not in ("pdf", "svg"):
        raise ObjdimsError(f"format is pdf or svg, and not '{format}'. A PNG comes with either.")
    with scratch_folder() as folder:
        sheet = written_out({"objects": objects}, folder)["objects"]
        words = {"labels": labels or {}, "descriptions": descriptions or {}}
        material = stage.chosen(results := load_results(run), _as_tuple(networks), sheet, words)
        output_directory = Path(out) if out else None
        with_svg = format.lower() == "svg"
        return stage.redraw(results, material, output_directory, with_svg, sheet and Path(sheet))


def compare(*runs: Location, out: Location) -> Path:
    """Set finished studies or DVC experiments side by side. Returns the page."""
    from objdims.runner import compare as stage

    return stage.compare([str(own) for own in runs], Path(out))
