"""Scoring new images, or their features, with a fitted read-out."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from objdims.analyses.ridge.readout import apply_readout
from objdims.core.errors import ObjdimsError, listing
from objdims.core.features import Band, Features
from objdims.core.readout import Readout
from objdims.io.output_files import require_not_input, require_unedited, stage_output_files
from objdims.io.readouts import read_readout
from objdims.io.results import Results, load_results
from objdims.io.tables import write_table
from objdims.runner.new_images import NewImages, reads_text

_OUTPUT_KIND = "predictions"
_log = logging.getLogger(__name__)


def find_readout(run: Path, network: str | None, new: NewImages) -> tuple[Readout, dict[str, Path]]:
    """The read-out, and the checkpoints that the study's networks were loaded from."""
    if run.is_file():
        return read_readout(run), {}
    results = load_results(run)
    files = results.provenance["readouts"]
    if not files:
        raise ObjdimsError(f"{run} has no read-out, because its study has no ratings.")
    if network and network not in files:
        raise ObjdimsError(f"{run} has no read-out for {network}, only for {listing(files)}.")
    names = [network] if network else list(results["ranking"]["network"])
    readouts = [read_readout(results.verified(files[name])) for name in names]
    return min(readouts, key=lambda own: new.misfit(own.sources)), study_checkpoints(results)


def study_checkpoints(results: Results) -> dict[str, Path]:
    definitions = results.provenance["study"]["definitions"].items()
    return {name: Path(own["checkpoint"]) for name, own in definitions if own.get("checkpoint")}


def checkpoints_for(
    bands: Sequence[Band], stored: dict[str, Path], given: Path | None
) -> dict[str, Path]:
    seeing = list(dict.fromkeys(band.network for band in bands if not reads_text(band)))
    if given and len(seeing) > 1:
        raise ObjdimsError(f"--checkpoint could be meant for any of {listing(seeing)}.")
    return stored | ({(seeing or [bands[0].network])[0]: given} if given else {})


def describe_preprocessing(bands: Sequence[Band], features: Sequence[Features]) -> str:
    trained = [band.recipe for band in bands]
    if any(recipe and recipe.assumed for recipe in trained):
        _log.info("The training features' preprocessing is not published. ImageNet's is assumed.")
        return "assumed"
    recipes = [*trained, *(own.recipe for own in features)]
    return "recorded" if all(recipe and not recipe.assumed for recipe in recipes) else "unknown"


def _by_object(scores: pd.DataFrame, objects: list[str], readout: Readout) -> pd.DataFrame:
    """Beside each image, the mean over all images of its object."""
    means = scores[list(readout.dimensions)].groupby(objects).transform("mean")
    return pd.concat([pd.Series(objects, name="object"), means.add_suffix("_object")], axis=1)


def predict(
    run: Path, new: NewImages, network: str | None, checkpoint: Path | None
) -> pd.DataFrame:
    return score(*find_readout(run, network, new), new, network is not None, checkpoint)[0]


def score(
    readout: Readout,
    checkpoints: dict[str, Path],
    new: NewImages,
    vouched_for: bool,
    checkpoint: Path | None,
) -> tuple[pd.DataFrame, Features]:
    """With the features that the scores came from."""
    bands = readout.sources
    checkpoints = checkpoints_for(bands, checkpoints, checkpoint)
    features = new.features(bands, checkpoints, vouched_for)
    named = {band.network: own for band, own in zip(bands, features, strict=True)}
    whole = Features.joined(named) if readout.bands else features[0]
    scores = apply_readout(readout, whole.values)
    parts = [pd.Series(whole.images, name="image"), scores.iloc[:, :-1]]
    shown = new.objects_of(whole.images)
    if len(set(shown)) < len(shown) or any(map(reads_text, bands)):
        parts.append(_by_object(scores, shown, readout))
    labels = {"network": readout.network, "layer": readout.layer}
    labels["preprocessing"] = describe_preprocessing(bands, features)
    table = pd.concat([*parts, scores.iloc[:, -1:].assign(**labels)], axis=1)
    if table.columns.has_duplicates:
        clash = listing(table.columns[table.columns.duplicated()])
        raise ObjdimsError(
            f"The dimension {clash} has the name of another column. Rename it and run the study "
            "again."
        )
    return table, whole


def require_writable(out: Path, new: NewImages) -> None:
    """Raise unless `out` is free, or holds unedited predictions that are not an input."""
    require_not_input([out], new.iterate_input_files())
    require_unedited([out], _OUTPUT_KIND)


def write_predictions(out: Path, table: pd.DataFrame) -> None:
    with stage_output_files([out], _OUTPUT_KIND) as (staged_path,):
        write_table(staged_path, table, own_units=table.select_dtypes("float").columns)
