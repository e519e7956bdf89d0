"""Writing into a user's folder without touching any file that we did not write."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from objdims.core.errors import ObjdimsError, listing
from objdims.io.archives import require_inside
from objdims.io.files import file_sha256, read_record, remove, write_record
from objdims.io.output_files import find_inputs, require_not_input

_LEDGER, _LOCK, _STAGING = ".objdims-files.json", ".objdims-lock", ".staging.objdims-partial"
Ledger = dict[str, list[str]]  # The hashes that each of our files may have.


def _read_ledger(out: Path) -> Ledger:
    return read_record(out / _LEDGER, "ledger")["files"] if (out / _LEDGER).exists() else {}


def is_managed(out: Path, name: str) -> bool:
    """Whether the ledger of `out` lists the file `name` as written by objdims."""
    return name in _read_ledger(out)


def _is_ours(out: Path, name: str, ledger: Ledger) -> bool:
    path = out / name
    return name in ledger and path.is_file() and file_sha256(path) in ledger[name]


def _refuse_collisions(out: Path, names: Iterable[str], ledger: Ledger) -> None:
    taken = {name for name in names if (out / name).exists() and not _is_ours(out, name, ledger)}
    taken |= {str(p) for name in names for p in Path(name).parents if (out / p).is_file()}
    if taken:
        raise ObjdimsError(
            f"{out} holds files that objdims did not write, or that were edited since: "
            f"{listing(sorted(taken))}. Move them, or choose another --out."
        )


@contextmanager
def staged_in(
    out: Path,
    expected: Collection[str] = (),
    is_outdated: Callable[[str], bool] = lambda _: True,
    input_paths: Collection[Path] = (),
) -> Iterator[Path]:
    """Yield an empty folder whose files move into `out` once all of them are written.

    A second writer waits its turn. Collisions with `expected` names are refused before any work.
    Our earlier files that were not written again are removed if `is_outdated` says so.
    No file among `input_paths` is replaced or removed.
    """
    if out.exists() and not out.is_dir():
        raise ObjdimsError(f"{out} is a file. --out takes a folder.")
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / _LOCK):
        ledger = _read_ledger(out)
        require_not_input((out / name for name in expected), input_paths)
        _refuse_collisions(out, expected, ledger)
        staging = out / _STAGING
        remove(staging)
        staging.mkdir()
        try:
            yield staging
            _commit(staging, out, ledger, is_outdated, input_paths)
        finally:
            remove(staging)


def _commit(
    staging: Path,
    out: Path,
    old: Ledger,
    is_outdated: Callable[[str], bool],
    input_paths: Collection[Path],
) -> None:
    files = filter(Path.is_file, sorted(staging.rglob("*")))
    new = {path.relative_to(staging).as_posix(): [file_sha256(path)] for path in files}
    require_not_input((out / name for name in new), input_paths)
    _refuse_collisions(out, new, old)
    # `is_outdated` may read the earlier files, so it is called before any of them is replaced.
    outdated = {name for name in old if name not in new and is_outdated(name)}
    outdated_inputs = find_inputs((out / name for name in outdated), input_paths)
    outdated = {name for name in outdated if out / name not in outdated_inputs}
    # Until the last file has moved, both versions count as ours, so a kill locks nobody out.
    both = old | {name: old.get(name, []) + digest for name, digest in new.items()}
    write_record(out / _LEDGER, "ledger", {"files": both})
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(out / name)
    for name in outdated:
        if _is_ours(out, require_inside(name, str(out / _LEDGER)), old):
            (out / name).unlink()
    kept = {name: digests for name, digests in old.items() if name not in outdated}
    write_record(out / _LEDGER, "ledger", {"files": kept | new})
