"""All populations' targets as the rows of one table, with their mean responses in chunks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from objdims.core.arrays import Bools, Floats, Ints
from objdims.core.recordings import Population, Recordings
from objdims.inputs.nesting import find_encoding_nuisance
from objdims.stats.encoding import ceilings
from objdims.stats.objects import group_means
from objdims.stats.runs import RunDesign

_VALUES_PER_CHUNK = 50_000_000  # Each chunk decomposes the features anew, which then costs little.
_FEW_GAPS = 0.1  # A target that lacks more of the conditions is fitted on its own ones.


def target_table(recordings: Recordings) -> pd.DataFrame:
    """A row for each target and time bin. With several subjects, their names lead the targets'."""
    pieces, is_group = [], len({own.subject for own in recordings.populations}) > 1
    for own in recordings.populations:
        names = np.char.add(f"{own.subject}/" * is_group, own.targets).repeat(own.n_times)
        times = np.nan if own.times is None else np.tile(own.times, len(own.targets))
        pieces.append(
            pd.DataFrame(
                {"region": own.region, "target": names, "time": times, "subject": own.subject}
            )
        )
    return pd.concat(pieces, ignore_index=True)


@dataclass(frozen=True)
class Chunk:
    """Targets that are fitted on the same conditions."""

    columns: Ints  # (targets,) Rows of the table of targets.
    shown: Bools  # (conditions,)
    z_scores: Floats  # (targets, conditions), 0 where there is no response
    present: Bools | None  # The same shape, if some of the shown conditions lack a response.
    mean: Floats  # (targets,)
    spread: Floats
    ceiling: Floats
    nuisance: Floats | None  # (conditions, regressors) What runs and drift confound.


@dataclass(frozen=True)
class Block:
    """Targets that are read together."""

    population: Population
    columns: Ints  # Of its source.
    start: int  # Their first row in the table of targets.
    design: RunDesign
    nuisance: Floats | None  # (the population's conditions, regressors)

    def means(self, n_conditions: int) -> tuple[Floats, Floats]:
        """(targets, conditions), NaN where there is no response, and their ceilings."""
        population = self.population
        values = population.source.read(population.observations, self.columns)
        values = values.reshape(len(values), -1)
        adjusted = self.design.compute_means(values)
        if self.design.block_count > 1:  # Predictions keep the baseline of the user's units.
            adjusted = adjusted + group_means(values, np.zeros(len(values), int))
        means = np.full((values.shape[1], n_conditions), np.nan)
        means[:, np.unique(population.conditions)] = adjusted.T
        if self.design.condition_count == len(values):  # There are no repeats.
            return means, np.full(len(means), np.nan)
        return means, ceilings(values, self.design, adjusted, self.nuisance)

    def embed_nuisance(self, n_conditions: int) -> Floats | None:
        """Return the regressors over all the study's conditions, with 0 for those not shown."""
        if self.nuisance is None:
            return None
        regressors = np.zeros((n_conditions, self.nuisance.shape[1]))
        regressors[np.unique(self.population.conditions)] = self.nuisance
        return regressors


def blocks_of(recordings: Recordings) -> list[Block]:
    blocks, start = [], 0
    for population in recordings.populations:
        design = RunDesign(population.conditions, population.runs)
        nuisance = find_encoding_nuisance(population, design)
        for columns in population.column_blocks():
            blocks.append(Block(population, columns, start, design, nuisance))
            start += len(columns) * population.n_times
    return blocks


def _pieces(means: Floats, kept: Bools) -> Iterator[tuple[Bools, Ints]]:
    """The conditions to fit on, and the rows that are fitted on them."""
    present = ~np.isnan(means) & kept
    usual = present.sum(0) > 0
    is_nearly_whole = present.sum(1) >= (1 - _FEW_GAPS) * usual.sum()
    yield usual, np.flatnonzero(is_nearly_whole)
    for row in np.flatnonzero(~is_nearly_whole):
        yield present[row], np.array([row])


def _standardised(means: Floats, shown: Bools) -> tuple[Floats, Bools, Floats, Floats]:
    present = ~np.isnan(means) & shown
    counts = np.maximum(present.sum(1), 1)
    values = np.where(present, means, 0)
    mean = values.sum(1) / counts
    values -= mean[:, None]
    values *= present
    spread = np.sqrt(np.vecdot(values, values) / counts)
    spread[spread <= 1e-12 * np.abs(mean)] = 0
    values /= np.where(spread, spread, np.inf)[:, None]
    return values.astype(np.float32), present, mean, spread


def chunks(blocks: Sequence[Block], kept: Bools) -> Iterator[Chunk]:
    """Only the `kept` conditions count."""
    waiting, size = defaultdict[tuple[bytes, bytes], list[tuple[Any, ...]]](list), 0

    def flushed() -> Iterator[Chunk]:
        while waiting:
            (key, nuisance_key), pieces = waiting.popitem()
            columns, z_scores, present, *rest = map(np.concatenate, zip(*pieces, strict=True))
            pieces.clear()
            shown = np.frombuffer(key, bool)
            is_whole = present.sum() == shown.sum() * len(columns)
            nuisance = np.frombuffer(nuisance_key).reshape(len(kept), -1) if nuisance_key else None
            mean, spread, ceiling = rest
            mask = None if is_whole else present
            yield Chunk(columns, shown, z_scores, mask, mean, spread, ceiling, nuisance)

    for block in blocks:
        means, ceiling = block.means(len(kept))
        regressors = block.embed_nuisance(len(kept))
        nuisance_key = b"" if regressors is None else regressors.tobytes()
        for shown, rows in (own for own in _pieces(means, kept) if len(own[1])):
            own = _standardised(means if len(rows) == len(means) else means[rows], shown)
            waiting[shown.tobytes(), nuisance_key].append((block.start + rows, *own, ceiling[rows]))
        size += means.size
        if size >= _VALUES_PER_CHUNK:
            size = 0
            yield from flushed()
    yield from flushed()
