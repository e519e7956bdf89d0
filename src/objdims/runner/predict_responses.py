"""A fitted population's responses to new images."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from objdims.analyses.encoding.prediction import apply_encoder
from objdims.analyses.encoding.tables import CHOSEN
from objdims.core.encoder import NO_WINDOW, Encoder
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import with_nearest
from objdims.core.sheets import is_called
from objdims.core.table import where
from objdims.io.bundles import kind_of
from objdims.io.encoders import read_encoder
from objdims.io.results import load_results
from objdims.runner.new_images import NewImages
from objdims.runner.predict import checkpoints_for, describe_preprocessing, study_checkpoints

MOST_VALUES = 100_000_000  # Images x targets.


def are_all_of(run: Path) -> bool:
    """Whether encoding models are all that a run or a file has to predict with."""
    if run.is_file():
        return kind_of(run) == "encoder"
    provenance = load_results(run).provenance
    return bool(provenance["study"].get("responses")) and not provenance["readouts"]


def find_encoder(
    run: Path, network: str | None, region: str, new: NewImages
) -> tuple[Encoder, dict[str, Path]]:
    if run.is_file():
        return read_encoder(run), {}
    results = load_results(run)
    if not (files := results.provenance.get("encoders")):
        raise ObjdimsError(f"{run} has no encoding model. Its report says what was fitted.")
    if network and network not in files:
        raise ObjdimsError(f"{run} has no encoding model of {network}, only of {listing(files)}.")
    rows = where(results["encoding_summary"], layer=CHOSEN)
    wanted = rows[[is_called(name, region) for name in rows["region"]]]
    scores = (wanted if len(wanted) else rows).groupby("network", sort=False)["median_r2"].mean()
    names = [network] if network else scores.sort_values(ascending=False, kind="stable").index
    encoders = (read_encoder(results.verified(files[name])) for name in names)
    return min(encoders, key=lambda own: new.misfit(own.layers[0])), study_checkpoints(results)


def target_titles(encoder: Encoder, kept: list[int]) -> list[str]:
    """REGION/TARGET@TIME, without the parts that tell none apart."""
    regions, targets, times = (
        own[kept] for own in (encoder.regions, encoder.targets, encoder.times)
    )
    is_mixed = len(set(regions)) > 1
    return [
        f"{region}/" * is_mixed + target + f"@{time:g}" * (not np.isnan(time))
        for region, target, time in zip(regions.tolist(), targets.tolist(), times, strict=True)
    ]


def predict(
    run: Path, new: NewImages, network: str | None, region: str | None, checkpoint: Path | None
) -> pd.DataFrame:
    encoder, checkpoints = find_encoder(run, network, region := region or "*", new)
    every = np.unique(encoder.regions).tolist()
    if not (regions := [name for name in every if is_called(name, region)]):
        raise ObjdimsError(f"--region: {run} has no region {with_nearest(region, every)}.")
    kept = np.flatnonzero(np.isin(encoder.regions, regions))
    fields = [own for own in encoder.fields if np.isin(own.columns, kept).any()]
    if not (used := sorted({own.layer for own in fields})):
        raise ObjdimsError(f"No target of {listing(regions)} could be fitted.")
    bands = list(dict.fromkeys(band for layer in used for band in encoder.layers[layer]))
    checkpoints = checkpoints_for(bands, checkpoints, checkpoint)
    windows = any(own.window != NO_WINDOW for own in fields)
    features = dict(
        zip(bands, new.features(bands, checkpoints, bool(network), windows), strict=True)
    )
    layers = {layer: [features[band] for band in encoder.layers[layer]] for layer in used}
    images = features[bands[0]].images
    if len(images) * len(encoder.targets) > MOST_VALUES:
        raise ObjdimsError(
            f"{len(images):,} images x {len(encoder.targets):,} targets are over the limit of "
            f"{MOST_VALUES:,} responses. Give fewer images at a time."
        )
    values = apply_encoder(replace(encoder, fields=tuple(fields)), layers, images)[:, kept]
    labels = {"network": encoder.network, "layer": CHOSEN}
    labels["preprocessing"] = describe_preprocessing(bands, list(features.values()))
    titles = target_titles(encoder, kept.tolist())
    if clash := {"image", *labels} & set(titles):
        raise ObjdimsError(
            f"The target {listing(clash)} has the name of another column. Rename it."
        )
    parts = [pd.Series(images, name="image"), pd.DataFrame(values, columns=titles)]
    return pd.concat([*parts, pd.DataFrame(labels, range(len(images)))], axis=1)
