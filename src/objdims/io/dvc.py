"""Calling DVC and git."""

import os
import subprocess
import sys
from pathlib import Path

from objdims.core.errors import ObjdimsError
from objdims.io.files import project_root


def call(program: str, *arguments: str | Path, cwd: Path = Path()) -> None:
    command = [sys.executable, "-m", "dvc"] if program == "dvc" else [program]
    env = os.environ | {"DVC_NO_ANALYTICS": "1"}
    done = subprocess.run([*command, *arguments], cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:
        raise ObjdimsError(f"`{program} {arguments[0]}` failed: {done.stderr.strip()}")


def copy_from_revision(folder: Path, revision: str, target: Path) -> None:
    """A folder of this repository, as it was in an experiment, a branch or a commit."""
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    root, path = project_root(), folder.resolve()
    if not (root and path.is_relative_to(root := root.resolve())):
        raise ObjdimsError(f"There is no folder {folder}@{revision}, and no DVC repository here.")
    try:
        inside = "/" + path.relative_to(root).as_posix()
        DVCFileSystem(str(root), rev=revision).get(inside, str(target), recursive=True)
    except (DvcException, FileNotFoundError) as error:
        raise ObjdimsError(
            f"{folder} cannot be read as of {revision} ({error}). `dvc exp list -A` names the "
            "experiments, and `dvc exp pull` fetches others'."
        ) from None
