"""Time courses, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from objdims.analyses.material import MOST_SHOWN, Block, Figures, Material, Plot
from objdims.analyses.shared import claim_text
from objdims.analyses.shared.overview import over_regions
from objdims.core.rdms import MEASURES
from objdims.core.verdicts import PASSING_VERDICTS
from objdims.figures.recordings import time_courses


def _regions(material: Material, table: str) -> list[tuple[str, pd.DataFrame]]:
    rows = material.tables[table]
    every = rows.assign(label=material.labels(rows)).groupby("region", sort=False)
    return [(str(name), own) for name, own in every][:MOST_SHOWN]


def headline(material: Material) -> Iterator[tuple[str, pd.DataFrame]]:
    rows = material.tables["latencies"]
    yield "peak_r", over_regions(rows[material.are_last(rows)], "peak_r")


def figures(material: Material) -> Iterator[Plot]:
    ylabel = f"Similarity to the brain ({material.provenance['linear_measure']})"
    for region, rows in _regions(material, "timecourse"):
        marked = rows.assign(value=rows["r"], passed=claim_text.is_passing(rows))
        caption = f"Similarity to {region} in each time bin, with 95% intervals."
        draw = partial(time_courses, marked, region, ylabel)
        yield Plot(f"timecourse-{material.stem(region)}", caption, draw)


def _when(row: pd.Series, name: str) -> str:
    high = f"{row[f'{name}_high']:g}" if pd.notna(row[f"{name}_high"]) else "never"
    return f"{row[name]:g} (95% interval {row[f'{name}_low']:g} to {high})"


def findings(material: Material) -> Iterator[str]:
    """Name each region's highest peak, and give its stored verdict."""
    for region, rows in _regions(material, "latencies"):
        best = rows.loc[rows["peak_r"].idxmax()]
        values = f"r = {best['peak_r']:z.2f}{claim_text.format_p(best)}"
        if best["verdict"] in PASSING_VERDICTS:
            scope = claim_text.format_scope(best, claim_text.count_subjects(material, region))
            claim = (
                f"{region} is most like {best['label']}{scope}: above chance from time "
                f"{_when(best, 'onset')}, and most at {_when(best, 'peak')}, where {values}"
            )
        else:
            claim = (
                f"the closest to {region} is {best['label']} (peak {values}), which "
                f"{claim_text.format_failure(best)}"
            )
        yield f"Over time, {claim}.{claim_text.format_other_passing(best, rows)}"


def methods(material: Material) -> Iterator[str]:
    settings = material.settings
    yield (
        f"In each of {material.tables['timecourse']['time'].nunique():,} time bins, each subject's "
        "RDM was compared with each model's by "
        f"{MEASURES[material.provenance['linear_measure']]}{material.over_subjects()}."
    )
    yield from material.untested()
    if settings["n_permutations"]:
        yield (
            f"P-values come from {settings['n_permutations']:,} permutations of the conditions, "
            "corrected by each permutation's maximum over all regions, bins and models."
        )
    yield from claim_text.describe_group_test(material.tables["timecourse"])
    yield (
        f"Intervals, also of the onset and the peak, come from {settings['n_bootstrap']:,} "
        "bootstrap samples of subjects and conditions."
    )


def section(material: Material) -> Iterator[Block]:
    yield "Times are on the scale of the recording's file, or of the study's setting."
    yield Figures()
    yield material.tables["latencies"]
