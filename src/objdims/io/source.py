"""Keys that change with the code that a module runs, which is found by following its imports."""

import ast
import hashlib
import re
import sys
import time
import uuid
from functools import cache
from pathlib import Path

from objdims.io.files import content_key

_SOURCE = Path(__file__).parents[2]
_STARTED = time.time()
# Parsing every file would take much of a cached run. A test keeps imports to this form.
_IMPORT = re.compile(r"^ *from (objdims[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def _file_of(module: str) -> Path | None:
    stem = _SOURCE.joinpath(*module.split("."))
    loaded = getattr(sys.modules.get(module), "__file__", None)
    candidates = (stem.with_suffix(".py"), stem / "__init__.py", Path(loaded or ""))
    return next((path for path in candidates if path.is_file()), None)


@cache
def _imported(file: Path) -> set[Path]:
    found = set()
    for module, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
        own = _file_of(module)
        inside = re.findall(r"\w+", names) if own and own.name == "__init__.py" else []
        found |= {own, *(_file_of(f"{module}.{name}") for name in inside)}
    return {path for path in found if path}


def files_run_by(module: str) -> list[Path]:
    reached, waiting = set(), [*filter(None, [_file_of(module)])]
    while waiting:
        reached.add(file := waiting.pop())
        waiting += _imported(file) - reached
    return sorted(reached)


@cache
def code_key(module: str) -> str:
    """For long work. It does not change with comments or layout."""
    return content_key([ast.unparse(ast.parse(f.read_bytes())) for f in files_run_by(module)])


@cache
def running_code(module: str) -> str:
    """A quicker key. A file saved since the start may not be what runs, so it matches nothing."""
    files = files_run_by(module)
    if not files or any(file.stat().st_mtime > _STARTED for file in files):
        return uuid.uuid4().hex
    return content_key([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])
