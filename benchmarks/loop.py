"""The commands that users repeat, against an earlier commit: a new k, a network, and the demo."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from common import print_hardware, timed
from objdims.config.files import read_yaml

DEMO = "cd $(mktemp -dp ..) && OBJDIMS_CACHE=cache python -m objdims demo"
COMMIT = "git add --all && git -c user.name=- -c user.email=- commit -qm Next --allow-empty"
# No command finds its own work done. A job of several gives their median.
JOBS = {
    "dvc repro, from nothing": ["dvc repro"],
    "dvc exp run -S k=23": [f"dvc exp run -S k={k}" for k in (23, 24, 25)],
    "one more network": ["dvc exp run -S 'studies.objects92.networks=[NETWORKS,resnet18]'"],
    "objdims demo": [DEMO] * 3,
}


def shell(command, folder):
    variables = {"PYTHONPATH": str(folder / "src"), "DVC_NO_ANALYTICS": "1", "OBJDIMS_CACHE": ""}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, shell=True, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def time_of(command, folder):
    networks = read_yaml(folder / "params.yaml")["studies"]["objects92"]["networks"]
    command = command.replace("NETWORKS", ",".join(networks))
    os.sync()  # Or one side would wait for the other's writes.
    seconds, _ = timed(lambda: shell(command, folder))
    shell(COMMIT, folder)
    return seconds


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--against", default="b5dcc2b", help="The earlier commit (that of 0.2.0).")
options = parser.parse_args()
print_hardware()
with tempfile.TemporaryDirectory() as temporary:
    folders = {own: Path(temporary, own) for own in (options.against, "HEAD")}
    for commit, folder in folders.items():
        shell(
            f"git clone -q . '{folder}' && git -C '{folder}' checkout -qB timed {commit}",
            Path.cwd(),
        )
    for name, commands in JOBS.items():
        seconds = [
            [time_of(command, folder) for folder in folders.values()] for command in commands
        ]
        before, now = np.median(seconds, axis=0)
        each = ", ".join(f"{a / b:.1f}" for a, b in seconds)
        print(f"{name:24} {before:6.1f} s {now:6.1f} s {before / now:5.1f}x ({each})", flush=True)
