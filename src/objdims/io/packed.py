"""Nested values as JSON and arrays: to store them with no pickle, and to tell if two are equal."""

import hashlib
import sys
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from objdims.core.errors import ObjdimsError
from objdims.io.bundles import read_bundle, write_bundle
from objdims.io.files import content_key
from objdims.io.source import running_code


def _flat(value: Any, arrays: list[Any] | None) -> Any:
    """Arrays are moved to the list. Without one they are hashed, and so is a function's code."""

    def tagged(kind: str, *parts: Any) -> list[Any]:
        return [kind, *(_flat(part, arrays) for part in parts)]

    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return [kind, *value] if {*map(type, value)} == {str} else tagged(kind, *value)
    if isinstance(value, dict):
        return tagged("dict", *value.items())
    if isinstance(value, bytes):
        return tagged("bytes", np.frombuffer(value, np.uint8))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        if arrays is None:
            digest = hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
            return ["array", value.dtype.str, value.shape, digest]
        arrays.append(value)
        return ["array", len(arrays) - 1]
    if isinstance(value, pd.Series | pd.Index):
        plain = isinstance(value.dtype, np.dtype) and not value.dtype.hasobject
        cells = value.to_numpy() if plain else value.to_numpy(object, na_value=None).tolist()
        own = (value.index,) if isinstance(value, pd.Series) else ()
        return tagged("series" if own else "index", cells, str(value.dtype), value.name, *own)
    if isinstance(value, pd.DataFrame):
        return tagged("frame", value.index, *(pd.Index(own) for _, own in value.items()))
    if arrays is None:
        if hasattr(type(value), "identity"):
            return tagged("identity", value.identity)
        if isinstance(value, partial):
            return tagged("partial", value.func, value.args, value.keywords)
        if isinstance(value, FunctionType) and "<" not in value.__qualname__:  # Not a closure.
            return ["function", value.__qualname__, running_code(value.__module__)]
        if isinstance(value, SimpleNamespace):
            return tagged("namespace", vars(value))
        if isinstance(value, Path):
            return ["path", str(value)]
    if is_dataclass(value):
        kept = {own.name: getattr(value, own.name) for own in fields(value)}
        origin = running_code(value.__module__) if arrays is None else value.__module__
        return tagged("class", origin, type(value).__name__, kept)
    raise TypeError(f"{value!r} cannot be kept in the cache.")


def _built(flat: Any, arrays: dict[str, Any]) -> Any:
    parts = [_built(part, arrays) if isinstance(part, list) else part for part in flat[1:]]
    match flat[0]:
        case "array":
            return arrays[str(parts[0])]
        case "index":
            return pd.Index(parts[0], parts[1], name=parts[2])
        case "series":
            return pd.Series(parts[0], parts[3], parts[1], parts[2])
        case "frame":
            columns = {own.name: pd.Series(own, parts[0], own.dtype) for own in parts[1:]}
            return pd.DataFrame(columns, parts[0])
        case "class":  # Nothing is imported, and nothing but a dataclass is made.
            kind = getattr(sys.modules[parts[0]], parts[1])
            if not (isinstance(kind, type) and is_dataclass(kind)):
                raise TypeError(parts[1])
            return kind(**parts[2])
        case "bytes":
            return parts[0].tobytes()
    return {"list": list, "tuple": tuple, "dict": dict}[flat[0]](parts)


def fingerprint(*values: Any) -> str:
    return content_key(_flat(values, None))


def write_packed(path: Path, value: Any) -> None:
    arrays: list[Any] = []
    flat = _flat([value], arrays)
    write_bundle(path, "work", {"value": flat}, {str(n): own for n, own in enumerate(arrays)})


def read_packed(path: Path) -> Any:
    about, arrays = read_bundle(path, "work")
    try:
        return _built(about["value"], arrays)[0]
    except (LookupError, AttributeError, TypeError):
        raise ObjdimsError(f"{path} was written by other code. Run `dvc repro`.") from None
