"""Which networks, dimensions and controls a study sets against each other."""

from collections.abc import Sequence
from itertools import combinations

from objdims.config.study import members_of
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import listing_with_nearest, with_nearest
from objdims.core.sheets import is_called
from objdims.inputs.kind import Kind

# Each pair is fitted with every permutation, at several times the cost of a network.
_MOST_FOR_ALL_PAIRS, _MOST_OBJECTS_FOR_PAIRS = 4, 500


class Comparisons(Kind):
    def read(self) -> None:
        """They are keys of the study, and have no files."""

    def finish(self) -> None:
        if ratings := self.inputs.ratings.get(self.inputs.main):
            self._pair_networks(len(set(ratings.objects)))
            for name, patterns in self.study.families.items():
                with self.problems.catching():
                    self._add_family(name, patterns, ratings.dimensions)
        if self.study.partial and self.inputs.timecourses and not self.inputs.regions:
            raise ObjdimsError("--partial applies to regions without time bins, and there is none.")
        if not self.problems.messages:  # Or a model RDM may be unknown for want of its file.
            self.inputs.controls = list(dict.fromkeys(map(self._control, self.study.partial)))

    def _pair_networks(self, n_objects: int) -> None:
        names, choice = self.study.all_networks, self.study.pairs
        if choice == "auto" and len(names) > 1 and n_objects > _MOST_OBJECTS_FOR_PAIRS:
            self.inputs.notes.append(
                f"With over {_MOST_OBJECTS_FOR_PAIRS} objects, variance is partitioned between "
                "networks only if --pairs asks for it."
            )
        elif choice == "first" or (choice == "auto" and len(names) > _MOST_FOR_ALL_PAIRS):
            self.inputs.pairs = [(names[0], other) for other in names[1:]]
        elif choice != "none":
            self.inputs.pairs = list(combinations(names, 2))

    def _control(self, given: str) -> tuple[str, ...]:
        known = [*self.study.all_networks, *self.inputs.hypotheses]
        members = (given,) if given in known else tuple(dict.fromkeys(members_of(given)))
        if unknown := [name for name in members if name not in known]:
            raise ObjdimsError(
                f"--partial: {with_nearest(unknown[0], known)} is neither a network nor a model "
                "RDM of this study."
            )
        if len(members) == len(known):
            raise ObjdimsError(f"--partial {given} leaves no network or model RDM to test.")
        return members

    def _add_family(self, name: str, patterns: Sequence[str], dimensions: Sequence[str]) -> None:
        """Where the study picks some dimensions, a family has what is left of it."""
        lacking = [own for own in patterns if not any(is_called(d, own) for d in dimensions)]
        if (lacking and not self.study.dimensions) or not patterns:
            raise ObjdimsError(
                f"Family {name}: there is no dimension {listing_with_nearest(lacking, dimensions)}"
                f". Write it as {name}=A,B, where a * stands for any text."
            )
        if lacking:
            self.inputs.notes.append(f"Family {name}: {listing(lacking)} is not in this study.")
        if members := tuple(d for d in dimensions if any(is_called(d, own) for own in patterns)):
            self.inputs.families[name] = members
