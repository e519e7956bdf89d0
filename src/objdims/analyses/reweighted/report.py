"""Reweighted RSA, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from objdims.analyses.material import MOST_SHOWN, Block, Figures, Material, Plot
from objdims.analyses.reweighted.steps import MIN_FLIPPED_SUBJECTS, N_FOLDS, n_refits
from objdims.analyses.shared import claim_text
from objdims.analyses.shared.overview import over_regions
from objdims.core.errors import listing
from objdims.core.verdicts import PASSING_VERDICTS
from objdims.figures.controls import dots


def _scored(material: Material) -> pd.DataFrame:
    rows = material.tables["reweighted"].dropna(subset="r")
    return rows.assign(label=material.labels(rows))


def _regions(material: Material) -> list[tuple[str, pd.DataFrame]]:
    return [(str(name), own) for name, own in _scored(material).groupby("region", sort=False)]


def headline(material: Material) -> Iterator[tuple[str, pd.DataFrame]]:
    """Cover the regions that `brain_r` does. Judgements count only in a study with no others."""
    rows = _scored(material)
    if (is_brain := rows["region"].isin(material.provenance["inputs"]["regions"])).any():
        rows = rows[is_brain]
    yield "reweighted_r", over_regions(rows[material.are_last(rows)], "r")


def figures(material: Material) -> Iterator[Plot]:
    for region, rows in _regions(material)[:MOST_SHOWN]:
        names = {"plain_r": "plain", "r": "reweighted"}
        table = rows.set_index("label")[list(names)].rename(columns=names)
        draw = partial(dots, table, region, "Pearson's r with the mean RDM, for held-out pairs")
        caption = f"Similarity to {region}, before and after each unit gets a weight."
        yield Plot(f"reweighted-{material.stem(region)}", caption, draw)


def findings(material: Material) -> Iterator[str]:
    """Name each region's highest r, and give its stored verdict."""
    for region, rows in _regions(material)[:MOST_SHOWN]:
        best = rows.loc[rows["r"].idxmax()]
        values = (
            f"r = {best['r']:z.2f} for held-out conditions, against {best['plain_r']:z.2f} as it "
            f"is{claim_text.format_p(best)}"
        )
        if best["verdict"] in PASSING_VERDICTS:
            scope = claim_text.format_scope(best, claim_text.count_subjects(material, region))
            claim = f"{best['label']} predicts {region} best{scope} ({values})"
        else:
            claim = (
                f"{best['label']} comes closest to {region} ({values}), but it "
                f"{claim_text.format_failure(best)}"
            )
        yield f"With its units reweighted, {claim}.{claim_text.format_other_passing(best, rows)}"
    rows = material.tables["reweighted"]
    if wide := list(dict.fromkeys(material.labels(rows[rows["r"].isna()]))):
        yield f"These have too many units to reweight on so many conditions: {listing(wide)}."


def methods(material: Material) -> Iterator[str]:
    settings = material.settings
    yield (
        "For reweighted RSA (Peterson et al., 2018; Kaniuth and Hebart, 2022), units were z-scored "
        "and each pattern was scaled to length 1. Ridge regression then predicted the subjects' "
        f"mean RDM from the units' products. In {settings['n_repeats']} draws of {N_FOLDS} folds, "
        "whole conditions were held out, the penalty was chosen on inner folds, and only pairs of "
        "two held-out conditions were scored. The folds' r were averaged through Fisher's z."
    )
    if count := n_refits(settings["n_permutations"]):
        yield (
            f"P-values come from fitting the first draw again to {count:,} shuffled RDMs, and are "
            "corrected over all regions, networks and layers."
        )
    if material.tables["reweighted"]["p_group"].notna().any():
        yield (
            f"With {MIN_FLIPPED_SUBJECTS} or more subjects, a claim also had to beat fits to the "
            "mean of subjects whose signs were flipped."
        )


def section(material: Material) -> Iterator[Block]:
    yield (
        "Both values are Pearson's r with the subjects' mean RDM, on held-out pairs only. A mean "
        "has less noise than one subject's RDM, so plain r is usually higher than r for subjects."
    )
    yield material.tables["reweighted"].drop(columns="p")
    yield Figures()
