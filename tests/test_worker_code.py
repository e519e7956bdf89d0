"""Dask workers that run other code than the client are refused. The cluster is on loopback."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from distributed import Client

from objdims import ObjdimsError
from objdims.runner.parallel import run_tasks
from objdims.runner.worker_code import describe_code, require_same_code
from support import BIN, ROOT, background, free_port, wait_until

LOOPBACK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
TASKS = {"cube": (2, 3)}


@pytest.fixture
def client():
    port = free_port()
    with (
        background(BIN / "dask", "scheduler", "--port", port, *LOOPBACK_OPTIONS, port=port),
        Client(f"tcp://127.0.0.1:{port}", set_as_default=False) as connected_client,
    ):
        yield connected_client


@pytest.fixture
def worker_package():
    """Return a copy of the package, which `start_worker` imports."""
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "src/objdims", Path("copy/objdims").absolute(), ignore=ignored)


@contextmanager
def start_worker(client, package):
    command = (BIN / "dask", "worker", client.scheduler.address, "--nthreads", 1, "--no-nanny")
    with background(*command, *LOOPBACK_OPTIONS, PYTHONPATH=str(package.parent)):
        yield


def edit_package(package):
    with (package / "stats/scoring.py").open("a") as file:
        file.write("EDITED = True\n")


def make_old_release(package):
    """Remove the check, as in the releases that had none."""
    (package / "runner/worker_code.py").unlink()
    path = package / "runner/parallel.py"
    path.write_text(path.read_text().replace("run_on_worker", "_on_worker"))


def test_a_copy_of_the_code_is_accepted_until_it_is_edited(client, worker_package):
    with start_worker(client, worker_package):
        client.wait_for_workers(1)
        assert run_tasks(pow, TASKS, client.scheduler.address) == ({"cube": 8}, {})
        edit_package(worker_package)
        with pytest.raises(ObjdimsError, match="has changed since this process imported it"):
            run_tasks(pow, TASKS, client.scheduler.address)


@pytest.mark.parametrize(
    ("change_package", "message"),
    [(edit_package, "objdims source hash is"), (make_old_release, "it lacks objdims")],
)
def test_a_worker_with_other_code_is_refused(client, worker_package, change_package, message):
    change_package(worker_package)
    address = client.scheduler.address
    pattern = rf"The Dask worker tcp://127\.0\.0\.1:\d+ runs other code: {message}"
    # Shutting the executor down does not wait, since a failure could leave its task blocked.
    executor = ThreadPoolExecutor(1)
    started_before_worker = executor.submit(run_tasks, pow, TASKS, address)
    executor.shutdown(wait=False)
    wait_until(lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    with start_worker(client, worker_package):
        with pytest.raises(ObjdimsError, match=pattern):
            started_before_worker.result(60)
        with pytest.raises(ObjdimsError, match=pattern):
            run_tasks(pow, TASKS, address)


def test_another_library_version_is_named():
    client_code = describe_code()
    with pytest.raises(ObjdimsError, match=f"numpy is 1.0 there and {client_code['numpy']} in"):
        require_same_code("worker", client_code | {"numpy": "1.0"}, client_code)
