"""Stability across exemplars, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from objdims.analyses.geometry import figures as drawn
from objdims.analyses.material import Block, Figures, Folded, Material, Plot
from objdims.analyses.shared.transfer import FROZEN, FULL, HEAD, other_distances
from objdims.core.errors import in_words
from objdims.core.table import where
from objdims.core.verdicts import ALPHA
from objdims.figures.style import short

_SHOWN = [
    "network", "training", "n_sets", "validation_accuracy", "validation_sd", "training_seconds",
    "identification", "rdm_similarity", "depth", "million_parameters",
]  # fmt: skip


def headline(material: Material) -> Iterator[tuple[str, pd.Series]]:
    """Of each network's least trained level."""
    levels = [where(material.tables["geometry"], training=own) for own in (FROZEN, HEAD, FULL)]
    yield "identification", pd.concat(levels).groupby("network")["identification"].first()


def figures(material: Material) -> Iterator[Plot]:
    tables = material.tables
    for training in tables["geometry"].dropna(subset="identification")["training"].unique():
        level, differences, correlations, objects = (
            where(tables[f"geometry{part}"], training=training)
            for part in ("", "_differences", "_correlations", "_objects")
        )
        caption = f"Stability across exemplar sets, at the training level '{training}'."
        n_objects, title = objects["object"].nunique(), f"Training: {training}"
        draw = partial(drawn.stability, level, differences, n_objects, title)
        yield Plot(f"geometry-{training}", caption, draw)
        if len(correlations := where(correlations, quantity="identification")):
            caption = f"Identification against the networks' properties, at level '{training}'."
            sources = ("geometry", "geometry_correlations")
            draw = partial(drawn.identification_scatter, level, correlations)
            yield Plot(f"identification-{training}", caption, draw, tables=sources)
    for network, training in tables["geometry"][["network", "training"]].to_numpy():
        if (rdm := material.extras.get(("rdm", material.own_name(network), training))) is not None:
            rows = where(tables["geometry_objects"], network=network, training=training)
            caption = f"{network}, '{training}': the mean RDM, and the objects laid out by MDS."
            draw = partial(drawn.rdm_and_layout, rdm, rows, f"{short(network)}, {training}")
            name = f"rdm-{training}-{material.stem(network)}"
            yield Plot(name, caption, draw, network, "rdms", ("geometry_objects",))
    if len(tables.get("training_curves", ())):
        draw = partial(drawn.training_curves, tables["training_curves"])
        yield Plot(
            "training", "Fine-tuning, with a line for each fold.", draw, tables=("training_curves",)
        )


def findings(material: Material) -> Iterator[str]:
    """Only for a study that has no people to compare with."""
    rows = material.tables["geometry"]
    if {"headline", "brain"} & set(material.tables) or rows["identification"].isna().all():
        return
    if rows["identification_p"].isna().all():  # Results from before 0.3.0 have no such test.
        yield "Identification across exemplars was not tested against chance."
    elif (allowed := rows[rows["identification_p"] <= ALPHA]).empty:
        yield "No network identifies objects across exemplars above chance."
    else:
        best = allowed.loc[allowed["identification"].idxmax()]
        yield (
            f"{best['network']} ({best['training']}) identifies objects across exemplars most "
            f"often: {best['identification']:.1%} of the time."
        )


def methods(material: Material) -> Iterator[str]:
    settings, rows = material.settings, material.tables["geometry"]
    if rows.empty:
        return
    levels = {
        "frozen": "frozen features",
        "head": "the outputs of a logistic head (C = 1) trained on the other sets",
        "full": "the outputs of networks fine-tuned on the other sets (AdamW, learning rate "
        "{learning_rate:g}, {epochs} epochs, batches of {batch_size})".format(
            **settings["finetuning"]
        ),
    }
    used = in_words([levels[name] for name in rows["training"].unique()])
    yield (
        f"Following Lee (2021), we described each of up to {rows['n_sets'].max()} exemplar "
        f"sets by {used}. An object was identified by its most correlated object in another set, "
        "and representational similarity is Pearson's r between the sets' RDMs (1 - r). Intervals "
        f"come from {settings['n_bootstrap']:,} bootstrap samples of objects."
    )
    yield from other_distances(rows)


def section(material: Material) -> Iterator[Block]:
    yield material.tables["geometry"][_SHOWN]
    differences = material.tables["geometry_differences"].drop(columns=["t", "p_t_bonferroni"])
    yield Folded("Differences between networks", [differences])
    yield Figures()
    yield Folded("Each network's map of the objects", [Figures("rdms")])
