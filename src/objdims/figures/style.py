"""The look that all figures share."""

import re
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.lines import Line2D

from objdims.core.verdicts import NOT_TESTED

Style = dict[str, Any]  # Of a line or its markers.
Panels = tuple[Figure, list[Axes]]
# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP*"
GREY = "#666666"
PREDICTED: Style = {"marker": "o", "color": "black"}
SQUARE: Style = {"marker": "s", "ms": 6}
WIDTH = 7.0  # Inches: a journal's full page width.
# DejaVu Sans cut down to Latin-1 and three signs. Embedding from the whole font costs 70 ms a PDF.
_LATIN = str(Path(__file__).with_name("latin.ttf"))
fontManager.ttflist.append(FontEntry(_LATIN, name="objdims", size="scalable"))
RC: Any = {
    "font.family": ["objdims", "DejaVu Sans"],
    "font.size": 7.5,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,  # Or it is worked out at every draw.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.0,
    "lines.markersize": 3,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "figure.dpi": 300,
    "figure.subplot.top": 0.7,  # Ticks are chosen before the layout, for about this height.
    "image.composite_image": False,
    "pdf.compression": 1,
    "pdf.fonttype": 42,
    "text.hinting": "none",
    "text.parse_math": False,  # A $ in a name is a dollar sign.
}


def panels(rows: int, columns: int, height: float, width: float = WIDTH, **shared: Any) -> Panels:
    """`height` is that of one row."""
    figure = FigureCanvasAgg(Figure((width, rows * height + 0.35))).figure
    return figure, list(figure.subplots(rows, columns, squeeze=False, **shared).flat)


def in_threes(count: int, height: float, least: float, **shared: Any) -> Panels:
    """`count` panels in rows of three, on a figure at least `least` wide."""
    columns = min(3, count)
    width = max(least, WIDTH * columns / 3)
    figure, axes = panels(-(-count // columns), columns, height, width, **shared)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def short(name: object, most: int = 28) -> str:
    text = str(name)
    return text if len(text) <= most else text[: most - 1] + "…"


def families(dimensions: Sequence[str]) -> list[list[str]]:
    """Dimensions named like V1, V2, M1 go by their letter, and any others in sixes."""
    by_prefix: dict[str, list[str]] = {}
    for name in dimensions:
        by_prefix.setdefault(re.sub(r"\d+$", "", name), []).append(name)
    if all(2 <= len(names) <= len(COLOURS) for names in by_prefix.values()):
        return list(by_prefix.values())
    return [list(dimensions[start : start + 6]) for start in range(0, len(dimensions), 6)]


def family_colours(dimensions: Sequence[str]) -> list[str]:
    groups = families(dimensions)
    named = len({re.sub(r"\d+$", "", name) for name in dimensions}) == len(groups)
    colours = cycle(COLOURS if named else COLOURS[:1])
    colour_of = {name: c for group, c in zip(groups, colours, strict=False) for name in group}
    return [colour_of[name] for name in dimensions]


def label_rows(axes: Axes, names: Sequence[object]) -> None:
    axes.set_yticks(range(len(names)), [short(name, 44) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)


def key(figure: Figure, entries: dict[str, Style]) -> None:
    """One legend below all panels, from each label's line style."""
    handles = [Line2D([], [], **{"color": "black", "ls": "", **own}) for own in entries.values()]
    for columns in range(len(entries) if len(entries) <= 4 else 3, 0, -1):
        legend = figure.legend(handles, list(entries), loc="lower center", ncols=columns)
        if columns == 1 or legend.get_window_extent().width < figure.bbox.width:
            return
        legend.remove()


def verdict_key(
    verdicts: pd.Series, passed: Style, failed: Style, start: str = ""
) -> dict[str, Style]:
    """Legend entries for the look of a predicted dimension, and for that of any other."""
    if (verdicts == NOT_TESTED).all():
        return {"not tested: too few permutations": failed}
    return {f"{start}R² > 0 and corrected p ≤ .05": passed, "otherwise": failed}
