"""Responses from memory, stored with the axes and labels that their object stated.

The file is a .npy array, which can be memory-mapped, followed by the metadata as JSON.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

BUNDLE_SUFFIX = ".labelled"


@dataclass(frozen=True)
class BundleMetadata:
    axes: list[str]
    targets: list[str] | None = None
    times: list[float] | None = None
    regions: list[str] | None = None  # One for each target.
    excluded: dict[str, str] = field(default_factory=dict)  # The reason, by channel or column.
    row_labels: dict[str, list[str]] | None = None  # Only a table has them: its text columns.


def write_bundle(path: Path, values: Any, metadata: BundleMetadata) -> None:
    with path.open("wb") as stream:
        np.save(stream, values, allow_pickle=False)
        stream.write(json.dumps(asdict(metadata)).encode())


def read_bundle(path: Path) -> tuple[Any, BundleMetadata]:
    """Return the memory-mapped values and their metadata."""
    values = np.lib.format.open_memmap(path, mode="r")
    with path.open("rb") as stream:
        stream.seek(values.offset + values.nbytes)
        return values, BundleMetadata(**json.load(stream))
