"""The predictions themselves: all at a glance, object by object, and within the images."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from objdims.analyses.material import MOST_DRAWN, Block, Figures, Gallery, Heading, Material, Plot
from objdims.analyses.ridge.report import find_leader, ranked, shown_networks
from objdims.core.table import where
from objdims.core.verdicts import NOT_PREDICTED
from objdims.figures import heatmap, predictions
from objdims.figures.objects import extreme_objects

ATTRIBUTION = "attribution"  # Starts the key of extras, which goes on with network and dimension.
N_EXTREME = 2  # Objects at either end of a dimension that have maps.
_N_EXAMPLES, _MOST_PANELS = 6, 6


def _grid(material: Material) -> Plot:
    rows, dimensions = material.tables["headline"], material.tables["dimensions"]["dimension"]
    table = rows.pivot(index="dimension", columns="network", values=["r2", "verdict"])
    table = table.loc[dimensions[:MOST_DRAWN]].rename(index=material.described)
    r2, verdicts = (table[name][ranked(material)] for name in ("r2", "verdict"))
    caption = "R² for held-out objects, for each network and dimension."
    caption += f" These are the first {MOST_DRAWN}." * (len(dimensions) > MOST_DRAWN)
    draw = partial(predictions.score_grid, r2.astype(float), (verdicts == NOT_PREDICTED).to_numpy())
    return Plot("glance", caption, draw, group="glance", tables=("headline",))


def _against_ratings(material: Material) -> Plot:
    """Dimensions from the best to the worst, since the best alone would flatter."""
    network = shown_networks(material)[0]
    ordered = where(material.tables["headline"], network=network).sort_values("r2", ascending=False)
    steps = np.linspace(0, len(ordered) - 1, min(len(ordered), _MOST_PANELS)).round().astype(int)
    rows = where(material.tables["predictions"], network=network)
    titled = {
        material.described(name): where(rows, dimension=name)
        for name in ordered["dimension"].iloc[steps]
    }
    caption = (
        f"{network}: each object's prediction while it was held out, against its rating. On the "
        "line they would be equal."
    )
    if len(steps) < len(ordered):
        caption += f" These {len(steps)} dimensions run from the best predicted to the worst."
    pictures = material.pictures.get(material.main, {})
    draw = partial(predictions.against_ratings, titled, pictures)
    return Plot("predicted", caption, draw, network, "predicted", ("predictions",))


def _mapped(material: Material) -> str | None:
    """The network that has maps, if it is among those shown."""
    having = {key[1] for key in material.extras if key[0] == ATTRIBUTION}
    return next((name for name in ranked(material) if material.own_name(name) in having), None)


def _attributions(material: Material, network: str) -> Plot:
    pictures, rows = material.pictures[material.main], {}
    for name, values in material.ratings(material.main).items():
        key = (ATTRIBUTION, material.own_name(network), material.own_name(str(name)))
        if key in material.extras:
            highest, lowest = extreme_objects(values, N_EXTREME)
            shown = {own: pictures[own] for own in (*highest, *lowest)}
            rows[str(name)] = shown, material.extras[key]
    caption = (
        f"What {network} looked at, in the objects that people rated highest and lowest. "
        "Red places raise its prediction and blue ones lower it. This read-out was fitted "
        "to all objects, these included."
    )
    draw = partial(heatmap.extreme_maps, rows)
    return Plot("looked-at", caption, draw, group="looked at", tables=("ratings_used",))


def figures(material: Material) -> Iterator[Plot]:
    yield _grid(material)
    yield _against_ratings(material)
    if network := _mapped(material):
        yield _attributions(material, network)


def methods(material: Material) -> Iterator[str]:
    if _mapped(material):
        yield (
            "Maps show each place's share of a prediction. That is exact where features are means "
            "over places, and otherwise from integrated gradients (Sundararajan et al., 2017) in "
            "the network's middle block. They were smoothed with an SD of a twentieth of the image."
        )


def section(material: Material) -> Iterator[Block]:
    yield Heading("Each object")
    yield Figures("predicted")
    if leader := find_leader(material):
        rows = where(material.tables["predictions"], network=leader)
        errors = (rows["error_in_sd"] ** 2).groupby(rows["object"]).mean() ** 0.5
        captions = errors.sort_values(kind="stable").map("error {:.2f} SD".format)
        count = min(_N_EXAMPLES, len(errors) // 2)
        for word, ordered in (("Best", captions), ("Worst", captions[::-1])):
            yield f"{word} predicted by {leader}, over all dimensions:"
            yield Gallery(ordered.head(count).to_dict())
    if _mapped(material):
        yield Heading("What the network looked at")
        yield Figures("looked at")
