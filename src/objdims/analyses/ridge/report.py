"""The ranking and the held-out objects, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from objdims.analyses.material import Block, Figures, Folded, Heading, Material, Plot
from objdims.analyses.ridge.fitting import CHOSEN
from objdims.analyses.shared.differences import standing
from objdims.analyses.shared.overview import over_dimensions
from objdims.analyses.shared.reliability import list_unreliable_dimensions
from objdims.core.errors import in_words, listing
from objdims.core.kinds import COMBINATION, IMAGE, TEXT
from objdims.core.table import where
from objdims.core.verdicts import FEWEST_PERMUTATIONS, NOT_TESTED, PREDICTED, with_interval
from objdims.figures import fits
from objdims.figures.style import short

BANDED = (
    "banded ridge (Dupré la Tour et al., 2022): each source's kernel was scaled to the same total "
    "variance, and its weight (0, 0.1 or 1) was chosen with the penalty, for each dimension."
)
_AGAINST_CHANCE = ("chance", "above_chance", "out_of")
_MOST_NETWORKS = 4  # Whose own figures the report embeds. All are in the figures folder.


def headline_rows(material: Material, network: str) -> pd.DataFrame:
    """A network's scores for the study's own images, with any layer chosen inside the folds."""
    layer, *others = material.layers(network)
    wanted = {"network": network, "layer": CHOSEN if others else layer, "test_set": material.main}
    return where(material.tables["scores"], readout="ridge", **wanted)


def ranked(material: Material, *kinds: str) -> list[str]:
    """All networks, or those of some kinds."""
    names = material.tables["ranking"].sort_values("rank")["network"]
    return [name for name in names if not kinds or material.kind(name) in kinds]


def _main_networks(material: Material) -> list[str]:
    """The question is about vision networks, so text and combinations follow in their own place."""
    return ranked(material, IMAGE) or ranked(material)


def find_leader(material: Material, among: list[str] | None = None) -> str | None:
    """The highest ranked of those that predict a dimension, or of all if none was tested."""
    headline = material.tables["headline"]
    allowed = set(headline.loc[headline["verdict"].isin([PREDICTED, NOT_TESTED]), "network"])
    return next((name for name in among or _main_networks(material) if name in allowed), None)


def shown_networks(material: Material) -> list[str]:
    """In the order of the ranking, but with the network that the findings name in front."""
    if "ranking" not in material.tables:
        return list(material.provenance["networks"])[:_MOST_NETWORKS]
    leader, main = find_leader(material), _main_networks(material)
    order = sorted(ranked(material), key=lambda name: (name != leader, name not in main))
    return order[:_MOST_NETWORKS]


def tested_rows(material: Material, network: str) -> pd.DataFrame:
    """Its scores for held-out objects, with the p and the verdict that cover the whole study."""
    rows = where(headline_rows(material, network), split="object")
    tests = material.tables["headline"][["network", "dimension", "p_study", "verdict"]]
    rows = rows.drop(columns="verdict").merge(tests)
    return rows.assign(predicted=rows["verdict"] == PREDICTED)


def _ranking(material: Material) -> pd.DataFrame:
    rows = pd.concat([tested_rows(material, name) for name in ranked(material)])
    ranking = material.tables["ranking"].sort_values("rank")
    return ranking.join(over_dimensions(rows).drop(columns="value"), "network")


def headline(material: Material) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "ridge_r2", _ranking(material).set_index("network").rename(columns={"r2": "value"})


def figures(material: Material) -> Iterator[Plot]:
    tables, main = material.tables, _main_networks(material)
    caption = "How well each network predicts held-out objects, averaged over the dimensions."
    caption += " The upright lines mark chance." * bool(material.settings["n_permutations"])
    if beside := [name for name in ranked(material) if name not in main]:
        caption += f" Shown beside the single image networks: {in_words(beside)}."
    draw = partial(fits.ranking_plot, _ranking(material))
    yield Plot("ranking", caption, draw, tables=("ranking", "overview"))
    for network in ranked(material):
        title, stem = short(network, 40), material.stem(network)
        caption = f"{network}: each dimension, for held-out objects. Error bars show the SE."
        draw = partial(fits.fit_bars, {title: tested_rows(material, network)})
        yield Plot(f"objects-{stem}", caption, draw, network, "objects", ("headline", "scores"))
        if len(layers := material.layers(network)) > 1:
            rows = where(tables["scores"], network=network, readout="ridge", split="object")
            means = where(rows, test_set=material.main).groupby("layer")[["r2", "chance_r2"]].mean()
            caption = f"{network}: each layer, and the layer chosen inside each fold."
            draw = partial(fits.layer_plot, means.loc[[*layers, CHOSEN]].reset_index(), title)
            yield Plot(f"layers-{stem}", caption, draw, network, "objects", ("scores",))


def findings(material: Material) -> list[str]:
    main = _main_networks(material)
    tried = "the one network" if len(main) == 1 else f"any of the {len(main)} networks"
    said = [_finding(material, main, main, tried)]
    for kind in (TEXT, COMBINATION):
        if own := [name for name in ranked(material, kind) if name not in main]:
            rivals = ranked(material) if kind == COMBINATION else [*main, *own]
            said.append(_finding(material, own, rivals, " or ".join(own)))
    if unreliable := list_unreliable_dimensions(material.tables):
        said.append(
            f"The raters do not agree on {listing(unreliable)} (reliability of 0 or below), so no "
            "network counts as predicting that."
        )
    return said


def _finding(material: Material, among: list[str], rivals: list[str], tried: str) -> str:
    tables = material.tables
    ranking, headline, name = tables["ranking"], tables["headline"], find_leader(material, among)
    if name is None:
        return (
            f"No dimension is predicted above chance for held-out objects by {tried}. Mean R² is "
            f"at most {ranking.loc[ranking['network'].isin(among), 'r2'].max():.2f}."
        )
    best = ranking.set_index("network").loc[name]
    value = f"mean R² = {with_interval(best['r2'], best['low'], best['high'])}"
    verdicts = headline.loc[headline["network"] == name, "verdict"]
    if (verdicts == NOT_TESTED).all():
        sentence = (
            f"Prediction for held-out objects was not tested against chance: "
            f"that takes at least {FEWEST_PERMUTATIONS} permutations. {name} reaches a {value}."
        )
    else:
        sentence = (
            f"{name} predicts {(verdicts == PREDICTED).sum()} of {len(verdicts)} dimensions for "
            f"held-out objects, with a {value} over all of them."
        )
    pairs = tables["differences"]
    pairs = pairs[pairs["network"].isin(rivals) & pairs["other"].isin(rivals)]
    below, above = pairs[pairs["network"] == name], pairs[pairs["other"] == name]
    others = pd.concat([above["network"], below["other"]])
    standings = pd.concat([above["verdict"].replace("better", "worse"), below["verdict"]])
    return sentence + standing(name, others, standings)


def methods(material: Material) -> Iterator[str]:
    provenance, settings = material.provenance, material.settings
    design, rated = provenance["design"], material.tables["dimensions"]
    each = f"Each of {len(rated)} dimensions" if len(rated) > 1 else "The one dimension"
    yield (
        f"{each} was z-scored over the rated objects (up to "
        f"{rated['n_objects'].max()}) and predicted from z-scored features, in "
        f"{design['n_folds']['object']} folds of whole objects, with R² pooled over held-out "
        f"images. Its standard error comes from {settings['n_bootstrap']:,} bootstrap samples of "
        "the objects."
    )
    if rated["n_objects"].nunique() > 1:
        yield (
            "An object with an empty cell was left out of that dimension's fit and score. Nothing "
            "was imputed, and its training images still helped to scale and decompose the features."
        )
    if n_folds := design["n_folds"].get("exemplar"):
        yield (
            f"We also held out exemplars of the training objects, in {n_folds} folds, and give the "
            "mean and standard error of R² over these folds."
        )
    yield (
        "Ridge regression chose its penalty, and the layer where there were several, for each "
        "dimension by leaving out one object at a time inside the training fold."
    )
    if combined := ranked(material, COMBINATION):
        yield f"For {in_words(combined)} we used {BANDED}"
    tests = provenance["study"]["test_sets"]
    new = in_words([name for name, own in tests.items() if own["ratings"] or own["trials"]])
    if new:
        yield (
            f"Each fold's read-outs also predicted the new objects of {new}, whose values were "
            "z-scored among themselves."
        )
    yield from material.untested()
    if settings["n_permutations"]:
        and_k = " and k" * ("k" in design)
        yield (
            f"P-values come from {settings['n_permutations']:,} permutations of the ratings "
            "between objects, with selection and tuning refitted each time, and are corrected over "
            f"dimensions{and_k} by the standardised maximum. For ridge on held-out objects, that "
            "maximum was taken over all networks as well."
        )
        yield from material.stopped_early("scores")
        if new:
            yield (
                "The new objects' values took no part in training, and were permuted against fixed "
                "predictions."
            )
    yield (
        f"Networks were ranked by ridge R² averaged over dimensions and {settings['n_repeats']} "
        "draws of the object folds. Intervals use the variance correction of Nadeau and Bengio "
        "(2003)."
    )
    if len((material.whole or material).tables["ranking"]) > 1:
        yield (
            "Differences were tested by t, from the variance over held-out objects and that "
            "between draws of the folds, with Bonferroni's correction."
        )


def _by_dimension(material: Material, network: str) -> pd.DataFrame:
    tables, shown = material.tables, ["dimension", "r2", "sem", "chance_r2", "p_study", "verdict"]
    errors = where(tables["intervals"], network=network)[["dimension", "half_width", "coverage"]]
    ceilings = tables["dimensions"].filter(["dimension", "ceiling_r2"])
    return tested_rows(material, network)[shown].merge(ceilings).merge(errors)


def _why_means_differ(material: Material, network: str) -> Iterator[str]:
    if (count := material.settings["n_repeats"]) > 1:
        (mean,) = where(material.tables["ranking"], network=network)["r2"]
        yield (
            f"The objects were dealt into folds {count} times, and the ranking averages these "
            "draws. Single dimensions are shown and tested for the first draw, so their mean can "
            f"differ a little from the ranking's: for {network} it is "
            f"{tested_rows(material, network)['r2'].mean():z.3f}, against {mean:z.3f}."
        )


def section(material: Material) -> Iterator[Block]:
    tables, shown = material.tables, shown_networks(material)
    yield _ranking(material).filter(["rank", "network", "r2", "low", "high", *_AGAINST_CHANCE])
    yield Folded("Differences between networks", [tables["differences"]], len(ranked(material)) < 5)
    yield Figures()
    yield Heading("Each dimension")
    yield (
        "Each object is predicted by a read-out that never saw it. A dimension counts as predicted "
        "if R² is above zero and p, corrected over all dimensions and networks, is at most .05. "
        "One dimension holds less evidence than all together, so a network can be better on "
        "average and yet on no single one."
    )
    yield Figures("glance")
    yield from _why_means_differ(material, shown[0])
    if len(tables["ranking"]) > len(shown):
        yield f"From here on {len(shown)} networks are shown. The tables and figure files have all."
    yield Folded("Bars for each network", [Figures("objects")], len(shown) == 1)
    yield from (Folded(f"Table for {name}", [_by_dimension(material, name)]) for name in shown)
