"""Two sources' shares of held-out variance, each tested as Freedman and Lane (1983) propose."""

from collections.abc import Iterator, Sequence

import numpy as np

from objdims.analyses.ridge.fitting import FoldFit, HeldOut, best_of, fit_folds, fit_ridge
from objdims.analyses.shared.design import Design
from objdims.analyses.shared.folds import Part, over_mixes
from objdims.analyses.shared.scores import Scores
from objdims.analyses.work import AFRESH, Work
from objdims.config.settings import Settings
from objdims.core.arrays import Floats
from objdims.core.features import Features
from objdims.stats.backend import NUMPY, NUMPY_FLOAT32
from objdims.stats.inference import permutation_p, standardised
from objdims.stats.objects import object_means
from objdims.stats.resampling import draw_permutations
from objdims.stats.ridge_null import null_errors


def _explained(design: Design, features: Features) -> Floats:
    """(rows, dimensions) Held out, since a wide source fits its own training ratings too well."""
    none = draw_permutations(design.nesting, 0, 0)
    fits = fit_folds(design, {design.tests[0].name: features}, none)
    return object_means(HeldOut.gather(design, fits).z_scores, design.objects)


def shares(
    design: Design, sides: Sequence[Features], both: bool, settings: Settings, work: Work = AFRESH
) -> list[Scores]:
    """The first side beyond the second, and if `both`, the second beyond the first.

    The null keeps what the other side explains, shuffles the rest between objects, and refits.
    """
    test, others = design.tests[0], (1, 0) if both else (1,)
    kept = [work.once(_explained, design, sides[other]) for other in others]
    orders = draw_permutations(design.nesting, settings.n_permutations, settings.seed)
    backend = NUMPY_FLOAT32 if work.backend is NUMPY else work.backend

    def fit_part(part: Part) -> list[FoldFit]:
        fit, induced = fit_ridge(design, part), part.pattern.induced(orders)
        fixed = np.hstack([part.pattern.of(own) for own in kept])
        with backend.turn():
            inner, (errors,) = null_errors(fit, [part.rated[0]], induced, backend, fixed)
        nulls = zip(np.hsplit(inner, len(kept)), np.hsplit(errors, len(kept)), strict=True)
        predictions = [fit.predict(part.tests[0])]
        return [FoldFit(fit.inner_error, predictions, {}, own, {0: error}) for own, error in nulls]

    def choose(mixed: Iterator[list[FoldFit]]) -> list[list[FoldFit]]:
        """For each direction: the first side alone, the second alone, and the best mix."""
        return [[*fits[:2], best_of(fits)] for fits in zip(*mixed, strict=True)]

    def beyond(other: int, fixed: Floats, by_fold: Sequence[list[FoldFit]]) -> Scores:
        totals, r2, null = test.truth.residual_totals(fixed, orders), [], []
        for fits in zip(*by_fold, strict=True):
            predictions = [fit.predictions[0][..., None] for fit in fits]
            r2.append(test.truth.mean_r2(predictions)[:, 0].clip(0))
            null.append((1 - sum(fit.null_errors[0] for fit in fits) / totals).clip(0))
        own, theirs, joint = r2[1 - other], r2[other], r2[2]
        unique, chance = joint - theirs, null[2] - null[other]
        values = {"unique_r2": unique, "shared_r2": own - unique, "joint_r2": joint}
        values |= {"own_r2": own, "other_r2": theirs, "p": permutation_p(unique, chance)}
        return Scores(values, *standardised(unique, chance))

    layer = {test.name: Features.joined(dict(zip("ab", sides, strict=True)), test.images)}
    by_direction = zip(*over_mixes(design, layer, fit_part, choose, work), strict=True)
    return [beyond(*own) for own in zip(others, kept, by_direction, strict=True)]
