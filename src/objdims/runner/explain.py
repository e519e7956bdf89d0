"""Maps of what raises and lowers a predicted dimension or response: `objdims explain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from objdims.config.networks import BASELINE_NAMES
from objdims.core.arrays import Floats
from objdims.core.encoder import NO_WINDOW
from objdims.core.errors import ObjdimsError, listing
from objdims.core.features import Band
from objdims.core.names import name_key, slug, with_nearest, without_image_suffix
from objdims.core.progress import progress
from objdims.core.readout import Readout
from objdims.figures.files import render
from objdims.figures.heatmap import heatmap
from objdims.io.features import is_feature_folder
from objdims.io.images import find_images
from objdims.io.out_folder import staged_in
from objdims.io.pixels import decode_image, over_image, resize_and_crop
from objdims.runner import predict, predict_responses
from objdims.runner.new_images import NewImages, network_of, reads_text

_SHOWN_SIDE = 600  # Pixels.
_UNTRACEABLE = set(BASELINE_NAMES) - {"pixels"}


@dataclass(frozen=True)
class Linear:
    """One prediction as `weights` . (features - `means`) and a constant."""

    name: str
    bands: Sequence[Band]
    window: int
    weights: Floats  # (units,)
    means: Floats
    checkpoints: dict[str, Path]


def position_of(wanted: str, names: Sequence[str], flag: str) -> int:
    found = [n for n, name in enumerate(names) if name == wanted]
    found = found or [n for n, own in enumerate(names) if name_key(own) == name_key(wanted)]
    if not found:
        raise ObjdimsError(
            f"{flag}: there is no {with_nearest(wanted, names)}, only {listing(names)}."
        )
    return found[0]


def of_dimension(run: Path, name: str, network: str | None, new: NewImages) -> Linear:
    return of_readout(*predict.find_readout(run, network, new), name)


def of_readout(readout: Readout, checkpoints: dict[str, Path], name: str) -> Linear:
    column = position_of(name, readout.dimensions, "--dimension")
    gain, means = (own[readout.group[column]] for own in (readout.unit_gain, readout.unit_mean))
    weights = readout.weights[:, column] * gain
    return Linear(
        readout.dimensions[column], readout.sources, NO_WINDOW, weights, means, checkpoints
    )


def of_target(run: Path, name: str, network: str | None, new: NewImages) -> Linear:
    encoder, checkpoints = predict_responses.find_encoder(run, network, "*", new)
    titles = predict_responses.target_titles(encoder, list(range(len(encoder.targets))))
    column = position_of(name, titles, "--target")
    for field in encoder.fields:
        for place in np.flatnonzero(field.columns == column):
            own = field.weights[:, place]
            weights = (field.basis @ own if field.basis.size else own) * field.unit_gain
            bands = encoder.layers[field.layer]
            return Linear(
                titles[column], bands, field.window, weights, field.unit_mean, checkpoints
            )
    raise ObjdimsError(f"Target {titles[column]} has too few responses for an encoding model.")


class Explainer:
    """A combination's maps add up. Its text networks see no image, and have no part in them.

    It also serves any other `Linear` of the same bands and window.
    """

    def __init__(self, linear: Linear, checkpoint: Path | None, device: str) -> None:
        from objdims.networks.attribution import Attribution

        checkpoints = predict.checkpoints_for(linear.bands, linear.checkpoints, checkpoint)
        self._parts, start = [], 0
        for band in linear.bands:
            window = linear.window if band.recipe and band.recipe.has_windows else NO_WINDOW
            units = slice(start, start := start + band.n_units * (1 + (window != NO_WINDOW)))
            if reads_text(band):
                continue
            if not band.recipe or band.recipe.transform or band.recipe.model in _UNTRACEABLE:
                raise ObjdimsError(
                    f"Maps need a network that objdims can load and trace, and {band.network} is "
                    "none. Choose another --network."
                )
            how = {"layers": (band.layer,), "pooling": band.recipe.pooling.replace("none", "auto")}
            network = network_of(band, checkpoints).model_copy(update=how)
            self._parts.append((Attribution(network, band.recipe, window, device), units))
        if not self._parts:
            raise ObjdimsError("This read-out sees no images. Choose another --network.")

    def __call__(self, image: Image.Image, linear: Linear) -> Floats:
        """(height, width)"""
        maps = []
        for attribution, units in self._parts:
            steps = attribution.model.preprocessing
            places = attribution(
                resize_and_crop(image, steps), linear.weights[units], linear.means[units]
            )
            maps.append(over_image(places, image.size, steps))
        return np.sum(maps, axis=0)


def _file_stems(images: Sequence[str], name: str) -> list[str]:
    """Endings stay only where they tell images apart."""
    stems = [without_image_suffix(image) for image in images]
    apart = stems if len({stem.casefold() for stem in stems}) == len(stems) else images
    return [f"{slug(stem)}-{slug(name)}" for stem in apart]


def explain(
    linear: Linear, images: Path, out: Path, checkpoint: Path | None, device: str
) -> dict[str, Path]:
    """Returns each image's .npy file. Maps of other dimensions in `out` stay."""
    if is_feature_folder(images):
        raise ObjdimsError(f"{images} holds features, and maps need the images themselves.")
    (files := find_images(images)).inspect()
    stems = dict(zip(files.paths, _file_stems(list(files.paths), linear.name), strict=True))
    expected = [f"{stem}.{kind}" for stem in stems.values() for kind in ("npy", "png")]
    with staged_in(out, expected, lambda _: False, files.paths.values()) as staging:
        explainer = Explainer(linear, checkpoint, device)
        for name, path in progress("Explaining images", files.paths.items()):
            image = decode_image(path)
            np.save(staging / f"{stems[name]}.npy", values := explainer(image, linear))
            image.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE))
            draw = partial(heatmap, np.asarray(image), values, name, linear.name)
            (staging / f"{stems[name]}.png").write_bytes(render(draw, False).png)
    return {name: out / f"{stem}.npy" for name, stem in stems.items()}
