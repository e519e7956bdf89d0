"""Single RDMs as files hold them, and the array layouts that they come in."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError
from objdims.io.rdm_tags import Tags


@dataclass(frozen=True)
class Scan:
    values: Floats  # (pairs,)
    labels: Sequence[str] | None = None  # None if the file has none.
    tags: Tags = field(default_factory=Tags)
    diagonal: float = math.nan  # Its mean.
    title: str = ""  # What the file calls the values.
    source: str = ""  # The file's name.
    ordered: bool = True  # A list of named pairs has no order of conditions.


@dataclass
class Reading:
    """What one file held."""

    scans: list[Scan]
    layout: str
    set_aside: list[str] = field(default_factory=list)  # Each with its reason.
    notes: list[str] = field(default_factory=list)  # Whole sentences.


def conditions_for(n_pairs: int) -> int | None:
    """How many conditions have so many pairs."""
    count = math.isqrt(2 * n_pairs) + 1
    return count if count > 2 and math.comb(count, 2) == n_pairs else None


def numbering(labels: Sequence[str]) -> list[int] | None:
    """The positions that labels stand for, if they only count: 0, 1, 2 or V3, V1, V2."""
    matches = [re.fullmatch(r"(\D*)(\d{1,9})(?:\.0+)?", label) for label in labels]
    parts = [(match[1], int(match[2])) for match in matches if match]
    if len(parts) < len(labels) or len({stem for stem, _ in parts}) != 1:
        return None
    first = min(number for _, number in parts)
    positions = [number - first for _, number in parts]
    return positions if first < 2 and sorted(positions) == list(range(len(labels))) else None


def counts_up(labels: Sequence[str]) -> bool:
    return numbering(labels) == list(range(len(labels)))


def as_numbers(given: Any, where: object) -> Floats:
    try:
        if np.iscomplexobj(given):
            raise TypeError
        return np.squeeze(np.array(given, dtype=float))
    except (ValueError, TypeError):
        raise ObjdimsError(f"{where} holds something other than matrices of one size.") from None


def fits(shape: tuple[int, ...], n_conditions: int) -> bool:
    return bool(_square_axes(shape, n_conditions)) or math.comb(n_conditions, 2) in shape


def _square_axes(shape: tuple[int, ...], count: int) -> list[int]:
    return [axis for axis in range(len(shape)) if shape[axis : axis + 2] == (count, count)]


def condensed(values: Floats, n_conditions: int, where: object) -> tuple[Floats, Floats]:
    """(..., pairs), and each diagonal's mean, from any layout that fits the conditions."""
    n_pairs = math.comb(n_conditions, 2)
    if axes := _square_axes(values.shape, n_conditions):
        layouts = [np.moveaxis(values, (axis, axis + 1), (-2, -1)) for axis in axes[::-1]]
        stack = min(layouts, key=_asymmetry) if len(layouts) > 1 else layouts[0]
        upper, diagonals = np.empty((*stack.shape[:-2], n_pairs)), np.empty(stack.shape[:-2])
        for index in np.ndindex(diagonals.shape):
            upper[index], diagonals[index] = upper_triangle(stack[index], where)
        return upper, diagonals
    if n_pairs not in values.shape:
        raise ObjdimsError(
            f"{where} has shape {values.shape}, but {n_conditions} conditions are named. That "
            f"needs {n_conditions} x {n_conditions} or {n_pairs} values for each subject."
        )
    if values.shape[-1] != n_pairs:
        values = np.moveaxis(values, values.shape.index(n_pairs), -1)
    return values, np.full(values.shape[:-1], np.nan)


def _asymmetry(stack: Floats) -> float:
    """Triangular matrices count as symmetric."""
    both = np.isfinite(stack) & (stack != 0)
    known = np.where(both, stack, 0)
    return float((np.abs(known - known.mT) * (both & both.mT)).max())


def upper_triangle(matrix: Floats, where: object) -> tuple[Floats, float]:
    """The cells by rows, from whichever triangle has them, and the diagonal's mean."""
    above = ~np.tri(len(matrix), dtype=bool)
    upper, lower = matrix[above], matrix.T[above]
    if not np.nan_to_num(upper).any():  # Only one triangle is filled in.
        upper = lower
    elif np.nan_to_num(lower).any():
        both = np.isfinite(upper) & np.isfinite(lower)
        gaps = np.abs(upper[both] - lower[both])
        if gaps.max(initial=0) > 1e-3 * np.abs(upper[both]).max(initial=0):
            row, column = np.argwhere(above)[both][gaps.argmax()]
            raise ObjdimsError(
                f"{where} is not symmetric: row {row + 1}, column {column + 1} is "
                f"{matrix[row, column]:g}, and its mirror image {matrix[column, row]:g}. Average "
                "it with its transpose, if you mean to."
            )
        upper = np.where(np.isnan(upper), lower, upper)
    diagonal = np.diag(matrix)[~np.isnan(np.diag(matrix))]
    return upper, float(diagonal.mean()) if len(diagonal) else math.nan
