"""Which MLflow experiment a study's results belong to, and which of them it already holds."""

import json
from collections.abc import Sequence
from pathlib import Path

from objdims.core.version import __version__
from objdims.io.files import content_key, read_record
from objdims.io.results import SUMMARY, Results
from objdims.tracking.records import OLD_HEADLINE, RunRecord
from objdims.tracking.store import Store

SOURCES = ".objdims-sources.json"  # `objdims run` writes it beside the results.
EXPERIMENT_KEY = "experiment"
_MAX_RUN_COUNT = 50_000  # The most that MLflow returns for one search.


def make_experiment_name(store: Store, data_paths: Sequence[Path], labels: object) -> str:
    """Return the name for an unnamed study: its first data file's name and a hash of all paths.

    `labels` is hashed too. It distinguishes studies whose data are in memory and have no path.
    """
    identifiers = []
    for path in data_paths:
        # Relative paths survive a move of the project, but repeat in a store that others share.
        if not store.chosen_uri and path.is_relative_to(store.root):
            path = path.relative_to(store.root)
        identifiers.append(path.as_posix())
    # Among files of the first one's type, the order in which they are listed does not count.
    file_name = min(path.name for path in data_paths if path.suffix == data_paths[0].suffix)
    prefix = file_name.partition(".")[0] or "study"
    return f"{prefix}-{content_key(sorted(identifiers), labels)[:6]}"


def read_experiment_name(directory: Path) -> str | None:
    """Return the experiment that `objdims run` chose for the unnamed study in `directory`."""
    if not (directory / SOURCES).is_file():
        return None
    return read_record(directory / SOURCES, "sources").get(EXPERIMENT_KEY)


def get_experiment_name(results: Results) -> str:
    return read_experiment_name(results.folder) or results.provenance["study"]["name"]


def drop_logged_records(
    store: Store, results: Results, records: list[RunRecord]
) -> list[RunRecord]:
    """Return `records` without those that another release has already logged from `results`.

    A record's key hashes its metrics, whose names and number change between releases. So these
    runs are recognised by their parameters and by the headline scores in summary.json.
    """
    if results.provenance["objdims"] == __version__:
        return records
    client = store.client()
    experiment = client.get_experiment_by_name(get_experiment_name(results))
    if experiment is None or experiment.lifecycle_stage == "deleted":
        return records
    condition = f"params.objdims = '{results.provenance['objdims']}' and status = 'FINISHED'"
    runs = client.search_runs([experiment.experiment_id], condition, max_results=_MAX_RUN_COUNT)
    summary = json.loads(results.verified(SUMMARY).read_bytes())

    def is_logged_as(record: RunRecord, params: dict[str, str], metrics: dict[str, float]) -> bool:
        scores = summary.get(record.network, {}).items()
        return record.params.items() <= params.items() and all(
            metrics.get(OLD_HEADLINE + name, metrics.get(name)) == value for name, value in scores
        )

    return [
        record
        for record in records
        if not any(is_logged_as(record, run.data.params, run.data.metrics) for run in runs)
    ]
