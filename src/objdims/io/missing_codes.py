"""Numbers that stand for "no answer", told by how far they lie from a dimension's scale."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from objdims.core.arrays import Floats

_USUAL = (99, 999, 9999, 99999, 999999, -9, -99, -999, -9999, -99999, -999999)
_RARER = (66, 77, 88, 97, 98, 99.9, 99.99, 666, 777, 888, 997, 998, 999.9, 1000, 7777, 8888, 9998)
_CODES = np.array([*_USUAL, *_RARER, *(-code for code in _RARER), -100, -8, -7, -1, 9])
Verdict = Literal["code", "doubtful"]


def _scale(values: Floats) -> Floats:
    return values[~np.isin(values, _CODES)]


def _verdict(code: float, own: Floats, sheet: Floats) -> Verdict | None:
    """`own` and `sheet` are the sorted, distinct, other values of the dimension and of all."""
    low, high = own[0], own[-1]
    is_whole = bool((own == own.round()).all())
    if low <= code <= high:
        return None
    if code == 9:  # Above a scale that ends at 5 or 7.
        stands_apart = is_whole and low >= 0 and high <= 7 and not np.isin((8, 10), sheet).any()
        return "doubtful" if stands_apart else None
    if code < 0 <= low:
        if sheet[0] < 0 and code >= min(sheet[0], -3):  # Other dimensions run below zero.
            return "doubtful" if low >= 1 and high > -sheet[0] else None
        if code in _USUAL or (code == -1 and low >= 1 and high >= 4):
            return "code"
        return None if code == -1 and is_whole and low == 0 and high < 4 else "doubtful"
    if max(low - code, code - high) <= high - low or abs(code) < 9:
        return None
    is_far = max(-low, high) <= max(10, (abs(code) + 1) / 10)
    if code in _USUAL:
        is_certain = is_far and (sheet[-1] <= 10 or abs(code) > 100) and code != -9
        return "code" if is_certain else "doubtful"
    return "doubtful" if is_far else None


def find_codes(values: Mapping[str, Floats]) -> dict[Verdict, dict[str, list[float]]]:
    """For each verdict, the suspect numbers of each dimension."""
    distinct = {name: np.unique(own[~np.isnan(own)]) for name, own in values.items()}
    sheet = np.unique(np.concatenate([_scale(own) for own in distinct.values()]))
    found: dict[Verdict, dict[str, list[float]]] = {"code": {}, "doubtful": {}}
    for name, own in distinct.items():
        scale = _scale(own)
        if len(scale) < 3 and not (len(scale) == 2 and (abs(own) > 98).any()):
            continue
        repeats = np.count_nonzero(~np.isnan(values[name])) > len(own)
        for code in own[np.isin(own, _CODES)]:
            if code == 9 and not repeats:  # Ranks or counts, each once, suggest no short scale.
                continue
            if verdict := _verdict(code, scale, sheet):
                found[verdict].setdefault(name, []).append(float(code))
    return found
