"""A fitted map from a network's layers to the responses of every target."""

from dataclasses import dataclass

from objdims.core.arrays import Floats, Ints
from objdims.core.features import Band
from objdims.core.recordings import Texts

NO_WINDOW = -1


@dataclass(frozen=True)
class Field:
    """The targets that chose one layer and one window."""

    layer: int
    window: int
    n_images: int
    columns: Ints  # (targets,) among all
    unit_mean: Floats  # (units,)
    unit_gain: Floats  # (units,)
    basis: Floats  # (units, components), or empty where the weights alone take less room
    weights: Floats  # (components or units, targets)
    intercept: Floats  # (targets,)


@dataclass(frozen=True)
class Encoder:
    network: str
    layers: tuple[tuple[Band, ...], ...]  # Each has a band for each network that it reads.
    regions: Texts  # (targets,)
    targets: Texts  # (targets,) A target with time bins stands once for each.
    times: Floats  # (targets,) NaN if it has none.
    fields: tuple[Field, ...]
