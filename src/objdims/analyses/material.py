"""A study's results as its figures and sentences see them, and the parts of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from objdims.core.arrays import Extras, Pixels
from objdims.core.kinds import IMAGE
from objdims.core.names import slug
from objdims.core.recordings import Volume
from objdims.core.table import where
from objdims.core.verdicts import FEWEST_PERMUTATIONS

MOST_SHOWN = 12  # Regions that get figures and sentences of their own. The tables have the rest.
MOST_DRAWN = 100  # Dimensions in one figure.


@dataclass(frozen=True)
class Material:
    provenance: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
    pictures: Mapping[str, Mapping[str, Pixels]] = field(default_factory=dict)  # By set and object.
    maps: Mapping[str, Volume] = field(default_factory=dict)
    extras: Extras = field(default_factory=dict)
    own_names: Mapping[str, str] = field(default_factory=dict)  # By the label that stands for each.
    whole: "Material | None" = None  # If this has only some of the study's networks.

    @property
    def main(self) -> str:
        return self.provenance["study"]["set_name"]

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.provenance["settings"]

    @property
    def descriptions(self) -> Mapping[str, str]:
        return self.provenance["study"].get("descriptions", {})

    def has_own_weights(self, network: str) -> bool:
        """Whether they came from the user's file, so that their training is unknown."""
        return bool(self.provenance["study"]["definitions"].get(network, {}).get("checkpoint"))

    def own_name(self, label: str) -> str:
        """Files, maps and extras go by it."""
        return self.own_names.get(label, label)

    def stem(self, label: object) -> str:
        return slug(self.own_name(str(label)))

    def described(self, name: str) -> str:
        meaning = self.descriptions.get(name)
        return f"{name}: {meaning}" if meaning else name

    def ratings(self, image_set: str) -> pd.DataFrame:
        """(objects, dimensions)"""
        rows = where(self.tables["ratings_used"], test_set=image_set)
        table = rows.pivot(index="object", columns="dimension", values="rating")
        return table.loc[rows["object"].unique(), rows["dimension"].unique()]

    def layers(self, network: str) -> list[str]:
        """The last stands for the network: it was fixed in advance, not picked by its score."""
        return [layer["layer"] for layer in self.provenance["networks"][network]]

    def labels(self, rows: pd.DataFrame) -> list[str]:
        """Each row's network, with its layer if it has several."""
        pairs = rows[["network", "layer"]].to_numpy()
        return [name + f" ({layer})" * (len(self.layers(name)) > 1) for name, layer in pairs]

    def are_last(self, rows: pd.DataFrame) -> pd.Series:
        return rows["layer"] == rows["network"].map(lambda name: self.layers(name)[-1])

    def kind(self, network: str) -> str:
        return self.provenance.get("kinds", {}).get(network, IMAGE)

    def over_subjects(self) -> str:
        """The end of a sentence."""
        counts = [own["n_subjects"] for own in self.provenance["inputs"]["regions"].values()]
        return ", and the values were averaged over any subjects" * (max(counts, default=2) > 1)

    def untested(self) -> list[str]:
        count = self.settings["n_permutations"]
        said = f"Scores were not tested against chance: {count} permutations cannot give p ≤ .05."
        return [said] * (count < FEWEST_PERMUTATIONS)

    def stopped_early(self, table: str) -> list[str]:
        """Results from before 0.8.0 ran all permutations, and have no column that counts them."""
        fewest = self.tables[table].reindex(columns=["n_permutations"])["n_permutations"].min()
        if not fewest < self.settings["n_permutations"]:
            return []
        return [
            f"Tests of ridge stopped after {fewest:,.0f} permutations where every corrected p that "
            "they gave lay clearly to one side of .05 (binomial test at 0.5%). The tables give the "
            "number for each row."
        ]


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: partial[Any]  # It gives a figure, drawn again only if its arguments or its code change.
    network: str | None = None
    group: str = ""  # By which a section asks for it.
    tables: tuple[str, ...] = ()  # That hold its numbers, if not its analysis' first.


@dataclass(frozen=True)
class Figures:
    group: str = ""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: Sequence["Block"]
    is_open: bool = False


@dataclass(frozen=True)
class Gallery:
    captions: Mapping[str, str]  # By object.


type Block = str | pd.DataFrame | Figures | Heading | Folded | Gallery
