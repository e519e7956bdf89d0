"""Responses of voxels, neurons or sensors, with the conditions of their observations."""

from collections.abc import Collection

from objdims.config.study import Study
from objdims.core.errors import ObjdimsError, Problems
from objdims.core.inputs import Inputs
from objdims.core.layout import object_labels
from objdims.core.recordings import FEWEST_ENCODED, MOST_ENCODED, MOST_KEPT, Recordings
from objdims.core.sheets import Account
from objdims.inputs import response_rdms
from objdims.inputs.design_summary import describe_runs
from objdims.inputs.kind import Kind
from objdims.inputs.nesting import RUN_REMEDY, count_encodable_conditions, create_recording_nesting
from objdims.inputs.populations import RecordingFile, join_recordings, read_recordings
from objdims.inputs.rdm_matching import comparable, require_conditions
from objdims.io.conditions import IMAGE

# Comparing RDMs takes time by the square of the conditions, and soon longer than encoding does.
_MOST_UNASKED = 500


class RecordingFiles(Kind):
    def read(self) -> None:
        self._files: list[RecordingFile] = []
        self._account, before = Account(), len(self.problems.messages)
        with self.problems.catching():
            if self.study.responses:
                files = read_recordings(self.study, self._account, self.problems)
                self._files = files if len(self.problems.messages) == before else []

    def labels(self, set_name: str, images: tuple[str, ...]) -> Collection[str]:
        sheets = [file.conditions for file in self._files if set_name == self.inputs.main]
        if any(IMAGE in sheet.roles.values() for sheet in sheets):
            return ()
        names = {name for sheet in sheets for own in sheet.shown.values() for name in own if name}
        return object_labels(names, images)

    def join(self, set_name: str) -> None:
        if set_name == self.inputs.main and (recordings := self.reopen()):
            self._add_rdms(recordings)
            self.inputs.scope += describe_runs(recordings)
            self.tell(self._account)

    def finish(self) -> None:
        if not (self.study.images or self.study.features):
            self.join(self.inputs.main)

    def reopen(self) -> Recordings | None:
        """Fill in the inputs that point into files."""
        if not self._files:
            return None
        study, inputs, account = self.study, self.inputs, self._account
        stimuli = inputs.stimuli.get(inputs.main)
        recordings = join_recordings(self._files, stimuli, study.drop_unrated, account)
        if study.is_encoded and self._can_encode(recordings):
            inputs.recordings = recordings
        if study.searchlight:
            how = self._choose_distance(recordings)
            inputs.searchlights = response_rdms.searched(
                recordings, study.searchlight, how, account
            )
            for own in inputs.searchlights:
                require_conditions(len(own.conditions), own.region)
            inputs.searchlight_nestings = [
                create_recording_nesting(light.subjects, recordings.owners, how[0])
                for light in inputs.searchlights
            ]
        return recordings

    def _choose_distance(self, recordings: Recordings) -> tuple[str, str]:
        how = response_rdms.choose_distance(self.study, recordings, self._account)
        self.inputs.distance = response_rdms.resolve_noise(recordings, how)
        return how

    def _can_encode(self, recordings: Recordings) -> bool:
        n_targets = recordings.n_targets
        if (count := len(recordings.conditions)) < FEWEST_ENCODED:
            self._account.notes.append(
                f"There are no encoding models: they take {FEWEST_ENCODED} or more conditions, and "
                f"the responses have {count}."
            )
        elif all(
            count_encodable_conditions(population, recordings.owners)
            < min(FEWEST_ENCODED, len(set(population.conditions)))
            for population in recordings.populations
        ):
            raise ObjdimsError(
                f"Fewer than {FEWEST_ENCODED} conditions share a run with another object, so "
                "objects are confounded with runs, and encoding models have nothing to predict. "
                f"{RUN_REMEDY} Or pass --no-encode."
            )
        elif n_targets > MOST_ENCODED:
            raise ObjdimsError(
                f"The responses have {n_targets:,} targets, counting each time bin and subject, "
                f"and encoding models take at most {MOST_ENCODED:,}. Use a mask, fewer bins, or "
                "--no-encode."
            )
        elif count * n_targets > MOST_KEPT:
            self._account.notes.append(
                f"With over {MOST_KEPT:,} mean responses, the encoding models are scored but not "
                "stored for `objdims predict`."
            )
        return count >= FEWEST_ENCODED

    def _why_no_rdms(self, recordings: Recordings) -> str:
        """Where nothing asks for RDMs, a study goes on without those that are hard to make."""
        study, count = self.study, len(recordings.conditions)
        is_asked = {study.distance, study.noise} != {"auto"} or study.model_rdms or study.partial
        if is_asked or not self.inputs.recordings:
            return ""
        if count > _MOST_UNASKED:
            return f"With over {_MOST_UNASKED} conditions, RDMs are made only if --distance asks."
        return response_rdms.too_large(recordings)

    def _add_rdms(self, recordings: Recordings) -> None:
        if self.study.distance == "none":
            return
        if why := self._why_no_rdms(recordings):
            self._account.notes.append(why)
            return
        how = self._choose_distance(recordings)
        for rdms in response_rdms.make_rdms(recordings, how, self._account, remove_nuisance=True):
            require_conditions(len(rdms.conditions), rdms.region)
            if rdms.times is None:
                usable, notes = comparable(rdms, rdms.region)
                self.inputs.regions.append(usable)
                self._account.notes += notes
            else:
                self.inputs.timecourses.append(rdms)


def reopened(study: Study, inputs: Inputs) -> None:
    """A pipeline's stage may run on another machine than the last, so it maps the files anew."""
    (kind := RecordingFiles(study, inputs, problems := Problems())).read()
    problems.raise_if_any()
    kind.reopen()
