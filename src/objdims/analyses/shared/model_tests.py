"""What all comparisons of model RDMs with a region's RDMs share: their nesting and their null."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from objdims.analyses.shared.claims import Family
from objdims.analyses.work import Work
from objdims.core.arrays import Floats
from objdims.core.nesting import Nesting
from objdims.core.rdms import Rdms
from objdims.stats.inference import standardised
from objdims.stats.rdm_nuisance import is_testable


def select_nesting(nesting: Nesting, model: Floats) -> Nesting:
    """Return the nesting under which `model` (pairs,) is tested.

    A model that only says which images show one object is the same under every exchange of
    objects. Its null hypothesis is that the images themselves are exchangeable.
    """
    if nesting.has_exemplars and not is_testable(replace(nesting, blocks=None), model):
        return replace(nesting, objects=np.arange(nesting.condition_count))
    return nesting


def map_models[Result](
    function: Callable[..., Sequence[Result]],
    models: Sequence[Floats],
    rdms: Rdms,
    arguments: Sequence[Any],
    executor: Work,
) -> list[Result]:
    """Call `function(some models, rdms, *arguments)`, cached, with each model's own nesting."""
    nestings = [select_nesting(rdms.get_nesting(), model) for model in models]
    results: dict[int, Result] = {}
    for object_count in {nesting.object_count for nesting in nestings}:
        indices = [i for i, nesting in enumerate(nestings) if nesting.object_count == object_count]
        nested = replace(rdms, nesting=nestings[indices[0]])
        batch = [models[index] for index in indices]
        outputs = executor.each(function, batch, nested, *arguments, apart=True)
        results |= zip(indices, outputs, strict=True)
    return [results[index] for index in range(len(models))]


@dataclass(frozen=True)
class ModelTest:
    """One model's permutation test in one region."""

    score: float
    statistic: float  # Comparable with `null`.
    null: Floats  # (permutations,)
    subject_scores: Floats  # (subjects,) Centred on 0 under the null hypothesis.
    is_testable: bool


def deflate_statistics(observed: Floats, null: Floats, inflation: Floats) -> Floats:
    """Move `observed` (models,) towards the mean of `null`, by the factor `inflation`."""
    center = null.mean(0) if len(null) else 0
    return center + (observed - center) / inflation


def create_family(tests: Sequence[ModelTest], subjects: tuple[str, ...]) -> Family:
    """Standardise each model's statistic by its own null, and take the maxima over the models."""
    null = np.column_stack([test.null for test in tests])
    statistics, maxima = standardised(np.array([test.statistic for test in tests]), null)
    return Family(
        np.array([test.score for test in tests]),
        statistics,
        maxima,
        np.column_stack([test.subject_scores for test in tests]),
        subjects,
        np.array([test.is_testable for test in tests]),
    )
