"""A grid of panels laid out in one pass. Matplotlib's own layout takes as long as the drawing."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import ScaledTranslation

_GAP = 0.05  # Inches, as are all lengths here.


def _size(artist: Any) -> Any:
    return artist.get_window_extent().size / artist.figure.dpi if artist else np.zeros(2)


def _wrap(text: Text, room: float) -> float:
    """Break the text to fit, and give its height."""
    letters = len(whole := text.get_text())
    while _size(text)[0] > room and (letters := int(0.9 * letters)):
        text.set_text(textwrap.fill(whole, letters))
    return _size(text)[1] + _GAP if whole else 0


def _depth(axis: Any, across: int, outward: int = -1) -> float:
    """Fix the ticks, set the label beyond them, and give how far out the label starts."""
    low, high = sorted(axis.get_view_interval())
    ticks, slack = axis.get_majorticklocs(), 1e-9 * (high - low)
    axis.set_major_locator(FixedLocator([t for t in ticks if low - slack <= t <= high + slack]))
    sizes = [_size(label)[across] + 2 * _GAP for label in axis.get_majorticklabels()]
    axis.offsetText.set_visible(False)  # It would run into the title.
    if sizes and (factor := axis.get_major_formatter().get_offset()):
        axis.label.set_text(f"{axis.label.get_text()} ({factor})")
    depth, shift, place = max(sizes, default=0) + _GAP, np.zeros(2), np.full(2, 0.5)
    shift[across], place[across] = outward * depth, outward > 0
    beyond = ScaledTranslation(shift[0], shift[1], axis.figure.dpi_scale_trans)
    axis.set_label_coords(*place, axis.axes.transAxes + beyond)
    return depth


def _spans(margins: Any, ratios: Any, room: float) -> tuple[Any, float]:
    """Each panel's start and length, as shares of the room, which grows if text would fill it."""
    room = max(room, margins.sum() + 0.35 * room)
    lengths = (room - margins.sum()) * np.divide(ratios, sum(ratios))
    starts = np.cumsum(margins.sum(1) + lengths) - lengths - margins[:, 1]
    return np.c_[starts, lengths] / room, room


def arrange(figure: Figure) -> None:
    """Make room for the text around a grid of panels, measuring it only once."""
    if not (grid := figure.axes[0].get_gridspec()):
        return
    cells = {a: divmod(s.num1, grid.ncols) for a in figure.axes if (s := a.get_subplotspec())}
    sides, ends = np.full((grid.ncols, 2), (_GAP, 3 * _GAP)), np.full((grid.nrows, 2), _GAP)
    for axes, (_, column) in cells.items():  # Widths first, as they decide where text breaks.
        right = int(str(axes.yaxis.get_label_position()) == "right")
        reach = _depth(axes.yaxis, 0, 2 * right - 1) + _size(axes.yaxis.label)[0] + _GAP
        sides[column, right] = max(sides[column, right], reach)
    columns, width = _spans(sides, grid.get_width_ratios(), figure.get_figwidth())
    figure.set_figwidth(width)
    for axes, (row, column) in cells.items():
        axes.set_position((columns[column, 0], 0, columns[column, 1], 1))
        room = columns[column, 1] * width + 2 * _GAP
        axes.title.set(x=0, ha="left")
        above = _wrap(axes.title, room) + _size(axes.get_legend())[1] + _GAP
        below = _depth(axes.xaxis, 1) + _wrap(axes.xaxis.label, room)
        ends[row] = np.maximum(ends[row], (above, below))
    ends[0, 0] += max((_wrap(text, width - 1) for text in figure.texts), default=0)
    ends[-1, 1] += sum(_size(legend)[1] + _GAP for legend in figure.legends)
    rows, height = _spans(ends, grid.get_height_ratios(), figure.get_figheight())
    figure.set_figheight(height)
    for axes, (row, column) in cells.items():
        (left, wide), (top, tall) = columns[column], rows[row]
        axes.set_position((left, 1 - top - tall, wide, tall))
