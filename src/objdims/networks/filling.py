"""Features for images that the cache lacks. Each image is decoded once for all networks."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from itertools import compress
from pathlib import Path

import numpy as np

from objdims.core.arrays import Floats, Pixels
from objdims.core.errors import ObjdimsError
from objdims.core.processes import count_usable_cpus
from objdims.core.progress import progress
from objdims.core.recipe import Recipe
from objdims.io.feature_cache import FeatureCache
from objdims.io.pixels import decode_image, resize_and_crop
from objdims.io.source import code_key

# Small batches stay in a core's cache; a GPU needs large ones.
BATCH_SIZE = {"cpu": 4, "cuda": 64, "mps": 16}
_MOST_DECODERS = 8


class CacheFiller(ABC):
    """A source of features, with a cache for each of its layers."""

    n_bytes = 0  # Of its weights.
    batch_size = BATCH_SIZE["cpu"]
    error: Exception | None = None

    def __init__(self, cache: Path, recipes: Sequence[Recipe]) -> None:
        code = code_key(type(self).__module__)
        self.caches = [FeatureCache.below(cache, recipe, code) for recipe in recipes]
        steps = recipes[0].preprocessing
        assert steps is not None  # Text and the user's own modules are not cached by image.
        self.steps = steps
        self.sizing = steps.resize, steps.crop, steps.interpolation, steps.fit, steps.rounding

    def prepare(self) -> None:  # noqa: B027
        """Work that is needed only if there are images to run."""

    @abstractmethod
    def compute(self, pixels: Pixels) -> list[Floats]:
        """(images, units) for each layer, from (images, height, width, 3)."""

    def running(self, n_batches: int) -> AbstractContextManager[int]:
        """Held while batches run. Gives how many may run at once."""
        return nullcontext(count_usable_cpus())

    def add(
        self, digests: Sequence[str], pixels: Sequence[Pixels], turn: AbstractContextManager[object]
    ) -> None:
        batch = np.stack(pixels)
        with turn:
            layers = self.compute(batch)
        for cache, values in zip(self.caches, layers, strict=True):
            if not np.isfinite(values).all():
                raise ObjdimsError(
                    f"Layer {cache.recipe.layer} of {cache.recipe.model} gave values that are not "
                    f"finite in {cache.recipe.precision}. Use precision float32, or check the "
                    "weights."
                )
            for digest, row in zip(digests, values, strict=True):
                cache.write(digest, row)


def fill_caches(fillers: Sequence[CacheFiller], images: Mapping[str, Path]) -> None:
    """Run the images, given by digest. A filler that fails keeps its error; the rest go on."""
    lacking = [{d for d in images if any(d not in own for own in one.caches)} for one in fillers]
    pending = [digest for digest in images if any(digest in lack for lack in lacking)]
    if not pending:
        return
    for filler in compress(fillers, lacking):
        try:
            filler.prepare()
        except Exception as error:  # Each network and driver has errors of its own.
            filler.error = error
    largest = max(fillers, key=lambda one: one.n_bytes)
    device = largest.caches[0].recipe.device
    # On a CPU each core decodes and runs its own batch, which beats all cores sharing one. On a GPU
    # all cores decode the next batch, so that the device starts early, and batches take turns.
    on_cpu = device == "cpu"
    turn = nullcontext() if on_cpu else threading.Lock()
    decoders = ThreadPoolExecutor(min(_MOST_DECODERS, count_usable_cpus()))
    sizings = {one.sizing: one.steps for one in fillers}

    def decode(digest: str) -> dict[object, Pixels]:
        image = decode_image(images[digest], digest)
        return {sizing: resize_and_crop(image, steps) for sizing, steps in sizings.items()}

    def run(batch: list[str]) -> int:
        decoded = map(decode, batch) if on_cpu else decoders.map(decode, batch)
        pixels = dict(zip(batch, decoded, strict=True))
        for filler, lack in zip(fillers, lacking, strict=True):
            if filler.error is None and (wanted := [d for d in batch if d in lack]):
                try:
                    filler.add(wanted, [pixels[d][filler.sizing] for d in wanted], turn)
                except (RuntimeError, ObjdimsError) as error:
                    filler.error = error
        return len(batch)

    size = max(one.batch_size for one in fillers)
    batches = [pending[start : start + size] for start in range(0, len(pending), size)]
    bar = progress("Extracting images", total=len(pending))
    with largest.running(len(batches)) as n_workers, decoders, bar:
        pool = ThreadPoolExecutor(n_workers)
        try:
            for done in pool.map(run, batches):
                bar.update(done)
        finally:  # Batches under way still reach the cache, so the arithmetic holds until they end.
            pool.shutdown(cancel_futures=True)
