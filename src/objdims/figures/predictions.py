"""All scores at a glance, and single objects' predictions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from objdims.core.arrays import Bools
from objdims.figures import marks, style
from objdims.figures.objects import Pictures
from objdims.figures.style import COLOURS, GREY, WIDTH, label_rows, panels, short

_THUMBNAIL = 0.12  # Its side, as a share of the panel's.
_MOST_NAMES = 7
_ROWS_IN_VIEW = 25  # After so many, the networks are named again.


def _fill_grid(axes: Axes, r2: pd.DataFrame, failed: Bools) -> None:
    values = r2.to_numpy()
    marks.picture(axes, np.where(failed, np.nan, values.clip(0)), cmap="Blues", clim=(0, 1))
    dark = ~failed & (values > 0.55)
    for colour, form, cells in (
        ("white", "{:z.2f}", dark),
        ("black", "{:z.2f}", ~dark & ~failed),
        (GREY, "({:z.2f})", failed),
    ):
        texts = [form.format(value) for value in values[cells]]
        axes.add_artist(marks.Labels(np.argwhere(cells)[:, ::-1], texts, 7, -2.5, colour))
    axes.set(xlim=(-0.5, r2.shape[1] - 0.5), frame_on=False)
    axes.tick_params(length=0)
    label_rows(axes, list(r2.index))


def score_grid(r2: pd.DataFrame, failed: Bools) -> Figure:
    """Both are (dimensions, networks)."""
    names, count = [short(name, 30) for name in r2.columns], r2.shape[1]
    margin = 0.3 + 0.06 * max(len(short(name, 44)) for name in r2.index)  # Inches.
    width = max(min(WIDTH, margin + 1.1 * count), margin + 0.36 * count, 3.5)
    turned = (max(map(len, names)) + 1) * count > 15 * (width - margin)
    blocks = np.array_split(np.arange(len(r2)), -(-len(r2) // _ROWS_IN_VIEW))
    height = 0.3 + 0.2 * len(blocks[0]) + 0.05 * max(map(len, names)) * turned
    figure, every = panels(len(blocks), 1, height, width)
    for axes, rows in zip(every, blocks, strict=True):
        _fill_grid(axes, r2.iloc[rows], failed[rows])
        axes.set_xticks(range(count), names, rotation=90 * turned)
    every[0].set_title("R² for held-out objects")
    every[-1].set_xlabel("In brackets: not predicted above chance" * bool(failed.any()))
    return figure


def _mark_objects(axes: Axes, rows: pd.DataFrame, pictures: Pictures, span: float) -> None:
    points, names = rows[["rating", "prediction"]].to_numpy(), list(rows["object"])
    if pictures:
        half = _THUMBNAIL * span / 2
        for index in marks.apart(points, (2.1 * half, 2.1 * half)):
            (x, y), picture = points[index], pictures[names[index]]
            marks.picture(axes, picture, (x - half, x + half, y - half, y + half), zorder=1)
    else:
        named = marks.apart(points, (0.36 * span, 0.09 * span))[:_MOST_NAMES]
        axes.plot(*points[named].T, "o", color=COLOURS[1], ms=2.5, mew=0)
        axes.add_artist(marks.Labels(points[named], [short(names[i], 15) for i in named], 5.5, 3))


def against_ratings(titled: Mapping[str, pd.DataFrame], pictures: Pictures) -> Figure:
    """A panel for each table with the columns object, rating and prediction."""
    figure, every = style.in_threes(len(titled), 2.3, 3.2)
    for axes, (title, rows) in zip(every, titled.items(), strict=True):
        points = rows[["rating", "prediction"]].to_numpy()
        ends = np.array([points.min(), points.max()]) + 0.14 * np.ptp(points) * np.array([-1, 1])
        axes.plot(ends, ends, color=GREY, lw=0.6)
        axes.plot(*points.T, "o", color=COLOURS[0], ms=2.5, mew=0, alpha=0.7)
        _mark_objects(axes, rows, pictures, float(np.ptp(ends)))
        axes.set(title=short(title, 60), xlim=ends, ylim=ends, xlabel="Rated", ylabel="Predicted")
    return figure
