"""Where the permutation kernels run. They are written once, against the array API."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import array_api_compat.numpy
import numpy as np
from array_api_compat import to_device
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from objdims.core.arrays import Floats, Ints
from objdims.core.progress import progress

Array = Any  # Of whichever library the backend names.
_SMALL_PROBLEM = 10_000_000  # Feature values.
_VALUES_PER_BLOCK = 200_000  # About a core's cache.


@dataclass(frozen=True)
class Backend:
    xp: Any = array_api_compat.numpy
    device: Any = "cpu"
    block_rows: int = 1024  # Permuted dimensions in one block: about a core's cache.
    dtype: type = np.float64
    turn: Callable[[], AbstractContextManager[None]] = nullcontext  # Held while a kernel runs.

    def send(self, values: NDArray[Any]) -> Array:
        dtype = self.dtype if values.dtype.kind == "f" else None
        return self.xp.asarray(np.ascontiguousarray(values, dtype), device=self.device)

    @staticmethod
    def fetch(values: Array) -> Floats:
        return np.asarray(to_device(values, "cpu"))

    def permuted(
        self, ratings: Floats, orders: Ints, fixed: Floats | None = None
    ) -> Iterator[tuple[slice, Array]]:
        """Blocks of permutations, each as (dimensions x permutations, objects).

        A `fixed` part of the ratings stays with its objects, and only the rest moves.
        """
        by_dimension = self.send((ratings if fixed is None else ratings - fixed).T)
        staying = None if fixed is None else self.send(fixed.T[:, None])
        size = max(1, self.block_rows // ratings.shape[1])
        for start in range(0, len(orders), size):
            block = slice(start, start + size)
            taken = self.xp.take(by_dimension, self.send(orders[block].ravel()), axis=1)
            if staying is not None:
                taken = self.xp.reshape(taken, (ratings.shape[1], -1, len(ratings))) + staying
            yield block, self.xp.reshape(taken, (-1, len(ratings)))

    def by_permutation(self, values: Array, n_dimensions: int) -> Floats:
        """One value for each row of a block, as (permutations, dimensions)."""
        return self.fetch(values).reshape(n_dimensions, -1).T


NUMPY = Backend()
NUMPY_FLOAT32 = Backend(dtype=np.float32)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def map_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], label: str = "", together: bool = True
) -> list[Result]:
    """Side by side with a core each, or else in turn with all cores. A label shows progress."""
    n_cores = min((library["num_threads"] for library in _blas().info()), default=1)
    if not together or n_cores == 1 or len(items) == 1:
        return [work(item) for item in progress(label, items)]
    with _blas().limit(limits=1), ThreadPoolExecutor(min(n_cores, 10)) as pool:
        return list(progress(label, pool.map(work, items), len(items)))


def is_small(n_values: int) -> bool:
    """Whether memory allows several folds of so many values at once."""
    return n_values <= _SMALL_PROBLEM


def map_folds[Item, Result](
    work: Callable[[Item], Result], folds: Sequence[Item], n_values: int, label: str = ""
) -> list[Result]:
    return map_threads(work, folds, label, together=is_small(n_values))


def map_rows(
    work: Callable[[Array], Floats], rows: Array, values_per_row: int, label: str = ""
) -> Floats:
    """Work through rows in blocks, side by side, and stack the results."""
    size = max(1, _VALUES_PER_BLOCK // values_per_row)
    blocks = [rows[start : start + size] for start in range(0, len(rows), size)]
    return np.concatenate(map_folds(work, blocks, values_per_row // 2, label))
