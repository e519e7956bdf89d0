"""State what a study's claims generalise over, for `check`, the report and its methods."""

from collections.abc import Iterator

import numpy as np

from objdims.core.errors import ObjdimsError, in_words, listing
from objdims.core.inputs import Inputs
from objdims.core.nesting import Nesting
from objdims.core.recordings import Recordings
from objdims.core.verdicts import MIN_GROUP_SIZE
from objdims.inputs.kind import Kind
from objdims.inputs.nesting import RUN_REMEDY, nest_rdms_in_objects
from objdims.stats.rdm_nuisance import is_testable
from objdims.stats.resampling import list_exchangeable_objects
from objdims.stats.runs import RunDesign


def list_rdm_nestings(inputs: Inputs) -> list[tuple[str, tuple[str, ...], Nesting]]:
    """List the region, conditions and nesting of all that is compared through RDMs."""
    regions = [*inputs.regions, *inputs.timecourses]
    entries = [(rdms.region, rdms.conditions, rdms.get_nesting()) for rdms in regions]
    for light, nesting in zip(inputs.searchlights, inputs.searchlight_nestings, strict=True):
        entries.append((light.region, light.conditions, nesting))
    return entries


def check_confounded_models(inputs: Inputs, has_networks: bool) -> None:
    """Note each model RDM that only tells runs apart, and refuse if nothing else is left."""
    confounded = [
        (name, region)
        for region, conditions, nesting in list_rdm_nestings(inputs)
        for name, by_conditions in inputs.hypotheses.items()
        if nesting.blocks is not None
        and not is_testable(
            Nesting(np.arange(len(conditions)), nesting.blocks), by_conditions[conditions]
        )
    ]
    if not confounded:
        return
    names = listing(dict.fromkeys(name for name, _ in confounded))
    regions = listing(dict.fromkeys(region for _, region in confounded))
    cause = f"In {regions}, the model RDM {names} only separates conditions that share no run"
    if not has_networks and len(confounded) == len(inputs.hypotheses) * len(
        list_rdm_nestings(inputs)
    ):
        raise ObjdimsError(
            f"{cause}. It is confounded with the runs' offsets, and nothing is left to test. "
            f"{RUN_REMEDY}"
        )
    inputs.notes.append(f"{cause}. It is confounded with the runs' offsets, and is not tested.")


def _describe_conditions(nesting: Nesting) -> str:
    if nesting.has_exemplars:
        return f"objects (tested over {nesting.object_count:,}, each with all its images)"
    return f"conditions (tested over {nesting.condition_count:,})"


def _describe_subjects(subject_count: int) -> str:
    if subject_count >= MIN_GROUP_SIZE:
        return f"and to other subjects (tested over {subject_count:,})"
    if subject_count == 1:
        return "but not beyond the one subject or group mean"
    return f"but not beyond these {subject_count} subjects, since that takes {MIN_GROUP_SIZE}"


def _list_encoding_nestings(recordings: Recordings) -> Iterator[tuple[str, Nesting]]:
    for region in dict.fromkeys(population.region for population in recordings.populations):
        subjects = tuple(p.subject for p in recordings.populations if p.region == region)
        yield region, Nesting(recordings.owners, subjects=subjects)


def _has_few_exchanges(nesting: Nesting) -> bool:
    return nesting.has_exemplars and (
        2 * len(list_exchangeable_objects(nesting)) > nesting.object_count
    )


def describe_scope(inputs: Inputs) -> list[str]:
    """Return a sentence for the ratings, and one for each set of regions with the same nesting."""
    sentences = []
    sparse = []
    if ratings := inputs.ratings.get(inputs.main):
        nesting = Nesting(ratings.owners)
        sentences.append(
            f"Claims about the dimensions extend to other objects (tested over "
            f"{nesting.object_count:,}, each with all its images), but not to other raters."
        )
        if _has_few_exchanges(nesting):
            sparse.append("the ratings")
    entries = [(region, nesting) for region, _, nesting in list_rdm_nestings(inputs)]
    sparse += [region for region, nesting in entries if _has_few_exchanges(nesting)]
    if inputs.recordings:
        entries += _list_encoding_nestings(inputs.recordings)
    regions_by_scope: dict[str, dict[str, None]] = {}
    for region, nesting in entries:
        scope = f"{_describe_conditions(nesting)}, {_describe_subjects(len(nesting.subjects))}"
        regions_by_scope.setdefault(scope, {})[region] = None
    for scope, regions in regions_by_scope.items():
        names = in_words(list(regions)) if len(regions) < 5 else f"{len(regions)} regions"
        sentences.append(f"Claims about {names} extend to other {scope}.")
    if sparse:
        sentences.append(
            f"The tests of {listing(dict.fromkeys(sparse))} have little power: only objects with "
            "equally many images can be exchanged, and few have."
        )
    return sentences


def describe_runs(recordings: Recordings) -> Iterator[str]:
    """Yield what is done about runs that hold different conditions, and about drift."""
    block_counts = [RunDesign(p.conditions, p.runs).block_count for p in recordings.populations]
    if max(block_counts) > 1:
        yield (
            f"A subject's conditions fall into up to {max(block_counts):,} sets that share no run, "
            "catch trials aside. Differences between these sets cannot be told from the runs' "
            "offsets, and were removed."
        )
    if any(population.onsets is not None for population in recordings.populations):
        yield (
            "Drift was controlled for through the lags between the trials' onsets, except where "
            "runs in different orders cancel it."
        )


class DesignSummary(Kind):
    """Complete the nesting once all inputs are joined, check it, and describe it."""

    def read(self) -> None:
        """Read nothing, since the design follows from the other inputs."""

    def finish(self) -> None:
        if not self.problems.messages:
            nest_rdms_in_objects(self.inputs)
            check_confounded_models(self.inputs, bool(self.study.all_networks))
            self.inputs.scope[:0] = describe_scope(self.inputs)
