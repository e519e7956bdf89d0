"""How names that people typed are compared, ordered and turned into file names."""

import difflib
import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from objdims.core.errors import ObjdimsError, listing

IMAGE_SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".pgm", ".ppm",
    ".avif",
)  # fmt: skip
_LOOKALIKES = str.maketrans(
    {"\u2019": "'", "\u2013": "-", "\u2014": "-", "\u2212": " -", "\u200b": None, "\ufeff": None}
)
# A hyphen before a number is its sign, unless it joins the number to a word: tilt_-45, but cup-2.
_SEPARATORS = re.compile(r"(?:[\s_]|(?<=[^\s_-])-|-(?!\.?\d))+")
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]{1,18}(\.0)?")


def name_key(name: str) -> str:
    """Names with one key are one name, whatever their case, separators or Unicode form."""
    folded = unicodedata.normalize("NFKC", name).translate(_LOOKALIKES).casefold()
    key = _SEPARATORS.sub(" ", folded).strip()
    key = key[:-1] if key.endswith(".") and key[-2:-1].isalnum() else key
    # Spreadsheets save 007 as 7 or 7.0.
    return str(int(key.removesuffix(".0"))) if _WHOLE_NUMBER.fullmatch(key) else key


def without_image_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def aliases(label: str) -> list[str]:
    """The keys that a label answers to, best first.

    `faca|knife` also answers to either half, and `fish hook` to `fishhook`.
    """
    keys = [name_key(without_image_suffix(part.strip())) for part in (label, *label.split("|"))]
    return keys + [re.sub(r"(?<!\d) | (?!\d)", "", key) for key in keys]


def match_labels(names: Sequence[str], labels: Iterable[str], where: str) -> dict[str, str]:
    """Map each label that stands for one of the names to that name. Exact spellings go first."""
    exact = {aliases(name)[0]: name for name in names}
    keys_of = {label: aliases(label) for label in dict.fromkeys(labels)}
    found = {label: exact[keys[0]] for label, keys in keys_of.items() if keys[0] in exact}
    loose = defaultdict(set)
    for name in set(names) - set(found.values()):
        for key in aliases(name):
            loose[key].add(name)
    spellings = defaultdict(set)
    for label, keys in keys_of.items():
        fits = set() if label in found else {name for key in keys for name in loose.get(key, ())}
        if len(fits) > 1:
            raise ObjdimsError(f"{where}: '{label}' could be {listing(sorted(fits))}. Rename it.")
        for name in fits:
            found[label] = name
            spellings[name].add(keys[0])
    for name, keys_used in spellings.items():
        if len(keys_used) > 1:
            raise ObjdimsError(
                f"{where}: {listing(sorted(keys_used))} all match '{name}'. Rename one."
            )
    return found


def spoken(name: str) -> str:
    """An object's name as it would stand in a sentence. Of `faca|knife`, it is the second half."""
    return " ".join(name.rpartition("|")[2].replace("_", " ").split())


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Sort key under which hammer2 comes before hammer10."""
    parts = re.split(r"([0-9]{1,18})", name_key(name))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def with_nearest(name: str, candidates: Iterable[str]) -> str:
    """The name in quotes, followed by the candidates that look most like it."""
    by_key = {name_key(candidate): candidate for candidate in candidates}
    near = [by_key[key] for key in difflib.get_close_matches(name_key(name), by_key, 2, 0.5)]
    return f"'{name}'" + (f" (nearest: {listing(near)})" if near else "")


def listing_with_nearest(names: Sequence[str], candidates: Collection[str], most: int = 12) -> str:
    """Only the names that are shown are looked up, which is slow among many candidates."""
    return listing([*(with_nearest(own, candidates) for own in names[:most]), *names[most:]], most)


def is_plain(name: str) -> bool:
    """Whether a name is safe as it stands in a path, a DVC stage and a shell command."""
    return re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}", name) is not None


@cache
def slug(name: str) -> str:
    """A plain name. Names that had to change get a hash, so that two never share a slug."""
    if is_plain(name):
        return name
    letters = re.sub(r"[^A-Za-z0-9_]+", "-", unicodedata.normalize("NFKD", name)).strip("-_")
    return f"{letters[:60] or 'x'}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
