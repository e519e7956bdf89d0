"""Runs written straight into our own store, in less time than MLflow takes to import."""

import json
import sqlite3
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from math import isfinite
from pathlib import Path

from objdims.core.names import slug
from objdims.tracking.looks import looks
from objdims.tracking.records import RunRecord
from objdims.tracking.store import KEY_TAG, VIEW_STATE, VIEW_TAG, Store, local_path

_SCHEMA = "a8f7c2d654e9"  # The rows below follow its columns. A test compares them with MLflow's.
_EXPERIMENT = """SELECT experiment_id, artifact_location, lifecycle_stage FROM experiments
    WHERE name = ? AND workspace = 'default'"""
_STATUS = """SELECT status FROM runs JOIN tags USING (run_uuid)
    WHERE experiment_id = ? AND key = ? AND value = ? AND lifecycle_stage = 'active'"""
_EARLIER = """SELECT name, json_group_object(key, value) FROM runs JOIN params USING (run_uuid)
    WHERE experiment_id = ? AND lifecycle_stage = 'active' GROUP BY run_uuid ORDER BY start_time"""
_FINISH = "UPDATE runs SET status = 'FINISHED', end_time = ? WHERE run_uuid = ?"


def _insert(database: sqlite3.Connection, table: str, *rows: tuple[object, ...]) -> None:
    if rows:
        marks = ",".join("?" * len(rows[0]))
        database.executemany(f"INSERT INTO {table} VALUES ({marks}) ON CONFLICT DO NOTHING", rows)


def _earlier(database: sqlite3.Connection, experiment: int) -> list[tuple[str, dict[str, str]]]:
    return [(name, json.loads(own)) for name, own in database.execute(_EARLIER, (experiment,))]


def log_run(
    store: Store, study: str, record: RunRecord, tags: dict[str, str], fill: Callable[[Path], None]
) -> bool:
    """`fill` writes the artifacts to a folder. False leaves a rare case to MLflow's client."""
    # MLflow encodes NaN and infinity, and cannot open a store whose Default it did not make.
    if store.chosen_uri or study == "Default" or not isfinite(sum(m[1] for m in record.metrics)):
        return False
    run, now = uuid.uuid4().hex, time.time_ns() // 10**6
    with closing(store.connect()) as database, database:
        if database.execute("SELECT * FROM alembic_version").fetchall() != [(_SCHEMA,)]:
            return False
        database.execute("PRAGMA cache_size = -100000")  # Kilobytes. Or pages are written twice.
        place = store.artifact_location(slug(study))
        _insert(database, "experiments", (None, study, place, "active", now, now, "default"))
        experiment, place, stage = database.execute(_EXPERIMENT, (study,)).fetchone()
        same = database.execute(_STATUS, (experiment, KEY_TAG, record.key)).fetchall()
        if same or stage != "active" or not place.startswith("file:///"):
            return same == [("FINISHED",)] and stage == "active"
        place = f"{place.rstrip('/')}/{run}/artifacts"
        tags = tags | looks(record.name, record.params, _earlier(database, experiment))
        name = tags["mlflow.runName"]
        about = (run, name, "UNKNOWN", "", "", "unknown", "RUNNING", now, None, "", "active")
        _insert(database, "runs", (*about, place, experiment, None))
        _insert(database, "experiment_tags", (VIEW_TAG, VIEW_STATE, experiment))
        for table, pairs in {"tags": tags, "params": record.params}.items():
            _insert(database, table, *((key, value, run) for key, value in pairs.items()))
        # Of a key's rows in latest_metrics, only the first is kept.
        points = sorted(((key, at, value) for key, value, at in record.metrics), reverse=True)
        _insert(database, "metrics", *((key, v, now, run, at, 0) for key, at, v in points))
        _insert(database, "latest_metrics", *((key, v, now, at, 0, run) for key, at, v in points))
        database.commit()  # After a kill from here on, the client completes this run.
        fill(local_path(place))
        database.execute(_FINISH, (time.time_ns() // 10**6, run))
    return True
