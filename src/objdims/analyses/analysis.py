"""What an analysis declares, what it is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from objdims.analyses.material import Block, Material, Plot
from objdims.analyses.shared.transfer import Representation
from objdims.analyses.work import Work
from objdims.config.networks import Network
from objdims.config.settings import Settings
from objdims.config.study import Study
from objdims.core.arrays import Extras
from objdims.core.encoder import Encoder
from objdims.core.features import Layer
from objdims.core.inputs import Inputs
from objdims.core.kinds import IMAGE
from objdims.core.readout import Readout
from objdims.core.recordings import Volume


@dataclass(frozen=True)
class Given:
    """The inputs and settings that an analysis declared. Reading any other is an error."""

    inputs: Inputs
    settings: Settings
    work: Work


@dataclass(frozen=True)
class Source:
    """One network, folder of ready-made features, or combination of those."""

    name: str
    layers: list[Layer]  # In order of depth; the last is the headline.
    definition: Network | None = None
    trained: tuple[Representation, ...] = ()  # Only for an analysis that reads `training`.


@dataclass(frozen=True)
class Output:
    tables: Mapping[str, pd.DataFrame]
    provenance: Mapping[str, Any] = field(default_factory=dict)
    readouts: tuple[Readout, ...] = ()
    encoders: tuple[Encoder, ...] = ()
    maps: Mapping[str, Volume] = field(default_factory=dict)  # By the name of their file.
    extras: Extras = field(default_factory=dict)


def stack_networks(given: Given, sources: list[Source], results: list[Any]) -> Output:
    """For networks that each gave their rows of every table, and need no comparison."""
    names = [name for name, rows in results[0].items() if isinstance(rows, pd.DataFrame)]
    return Output({n: pd.concat([own[n] for own in results], ignore_index=True) for n in names})


def in_turn(*parts: Callable[[Material], Iterable[Any]]) -> Callable[[Material], list[Any]]:
    return lambda material: [item for part in parts for item in part(material)]


def _nothing(*_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Analysis:
    title: str
    applies: Callable[[Study], object]
    inputs: tuple[str, ...]  # Fields of `Inputs`, besides `main`.
    settings: tuple[str, ...] = ()
    kinds: tuple[str, ...] = (IMAGE,)  # Of the sources that it is given.
    has_material: Callable[[Inputs], object] = bool  # If that shows only once the files are read.
    check: Callable[[Inputs, Settings], object] = _nothing  # Raises before any network loads.
    per_network: Callable[[Given, Source], Any] | None = None
    across: Callable[[Given, list[Source], list[Any]], Output] = stack_networks
    question: str = ""  # That its findings answer.
    # Named scores by network: each a series, or a table with columns of overview.csv.
    headline: Callable[[Material], Iterable[tuple[str, pd.Series | pd.DataFrame]]] = _nothing
    figures: Callable[[Material], Iterable[Plot]] = _nothing
    findings: Callable[[Material], Iterable[str]] = _nothing
    methods: Callable[[Material], Iterable[str]] = _nothing
    section: Callable[[Material], Iterable[Block]] | None = None  # Else all tables and figures.
