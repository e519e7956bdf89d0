"""The objects' labels, texts and groups, and the sentences that text networks read."""

from collections import Counter
from collections.abc import Sequence

from objdims.config.networks import NAME
from objdims.core import kinds
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import listing_with_nearest, match_labels, spoken
from objdims.inputs.kind import Kind
from objdims.io.objects import GROUP, LABEL, TEXT, ObjectSheet, read_objects


def column_for(
    sheet: ObjectSheet, role: str, objects: Sequence[str], complete: bool = False
) -> dict[str, str]:
    """By the objects' own names. If `complete`, each must have a cell."""
    names = match_labels(objects, sheet.objects, str(sheet.path))
    cells = {names[key]: cell for key, cell in sheet.columns.get(role, {}).items() if key in names}
    if complete and (missing := [name for name in objects if name not in cells]):
        spare = [label for label in sheet.objects if label not in names]
        raise ObjdimsError(
            f"{sheet.path} gives no {role} for {listing_with_nearest(missing, spare)}. Correct the "
            "names, or fill these in. NA counts as empty."
        )
    return cells


def sentences_for(objects: Sequence[str], layer: str, sheet: ObjectSheet | None) -> dict[str, str]:
    """By object. The layer is a prompt, or stands for the sheet's column of text."""
    if sheet and layer == kinds.OWN_TEXT:
        return column_for(sheet, TEXT, objects, complete=True)
    labels = column_for(sheet, LABEL, objects) if sheet else {}
    return {name: layer.replace(NAME, labels.get(name) or spoken(name)) for name in objects}


class Objects(Kind):
    def read(self) -> None:
        self._sheet: ObjectSheet | None = None
        if path := self.study.objects:
            with self.problems.catching():
                self._sheet = sheet = read_objects(path, self.study.stated)
                self.tell(sheet.account)
                if not sheet.columns:
                    raise ObjdimsError(f"{path} needs a filled column called label, text or group.")

    def labels(self, set_name: str, images: tuple[str, ...]) -> list[str]:
        return self._sheet.objects if self._sheet and set_name == self.inputs.main else []

    def finish(self) -> None:
        if self.inputs.main not in self.inputs.stimuli:
            return
        if self._sheet:
            self._note_strangers(self._sheet)
            self.inputs.labels = column_for(self._sheet, LABEL, self._objects())
            with self.problems.catching():
                self._find_groups(self._sheet)
        for name in self.study.of_kind(kinds.TEXT):
            self._write_sentences(name)

    def _objects(self, network: str | None = None) -> list[str]:
        sets = self.inputs.stimuli.items()
        shown = [own for n, own in sets if not network or network in self.study.networks_of(n)]
        return list(dict.fromkeys(name for stimuli in shown for name in stimuli.objects))

    def _note_strangers(self, sheet: ObjectSheet) -> None:
        objects, name = self._objects(), sheet.path.name
        if not (found := match_labels(objects, sheet.objects, str(sheet.path))):
            raise ObjdimsError(
                f"{sheet.path} names none of the objects, such as "
                f"{listing_with_nearest(objects[:3], sheet.objects)}. They must stand in a column "
                "called object."
            )
        if spare := [label for label in sheet.objects if label not in found]:
            unlisted = [own for own in objects if own not in set(found.values())]
            shown = listing_with_nearest(spare, unlisted)
            self.inputs.notes.append(f"{name}: these rows have no images and are ignored: {shown}.")

    def _find_groups(self, sheet: ObjectSheet) -> None:
        if GROUP not in sheet.columns:
            return
        if not (ratings := self.inputs.ratings.get(self.inputs.main)):
            self.inputs.notes.append(f"{sheet.path.name}: without ratings, groups are not used.")
            return
        groups = column_for(sheet, GROUP, list(dict.fromkeys(ratings.objects)), complete=True)
        sizes = Counter(groups.values())
        if not 1 < len(sizes) < len(groups):
            fault = "are all in one group" if len(sizes) == 1 else "each have a group of their own"
            raise ObjdimsError(
                f"{sheet.path}: the rated objects {fault}. Give two or more groups of several "
                "objects, or remove that column."
            )
        shown = listing((f"{name} ({size})" for name, size in sorted(sizes.items())), 100)
        self.inputs.understood.append(f"Groups ({len(sizes)}): {shown}.")
        self.inputs.groups = groups

    def _write_sentences(self, name: str) -> None:
        network, sheet = self.study.network(name), self._sheet
        layers = network.prompts
        if sheet and TEXT in sheet.columns:
            is_default = layers == type(network).model_fields["prompts"].default
            layers = (kinds.OWN_TEXT,) if is_default else (*layers, kinds.OWN_TEXT)
        read = {layer: sentences_for(self._objects(name), layer, sheet) for layer in layers}
        for own in read.values():
            if len(set(own.values())) < 2:
                raise ObjdimsError(f"{name} would read the same text for every object.")
            shown = listing((f"'{text}'" for text in own.values()), 3)
            self.inputs.understood.append(f"{name} reads {shown}.")
        self.inputs.sentences[name] = read
