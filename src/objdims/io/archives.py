"""Zip archives, unpacked so that nothing lands outside the chosen folder."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from filelock import FileLock

from objdims.core.errors import ObjdimsError
from objdims.io.files import cache_root, file_sha256, replacing

MAX_UNPACKED_BYTES = 50 * 10**9
MAX_MEMBERS = 500_000


def _opened(path: Path) -> zipfile.ZipFile:
    """Names with no flag are UTF-8 from macOS, and the standard's cp437 from Windows or Python."""
    try:
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(path)


@contextmanager
def open_archive(path: Path, password: str | None = None) -> Iterator[zipfile.ZipFile]:
    try:
        with _opened(path) as archive:
            archive.setpassword((password or "").encode())
            yield archive
    except UnicodeDecodeError:
        raise ObjdimsError(f"{path}: its file names are not UTF-8. Unpack it first.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise ObjdimsError(f"{path} cannot be unpacked: {error}. Get the archive again.") from None
    except RuntimeError as error:
        if "password" not in str(error):
            raise
        raise ObjdimsError(f"{path}: the password is missing or wrong.") from None


def members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """The files by safe relative name. Python never unpacks more than a member's stated size."""
    entries = archive.infolist()
    size = sum(entry.file_size for entry in entries)
    if size > MAX_UNPACKED_BYTES or len(entries) > MAX_MEMBERS:
        raise ObjdimsError(
            f"{archive.filename} holds {len(entries):,} files and {size / 1e9:.1f} GB. The limits "
            f"are {MAX_MEMBERS:,} files and {MAX_UNPACKED_BYTES / 1e9:.0f} GB. Unpack it yourself."
        )
    found = {}
    for entry in entries:
        written = entry.filename.replace("\\", "/")
        name = require_inside(written, str(archive.filename))
        if written.endswith("/"):
            continue
        if name in found:
            raise ObjdimsError(f"{archive.filename} holds {name} twice. Make the archive again.")
        found[name] = entry
    return found


def require_inside(name: str, where: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or name[1:2] == ":":
        raise ObjdimsError(f"{where}: '{name}' points outside its folder, so it is refused.")
    return path.as_posix()


def unpacked(path: Path) -> Path:
    """The archive as a folder in the cache. Links become plain files."""
    with open_archive(path) as archive:
        files = members(archive)
        folder = cache_root() / "archives" / file_sha256(path)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                with replacing(folder) as partial:
                    partial.mkdir()
                    for name, entry in files.items():
                        (partial / name).parent.mkdir(parents=True, exist_ok=True)
                        with archive.open(entry) as source, (partial / name).open("wb") as target:
                            shutil.copyfileobj(source, target)
    return folder
