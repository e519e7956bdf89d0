"""Replaying a step as one CUDA graph. Launching its kernels singly takes longer than they run."""

import logging
import warnings
from collections.abc import Callable

import torch
from torch import Tensor

_log = logging.getLogger(__name__)
_EAGER_STEPS = 3  # CUDA needs a few ordinary steps before it can record one.


class Replayed:
    """The step must keep one shape, and change tensors only in place. Its result is overwritten by
    the next call. A step that waits for the host cannot be recorded, and runs as it is."""

    def __init__(self, step: Callable[[Tensor], Tensor]) -> None:
        self._step, self._calls = step, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self.recordable = True

    def __call__(self, given: Tensor) -> Tensor:
        self._calls += 1
        if self._calls == _EAGER_STEPS:
            return self._rehearse(given)
        if self._calls < _EAGER_STEPS or not self.recordable:
            return self._run(given)
        if self._calls == _EAGER_STEPS + 1:
            self._given = given.clone()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._result = self._step(self._given)
        self._given.copy_(given)
        self._graph.replay()
        return self._result

    def _run(self, given: Tensor) -> Tensor:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._step(given)
        torch.cuda.current_stream().wait_stream(self._stream)
        return result

    def _rehearse(self, given: Tensor) -> Tensor:
        """Look for waits beforehand, because a recording that fails leaves torch unusable."""
        before = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                result = self._run(given)
            finally:
                torch.cuda.set_sync_debug_mode(before)
        if any("called a synchronizing" in str(warning.message) for warning in caught):
            self.recordable = False
            _log.info("This network cannot be recorded as a CUDA graph, so it trains more slowly.")
        return result
