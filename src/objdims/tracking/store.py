"""Where runs are kept: one SQLite store, unless MLFLOW_TRACKING_URI names another."""

import gzip
import os
import sqlite3
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from objdims.io.files import content_key, project_root, replacing

if TYPE_CHECKING:
    from mlflow import MlflowClient

VIEW = "compare"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"  # Every experiment that we log to has it.
VIEW_STATE = '{"runsHiddenMode": "SHOW_ALL", "runListHidden": false}'
KEY_TAG = "objdims.key"
_ARTIFACTS = "mlartifacts"
_OUR_EXPERIMENTS = """SELECT experiment_id, artifact_location FROM experiments
    JOIN experiment_tags USING (experiment_id) WHERE key = ?"""
_REPOINT = "UPDATE {0} SET {1} = replace({1}, ?, ?) WHERE experiment_id = ?"


@dataclass(frozen=True)
class Store:
    root: Path
    chosen_uri: str | None

    @classmethod
    def here(cls) -> "Store":
        root = (project_root() or Path.cwd()).resolve()
        return cls(root, os.environ.get("MLFLOW_TRACKING_URI") or None)

    @property
    def database(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def uri(self) -> str:
        return self.chosen_uri or _sqlite_uri(self.database)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http", "databricks"))

    @property
    def pending(self) -> Path:
        return self.root / ".objdims" / "pending"

    def artifact_location(self, experiment: str) -> str | None:
        """A server has its own. MLflow's default would be lost with a temporary checkout."""
        return None if self.is_server else (self.root / _ARTIFACTS / experiment).as_uri()

    def lock(self) -> FileLock:
        self.pending.mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / ".objdims" / "mlflow.lock")

    def client(self) -> "MlflowClient":
        """Call this while holding the lock."""
        from mlflow import MlflowClient

        if not self.chosen_uri:
            self.connect().close()
        return MlflowClient(self.uri)

    def connect(self) -> sqlite3.Connection:
        """To our own store, which is made if need be. Call this while holding the lock."""
        if not self.database.exists():
            with replacing(self.database) as partial:  # Half a store cannot be opened.
                _create(partial)
        with sqlite3.connect(self.database, timeout=60) as database:
            # Artifact addresses are absolute, so they go stale when the project folder moves.
            for identifier, old in database.execute(_OUR_EXPERIMENTS, (VIEW_TAG,)).fetchall():
                if (new := self._moved_to(old)) != old:
                    for column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                        database.execute(_REPOINT.format(*column), (old, new, identifier))
        return database

    def _moved_to(self, location: str) -> str:
        """An experiment that we log to may have been made by its user, with a folder elsewhere."""
        old = local_path(location)
        new = self.root / _ARTIFACTS / old.name
        moved = location.startswith("file:") and old.parent.name == _ARTIFACTS
        return new.as_uri() if moved and (new.is_dir() or not old.is_dir()) else location


def template() -> Path:
    """What `mlflow db upgrade` makes of an empty file, named after the migrations that it runs."""
    folder = Path(str(distribution("mlflow").locate_file("mlflow/store/db_migrations/versions")))
    key = content_key(sorted(path.name for path in folder.glob("*.py")))
    return Path(__file__).with_name(f"empty-{key[:12]}.db.gz")


def _create(database: Path) -> None:
    if (empty := template()).exists():  # The migrations take seconds.
        database.write_bytes(gzip.decompress(empty.read_bytes()))
    else:
        upgrade = [sys.executable, "-Pm", "mlflow", "db", "upgrade", _sqlite_uri(database)]
        subprocess.run(upgrade, check=True)


def local_path(uri: str) -> Path:
    return Path(url2pathname(urlsplit(uri).path))


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{path.as_posix().replace('%', '%25').replace('?', '%3F')}"
