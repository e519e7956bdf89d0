"""Scores of the networks that were read at every block."""

from collections.abc import Iterator, Mapping

import pandas as pd

from objdims.analyses.material import Material
from objdims.config.networks import BLOCKS
from objdims.core.table import where


def by_depth(material: Material, rows: pd.DataFrame, value: str) -> dict[str, pd.Series]:
    """By network, and then by layer in the order of the pass."""
    definitions = material.provenance["study"]["definitions"]
    deep = [name for name, own in definitions.items() if BLOCKS in own["layers"]]
    return {
        name: where(rows, network=name).groupby("layer")[value].mean()[material.layers(name)]
        for name in material.provenance["networks"]
        if name in deep
    }


def depth_finding(depths: Mapping[str, pd.Series], quantity: str) -> Iterator[str]:
    for name, own in depths.items():
        yield (
            f"Through the {len(own)} layers of {name}, {quantity} goes from {own.iloc[0]:.2f} to "
            f"{own.iloc[-1]:.2f}, and is highest at {own.idxmax()} ({own.max():.2f}, picked after "
            "the fact)."
        )
