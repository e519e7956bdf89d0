"""A read-out as one self-describing .npz file."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path

from objdims.core.errors import ObjdimsError
from objdims.core.features import Band
from objdims.core.readout import COVERAGE, Readout
from objdims.core.recipe import Recipe
from objdims.io.bundles import read_bundle, write_bundle

READOUTS = "readouts"
_DESCRIPTION = ("network", "layer", "recipe", "dimensions", "scales", "bands")
_ARRAYS = [field.name for field in fields(Readout) if field.name not in _DESCRIPTION]


def write_readout(path: Path, readout: Readout, provenance: Mapping[str, object]) -> None:
    about = {name: getattr(readout, name) for name in _DESCRIPTION}
    about |= {"recipe": readout.recipe and readout.recipe.to_dict(), "coverage": COVERAGE}
    about["bands"] = [asdict(band) for band in readout.bands]
    arrays = {name: getattr(readout, name) for name in _ARRAYS}
    write_bundle(path, "readout", {**about, **provenance}, arrays)


def read_readout(path: Path) -> Readout:
    about, arrays = read_bundle(path, "readout")
    try:
        recipe = about["recipe"] and Recipe.from_dict(about["recipe"])
        scales = tuple(map(tuple, about.get("scales", ())))
        dimensions = tuple(about["dimensions"])
        layer = recipe.layer if recipe else about["layer"]
        bands = tuple(map(Band.from_dict, about.get("bands", ())))
        name = about["network"]
        return Readout(name, layer, recipe, dimensions, scales=scales, bands=bands, **arrays)
    except (KeyError, TypeError):
        raise ObjdimsError(f"{path} is incomplete. Run the study again.") from None
