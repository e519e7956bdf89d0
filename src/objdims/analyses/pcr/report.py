"""The paper's read-out, in figures and words."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations
from typing import Any

import pandas as pd

from objdims.analyses.material import Block, Figures, Folded, Material, Plot
from objdims.analyses.pcr import curves, maps
from objdims.analyses.ridge.report import headline_rows, ranked
from objdims.analyses.shared.overview import at_own_k, over_dimensions
from objdims.core.errors import in_words
from objdims.core.kinds import IMAGE
from objdims.core.table import where
from objdims.figures import fits, objects
from objdims.figures.style import short


def _split(material: Material) -> str:
    """The paper's, if the study has exemplars."""
    return "exemplar" if "exemplar" in material.provenance["design"]["n_folds"] else "object"


def _means(material: Material, split: str) -> pd.DataFrame:
    rows = where(material.tables["scores"], readout="pcr", split=split, test_set=material.main)
    return over_dimensions(at_own_k(rows[material.are_last(rows)], material.settings["k"]))


def headline(material: Material) -> Iterator[tuple[str, pd.DataFrame]]:
    yield f"pcr_{_split(material)}_r2", _means(material, _split(material))


def _on_grid(material: Material, rows: pd.DataFrame) -> pd.DataFrame:
    """Curves run over `k_grid`, so that trying another k does not draw them all again."""
    kept = rows[rows["k"].isin(material.settings["k_grid"])]
    kept = kept if kept["k"].nunique() > 2 else rows
    return kept.drop(columns="p_fwe", errors="ignore").reset_index(drop=True)


def _of_network(material: Material, network: str) -> Iterator[Plot]:
    tables, main, split = material.tables, material.main, _split(material)
    *others, layer = material.layers(network)
    own = {
        name: where(tables[name], network=network, layer=layer)
        for name in ("scores", "nested", "components", "overlap", "component_objects")
    }
    pcr, k = where(own["scores"], readout="pcr"), int(own["overlap"]["k"].max())
    name = short(network, 40) + f" ({short(layer)})" * bool(others)

    def plot(kind: str, table: str, caption: str, draw: Any, *given: Any) -> Plot:
        group = "components" if kind.startswith(("nested", "component")) else "fits"
        file, sources = f"{kind}-{material.stem(network)}", tuple(table.split())
        return Plot(file, f"{network}: {caption}", partial(draw, *given), network, group, sources)

    held_out = f"for held-out {split}s. Error bars show the SE."
    tests = dict(list(where(pcr, split=split, k=k).groupby("test_set", sort=False)))
    sets = material.provenance["study"]["test_sets"].items()
    new = {own for own, given in sets if given["ratings"] or given["trials"]}
    for kind, is_new, caption in (
        ("fits", False, f"R² from {k} components, {held_out}"),
        ("new-objects", True, f"R² from {k} components, for the other objects of a test set."),
    ):
        if titled := {f"{name}, {t}, k = {k}": tests[t] for t in tests if (t in new) == is_new}:
            yield plot(kind, "scores", caption, fits.fit_bars, titled)
    by_k = _on_grid(material, where(pcr, split=split, test_set=main))
    yield plot("curves", "scores", f"R² against k, {held_out}", curves.k_curves, by_k, name)
    if split == "exemplar":
        both = {
            f"{name}: {k} components": where(pcr, test_set=main, k=k),
            f"{short(network, 40)}: ridge": headline_rows(material, network),
        }
        caption = (
            "held-out exemplars against held-out objects. The first show objects that were "
            "trained on, so even shuffled ratings are partly recalled."
        )
        yield plot("splits", "scores", caption, fits.split_comparison, both)
    if len(nested := where(own["nested"], test_set=main)):
        caption = "the same fit, when parts of the training images vote on the components to keep."
        nested = _on_grid(material, nested)
        yield plot("nested", "nested scores", caption, curves.k_curves, by_k, name, nested)
    caption, kept = "how consistently components are selected.", (own["components"], own["overlap"])
    yield plot("components", "components overlap", caption, maps.selection_maps, *kept, name)
    if len(rows := own["component_objects"]):  # Not if the features do not vary.
        table = rows.pivot(index="object", columns="component", values="score").add_prefix("PC")
        caption = "the objects at either end of the first components."
        given = table, material.pictures.get(main, {})
        yield plot("component-objects", "component_objects", caption, objects.extremes, *given)


def figures(material: Material) -> Iterator[Plot]:
    unique, (best, *others) = material.tables["unique"], ranked(material, IMAGE)
    for network in (best, *others):
        yield from _of_network(material, network)
    for other, split in (
        where(unique, network=best)[["other", "split"]].drop_duplicates().to_numpy()
    ):
        rows = where(unique, split=split)
        sides = [where(rows, network=a, other=b) for a, b in permutations((best, other))]
        caption = f"The R² that is unique to {best}, and to {other}, for held-out {split}s."
        draw = partial(curves.unique_curves, *(_on_grid(material, own) for own in sides))
        yield Plot(
            f"unique-{split}-{material.stem(other)}", caption, draw, other, "fits", ("unique",)
        )


def methods(material: Material) -> Iterator[str]:
    design = material.provenance["design"]
    permuted = " and with the same permutations" * bool(material.settings["n_permutations"])
    yield (
        f"In the same folds{permuted}, the read-out of Walbrin et al. (2024) "
        f"kept up to {design['n_components']} principal components, eliminated them recursively "
        f"down to k = {in_words([str(k) for k in design['ks']])}, and fitted least squares. "
        f"Unless stated otherwise, its results are for k = {material.settings['k']}."
    )


def section(material: Material) -> Iterator[Block]:
    yield (
        f"This read-out keeps at most k = {material.settings['k']} components for each dimension, "
        "where the ranking's uses all units. Its p is corrected over dimensions and k, and not "
        "over networks. So its scores, and its counts of dimensions, differ from the ranking's."
    )
    if _split(material) == "exemplar":
        yield (
            "Where exemplars are held out, their objects were trained on, and a network that "
            "recognises objects can recall any number attached to them. So chance can be high."
        )
    splits = dict.fromkeys((_split(material), "object"))
    rows = {f"{own}s": _means(material, own) for own in splits}
    table = pd.concat({name: own.loc[ranked(material, IMAGE)] for name, own in rows.items()})
    yield table.rename_axis(["held_out", "network"]).rename(columns={"value": "r2"}).reset_index()
    yield Folded("Each dimension, and other values of k", [Figures("fits")])
    yield Folded("Which components are selected", [Figures("components")])
