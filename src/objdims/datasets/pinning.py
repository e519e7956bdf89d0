"""Pinning files by content: a list of hashes for git, and the files themselves for DVC."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from objdims.core.errors import ObjdimsError, listing
from objdims.core.progress import progress
from objdims.io.dvc import call
from objdims.io.files import cache_root, file_sha256, project_root, replacing, write_text
from objdims.io.images import list_files
from objdims.io.manifest import image_name
from objdims.io.osf import list_project

_SYSTEM_FILE = re.compile(r"(^|/)(\.DS_Store|\._[^/]*)$")


def _hashes(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: file_sha256(path) for name, path in files.items()}


def pin_folder(files: Mapping[str, Path], folder: Path, repin: bool) -> None:
    """Fill a folder with the files. FOLDER.sha256 pins them, in the format of sha256sum."""
    pins, hashes = folder.with_name(f"{folder.name}.sha256"), _hashes(files)
    lines = pins.read_text(encoding="utf-8").splitlines() if pins.exists() else []
    pinned = {name: digest for digest, name in (line.split("  ", 1) for line in lines)}
    changed = sorted({name for name, _ in pinned.items() ^ hashes.items()})
    if pinned and changed and not repin:
        raise ObjdimsError(
            f"These files differ from {pins}: {listing(changed)}. To accept them, add --repin."
        )
    present = _hashes(list_files(folder)) if folder.exists() else {}
    if foreign := [
        n for n, digest in present.items() if digest not in (pinned.get(n), hashes.get(n))
    ]:
        raise ObjdimsError(
            f"{folder} holds files that are not pinned: {listing(foreign)}. Move them away."
        )
    # `list_files` skips hidden files, which replacing the folder would delete.
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    unlisted = sorted(set(map(image_name, names)) - {*present, *pinned, *hashes})
    if hidden := [name for name in unlisted if not _SYSTEM_FILE.search(name)]:
        raise ObjdimsError(f"{folder} holds hidden files: {listing(hidden)}. Move them away.")
    with replacing(folder) as partial:
        for name, source in files.items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, partial / name)
    write_text(pins, "".join(f"{digest}  {name}\n" for name, digest in sorted(hashes.items())))
    if (root := project_root()) and folder.resolve().is_relative_to(root.resolve()):
        call("dvc", "add", folder.resolve())


def fetch_from_osf(
    project: str, path: str = "", suffixes: tuple[str, ...] = ("",)
) -> dict[str, Path]:
    """Files by their path in the project. They wait in the cache, so a second attempt resumes."""
    files = [file for file in list_project(project, path) if file.path.lower().endswith(suffixes)]
    places = {file.path: cache_root() / "osf" / project / file.path for file in files}
    for file in progress("Downloading files", files):
        file.fetch(places[file.path])
    return places
