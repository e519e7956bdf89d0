"""Held-out predictions of a chunk of targets. Each chooses its penalty, window and layer in each
training fold, and only sums of its errors are kept."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from objdims.analyses.encoding.summary import r_squared
from objdims.analyses.encoding.targets import Chunk
from objdims.analyses.encoding.views import Views
from objdims.core.arrays import Bools, Floats, Ints
from objdims.core.encoder import Field
from objdims.core.folds import Fold
from objdims.core.nesting import Nesting
from objdims.core.progress import progress
from objdims.stats.backend import NUMPY, Array, Backend, is_small, map_threads
from objdims.stats.bands import decompose_mixes, mixes
from objdims.stats.components import Components
from objdims.stats.encoding import TargetRidge
from objdims.stats.fold_nuisance import FoldNuisance
from objdims.stats.resampling import make_folds

_N_PARTS = 50  # Errors are summed within at least so many groups of objects, to be resampled.
_MANY_BLOCKS = 16


@dataclass(frozen=True)
class Split:
    owners: Ints  # (conditions,)
    folds: list[Fold]
    parts: Ints  # (conditions,) Part p lies in fold p modulo the number of folds.

    @classmethod
    def draw(cls, owners: Ints, twins: Ints, n_folds: int, seed: int) -> "Split":
        parts = np.empty(len(owners), int)
        nesting = Nesting(owners)
        finer = make_folds(nesting, n_folds * math.ceil(_N_PARTS / n_folds), seed)
        for number, part in enumerate(finer):
            parts[part.test] = number
        return cls(owners, make_folds(nesting, n_folds, seed, duplicates=twins), parts)

    @property
    def n_parts(self) -> int:
        return int(self.parts.max()) + 1


@dataclass
class Choice:
    """What each target would choose in one fold, and how that does on the held-out conditions."""

    error: Floats  # (targets,) Leaving one training object out.
    view: Ints  # (targets, 3) The layer, the window and the mix of bands.
    squares: Floats  # (targets, the fold's parts) Sums of squared errors.
    moments: Floats  # (targets, 3) Sums of the predictions, their squares, and times the responses.

    def improve(self, rows: Any, other: "Choice") -> None:
        """A tie goes to the earlier, which is the simpler."""
        is_better = other.error < self.error[rows]
        for part in fields(self):
            getattr(self, part.name)[rows][is_better] = getattr(other, part.name)[is_better]

    @classmethod
    def none(cls, count: int, n_parts: int) -> "Choice":
        sums = (np.zeros((count, width), np.float32) for width in (n_parts, 3))
        return cls(np.full(count, np.inf), np.zeros((count, 3), np.int16), *sums)


@dataclass(frozen=True)
class HeldOut:
    errors: Floats  # (layers and then the chosen ones, targets, parts) Sums of squares.
    totals: Floats  # (targets, parts) The same about the targets' means.
    r: Floats  # (targets,) With the chosen layers.
    view: Ints  # (targets, 3) As chosen on all conditions.


@dataclass(frozen=True)
class Fitted:
    held_out: HeldOut  # The totals are 0 for a target that could not be fitted.
    ceiling: Floats
    reliable: Bools
    fields: list[Field]

    @property
    def r2(self) -> Floats:
        return r_squared(self.held_out.errors[-1].sum(1), self.held_out.totals.sum(1))


class _FoldData:
    """One fold's responses and features, less any nuisance that its training set determines."""

    def __init__(self, chunk: Chunk, fold: Fold, backend: Backend) -> None:
        self.nuisance = None if chunk.nuisance is None else FoldNuisance.fit(chunk.nuisance, fold)
        self.fold = self.nuisance.fold if self.nuisance else fold
        self._backend = backend
        with backend.turn():
            self.train = backend.send(self.fold.train)
            self.test = backend.send(self.fold.test)
            if self.nuisance:
                self._basis = backend.send(self.nuisance.basis)
                self._extrapolation = backend.send(self.nuisance.extrapolation)

    def split_features(self, values: Floats) -> tuple[Floats, Floats]:
        if self.nuisance:
            return self.nuisance.adjust_features(values)
        return values[self.fold.train], values[self.fold.test]

    def create_ridge(self, components: Components, owners: Ints) -> TargetRidge:
        basis = self.nuisance.basis if self.nuisance else None
        return TargetRidge(components, owners[self.fold.train], self._backend, basis)

    def center_responses(self, z_scores: Array, present: Array | None) -> tuple[Array, Array]:
        """Return (targets, training conditions) less their baselines, and the held-out baselines.

        A gap counts as the training mean.
        """
        xp = self._backend.xp
        values = xp.take(z_scores, self.train, axis=1)
        if present is None:
            values -= (baseline := xp.mean(values, axis=1, keepdims=True))
        else:
            weights = xp.astype(xp.take(present, self.train, axis=1), values.dtype)
            counts = xp.clip(xp.sum(weights, axis=1, keepdims=True), min=1)
            baseline = xp.sum(values, axis=1, keepdims=True) / counts
            values = (values - baseline) * weights
        if not self.nuisance:
            return values, baseline
        coefficients = values @ self._basis
        return (
            values - coefficients @ self._basis.T,
            baseline + coefficients @ self._extrapolation.T,
        )


class Fitter:
    def __init__(self, chunk: Chunk, split: Split, backend: Backend) -> None:
        self._chunk, self._split, self._backend = chunk, split, backend
        with backend.turn():
            self._z_scores = backend.send(chunk.z_scores)
            self._present = None if chunk.present is None else backend.send(chunk.present)
        self._all = _FoldData(chunk, Fold(np.flatnonzero(chunk.shown), np.empty(0, int)), backend)
        # Many blocks share out over the cores more evenly than a few folds do.
        is_many = len(chunk.columns) >= _MANY_BLOCKS * backend.block_rows
        self._splits_targets = is_many and backend.xp is NUMPY.xp

    def _blocks(self, count: int) -> Iterator[slice]:
        size = self._backend.block_rows
        return (slice(start, start + size) for start in range(0, count, size))

    def _prepare(self, rows: Any, data: _FoldData) -> tuple[Array, Array, Array, Array]:
        """Return the centred training responses, and the held-out responses, offsets and mask.

        Nuisance is taken out of the held-out responses, so that predicting it earns nothing.
        """
        xp = self._backend.xp
        present = None if self._present is None else self._present[rows]
        centred, baseline = data.center_responses(self._z_scores[rows], present)
        truth = xp.take(self._z_scores[rows], data.test, axis=1)
        mask = 1 if present is None else xp.take(present, data.test, axis=1)
        if data.nuisance:
            return centred, (truth - baseline) * mask, 0, mask
        return centred, truth, baseline, mask

    def _try(
        self, ridge: TargetRidge, data: _FoldData, member: Floats, view: Ints, best: Choice
    ) -> None:
        backend, xp = self._backend, self._backend.xp
        member = backend.send(member)

        def try_block(rows: slice) -> None:
            centred, truth, offset, mask = self._prepare(rows, data)
            tuned = ridge.tune(centred)
            predicted = (ridge.predict(tuned.coefficients) + offset) * mask
            moments = [xp.sum(own, axis=1) for own in (predicted, predicted**2, predicted * truth)]
            sums = tuned.error, (predicted - truth) ** 2 @ member, xp.stack(moments, axis=1)
            error, *rest = map(backend.fetch, sums)
            best.improve(rows, Choice(error, np.tile(view, (len(error), 1)), *rest))

        blocks = list(self._blocks(len(best.error)))
        map_threads(try_block, blocks, together=self._splits_targets)

    def held_out(self, layers: Sequence[Views]) -> HeldOut:
        split, shown, count = self._split, self._chunk.shown, len(self._chunk.columns)
        folds = [Fold(*(own[shown[own]] for own in (f.train, f.test))) for f in split.folds]
        parts = [np.arange(split.n_parts)[index :: len(folds)] for index in range(len(folds))]
        fold_data = [_FoldData(self._chunk, fold, self._backend) for fold in folds]
        tasks = list(zip(fold_data, parts, strict=True))
        n_views = sum(len(views.windows) for views in layers)
        if has_choice := n_views > 1 or len(layers[0].members) > 1:
            tasks.append((self._all, np.empty(0, int)))
        bar = progress("Encoding, folds and windows", total=len(tasks) * n_views)

        def fit(task: tuple[_FoldData, Ints]) -> tuple[list[Floats], Choice]:
            data, own = task
            member = (split.parts[data.fold.test, None] == own).astype(float)
            squares, chosen = [], Choice.none(count, len(own))
            for layer, views in enumerate(layers):
                best = Choice.none(count, len(own))
                for window in views.windows:
                    values, widths = views.through(window)
                    train, test = data.split_features(values)
                    every = decompose_mixes(train, [test], widths)
                    for mix, components in enumerate(every):
                        ridge = data.create_ridge(components, split.owners)
                        with self._backend.turn():
                            self._try(ridge, data, member, np.array([layer, window, mix]), best)
                    bar.update()
                squares.append(best.squares)
                chosen.improve(slice(None), best)
            return [*squares, chosen.squares], chosen

        size = max(len(shown) * sum(m.values.shape[1] for m in own.members) for own in layers)
        with bar:
            fitted = map_threads(fit, tasks, together=is_small(size) and not self._splits_targets)
        _, final = fitted.pop() if has_choice else fitted[0]
        errors = np.empty((len(layers) + 1, count, split.n_parts), np.float32)
        for own, (squares, _) in zip(parts, fitted, strict=True):
            errors[..., own] = squares
        moments = np.sum([chosen.moments for _, chosen in fitted], axis=0, dtype=float)
        totals = self._compute_totals(fold_data)
        return HeldOut(errors, totals, self._correlations(moments, totals, fold_data), final.view)

    def _compute_totals(self, fold_data: Sequence[_FoldData]) -> Floats:
        """Return the (targets, parts) sums of squares of the held-out responses."""
        backend = self._backend
        member = np.eye(self._split.n_parts)[self._split.parts]
        totals = np.zeros((len(self._chunk.columns), self._split.n_parts), np.float32)
        with backend.turn():
            for rows in self._blocks(len(totals)):
                if self._chunk.nuisance is None:
                    totals[rows] = self._chunk.z_scores[rows] ** 2 @ member.astype(np.float32)
                    continue
                for data in fold_data:
                    truth = self._prepare(rows, data)[1]
                    totals[rows] += backend.fetch(truth**2 @ backend.send(member[data.fold.test]))
        return totals

    def _correlations(
        self, moments: Floats, totals: Floats, fold_data: Sequence[_FoldData]
    ) -> Floats:
        """The held-out responses have a mean of 0."""
        present: Bools = self._chunk.shown if self._chunk.present is None else self._chunk.present
        scored = np.concatenate([data.fold.test for data in fold_data])
        counts = np.maximum(present[..., scored].sum(-1), 1)
        mean, square, product = moments.T / counts
        return product / np.sqrt(np.maximum((square - mean**2) * totals.sum(1) / counts, 1e-12))

    def fields(self, layers: Sequence[Views], views: Ints) -> Iterator[Field]:
        """The fits to all conditions, in the responses' own units."""
        chunk, backend, train = self._chunk, self._backend, self._all.fold.train
        for layer, window in np.unique(views[:, :2], axis=0).tolist():
            values, widths = layers[layer].through(window)
            values, no_rows = self._all.split_features(values)
            every = decompose_mixes(values, [no_rows], widths)
            for mix, components in zip(range(len(mixes(len(widths)))), every, strict=True):
                if not len(own := np.flatnonzero((views == (layer, window, mix)).all(1))):
                    continue
                ridge = self._all.create_ridge(components, self._split.owners)
                weights = np.empty((len(ridge.lengths), len(own)), np.float32)
                with backend.turn():
                    for rows in self._blocks(len(own)):
                        centred = self._prepare(backend.send(own[rows]), self._all)[0]
                        weights[:, rows] = backend.fetch(ridge.tune(centred).coefficients).T
                weights *= chunk.spread[own]
                basis = components.unit_weights(values, np.diag(1 / ridge.lengths)).astype("f4")
                if basis.size + weights.size >= len(basis) * len(own):
                    basis, weights = basis[:, :0], basis @ weights
                scaling = components.scaling
                yield Field(
                    *(layer, window, len(train), chunk.columns[own], scaling.mean, scaling.gain),
                    *(basis, weights, chunk.mean[own]),
                )
