"""What a target can be predicted from: a layer as a whole, or also through one window."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objdims.core.arrays import Floats, Ints
from objdims.core.encoder import NO_WINDOW
from objdims.core.features import Band, Features
from objdims.core.stimuli import Stimuli
from objdims.core.windows import WINDOWS
from objdims.stats.objects import object_means


@dataclass(frozen=True)
class Views:
    """One layer of each member, on some conditions. An object is the mean of its images."""

    members: Sequence[Features]
    rows: list[Ints]  # For each member, those of the images.
    conditions: Ints  # (images,)

    @classmethod
    def of(cls, members: Sequence[Features], images: Sequence[str], conditions: Ints) -> "Views":
        return cls(members, [own.rows(images) for own in members], conditions)

    @property
    def windows(self) -> range:
        has_places = any(own.windows is not None for own in self.members)
        return range(NO_WINDOW, len(WINDOWS) * has_places)

    def through(self, window: int) -> tuple[Floats, list[int]]:
        """(conditions, units), and each member's share of the units."""
        bands = []
        for own, rows in zip(self.members, self.rows, strict=True):
            seen = [] if window == NO_WINDOW or own.windows is None else [own.windows[rows, window]]
            bands.append(np.hstack([own.values[rows], *seen]))
        values, widths = np.hstack(bands), [band.shape[1] for band in bands]
        is_in_order = np.array_equal(self.conditions, np.arange(len(values)))
        return values if is_in_order else object_means(values, self.conditions), widths


def images_of(conditions: Sequence[str], stimuli: Stimuli) -> tuple[Sequence[str], Ints]:
    """The images that stand for the conditions, and the condition of each."""
    if set(conditions) <= set(stimuli.images):
        return conditions, np.arange(len(conditions))
    shown = stimuli.of_objects(conditions)
    return shown.images, shown.index_in(conditions)


def bands_of(network: str, layer: Features) -> tuple[Band, ...]:
    return layer.bands or (Band(network, layer.layer, layer.recipe, layer.values.shape[1]),)
