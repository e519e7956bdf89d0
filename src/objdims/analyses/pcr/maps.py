"""Which components each dimension draws on."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from objdims.figures import marks
from objdims.figures.style import WIDTH, label_rows, panels, short


def selection_maps(components: pd.DataFrame, overlap: pd.DataFrame, title: str) -> Figure:
    names, k = list(overlap["dimension"].unique()), int(overlap["k"].iloc[0])
    modal = components[components.groupby("dimension")["frequency"].rank("first", False) <= k]
    frequency = modal.pivot(index="dimension", columns="component", values="frequency")
    frequency = frequency.reindex(index=names, columns=range(1, int(modal["component"].max()) + 1))
    pairs = overlap.pivot(index="dimension", columns="other_dimension", values="median_overlap")
    shared, many = pairs.loc[names, names].to_numpy(float), len(names) > 20
    ratios = {"height_ratios": (1, 1.3), "width_ratios": (1, 0.025)}
    turned = (max(map(len, names)) + 1) * len(names) > 70
    height = max(2.9 if turned else min(2.9, 0.9 + 0.14 * len(names)), 0.1 * len(names))
    figure, (top, top_bar, bottom, bar) = panels(2, 2, height, WIDTH, **ratios)
    extent = (0.5, frequency.shape[1] + 0.5, len(names) - 0.5, -0.5)
    image = marks.picture(top, frequency.fillna(0).to_numpy(), extent, cmap="Blues", clim=(0, 1))
    marks.colour_bar(top_bar, image, "Share of folds")
    top.set(title=f"{title}: the {k} components selected most often", xlabel="Component")
    top.locator_params(axis="x", integer=True)
    image = marks.picture(bottom, shared, cmap="Blues", clim=(0, k))
    marks.colour_bar(bar, image, "Shared components")
    bottom.set_title("Median overlap between folds' selections")
    bottom.set_xticks(range(len(names)), map(short, names), rotation=90 * turned)
    for axes in (top, bottom):
        axes.tick_params(labelsize=5 if many else 7)
        label_rows(axes, names)
    for colour, cells in () if many else (("white", shared > k / 2), ("black", shared <= k / 2)):
        texts = [f"{value:g}" for value in shared[cells]]
        bottom.add_artist(marks.Labels(np.argwhere(cells)[:, ::-1], texts, 6, -2.2, colour))
    return figure
