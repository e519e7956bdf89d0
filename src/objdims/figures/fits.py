"""Scores as bars."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from objdims.figures import marks, style
from objdims.figures.style import COLOURS, GREY, WIDTH, Style, key, label_rows, panels

_RECALL: Style = {"marker": "x", "color": "black", "ms": 3.5, "mew": 0.8}
_SPLITS = {"exemplar": (COLOURS[5], -0.2), "object": (COLOURS[1], 0.2)}
_CHANCE: Style = {"marker": "|", "color": "black", "ms": 9, "mew": 1.3}
_OTHER = {"network": "other", "layer": "other_layer", "training": "other_training"}
_LEADING, _BEATEN, _FAILED = COLOURS[5], "#d3e9f7", "#cccccc"
BAR_KEY = {
    "best, or not told apart from it": style.SQUARE | {"color": _LEADING},
    "below the best (corrected p ≤ .05)": style.SQUARE | {"color": _BEATEN},
    "95% interval": {"ls": "-"},
}


class _BarPanels:
    """Bars stand upright if a few short names fit below them, and lie on their side if not."""

    def __init__(self, titled: Mapping[str, pd.DataFrame]) -> None:
        self.rows = pd.concat(titled.values())
        names = list(self.rows["dimension"].unique())
        self._place = pd.Series(range(len(names)), names)
        width = WIDTH if len(names) > 6 else 4.6
        self._upright = (max(map(len, names)) + 2) * len(names) < 13 * width
        if self._upright:
            self.figure, self.axes = panels(len(titled), 1, 1.8, width)
        else:
            height, width = 0.9 + 0.125 * len(names), min(WIDTH, 2.6 + 2.6 * len(titled))
            self.figure, self.axes = panels(1, len(titled), height, width, sharey=True)
        self.chance = _CHANCE | {"marker": "_" if self._upright else "|"}
        for axes, title in zip(self.axes, titled, strict=True):
            if self._upright:
                axes.axhline(0, color="black", lw=0.6)
                axes.set(title=title, ylabel="R²", xlim=(-0.7, len(names) - 0.3))
                axes.set_xticks(range(len(names)), names)
            else:
                axes.axvline(0, color="black", lw=0.6)
                axes.set(title=title, xlabel="R²")
                label_rows(axes, names)

    def mark(self, axes: Axes, rows: pd.DataFrame, at: Any, look: Style, offset: float = 0) -> None:
        points = self._place[rows["dimension"]].to_numpy() + offset, np.broadcast_to(at, len(rows))
        axes.plot(*(points if self._upright else points[::-1]), ls="", **look)

    def bars(self, axes: Axes, rows: pd.DataFrame, colour: Any, offset: float = 0) -> None:
        width, places = 0.4 if offset else 0.75, self._place[rows["dimension"]].to_numpy() + offset
        r2, sem = rows["r2"].to_numpy(float), rows["sem"].to_numpy(float)
        marks.bars(axes, places, r2, width, colour, self._upright)
        marks.whiskers(axes, places, r2 - sem, r2 + sem, self._upright)
        chance = self.chance | {"ms": width * (18 if self._upright else 9)}
        self.mark(axes, rows, rows["chance_r2"], chance, offset)
        self.mark(axes, rows, rows["recall_r2"], _RECALL, offset)


def fit_bars(titled: Mapping[str, pd.DataFrame]) -> Figure:
    """A panel of bars for each table of scores."""
    plot = _BarPanels(titled)
    for axes, rows in zip(plot.axes, titled.values(), strict=True):
        colours = np.where(
            rows["predicted"], style.family_colours(list(rows["dimension"])), _FAILED
        )
        plot.bars(axes, rows, colours)
    passed, failed = (style.SQUARE | {"color": colour} for colour in (COLOURS[0], _FAILED))
    verdicts = style.verdict_key(plot.rows["verdict"], passed, failed, "in colour: ")
    key(plot.figure, {"chance": plot.chance, **verdicts})
    return plot.figure


def split_comparison(titled: Mapping[str, pd.DataFrame]) -> Figure:
    """A panel for each read-out, with both splits side by side."""
    plot = _BarPanels(titled)
    for axes, table in zip(plot.axes, titled.values(), strict=True):
        for split, (colour, offset) in _SPLITS.items():
            plot.bars(axes, table[table["split"] == split], colour, offset)
    own = {f"held-out {name}s": style.SQUARE | {"color": c} for name, (c, _) in _SPLITS.items()}
    key(plot.figure, own | {"chance": plot.chance, "shuffled ratings at the same penalty": _RECALL})
    return plot.figure


def ranking_plot(
    ranking: pd.DataFrame, label: str = "Mean R² for held-out objects (95% interval)"
) -> Figure:
    figure, (axes,) = panels(1, 1, 0.6 + 0.28 * len(ranking), 5.0)
    places, ends = range(len(ranking)), (ranking["low"], ranking["high"])
    marks.whiskers(axes, places, *ends, False, COLOURS[0], lw=1, marker="|", ms=4)
    axes.plot(ranking["r2"], places, "o", color=COLOURS[0], ms=5)
    axes.axvline(0, color=GREY, lw=0.6)
    if "chance" in ranking and ranking["chance"].notna().any():
        axes.plot(ranking["chance"], places, ls="", **_CHANCE)
        key(
            figure,
            {"the network": {"marker": "o", "color": COLOURS[0], "ms": 5}, "chance": _CHANCE},
        )
    axes.set_xlabel(label)
    label_rows(axes, list(ranking["network"]))
    return figure


def layer_plot(means: pd.DataFrame, title: str) -> Figure:
    figure, (axes,) = panels(1, 1, 0.8 + 0.2 * len(means), 5.0)
    marks.bars(axes, range(len(means)), means["r2"], 0.7, COLOURS[0])
    axes.plot(means["chance_r2"], range(len(means)), ls="", **_CHANCE)
    axes.set(title=title, xlabel="Mean R² for held-out objects")
    label_rows(axes, list(means["layer"]))
    key(figure, {"chance": _CHANCE})
    return figure


def beaten_by_best(rows: pd.DataFrame, value: str, differences: pd.DataFrame) -> list[bool]:
    """For each row, whether its corrected comparison with the highest row went against it."""
    keys = {own: other for own, other in _OTHER.items() if other in differences}
    labels = list(rows[list(keys)].itertuples(index=False, name=None))
    best = labels[int(rows[value].fillna(-np.inf).argmax())]
    decided = differences[differences["verdict"].isin(["better", "worse"])]
    sides = (decided[list(s)].itertuples(index=False, name=None) for s in (keys, keys.values()))
    pairs = set(map(frozenset, zip(*sides, strict=True)))
    return [frozenset((best, label)) in pairs for label in labels]


def interval_bars(axes: Axes, rows: pd.DataFrame, value: str, tests: pd.DataFrame) -> None:
    low, high = ("low", "high") if value == "r" else (f"{value}_low", f"{value}_high")
    colours = [_BEATEN if own else _LEADING for own in beaten_by_best(rows, value, tests)]
    marks.bars(axes, range(len(rows)), rows[value], 0.65, colours)
    marks.whiskers(axes, range(len(rows)), rows[low], rows[high], False, lw=0.9)
