"""Groups of objects, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from objdims.analyses.material import Block, Figures, Folded, Material, Plot
from objdims.analyses.ridge.report import headline_rows, ranked, shown_networks
from objdims.analyses.shared.differences import predicts
from objdims.core.table import where
from objdims.figures.controls import dots

_NAMES = {
    "r2": "held-out objects",
    "chance_r2": "the same, with ratings shuffled within groups",
    "group_r2": "held-out groups",
}


def _rows(material: Material, network: str) -> pd.DataFrame:
    whole = where(headline_rows(material, network), split="group").set_index("dimension")["r2"]
    rows = where(material.tables["within_groups"], network=network)
    return rows.assign(group_r2=rows["dimension"].map(whole)).drop(columns=["network", "layer"])


def headline(material: Material) -> Iterator[tuple[str, pd.Series]]:
    means = {name: _rows(material, name)["group_r2"].mean() for name in ranked(material)}
    yield "group_r2", pd.Series(means)


def figures(material: Material) -> Iterator[Plot]:
    for name in ranked(material):
        table = _rows(material, name).set_index("dimension")[list(_NAMES)].rename(columns=_NAMES)
        caption = f"{name}: held-out objects, what their groups alone give, and held-out groups."
        draw = partial(dots, table, name)
        yield Plot(
            f"groups-{material.stem(name)}", caption, draw, name, tables=("within_groups", "scores")
        )


def findings(material: Material) -> Iterator[str]:
    rows = _rows(material, name := shown_networks(material)[0])
    yield (
        f"{name} {predicts(rows['verdict'])} beyond the objects' groups. Over all of them its mean "
        f"R² is {rows['r2'].mean():z.2f}, against {rows['chance_r2'].mean():z.2f} with ratings "
        "shuffled within groups. For groups that it never saw, it is "
        f"{rows['group_r2'].mean():z.2f}."
    )


def methods(material: Material) -> Iterator[str]:
    about = material.provenance["groups"]
    yield (
        f"The objects fell into {about['n_groups']} groups, and ridge was also scored in "
        f"{about['n_folds']} folds of whole groups."
    )
    yield from material.untested()
    if count := material.settings["n_permutations"]:
        yield (
            f"To ask whether more than the group is known, ratings were permuted {count:,} times "
            "within groups and everything was fitted again, with p corrected over dimensions and "
            "networks."
        )
        yield from material.stopped_early("within_groups")


def section(material: Material) -> Iterator[Block]:
    yield (
        "Anything that differs between groups can be predicted by recognising the group. Shuffling "
        "ratings within groups keeps that much and no more. Holding out whole groups is the harder "
        "test of carrying over to a new kind of object, and often falls below zero. Scores here "
        "are of the first draw of the folds, so their mean can differ a little from the ranking's."
    )
    yield Figures()
    yield from (Folded(f"Table for {n}", [_rows(material, n)]) for n in shown_networks(material))
