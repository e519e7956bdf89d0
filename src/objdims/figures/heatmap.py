"""Images beside maps of what raises and lowers a prediction."""

import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

from objdims.core.arrays import Floats, Pixels
from objdims.figures import marks, style
from objdims.figures.objects import Pictures
from objdims.figures.style import WIDTH, short

_COLOURS = "RdBu_r"


def _over(image: Pixels, values: Floats, most: float) -> Pixels:
    """The map in colour, over the image in grey."""
    grown = np.asarray(Image.fromarray(values.astype(np.float32)).resize(image.shape[1::-1]))
    colours = colormaps[_COLOURS](0.5 + grown / (2 * most), bytes=True)[..., :3]
    return (0.7 * colours + 0.3 * image.mean(2, keepdims=True)).astype(np.uint8)


def heatmap(image: Pixels, values: Floats, title: str, quantity: str) -> Figure:
    height, width, _ = image.shape
    tall = float(np.clip(2.3 * height / width, 0.8, 4))
    figure, (plain, mapped, bar) = style.panels(1, 3, tall, 5.6, width_ratios=[20, 20, 1])
    # As what the whole image would add if all of it were like that place.
    small = np.asarray(Image.fromarray(values * values.size).resize((width, height)))
    most = max(float(np.abs(small).max()), 1e-12)
    marks.picture(plain, image)
    colours = marks.picture(mapped, small, cmap=_COLOURS, clim=(-most, most))
    marks.picture(mapped, _over(image, small, most))
    titles = short(title, 34), f"Red raises {short(quantity, 18)}, blue lowers it"
    for axes, text in zip((plain, mapped), titles, strict=True):
        axes.set(title=text, xticks=[], yticks=[], frame_on=False, aspect=1)
    marks.colour_bar(bar, colours, "Effect per whole image")
    return figure


def extreme_maps(rows: Mapping[str, tuple[Pictures, Floats]]) -> Figure:
    """For each dimension, its highest and then its lowest objects, and a map of each.

    The maps of a row share their scale.
    """
    count, left, gap, step = max(len(maps) for _, maps in rows.values()), 1.1, 0.15, 1.25
    width, height = left + count * (2 + gap) + gap, len(rows) * step + 0.3
    figure = Figure((WIDTH, WIDTH * height / width))
    axes = figure.add_axes((0, 0, 1, 1))
    starts = left + np.arange(count) * (2 + gap) + gap * (np.arange(count) >= count / 2)
    for start, text in zip(starts[:: count // 2], ("Rated highest", "Rated lowest"), strict=True):
        axes.text(start, -0.08, text, size=8.5)
    for row, (dimension, (pictures, maps)) in enumerate(rows.items()):
        top, most = row * step, max(float(np.abs(maps).max()), 1e-12)
        label = textwrap.fill(short(dimension, 48), 13)
        axes.text(left - 0.08, top + 0.5, label, ha="right", va="center", size=7)
        for start, (name, picture), values in zip(starts, pictures.items(), maps, strict=False):
            pair = np.hstack([picture, _over(picture, values, most)])
            marks.picture(axes, pair, (start, start + 2, top + 1, top))
            axes.text(start + 1, top + 1.04, short(name, 30), ha="center", va="top", size=6)
    axes.set(xlim=(0, width), ylim=(height - 0.3, -0.3))
    axes.set_axis_off()
    return figure
