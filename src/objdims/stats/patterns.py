"""Empty cells. Dimensions that rate the same objects form a pattern, and are fitted together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objdims.core.arrays import Bools, Floats, Ints
from objdims.stats.objects import Images


@dataclass(frozen=True)
class Pattern:
    """Its methods number the rated objects from 0."""

    rated: Bools  # (objects,)
    columns: Ints  # Its dimensions.

    def of(self, ratings: Floats) -> Floats:
        """(rated objects, own dimensions)"""
        return ratings[np.ix_(self.rated, self.columns)]

    def images(self, scores: Floats, objects: Ints) -> Images:
        """Those that show a rated object."""
        if self.rated.all():
            return Images(scores, objects)
        kept = self.rated[objects]
        return Images(scores[kept], self._numbers()[objects[kept]])

    def induced(self, orders: Ints) -> Ints:
        """(permutations, rated objects) What permutations of all objects do to the rated ones.

        An object that would take an empty cell takes what that cell's object would have taken. All
        orders stay equally likely, and most objects draw on one source in every dimension, which
        keeps the dimensions' correlations in the null.
        """
        if self.rated.all():
            return orders
        sources = orders[:, self.rated]
        rows, places = np.nonzero(~self.rated[sources])
        while len(rows):
            sources[rows, places] = orders[rows, sources[rows, places]]
            empty = ~self.rated[sources[rows, places]]
            rows, places = rows[empty], places[empty]
        return self._numbers()[sources]

    def _numbers(self) -> Ints:
        return np.cumsum(self.rated) - 1


def find_patterns(ratings: Floats) -> list[Pattern]:
    """From (objects, dimensions), with NaN for an empty cell."""
    rated = ~np.isnan(ratings.T)
    columns_of: dict[bytes, list[int]] = {}
    for column, own in enumerate(rated):
        columns_of.setdefault(own.tobytes(), []).append(column)
    return [Pattern(rated[columns[0]], np.array(columns)) for columns in columns_of.values()]


def by_dimension(patterns: Sequence[Pattern], parts: Sequence[Floats], axis: int) -> Floats:
    """Join an array for each pattern along its axis of dimensions, in the sheet's order."""
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate([pattern.columns for pattern in patterns]))
    return np.concatenate(parts, axis).take(order, axis)
