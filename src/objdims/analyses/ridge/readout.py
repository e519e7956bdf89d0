"""Fitting a read-out to all rated images, and scoring new ones with it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from objdims.analyses.ridge.fitting import HeldOut, fit_ridge
from objdims.analyses.ridge.tables import INTERVALS
from objdims.analyses.shared.design import Design
from objdims.analyses.shared.folds import Part
from objdims.core.arrays import Bools, Floats
from objdims.core.errors import ObjdimsError
from objdims.core.features import Features
from objdims.core.ratings import Ratings
from objdims.core.readout import COVERAGE, Readout
from objdims.stats import calibration
from objdims.stats.bands import decompose_mixes
from objdims.stats.calibration import familiar_range, familiarity, half_widths
from objdims.stats.components import Scaling
from objdims.stats.objects import object_means
from objdims.stats.patterns import by_dimension

FLAG = "unlike_training"
_IMAGES_PER_BLOCK = 256


def fit_readout(
    network: str, ratings: Ratings, layers: Sequence[Features], held_out: Mapping[str, HeldOut]
) -> Readout:
    """Ridge on the layer with the smallest leave-one-object-out error over all dimensions."""
    design = held_out[layers[0].layer].design
    owners = design.ratings.owners[design.objects]
    candidates = ((layer, *_fit_all(layer, design)) for layer in layers)
    layer, _, scaling, weights, intercept = min(candidates, key=lambda candidate: candidate[1])
    widths = [
        half_widths(residuals, owners[rated], COVERAGE)
        for residuals, rated in _rated_residuals(held_out[layer.layer])
    ]
    values, spread = layer.of(design.stimuli.images), np.nanstd(ratings.values, 0)
    measures = []
    for fold in design.folds:
        own = Scaling.fit(train := values[fold.train])
        prototypes = object_means(own.apply(train), owners[fold.train])
        measures.append(familiarity(own.apply(values[fold.test]), prototypes))
    return Readout(
        network,
        layer.layer,
        layer.recipe,
        ratings.dimensions,
        group=np.zeros(len(spread), dtype=int),
        n_images=np.array([scaling.n_images]),
        unit_mean=scaling.mean[None],
        unit_gain=scaling.gain[None],
        weights=weights * spread,
        intercept=intercept * spread + np.nanmean(ratings.values, 0),
        half_width=by_dimension(design.patterns, widths, 0) * spread,
        prototypes=object_means(scaling.apply(values), owners).astype(np.float32),
        familiar_range=familiar_range(np.concatenate(measures)),
        scales=_get_scale_ends(ratings),
        bands=layer.bands,
    )


def _get_scale_ends(ratings: Ratings) -> tuple[tuple[float | None, float | None], ...]:
    """Return each dimension's lowest and highest possible rating, or None where it is unknown."""
    if ratings.scale is None:
        return ((None, None),) * len(ratings.dimensions)
    return tuple(
        (low if np.isfinite(low) else None, high if np.isfinite(high) else None)
        for low, high in ratings.scale.tolist()
    )


def _fit_all(layer: Features, design: Design) -> tuple[float, Scaling, Floats, Floats]:
    """The inner error, and the map from features to z-scored ratings."""
    values, best = layer.of(design.stimuli.images), list[Floats]()
    for components in decompose_mixes(values, (), layer.widths):
        fits = []
        for pattern in design.patterns:
            part = Part.of(design, np.arange(len(values)), components, pattern, None)
            fit = fit_ridge(design, part)
            fits.append(
                (fit.inner_error, *part.subset.shared_weights(fit.coefficients, fit.intercept))
            )
        own = [by_dimension(design.patterns, each, -1) for each in zip(*fits, strict=True)]
        own[1] = components.unit_weights(values, own[1])
        best = best or own
        best = [np.where(own[0] < best[0], *both) for both in zip(own, best, strict=True)]
    errors, weights, intercept = best
    return float(errors.sum()), components.scaling, weights, intercept


def _rated_residuals(held_out: HeldOut) -> Iterator[tuple[Floats, Bools]]:
    """For each pattern, the residuals of its rated images, and which those are."""
    residuals = held_out.residuals
    for pattern in held_out.design.patterns:
        rated = pattern.rated[held_out.design.objects]
        yield residuals[np.ix_(rated, pattern.columns)], rated


def apply_readout(readout: Readout, values: Floats) -> pd.DataFrame:
    """A row for each of (images, units): each dimension with its interval, and the flag."""
    if values.ndim != 2 or values.shape[1] != len(readout.weights):
        raise ObjdimsError(
            f"The read-out of {readout.network} takes {len(readout.weights)} units for each image, "
            f"and these features have shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ObjdimsError("The features hold values that are not finite. Extract them again.")
    scores = np.empty((len(values), len(readout.dimensions)))
    unlike = np.empty(len(values), dtype=bool)
    for group, count in enumerate(readout.n_images):
        scaling = Scaling(readout.unit_mean[group], readout.unit_gain[group], int(count))
        own = readout.group == group
        for start in range(0, len(values), _IMAGES_PER_BLOCK):
            rows = slice(start, start + _IMAGES_PER_BLOCK)
            z_scores = scaling.apply(values[rows])
            scores[rows, own] = z_scores @ readout.weights[:, own] + readout.intercept[own]
            if group == 0:
                measures = familiarity(z_scores, readout.prototypes)
                least, most = readout.familiar_range
                unlike[rows] = ((measures < least) | (measures > most)).any(1)
    # The prediction moves onto the scale first, so that its interval keeps a width.
    low, high = readout.ends[..., None]
    limits = scores[:, :, None].clip(low, high) + readout.half_width[:, None] * [0, -1, 1]
    limits = limits.clip(low, high)
    names = [f"{name}{end}" for name in readout.dimensions for end in ("", "_low", "_high")]
    table = pd.DataFrame(limits.reshape(len(values), -1), columns=names)
    return pd.concat([table, pd.Series(unlike, name=FLAG)], axis=1)


def interval_table(readout: Readout, held_out: HeldOut) -> pd.DataFrame:
    design = held_out.design
    fold_of = np.empty(len(design.objects), dtype=int)
    for index, fold in enumerate(design.folds):
        fold_of[fold.test] = index
    coverage = [
        calibration.checked_coverage(residuals, design.objects[rated], fold_of[rated], COVERAGE)
        for residuals, rated in _rated_residuals(held_out)
    ]
    checked = by_dimension(design.patterns, coverage, 0)
    scales = np.array(readout.scales, dtype=float)
    rows = zip(readout.dimensions, readout.half_width, checked, scales, strict=True)
    return INTERVALS.of((readout.network, readout.layer, *own, *ends) for *own, ends in rows)


def prediction_table(network: str, held_out: HeldOut) -> pd.DataFrame:
    """Each rated object's mean prediction while it was held out, in the sheet's units."""
    ratings = held_out.design.ratings
    z_scores = object_means(held_out.z_scores, held_out.design.objects)
    predictions = z_scores * np.nanstd(ratings.values, 0) + np.nanmean(ratings.values, 0)
    columns = {
        "network": network,
        "object": np.repeat(np.array(ratings.objects, dtype=object), len(ratings.dimensions)),
        "dimension": ratings.dimensions * len(ratings.objects),
        "rating": ratings.values.ravel(),
        "prediction": predictions.ravel(),
        "error_in_sd": (z_scores - held_out.design.z_scores).ravel(),
    }
    if ratings.images:  # The table has a row for each object.
        keys = ["network", "object", "dimension"]
        return pd.DataFrame(columns).groupby(keys, sort=False, as_index=False).mean().dropna()
    return pd.DataFrame(columns).dropna(subset="rating", ignore_index=True)
