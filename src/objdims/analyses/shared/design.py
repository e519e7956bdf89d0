"""What is trained and tested on what: folds and test sets, laid out as rows of arrays."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.core.errors import ObjdimsError, listing
from objdims.core.folds import Fold, exemplar_folds
from objdims.core.inputs import Inputs
from objdims.core.nesting import Nesting
from objdims.core.ratings import Ratings
from objdims.core.stimuli import Stimuli
from objdims.stats.objects import object_sums
from objdims.stats.patterns import Pattern, find_patterns
from objdims.stats.resampling import make_folds
from objdims.stats.scoring import Truth

EXEMPLAR, OBJECT, GROUP = "exemplar", "object", "group"
_FEWEST_TRAINED = 3  # Objects, so that one can be left out to choose a penalty.
_MOST_DRAWS = 100


@dataclass(frozen=True)
class RatedSet:
    """An image set. One with no ratings of its own shows the training objects."""

    stimuli: Stimuli
    ratings: Ratings | None = None


@dataclass(frozen=True)
class Data:
    main: str
    stimuli: Stimuli
    ratings: Ratings
    test_sets: Mapping[str, RatedSet]

    @classmethod
    def of(cls, inputs: Inputs) -> "Data":
        sets = {n: RatedSet(own, inputs.ratings.get(n)) for n, own in inputs.stimuli.items()}
        return cls(inputs.main, sets.pop(inputs.main).stimuli, inputs.ratings[inputs.main], sets)


@dataclass(frozen=True)
class TestSet:
    """The images that one split predicts."""

    name: str
    images: tuple[str, ...]
    rows: list[Ints]  # For each fold, the images that it predicts.
    truth: Truth
    dimensions: tuple[str, ...]
    columns: Ints  # Where those dimensions stand among the trained ones.
    shares_ratings: bool  # With training, so that a permutation calls for a refit.
    n_points: Ints  # (dimensions,) for adjusted R squared.


@dataclass(frozen=True)
class Design:
    """One split. All dimensions share its folds, whichever objects they rate."""

    split: str
    stimuli: Stimuli
    ratings: Ratings
    z_scores: Floats  # (rows, dimensions), NaN for an empty cell
    objects: Ints  # (images,) rows of the ratings, which are objects unless each image has one
    folds: list[Fold]
    tests: list[TestSet]  # The training set's own held-out images come first.

    @property
    def nesting(self) -> Nesting:
        """The nesting of the ratings' rows."""
        return Nesting(self.ratings.owners)

    @cached_property
    def patterns(self) -> list[Pattern]:
        return find_patterns(self.z_scores)

    def fewest_trained(self, pattern: Pattern) -> int:
        """The rated images of the smallest training fold."""
        return min(int(pattern.rated[self.objects[fold.train]].sum()) for fold in self.folds)

    def only(self, names: Collection[str]) -> "Design":
        return replace(self, tests=[test for test in self.tests if test.name in names])


def _exemplar_folds(stimuli: Stimuli, ratings: Ratings, n_folds: int) -> list[Fold]:
    """Held-out exemplars are tested on their object's rating, so not if each image has its own."""
    if ratings.images:
        return []
    own = ratings.locate(stimuli)[0]
    return exemplar_folds(own.object_index, own.exemplar_index, n_folds, own.twin_rows)


def designs(data: Data, n_folds: int, seed: int) -> Iterator[Design]:
    ratings = data.ratings.only(data.ratings.dimensions)
    by_exemplar = _exemplar_folds(data.stimuli, ratings, n_folds)
    first = by_exemplar and _design(data, ratings, EXEMPLAR, by_exemplar, with_new_objects=True)
    tested = [first] if first and first.tests[0].dimensions else []
    yield from tested
    yield object_design(data, ratings, n_folds, seed, with_new_objects=not tested)


def object_design(
    data: Data,
    ratings: Ratings,
    n_folds: int,
    seed: int,
    repeat: int = 0,
    *,
    with_new_objects: bool = False,
    groups: Ints | None = None,
) -> Design:
    """The folds are drawn again if one holds nearly all the objects that a dimension rates.

    With `groups` (objects,), each fold holds out whole groups.
    """
    stimuli, rows = ratings.locate(data.stimuli)
    owners = ratings.owners
    objects = owners[rows]
    rated = object_sums(~np.isnan(ratings.values), owners, owners.max() + 1) > 0
    split, together = (OBJECT, objects) if groups is None else (GROUP, groups[objects])
    for draw in range(_MOST_DRAWS):
        folds = make_folds(
            Nesting(together), n_folds, seed, repeat + (draw << 16), stimuli.twin_rows
        )
        trained = np.min([rated[np.unique(objects[f.train])].sum(0) for f in folds], axis=0)
        if trained.min() >= _FEWEST_TRAINED:
            return _design(data, ratings, split, folds, with_new_objects=with_new_objects)
    sparse = [ratings.dimensions[column] for column in np.flatnonzero(trained < _FEWEST_TRAINED)]
    remedy = "Raise --n-folds" if groups is None else "Divide the largest group"
    raise ObjdimsError(
        f"With {len(folds)} folds of {split}s, {listing(sparse)} would be trained on fewer than "
        f"{_FEWEST_TRAINED} rated objects. {remedy}, or rate more objects."
    )


def describe_folds(data: Data, n_folds: int, seed: int) -> dict[str, Any]:
    """The folds that were really used, and where they fall short of the settings."""
    used = list(designs(data, n_folds, seed))
    counts = {design.split: len(design.folds) for design in used}
    notes = [
        f"The {split} split has {count} folds instead of {n_folds}: the data allow no more."
        for split, count in counts.items()
        if count < n_folds
    ]
    if EXEMPLAR not in counts:
        why = "Most objects have one image"
        if data.ratings.images:
            why = "Each image has its own rating"
        elif _exemplar_folds(data.stimuli, data.ratings.only(data.ratings.dimensions), n_folds):
            why = "The ratings do not vary among objects with several images"
        notes.append(f"{why}, so no exemplars are held out, only objects.")
    return {"n_folds": counts, "notes": notes + [n for own in used for n in _unscored(own)]}


def _unscored(design: Design) -> Iterator[str]:
    for test in design.tests:
        scored = set(test.dimensions)
        missing = [name for name in design.ratings.dimensions if name not in scored]
        if missing and test.shares_ratings:
            yield (
                f"There is no score for {listing(missing)} in {test.name} under the {design.split} "
                "split: the ratings do not vary among the objects that any fold tests."
            )


def _design(
    data: Data, ratings: Ratings, split: str, folds: list[Fold], *, with_new_objects: bool
) -> Design:
    (stimuli, objects), z_scores = ratings.locate(data.stimuli), ratings.z_scores()

    def of_known_objects(name: str, shown: Stimuli, index: Ints, rows: list[Ints]) -> TestSet:
        truth = Truth(z_scores, [index[some] for some in rows], split != EXEMPLAR, ratings.owners)
        columns = np.flatnonzero(truth.varies)
        dimensions = tuple(ratings.dimensions[column] for column in columns)
        n_points = (~np.isnan(z_scores[np.ix_(np.unique(index), columns)])).sum(0)
        truth = truth.of(columns)
        return TestSet(name, shown.images, rows, truth, dimensions, columns, True, n_points)

    tests = [of_known_objects(data.main, stimuli, objects, [fold.test for fold in folds])]
    for name, test in data.test_sets.items():
        if test.ratings is not None:
            if with_new_objects:
                tests += _of_new_objects(name, test.stimuli, test.ratings, ratings, len(folds))
        elif not ratings.images and len(set(test.stimuli.objects) & set(ratings.objects)) > 1:
            shown, index = ratings.locate(test.stimuli)
            allowed = (objects[fold.test] if split != EXEMPLAR else index for fold in folds)
            rows: list[Ints] = [np.flatnonzero(np.isin(index, some)) for some in allowed]
            if (known := of_known_objects(name, shown, index, rows)).dimensions:
                tests.append(known)
    return Design(split, stimuli, ratings, z_scores, objects, folds, tests)


def _of_new_objects(
    name: str, stimuli: Stimuli, given: Ratings, trained: Ratings, n_folds: int
) -> Iterator[TestSet]:
    column = {name: index for index, name in enumerate(trained.dimensions)}
    ratings = given.only([name for name in given.dimensions if name in column])
    if ratings.dimensions:
        shown, index = ratings.locate(stimuli)
        yield TestSet(
            name,
            shown.images,
            [np.arange(len(index))] * n_folds,
            Truth(ratings.z_scores(), [index] * n_folds, False, ratings.owners),
            ratings.dimensions,
            np.array([column[name] for name in ratings.dimensions]),
            shares_ratings=False,
            n_points=(~np.isnan(ratings.values[index])).sum(0),
        )
