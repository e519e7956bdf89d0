"""A run's name and colour, which tell it from the others of its study."""

import colorsys
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from objdims.core.errors import listing

Params = Mapping[str, str]
_MOST_NAMED = 3
_OF_RECIPE = ("model", "pooling", "fit")
_OF_NETWORKS = ("networks", "features", "definitions", "test_sets", "combine")


def _data(params: Params) -> frozenset[tuple[str, str]]:
    """The hashes of all files but features, which belong to their network."""
    files = ((key, own) for key, own in params.items() if key.startswith("sha256/"))
    return frozenset(pair for pair in files if not pair[0].startswith("sha256/features/"))


def _settings(params: Params, first: Params, has_same_data: bool) -> Iterator[str]:
    """With other data, the study's keys differ as a matter of course."""
    paths = {f"study/{key.split('/')[1]}" for key in params if key.startswith("sha256/")}
    for key, value in params.items():
        *within, name = key.split("/")
        if first.get(key, value) == value or key in ("k", "network", "objdims", *paths):
            continue
        of_study = within == ["study"] and has_same_data and name not in _OF_NETWORKS
        if of_study or within in ([], ["finetuning"]):
            yield f"{name}={value}" if len(value) < 24 else f"other {name}"


def _of_network(params: Params, first: Params) -> Iterator[str]:
    for key, value in params.items():
        match key.split("/") if first.get(key) != value else ():
            case ["layers", _, "layer"]:
                yield f"layer {value}"
            case ["layers", *_, "weights_sha256"] if key in first:
                yield "other weights"
            case ["layers", *_, name] if key in first and name in _OF_RECIPE:
                yield f"{name}={value}"


def looks(name: str, params: Params, earlier: Sequence[tuple[str, Params]]) -> dict[str, str]:
    """As tags. The name says how the run differs from the study's first, and its network's."""
    runs = [*(own for _, own in earlier), params]
    number = list(dict.fromkeys(map(_data, runs))).index(_data(params)) + 1
    first = next(own for own in runs if own.get("network") == params["network"])
    changes = [*_settings(params, runs[0], number == 1), *_of_network(params, first)]
    parts = name, listing(dict.fromkeys(changes), _MOST_NAMED), f"data {number}" * (number > 1)
    name = ", ".join(filter(None, parts))
    taken = {own for own, _ in earlier}
    if name in taken and params["objdims"] != first.get("objdims"):
        name += f", objdims {params['objdims']}"
    names = (f"{name} ({n})" if n > 1 else name for n in count(1))
    # Steps of the golden angle keep neighbours far apart in hue.
    hue, lightness = (0.58 + 0.382 * len(earlier)) % 1, (0.38, 0.58, 0.48)[len(earlier) % 3]
    colour = bytes(round(255 * own) for own in colorsys.hls_to_rgb(hue, lightness, 0.65))
    unused = next(own for own in names if own not in taken)
    return {"mlflow.runName": unused, "mlflow.runColor": f"#{colour.hex()}"}
