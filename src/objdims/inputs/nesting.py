"""Derive the nesting of recordings and RDMs, and what each subject's runs and onsets confound."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from objdims.core.arrays import Floats, Ints
from objdims.core.errors import ObjdimsError, listing
from objdims.core.inputs import Inputs
from objdims.core.nesting import MIN_OBJECT_COUNT, Nesting
from objdims.core.rdms import CROSSNOBIS, Rdms
from objdims.core.recordings import Population
from objdims.core.sheets import Account
from objdims.stats.drift import DriftModel, is_order_fixed
from objdims.stats.rdm_nuisance import RdmNuisance, estimate_residual_covariance
from objdims.stats.resampling import list_exchangeable_objects
from objdims.stats.runs import RunDesign, find_components

# The noise between trials is estimated from so many targets and time bins.
_SAMPLED_RANGES, _TARGETS_PER_RANGE, _MAX_SAMPLED_VALUES = 4, 128, 2048
RUN_REMEDY = (
    "Check the column of runs (--run-column), or remove it if all runs are known to share one "
    "baseline."
)


def _sample_targets(population: Population) -> Floats:
    """Read (observations, some targets and time bins), spread over the population."""
    ranges = np.array_split(population.columns, min(_SAMPLED_RANGES, len(population.columns)))
    ranges = [columns[:_TARGETS_PER_RANGE] for columns in ranges]
    step = 1 + sum(map(len, ranges)) * population.n_times // _MAX_SAMPLED_VALUES
    times = slice(None, None, step)
    pieces = [population.source.read(population.observations, columns, times) for columns in ranges]
    return np.concatenate(pieces, axis=1).reshape(len(population.observations), -1).astype(float)


def _create_drift_model(
    population: Population, design: RunDesign, *, crosses_runs: bool
) -> DriftModel | None:
    """Return None without onsets, or where crossing runs in different orders cancels drift."""
    if population.onsets is None:
        return None
    if crosses_runs and not is_order_fixed(design, population.onsets):
        return None
    return DriftModel(design, population.onsets)


def create_rdm_nuisance(population: Population, design: RunDesign, distance: str) -> RdmNuisance:
    crosses_runs = distance == CROSSNOBIS
    drift = _create_drift_model(population, design, crosses_runs=crosses_runs)
    return RdmNuisance(design, drift, crosses_runs)


def find_encoding_nuisance(population: Population, design: RunDesign) -> Floats | None:
    """Return an orthonormal (conditions, contrasts) basis of what runs and drift confound.

    The result is None if that is no more than the mean.
    """
    contrasts = [design.list_confounded_contrasts()]
    if drift := _create_drift_model(population, design, crosses_runs=True):
        contrasts.append(drift.find_components(_sample_targets(population)))
    basis = scipy.linalg.orth(np.hstack(contrasts), 1e-8)
    return basis if basis.shape[1] > 1 else None


def _estimate_noise_covariance(
    population: Population, design: RunDesign, distance: str
) -> Floats | None:
    crosses_runs = distance == CROSSNOBIS
    if drift := _create_drift_model(population, design, crosses_runs=crosses_runs):
        covariance = drift.estimate_covariance(_sample_targets(population))
    elif crosses_runs and design.residual_freedom > 0:
        covariance = estimate_residual_covariance(design, _sample_targets(population))
    else:
        return None
    return covariance / max(float(np.diagonal(covariance).mean()), 1e-300)


def create_object_nesting(objects: Ints) -> Nesting:
    """Nest conditions in `objects` (conditions,), if there are enough objects to test over."""
    indices = np.unique_inverse(objects).inverse_indices
    if indices.max() + 1 < MIN_OBJECT_COUNT:
        return Nesting.from_independent(len(objects))
    return Nesting(indices)


def nest_rdms_in_objects(inputs: Inputs) -> None:
    """Give the RDMs that were read from files their nesting, if their conditions are images."""
    if not (stimuli := inputs.stimuli.get(inputs.main)):
        return
    object_by_image = dict(zip(stimuli.images, stimuli.object_index, strict=True))

    def attach_nesting(rdms: Rdms) -> Rdms:
        if rdms.nesting or not set(rdms.conditions) <= object_by_image.keys():
            return rdms
        objects = np.array([object_by_image[name] for name in rdms.conditions])
        return replace(rdms, nesting=create_object_nesting(objects))

    inputs.regions = list(map(attach_nesting, inputs.regions))
    if inputs.judgements:
        inputs.judgements = attach_nesting(inputs.judgements)


def _count_exchanges(nesting: Nesting) -> int:
    return nesting.object_count - len(list_exchangeable_objects(nesting))


def create_recording_nesting(
    populations: Sequence[Population], owners: Ints, distance: str
) -> Nesting:
    """Describe one region's subjects, over the conditions that any of them has.

    All subjects meet the same permutations, so conditions share a block if they do for any subject.
    Where objects cross blocks too irregularly to be exchanged, the permutations ignore blocks.
    Both are safe, because `RdmNuisance` has removed the blocks' means from every RDM.
    """
    conditions = np.unique(np.concatenate([population.conditions for population in populations]))
    memberships = []
    covariance = np.zeros((len(conditions),) * 2)
    for population in populations:
        design = RunDesign(population.conditions, population.runs)
        indices = np.searchsorted(conditions, np.unique(population.conditions))
        membership = np.zeros((len(conditions), design.block_count))
        membership[indices, design.blocks] = 1
        memberships.append(membership)
        if (estimate := _estimate_noise_covariance(population, design, distance)) is not None:
            covariance[np.ix_(indices, indices)] += estimate
    nesting = replace(
        create_object_nesting(owners[conditions]),
        subjects=tuple(population.subject for population in populations),
        noise_covariance=covariance if covariance.any() else None,
    )
    blocks = find_components(np.hstack(memberships))
    if not blocks.any():
        return nesting
    blocked = replace(nesting, blocks=blocks)
    if nesting.has_exemplars and 2 * _count_exchanges(blocked) < _count_exchanges(nesting):
        return nesting
    return blocked


def drop_isolated_conditions(
    population: Population, source_label: str, names: Sequence[str], read_log: Account
) -> Population:
    """Remove conditions that share no run with another, since only their run's offset shows."""
    design = RunDesign(population.conditions, population.runs)
    is_isolated = np.bincount(design.blocks)[design.blocks] == 1
    if design.block_count == 1 or not is_isolated.any():
        return population
    if is_isolated.all():
        raise ObjdimsError(
            f"{source_label}: no run holds two conditions, so conditions are confounded with runs "
            f"and nothing is left to compare. {RUN_REMEDY}"
        )
    isolated = [names[index] for index in np.unique(population.conditions)[is_isolated]]
    read_log.notes.append(
        f"{source_label}: these cannot be told from the offsets of their runs, and are not in its "
        f"RDM: {listing(isolated)}."
    )
    return population.with_observations(~is_isolated[design.conditions])


def count_encodable_conditions(population: Population, owners: Ints) -> int:
    """Count the conditions whose block holds another object, which can give its baseline."""
    blocks = RunDesign(population.conditions, population.runs).blocks
    pairs = np.unique([blocks, owners[np.unique(population.conditions)]], axis=1)
    return int(np.count_nonzero(np.bincount(pairs[0])[blocks] > 1))
