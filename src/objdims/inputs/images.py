"""Images, ready-made features and checkpoints: what the other kinds of input are joined with."""

from collections.abc import Iterable

from objdims.core.rdms import CORRELATION
from objdims.inputs.copies import copies_of_training, with_twins
from objdims.inputs.feature_precision import check_feature_precision
from objdims.inputs.found import FoundSet, find_set
from objdims.inputs.image_ratings import group_numbered_exemplars
from objdims.inputs.kind import Kind
from objdims.inputs.layers import pair_layers, require_decomposable
from objdims.stats.rdm import distance_for


class ImageSets(Kind):
    def read(self) -> None:
        self.found: dict[str, FoundSet] = {}
        for name in self.study.sets if self.study.images or self.study.features else ():
            with self.problems.catching():
                found = self.found[name] = find_set(self.study, name)
                self.inputs.notes += found.notes
                self.inputs.hashes |= found.hashes
                if found.manifest:
                    self.tell(found.manifest.account)
        for name, network in self.study.definitions.items():
            if (path := network.checkpoint) and not path.is_file():
                self.problems.add(f"Network {name}: there is no checkpoint at {path}.")

    def arrange(self, name: str, labels: Iterable[str]) -> None:
        inputs, found = self.inputs, self.found[name]
        if name == inputs.main:
            inputs.stimuli[name] = found.stimuli(labels)
            if not found.manifest:
                inputs.stimuli[name] = group_numbered_exemplars(inputs.stimuli[name])
            with self.problems.catching():
                inputs.stimuli[name], notes = with_twins(inputs.stimuli[name], found)
                inputs.notes += notes
        else:
            copies, notes = copies_of_training(name, found, self.found[inputs.main])
            inputs.stimuli[name] = found.stimuli(labels).without(copies)
            inputs.notes += notes

    def finish(self) -> None:
        inputs, main = self.inputs, self.inputs.main
        if (stimuli := inputs.stimuli.get(main)) is None:
            return
        makes_rdms = self.study.has_rdms or len(stimuli.images) > len(stimuli.objects)
        for network, layers in self.found[main].ready_made.items():
            widths = {f"{network} ({own.layer})": own.values.shape[1] for own in layers}
            inputs.widths |= {} if self.study.extracted(main) else widths
            for width in sorted(set(widths.values())):
                if makes_rdms and distance_for(width) != CORRELATION:
                    inputs.understood.append(
                        f"{network} has features with {width} column{'s' * (width > 1)}, too few "
                        f"to correlate, so their RDM is the {distance_for(width)}."
                    )
            found = self.found.items()
            sets = {
                name: own.ready_made[network] for name, own in found if network in own.ready_made
            }
            with self.problems.catching():
                if self.study.has_dimensions:
                    inputs.notes += check_feature_precision(network, layers)
                for layer in pair_layers(network, main, sets) if self.study.has_targets else ():
                    require_decomposable(layer[main], f"{network} ({layer[main].layer})")
