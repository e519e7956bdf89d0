"""Objects, as pictures where there are any and as names where there are none."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from objdims.core.arrays import Pixels
from objdims.figures import marks
from objdims.figures.style import COLOURS, WIDTH, panels, short

Pictures = Mapping[str, Pixels]  # By object.


def extreme_objects(values: pd.Series, most: int = 10) -> tuple[list[str], list[str]]:
    """The highest and the lowest objects, each from high to low."""
    ordered = list(values.dropna().sort_values(ascending=False, kind="stable").index)
    count = min(most, len(ordered) // 2)
    return ordered[:count], ordered[-count:]


def extremes(table: pd.DataFrame, pictures: Pictures) -> Figure:
    """A row for each column of (objects, quantities): its ten highest and ten lowest."""
    row_height, n_rows = 0.36 if pictures else 0.42, table.shape[1]
    margin = 0.16 if max(len(str(name)) for name in table.columns) > 5 else 0.06
    figure = Figure((WIDTH, row_height * n_rows + 0.3))
    axes = figure.add_axes((margin, 0.005, 0.995 - margin, 0.995))
    axes.set(xlim=(0, 2.05), ylim=(n_rows, -0.3 / row_height))
    axes.set_axis_off()
    for left, label, colour in ((0.0, "Highest", COLOURS[1]), (1.05, "Lowest", COLOURS[0])):
        axes.text(left, -0.15, label, color=colour, size=8.5)
    side = min(0.95, 0.1 * WIDTH * (0.995 - margin) / 2.05 / row_height)
    for row, (name, values) in enumerate(table.items()):
        axes.axhline(row, color="#dddddd", lw=0.5)
        label = textwrap.fill(short(name, 44), 22)
        axes.text(-0.02, row + 0.5, label, ha="right", va="center", size=7 if margin < 0.1 else 6)
        for left, objects in zip((0.0, 1.05), extreme_objects(values), strict=True):
            if pictures:
                strip = np.hstack([pictures[each] for each in objects])
                top = row + 0.5 - side / 2
                marks.picture(axes, strip, (left, left + len(objects) / 10, top + side, top))
            else:
                text = ", ".join(short(each, 20) for each in objects)
                text = textwrap.fill(text, int(74 * (1 - margin)))
                axes.text(left, row + 0.5, text, va="center", fontsize=6)
    return figure


def contact_sheet(titled: Mapping[str, Sequence[tuple[str, Pixels | None]]]) -> Figure:
    """Under each title, its pictures above their names."""
    columns, top = 12, 0.0
    has_pictures = any(picture is not None for own in titled.values() for _, picture in own)
    figure, step = Figure(), 0.5 + has_pictures
    axes = figure.add_axes((0, 0, 1, 1))
    for title, entries in titled.items():
        if title:
            axes.text(0.04, top + 0.4, short(title, 90), size=8.5)
        top += 0.55 if title else 0.2
        for index, (name, picture) in enumerate(entries):
            y, x = top + index // columns * step, index % columns
            if picture is not None:
                marks.picture(axes, picture, (x + 0.04, x + 0.96, y + 0.96, y + 0.04))
            label = textwrap.fill(name if len(name) <= 33 else f"…{name[-32:]}", 12)
            axes.text(x + 0.5, y + has_pictures, label, ha="center", va="top", fontsize=5)
        top += math.ceil(len(entries) / columns) * step
    figure.set_size_inches(WIDTH, WIDTH / columns * top)
    axes.set(xlim=(0, columns), ylim=(top, 0))
    axes.set_axis_off()
    return figure


def gallery(pictures: Pictures) -> Figure:
    """One image of each object."""
    return contact_sheet({"": [(short(name, 33), own) for name, own in pictures.items()]})


def ordered_objects(titled: Mapping[str, pd.DataFrame], label: str) -> Figure:
    """A panel for each table with the columns object, value and sem."""
    longest, width = max(map(len, titled.values())), max(3.5, min(WIDTH, 2.4 * len(titled)))
    figure, axes = panels(1, len(titled), 0.6 + 0.13 * longest, width)
    for own, (title, rows), colour in zip(axes, titled.items(), cycle(COLOURS)):
        rows = rows.sort_values("value", kind="stable")
        own.errorbar(rows["value"], range(len(rows)), xerr=rows["sem"], fmt="o", color=colour)
        names = [short(name) for name in rows["object"]]
        own.set_yticks(range(len(rows)), names, fontsize=6.5)
        own.set(title=short(title), xlabel=label)
        own.grid(axis="y", color="#eeeeee")
    return figure
