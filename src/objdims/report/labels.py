"""Results under the names that readers should see."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from objdims.analyses.material import Material
from objdims.core.kinds import COMBINATION, COVARIATES
from objdims.core.names import listing_with_nearest, name_key, spoken

_NAMED = ("network", "other", "controlling", "dimension", "other_dimension", "region", "family")


def _cells(material: Material, columns: Collection[str]) -> list[str]:
    found = (
        own[name].unique() for own in material.tables.values() for name in own if name in columns
    )
    return list(dict.fromkeys(cell for cells in found for cell in cells))


def names_in(material: Material) -> list[str]:
    """All but the objects."""
    provenance = material.provenance
    listed = [*provenance["networks"], *provenance["inputs"]["regions"], *_cells(material, _NAMED)]
    return list(dict.fromkeys(listed))


def objects_in(material: Material) -> list[str]:
    shown = [name for own in material.pictures.values() for name in own]
    return list(dict.fromkeys([*_cells(material, ["object"]), *shown]))


def strangers(material: Material, given: Iterable[str]) -> str:
    """Those that the study has no name like, as words for a message."""
    names = names_in(material)
    keys = set(map(name_key, names))
    return listing_with_nearest([own for own in given if name_key(own) not in keys], names)


def _for_names(given: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    loose = {name_key(name): text for name, text in given.items()}
    texts = {name: given.get(name) or loose.get(name_key(name), "") for name in names}
    return {name: " ".join(text.split()) for name, text in texts.items() if text.strip()}


def _distinct(labels: Mapping[str, str], taken: Iterable[str] = ()) -> dict[str, str]:
    """Things that would share a label also show their own names."""
    counts = Counter([*labels.values(), *taken])
    return {n: own if counts[own] == 1 or own == n else f"{own} ({n})" for n, own in labels.items()}


def _labels_of_names(material: Material) -> dict[str, str]:
    names = names_in(material)
    given = _for_names(material.provenance["study"].get("labels", {}), names)
    labels = {name: given.get(name, name) for name in names}
    for name in names:
        if name not in given and material.kind(name) == COMBINATION:
            labels[name] = "+".join(given.get(own, own) for own in name.split("+"))
    return _distinct(labels, [COVARIATES])


def _renamed(
    table: pd.DataFrame, names: Mapping[str, str], objects: Mapping[str, str]
) -> pd.DataFrame:
    changed = {column: table[column].map(names) for column in table if column in _NAMED}
    if "object" in table:
        changed["object"] = table["object"].map(objects)
    if "objects" in table and "share" in table:
        changed["objects"] = table["objects"].map(
            lambda cell: "; ".join(objects.get(own, own) for own in cell.split("; "))
        )
    return (
        table.assign(**{str(name): own for name, own in changed.items()}) if len(table) else table
    )


def relabelled(material: Material, object_labels: Mapping[str, str] | None = None) -> Material:
    """`object_labels` go before those that the study had."""
    used = material.tables.get("objects_used", pd.DataFrame(columns=["object", "label"]))
    given = {name: own for name, own in used[["object", "label"]].to_numpy() if own}
    given |= object_labels or {}
    objects = _distinct({own: given.get(own) or spoken(own) or own for own in objects_in(material)})
    names, provenance = _labels_of_names(material), dict(material.provenance)

    def rekeyed(by_name: Mapping[str, Any]) -> dict[str, Any]:
        return {names.get(name, name): own for name, own in by_name.items()}

    study, inputs = provenance["study"], provenance["inputs"]
    descriptions = rekeyed(_for_names(study.get("descriptions", {}), names))
    provenance |= {key: rekeyed(provenance[key]) for key in ("networks", "kinds")}
    provenance["inputs"] = inputs | {"regions": rekeyed(inputs["regions"])}
    provenance["study"] = study | {"definitions": rekeyed(study["definitions"])}
    provenance["study"]["descriptions"] = descriptions
    return replace(
        material,
        provenance=provenance,
        tables={name: _renamed(own, names, objects) for name, own in material.tables.items()},
        pictures={
            s: {objects[n]: p for n, p in own.items()} for s, own in material.pictures.items()
        },
        own_names={label: name for name, label in names.items()},
    )
