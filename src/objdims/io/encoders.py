"""An encoding model as one self-describing .npz file."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from objdims.core.encoder import Encoder, Field
from objdims.core.errors import ObjdimsError
from objdims.core.features import Band
from objdims.io.bundles import read_bundle, write_bundle

ENCODERS = "encoders"
_LABELS, _NUMBERS = ("regions", "targets", "times"), ("layer", "window", "n_images")
_ARRAYS = ("columns", "unit_mean", "unit_gain", "basis", "weights", "intercept")


def write_encoder(path: Path, encoder: Encoder, provenance: Mapping[str, object]) -> None:
    about = {
        "network": encoder.network,
        "layers": [[asdict(band) for band in layer] for layer in encoder.layers],
        "fields": [{name: getattr(own, name) for name in _NUMBERS} for own in encoder.fields],
    }
    arrays = {name: getattr(encoder, name) for name in _LABELS}
    for number, own in enumerate(encoder.fields):
        arrays |= {f"{name}_{number}": getattr(own, name) for name in _ARRAYS}
    write_bundle(path, "encoder", {**about, **provenance}, arrays)


def read_encoder(path: Path) -> Encoder:
    about, arrays = read_bundle(path, "encoder")
    try:
        layers = tuple(tuple(map(Band.from_dict, layer)) for layer in about["layers"])
        fields = tuple(
            Field(**own | {name: arrays[f"{name}_{number}"] for name in _ARRAYS})
            for number, own in enumerate(about["fields"])
        )
        return Encoder(about["network"], layers, fields=fields, **{n: arrays[n] for n in _LABELS})
    except (KeyError, TypeError):
        raise ObjdimsError(f"{path} is incomplete. Run the study again.") from None
