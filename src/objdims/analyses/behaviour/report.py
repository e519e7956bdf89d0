"""People's answers along each dimension, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from objdims.analyses.material import Material, Plot
from objdims.figures.objects import ordered_objects
from objdims.figures.style import COLOURS, GREY, in_threes, short


def psychometric_curves(bins: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    names = list(curves["dimension"].unique())
    figure, axes = in_threes(len(names), 2.1, 2.8, sharey=True)
    for own, name in zip(axes, names, strict=True):
        points, curve = bins[bins["dimension"] == name], curves[curves["dimension"] == name]
        own.axhline(50, color=GREY, ls="--", lw=0.6)
        own.plot(curve["bin"], curve["percent_a"], color="black")
        own.errorbar(points["bin"], points["percent_a"], points["sem"], fmt="o", color=COLOURS[0])
        own.set(title=short(name), xlabel="Decile (10 is extreme A)", xticks=range(1, 11))
    for own in axes[::3]:
        own.set(ylabel="Answers 'extreme A' (%)", ylim=(-3, 103))
    return figure


def figures(material: Material) -> Iterator[Plot]:
    answers, bins = material.tables["behaviour_objects"], material.tables["behaviour_bins"]
    new = answers[answers["bin"].isna()].rename(columns={"percent_a": "value"})
    errors = "Error bars show the SE over people."
    if titled := {str(name): rows for name, rows in new.groupby("dimension", sort=False)}:
        caption = f"Answers for objects with no rating. {errors}"
        yield Plot("behaviour-objects", caption, partial(ordered_objects, titled, "Extreme A (%)"))
    if len(curves := material.tables["behaviour_curves"]):
        caption = f"Answers by decile, with cumulative Gaussians. {errors}"
        draw = partial(psychometric_curves, bins, curves)
        yield Plot("behaviour-curves", caption, draw, tables=("behaviour_bins", "behaviour_curves"))


def methods(material: Material) -> Iterator[str]:
    yield "Answers were averaged within each person and then over people."
    if len(material.tables["behaviour_fits"]):
        yield (
            "Cumulative Gaussians were fitted to the decile means by least squares, with intervals "
            f"from {material.settings['n_bootstrap']:,} bootstrap samples of people."
        )
