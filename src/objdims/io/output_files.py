"""Checks that keep a command's output files from replacing an input or a user's edit."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from objdims.core.errors import ObjdimsError
from objdims.core.names import IMAGE_SUFFIXES
from objdims.io.features import MARKERS, is_feature_folder
from objdims.io.files import file_sha256, read_record, write_record
from objdims.io.images import list_files
from objdims.io.manifest import MANIFEST


def list_input_files(source: Path) -> list[Path]:
    """Return `source` if it is a file, or else the feature files or images that it holds."""
    if not source.is_dir():
        return [source]
    if is_feature_folder(source):
        return [path for name in MARKERS for path in (source / name, *source.glob(f"*/{name}"))]
    files = list_files(source).items()
    return [path for name, path in files if name.lower().endswith((*IMAGE_SUFFIXES, MANIFEST))]


def find_inputs(output_paths: Iterable[Path], input_paths: Iterable[Path]) -> dict[Path, Path]:
    """Map each output path that is an input file, or a link to one, to that input path."""
    outputs = {_get_file_id(path): path for path in output_paths if path.is_file()}
    if not outputs:
        return {}
    inputs = {_get_file_id(path): path for path in input_paths if path.is_file()}
    return {path: inputs[file_id] for file_id, path in outputs.items() if file_id in inputs}


def require_not_input(output_paths: Iterable[Path], input_paths: Iterable[Path]) -> None:
    """Raise if writing to one of `output_paths` would replace one of `input_paths`."""
    for output_path, input_path in find_inputs(output_paths, input_paths).items():
        raise ObjdimsError(
            f"Writing {output_path} would replace the input {input_path}. Choose another --out."
        )


def _get_file_id(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _get_record_path(output_path: Path) -> Path:
    """Return the hidden file that records what was last written to `output_path`."""
    return output_path.with_name(f".{output_path.name}.objdims.json")


def _read_hashes(output_path: Path, kind: str) -> dict[str, list[str]]:
    """Return the recorded hashes by file name. A record of another kind gives none."""
    with suppress(FileNotFoundError, ObjdimsError):
        return read_record(_get_record_path(output_path), kind).get("files", {})
    return {}


def require_unedited(output_paths: Sequence[Path], kind: str) -> None:
    """Raise unless each path is free, or holds an unedited output of the same `kind`."""
    hashes = _read_hashes(output_paths[0], kind)
    for path in output_paths:
        if path.is_dir():
            raise ObjdimsError(f"{path} is a folder, and --out takes the name of a CSV file.")
        if not path.exists() or file_sha256(path) in hashes.get(path.name, ()):
            continue
        if path.name in hashes:
            cause = "was edited after objdims wrote it"
        else:
            cause = f"exists, and objdims did not write it as its last {kind} here"
        raise ObjdimsError(f"{path} {cause}. Move or delete it, or choose another --out.")


@contextmanager
def stage_output_files(output_paths: Sequence[Path], kind: str) -> Iterator[list[Path]]:
    """Yield a temporary path for each output path. All output paths share one directory.

    The files get their names once all are written, unless that would lose an edit.
    """
    directory = output_paths[0].parent
    directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".objdims-partial", ".", directory) as staging_directory:
        staged_paths = [Path(staging_directory, path.name) for path in output_paths]
        yield staged_paths
        require_unedited(output_paths, kind)  # An edit may have been saved in the meantime.
        new_hashes = {path.name: [file_sha256(path)] for path in staged_paths}
        # Both versions are recorded until all files have moved, so a kill blocks no later run.
        old_hashes = _read_hashes(output_paths[0], kind)
        all_hashes = {name: old_hashes.get(name, []) + new for name, new in new_hashes.items()}
        record_path = _get_record_path(output_paths[0])
        write_record(record_path, kind, {"files": all_hashes})
        for path in staged_paths:
            path.replace(directory / path.name)
        write_record(record_path, kind, {"files": new_hashes})
