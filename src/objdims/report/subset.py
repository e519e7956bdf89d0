"""Results for some of a study's networks, and figures for some of its dimensions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from objdims.analyses import tables_of
from objdims.analyses.material import MOST_DRAWN, Material, Plot
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import listing_with_nearest


def of_first_dimensions(plot: Plot, material: Material) -> Plot:
    """A figure with a row or a curve for each of very many dimensions would help nobody."""
    names, were_cut = material.tables.get("dimensions", {}).get("dimension", ()), []
    if len(names) <= MOST_DRAWN:
        return plot

    def cut(given: Any) -> Any:
        if isinstance(given, dict):
            return {key: cut(own) for key, own in given.items()}
        if isinstance(given, list):
            return list(map(cut, given))
        if isinstance(given, pd.DataFrame) and "dimension" in (*given, given.index.name):
            own = pd.Index(given.get("dimension", given.index))
            if own.nunique() > MOST_DRAWN:
                were_cut.append(own)
                return given[own.isin(own.unique()[:MOST_DRAWN])]
        return given

    draw = partial(plot.draw.func, *map(cut, plot.draw.args), **plot.draw.keywords)
    said = f" These are the first {MOST_DRAWN} dimensions." * bool(were_cut)
    return replace(plot, draw=draw, caption=plot.caption + said)


def of_networks(material: Material, wanted: Sequence[str]) -> Material:
    """Nothing is computed again, so every test still allows for all networks that were tried."""
    provenance, every = dict(material.provenance), material.provenance["networks"]
    labels = {material.own_name(label): label for label in every}
    if unknown := [name for name in wanted if name not in labels]:
        nearest = listing_with_nearest(unknown, labels)
        raise ObjdimsError(f"--network: there is no {nearest}, only {listing(labels)}.")
    if not (hidden := [label for name, label in labels.items() if name not in wanted]):
        return material

    def kept(table: pd.DataFrame) -> pd.DataFrame:
        named = table.filter(["network", "other"])
        return table[~named.isin(hidden).any(axis=1)].reset_index(drop=True)

    def is_emptied(analysis: str) -> bool:
        name = tables_of(analysis)[0].name
        return name in tables and tables[name].empty and not material.tables[name].empty

    tables = {name: kept(own) for name, own in material.tables.items()}
    provenance["analyses"] = [name for name in provenance["analyses"] if not is_emptied(name)]
    provenance |= {
        "networks": {n: own for n, own in every.items() if n not in hidden},
        "hidden": hidden,
    }
    return replace(material, provenance=provenance, tables=tables, whole=material)
