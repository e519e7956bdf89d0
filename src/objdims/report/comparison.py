"""Several finished studies as tables, figures and one page."""

import json
from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd

from objdims.analyses import all_scores
from objdims.analyses.data.tables import OVERVIEW
from objdims.analyses.material import Plot
from objdims.analyses.shared.overview import at_own_k
from objdims.core.names import slug
from objdims.core.table import where
from objdims.figures.comparison import side_by_side
from objdims.figures.files import Rendered
from objdims.io.results import Results, overview_of
from objdims.report.parts import Links, Part, explained, figure_part, fill, table_part
from objdims.report.terms import Glossary

Studies = Mapping[str, Results]
_FITS = ["readout", "split", "network", "layer", "dimension"]
_MOST_ROWS = 400
_IMPLIED = (" / all_square", " / has_windows", " / device")  # Of a recipe, but nobody's choice.


def _settings(results: Results) -> dict[str, str]:
    provenance = results.provenance
    layers = {
        n: {f["layer"]: f["recipe"] for f in own} for n, own in provenance["networks"].items()
    }
    about = provenance["settings"] | provenance["study"] | {"objdims": provenance["objdims"]}
    about |= {"sha256": provenance["inputs"]["hashes"], "definitions": {}, "features of": layers}
    (flat,) = pd.json_normalize(about, sep=" / ").to_dict("records")
    return {
        str(name): own if isinstance(own, str) else json.dumps(own, ensure_ascii=False)
        for name, own in flat.items()
        if own not in (None, []) and not str(name).endswith(_IMPLIED)
    }


def _differences(studies: Studies) -> pd.DataFrame:
    table = pd.DataFrame({name: _settings(own) for name, own in studies.items()})
    # How a network's features were made can differ only between studies that have it.
    is_recipe, given = table.index.str.startswith("features of"), table.nunique(axis=1)
    table = table[(given > 1) | (table.isna().any(axis=1) & ~is_recipe)].fillna("")
    return table.melt(var_name="study", ignore_index=False).reset_index(names="setting")


def _by_dimension(results: Results) -> pd.DataFrame:
    """The rows of scores.csv for the study's own images and k."""
    if "scores" not in results.tables:
        return pd.DataFrame(columns=[*_FITS, "k", "r2"])
    provenance = results.provenance
    rows = where(results["scores"], test_set=provenance["study"]["set_name"])
    return at_own_k(rows, provenance["settings"]["k"] or 0).drop(columns="test_set")


def tables_of(studies: Studies) -> dict[str, pd.DataFrame]:
    def stacked(pieces: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(pieces, keys=list(studies), names=["study"]).reset_index("study")

    overviews = [overview_of(own).reindex(columns=OVERVIEW.columns) for own in studies.values()]
    return {
        "comparison": stacked(overviews).reset_index(drop=True),
        "by_dimension": stacked(list(map(_by_dimension, studies.values()))).reset_index(drop=True),
        "settings": _differences(studies),
    }


def plots_of(studies: Studies, tables: Mapping[str, pd.DataFrame]) -> Iterator[Plot]:
    titles = {name: own.title for name, own in all_scores().items()}
    for key, rows in tables["comparison"].groupby("score", sort=False):
        title = titles.get(name := str(key), name)
        numbers = rows.astype(dict.fromkeys(["low", "high", "chance"], float))
        draw = partial(
            side_by_side, numbers.sort_values("value", ascending=False), list(studies), title
        )
        yield Plot(slug(name), title, draw, group=name)


def _wide(rows: pd.DataFrame, keys: list[str], value: str) -> Part:
    """A column for each study."""
    table = rows.pivot(index=keys, columns="study", values=value)
    table = table.reindex(rows.set_index(keys).index.unique()[:_MOST_ROWS])[rows["study"].unique()]
    titles = [*keys, *table.columns]
    return table_part(table.set_axis(range(table.shape[1]), axis=1).reset_index(), titles)


def _about_settings(settings: pd.DataFrame) -> Iterator[Part]:
    if settings.empty:
        yield "finding", "These studies have the same settings and the same data."
        return
    names = settings["setting"].unique()
    is_hash = settings["value"].str.fullmatch("[0-9a-f]{64}")
    shown = settings.assign(value=settings["value"].mask(is_hash, settings["value"].str[:12]))
    if any(name.startswith("sha256") for name in names):
        yield "finding", "These studies read different files, which their fingerprints show."
    yield "folded", "Settings that differ", [_wide(shown, ["setting"], "value")], len(names) <= 12


def _dimensions(rows: pd.DataFrame) -> Iterator[Part]:
    for (readout, split), own in rows.groupby(["readout", "split"], sort=False):
        title = f"{'Ridge' if readout == 'ridge' else 'From k components'}, for held-out {split}s"
        yield "folded", title, [_wide(own, _FITS[2:], "r2")], False


def render_comparison(
    studies: Studies, tables: Mapping[str, pd.DataFrame], figures: list[tuple[Plot, Rendered]]
) -> str:
    links, glossary = Links("figures"), Glossary.of()
    sections = [("What differs", list(_about_settings(tables["settings"])), "settings")]
    for plot, made in figures:
        rows = where(tables["comparison"], score=plot.group).drop(columns="score")
        rows = rows.sort_values("network", kind="stable")[
            ["network", *rows.columns.drop("network")]
        ]
        parts = [figure_part(plot, made, ["comparison"], links), table_part(rows)]
        sections.append((plot.caption, parts, "comparison"))
    if folds := list(_dimensions(tables["by_dimension"])):
        said = f"R² in the first draw of the folds, for up to {_MOST_ROWS} rows each."
        sections.append(("Each dimension", [("text", said), *folds], "by_dimension"))
    return fill(
        "comparison",
        studies=list(studies),
        synthetic=[name for name, own in studies.items() if own.provenance["study"]["synthetic"]],
        sections=[(title, list(explained(own, glossary)), file) for title, own, file in sections],
    )
