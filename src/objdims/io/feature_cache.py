"""One file per image and recipe, keyed by content and written by rename."""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError
from objdims.core.recipe import Recipe
from objdims.io.files import content_key, replacing


def _sealed(values: bytes) -> bytes:
    """After a power cut, a file may have its full length and hold only zeros."""
    return values + zlib.crc32(values, 1).to_bytes(4)


@dataclass(frozen=True)
class FeatureCache:
    recipe: Recipe
    folder: Path

    @classmethod
    def below(cls, root: Path, recipe: Recipe, code_key: str) -> "FeatureCache":
        key = content_key(replace(recipe, device="").to_dict(), code_key)
        return cls(recipe, root / "features" / key[:32])

    def _path(self, digest: str) -> Path:
        return self.folder / digest[:2] / digest

    def _values(self, digest: str) -> bytes:
        """Empty if the entry is missing or damaged."""
        try:
            entry = self._path(digest).read_bytes()
        except FileNotFoundError:
            return b""
        return entry[:-4] if entry == _sealed(entry[:-4]) else b""

    def __contains__(self, digest: str) -> bool:
        return bool(self._values(digest))

    def read(self, digest: str) -> Floats:
        if not (values := self._values(digest)):
            raise ObjdimsError(f"{self._path(digest)} changed during the run. Run again.")
        return np.frombuffer(values, "<f4")

    def write(self, digest: str, row: Floats) -> None:
        with replacing(self._path(digest)) as partial:
            partial.write_bytes(_sealed(row.astype("<f4").tobytes()))
