"""Where an analysis' work is done: in which precision, on which device, and on which workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from objdims.analyses.work import Work
from objdims.core.inputs import Inputs
from objdims.runner.job import Job
from objdims.runner.parallel import count_workers, submitted
from objdims.stats.backend import NUMPY, NUMPY_FLOAT32, Backend
from objdims.stats.ridge_null import MANY_OBJECTS, SLOW_OBJECTS

_MANY_RESPONSES = 10_000_000  # From here on, encoding repays loading torch to look for a GPU.


@dataclass(frozen=True)
class _Placement:
    """It travels to a cluster's workers, and each of them looks for its own GPU."""

    folder: Path
    device: str
    scheduler: str | None
    n_objects: int  # That are permuted.
    n_responses: int

    def _large_backend(self) -> Backend:
        from objdims.networks.gpu_arrays import statistics_backend

        return statistics_backend(self.device)

    def work(self) -> Work:
        backend, for_targets = NUMPY, NUMPY_FLOAT32
        if self.n_objects >= SLOW_OBJECTS:
            backend = self._large_backend() if self.n_objects >= MANY_OBJECTS else NUMPY_FLOAT32
        if self.n_responses >= _MANY_RESPONSES:
            for_targets = self._large_backend()
        return Work(backend, self.folder, for_targets, self if self.scheduler else None)

    def count_workers(self) -> int:
        return count_workers(self.scheduler)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments, self.work())

    def map(self, function: Callable[..., Any], each: Sequence[Sequence[Any]]) -> Iterator[Any]:
        assert self.scheduler
        with submitted(self._call, [(function, *own) for own in each], self.scheduler) as futures:
            yield from (future.result() for future in futures)


def work_of(job: Job, inputs: Inputs | None = None) -> Work:
    """With the inputs, it also gets the backends that suit their size."""
    settings, ratings = job.settings, inputs and inputs.ratings.get(inputs.main)
    n_objects = len(ratings.objects) if ratings and settings.n_permutations else 0
    recordings = inputs and inputs.recordings
    n_responses = recordings.n_targets * len(recordings.conditions) if recordings else 0
    sizes = n_objects, n_responses
    return _Placement(job.cache / "work", settings.device, settings.scheduler, *sizes).work()
