"""Fit against the number of components kept."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from objdims.figures import marks, style
from objdims.figures.style import COLOURS, GREY, MARKERS, PREDICTED, Style, key, short

_ABOVE: Style = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0, "fontsize": 6}
_TIGHT: Style = {"columnspacing": 0.8, "handlelength": 1.4, "labelspacing": 0.2}


def _by_family(table: pd.DataFrame, label: str, title: str) -> tuple[Figure, dict[str, Any]]:
    """A panel for each family, and the panel and look of each dimension."""
    groups = style.families(list(table["dimension"].unique()))
    brief = table["dimension"].str.len().max() < 6  # Longer names need a taller legend.
    figure, axes = style.in_threes(len(groups), 2.4 if brief else 2.9, 4.6, sharey=True)
    figure.suptitle(title, x=0.01, y=0.995, ha="left")
    looks: list[Style] = [{"color": c, "marker": m} for c, m in zip(COLOURS, MARKERS, strict=True)]
    series: dict[str, tuple[Axes, Style]] = {}
    for index, (own, names) in enumerate(zip(axes, groups, strict=True)):
        own.set(xlabel="Components kept (k)", ylabel="" if index % 3 else label)
        keys = [Line2D([], [], **look) for look in looks[: len(names)]]
        own.legend(keys, [short(n, 34) for n in names], ncols=3 if brief else 1, **_ABOVE, **_TIGHT)
        series |= {name: (own, looks[i]) for i, name in enumerate(names)}
    return figure, series


def _curve(axes: Axes, rows: pd.DataFrame, value: str, look: Style) -> None:
    x, y, sem = (rows[name].to_numpy(float) for name in ("k", value, "sem"))
    marks.whiskers(axes, x, y - sem, y + sem, True, look["color"])
    axes.plot(x, y, **look)


def k_curves(scores: pd.DataFrame, title: str, nested: pd.DataFrame | None = None) -> Figure:
    """Fit against k. With `nested`, that selection is drawn over the ordinary one."""
    adjusted = (scores["split"] == "exemplar").all() and scores["adj_r2"].notna().all()
    value, chance = ("adj_r2", "chance_adj_r2") if adjusted else ("r2", "chance_r2")
    figure, series = _by_family(scores, "Adjusted R²" if adjusted else "R²", title)
    for name, rows in scores.groupby("dimension", sort=False):
        axes, look = series[str(name)]
        x, y, by_chance = (rows[column].to_numpy(float) for column in ("k", value, chance))
        axes.plot(x, by_chance, color=GREY, ls="--", lw=0.6)
        if nested is None:
            _curve(axes, rows, value, look | {"ms": 3.3, "mew": 0.7})
            hollow = ~rows["predicted"].to_numpy(bool)
            axes.plot(x[hollow], y[hollow], ls="", ms=3.3, mew=0.7, mfc="white", **look)
        else:
            axes.plot(x, y, color=look["color"], ls=":", lw=0.8)
            _curve(axes, nested[nested["dimension"] == name], value, look)
    dots = style.verdict_key(scores["verdict"], PREDICTED, PREDICTED | {"mfc": "white"})
    lines = {"nested selection": {"ls": "-"}, "ordinary selection": {"ls": ":"}}
    key(figure, {"chance": {"ls": "--", "color": GREY}, **(dots if nested is None else lines)})
    return figure


def unique_curves(own: pd.DataFrame, theirs: pd.DataFrame) -> Figure:
    network, other = short(own["network"].iloc[0]), short(own["other"].iloc[0])
    figure, series = _by_family(own, "Unique R²", f"Held-out {own['split'].iloc[0]}s")
    faint = {"ls": "--", "color": "#aaaaaa"}
    for axes in figure.axes:
        axes.axhline(0, color="black", lw=0.6)
    for table, shade in ((theirs, faint), (own, {})):
        for name, (axes, look) in series.items():
            _curve(axes, table[table["dimension"] == name], "unique_r2", look | shade)
    key(figure, {f"{network} over {other}": {"ls": "-"}, f"{other} over {network}": faint})
    return figure
