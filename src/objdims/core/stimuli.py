"""Images, and the objects that they show."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from objdims.core.arrays import Ints
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import name_key, natural_order


@dataclass(frozen=True)
class Stimuli:
    """Images in one fixed order, by object and then exemplar, whatever order they came in."""

    images: tuple[str, ...]
    image_objects: tuple[str, ...]
    twins: tuple[tuple[str, str], ...] = ()  # Pairs of images that may be copies.

    def __post_init__(self) -> None:
        if not self.images or len(self.images) != len(self.image_objects):
            raise ObjdimsError("A study needs at least one image, and an object for each image.")
        if repeated := [name for name, count in Counter(self.images).items() if count > 1]:
            raise ObjdimsError(f"These images are listed more than once: {listing(repeated)}.")

    @classmethod
    def arrange(
        cls, images: Sequence[str], objects: Sequence[str], exemplars: Sequence[str] | None = None
    ) -> "Stimuli":
        """Sort the images. Exemplars follow their labels if there are any, or else file names."""
        spelling = {name_key(name): name for name in sorted(set(objects), reverse=True)}
        rows = sorted(
            zip((spelling[name_key(o)] for o in objects), exemplars or images, images, strict=True),
            key=lambda row: [natural_order(part) for part in row],
        )
        return cls(tuple(row[2] for row in rows), tuple(row[0] for row in rows))

    @cached_property
    def objects(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.image_objects))

    def index_in(self, objects: Sequence[str]) -> Ints:
        """(images,) The position of each image's object in a list of objects."""
        position = {name: index for index, name in enumerate(objects)}
        return np.array([position[name] for name in self.image_objects])

    @cached_property
    def object_index(self) -> Ints:
        return self.index_in(self.objects)

    @cached_property
    def exemplar_index(self) -> Ints:
        """(images,) Each image's rank among those of its object, from 0."""
        return np.arange(len(self.images)) - np.searchsorted(self.object_index, self.object_index)

    @cached_property
    def twin_rows(self) -> Ints:
        """(pairs, 2)"""
        row = {name: index for index, name in enumerate(self.images)}
        return np.array([[row[name] for name in pair] for pair in self.twins], int).reshape(-1, 2)

    def of_objects(self, objects: Iterable[str]) -> "Stimuli":
        kept = set(objects)
        pairs = zip(self.images, self.image_objects, strict=True)
        return self.without(image for image, name in pairs if name not in kept)

    def without(self, images: Iterable[str]) -> "Stimuli":
        dropped = set(images)
        pairs = zip(self.images, self.image_objects, strict=True)
        rows = [row for row in pairs if row[0] not in dropped]
        twins = tuple(pair for pair in self.twins if dropped.isdisjoint(pair))
        return Stimuli(tuple(row[0] for row in rows), tuple(row[1] for row in rows), twins)
