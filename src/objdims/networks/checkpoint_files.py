"""Reading a checkpoint file into its state dicts, without running any code from it."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from objdims.core.errors import ObjdimsError

StateDict = dict[str, Tensor]
Location = tuple[object, ...]  # The subscripts that lead from a file's top level to a state dict.

_DAMAGE = (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, OSError)
_MAX_NESTING = 4
# Training scripts save these beside the weights: arguments, scores, paths and times.
_METADATA_GLOBALS = (
    "argparse.Namespace",
    "types.SimpleNamespace",
    "datetime.datetime",
    "numpy.dtype",
    "numpy.ndarray",
    "numpy.core.multiarray.scalar",
    "numpy.core.multiarray._reconstruct",
    "numpy._core.multiarray.scalar",
    "numpy._core.multiarray._reconstruct",
    "pathlib.PosixPath",
    "pathlib.WindowsPath",
    "pathlib._local.PosixPath",
    "pathlib._local.WindowsPath",
)


class _IgnoredMetadata:
    """Is unpickled instead of each of _METADATA_GLOBALS, and discards its arguments and state."""

    def __init__(self, *_arguments: object) -> None:
        pass

    def __setstate__(self, _state: object) -> None:
        pass


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    state_dicts: dict[Location, StateDict]


def read_checkpoint(path: Path) -> Checkpoint:
    """Return every mapping from names to tensors that the file at `path` holds."""
    try:
        content = load_file(path) if path.suffix == ".safetensors" else _unpickle_tensors(path)
    except FileNotFoundError:
        raise ObjdimsError(f"There is no checkpoint at {path}.") from None
    except _DAMAGE:
        raise ObjdimsError(
            f"{path} is damaged, or holds more than tensors. Save the model's state_dict() as "
            ".safetensors."
        ) from None
    state_dicts = dict(_find_state_dicts(content, ()))
    if not state_dicts:
        raise ObjdimsError(f"{path} holds no named tensors. Save the model's state_dict() in it.")
    return Checkpoint(path, state_dicts)


def _unpickle_tensors(path: Path) -> Any:
    with torch.serialization.safe_globals([(_IgnoredMetadata, name) for name in _METADATA_GLOBALS]):
        return torch.load(path, map_location="cpu", weights_only=True)


def _find_state_dicts(content: object, location: Location) -> Iterator[tuple[Location, StateDict]]:
    if isinstance(content, list | tuple):
        content = dict(enumerate(content))
    if not isinstance(content, Mapping) or len(location) > _MAX_NESTING:
        return
    tensors = {
        key: value
        for key, value in content.items()
        if isinstance(key, str) and isinstance(value, Tensor)
    }
    if tensors:
        yield location, tensors
    for key, value in content.items():
        yield from _find_state_dicts(value, (*location, key))
