"""Trials of the dimension-learning task."""

import pandas as pd

from objdims.core.errors import ObjdimsError
from objdims.core.names import listing_with_nearest, match_labels, natural_order
from objdims.core.ratings import Ratings
from objdims.core.sheets import Account
from objdims.inputs.kind import Kind
from objdims.inputs.matching import FEWEST_RATED, as_new_objects, unmatched_notes
from objdims.io.trials import TrialSheet


def proxy_values(trials: pd.DataFrame) -> Ratings:
    """The percentage of 'extreme A' answers, standing in for ratings that new objects lack."""
    by_person = 100 * trials.groupby(["object", "dimension", "subject"])["chose_a"].mean()
    wide = by_person.groupby(["object", "dimension"]).mean().unstack()
    wide = wide.loc[sorted(wide.index, key=natural_order)]
    return Ratings(tuple(wide.index), tuple(wide.columns), wide.to_numpy())


def in_rated_spelling(
    trials: pd.DataFrame, ratings: Ratings, where: str = "The trials"
) -> pd.DataFrame:
    """Dimensions, and those objects that are rated, under the names that all other tables use."""
    dimensions = match_labels(ratings.dimensions, trials["dimension"], where)
    if unknown := sorted(set(trials["dimension"]) - set(dimensions)):
        raise ObjdimsError(
            f"{where} name dimensions that the ratings lack: "
            f"{listing_with_nearest(unknown, ratings.dimensions)}. Correct or remove those rows."
        )
    objects = match_labels(ratings.objects, trials["object"], where)
    return trials.assign(
        dimension=trials["dimension"].map(dimensions),
        object=trials["object"].map(lambda label: objects.get(label, label)),
    )


class Trials(Kind):
    def read(self) -> None:
        self._trials: dict[str, pd.DataFrame] = {}
        for name, own in self.study.sets.items():
            if own.trials:
                with self.problems.catching():
                    sheet = TrialSheet.read(own.trials, self.study.stated)
                    self.books.append(sheet.book)
                    self._trials[name] = sheet.trials(account := Account())
                    self.tell(account)
                self.unread |= {name} - set(self._trials)
        if files := {self.study.sets[name].trials: own for name, own in self._trials.items()}:
            self.inputs.trials = pd.concat(files.values(), ignore_index=True)

    def labels(self, set_name: str, images: tuple[str, ...]) -> list[str]:
        """They stand in for the ratings of a test set that has none."""
        is_rated = set_name == self.inputs.main or self.study.sets[set_name].ratings
        if is_rated or set_name not in self._trials:
            return []
        return list(self._trials[set_name]["object"].unique())

    def join(self, set_name: str) -> None:
        if not self.labels(set_name, ()):
            return
        inputs, trials, where = self.inputs, self._trials[set_name], f"the trials of {set_name}"
        objects = inputs.stimuli[set_name].objects
        names = match_labels(objects, trials["object"], where)
        missing = [label for label in objects if label not in names.values()]
        spare = sorted(set(trials["object"]) - set(names))
        may_drop = self.study.drop_unrated and bool(names)
        inputs.notes += unmatched_notes(missing, spare, where, may_drop)
        ratings = proxy_values(trials.assign(object=trials["object"].map(names)).dropna())
        ratings.require_variation(where, FEWEST_RATED)
        inputs.ratings[set_name] = as_new_objects(set_name, ratings, inputs.ratings[inputs.main])

    def finish(self) -> None:
        inputs = self.inputs
        if inputs.trials is not None and inputs.main in inputs.ratings:
            n_problems = len(self.problems.messages)
            for name in self._trials:
                with self.problems.catching():
                    self._check(name)
            if len(self.problems.messages) == n_problems:
                inputs.trials = in_rated_spelling(inputs.trials, inputs.ratings[inputs.main])

    def _check(self, name: str) -> None:
        """A misspelt object would otherwise drop out of its decile unnoticed."""
        inputs, where = self.inputs, f"The trials of {name}"
        trials = in_rated_spelling(self._trials[name], inputs.ratings[self.study.set_name], where)
        unknown = list(trials["object"].unique())
        for ratings in inputs.ratings.values():
            found = match_labels(ratings.objects, unknown, where)
            unknown = [label for label in unknown if label not in found]
        if unknown:
            rated = [label for ratings in inputs.ratings.values() for label in ratings.objects]
            inputs.notes.append(
                f"{where} name objects that lack a rating or images, and so stand in no decile: "
                f"{listing_with_nearest(unknown, rated)}."
            )
