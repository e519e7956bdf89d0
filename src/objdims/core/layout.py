"""Which object an image shows, told from its path."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import aliases, name_key, without_image_suffix

_SEPARATED_NUMBER = re.compile(r"[\s_.-]+\(?\d+[A-Za-z]?\)?$")
_NEGATIVE_NUMBER = re.compile(r"[\s_-]-\d+$")
_JOINED_NUMBER = re.compile(r"\(?\d+\)?$")


def infer_objects(images: Sequence[str], known: Iterable[str] = ()) -> list[str]:
    """The object of each image: its folder, or its file name less the exemplar's number.

    `known` holds the labels of the ratings or RDMs. They settle whether `bat1.png` is an object
    of its own or the first exemplar of `bat`.
    """
    keys = {key for label in known for key in aliases(label)}
    paths = [image.split("/") for image in images]
    from_files = _from_stems([without_image_suffix(path[-1]) for path in paths], keys)
    folders = {tuple(path[:-1]) for path in paths}
    folders_known = any(folder and name_key(folder[-1]) in keys for folder in folders)
    files_known = any(name_key(name) in keys for name in from_files)
    if len(folders) == 1 or (files_known and not folders_known):
        return from_files
    _refuse_namesakes(folders)
    return [path[-2] if len(path) > 1 else own for path, own in zip(paths, from_files, strict=True)]


def object_labels(conditions: Collection[str], images: Sequence[str]) -> Collection[str]:
    """RDMs' conditions, unless there is one for each image and folders gather those by object."""
    n_folders = len({image.rpartition("/")[0] for image in images})
    are_images = len(conditions) == len(images) and 1 < n_folders < len(images) / 1.5
    return () if are_images else conditions


def _without_number(stem: str) -> str:
    pattern = _SEPARATED_NUMBER if _SEPARATED_NUMBER.search(stem) else _JOINED_NUMBER
    return pattern.sub("", stem) or stem


def _from_stems(stems: list[str], keys: set[str]) -> list[str]:
    stripped = [_without_number(stem) for stem in stems]
    # Exemplars are not numbered below zero, so tilt_-45 and tilt_45 are objects.
    signed = {_without_number(stem) for stem in stems if _NEGATIVE_NUMBER.search(stem)}
    stripped = [stem if own in signed else own for stem, own in zip(stems, stripped, strict=True)]
    sizes = Counter(name_key(name) for name in stripped)
    in_groups = sum(size for size in sizes.values() if size > 1)
    numbered = len(sizes) > 1 and in_groups > len(stems) / 2
    objects = []
    for stem, short in zip(stems, stripped, strict=True):
        known = [name for name in (stem, _without_number(stem)) if name_key(name) in keys]
        objects.append(known[0] if known else short if numbered else stem)
    return objects


def _refuse_namesakes(folders: set[tuple[str, ...]]) -> None:
    by_name = defaultdict(set)
    for folder in filter(None, folders):
        by_name[name_key(folder[-1])].add(folder)
    for same in by_name.values():
        if len({folder[:-1] for folder in same}) > 1:
            raise ObjdimsError(
                f"The folders {listing(sorted('/'.join(folder) for folder in same))} share a name, "
                "and an image's folder names its object. Rename one, or list the images in a "
                "manifest with the columns image and object."
            )
