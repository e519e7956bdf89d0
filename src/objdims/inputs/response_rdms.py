"""Recordings as RDMs: one for each subject, region and time bin."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
import scipy

from objdims.config.recordings import Recorded
from objdims.core.arrays import Floats, Ints
from objdims.core.errors import ObjdimsError, listing
from objdims.core.rdms import CROSSNOBIS, Rdms, describe_distance
from objdims.core.recordings import Population, Recordings, Searchlight
from objdims.core.sheets import Account
from objdims.inputs.nesting import (
    create_rdm_nuisance,
    create_recording_nesting,
    drop_isolated_conditions,
)
from objdims.stats.distances import Distances
from objdims.stats.objects import group_means
from objdims.stats.searchlight import FEWEST_VOXELS, MOST_VOXELS, sphere_offsets

MOST_VALUES = 200_000_000  # Of a population in one time bin, and of a region's RDMs together.
_VALUES_AT_ONCE = 20_000_000


def _n_runs(own: Population) -> Ints:
    """(observations,) In how many runs each one's condition was shown."""
    if own.runs is None:
        return np.ones(len(own.conditions), int)
    return pd.Series(own.runs).groupby(own.conditions).transform("nunique").to_numpy()


def _has_crossed_runs(population: Population) -> bool:
    return bool((_n_runs(population) > 1).mean() > 0.5)


def _label_population(population: Population) -> str:
    return f"{population.region} (subject {population.subject})"


def choose_distance(keys: Recorded, recordings: Recordings, read_log: Account) -> tuple[str, str]:
    """The distance and the noise normalisation, the same for all of a study."""
    distance: str = keys.distance
    if distance == "auto":
        regions = by_region(recordings.populations)
        shares = [np.mean(list(map(_has_crossed_runs, region))) for region in regions]
        distance = CROSSNOBIS if min(shares) > 0.5 else "correlation"
        if distance != CROSSNOBIS and max(shares) > 0:
            uncrossed = [p for p in recordings.populations if not _has_crossed_runs(p)]
            read_log.notes.append(
                f"{listing(map(_label_population, uncrossed))} has most conditions in one run "
                "only, so all RDMs are correlation distances instead of crossnobis. "
                "--distance crossnobis sets aside whoever has one run."
            )
    usual = "shrinkage" if distance == CROSSNOBIS else "none"
    return distance, usual if keys.noise == "auto" else keys.noise


def resolve_noise(recordings: Recordings, how: tuple[str, str]) -> tuple[str, str]:
    """Return `how`, with no normalisation if no subject's other runs allow any."""
    distances = (
        Distances(population.conditions, _get_runs(population), *how)
        for population in recordings.populations
    )
    if how[0] == CROSSNOBIS and all(distance.noise == "none" for distance in distances):
        return CROSSNOBIS, "none"
    return how


def _get_runs(population: Population) -> Ints:
    """Return the runs. Without any, each condition's nth repeat counts as its nth run."""
    if population.runs is not None:
        return population.runs
    return pd.Series(population.conditions).groupby(population.conditions).cumcount().to_numpy()


def _drop_uncrossed_subjects(
    populations: Sequence[Population], read_log: Account
) -> list[Population]:
    """Set aside subjects with no condition in two runs, unless that is true of all."""
    retained = []
    notes = []
    for population in populations:
        if _n_runs(replace(population, runs=_get_runs(population))).max() > 1:
            retained.append(population)
        else:
            notes.append(
                f"{_label_population(population)} has no condition in two runs, and gets no "
                "crossnobis RDM. --distance correlation serves all subjects."
            )
    read_log.notes += notes
    return retained or list(populations)


def _with_runs(own: Population, where: str, names: Sequence[str], account: Account) -> Population:
    if own.runs is None:
        own = replace(own, runs=_get_runs(own), onsets=None)
        account.notes.append(f"{where} has no runs, so each condition's nth repeat is its nth run.")
    if not (crossed := _n_runs(own) > 1).any():
        raise ObjdimsError(
            f"Crossnobis needs each condition in 2 or more runs, and {where} has none such. Use "
            "--distance correlation or euclidean."
        )
    if lone := [names[number] for number in np.unique(own.conditions[~crossed]).tolist()]:
        account.notes.append(f"{where}: in one run only, so not in its RDM: {listing(lone)}.")
    return own.with_observations(crossed)


def _without_gaps(own: Population, cells: Ints, where: str, account: Account) -> Population:
    """A target needs a value for each condition, and for crossnobis in each of its runs.

    A time bin in which most targets lack one does not count against them. It gets no RDM.
    """
    pieces = []
    for block in own.blocks():
        means = group_means(block.reshape(len(block), -1), cells) if np.isnan(block).any() else None
        found = np.zeros(block.shape[1:], bool) if means is None else np.isnan(means).any(0)
        pieces.append(found.reshape(block.shape[1:]))
    gaps = np.concatenate(pieces)
    is_sound = gaps.mean(0) <= 0.5
    if (lacking := (gaps[:, is_sound] if is_sound.any() else gaps).any(1)).all():
        averaged = "--distance correlation, which averages over runs, or "
        is_by_run = cells.max() + 1 > len(set(own.conditions))
        raise ObjdimsError(
            f"Every target of {where} is NaN for some condition{' or run' * bool(is_by_run)}, "
            f"which leaves none for an RDM. Use {averaged * bool(is_by_run)}--distance none."
        )
    if lacking.any():
        account.notes.append(
            f"{where}: {lacking.sum():,} targets lack a condition or run, and are not in its RDM."
        )
    return own.with_targets(~lacking)


def _in_whole_bins(rdms: Rdms, account: Account) -> Rdms:
    if rdms.times is None or (is_whole := ~np.isnan(rdms.values).any((0, 2))).all():
        return rdms
    if not is_whole.any():
        raise ObjdimsError(f"No time bin of {rdms.region} has responses of all subjects.")
    account.notes.append(
        f"{rdms.region}: set aside the time bins at {listing(rdms.times[~is_whole])}, in which "
        "some condition or run is NaN."
    )
    return replace(rdms, values=rdms.values[:, is_whole], times=rdms.times[is_whole])


def usable(
    populations: Sequence[Population],
    names: Sequence[str],
    how: tuple[str, str],
    account: Account,
    alike: bool,
) -> list[Population]:
    """One region's subjects, cut to what an RDM can be made of; if `alike`, to what all saw."""
    if how[0] == CROSSNOBIS:
        populations = [
            _with_runs(population, _label_population(population), names, account)
            for population in _drop_uncrossed_subjects(populations, account)
        ]
    places = list(map(_label_population, populations))
    populations = [
        drop_isolated_conditions(population, label, names, account)
        for population, label in zip(populations, places, strict=True)
    ]
    if alike:
        shared = reduce(np.intersect1d, (own.conditions for own in populations))
        if lost := {names[n] for own in populations for n in np.setdiff1d(own.conditions, shared)}:
            account.notes.append(
                f"{populations[0].region}: not all subjects saw {listing(sorted(lost))}, so time "
                "courses and searchlights leave them out."
            )
        populations = [
            own.with_observations(np.isin(own.conditions, shared)) for own in populations
        ]
    kept = []
    for own, where in zip(populations, places, strict=True):
        if (count := len(set(own.conditions))) < 2:
            raise ObjdimsError(f"{where} has {count} conditions for an RDM, and needs 2 or more.")
        if how[1] != "none" and count == len(own.conditions):
            raise ObjdimsError(f"--noise {how[1]} needs repeats, and {where} has none.")
        distances = Distances(own.conditions, own.runs, *how)
        if distances.noise != how[1]:
            account.notes.append(
                f"{where}: with no noise normalisation, which has to come from runs that are not "
                "crossed. That takes 4 runs, or 3 with repeats in each."
            )
        own = _without_gaps(own, distances.cells, where, account)
        if how[0] == "correlation" and len(own.columns) < FEWEST_VOXELS:
            account.notes.append(f"{where} has too few targets to correlate, and gets no RDM.")
        else:
            kept.append(own)
    return kept


def by_region(populations: Sequence[Population]) -> list[list[Population]]:
    regions = defaultdict(list)
    for own in populations:
        regions[own.region].append(own)
    return list(regions.values())


def too_large(recordings: Recordings) -> str:
    """Why no RDMs can be made, or nothing."""
    n_pairs = len(recordings.conditions) * (len(recordings.conditions) - 1) // 2
    for region in by_region(recordings.populations):
        size = max(len(own.observations) * len(own.columns) for own in region)
        if (size := max(size, n_pairs * len(region) * region[0].n_times)) > MOST_VALUES:
            return (
                f"The RDMs of {region[0].region} would take {size:,} values at once, and the limit "
                f"is {MOST_VALUES:,}. Use a mask, or fewer conditions or time bins."
            )
    return ""


def population_rdms(own: Population, distances: Distances) -> Floats:
    """(times, pairs) among the conditions that it has."""
    step = max(1, _VALUES_AT_ONCE // (len(own.observations) * len(own.columns)))
    spans = (slice(start, start + step) for start in range(0, own.n_times, step))
    blocks = (own.source.read(own.observations, own.columns, span) for span in spans)
    return np.concatenate([distances.over_time(block) for block in blocks])


def _make_region(
    subjects: Sequence[Population],
    recordings: Recordings,
    how: tuple[str, str],
    read_log: Account,
    remove_nuisance: bool,
) -> Rdms:
    conditions = np.unique(np.concatenate([subject.conditions for subject in subjects]))
    pair_count = len(conditions) * (len(conditions) - 1) // 2
    pair_indices = scipy.spatial.distance.squareform(np.arange(pair_count))
    values = np.full((len(subjects), subjects[0].n_times, pair_count), np.nan)
    is_unidentified = np.zeros((len(subjects), pair_count), bool)
    for index, subject in enumerate(subjects):
        seen = np.searchsorted(conditions, np.unique(subject.conditions))
        pairs = pair_indices[*seen[np.array(np.triu_indices(len(seen), 1))]]
        distances = Distances(subject.conditions, subject.runs, *how)
        rdms = population_rdms(subject, distances)
        if remove_nuisance:
            rdms = create_rdm_nuisance(subject, distances.design, how[0]).remove(rdms)
        values[index][:, pairs] = rdms
        is_unidentified[index, pairs] = distances.design.find_unidentified_pairs()
    times = subjects[0].times
    region = Rdms(
        subjects[0].region,
        tuple(subject.subject for subject in subjects),
        tuple(recordings.conditions[index] for index in conditions),
        values[:, 0] if times is None else values,
        times,
    )
    region = _in_whole_bins(region, read_log)
    if remove_nuisance:
        nesting = create_recording_nesting(subjects, recordings.owners, how[0])
        return replace(region, nesting=nesting)
    if not is_unidentified.any():
        return region
    read_log.notes.append(
        f"{region.region}: pairs of conditions that no runs link are left empty, since their "
        "distance cannot be told from the runs' offsets."
    )
    mask = is_unidentified if times is None else is_unidentified[:, None]
    return replace(region, values=np.where(mask, np.nan, region.values))


def make_rdms(
    recordings: Recordings, how: tuple[str, str], account: Account, *, remove_nuisance: bool = False
) -> list[Rdms]:
    """Make each region's RDMs. A pair that a subject did not see is NaN.

    With `remove_nuisance` they are fit for testing: free of what runs and drift put there, and
    with their nesting. Without, they are plain distances, and NaN where those are not identified.
    """
    if fault := too_large(recordings):
        raise ObjdimsError(fault)
    regions = []
    for populations in by_region(recordings.populations):
        has_times = populations[0].times is not None
        if subjects := usable(populations, recordings.conditions, how, account, alike=has_times):
            regions.append(_make_region(subjects, recordings, how, account, remove_nuisance))
    description = describe_distance(*resolve_noise(recordings, how))
    account.understood.append(f"The responses' RDMs are {description}.")
    return regions


def searched(
    recordings: Recordings, radius: float, how: tuple[str, str], account: Account
) -> list[Searchlight]:
    """Subjects on grids of their own each get a map."""
    if not recordings.volumes:
        raise ObjdimsError("--searchlight needs responses in a NIfTI file.")
    maps = []
    for region in by_region(recordings.volumes):
        spaces = [own.space for own in region if own.space]
        for space in spaces:
            count = len(sphere_offsets(space.affine, space.shape, radius))
            if not FEWEST_VOXELS <= count <= MOST_VOXELS:
                raise ObjdimsError(
                    f"A searchlight of radius {radius:g} mm holds {count:,} voxels of "
                    f"{region[0].region}. It needs {FEWEST_VOXELS} to {MOST_VOXELS:,}."
                )
        apart = [[replace(own, region=f"{own.region} {own.subject}")] for own in region]
        groups = [region] if all(map(spaces[0].is_like, spaces)) else apart
        maps += [usable(own, recordings.conditions, how, account, alike=True) for own in groups]
    names = np.array(recordings.conditions, object)
    return [Searchlight(radius, tuple(names[np.unique(m[0].conditions)]), m) for m in maps if m]
