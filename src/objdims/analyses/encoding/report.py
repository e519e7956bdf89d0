"""Encoding models, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from objdims.analyses.encoding.tables import CHOSEN, WINDOW
from objdims.analyses.material import MOST_SHOWN, Block, Figures, Folded, Material, Plot
from objdims.analyses.shared import claim_text
from objdims.analyses.shared.differences import standing
from objdims.analyses.shared.overview import over_regions
from objdims.core.errors import in_words
from objdims.core.table import where
from objdims.core.verdicts import MIN_GROUP_SIZE, PASSING_VERDICTS, with_interval
from objdims.core.windows import WINDOWS
from objdims.figures import recordings
from objdims.figures.controls import depth_lines
from objdims.figures.fits import ranking_plot

_MOST_PANELS = 6
_SUMMARY = ("encoding_summary",)


def _regions(material: Material) -> list[tuple[str, pd.DataFrame]]:
    """The best predicted ones, each with its networks from the best down.

    In a large region most targets may not respond, so the reliable ones count if they are known.
    """
    rows = where(material.tables["encoding_summary"], layer=CHOSEN).dropna(subset="median_r2")
    ranked = rows.sort_values(["explained", "median_r2"], ascending=False, kind="stable")
    return [(str(name), own) for name, own in ranked.groupby("region", sort=False)][:MOST_SHOWN]


def _as_ranking(ranked: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """The quantity that ranks a region's networks, and its values under the ranking's titles."""
    if ranked["explained"].isna().any():
        return "median_r2", ranked.assign(r2=ranked["median_r2"])
    ends = {"low": ranked["explained_low"], "high": ranked["explained_high"]}
    return "explained", ranked.assign(r2=ranked["explained"], **ends)


def headline(material: Material) -> Iterator[tuple[str, pd.DataFrame]]:
    rows = where(material.tables["encoding_summary"], layer=CHOSEN)
    yield "encoding_r2", over_regions(rows, "median_r2")
    rows = rows.assign(low=rows["explained_low"], high=rows["explained_high"])
    yield "encoding_explained", over_regions(rows, "explained")


def _of_region(material: Material, region: str, ranked: pd.DataFrame) -> Iterator[Plot]:
    name, rows = (
        material.stem(region),
        where(material.tables["encoding"], region=region).dropna(subset="r2"),
    )
    each = {own: where(rows, network=own) for own in ranked["network"][:_MOST_PANELS]}
    quantity, ranking = _as_ranking(ranked)
    label = (
        "Median R² over the ceiling, in reliable targets"
        if quantity == "explained"
        else "Median R²"
    )
    draw = partial(ranking_plot, ranking, f"{label} (95% interval)")
    caption = f"How well each network predicts the responses of {region} to held-out images."
    caption += " R² is divided by its noise ceiling." * (quantity == "explained")
    yield Plot(f"encoding-{name}", caption, draw, tables=_SUMMARY)
    scores = {own: table[["r2", "ceiling_r2"]] for own, table in each.items()}
    caption = f"Each target of {region}" + (
        " against its ceiling. A perfect model would lie on the line."
        if rows["ceiling_r2"].notna().any()
        else ". Without repeats there is no ceiling."
    )
    yield Plot(f"ceilings-{name}", caption, partial(recordings.against_ceilings, scores))
    summary = where(material.tables["encoding_summary"], region=region)
    by_layer = {own: where(summary, network=own).set_index("layer")[quantity] for own in each}
    if depths := {own: series.iloc[:-1] for own, series in by_layer.items() if len(series) > 2}:
        draw = partial(depth_lines, depths, label.partition(",")[0])
        caption = f"How well each layer alone predicts {region}."
        yield Plot(f"encoding-depth-{name}", caption, draw, tables=_SUMMARY)
    windows = {n: t.loc[t["r2"] > 0, WINDOW] for n, t in each.items() if t["window_x"].any()}
    if windows:
        caption = (
            f"The windows that the targets of {region} with R² above 0 chose. Each circle has a "
            "radius of one SD, and the number of its targets."
        )
        yield Plot(f"fields-{name}", caption, partial(recordings.receptive_fields, windows))
    if "encoding_timecourse" in material.tables:
        own = where(material.tables["encoding_timecourse"], region=region)
        if len(own):
            own = own.assign(label=own["network"], value=own["median_r2"])
            caption = f"How well {region} is predicted in each time bin, with 95% intervals."
            draw = partial(recordings.time_courses, own, region, "Median R²")
            yield Plot(
                f"encoding-timecourse-{name}", caption, draw, tables=("encoding_timecourse",)
            )


def figures(material: Material) -> Iterator[Plot]:
    for region, ranked in _regions(material):
        yield from _of_region(material, region, ranked)
    starts = tuple(f"encoding-{material.stem(name)}-" for name in material.provenance["networks"])
    maps = sorted(
        name for name in material.maps if name.startswith(starts) and name.endswith("-r2")
    )
    for name in maps[:MOST_SHOWN]:
        title = name.removeprefix("encoding-").removesuffix("-r2")
        draw = partial(recordings.slices, material.maps[name], title, "R²")
        yield Plot(name, f"Each voxel's R² for held-out images, from maps/{name}.nii.gz.", draw)


def _finding(material: Material, region: str, ranked: pd.DataFrame) -> str:
    """Name the network with the highest score, and give its stored verdict."""
    quantity, ranking = _as_ranking(ranked)
    best = ranking.iloc[0]
    score = with_interval(best["r2"], best["low"], best["high"])
    noun = "targets and time bins" if "time" in material.tables["encoding"] else "targets"
    if quantity == "explained":
        values = (
            f"in the {best['n_reliable']:,} reliable {noun}, the share of what their noise "
            f"allows is {score}{claim_text.format_p(best)}. The median R² of all "
            f"{best['n_targets']:,} is {best['median_r2']:.2f}"
        )
    else:
        values = (
            f"the median R² of {best['n_targets']:,} {noun} is {score}{claim_text.format_p(best)}"
        )
    if best["n_subjects"] > 1:
        values += f", as the mean over {best['n_subjects']:.0f} subjects"
    if best["verdict"] in PASSING_VERDICTS:
        scope = claim_text.format_scope(best, best["n_subjects"])
        sentence = (
            f"{best['network']} predicts {region}{' best' * (len(ranked) > 1)}{scope}: {values}."
        )
    else:
        others = claim_text.format_other_passing(best, ranking.assign(label=ranking["network"]))
        sentence = (
            f"The network closest to {region} is {best['network']}, which "
            f"{claim_text.format_failure(best)}: {values}.{others}"
        )
    keys = {"region": region, "quantity": quantity, "network": best["network"]}
    pairs = where(material.tables["encoding_differences"], **keys)
    return sentence + standing(best["network"], pairs["other"], pairs["verdict"])


def _describe_unique_share(row: pd.Series) -> str:
    share = (
        f"{row['network']} adds {row['unique_r2']:z.3f} ({row['low']:z.3f} to {row['high']:z.3f}"
    )
    return f"{share}; {row['verdict']})"


def findings(material: Material) -> Iterator[str]:
    if not (regions := _regions(material)):
        yield "No target has responses to enough images for an encoding model."
    for region, ranked in regions:
        yield _finding(material, region, ranked)
        if "encoding_partition" in material.tables:
            rows = where(material.tables["encoding_partition"], region=region)
            rows = rows.dropna(subset="unique_r2")
            shares = [_describe_unique_share(row) for _, row in rows.iterrows()]
            for alone in rows["covariates_r2"][:1]:
                yield f"In {region}, covariates alone reach {alone:.2f}, and {in_words(shares)}."


def methods(material: Material) -> Iterator[str]:
    design, tables = material.provenance["encoding"], material.tables
    whole = design["n_objects"] < design["n_conditions"]
    unit = "object" if whole else "condition"
    yield (
        f"Each target's mean response to {design['n_conditions']:,} conditions was predicted by "
        f"ridge regression on z-scored features, in {design['n_folds']} folds of whole {unit}s, "
        "and R² was pooled over the folds. In each training fold, each target chose its penalty "
        f"and layer by leaving out one {unit} at a time."
    )
    if tables["encoding"]["window_x"].notna().any():
        yield (
            f"It also chose whether to add the layer's mean under one of {len(WINDOWS)} Gaussian "
            "windows, on grids of 3 x 3 and 5 x 5 (after St-Yves and Naselaris, 2018)."
        )
    if tables["encoding"]["ceiling_r2"].notna().any():
        yield (
            "A target's ceiling was 1 less the noise variance of its means, estimated from the "
            "repeats, over their whole variance."
        )
    if "time" in tables["encoding"]:
        yield "Each time bin was fitted on its own, and medians leave out those before time 0."
    if "encoding_partition" in tables:
        yield "Covariates and a network were fitted together by banded ridge."
    yield (
        f"Intervals come from resampling groups of held-out {unit}s, widened for the overlap of "
        "training sets (Nadeau and Bengio, 2003). Tests and differences were Bonferroni-corrected "
        "over networks and regions."
    )
    if (tables["encoding_summary"]["n_subjects"] > 1).any():
        yield (
            "Each subject was scored alone, and all weighed equally. With "
            f"{MIN_GROUP_SIZE} or more, intervals and differences include their variance."
        )
    yield from claim_text.describe_group_test(tables["encoding_summary"])


def section(material: Material) -> Iterator[Block]:
    rows = material.tables["encoding_summary"].drop(columns=["explained_low", "explained_high"])
    yield where(rows, layer=CHOSEN).drop(columns="layer")
    if (rows.groupby(["region", "network"]).size() > 2).any():
        yield Folded("Each layer alone", [rows[rows["layer"] != CHOSEN].drop(columns="verdict")])
    if (rows["n_subjects"] > 1).any():
        subjects = where(material.tables["encoding_subjects"], layer=CHOSEN)
        yield Folded(
            "Each subject", [subjects.drop(columns=["layer", "explained_low", "explained_high"])]
        )
    yield Folded("Differences between networks", [material.tables["encoding_differences"]])
    if "encoding_partition" in material.tables:
        yield material.tables["encoding_partition"]
    yield Figures()
