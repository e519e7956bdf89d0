"""Checks that Dask workers run the code that the client's cache keys describe."""

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

from objdims.analyses.work import KEYED_LIBRARIES
from objdims.core.errors import ObjdimsError
from objdims.core.version import __version__
from objdims.io.files import content_key

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_SOURCE_KEY = "objdims source hash"
_HINT = "Install the same objdims and libraries there, and restart the worker."


def _hash_source() -> str:
    paths = _PACKAGE_DIRECTORY.rglob("[!.]*.py")
    hashes = {
        path.relative_to(_PACKAGE_DIRECTORY).as_posix(): hashlib.sha256(
            path.read_bytes()
        ).hexdigest()
        for path in paths
    }
    return content_key(hashes)[:12]


_IMPORTED_SOURCE_HASH = _hash_source()


def describe_code() -> dict[str, str]:
    """Return the versions and the source hash of this process, whose source must be unchanged."""
    if _hash_source() != _IMPORTED_SOURCE_HASH:
        raise ObjdimsError(
            f"The source in {_PACKAGE_DIRECTORY} has changed since this process imported it, so "
            "the client and the Dask workers may run different code. Restart both."
        )
    libraries = {name: version(name) for name in KEYED_LIBRARIES}
    return {"objdims": __version__, _SOURCE_KEY: _IMPORTED_SOURCE_HASH} | libraries


def require_same_code(
    address: str, worker_code: dict[str, str], client_code: dict[str, str]
) -> None:
    """Raise if the `describe_code` results of the worker at `address` and the client differ."""
    differences = [
        f"{name} is {worker_code.get(name)} there and {expected} in the client"
        for name, expected in client_code.items()
        if worker_code.get(name) != expected
    ]
    if differences:
        raise ObjdimsError(
            f"The Dask worker {address} runs other code: {'; '.join(differences)}. {_HINT}"
        )


def check_workers(client: Any) -> None:
    """Raise unless every worker that is connected to `client` runs this process's code."""
    client_code = describe_code()
    for address, reply in client.run(describe_code, on_error="return").items():
        if isinstance(reply, OSError):
            continue  # The worker has died, and Dask gives its tasks to the others.
        if isinstance(reply, ObjdimsError):
            raise ObjdimsError(f"The Dask worker {address} cannot be used. {reply}")
        if isinstance(reply, Exception):
            raise ObjdimsError(
                f"The Dask worker {address} runs other code: it lacks objdims {__version__} "
                f"({type(reply).__name__}: {reply}). {_HINT}"
            )
        require_same_code(address, reply, client_code)
