"""What a score rests on: objects, groups, covariates, other networks and depth."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from objdims.core.verdicts import PREDICTED
from objdims.figures import marks, style
from objdims.figures.style import (
    COLOURS,
    GREY,
    MARKERS,
    WIDTH,
    Panels,
    Style,
    key,
    label_rows,
    short,
)

_MOST_ROWS = 100  # The tables have the rest.
_DECIDED: Style = {"marker": "o", "color": COLOURS[0], "ms": 3.5}


def _rows(labels: Sequence[object], titles: Sequence[str], xlabel: str) -> Panels:
    """A panel for each title, with a row for each label."""
    height, width = 0.85 + 0.14 * len(labels), min(WIDTH, 2.6 + 2.4 * len(titles))
    figure, every = style.panels(1, len(titles), height, width, sharey=True, sharex=True)
    for axes, title in zip(every, titles, strict=True):
        axes.axvline(0, color="black", lw=0.6)
        axes.set(title=title, xlabel=xlabel)
        label_rows(axes, labels)
    return figure, every


def _dot_panels(tables: Mapping[str, pd.DataFrame], xlabel: str) -> Figure:
    """A panel for each table, with its rows, and a kind of dot for each column."""
    labels = list(next(iter(tables.values())).index[:_MOST_ROWS])
    figure, every = _rows(labels, [short(title, 50) for title in tables], xlabel)
    places, looks = range(len(labels)), dict[str, Style]()
    kinds = zip(cycle(COLOURS), cycle(MARKERS))
    for axes, whole in zip(every, tables.values(), strict=True):
        table = whole.head(_MOST_ROWS)
        marks.whiskers(axes, places, table.min(axis=1), table.max(axis=1), False, "#bbbbbb")
        for (name, values), (colour, marker) in zip(table.items(), kinds, strict=False):
            look: Style = {"marker": marker, "color": colour, "ms": 3.5}
            looks[short(name, 50)] = look
            axes.plot(values, places, ls="", **look)
    key(figure, looks)
    return figure


def dots(table: pd.DataFrame, title: str, xlabel: str = "R²") -> Figure:
    return _dot_panels({title: table}, xlabel)


def object_dots(rows: pd.DataFrame, has_exemplars: bool) -> Figure:
    panels = {"Influence": {"r2": "all objects", "r2_without": "without the most influential"}}
    if has_exemplars:
        panels["Whole objects"] = {"image_r2": "one image", "object_r2": "all of its images"}
    rows = rows.set_index("dimension")
    return _dot_panels({t: rows[list(n)].rename(columns=n) for t, n in panels.items()}, "R²")


def _by_row(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(dimension=rows["family"] + " (mean)") if "family" in rows else rows


def difference_dots(others: Mapping[str, Sequence[pd.DataFrame]], network: str) -> Figure:
    """For each other network, its tables of families and of dimensions."""
    tables = [pd.concat([_by_row(own) for own in both if len(own)]) for both in others.values()]
    tables = [table.head(_MOST_ROWS) for table in tables]
    titles = [f"{short(network, 22)}\nminus {short(name, 22)}" for name in others]
    figure, every = _rows(list(tables[0]["dimension"]), titles, "Difference in R²")
    for axes, rows in zip(every, tables, strict=True):
        places, decided = np.arange(len(rows)), rows["verdict"].isin(["better", "worse"])
        marks.whiskers(axes, places, rows["low"], rows["high"], False, GREY)
        axes.plot(rows["difference"][~decided], places[~decided], ls="", mfc="white", **_DECIDED)
        axes.plot(rows["difference"][decided], places[decided], ls="", **_DECIDED)
    key(figure, {"corrected p ≤ .05": _DECIDED, "otherwise": _DECIDED | {"mfc": "white"}})
    return figure


def share_bars(rows: pd.DataFrame, title: str, names: tuple[str, str]) -> Figure:
    """Each row's joint R squared in three parts. Parts below zero are drawn as zero."""
    rows = rows.head(_MOST_ROWS)
    figure, (axes,) = _rows(list(rows.index), [short(title, 50)], "R² for held-out objects")
    theirs, places = rows["joint_r2"] - rows["own_r2"], np.arange(len(rows))
    ends = np.cumsum(np.clip([rows["unique_r2"], rows["shared_r2"], theirs], 0, None), axis=0)
    colours = {f"only {names[0]}": COLOURS[0], "shared": "#bbbbbb", f"only {names[1]}": COLOURS[4]}
    for end, colour in reversed(list(zip(ends, colours.values(), strict=True))):
        marks.bars(axes, places, end, 0.7, colour)
    looks = {short(name, 40): style.SQUARE | {"color": colour} for name, colour in colours.items()}
    if "verdict" in rows:
        passed = (rows["verdict"] == PREDICTED).to_numpy()
        star: Style = {"marker": "*", "color": "black", "ms": 4}
        axes.plot(ends[-1][passed] + 0.02, places[passed], ls="", **star)
        looks["it adds to them (corrected p ≤ .05)"] = star
    key(figure, looks)
    return figure


def depth_lines(depths: Mapping[str, pd.Series], ylabel: str) -> Figure:
    figure, (axes,) = style.panels(1, 1, 2.4, 5.0)
    looks: dict[str, Style] = {}
    for (name, own), colour, marker in zip(depths.items(), cycle(COLOURS), cycle(MARKERS)):
        look: Style = {"color": colour, "marker": marker, "ls": "-"}
        axes.plot(np.arange(1, len(own) + 1) / len(own), own, **look)
        looks[short(name, 44)] = look
    axes.axhline(0, color="black", lw=0.6)
    axes.set(xlabel="Depth, as a share of the layers that were read", ylabel=ylabel, xlim=(0, 1.03))
    if len({tuple(own.index) for own in depths.values()}) == 1:
        axes.set_xticks(np.arange(1, len(own) + 1) / len(own), map(short, own.index), rotation=90)
        axes.set_xlabel("")
    key(figure, looks)
    return figure
