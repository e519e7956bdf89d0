"""The work for one network, and across networks."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from objdims.analyses.analysis import Given, Output, Source, stack_networks
from objdims.analyses.encoding.fitting import Fitted, Fitter, HeldOut, Split
from objdims.analyses.encoding.maps import volumes
from objdims.analyses.encoding.regions import (
    summarize_partition,
    summarize_regions,
    summarize_time_bins,
)
from objdims.analyses.encoding.summary import Resampler, is_reliable
from objdims.analyses.encoding.tables import CHOSEN, WINDOW
from objdims.analyses.encoding.targets import Block, blocks_of, chunks, target_table
from objdims.analyses.encoding.verdicts import RegionSamples, compare_networks, decide_claims
from objdims.analyses.encoding.views import Views, bands_of, images_of
from objdims.analyses.work import Work
from objdims.core.arrays import Bools, Ints
from objdims.core.encoder import NO_WINDOW, Encoder
from objdims.core.features import Features
from objdims.core.kinds import COVARIATES
from objdims.core.recordings import FEWEST_ENCODED, MOST_KEPT, Recordings, Volume
from objdims.core.windows import WINDOWS

_FEWEST_IN_A_SHARE = 1000  # Targets. Each share decomposes the features anew.


def _fit_share(
    blocks: Sequence[Block],
    layers: Sequence[Views],
    split: Split,
    kept: Bools,
    with_fields: bool,
    work: Work,
) -> list[tuple[Ints, Fitted]]:
    """For each chunk, its rows of the table of targets and their fit."""
    fitted = []
    for chunk in chunks(blocks, kept):
        trained = min(len(set(split.owners[f.train[chunk.shown[f.train]]])) for f in split.folds)
        if chunk.shown.sum() < FEWEST_ENCODED or trained < 3:
            continue
        own = (fitter := Fitter(chunk, split, work.for_targets)).held_out(layers)
        r, ceiling = np.where(chunk.spread, [own.r, chunk.ceiling], np.nan)
        reliable = is_reliable(ceiling, int(chunk.shown.sum()))
        fields = list(fitter.fields(layers, own.view)) if with_fields else []
        fitted.append((chunk.columns, Fitted(replace(own, r=r), ceiling, reliable, fields)))
        del chunk, fitter
    return fitted


def fit_targets(
    recordings: Recordings,
    layers: Sequence[Views],
    split: Split,
    work: Work,
    kept: Bools,
    with_fields: bool = False,
) -> Fitted:
    """Only the `kept` conditions are trained on and scored."""
    count, blocks = recordings.n_targets, blocks_of(recordings)
    n_shares = work.n_shares(min(len(blocks), count // _FEWEST_IN_A_SHARE))
    each = [(blocks[n::n_shares], layers, split, kept, with_fields) for n in range(n_shares)]
    pieces = deque(chain(*work.spread(_fit_share, each)))
    errors = np.zeros((len(layers) + 1, count, split.n_parts), np.float32)
    (r, ceiling), view = np.full((2, count), np.nan), np.zeros((count, 3), int)
    totals, reliable, fields = np.zeros(errors.shape[1:], np.float32), np.zeros(count, bool), []
    while pieces:  # Each is let go as it is copied.
        rows, own = pieces.popleft()
        errors[:, rows], totals[rows] = own.held_out.errors, own.held_out.totals
        r[rows], view[rows] = own.held_out.r, own.held_out.view
        ceiling[rows], reliable[rows] = own.ceiling, own.reliable
        fields += own.fields
    return Fitted(HeldOut(errors, totals, r, view), ceiling, reliable, fields)


def _split(given: Given) -> Split:
    recordings, stimuli = given.inputs.recordings, given.inputs.stimuli[given.inputs.main]
    assert recordings is not None
    images, conditions = images_of(recordings.conditions, stimuli)
    row = dict(zip(images, conditions.tolist(), strict=True))
    twins = [[row[name] for name in pair] for pair in stimuli.twins if set(pair) <= row.keys()]
    how = given.settings.n_folds, given.settings.seed
    return Split.draw(recordings.owners, np.array(twins, int).reshape(-1, 2), *how)


def _resampler(given: Given, split: Split) -> Resampler:
    return Resampler(split.n_parts, len(split.folds), given.settings.seed)


def _fit_covariates(given: Given, layers: list[Views], split: Split) -> tuple[Fitted, Fitted]:
    """Fit the covariates alone, and together with the network's layers."""
    covariates, recordings = given.inputs.covariates, given.inputs.recordings
    assert covariates and recordings
    stimuli = given.inputs.stimuli[given.inputs.main]
    images, conditions = images_of(recordings.conditions, stimuli)
    covered, covariate_rows = covariates.locate(stimuli)
    row_by_image = dict(zip(covered.images, covariate_rows, strict=True))
    rows = np.array([row_by_image.get(name, -1) for name in images])
    kept = np.isin(np.arange(len(split.owners)), conditions[rows >= 0])
    band = Features(COVARIATES, tuple(images), covariates.values[rows])
    both = [Views.of([*own.members, band], images, conditions) for own in layers]
    alone, joint = (
        fit_targets(recordings, own, split, given.work, kept)
        for own in ([Views.of([band], images, conditions)], both)
    )
    return alone, joint


def per_network(given: Given, source: Source) -> dict[str, Any]:
    recordings, main, split = given.inputs.recordings, given.inputs.main, _split(given)
    assert recordings is not None
    features, targets = [layer[main] for layer in source.layers], target_table(recordings)
    shown = images_of(recordings.conditions, given.inputs.stimuli[main])
    layers = [Views.of(own.members or [own], *shown) for own in features]
    every, names = np.ones(len(split.owners), bool), [own.layer for own in features]
    is_kept = len(targets) * len(every) <= MOST_KEPT
    fitted = fit_targets(recordings, layers, split, given.work, every, is_kept)
    scored, (layer, window, _) = ~np.isnan(fitted.r2), fitted.held_out.view.T
    table = targets.assign(r=fitted.held_out.r, r2=fitted.r2, ceiling_r2=fitted.ceiling)
    table["layer"] = np.where(scored, np.array(names)[layer], "")
    table[WINDOW] = np.where((scored & (window != NO_WINDOW))[:, None], WINDOWS[window], np.nan)
    resampler = _resampler(given, split)
    tables, samples = summarize_regions(source.name, names, targets, fitted, resampler)
    tables = {"encoding": table} | tables
    if targets["time"].notna().any():
        tables["encoding_timecourse"] = summarize_time_bins(targets, fitted, resampler)
    else:
        del table["time"]
    del table["subject"]
    partition_samples: list[RegionSamples] = []
    if given.inputs.covariates and not features[0].members:
        alone, joint = _fit_covariates(given, layers, split)
        table["unique_r2"] = joint.r2.clip(0) - alone.r2.clip(0)
        tables["encoding_partition"], partition_samples = summarize_partition(
            source.name, targets, alone, joint, resampler
        )
    labels = targets["region"].to_numpy(str), targets["target"].to_numpy(str)
    bands = tuple(bands_of(source.name, own) for own in features)
    encoder = Encoder(source.name, bands, *labels, targets["time"].to_numpy(), tuple(fitted.fields))
    for own in tables.values():
        own.insert(0, "network", source.name)
    resampled = {"samples": samples, "partition_samples": partition_samples}
    return tables | resampled | {"encoder": encoder if is_kept else None}


def across(given: Given, sources: list[Source], results: list[Any]) -> Output:
    recordings, split, maps = given.inputs.recordings, _split(given), dict[str, Volume]()
    assert recordings is not None
    names = dict.fromkeys(n for own in results for n in own if isinstance(own[n], pd.DataFrame))
    tables: dict[str, pd.DataFrame] = {}
    for name in names:
        having = [{name: own[name]} for own in results if name in own]
        tables |= stack_networks(given, sources, having).tables
    resampler = _resampler(given, split)
    samples = [entry for result in results for entry in result["samples"]]
    claims = decide_claims(samples, resampler)
    tables["encoding_summary"] = tables["encoding_summary"].merge(
        claims.assign(layer=CHOSEN), "left"
    )
    verdicts = dict(
        zip(zip(claims["region"], claims["network"], strict=True), claims["verdict"], strict=True)
    )
    tables["encoding_differences"] = compare_networks(samples, verdicts, resampler)
    if samples := [entry for result in results for entry in result["partition_samples"]]:
        claims = decide_claims(samples, resampler)
        tables["encoding_partition"] = tables["encoding_partition"].merge(claims)
    for source, own in zip(sources, results, strict=True):
        maps |= volumes(recordings, source, own["encoding"])
    design = {"n_folds": len(split.folds), "n_objects": len(set(split.owners))}
    design["n_conditions"] = len(split.owners)
    encoders = tuple(own["encoder"] for own in results if own["encoder"])
    return Output(tables, {"encoding": design}, encoders=encoders, maps=maps)
