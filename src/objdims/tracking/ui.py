"""MLflow's UI, opened on the table and the charts that compare networks."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import requests

from objdims.core.errors import ObjdimsError
from objdims.tracking.records import OLD_HEADLINE
from objdims.tracking.store import KEY_TAG, VIEW, VIEW_TAG, Store
from objdims.tracking.view import view_of

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

HOST = "127.0.0.1"


def _migrated(client: "MlflowClient", run: "Run") -> list[str]:
    """Its metrics' keys. Runs from before 0.7.0 get their headline scores under today's as well."""
    from mlflow.entities import Metric

    own = run.data.metrics
    plain = {key.removeprefix(OLD_HEADLINE): value for key, value in own.items()}
    if new := [Metric(key, plain[key], run.info.start_time, 0) for key in plain.keys() - own]:
        client.log_batch(run.info.run_id, new)
    return list(plain)


def _fit_view(client: "MlflowClient", experiment: str) -> None:
    runs = client.search_runs([experiment], f"tags.`{KEY_TAG}` != ''")
    metrics = dict.fromkeys(key for run in runs for key in _migrated(client, run))
    view = view_of([run.data.params for run in runs], metrics)
    client.set_experiment_tag(experiment, VIEW_TAG, json.dumps(view))


def comparison_links(store: Store, port: int) -> dict[str, dict[str, str]]:
    """By study, to its charts and its table. Their view is first fitted to the runs it has."""
    from mlflow.exceptions import MlflowException

    address, links = store.uri.rstrip("/") if store.is_server else f"http://{HOST}:{port}", {}
    with store.lock():
        client = store.client()
        ours = [own for own in client.search_experiments() if VIEW_TAG in own.tags]
        for experiment in sorted(ours, key=lambda own: own.creation_time or 0):
            identifier = experiment.experiment_id
            with suppress(MlflowException):  # Who may only read a server gets the view it has.
                _fit_view(client, identifier)
            link = f"{address}/#/experiments/{identifier}/runs?workflowType=machine_learning"
            link += f"&viewStateShareKey={VIEW}&compareRunsMode="
            links[experiment.name] = {"charts": f"{link}CHART", "table": f"{link}TABLE"}
    return links


def require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise ObjdimsError(f"Port {port} is in use. Choose another with --port.") from None


def _answers(port: int) -> bool:
    with suppress(requests.RequestException), requests.Session() as session:
        session.trust_env = False  # No proxy stands between us and our own server.
        return session.get(f"http://{HOST}:{port}/health", timeout=5).ok
    return False


@contextmanager
def serving(store: Store, port: int) -> Iterator["subprocess.Popen[bytes]"]:
    """The server starts at once, and its workers end with it when the block is left."""
    with store.lock():  # Two processes cannot make one store at the same time.
        if store.chosen_uri:
            store.client()
        else:
            store.connect().close()
    # Jobs would be a dozen idle processes.
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONWARNINGS": "ignore"}
    options = f"--host {HOST} --port {port} --workers 1 --no-serve-artifacts".split()
    options += ["--uvicorn-opts", "--log-level warning"]  # Or each request would bury the links.
    command = [sys.executable, "-Pm", "mlflow", "server", "--backend-store-uri", store.uri]
    server = subprocess.Popen(command + options, env=quiet | dict(os.environ))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        yield server
    finally:
        server.terminate()
        server.wait()


def wait_for(server: "subprocess.Popen[bytes]", port: int) -> None:
    while not _answers(port):
        if server.poll() is not None:
            raise ObjdimsError("MLflow's server stopped before it answered. Its reason is above.")
        time.sleep(0.1)
