"""Many marks as one artist, since Matplotlib's time goes by the number of artists."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.image import AxesImage
from matplotlib.text import Text
from PIL import Image


def bars(axes: Axes, at: Any, values: Any, width: float, colour: Any, up: bool = False) -> None:
    sides = np.add.outer(at, np.array([-1, -1, 1, 1]) * width / 2)
    corners = np.dstack([sides, np.outer(np.nan_to_num(values), [0, 1, 1, 0])])
    drawn = PolyCollection(list(corners if up else corners[..., ::-1]), fc=colour, lw=0)
    (drawn.sticky_edges.y if up else drawn.sticky_edges.x).append(0)
    axes.add_collection(drawn)
    axes.autoscale_view()


def whiskers(axes: Axes, at: Any, low: Any, high: Any, up: bool, c: str = "k", **look: Any) -> None:
    points = np.repeat(at, 3), np.c_[low, high, np.full(len(at), np.nan)].ravel()
    axes.plot(*(points if up else points[::-1]), c=c, solid_capstyle="butt", lw=0.6)[0].set(**look)


def apart(points: Any, room: tuple[float, float]) -> list[int]:
    """The outermost points first, passing over any within `room` of one that was taken."""
    taken: list[int] = []
    for index in np.argsort(-np.hypot(*(points - points.mean(0)).T), kind="stable"):
        if not (np.abs(points[taken] - points[index]) < room).all(1).any():
            taken.append(int(index))
    return taken


class Labels(Text):
    """Lines of text, each centred on its point with its baseline raised by `rise` points."""

    def __init__(self, points: Any, texts: list[str], size: float, rise: float, c: str = "black"):
        super().__init__(size=size, color=c)
        self.points, self.texts, self.rise = points, [t.replace("\n", " ") for t in texts], rise

    def draw(self, renderer: Any) -> None:
        (pen := renderer.new_gc()).set_foreground(self.get_color())
        font, measure = self.get_fontproperties(), renderer.get_text_width_height_descent
        widths = {text: measure(text, font, False)[0] for text in set(self.texts)}
        places = self.get_transform().transform(self.points)
        for (x, y), text in zip(places, self.texts, strict=True):
            y += renderer.points_to_pixels(self.rise)
            y = renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y
            renderer.draw_text(pen, x - widths[text] / 2, y, text, font, 0)


class _Picture(AxesImage):
    """Pillow scales it, several times faster. Its first row must be uppermost on the page."""

    def make_image(self, renderer: Any, magnification: float = 1, unsampled: bool = False) -> Any:
        if unsampled:
            return super().make_image(renderer, magnification, unsampled)
        values: Any = self.get_array()
        ends = np.rint(np.sort(self.get_window_extent().get_points(), axis=0) * magnification)
        width, height = np.maximum(1, ends[1] - ends[0]).astype(int)
        method = Image.Resampling.BOX if values.ndim == 2 else Image.Resampling.HAMMING
        image = Image.fromarray(self.to_rgba(values[::-1], bytes=True))
        return np.array(image.resize((width, height), method)), *ends[0] / magnification, None


def picture(axes: Axes, values: Any, extent: Any = None, **look: Any) -> AxesImage:
    whole = max(values.shape) < 600  # A PDF then holds it as it is, and not at 300 dpi.
    image = _Picture(axes, data=values, interpolation="none" if whole else "auto", **look)
    image.autoscale_None()
    axes.add_image(image).set_extent(extent or image.get_extent())
    return image


def colour_bar(axes: Axes, image: AxesImage, label: str) -> None:
    """In a narrow panel of its own."""
    low, high = np.nan_to_num(image.get_clim())
    high = high if high > low else low + 1
    picture(axes, np.linspace(1, 0, 256)[:, None], (0, 1, low, high), cmap=image.get_cmap())
    axes.set(xticks=[], ylabel=label, frame_on=False)
    axes.yaxis.set(ticks_position="right", label_position="right")
