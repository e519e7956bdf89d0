"""Work that is done once: results are kept under their function's code and arguments."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from objdims.core.errors import ObjdimsError
from objdims.core.progress import progress
from objdims.io.packed import fingerprint, read_packed, write_packed
from objdims.stats.backend import NUMPY, NUMPY_FLOAT32, Backend

MOST_BYTES, _SMALL_BYTES = 10 * 10**9, 2 * 10**6
KEYED_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas", "matplotlib", "pillow")


@cache
def _setting() -> str:
    """What every entry also depends on: the libraries, and how entries are written."""
    return fingerprint([version(name) for name in KEYED_LIBRARIES], write_packed)


@lru_cache(maxsize=64)
def _remembered(path: Path) -> Any:
    os.utime(path)
    return read_packed(path)


class Cluster(Protocol):
    def count_workers(self) -> int: ...

    def map(self, function: Callable[..., Any], each: Sequence[Sequence[Any]]) -> Iterable[Any]:
        """As `Work.spread`. Each call gets the `Work` that suits its worker."""


def _for_items(function: Callable[..., Any], items: Any, arguments: Any, _: "Work") -> Any:
    return function(items, *arguments)


def _once_with(function: Callable[..., Any], arguments: Any, work: "Work") -> Any:
    return work.once(function, *arguments, work)


@dataclass(frozen=True)
class Work:
    """Its functions stand at the top of a module, and read nothing but their arguments."""

    backend: Backend = NUMPY
    folder: Path | None = None  # Without one, nothing is kept.
    for_targets: Backend = NUMPY_FLOAT32  # Of encoding models.
    cluster: Cluster | None = None
    identity = None  # Where work is done and kept does not change what comes of it.

    def once[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        (result,) = self._fill([self._path(function, arguments)], lambda _: [function(*arguments)])
        return result

    def often[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """As `once`, for a result that many steps ask for and none changes."""
        with suppress(ObjdimsError, OSError):
            if (path := self._path(function, arguments)) and path.stat().st_size < _SMALL_BYTES:
                return _remembered(path)
        return self.once(function, *arguments)

    def each[Result](
        self,
        function: Callable[..., Sequence[Result]],
        items: Sequence[Any],
        *arguments: Any,
        apart: bool = False,
    ) -> list[Result]:
        """`function(items, *arguments)` gives a result for each item. It gets the new ones only.

        With `apart`, a cluster's workers each take some of them.
        """

        def compute(new: list[int]) -> list[Result]:
            shares = np.array_split(new, self.n_shares(len(new)) if apart else 1)
            calls = [(function, [items[i] for i in share], arguments) for share in shares]
            return [result for own in self.spread(_for_items, calls) for result in own]

        shared = self.folder and fingerprint(arguments)
        return self._fill([self._path(function, (item, shared)) for item in items], compute)

    def n_shares(self, most: int) -> int:
        return max(1, min(most, self.cluster.count_workers() if self.cluster and most > 1 else 1))

    def spread[Result](
        self, function: Callable[..., Result], each: Sequence[Sequence[Any]], label: str = ""
    ) -> list[Result]:
        """`function(*arguments, work)` for each one's arguments, on the cluster if there is one."""
        if self.cluster and len(each) > 1:
            return list(progress(label, self.cluster.map(function, each), len(each)))
        return [function(*own, self) for own in progress(label, each)]

    def spread_once[Result](
        self, function: Callable[..., Result], each: Sequence[Sequence[Any]], label: str = ""
    ) -> list[Result]:
        """As `spread`, and each result is kept as soon as it is there."""
        return self.spread(_once_with, [(function, own) for own in each], label)

    def keep(self, result: Any, function: Callable[..., Any], *arguments: Any) -> None:
        """Say what `once` would give, where that is a by-product of other work."""
        if (path := self._path(function, arguments)) and not path.exists():
            write_packed(path, result)

    def trim(self) -> None:
        """What was used least recently goes first. Another run may be trimming too."""
        with suppress(FileNotFoundError):
            entries = [(e.stat(), e.path) for e in os.scandir(self.folder)] if self.folder else []
            total = 0
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                if (total := total + status.st_size) > MOST_BYTES:
                    Path(path).unlink()

    def _path(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Path | None:
        return self.folder and self.folder / f"{fingerprint(function, arguments, _setting())}.npz"

    @staticmethod
    def _fill(paths: list[Path | None], compute: Callable[[list[int]], Sequence[Any]]) -> list[Any]:
        results = {}
        for index, path in enumerate(paths):
            with suppress(ObjdimsError, OSError):  # A damaged entry is computed again.
                if path:
                    results[index] = read_packed(path)
                    os.utime(path)
        if new := [index for index in range(len(paths)) if index not in results]:
            for index, result in zip(new, compute(new), strict=True):
                results[index] = result
                if path := paths[index]:
                    write_packed(path, result)
        return [results[index] for index in range(len(paths))]


AFRESH = Work()
