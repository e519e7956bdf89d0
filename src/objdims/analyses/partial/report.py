"""Partial correlations, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from objdims.analyses.material import Block, Figures, Material, Plot
from objdims.analyses.shared import claim_text
from objdims.core.errors import in_words
from objdims.core.verdicts import PASSING_VERDICTS
from objdims.figures.controls import dots


def _labelled(material: Material) -> pd.DataFrame:
    """By the first measure that has a partial form."""
    rows = material.tables["partial"]
    first = next((own for own in material.settings["measures"] if own in set(rows["measure"])), "")
    rows = rows[rows["measure"] == (first or "spearman")]
    return rows.assign(label=material.labels(rows))


def figures(material: Material) -> Iterator[Plot]:
    for (region, control), rows in _labelled(material).groupby(["region", "controlling"]):
        names = {"plain_r": "plain", "r": f"controlling for {control}"}
        table = rows.set_index("label")[list(names)].rename(columns=names)
        draw = partial(dots, table, region, f"Similarity to the brain ({rows['measure'].iloc[0]})")
        caption = f"Similarity to {region}, before and after {control} is taken out."
        yield Plot(f"partial-{material.stem(region)}-{material.stem(control)}", caption, draw)


def findings(material: Material) -> Iterator[str]:
    """Name the highest partial r of each region and control, and give its stored verdict."""
    for (region, control), rows in _labelled(material).groupby(
        ["region", "controlling"], sort=False
    ):
        best = rows.loc[rows["r"].idxmax()]
        values = (
            f"partial {best['measure']} r = {best['r']:z.2f}, plain {best['plain_r']:z.2f}"
            f"{claim_text.format_p(best)}"
        )
        if best["verdict"] in PASSING_VERDICTS:
            scope = claim_text.format_scope(best, claim_text.count_subjects(material, str(region)))
            claim = f"{region} is most like {best['label']}{scope} ({values})"
        else:
            claim = (
                f"the closest to {region} is {best['label']} ({values}), which "
                f"{claim_text.format_failure(best)}"
            )
        yield f"Controlling for {control}, {claim}.{claim_text.format_other_passing(best, rows)}"


def methods(material: Material) -> Iterator[str]:
    if len(rows := material.tables["partial"]):
        controls = list(rows["controlling"].unique())
        named = in_words(controls) + " in turn" * (len(controls) > 1)
        yield (
            f"For partial correlations, the RDM of {named} "
            "was regressed out of each other model's and each subject's, after ranking in the case "
            "of Spearman's, and the residuals' correlations were averaged over subjects."
        )
        if count := material.settings["n_permutations"]:
            yield (
                f"P-values come from {count:,} permutations of the conditions of the model's "
                "residuals (Dekker et al., 2007), corrected over all regions, controls and models."
            )
        yield from claim_text.describe_group_test(rows)


def section(material: Material) -> Iterator[Block]:
    yield material.tables["partial"].drop(columns=["p", "p_fwe"])
    yield Figures()
