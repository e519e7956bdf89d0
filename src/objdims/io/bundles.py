"""Arrays and their description in one .npz file, with no pickle."""

import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objdims.core.errors import ObjdimsError
from objdims.io.files import replacing, stamp, unstamp

_FAULTS = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile)


def write_bundle(
    path: Path, kind: str, about: dict[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, about=np.array(stamp(kind, about)), allow_pickle=False, **arrays)


def read_bundle(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as bundle:
            arrays = dict(bundle)
        about = str(arrays.pop("about"))
    except _FAULTS as error:
        raise ObjdimsError(f"{path} cannot be read as an objdims {kind} file: {error}") from None
    return unstamp(kind, about, path), arrays


def kind_of(path: Path) -> str:
    """Empty if the file is none of ours."""
    with suppress(*_FAULTS), path.open("rb") as file, np.load(file, allow_pickle=False) as bundle:
        return json.loads(str(bundle["about"]))["format"].removeprefix("objdims-")
    return ""
