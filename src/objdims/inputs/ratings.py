"""Sheets of ratings."""

import numpy as np

from objdims.core.errors import listing
from objdims.inputs.image_ratings import read_by_object_or_image, regroup_by_sheet
from objdims.inputs.kind import Kind
from objdims.inputs.matching import FEWEST_RATED, as_new_objects, unmatched_notes
from objdims.io.ratings import Sheet


class RatingSheets(Kind):
    def read(self) -> None:
        self._sheets: dict[str, list[Sheet]] = {}
        for name, own in self.study.sets.items():
            sheets = []
            for path in own.ratings:
                with self.problems.catching():
                    sheets.append(Sheet.read(path, self.study.stated))
            self.books += [sheet.book for sheet in sheets]
            if len(sheets) < len(own.ratings):
                self.unread.add(name)
            elif sheets:
                self._sheets[name] = sheets

    def labels(self, set_name: str, images: tuple[str, ...]) -> list[str]:
        return sorted({label for own in self._sheets.get(set_name, ()) for label in own.labels()})

    def join(self, set_name: str) -> None:
        if not (sheets := self._sheets.get(set_name)):
            return
        inputs = self.inputs
        stimuli = inputs.stimuli[set_name]
        ratings, spare, account = read_by_object_or_image(sheets, stimuli, set_name == inputs.main)
        notes, where = account.notes, listing(p.name for p in self.study.sets[set_name].ratings)
        rated = set(ratings.images or ratings.objects)
        expected = stimuli.images if ratings.images else stimuli.objects
        missing = [name for name in expected if name not in rated]
        if set_name == inputs.main:
            ratings, inputs.stimuli[set_name] = regroup_by_sheet(ratings, sheets, stimuli)
        if ratings.images:
            account.understood.append(
                f"{where} rates single images. The images of one object are held out together."
            )
        may_drop = self.study.drop_unrated and bool(ratings.objects)
        with self.problems.catching():
            notes += unmatched_notes(missing, spare, where, may_drop)
        if empty := int(np.isnan(ratings.values).sum()):
            notes.append(f"{where}: {empty} empty cells each leave an object out of one dimension.")
        ratings.require_variation(where, FEWEST_RATED)
        self.tell(account)
        if set_name != inputs.main:
            ratings = as_new_objects(set_name, ratings, inputs.ratings[inputs.main])
        inputs.ratings[set_name] = ratings
