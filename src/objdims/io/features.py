"""Feature folders: features.npy and file_names.txt, and our recipe.json and manifest.csv."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError, listing
from objdims.core.features import Features
from objdims.core.layer_order import sort_layers
from objdims.core.names import slug
from objdims.core.recipe import Recipe
from objdims.core.windows import POOLING, WINDOWS
from objdims.io.files import read_record, replacing, write_record, write_text
from objdims.io.grid import read_names
from objdims.io.manifest import MANIFEST, image_name

VALUES, NAMES, RECIPE, LAYERS = "features.npy", "file_names.txt", "recipe.json", "layers.json"
WINDOWED = "windows.npy"
# What a network's folder holds at its top.
MARKERS = (VALUES, NAMES, RECIPE, LAYERS, MANIFEST, WINDOWED)
UNKNOWN_LAYER = "features"


def is_feature_folder(folder: Path) -> bool:
    return (folder / VALUES).exists() or any(folder.glob(f"*/{VALUES}"))


def layer_folders(folder: Path) -> list[Path]:
    """Return the directory of each layer: `folder` itself, or a subdirectory for each."""
    if (folder / VALUES).exists():
        return [folder]
    if (folder / LAYERS).exists():
        return [folder / slug(layer) for layer in read_record(folder / LAYERS, "layers")["layers"]]
    if not (found := [path.parent for path in folder.glob(f"*/{VALUES}")]):
        raise ObjdimsError(f"There is no {VALUES} in {folder}. `objdims extract` writes one.")
    return sorted(found)


def read_network(folder: Path) -> list[Features]:
    """Return a network's layers in canonical order, so the last is its headline layer."""
    paths = layer_folders(folder)
    layers = [_read_layer(path, UNKNOWN_LAYER if path == folder else path.name) for path in paths]
    models = {layer.recipe.model for layer in layers if layer.recipe}
    if len(models) > 1 or len({layer.layer for layer in layers}) < len(layers):
        raise ObjdimsError(f"{folder} holds several networks. Give each subfolder on its own.")
    depths = {}
    if (folder / LAYERS).exists():
        depths = read_record(folder / LAYERS, "layers").get("depths", {})
    return sort_layers(layers, depths)


def _mapped(path: Path, n_images: int) -> Floats:
    """(images, values)"""
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise ObjdimsError(
            f"{path} is not a whole array of numbers ({error}). Save it again."
        ) from None
    if values.dtype.kind not in "fiub" or values.ndim < 2 or len(values) != n_images:
        raise ObjdimsError(
            f"{path} holds {values.dtype} of shape {values.shape}. It needs a row of "
            f"numbers for each of the {n_images} lines in {NAMES}."
        )
    return np.asarray(values).reshape(n_images, math.prod(values.shape[1:]))


def _read_layer(folder: Path, default_name: str) -> Features:
    names = tuple(image_name(name) for name in read_names(folder / NAMES))
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ObjdimsError(f"{folder / NAMES} lists {listing(twice)} more than once.")
    values, windows = _mapped(folder / VALUES, len(names)), None
    recipe = _read_recipe(folder / RECIPE) if (folder / RECIPE).exists() else None
    if recipe and recipe.has_windows:
        windows = _mapped(folder / WINDOWED, len(names)).reshape(len(names), len(WINDOWS), -1)
    return Features(
        recipe.layer if recipe else default_name, names, values, recipe, windows=windows
    )


def _read_recipe(path: Path) -> Recipe:
    try:
        return Recipe.from_dict(read_record(path, "recipe"))
    except (KeyError, TypeError):
        raise ObjdimsError(f"{path} is incomplete. Extract the features again.") from None


def _write_rows(path: Path, count: int, rows: Iterable[Floats]) -> None:
    """Stream one row per image to disk, so that memory does not grow with their number."""
    with replacing(path) as partial, partial.open("wb") as file:
        for index, row in enumerate(rows):
            if index == 0:
                header = {"descr": "<f4", "fortran_order": False, "shape": (count, row.size)}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(row.astype("<f4").tobytes())


def write_layer(
    folder: Path, images: Sequence[str], rows: Iterable[Floats], recipe: Recipe | None
) -> None:
    _write_rows(folder / VALUES, len(images), rows)
    write_text(folder / NAMES, "".join(f"{name}\n" for name in images))
    if recipe:
        write_record(folder / RECIPE, "recipe", recipe.to_dict())


def write_network(
    folder: Path, images: Sequence[str], taps: Sequence[tuple[Recipe, Iterable[Floats]]]
) -> None:
    """Write a network's layers. `taps` must be in the order of the forward pass.

    A layer's values through the windows are a tap of their own, and go into its folder.
    """
    windows = {recipe.layer: rows for recipe, rows in taps if recipe.pooling == POOLING}
    layers = [(recipe, rows) for recipe, rows in taps if recipe.pooling != POOLING]
    places = plan_layers(folder, [recipe.layer for recipe, _ in layers], is_depth_order=True)
    for place, (recipe, rows) in zip(places, layers, strict=True):
        write_layer(place, images, rows, replace(recipe, has_windows=recipe.layer in windows))
        if recipe.layer in windows:
            _write_rows(place / WINDOWED, len(images), windows[recipe.layer])


def plan_layers(folder: Path, layers: Sequence[str], *, is_depth_order: bool = False) -> list[Path]:
    """Record a network's layers, with their depths if known, and return a directory for each."""
    if len(layers) == 1:
        return [folder]
    record: dict[str, object] = {"layers": list(layers)}
    if is_depth_order:
        record["depths"] = {layer: depth for depth, layer in enumerate(layers, 1)}
    write_record(folder / LAYERS, "layers", record)
    return [folder / slug(layer) for layer in layers]
