"""Similarity to brains, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from objdims.analyses.material import MOST_SHOWN, Block, Figures, Folded, Material, Plot
from objdims.analyses.shared import claim_text
from objdims.analyses.shared.depth import by_depth, depth_finding
from objdims.analyses.shared.differences import standing
from objdims.analyses.shared.overview import over_regions
from objdims.analyses.shared.transfer import FROZEN, other_distances
from objdims.core.errors import in_words
from objdims.core.kinds import GIVEN_RDM, HYPOTHESIS
from objdims.core.rdms import DISTANCES, MEASURES
from objdims.core.table import where
from objdims.core.verdicts import PASSING_VERDICTS
from objdims.figures.controls import depth_lines
from objdims.figures.fits import BAR_KEY, interval_bars
from objdims.figures.style import SQUARE, key, label_rows, panels, short


def _by_first_measure(material: Material) -> pd.DataFrame:
    return where(material.tables["brain"], measure=material.settings["measures"][0])


def _depths(material: Material) -> Iterator[tuple[str, dict[str, pd.Series]]]:
    frozen = where(_by_first_measure(material), training=FROZEN)
    for region, rows in frozen.groupby("region", sort=False):
        if depths := by_depth(material, rows, "r"):
            yield str(region), depths


def _hypotheses(material: Material, rows: pd.DataFrame) -> pd.Series:
    return rows["network"].map(material.kind) == HYPOTHESIS


def headline(material: Material) -> Iterator[tuple[str, pd.DataFrame]]:
    rows = where(_by_first_measure(material), training=FROZEN)
    yield "brain_r", over_regions(rows[material.are_last(rows)], "r")


def brain_bars(brain: pd.DataFrame, subjects: pd.DataFrame, differences: pd.DataFrame) -> Figure:
    """One region under one measure."""
    keys = ["network", "layer", "training"]
    networks = brain[brain["layer"] != GIVEN_RDM]
    shown = [name for name in keys if name == "network" or networks[name].nunique() > 1]
    figure, (axes,) = panels(1, 1, 1.1 + 0.26 * len(brain), 5.5)
    first = brain.iloc[0]
    if pd.notna(first["ceiling_low"]):
        axes.axvspan(first["ceiling_low"], first["ceiling_high"], color="#dddddd", lw=0)
    interval_bars(axes, brain, "r", differences)
    rows = subjects.merge(brain[keys].assign(row=range(len(brain))))
    axes.plot(rows["r"], rows["row"] + 0.18, "o", mfc="white", color="black", mew=0.6)
    axes.axvline(0, color="black", lw=0.6)
    axes.set(title=short(first["region"], 50), xlabel=f"Similarity to the brain ({first.measure})")
    labels = brain[shown].map(short).agg(", ".join, axis=1)
    label_rows(axes, list(labels.where(brain["layer"] != GIVEN_RDM, brain["network"].map(short))))
    ceiling = (
        {"noise ceiling": SQUARE | {"color": "#dddddd"}} if pd.notna(first["ceiling_low"]) else {}
    )
    key(figure, BAR_KEY | {"subjects": {"marker": "o", "mfc": "white"}} | ceiling)
    return figure


def figures(material: Material) -> Iterator[Plot]:
    tables = [material.tables[name] for name in ("brain", "brain_subjects", "brain_differences")]
    for region, measure in tables[0][["region", "measure"]].drop_duplicates().to_numpy():
        draw = partial(brain_bars, *(where(own, region=region, measure=measure) for own in tables))
        caption = f"How well each RDM agrees with those of {region}, as the mean over subjects."
        sources = ("brain", "brain_subjects")
        yield Plot(f"brain-{material.stem(region)}-{measure}", caption, draw, tables=sources)
    for region, depths in _depths(material):
        draw = partial(depth_lines, depths, f"Similarity to {short(region)}")
        yield Plot(f"depth-{material.stem(region)}", f"Each block's similarity to {region}.", draw)


def _finding(material: Material, rows: pd.DataFrame, noun: str, qualifier: str) -> str:
    """Name the row with the highest r, and give its stored verdict."""
    region = rows["region"].iloc[0]
    counts = material.tables["brain"].groupby("network")[["layer", "training"]].nunique()

    def label(row: pd.Series, network: str = "network", prefix: str = "") -> str:
        details = ", ".join(row[prefix + name] for name in counts if counts[name][row[network]] > 1)
        return f"{row[network]} ({details})" if details else row[network]

    rows = rows.assign(label=[label(row) for _, row in rows.iterrows()])
    best = rows.loc[rows["r"].fillna(-1).idxmax()]
    values = f"{best['measure']} r = {best['r']:z.2f}{claim_text.format_p(best)}"
    if pd.notna(best["ceiling_low"]):
        values += f"; noise ceiling {best['ceiling_low']:.2f} to {best['ceiling_high']:.2f}"
    if best["verdict"] in PASSING_VERDICTS:
        scope = claim_text.format_scope(best, claim_text.count_subjects(material, region))
        sentence = f"{qualifier}{region} is most like {best['label']}{scope} ({values})."
    else:
        sentence = (
            f"The {noun} closest to {region} is {best['label']} ({values}), which "
            f"{claim_text.format_failure(best)}.{claim_text.format_other_passing(best, rows)}"
        )
    keys = ["region", "measure", "network", "layer", "training"]
    pairs = material.tables["brain_differences"]
    pairs = pairs[(pairs[keys] == best[keys]).all(axis=1)]
    if noun == "network":  # The model RDMs have a sentence of their own.
        pairs = pairs[pairs["other"].isin(rows["network"])]
    others = pd.Series([label(row, "other", "other_") for _, row in pairs.iterrows()], pairs.index)
    return sentence + standing(best["label"], others, pairs["verdict"])


def findings(material: Material) -> Iterator[str]:
    every = _by_first_measure(material)
    best = every.groupby("region", sort=False)["r"].max()
    if len(best) > MOST_SHOWN:
        every = every[every["region"].isin(best.nlargest(MOST_SHOWN).index)]
        yield f"Of {len(best)} regions, these are the {MOST_SHOWN} best fitted. brain.csv has all."
    for _, rows in every.groupby("region", sort=False):
        is_hypothesis = _hypotheses(material, rows)
        for noun, members in (("network", ~is_hypothesis), ("model RDM", is_hypothesis)):
            if members.any():
                qualifier = "" if members.all() else f"Of the {noun}s: "
                yield _finding(material, rows[members], noun, qualifier)
    for region, depths in _depths(material):
        yield " ".join(depth_finding(depths, f"similarity to {region}"))


def methods(material: Material) -> Iterator[str]:
    settings = material.settings
    regions = [
        f"{name} ({own['n_subjects']} subject{'s' * (own['n_subjects'] > 1)}, "
        f"{own['n_conditions']} conditions)"
        for name, own in material.provenance["inputs"]["regions"].items()
        if name in set(material.tables["brain"]["region"])
    ]
    rows, distance = material.tables["brain"], DISTANCES[settings["network_distance"]]
    given, units = _hypotheses(material, rows), " of z-scored units" * settings["z_score_units"]
    measures = in_words([MEASURES[own] for own in settings["measures"]])
    compared = ["model RDM"] * bool(given.any())
    if not given.all():
        averaged = "averaged over exemplar sets where the conditions are objects"
        compared.insert(0, f"network's RDM ({distance}{units}, {averaged})")
    yield (
        f"Each {' and each '.join(compared)} "
        f"was compared with each subject's in {in_words(regions)}, by "
        f"{measures}. Any sessions were averaged within subjects, and each "
        "subject was compared on the pairs that they had."
    )
    yield from other_distances(rows[~given], distance)
    if rows["ceiling_low"].notna().any():
        yield (
            "The noise ceiling is the mean fit of the group's RDM to each subject's, without that "
            "subject for its lower bound and with them for its upper (Nili et al., 2014)."
        )
    yield from material.untested()
    if settings["n_permutations"]:
        yield (
            f"P-values come from {settings['n_permutations']:,} permutations of the conditions, "
            "corrected over all regions, networks, layers and models."
        )
    yield from claim_text.describe_group_test(rows)
    yield (
        f"Intervals come from {settings['n_bootstrap']:,} bootstrap samples of subjects and "
        "conditions, and for differences they hold for all pairs at once."
    )


def section(material: Material) -> Iterator[Block]:
    yield (
        "Each network's RDM is correlated with each subject's, and the correlations are averaged. "
        "Nothing is fitted to the brain data."
    )
    keys = ["region", "measure", "network", "layer", "training"]
    values = ["r", "low", "high", "ceiling_low", "ceiling_high", *claim_text.CLAIM_COLUMNS]
    rows = material.tables["brain"][keys + values]
    of_network = ~_hypotheses(material, rows)  # A model RDM has no layer, and is not trained.
    yield rows.assign(
        layer=rows["layer"].where(of_network), training=rows["training"].where(of_network)
    )
    differences = material.tables["brain_differences"]
    differences = differences.drop(columns=["p_corrected", "p_group"], errors="ignore")
    yield Folded("Differences between networks", [differences])
    yield Figures()
