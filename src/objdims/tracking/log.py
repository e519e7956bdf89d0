"""Logging results once, whatever interrupts it.

Results are first copied to a pending folder, and leave it only when all their runs are finished.
"""

import logging
import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from urllib.parse import quote

from objdims.core.names import slug
from objdims.io.files import content_key, read_record, remove, replacing, write_record, write_text
from objdims.io.results import FIGURE_INDEX, PROVENANCE, REPORT, Results, load_results
from objdims.tracking.direct import log_run
from objdims.tracking.experiments import SOURCES, drop_logged_records, get_experiment_name
from objdims.tracking.looks import looks
from objdims.tracking.model import save_model
from objdims.tracking.records import RunRecord, run_records
from objdims.tracking.store import KEY_TAG, VIEW_STATE, VIEW_TAG, Store


def _revision(folder: Path) -> dict[str, str]:
    def git(*arguments: str) -> str:
        command = ["git", *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        return done.stdout.strip() if done.returncode == 0 else ""

    tags = {"dvc.experiment": os.environ.get("DVC_EXP_NAME", "")}
    if shutil.which("git") and (commit := git("rev-parse", "HEAD")):
        tags["mlflow.source.git.commit"] = os.environ.get("DVC_EXP_BASELINE_REV", commit)
        changes = git("status", "--porcelain", "--untracked-files=no")
        tags["git.uncommitted_changes"] = str(bool(changes))
    return {name: value for name, value in tags.items() if value}


def _figures(folder: Path, network: str | None = None) -> list[str]:
    """All of them, or those that the report links to and any others of one network."""
    index = read_record(folder / FIGURE_INDEX, "figures")["figures"]
    names = [e["name"] for e in index if network in (None, e["network"]) or e.get("shown", True)]
    on_request = [file for name in names if (folder / (file := f"{name}.svg")).exists()]
    return [f"{name}.{kind}" for name in names for kind in ("png", "pdf")] + on_request


def _set_aside(results: Results, folder: Path) -> None:
    files = {name: results.verified(name) for name in results.provenance["files"]}
    files[PROVENANCE] = results.folder / PROVENANCE
    if (results.folder / SOURCES).is_file():
        files[SOURCES] = results.folder / SOURCES
    figures = (FIGURE_INDEX, *_figures(results.figures))
    files |= {f"figures/{name}": results.figures / name for name in figures}
    with replacing(folder) as copy:
        for name, source in files.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy / name)
        moved = f'href="{quote(results.provenance["figures"])}/', 'href="figures/'
        write_text(copy / REPORT, results.report.read_text("utf-8").replace(*moved))
        write_record(copy / "tags.json", "tags", _revision(Path.cwd()))


def track(store: Store, studies: list[Results]) -> bool:
    """Log these results and any that are pending. False if some have to stay pending."""
    with store.lock():
        for results in studies:
            if not (folder := store.pending / content_key(results.provenance)[:24]).exists():
                _set_aside(results, folder)
        all_logged = True
        for folder in sorted(store.pending.iterdir(), key=lambda path: path.stat().st_mtime):
            try:
                if (folder / "tags.json").exists() and not folder.name.startswith("."):
                    _log_results(store, load_results(folder))
            except Exception as error:  # From MLflow, SQLAlchemy, requests or an artifact store.
                all_logged = False
                logging.getLogger(__name__).warning(
                    "MLflow did not take the results (%s). They are kept, and `objdims track` logs "
                    "them later.",
                    str(error).partition("\n")[0][:200],
                )
            else:
                # Renamed first, so that a half-deleted folder is never taken for results.
                remove(folder.replace(folder.with_name(f".{folder.name}")))
    return all_logged


def _log_results(store: Store, results: Results) -> None:
    study = results.provenance["study"]
    own = read_record(results.folder / "tags.json", "tags") | {"synthetic": str(study["synthetic"])}
    experiment_name = get_experiment_name(results)
    for record in drop_logged_records(store, results, run_records(results)):
        tags = own | {KEY_TAG: record.key}
        if not log_run(store, experiment_name, record, tags, partial(_artifacts, results, record)):
            _log_by_client(store, results, record, tags)


def _log_by_client(store: Store, results: Results, record: RunRecord, tags: dict[str, str]) -> None:
    from mlflow.entities import Metric, Param

    client, study = store.client(), get_experiment_name(results)
    if (found := client.get_experiment_by_name(study)) is None:
        experiment = client.create_experiment(study, store.artifact_location(slug(study)))
    else:
        experiment = found.experiment_id
        if found.lifecycle_stage == "deleted":  # It keeps its name until it is restored.
            client.restore_experiment(experiment)
    if not (found and VIEW_TAG in found.tags):
        client.set_experiment_tag(experiment, VIEW_TAG, VIEW_STATE)
    same = client.search_runs([experiment], f"tags.`{KEY_TAG}` = '{record.key}'")
    if same and same[0].info.status == "FINISHED":
        return
    if not same:
        runs = client.search_runs([experiment], order_by=["start_time"])
        tags |= looks(record.name, record.params, [(r.info.run_name, r.data.params) for r in runs])
    run = (same[0] if same else client.create_run(experiment, tags=tags)).info
    # With one timestamp, metrics that a killed attempt already sent are not stored twice.
    metrics = [Metric(key, value, run.start_time, step) for key, value, step in record.metrics]
    client.log_batch(run.run_id, metrics, [Param(*pair) for pair in record.params.items()])
    with tempfile.TemporaryDirectory() as temporary:
        _artifacts(results, record, folder := Path(temporary, "artifacts"))
        client.log_artifacts(run.run_id, str(folder))
    client.set_terminated(run.run_id)


def _artifacts(results: Results, record: RunRecord, folder: Path) -> None:
    readouts, network = results.provenance["readouts"], record.network
    encoders = results.provenance.get("encoders", {}).items()
    others = {*readouts.values(), *(file for name, file in encoders if name != network)}
    names = [name for name in results.provenance["files"] if name not in others]
    names += [f"figures/{name}" for name in _figures(results.folder / "figures", network)]
    with replacing(folder) as copy:
        for name in (PROVENANCE, REPORT, *names):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(results.folder / name, copy / name)
        if network in readouts:
            save_model(results.folder / readouts[network], copy / "readout")
