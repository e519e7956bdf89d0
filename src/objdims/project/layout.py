"""A repository's own files: where the stages write, and keeping dvc.yaml true."""

import io
import logging
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from objdims.config.files import read_yaml
from objdims.config.study import PLACEHOLDER, Study
from objdims.core.errors import ObjdimsError
from objdims.core.version import __version__
from objdims.io.files import write_text

PREPARED, RESULTS, FIGURES, TABLES = map(Path, ("prepared", "metrics", "plots", "tables"))
PIPELINE, ABOUT, RECEIPT = map(Path, ("dvc.yaml", "objdims.yaml", ".objdims/tracked.txt"))
_log = logging.getLogger(__name__)


def _yaml() -> YAML:
    """It keeps comments and layout."""
    yaml = YAML(pure=True)
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.preserve_quotes, yaml.width = True, 1000
    return yaml


def editable(path: Path) -> Any:
    return _yaml().load(path)


def write_yaml(path: Path, content: Any) -> None:
    _yaml().dump(content, text := io.StringIO())
    write_text(path, text.getvalue())


def require_current() -> None:
    """DVC cannot see an installed objdims, so the repository names its version."""
    made_by = read_yaml(ABOUT).get("version", __version__) if ABOUT.exists() else "before 0.4.0"
    if made_by != __version__:
        raise ObjdimsError(
            f"This repository is set up for objdims {made_by}, and this is {__version__}. Run "
            "`objdims pipeline` to move it to this version, and then this command again."
        )


def watch(study: Study) -> None:
    """Make sure that DVC notices when an input changes, wherever it lies."""
    pipeline = editable(PIPELINE)
    deps = pipeline["stages"]["prepare"]["do"]["deps"]
    paths = [path for path in study.paths() if PLACEHOLDER not in str(path)]
    paths += [folder for name in study.sets for folder in study.ready_made(name).values()]
    # DVC follows a link to a folder only if the link itself is named.
    paths += [own for path in paths for own in path.rglob("*/") if own.is_symlink()]
    for path in paths:
        real = path.resolve()
        for own in map(Path.resolve, (PREPARED, RESULTS, FIGURES, TABLES)):
            if real.is_relative_to(own) or own.is_relative_to(real):
                raise ObjdimsError(f"{path} lies among the pipeline's outputs. Copy it into data/.")
        if path.exists() and not any(real.is_relative_to(Path(own).resolve()) for own in deps):
            _log.info("%s lies outside data/, so dvc.yaml now names it.", path)
            deps.append(path.as_posix())
            write_yaml(PIPELINE, pipeline)
