"""Parallel execution in worker processes, and the number of CPUs that a run may use."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from itertools import starmap
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from objdims.core.errors import ObjdimsError

CAN_FORK = sys.platform == "linux"  # A forked process starts at once, with all imports done.
# joblib registers "loky", which unlike "spawn" needs no `__main__` guard in the user's script.
START_METHOD = "fork" if CAN_FORK else "loky"
_SLURM_VARIABLES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")
_PARENT_POLL_SECONDS = 0.2


def count_usable_cpus() -> int:
    """Return the CPU count that the affinity mask, cgroup quota and SLURM allocation allow."""
    limits = [joblib.cpu_count()]  # It applies the affinity mask and the cgroup quota.
    for name in _SLURM_VARIABLES:
        value = os.environ.get(name, "").strip()
        if value.isdecimal() and int(value) > 0:
            limits.append(int(value))
    return min(limits)


def limit_blas_threads(max_thread_count: int) -> AbstractContextManager[Any]:
    """Lower the BLAS libraries' thread counts to `max_thread_count`, and leave lower ones."""
    controller = ThreadpoolController().select(user_api="blas")
    thread_counts = [library["num_threads"] for library in controller.info()]
    return controller.limit(limits=min([max_thread_count, *thread_counts]))


def _exit_with_parent(parent_pid: int) -> None:
    """Start a thread that ends this worker once the process `parent_pid` has ended.

    An orphaned worker would wait for tasks indefinitely, and hold the file locks it inherited.
    """

    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()


def side_by_side(work: Callable[..., Any], each: Sequence[Sequence[Any]], most: int) -> list[Any]:
    """Call `work` with each argument list in `each`, in at most `most` processes."""
    cpu_count = count_usable_cpus()
    worker_count = min(most, len(each), cpu_count)
    if worker_count < 2 or multiprocessing.current_process().daemon:
        return list(starmap(work, each))
    executor = ProcessPoolExecutor(
        worker_count,
        multiprocessing.get_context(START_METHOD),
        initializer=partial(_exit_with_parent, os.getpid()) if CAN_FORK else None,
    )
    try:
        with limit_blas_threads(cpu_count // worker_count), executor:
            return list(executor.map(work, *zip(*each, strict=True)))
    except BrokenProcessPool:
        raise ObjdimsError(
            f"One of {worker_count} worker processes was killed, most likely for lack of memory. "
            "Run again with more memory, or in one process with LOKY_MAX_CPU_COUNT=1. Finished "
            "work is cached."
        ) from None
