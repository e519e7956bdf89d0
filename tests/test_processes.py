"""The CPU count follows the allocation, and no killed process leaves another waiting."""

import os
import signal
import sys
from pathlib import Path

import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from objdims import ObjdimsError
from objdims.core import processes
from support import background, wait_until

START_METHODS = sorted({processes.START_METHOD, "loky"})
SLEEPING_WORKERS_SCRIPT = """
import time
from objdims.core import processes
processes.count_usable_cpus = lambda: 2
processes.side_by_side(time.sleep, [(600,), (600,)], 2)
"""


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "16"}, 4),
        ({"SLURM_CPUS_ON_NODE": "16"}, 16),
        ({"SLURM_CPUS_PER_TASK": "128"}, 64),
        ({"SLURM_CPUS_PER_TASK": "", "SLURM_CPUS_ON_NODE": "0"}, 64),
    ],
)
def test_cpu_count_follows_slurm(monkeypatch, variables, expected):
    monkeypatch.setattr(processes.joblib, "cpu_count", lambda: 64)
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert processes.count_usable_cpus() == expected


def test_cpu_count_follows_the_affinity_mask(monkeypatch):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0}, raising=False)
    assert processes.count_usable_cpus() == 1


@pytest.mark.parametrize(("before", "limit"), [(2, 1), (1, 2)])
def test_blas_threads_are_lowered_and_never_raised(before, limit):
    with threadpool_limits(before, "blas"), processes.limit_blas_threads(limit):
        libraries = [library for library in threadpool_info() if library["user_api"] == "blas"]
    assert {library["num_threads"] for library in libraries} == {1}


@pytest.mark.parametrize("start_method", START_METHODS)
def test_a_killed_worker_raises_an_error(monkeypatch, start_method):
    monkeypatch.setattr(processes, "count_usable_cpus", lambda: 2)
    monkeypatch.setattr(processes, "START_METHOD", start_method)
    assert processes.side_by_side(pow, [(2, 3), (3, 2), (4, 2)], 2) == [8, 9, 16]
    with pytest.raises(ObjdimsError, match="One of 2 worker processes was killed"):
        processes.side_by_side(signal.raise_signal, [(signal.SIGKILL,)] * 2, 2)


@pytest.mark.skipif(not processes.CAN_FORK, reason="only forked workers inherit file locks")
def test_workers_exit_when_their_parent_is_killed():
    Path("script.py").write_text(SLEEPING_WORKERS_SCRIPT)
    with background(sys.executable, "script.py") as process:
        parent = psutil.Process(process.pid)
        wait_until(lambda: len(parent.children()) == 2)
        workers = parent.children()
        parent.kill()

        def has_exited(worker):
            try:
                return worker.status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        assert wait_until(lambda: all(map(has_exited, workers)))
