"""Z-scoring and principal components, fitted on training images alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from objdims.core.arrays import Floats
from objdims.stats.backend import is_small, map_threads

_UNITS_PER_BLOCK, _UNITS_IN_CACHE, _N_SHARES = 8192, 2048, 8
SMALLEST_VARIANCE = 1e-11  # Of the largest. Below this, a component is rounding error.
_SMALLEST_IN_FLOAT32, _LARGEST_GAIN = 1e-4, 1e30  # The second is near its overflow.


@dataclass(frozen=True)
class Scaling:
    mean: Floats  # (units,)
    gain: Floats  # (units,) 1 / SD, or 0 for a constant unit
    n_images: int

    @classmethod
    def fit(cls, train: Floats) -> "Scaling":
        mean = train.mean(0, dtype=np.float64)
        spread = np.empty_like(mean)
        for units in unit_blocks(len(mean), 256):
            centred = train[:, units] - mean[units]
            spread[units] = np.sqrt(np.einsum("iu,iu->u", centred, centred) / len(train))
        varies = spread > 1e-13 * np.abs(mean)
        return cls(mean, np.divide(1, spread, out=np.zeros_like(mean), where=varies), len(train))

    @classmethod
    def joined(cls, parts: Sequence["Scaling"]) -> "Scaling":
        """Their units side by side."""
        means, gains = zip(*((own.mean, own.gain) for own in parts), strict=True)
        return cls(np.concatenate(means), np.concatenate(gains), parts[0].n_images)

    def apply(self, features: Floats, units: slice = slice(None)) -> Floats:
        """Z-scores, clipped at sqrt(training images), beyond which no training value can lie.

        Unclipped, a unit that barely fires in training turns one held-out image into thousands of
        SDs and ruins its fold.
        """
        scores = features[:, units] - self.mean[units]
        scores *= self.gain[units]
        limit = self.n_images**0.5
        return np.clip(scores, -limit, limit, out=scores)


def unit_blocks(n_units: int, size: int = _UNITS_PER_BLOCK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n_units, size))


@dataclass(frozen=True)
class Components:
    scaling: Scaling
    train: Floats  # (training images, components): centred, orthogonal, not whitened
    variances: Floats  # (components,) sums of squares, largest first
    tests: list[Floats]  # (test images, components) for each test set
    emphasis: Floats | None = None  # (units,) by which their variances were multiplied

    def leading(self, count: int) -> "Components":
        """Exactly `count` components. Those past the data's rank are zero, and so never chosen."""
        train, *tests = (padded(scores, count) for scores in (self.train, *self.tests))
        return Components(self.scaling, train, padded(self.variances, count, 1.0), tests)

    def unit_weights(self, train: Floats, coefficients: Floats) -> Floats:
        """Turn weights on (components, dimensions) into weights on z-scored (units, dimensions)."""
        dual = self.train @ (coefficients / self.variances[:, None])
        blocks = unit_blocks(train.shape[1])
        weights = np.concatenate([self.scaling.apply(train, units).T @ dual for units in blocks])
        return weights if self.emphasis is None else weights * self.emphasis[:, None]


def padded(values: Floats, count: int, fill: float = 0.0) -> Floats:
    """Cut or filled to `count` along the last axis."""
    width = [(0, 0)] * (values.ndim - 1) + [(0, max(0, count - values.shape[-1]))]
    return np.pad(values[..., :count], width, constant_values=fill)


def eigen(products: Floats, most: int | None = None) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(products)
    kept = np.flatnonzero(values > SMALLEST_VARIANCE * values.max(initial=0))[::-1][:most]
    return values[kept], np.ascontiguousarray(vectors[:, kept])


def principal_scores(centred: Floats, most: int | None = None) -> tuple[Floats, Floats]:
    """Scores (images, components) and their sums of squares, with no scaling."""
    if len(centred) > centred.shape[1]:
        variances, basis = eigen(centred.T @ centred, most)
        return centred @ basis, variances
    variances, vectors = eigen(centred @ centred.T, most)
    return vectors * np.sqrt(variances), variances


def _products(
    train: Floats, tests: Sequence[Floats], dtype: type, units: slice
) -> tuple[Scaling, Floats]:
    """Of some z-scored units: the products of all images with the training images."""
    products = np.zeros((sum(map(len, (train, *tests))), len(train)))
    train, tests, scalings = train[:, units], [test[:, units] for test in tests], []
    for block in unit_blocks(train.shape[1], max(_UNITS_IN_CACHE, 2 * len(train))):
        scalings.append(scaling := Scaling.fit(train[:, block]))
        if scaling.gain.max() < _LARGEST_GAIN:
            scaling = Scaling(scaling.mean.astype(dtype), scaling.gain.astype(dtype), len(train))
        z, start = scaling.apply(train[:, block]), len(train)
        products[:start] += z @ z.T
        for test in tests:
            products[start : (start := start + len(test))] += scaling.apply(test[:, block]) @ z.T
    return Scaling.joined(scalings), products


def _by_images(train: Floats, tests: Sequence[Floats], dtype: type) -> Components:
    ends, (n_images, n_units) = np.cumsum([len(own) for own in (train, *tests)]), train.shape
    # Not by the number of cores, so that the sums round alike everywhere.
    n_shares = min(n_units // _UNITS_PER_BLOCK, _N_SHARES) if is_small(ends[-1] * n_images) else 1
    shares = list(unit_blocks(n_units, -(-n_units // max(1, n_shares))))
    each = map_threads(partial(_products, train, tests, dtype), shares)
    products = reduce(np.add, (own for _, own in each))
    products -= products.mean(1, keepdims=True)  # The means are 0 but for rounding.
    products -= products[:n_images].mean(0)
    gram, *crosses = np.split(products, ends[:-1])
    variances, vectors = eigen(gram)
    lengths = np.sqrt(variances)
    scores: list[Floats] = [cross @ vectors / lengths for cross in crosses]
    return Components(
        Scaling.joined([own for own, _ in each]), vectors * lengths, variances, scores
    )


def _is_clear_of_rounding(found: Components) -> bool:
    is_full = len(found.variances) == len(found.train) - 1
    return is_full and found.variances[-1] > _SMALLEST_IN_FLOAT32 * found.variances[0]


def decompose(train: Floats, tests: Sequence[Floats] = (), most: int | None = None) -> Components:
    """PCA of z-scored (images, units), through whichever cross-product is the smaller.

    Very many float32 units are multiplied as they are, unless a component is too weak for that.
    """
    n_images, n_units = train.shape
    if n_images > n_units:
        z = (scaling := Scaling.fit(train)).apply(train)
        variances, basis = eigen(z.T @ z, most)
        return Components(scaling, z @ basis, variances, [scaling.apply(t) @ basis for t in tests])
    is_wide = train.dtype == np.float32 and n_units > max(_UNITS_PER_BLOCK, 10 * n_images)
    found = _by_images(train, tests, np.float32 if is_wide else np.float64)
    if is_wide and not _is_clear_of_rounding(found):
        found = _by_images(train, tests, np.float64)
    return found.leading(most) if most and most < len(found.variances) else found
