"""A large study's ridge tests stop after some of the permutations, if the verdicts are clear."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from objdims.analyses.shared.scores import Scores, corrected_together, n_shared
from objdims.config.settings import Settings
from objdims.core.ratings import Ratings
from objdims.stats.inference import is_settled
from objdims.stats.ridge_null import MANY_OBJECTS

FEWEST_BEFORE_STOPPING = 1000  # So that p can be below .001.
_SHARE_BEFORE_STOPPING = 0.2


def first_look(settings: Settings, ratings: Ratings) -> Settings:
    """Its permutations are the first of those that the settings ask for."""
    count = max(FEWEST_BEFORE_STOPPING, int(settings.n_permutations * _SHARE_BEFORE_STOPPING))
    may_stop = settings.stop_early and len(np.unique(ratings.owners)) >= MANY_OBJECTS
    if not may_stop or 2 * count > settings.n_permutations:  # Too little would be saved.
        return settings
    return settings.model_copy(update={"n_permutations": count})


def are_settled(family: Sequence[Scores], settings: Settings) -> bool:
    """Whether more permutations would leave each corrected p on its side of .05."""
    if not family or (count := n_shared(family)) == settings.n_permutations:
        return True
    return all(is_settled(p, count).all() for p in corrected_together(family))


def until_settled[Result](
    test: Callable[[Settings], Result],
    families_of: Callable[[Result], Iterable[Sequence[Scores]]],
    settings: Settings,
    ratings: Ratings,
) -> Result:
    """All its families stop together, or none does."""
    result = test(first_look(settings, ratings))
    if all(are_settled(family, settings) for family in families_of(result)):
        return result
    del result  # Its memory is needed.
    return test(settings)
