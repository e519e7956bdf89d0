"""Targets, receptive fields, time courses and slices."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from objdims.core.arrays import Bools, Floats
from objdims.core.recordings import Volume
from objdims.figures import marks, style
from objdims.figures.style import COLOURS, GREY, SQUARE, Style, key, short

_MOST_DOTS, _MOST_LINES, _MOST_SLICES = 4000, 12, 12


def against_ceilings(scores: Mapping[str, pd.DataFrame]) -> Figure:
    """A panel for each network. Without ceilings it is a histogram."""
    figure, every = style.in_threes(len(scores), 2.3, 2.9, sharex=True, sharey=True)
    for axes, (name, table) in zip(every, scores.items(), strict=True):
        axes.set_title(short(name, 36))
        if (known := table.dropna()).empty:
            axes.hist(table["r2"].clip(-1), 40, color=COLOURS[0], histtype="stepfilled")
            axes.axvline(0, color="black", lw=0.6)
            axes.set(xlabel="R² for held-out images", ylabel="Targets")
            continue
        some = known.iloc[:: -(-len(known) // _MOST_DOTS)].clip(-0.5)
        look: Style = {"ms": 3 if len(some) < 300 else 1.2, "alpha": 0.7, "mew": 0}
        axes.plot(some["ceiling_r2"], some["r2"], "o", color=COLOURS[0], **look)
        axes.plot([0, 1], [0, 1], color=GREY, lw=0.8)
        axes.axhline(0, color="black", lw=0.6)
        axes.set_xlabel("Ceiling R²")
        axes.set_ylabel("" if every.index(axes) % 3 else "R² for held-out images")
    return figure


def receptive_fields(windows: Mapping[str, pd.DataFrame]) -> Figure:
    """A row for each network and a panel for each size, from each target's x, y and SD."""
    sizes = sorted({size for own in windows.values() for size in own["window_sd"].dropna()})
    columns = max(1, len(sizes))
    figure, every = style.panels(len(windows), columns, 2.05, 2.45 * columns)
    for row, (name, own) in enumerate(windows.items()):
        counts = own.value_counts().reset_index()
        for axes, size in zip(every[row * columns :], sizes, strict=False):
            shown = counts[counts["window_sd"] == size]
            for x, y, _, count in shown.to_numpy():
                alpha = 0.1 + 0.7 * count / counts["count"].max()
                axes.add_patch(Circle((x, y), size, fc=COLOURS[5], alpha=alpha, lw=0))
            points, texts = shown.iloc[:, :2].to_numpy(), [f"{n:,}" for n in shown["count"]]
            axes.add_artist(marks.Labels(points, texts, 7, -2.5))
            axes.set(xlim=(0, 1), ylim=(1, 0), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
            axes.set(title=f"{short(name, 22)}, SD {size:.2f}", ylabel="From the top")
            axes.set_xlabel("From the left of the network's view")
            axes.spines[:].set_visible(True)
    return figure


def time_courses(rows: pd.DataFrame, title: str, ylabel: str) -> Figure:
    """A line for each `label`, with bars below it where `passed` is true."""
    figure, (axes,) = style.panels(1, 1, 2.8, 5.5)
    lines = dict(iter(rows.groupby("label", sort=False)))
    highest = sorted(lines, key=lambda name: -lines[name]["value"].max())[:_MOST_LINES]
    floor, step = rows["low"].min(), 0.025 * (rows["high"].max() - rows["low"].min())
    looks, kinds = dict[str, Style](), ((c, ls) for ls in cycle(["-", "--"]) for c in COLOURS)
    for number, name in enumerate(name for name in lines if name in highest):
        own, (colour, dashes) = lines[name], next(kinds)
        look: Style = {"color": colour, "ls": dashes}
        looks[short(name, 44)] = look
        axes.plot(own["time"], own["value"], **look)
        axes.fill_between(own["time"], own["low"], own["high"], fc=colour, alpha=0.15, lw=0)
        if "passed" in own:
            half = min(np.diff(own["time"]), default=1) / 2
            times = own.loc[own["passed"], "time"]
            heights = np.full(len(times), floor - (number + 1) * step)
            marks.whiskers(axes, heights, times - half, times + half, False, colour, lw=2.5)
    if "passed" in rows and rows["passed"].any():
        looks["corrected p ≤ .05"] = {"ls": "-", "lw": 2.5, "color": GREY}
    if "ceiling_low" in rows and rows["ceiling_low"].notna().any():
        ends = own["ceiling_low"], own["ceiling_high"]
        axes.fill_between(own["time"], *ends, fc="#dddddd", lw=0, zorder=0)
        looks["noise ceiling"] = SQUARE | {"color": "#dddddd"}
    axes.axhline(0, color="black", lw=0.6)
    if rows["time"].min() < 0 < rows["time"].max():
        axes.axvline(0, color="black", lw=0.6, ls=":")
    axes.set(title=short(title, 50), xlabel="Time", ylabel=ylabel)
    key(figure, looks)
    return figure


def _upright(volume: Volume, values: Floats) -> tuple[Floats, Any]:
    """The voxels' box with its axes to the right, forwards and up, and each axis' millimetres."""
    steps, voxels = volume.space.affine[:3, :3], volume.voxels - volume.voxels.min(0)
    box = np.full(voxels.max(0) + 1, np.nan)
    box[*voxels.T] = values
    pointing = np.abs(steps).argmax(0)
    pointing = pointing if len(set(pointing)) == 3 else np.arange(3)
    box = np.flip(box, tuple(np.flatnonzero(steps[pointing, range(3)] < 0)))
    order = np.argsort(pointing)
    return box.transpose(order), np.linalg.norm(steps[:, order], axis=0)


def _montage(box: Floats, across: int, layers: list[int], columns: int) -> Floats:
    cuts = [np.pad(box.take(n, across).T[::-1], 1, constant_values=np.nan) for n in layers]
    cuts += [cuts[0] * np.nan] * (-len(cuts) % columns)
    return np.block([cuts[start : start + columns] for start in range(0, len(cuts), columns)])


def _outline(inside: Bools) -> LineCollection:
    padded, corner = np.pad(inside, 1), np.array([0.5, 0.5])
    starts = [np.argwhere(np.diff(padded, axis=axis))[:, ::-1] for axis in (0, 1)]
    steps: Any = -np.eye(2)
    edges = [np.stack([own + step, own], 1) for own, step in zip(starts, steps, strict=True)]
    return LineCollection(list(np.concatenate(edges) - corner), colors="black", lw=0.6)


def slices(volume: Volume, title: str, label: str, passed: Bools | None = None) -> Figure:
    """Evenly spaced slices, and the one with the highest value."""
    box, sizes = _upright(volume, volume.values)
    across = 2 if min(box.shape) > 1 else 2 - box.shape[::-1].index(1)
    count = box.shape[across]
    layers = (np.arange(min(count, _MOST_SLICES)) + 0.5) * count // min(count, _MOST_SLICES)
    peak = np.unravel_index(np.nan_to_num(box, nan=-np.inf).argmax(), box.shape)[across]
    layers[np.abs(layers - peak).argmin()] = peak
    columns = min(4, len(layers))
    cut = across, layers.astype(int).tolist(), columns
    whole, (wide, tall) = _montage(box, *cut), np.delete(sizes, across)
    width, shape = min(style.WIDTH, 2.2 + 1.2 * columns), len(whole) * tall / whole.shape[1] / wide
    height = float(np.clip((width - 0.9) * shape, 1.2, 7))
    figure, (axes, bar) = style.panels(1, 2, height + 0.1, width, width_ratios=[30, 1])
    most = max(float(np.nan_to_num(box).max()), 1e-6)
    colours = colormaps["RdBu_r"].with_extremes(bad="#bbbbbb")
    image = marks.picture(axes, np.ma.masked_invalid(whole), cmap=colours, clim=(-most, most))
    if passed is not None:
        axes.add_collection(_outline(_montage(_upright(volume, passed * 1.0)[0], *cut) > 0), False)
    view = ("Front is on the right", "Right is on the right", "Right is on the right")[across]
    order = ("left to right", "back to front", "bottom to top")[across]
    axes.set(title=short(title, 60), xticks=[], yticks=[], frame_on=False, aspect=tall / wide)
    axes.set_xlabel(f"{view}{f'; slices go from {order}' * (count > 1)}. Grey has no value.")
    marks.colour_bar(bar, image, label)
    return figure
