"""Running tasks here or on a Dask cluster, so that one failure does not stop the others."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from objdims.core.errors import ObjdimsError
from objdims.runner.job import Failures

_log = logging.getLogger(__name__)
_one_task_at_a_time, _thread = threading.Lock(), threading.local()


def describe(error: BaseException) -> str:
    if isinstance(error, ObjdimsError):
        return str(error)
    _log.debug("A task failed", exc_info=error)
    return f"{type(error).__name__}: {error}"


def run_on_worker(client_code: dict[str, str], payload: bytes) -> Any:
    """Run the pickled task, unless this worker's code differs, as it may if it joined late."""
    import cloudpickle
    from distributed import get_worker

    from objdims.runner.worker_code import describe_code, require_same_code

    require_same_code(get_worker().address, describe_code(), client_code)
    task, arguments = cloudpickle.loads(payload)
    # Each task uses all of a worker's cores or its GPU, however many threads the worker was given.
    with _one_task_at_a_time:
        _thread.runs_task = True
        try:
            return task(*arguments)
        finally:
            _thread.runs_task = False


@contextmanager
def _client(scheduler: str) -> Iterator[Any]:
    """A task that hands work on gives up its place while it waits."""
    if not getattr(_thread, "runs_task", False):
        with _connected(scheduler) as client:
            yield client
        return
    from distributed import worker_client

    _one_task_at_a_time.release()
    try:
        with worker_client() as client:
            yield client
    finally:
        _one_task_at_a_time.acquire()


def _connected(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ObjdimsError("A scheduler needs Dask. Install objdims' [dask] extra.") from None
    try:
        return Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ObjdimsError(f"No Dask scheduler answers at {scheduler}: {error}") from None


def count_workers(scheduler: str | None) -> int:
    if not scheduler:
        return 1
    with _client(scheduler) as client:
        return max(1, len(client.nthreads()))


@contextmanager
def submitted(
    task: Callable[..., Any], each: Iterable[Sequence[Any]], scheduler: str
) -> Iterator[list[Any]]:
    """Yield a future for each argument list, and raise if a worker runs other code."""
    from objdims.runner.worker_code import check_workers, describe_code

    def call_on_worker(client_code: dict[str, str], payload: bytes) -> Any:
        # A local function is sent by value. With the task packed as bytes, a worker that lacks
        # this release can still receive it, and returns an error where it would otherwise exit.
        from objdims.runner.parallel import run_on_worker

        return run_on_worker(client_code, payload)

    with _client(scheduler) as client:
        import cloudpickle

        check_workers(client)
        if not client.nthreads():
            _log.info("Waiting for a worker to join %s", scheduler)
        client_code = describe_code()
        futures = []
        for arguments in each:
            key = f"{task.__name__}-{uuid.uuid4()}"  # Dask's dashboard shows the name.
            payload = cloudpickle.dumps((task, arguments))
            futures.append(client.submit(call_on_worker, client_code, payload, key=key))
        try:
            yield futures
        finally:
            # A worker that joined later with other code fails its tasks, whatever the network.
            if any(future.status == "error" for future in futures):
                check_workers(client)


def run_tasks[Result, Key](
    task: Callable[..., Result], arguments: Mapping[Key, Sequence[Any]], scheduler: str | None
) -> tuple[dict[Key, Result], dict[Key, str]]:
    """The results and the failures, in the order given. Dask reruns a dead worker's tasks."""

    def gather(fetch: Callable[[Key], Result]) -> tuple[dict[Key, Result], dict[Key, str]]:
        results, failures = {}, {}
        for key in arguments:
            try:
                results[key] = fetch(key)
            except OSError:
                raise  # A full disk is no fault of one network.
            except Exception as error:
                failures[key] = describe(error)
        return results, failures

    if not scheduler:
        return gather(lambda key: task(*arguments[key]))
    with submitted(task, arguments.values(), scheduler) as every:
        futures = dict(zip(arguments, every, strict=True))
        return gather(lambda key: futures[key].result())


def raise_failures(failures: Failures) -> None:
    if lines := [f"Network {name} failed: {why}" for name, why in failures.items()]:
        raise ObjdimsError("\n".join(lines))
