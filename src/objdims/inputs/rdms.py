"""RDMs of brain regions, model RDMs, and similarity judgements."""

from collections import Counter
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from objdims.core.errors import ObjdimsError, listing
from objdims.core.layout import object_labels
from objdims.core.rdms import Rdms
from objdims.core.stimuli import Stimuli
from objdims.inputs.derived import derive_dimensions
from objdims.inputs.hypotheses import on_conditions, read_hypotheses
from objdims.inputs.image_ratings import assign_to_images
from objdims.inputs.kind import Kind
from objdims.inputs.matching import FEWEST_RATED
from objdims.inputs.rdm_matching import (
    FEWEST_CONDITIONS,
    align_rdms,
    comparable,
    require_conditions,
)
from objdims.io.rdm_kind import DISSIMILARITY, SIMILARITY
from objdims.io.rdm_order import Order
from objdims.io.rdms import RdmSource, read_source


class RdmFiles(Kind):
    def read(self) -> None:
        self.rdms: dict[Path, list[Rdms]] = {}
        self.models: list[Rdms] = []
        study, sources = self.study, {}
        if not (study.similarity or study.rdms or study.model_rdms):
            return
        with self.problems.catching():
            order = Order.read(study.rdm_order)
            for path in dict.fromkeys(filter(None, (study.similarity, *study.rdms))):
                with self.problems.catching():
                    sources[path] = read_source(path, order)
            with self.problems.catching():
                self.models, told = read_hypotheses(study.model_rdms, order, study.model_rdm_kind)
                self.tell(told)
            self.inputs.notes += order.notes
            if len(sources) == len({study.similarity, *study.rdms} - {None}):
                order.require_agreement()
            if order.contradicted and order.needed:
                self.inputs.notes.append(f"{order.contradicted}. That file's own labels are used.")
            elif order.path and not order.needed:
                self.inputs.notes.append(f"{order.path.name} is not used: the RDMs have labels.")
        for path, source in sources.items():
            with self.problems.catching():
                others = [own.apparent_kinds() for own in sources.values() if own is not source]
                stated = self._stated_kind(source, sources)
                self.rdms[path] = source.settle(stated, set(chain(*others)), path not in study.rdms)
                self.inputs.understood += source.understood
                self.inputs.notes += source.notes()

    def _stated_kind(self, source: RdmSource, sources: dict[Path, RdmSource]) -> str | None:
        """Beside --similarity, `--rdm-kind similarity` need not be meant for the --rdms too."""
        study = self.study
        label_counts = (len(region.scans[0].labels or ()) for region in source.regions.values())
        if max(label_counts) < FEWEST_CONDITIONS:
            return study.rdm_kind or DISSIMILARITY  # They are refused later, for their size.
        judged = sources.get(study.similarity) if study.similarity else None
        if study.rdm_kind != SIMILARITY or judged is None or judged is source:
            return study.rdm_kind
        if SIMILARITY in source.apparent_kinds() or not judged.apparent_kinds() & {
            SIMILARITY,
            None,
        }:
            return study.rdm_kind
        if any(evidence.is_unclear() for evidence in source.regions.values()):
            raise ObjdimsError(
                f"--rdm-kind similarity could be meant for {judged.path} alone, or also for "
                f"{source.path}, whose values do not show their kind. If {source.path.name} holds "
                "dissimilarities, put 'dissimilarity' in its name; if not, analyse the two in "
                "separate runs."
            )
        return None

    def labels(self, set_name: str, images: tuple[str, ...]) -> Collection[str]:
        conditions = {c for regions in self.rdms.values() for r in regions for c in r.conditions}
        return object_labels(conditions, images) if set_name == self.inputs.main else ()

    def join(self, set_name: str) -> None:
        if set_name == self.inputs.main:
            with self.problems.catching():
                self._derive_ratings(self.inputs.stimuli[set_name])
            self._add_regions(self.inputs.stimuli[set_name])

    def finish(self) -> None:
        study, inputs = self.study, self.inputs
        if not (study.images or study.features):
            self._add_regions(None)
        names = Counter([*study.all_networks, *study.combinations])
        names.update(model.region for model in self.models)
        if twice := [name for name, count in names.items() if count > 1]:
            raise ObjdimsError(
                f"A model RDM has the name of a network or of another model: {listing(twice)}. "
                "Rename its file or variable."
            )
        regions = [*inputs.regions, *inputs.timecourses]
        if twice := [name for name, n in Counter(own.region for own in regions).items() if n > 1]:
            raise ObjdimsError(f"Two files hold the region {listing(twice)}. Rename one.")
        wanted = [(own.region, own.conditions) for own in regions]
        wanted += [(own.region, own.conditions) for own in inputs.searchlights]
        stimuli = inputs.stimuli.get(inputs.main)
        for model in self.models:
            with self.problems.catching():
                inputs.hypotheses[model.region] = {
                    conditions: on_conditions(model, region, conditions, stimuli)
                    for region, conditions in wanted
                }

    def _add_regions(self, stimuli: Stimuli | None) -> None:
        study, inputs = self.study, self.inputs
        for path in study.rdms:
            for rdms in self.rdms.get(path, ()):
                with self.problems.catching():
                    where, notes = f"{path.name} ({rdms.region})", list[str]()
                    if stimuli:
                        rdms, notes = align_rdms(rdms, stimuli, where, study.drop_unrated)
                    require_conditions(len(rdms.conditions), where)
                    usable, more = comparable(rdms, where)
                    inputs.notes += notes + more
                    inputs.regions.append(usable)

    def _derive_ratings(self, stimuli: Stimuli) -> None:
        if (path := self.study.similarity) is None or path not in self.rdms:
            return
        if len(self.rdms[path]) > 1:
            names = listing(rdms.region for rdms in self.rdms[path])
            raise ObjdimsError(f"{path} holds several RDMs ({names}); --similarity takes one.")
        rdms, notes = align_rdms(self.rdms[path][0], stimuli, path.name, self.study.drop_unrated)
        ratings, self.inputs.stress = derive_dimensions(rdms, self.study.n_dimensions)
        if not set(rdms.conditions) <= set(stimuli.objects):
            ratings = assign_to_images(ratings, rdms.conditions, stimuli)
            ratings.require_variation(path.name, FEWEST_RATED)
        self.inputs.ratings[self.study.set_name] = ratings
        self.inputs.notes += notes
        self.inputs.judgements = rdms
