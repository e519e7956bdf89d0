"""One score of several studies, side by side."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from objdims.figures import marks
from objdims.figures.style import COLOURS, GREY, MARKERS, Style, key, label_rows, panels, short

_CHANCE: Style = {"marker": "|", "ms": 6, "mew": 1.1}


def side_by_side(rows: pd.DataFrame, studies: Sequence[str], xlabel: str) -> Figure:
    """From the columns study, network, value, low, high and chance."""
    names, looks = list(rows["network"].unique()), dict[str, Style]()
    figure, (axes,) = panels(1, 1, 0.7 + len(names) * (0.14 + 0.08 * len(studies)), 5.5)
    offsets = (np.arange(len(studies)) + 0.5) / len(studies) * 0.7 - 0.35
    kinds = zip(cycle(COLOURS), cycle(MARKERS[:-1]))
    for study, offset, (colour, marker) in zip(studies, offsets, kinds, strict=False):
        if len(own := rows[rows["study"] == study]):
            places = own["network"].map(names.index).to_numpy() + offset
            look: Style = {"color": colour, "marker": marker, "ms": 4}
            looks[study if len(study) <= 50 else f"…{study[-49:]}"] = look
            marks.whiskers(axes, places, own["low"], own["high"], False, colour, lw=0.9)
            axes.plot(own["value"], places, ls="", **look)
            axes.plot(own["chance"], places, ls="", color=colour, **_CHANCE)
    axes.axvline(0, color=GREY, lw=0.6)
    axes.set_xlabel(short(xlabel, 80))
    label_rows(axes, names)
    guides: dict[str, Style] = {"low": {"ls": "-"}, "chance": _CHANCE}
    shown = {"low": "95% interval", "chance": "chance"}
    key(figure, looks | {shown[n]: own for n, own in guides.items() if rows[n].notna().any()})
    return figure
