"""Which axis of an array of responses is which."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from objdims.core.errors import ObjdimsError
from objdims.core.recordings import AXES, OBSERVATION, REPEAT, TARGET, TIME


def _is_padded(values: Any) -> bool:
    """Whether the last axis ends in NaN for some observations only, as unequal repeats do."""
    absent = np.isnan(np.asarray(values[:50, :20], float))
    ends = absent[..., -1].any() and not absent[..., -1].all()
    return bool(ends and (absent & ~absent[..., :1]).any())


def _stated(axes: Sequence[str], shape: tuple[int, ...], where: str) -> tuple[str, ...]:
    if len(axes) != len(shape):
        raise ObjdimsError(f"--axes names {len(axes)} axes, and {where} has {len(shape)}.")
    return tuple(axes)


def find_axes(
    values: Any,
    count: int,
    lengths: Mapping[str, int],
    stated: Sequence[str],
    has_time: bool,
    where: str,
    sheet: str,
) -> tuple[str, ...]:
    """`count` is the number of rows of the conditions, and `lengths` those of the file's lists of
    times and targets. Axes of length 1 need no name."""
    shape = values.shape
    if len(stated) != len(shape) and len(shape) > 2:
        shape = tuple(size for size in shape if size > 1)
    size, fitting = " x ".join(map(str, shape)), [a for a, n in enumerate(shape) if n == count]
    if stated:
        axes = _stated(stated, shape, where)
        if (found := shape[axes.index(OBSERVATION)]) != count:
            raise ObjdimsError(
                f"{where} is {size}, so --axes gives it {found:,} observations, but {sheet} has "
                f"{count:,} rows."
            )
        return axes
    if not fitting:
        raise ObjdimsError(
            f"{where} is {size}, but {sheet} has {count:,} rows. It needs one row for each "
            "observation, in the same order."
        )
    if len(shape) == 2 and len(fitting) == 1:
        # One target over time. MATLAB's files lose the axis of length 1, but keep their times.
        length = shape[1 - fitting[0]]
        has_times = lengths.get(TIME) == length != lengths.get(TARGET)
        if has_times or (has_time and values.ndim == 3):
            return (TIME, OBSERVATION) if fitting[0] else (OBSERVATION, TIME)
    every = permutations((OBSERVATION, TARGET, TIME)[: len(shape)]) if len(shape) < 4 else ()
    readings: list[tuple[str, ...]] = [own for own in every if own.index(OBSERVATION) in fitting]
    if len(shape) > 3:
        raise ObjdimsError(
            f"{where} is {size}. If three of these axes are a volume's, save it as NIfTI, or "
            f"reshape them into one. Otherwise name them with --axes, from {', '.join(AXES)}."
        )
    for axis, length in lengths.items():
        agreeing = [own for own in readings if axis in own and shape[own.index(axis)] == length]
        readings = agreeing or readings
    if not (has_time or TIME in lengths) and len(shape) == values.ndim == 3 and _is_padded(values):
        readings = [tuple(REPEAT if a == TIME else a for a in readings[0]), *readings]
    is_documented = readings[:1] == [(OBSERVATION, TARGET, TIME)] and len(fitting) == 1
    if len(readings) == 1 or is_documented:
        return readings[0]
    options = " or ".join(",".join(own) for own in readings[:3])
    raise ObjdimsError(
        f"{where} is {size} and {sheet} has {count:,} rows, so its axes can be read in more than "
        f"one way. Name them in order with --axes, such as {options}."
    )
