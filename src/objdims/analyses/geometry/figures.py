"""The figures of Lee 2021."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from objdims.core.arrays import Floats
from objdims.core.table import where
from objdims.figures import marks, style
from objdims.figures.fits import BAR_KEY, interval_bars
from objdims.figures.style import COLOURS, GREY, MARKERS, SQUARE, key, label_rows, panels, short

_NAMES = {
    "identification": "Identification accuracy",
    "rdm_similarity": "Representational similarity (r)",
    "validation_accuracy": "Validation accuracy",
    "depth": "Layers",
}


def stability(level: pd.DataFrame, differences: pd.DataFrame, n_objects: int, title: str) -> Figure:
    """Identification, similarity, and similarity for badly and well identified objects."""
    figure, axes = panels(1, 3, 1.1 + 0.26 * len(level), sharey=True)
    figure.suptitle(title, x=0.01, y=0.995, ha="left")
    for own, name in zip(axes, ("identification", "rdm_similarity"), strict=False):
        interval_bars(own, level, name, where(differences, quantity=name))
        own.set(xlabel=_NAMES[name], xlim=(0, 1))
    axes[0].axvline(1 / n_objects, color="black", ls="--", lw=0.8)
    entries = BAR_KEY | {"chance": {"ls": "--"}}
    for name, colour, offset in (("badly", COLOURS[4], -0.17), ("well", COLOURS[0], 0.17)):
        values = level[f"similarity_{name}_identified"]
        marks.bars(axes[2], np.arange(len(level)) + offset, values, 0.33, colour)
        entries[f"{name} identified objects"] = SQUARE | {"color": colour}
    axes[2].set(xlabel="Similarity within each half (r)", xlim=(0, 1))
    label_rows(axes[0], list(level["network"]))
    key(figure, entries)
    return figure


def identification_scatter(level: pd.DataFrame, correlations: pd.DataFrame) -> Figure:
    figure, axes = panels(1, len(correlations), 2.6, 3.5 * len(correlations), sharey=True)
    cycled = zip(level["network"], cycle(COLOURS), cycle(MARKERS[:-1]))  # 42 different pairs.
    looks: dict[str, style.Style] = {name: {"color": c, "marker": m} for name, c, m in cycled}
    for own, row in zip(axes, correlations.to_dict("records"), strict=True):
        for name, x, y in level[["network", row["against"], "identification"]].to_numpy():
            own.plot(x, y, ms=4, **looks[name])
        own.set(xlabel=_NAMES[row["against"]], title=f"r = {row['r']:.2f}, p = {row['p']:.2g}")
    axes[0].set_ylabel(_NAMES["identification"])
    key(figure, {short(name, 60): look for name, look in looks.items()})
    return figure


def rdm_and_layout(heat_map: Floats, objects: pd.DataFrame, title: str) -> Figure:
    figure, (left, bar, right) = panels(1, 3, 2.7, width_ratios=(1, 0.04, 1.2))
    masked = np.where(np.eye(len(heat_map)), np.nan, heat_map.astype(float))
    marks.colour_bar(bar, marks.picture(left, masked, cmap="viridis"), "Dissimilarity")
    left.set(title=title, xticks=[], yticks=[], xlabel="Objects, in the order of MDS 1", aspect=1)
    bar.set_box_aspect(1 / 0.04)
    points = objects[["mds_1", "mds_2"]].to_numpy()
    right.plot(*points.T, "o", color=COLOURS[0], ms=2)
    scaled = points / np.maximum(np.ptp(points, axis=0), 1e-3 * np.ptp(points) + 1e-12)
    named = marks.apart(scaled, (0.25, 0.04))
    names = [short(name, 16) for name in objects["object"].iloc[named]]
    right.add_artist(marks.Labels(points[named], names, 5, 2))
    right.set(xlabel="MDS 1", ylabel="MDS 2", xmargin=0.15, ymargin=0.1)
    return figure


def training_curves(curves: pd.DataFrame) -> Figure:
    names = list(curves["network"].unique())
    figure, axes = style.in_threes(len(names), 1.8, 2.8)
    for own, name in zip(axes, names, strict=True):
        for _, fold in curves[curves["network"] == name].groupby("fold"):
            own.plot(fold["epoch"], fold["training_loss"], color=GREY, marker="o", lw=0.6, ms=2)
        own.set(title=short(name), xlabel="Epoch", ylabel="Training loss")
        own.locator_params(axis="x", integer=True)
    return figure
