"""Files of a project on the Open Science Framework."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from objdims.core.errors import ObjdimsError
from objdims.io.archives import require_inside
from objdims.io.download import Checksum, NotFoundError, download, read_json


@dataclass(frozen=True)
class OsfFile:
    path: str
    url: str
    checksum: Checksum

    def fetch(self, target: Path) -> None:
        """A whole copy from an earlier attempt is kept, so an interrupted fetch resumes."""
        if not target.is_file() or self.checksum.of(target) != self.checksum.value:
            download(self.url, target, self.checksum, _headers)


def _api() -> str:
    return os.environ.get("OBJDIMS_OSF_API", "https://api.osf.io/v2").rstrip("/")


def _headers(url: str) -> dict[str, str]:
    """The token goes to OSF alone, wherever a link points."""
    token, address = os.environ.get("OSF_TOKEN"), urlsplit(url)
    at_osf = address.scheme == "https" and f".{address.hostname}".endswith(".osf.io")
    may_see = at_osf or address[:2] == urlsplit(_api())[:2]
    return {"Authorization": f"Bearer {token}"} if token and may_see else {}


def _entries(folder_url: str, order: str = "name") -> list[Any]:
    # Unsorted pages can repeat some files and drop others.
    url: str | None = f"{folder_url}{'&' if '?' in folder_url else '?'}sort={order}&page[size]=100"
    entries: dict[str, Any] = {}
    visited = set()
    while url and url not in visited:
        visited.add(url)
        page = read_json(url, _headers)
        entries |= {entry["id"]: entry for entry in page["data"]}
        total = (page["links"].get("meta") or page["meta"])["total"]
        url = page["links"].get("next")
    if len(entries) != total:
        raise ObjdimsError(
            f"OSF listed {len(entries)} of {total} files at {folder_url}. Try again."
        )
    return list(entries.values())


def _walk(url: str, wanted: str) -> Iterator[OsfFile]:
    for entry in _entries(url):
        attributes = entry["attributes"]
        path = require_inside(attributes["materialized_path"].strip("/"), "OSF")
        inside = not wanted or f"{path}/".startswith(f"{wanted}/")
        if attributes["kind"] == "folder":
            if inside or wanted.startswith(f"{path}/"):
                links = entry["relationships"]["files"]["links"]
                yield from _walk(links["related"]["href"], wanted)
        elif inside:
            hashes = attributes["extra"]["hashes"]
            kind = "sha256" if hashes.get("sha256") else "md5"
            yield OsfFile(path, entry["links"]["download"], Checksum(kind, hashes[kind]))


def _in_node(node: str, wanted: str) -> Iterator[OsfFile]:
    """A component's files stand in a folder named after its id."""
    address = f"{_api()}/nodes/{node}"
    yield from _walk(f"{address}/files/osfstorage/", wanted)
    first, _, rest = wanted.partition("/")
    try:
        components = _entries(f"{address}/children/", "date_created")
    except NotFoundError:
        components = []
    for name in (require_inside(component["id"], "OSF") for component in components):
        if first in ("", name):
            yield from (replace(file, path=f"{name}/{file.path}") for file in _in_node(name, rest))


def list_project(project: str, path: str = "") -> list[OsfFile]:
    """The file at `path`, or all files below it."""
    if not re.fullmatch(r"[a-z0-9]{5,}", project):
        raise ObjdimsError(f"'{project}' is not an OSF project's id, such as jzuf3.")
    try:
        files = list(_in_node(project, path.strip("/")))
    except (KeyError, TypeError) as error:
        raise ObjdimsError(f"OSF's listing of {project} lacks {error}.") from None
    if not files:
        raise ObjdimsError(
            f"OSF project {project} has no file at '{path}'. `objdims osf {project}` lists them."
        )
    return files
