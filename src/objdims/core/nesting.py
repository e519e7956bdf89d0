"""The nesting of a study's data: images in objects, trials in runs, and targets in subjects."""

from dataclasses import dataclass

import numpy as np

from objdims.core.arrays import Floats, Ints

# With fewer objects than this, each image of a recording or an RDM is a unit of its own.
MIN_OBJECT_COUNT = 10


@dataclass(frozen=True)
class Nesting:
    """Describe which conditions and subjects are exchangeable under the null hypothesis.

    `stats.resampling` derives every fold, permutation, bootstrap sample and sign flip from it.
    A condition is a row of ratings, a row of an RDM, or a mean response.

    Attributes:
        objects: (conditions,) The object of each condition, numbered from 0 with no gap. An
            object's conditions are held out, permuted and resampled together.
        blocks: (conditions,) The exchangeability block of each condition, or None for one block.
            Permutations keep each condition in its block.
        subjects: The names of the subjects, in the order of the data's subject axis.
        noise_covariance: (conditions, conditions) The covariance of the measurement noise
            between conditions, up to a factor, or None if the design does not show it.
    """

    objects: Ints
    blocks: Ints | None = None
    subjects: tuple[str, ...] = ()
    noise_covariance: Floats | None = None

    @classmethod
    def from_independent(cls, condition_count: int, subjects: tuple[str, ...] = ()) -> "Nesting":
        """Create the nesting of conditions that share neither objects nor runs."""
        return cls(np.arange(condition_count), subjects=subjects)

    @property
    def condition_count(self) -> int:
        return len(self.objects)

    @property
    def object_count(self) -> int:
        return int(self.objects.max()) + 1

    @property
    def has_exemplars(self) -> bool:
        """Whether any object has several conditions."""
        return self.object_count < self.condition_count
