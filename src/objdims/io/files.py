"""Writing that cannot leave half a file, hashing, and where shared state lives."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from objdims.core.errors import ObjdimsError

FORMAT_VERSION = 5


def project_root() -> Path | None:
    """The main checkout, even from inside a temporary DVC experiment."""
    if root := os.environ.get("DVC_ROOT"):
        return Path(root)
    here = Path.cwd()
    return next((p for p in (here, *here.parents) if (p / ".dvc").is_dir()), None)


def cache_root() -> Path:
    if folder := os.environ.get("OBJDIMS_CACHE"):
        return Path(folder).absolute()
    root = project_root()
    return root / ".objdims" / "cache" if root else user_cache_path("objdims")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or a folder to. It takes the target's name once it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex[:12]}.objdims-partial")
    try:
        yield partial
        if partial.is_dir():
            remove(target)
        partial.replace(target)
    finally:
        remove(partial)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def stamp(kind: str, content: dict[str, Any], indent: int | None = None) -> str:
    """JSON that says what it is and in which version of the format."""
    header = {"format": f"objdims-{kind}", "version": FORMAT_VERSION}
    return json.dumps(header | content, indent=indent, ensure_ascii=False) + "\n"


def unstamp(kind: str, text: str | bytes, path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(text)
        found, version = content.pop("format"), int(content.pop("version"))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ObjdimsError(f"{path} is damaged, or is not an objdims {kind} file.") from None
    if found != f"objdims-{kind}":
        raise ObjdimsError(f"{path} holds {found}, where objdims-{kind} was expected.")
    if version > FORMAT_VERSION:
        raise ObjdimsError(f"{path} has format version {version}. Upgrade objdims to open it.")
    return content


def write_record(path: Path, kind: str, content: dict[str, Any]) -> None:
    write_text(path, stamp(kind, content, indent=1))


def read_record(path: Path, kind: str) -> dict[str, Any]:
    return unstamp(kind, path.read_bytes(), path)
