"""Logging the pipeline's results directly, against the same through MLflow's public client.

Each case is a process of its own, so that imports count.
"""

import resource
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from common import print_hardware, timed

LOG = """
import sys
from pathlib import Path
from objdims.io.results import load_results
from objdims.tracking.log import track
from objdims.tracking.store import Store
assert track(Store(Path.cwd(), sys.argv[1] or None), [load_results(f) for f in sys.argv[2:]])
"""
STUDIES = sys.argv[1:] or [path.parent for path in Path("metrics").glob("*/provenance.json")]


def seconds(folder, uri):
    """Wall and CPU."""
    command = [sys.executable, "-c", LOG, uri, *(Path(study).resolve() for study in STUDIES)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall = timed(lambda: subprocess.run(command, cwd=folder, check=True))[0]
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def measure(public):
    with tempfile.TemporaryDirectory() as folder:
        uri = f"sqlite:///{folder}/mlflow.db" * public  # A store that is named goes by the client.
        found = {"new store": seconds(folder, uri), "already logged": seconds(folder, uri)}
        with closing(sqlite3.connect(Path(folder, "mlflow.db"))) as database, database:
            database.execute("UPDATE runs SET lifecycle_stage = 'deleted'")
        return found | {"existing store": seconds(folder, uri)}


print_hardware()
direct, client = measure(public=False), measure(public=True)
print(f"{'seconds':16}{'direct: wall':>14}{'CPU':>6}{'client: wall':>14}{'CPU':>6}  ratio of CPU")
for case, (wall, cpu) in direct.items():
    slow_wall, slow = client[case]
    print(f"{case:16}{wall:14.2f}{cpu:6.2f}{slow_wall:14.2f}{slow:6.2f}{slow / cpu:14.1f}")
