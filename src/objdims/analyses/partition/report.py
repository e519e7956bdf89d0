"""Unique and shared variance, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from objdims.analyses.material import Block, Figures, Folded, Material, Plot
from objdims.analyses.ridge.report import BANDED, ranked
from objdims.analyses.shared.differences import predicts
from objdims.analyses.shared.overview import over_dimensions
from objdims.core.errors import in_words
from objdims.core.kinds import COVARIATES
from objdims.core.table import where
from objdims.core.verdicts import PREDICTED
from objdims.figures.controls import share_bars
from objdims.figures.style import short

_SHARES = ["unique_r2", "shared_r2", "joint_r2", "own_r2", "other_r2"]


def _beyond_covariates(material: Material) -> pd.DataFrame:
    """Without covariates, a network may have their name."""
    rows = material.tables["partition"]
    return where(rows, other=COVARIATES) if material.provenance["study"]["covariates"] else rows[:0]


def _between_networks(material: Material) -> pd.DataFrame:
    rows = material.tables["partition"]
    return rows[rows["other"].isin(material.provenance["networks"])]


def _means(material: Material, rows: pd.DataFrame) -> pd.DataFrame:
    """Over dimensions, in the order of the ranking."""
    pairs = rows.assign(hit=rows["verdict"] == PREDICTED).groupby(["network", "other"])
    means = pairs[_SHARES].mean().assign(dimensions_predicted=pairs["hit"].sum()).reset_index()
    rank = {name: number for number, name in enumerate(ranked(material))}
    return means.sort_values(["network", "other"], key=lambda names: names.map(rank))


def headline(material: Material) -> Iterator[tuple[str, pd.DataFrame]]:
    if len(rows := _beyond_covariates(material)):
        yield "beyond_covariates_r2", over_dimensions(rows, "unique_r2")


def figures(material: Material) -> Iterator[Plot]:
    for key, rows in _beyond_covariates(material).groupby("network"):
        name, rows = str(key), rows.set_index("dimension")
        label = _label(material, name)
        caption = f"{label}: what it predicts beyond the covariates, and what they share."
        draw = partial(share_bars, rows, label, ("the network", "the covariates"))
        yield Plot(f"covariates-{material.stem(name)}", caption, draw, name)
    if len(rows := _between_networks(material)):
        means, order = _means(material, rows), ranked(material).index
        means = means[means["network"].map(order) < means["other"].map(order)]
        means.index = means["network"].map(_brief) + " and " + means["other"].map(_brief)
        caption = "What each of two networks predicts beyond the other, averaged over dimensions."
        draw = partial(share_bars, means, "Pairs of networks", ("the first", "the second"))
        yield Plot("partition", caption, draw)


def _brief(name: str) -> str:
    return short(name, 19)


def _label(material: Material, network: str) -> str:
    """Only the last layer takes part, which may score well below the ranking's choice."""
    *others, last = material.layers(network)
    return f"{network} ({last})" if others else network


def _beyond(rows: pd.DataFrame, network: str, other: str) -> str:
    return (
        f"{network} {predicts(rows['verdict'])} beyond {other}, with a mean unique R² of "
        f"{rows['unique_r2'].mean():z.2f} over all of them"
    )


def findings(material: Material) -> Iterator[str]:
    if len(rows := _beyond_covariates(material)):
        name = str(rows.groupby("network")["unique_r2"].mean().idxmax())
        own, most = where(rows, network=name), rows["network"].nunique() > 1
        said = _beyond(own, _label(material, name), "the covariates")
        yield (
            f"{said}{', the most of any network' * most}. It "
            f"shares {own['shared_r2'].mean():z.2f} with them, and they alone reach "
            f"{own['other_r2'].mean():.2f}."
        )
    if len(rows := _between_networks(material)):
        tested = set(rows["network"])  # The two that were listed first, before any score was seen.
        one, two, *_ = (name for name in material.provenance["networks"] if name in tested)
        first, second = where(rows, network=one, other=two), where(rows, network=two, other=one)
        one, two = _label(material, one), _label(material, two)
        yield (
            f"{_beyond(first, one, two)}. {_beyond(second, two, one)}. The two share "
            f"{first['shared_r2'].mean():z.2f}."
        )


def methods(material: Material) -> Iterator[str]:
    sides = ["pairs of networks"] * bool(len(_between_networks(material)))
    if len(_beyond_covariates(material)):
        names = in_words(material.provenance["covariates"])
        sides.insert(0, f"each network and the covariates ({names})")
    if not sides:
        return
    yield (
        f"Variance for held-out objects was partitioned between {', and between '.join(sides)}, by "
        f"{BANDED} A network's unique share is the joint R² minus that of the other source, each "
        "floored at 0."
    )
    if any(len(material.layers(name)) > 1 for name in material.tables["partition"]["network"]):
        yield "A network with several layers took part with its last layer."
    yield from material.untested()
    if count := material.settings["n_permutations"]:
        yield (
            "To test it, what the other source left unexplained for held-out objects was permuted "
            f"between objects {count:,} times, and both fits were repeated (Freedman and Lane, "
            "1983). P-values are corrected over dimensions and comparisons by the standardised "
            "maximum."
        )
        yield from material.stopped_early("partition")


def section(material: Material) -> Iterator[Block]:
    if len(rows := material.tables["partition"]):
        yield (
            "A network's unique share is what it adds for held-out objects once the other source "
            "is known. It can fall a little below zero, since a useless addition costs accuracy. "
            "Scores here are of the first draw of the folds and of each network's last layer, and "
            "an R² below zero counts as zero. So a network alone can differ from the ranking. "
            "Adding to another source is a test of its own, which may pass for a dimension that "
            "the ranking does not count. The sentence on two networks is about those listed first."
        )
        yield _means(material, rows)
        yield Figures()
    covariates = _beyond_covariates(material).drop(columns=["other", "layer", "other_layer"])
    yield Folded("Each dimension, beyond the covariates", [covariates])
