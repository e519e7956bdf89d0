"""The loop of every read-out: decompose each fold, fit each pattern of empty cells, and join."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any

from objdims.analyses.shared.design import Design
from objdims.analyses.work import Work
from objdims.config.settings import Settings
from objdims.core.arrays import Floats, Ints
from objdims.core.features import Features, Layer
from objdims.stats.backend import map_folds
from objdims.stats.bands import decompose_mixes
from objdims.stats.components import Components, decompose
from objdims.stats.objects import Images
from objdims.stats.patterns import Pattern, by_dimension
from objdims.stats.subsets import Subset, principal_subset, ridge_subset

Sides = list[tuple[Features, list[str]]]  # A fold's training images, then each test set's.
# A dimension with empty cells finds its components among this many times as many shared ones.
_SPARE = 2


@dataclass(frozen=True)
class Part:
    """One pattern's share of one fold, as component scores."""

    pattern: Pattern
    subset: Subset
    rows: Ints  # The rated training images.
    train: Images
    ratings: Floats  # (rated rows, the pattern's dimensions)
    tests: list[Floats]  # For each test set, all of its images.
    rated: dict[int, Images]  # For those that share the training ratings, the rated images.

    @classmethod
    def of(
        cls, design: Design, rows: Ints, whole: Components, pattern: Pattern, count: int | None
    ) -> "Part":
        """`rated` starts empty. Without a count, every component is kept."""
        kept = pattern.rated[design.objects[rows]]
        subset = principal_subset(whole, kept, count) if count else ridge_subset(whole, kept)
        train = pattern.images(subset.scores(whole.train), design.objects[rows])
        tests = [subset.scores(test) for test in whole.tests]
        return cls(pattern, subset, rows[kept], train, pattern.of(design.z_scores), tests, {})


def _decomposed(sides: Sides, count: int) -> Components:
    train, *tests = (features.of(images) for features, images in sides)
    return decompose(train, tests, count).leading(count)


def _sides(design: Design, index: int, layer: Layer) -> Sides:
    tests = design.only(layer).tests
    chosen = [(tests[0], design.folds[index].train), *((test, test.rows[index]) for test in tests)]
    return [(layer[test.name], [test.images[row] for row in own]) for test, own in chosen]


def _n_shared(design: Design, count: int) -> int:
    return count * (_SPARE if len(design.patterns) > 1 else 1)


def _n_stored(design: Design, count: int = 0) -> int:
    return _n_shared(design, max(count, Settings.model_fields["n_components"].default))


def _parts(design: Design, index: int, whole: Components, count: int | None) -> Iterator[Part]:
    for pattern in design.patterns:
        part = Part.of(design, design.folds[index].train, whole, pattern, count)
        for number, test in enumerate(design.tests):
            if test.shares_ratings:
                part.rated[number] = pattern.images(part.tests[number], test.truth.objects[index])
        yield part


def _joined(patterns: Sequence[Pattern], fits: Sequence[Any]) -> Any:
    first = fits[0]
    if is_dataclass(first):
        return type(fits[0])(**_joined(patterns, [vars(fit) for fit in fits]))
    if isinstance(first, dict):
        return {key: _joined(patterns, [fit[key] for fit in fits]) for key in first}
    if isinstance(first, list):
        return [_joined(patterns, own) for own in zip(*fits, strict=True)]
    return by_dimension(patterns, fits, min(1, first.ndim - 1))


def over_folds[Fit](
    design: Design, layers: Sequence[tuple[Layer, int]], fit: Callable[..., Fit], work: Work
) -> list[Fit]:
    """`fit` takes a `Part` for each layer, with that many components.

    It returns arrays, which may be nested. Their second axis, or their only one, is the dimensions.
    """

    def parts(index: int, layer: Layer, count: int) -> Iterator[Part]:
        stored = work.often(_decomposed, _sides(design, index, layer), _n_stored(design, count))
        return _parts(design.only(layer), index, stored.leading(_n_shared(design, count)), count)

    def fit_fold(index: int) -> Fit:
        each = (parts(index, *own) for own in layers)
        return _joined(design.patterns, [fit(*same) for same in zip(*each, strict=True)])

    size = max(layer[design.tests[0].name].values.size for layer, _ in layers)
    return map_folds(fit_fold, range(len(design.folds)), size, f"Components, {design.split} folds")


def over_mixes[Fit, Choice](
    design: Design,
    layer: Layer,
    fit: Callable[[Part], Fit],
    choose: Callable[[Iterator[Fit]], Choice],
    work: Work,
) -> list[Choice]:
    """As `over_folds`, with all components. `choose` gets a fold's fit for each mix of bands."""
    design, features = design.only(layer), layer[design.tests[0].name]

    def fits(index: int) -> Iterator[Fit]:
        sides = _sides(design, index, layer)
        train, *tests = (own.of(images) for own, images in sides)
        for whole in decompose_mixes(train, tests, features.widths):
            if not features.bands:  # The leading components serve the other read-out.
                work.keep(whole.leading(_n_stored(design)), _decomposed, sides, _n_stored(design))
            yield _joined(design.patterns, list(map(fit, _parts(design, index, whole, None))))

    folds, label = range(len(design.folds)), f"Ridge, {design.split} folds"
    return map_folds(lambda index: choose(fits(index)), folds, features.values.size, label)
