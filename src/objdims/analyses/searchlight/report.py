"""Searchlights, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from objdims.analyses.material import MOST_SHOWN, Block, Figures, Material, Plot
from objdims.analyses.searchlight.steps import map_name
from objdims.analyses.shared import claim_text
from objdims.analyses.shared.overview import over_regions
from objdims.core.rdms import MEASURES
from objdims.core.verdicts import PASSING_VERDICTS
from objdims.figures.recordings import slices


def _labelled(material: Material) -> pd.DataFrame:
    rows = material.tables["searchlight"]
    return rows.assign(label=material.labels(rows))


def headline(material: Material) -> Iterator[tuple[str, pd.DataFrame]]:
    rows = material.tables["searchlight"]
    yield "searchlight_r", over_regions(rows[material.are_last(rows)], "r")


def figures(material: Material) -> Iterator[Plot]:
    measure = material.provenance["linear_measure"]
    for row in _labelled(material).nlargest(MOST_SHOWN, "r").to_dict("records"):
        keys = material.own_name(row["region"]), material.own_name(row["network"]), row["layer"]
        r, significant = (material.maps[map_name(*keys, name)] for name in ("r", "significant"))
        passed = significant.filled()[*r.voxels.T] > 0
        draw = partial(slices, r, f"{row['label']}, {row['region']}", f"r ({measure})", passed)
        caption = f"Each sphere's similarity to {row['label']}. Lines enclose those that pass."
        yield Plot(map_name(*keys, "r"), caption, draw)


def findings(material: Material) -> Iterator[str]:
    """Name each map's highest peak, and give its stored verdict."""
    for region, rows in list(_labelled(material).groupby("region", sort=False))[:MOST_SHOWN]:
        best = rows.loc[rows["r"].idxmax()]
        if best["verdict"] in PASSING_VERDICTS:
            outcome = (
                f"{best['n_significant']:,.0f} of {best['n_spheres']:,} spheres are above chance"
                f"{claim_text.format_scope(best, best['n_subjects'])}"
            )
        else:
            outcome = f"It {claim_text.format_failure(best)}"
        yield (
            f"In a searchlight over {region}, the best fit is that of {best['label']} at "
            f"{best['x']:.0f}, {best['y']:.0f}, {best['z']:.0f} mm (r = {best['r']:z.2f}"
            f"{claim_text.format_p(best)}). {outcome}.{claim_text.format_other_passing(best, rows)}"
        )


def methods(material: Material) -> Iterator[str]:
    yield (
        f"A searchlight of radius {material.provenance['study']['searchlight']:g} mm gave an RDM "
        "for the voxels of the mask around each voxel. It was compared with each model's by "
        f"{MEASURES[material.provenance['linear_measure']]}{material.over_subjects()}."
    )
    yield from material.untested()
    if count := material.settings["n_permutations"]:
        yield (
            f"P-values come from {count:,} permutations of the conditions, corrected by each "
            "permutation's maximum over all maps, spheres and models."
        )
    yield from claim_text.describe_group_test(material.tables["searchlight"])


def section(material: Material) -> Iterator[Block]:
    yield material.tables["searchlight"].drop(columns="p_fwe")
    yield Figures()
