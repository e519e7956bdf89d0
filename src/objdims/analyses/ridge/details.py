"""Whole objects, influential objects, single dimensions and depth, in figures and words."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from objdims.analyses.material import Block, Figures, Folded, Heading, Material, Plot
from objdims.analyses.ridge.report import shown_networks
from objdims.analyses.shared.depth import by_depth, depth_finding
from objdims.core.errors import listing
from objdims.core.table import where
from objdims.core.verdicts import PREDICTED
from objdims.figures import controls

_FRAGILE = 0.5  # Of a score.


def _of_objects(material: Material, network: str) -> pd.DataFrame:
    tables = material.tables
    rows = where(tables["object_scores"], network=network, test_set=material.main)
    rows = rows.merge(tables["influence"]).merge(tables["headline"].drop(columns=["r2", "layer"]))
    return rows.drop(columns=["network", "test_set", "p_study"])


def _has_details(material: Material) -> bool:
    """Results from before 0.5.0 lack the tables of objects and of single dimensions."""
    return "influence" in material.tables


def _has_exemplars(material: Material) -> bool:
    sizes = material.provenance["inputs"]["sets"][material.main]
    return sizes["n_images"] > sizes["n_objects"]


def _against(material: Material, table: str, network: str, other: str) -> pd.DataFrame:
    """`network` minus `other`, whichever way round the table has them."""
    rows = material.tables.get(table, pd.DataFrame(columns=["network", "other"]))
    if len(turned := where(rows, network=other, other=network)):
        opposite = {"difference": "difference", "low": "high", "high": "low"}
        turned = turned.assign(**{name: -turned[own] for name, own in opposite.items()})
        return turned.replace({"verdict": {"better": "worse", "worse": "better"}})
    return where(rows, network=network, other=other)


def _depths(material: Material) -> dict[str, pd.Series]:
    rows = where(material.tables["scores"], readout="ridge", split="object", test_set=material.main)
    return by_depth(material, rows, "r2")


def figures(material: Material) -> Iterator[Plot]:
    if not _has_details(material):
        return
    first, *others = shown_networks(material)
    whole = " Left is the first draw of the folds, and right the mean of all draws."
    whole *= _has_exemplars(material)
    caption = f"{first}: held-out objects, with and without the most influential ones.{whole}"
    draw = partial(controls.object_dots, _of_objects(material, first), bool(whole))
    yield Plot("whole-objects", caption, draw, first, "whole", ("influence", "object_scores"))
    if others:
        tables = ("family_differences", "dimension_differences")
        rows = {o: [_against(material, table, first, o) for table in tables] for o in others}
        caption = f"{first} minus other networks. Intervals hold for all pairs and rows of a table."
        draw = partial(controls.difference_dots, rows, first)
        yield Plot("dimension-differences", caption, draw, None, "dimensions", tables[::-1])
    if depths := _depths(material):
        draw = partial(controls.depth_lines, depths, "Mean R² for held-out objects")
        yield Plot("depth", "A read-out for each block.", draw, None, "dimensions", ("scores",))


def _object_finding(material: Material, network: str) -> Iterator[str]:
    rows = _of_objects(material, network)
    if _has_exemplars(material):
        yield (
            f"From all of a held-out object's images together, {network} reaches a mean R² of "
            f"{rows['object_r2'].mean():.2f}, against {rows['image_r2'].mean():.2f} from one."
        )
    if len(rows := where(rows, verdict=PREDICTED)):
        count, fragile = rows["objects"][0].count("; ") + 1, rows[rows["share"] > _FRAGILE]
        few = f"{count} most influential objects" if count > 1 else "most influential object"
        yield (
            f"Without their {few}, the dimensions that {network} predicts lose a median of "
            f"{rows['share'].median():.0%} of their R², and "
            + (f"over half is lost on {listing(fragile['dimension'])}." if len(fragile) else "")
            + "none loses over half." * fragile.empty
        )


def _difference_finding(material: Material, network: str, other: str) -> Iterator[str]:
    for key, plural in (("dimension", "dimensions"), ("family", "families of dimensions")):
        if len(rows := _against(material, f"{key}_differences", network, other)):
            parts = [
                f"{verdict} than {other} on {listing(names, 15)}"
                for verdict in ("better", "worse")
                if len(names := where(rows, verdict=verdict)[key])
            ]
            start = f"Of the {len(rows)} {plural}," if len(rows) > 1 else f"By {key},"
            if parts:
                yield f"{start} {network} is {', and '.join(parts)}."
            else:
                yield f"{start} none tells {network} from {other}."


def findings(material: Material) -> Iterator[str]:
    if not _has_details(material):
        return
    first, *others = shown_networks(material)
    paragraphs = [_object_finding(material, first), depth_finding(_depths(material), "mean R²")]
    paragraphs += [_difference_finding(material, first, other) for other in others[:1]]
    yield from filter(None, map(" ".join, paragraphs))


def methods(material: Material) -> Iterator[str]:
    if len(material.tables["ranking"]) > 1:
        families = " Families of dimensions were corrected apart." * ("families" in material.tables)
        yield f"For single dimensions, that correction covered all pairs and dimensions.{families}"
    if _has_exemplars(material):
        yield "An object's own score is that of the mean prediction over its images."
    yield (
        "To measure influence, the objects whose loss lowered R² most were taken out of the score "
        "one after another, with no new fit."
    )
    if _depths(material):
        yield "Scores by depth come from a ridge read-out of its own for each block's output."


def section(material: Material) -> Iterator[Block]:
    if not _has_details(material):
        return
    tables, first = material.tables, shown_networks(material)[0]
    yield Heading("Whole objects, single dimensions and depth")
    yield Folded("Whole and influential objects", [Figures("whole"), _of_objects(material, first)])
    families = [tables[name] for name in ("families", "family_differences") if name in tables]
    yield Folded("Dimensions and depth", [Figures("dimensions"), *families])
