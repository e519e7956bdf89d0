"""Pinned public files, from a mirror folder or else from their public address."""

import csv
import os
import shutil
from pathlib import Path

from objdims.core.errors import ObjdimsError
from objdims.core.names import with_nearest
from objdims.io.download import Checksum, download
from objdims.io.files import replacing

PINS = Path("data/pins.csv")


def fetch(group: str, folder: Path) -> None:
    """Files that are there already, and whole, stay."""
    with PINS.open(encoding="utf-8", newline="") as file:
        pins = list(csv.DictReader(file))
    if group not in (groups := {pin["group"] for pin in pins}):
        raise ObjdimsError(f"{PINS} has no files for {with_nearest(group, groups)}.")
    mirror = os.environ.get("OBJDIMS_MIRROR")
    host = os.environ.get("OBJDIMS_RAW_URL", "https://raw.githubusercontent.com")
    for pin in (pin for pin in pins if pin["group"] == group):
        checksum, target = Checksum(*pin["checksum"].split(":")), Path(folder, pin["name"])
        if target.is_file() and checksum.of(target) == checksum.value:
            continue
        if mirror and (mirrored := Path(mirror, pin["repository"], pin["path"])).is_file():
            with replacing(target) as partial:
                shutil.copyfile(mirrored, partial)
                checksum.require(partial, str(mirrored), "Delete it, or put the public file there.")
            continue
        try:
            download(f"{host}/{pin['repository']}/{pin['commit']}/{pin['path']}", target, checksum)
        except ObjdimsError as error:
            raise ObjdimsError(
                f"{pin['path']} could not be fetched. {error}\nConnect to the internet, run `dvc "
                f"pull`, or put the file at {pin['repository']}/{pin['path']} in a folder and set "
                "OBJDIMS_MIRROR to that folder. `objdims demo` needs no download."
            ) from None
