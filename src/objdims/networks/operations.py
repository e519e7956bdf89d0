"""A record of the operations in a forward pass, which shows what reads each result."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.fx.node import map_aggregate
from torch.overrides import TorchFunctionMode


def _tensors_in(nested: Any) -> list[Tensor]:
    leaves: list[Any] = []
    map_aggregate(nested, leaves.append)
    return [leaf for leaf in leaves if isinstance(leaf, Tensor)]


def _memory(tensor: Tensor) -> int:
    """The same for its views, and after changes in place."""
    return tensor.untyped_storage().data_ptr()


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    inputs: list[Tensor]
    outputs: list[Tensor]  # Empty if it only asks for a shape or the like.


class Operations(TorchFunctionMode):
    """It holds on to every tensor, so that no memory is used twice."""

    def __init__(self) -> None:
        self.in_order: list[Operation] = []
        self._readers: dict[int, list[Operation]] = defaultdict(list)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        operation = Operation(func.__name__, _tensors_in((args, kwargs)), _tensors_in(result))
        self.in_order.append(operation)
        for tensor in operation.inputs:
            self._readers[_memory(tensor)].append(operation)
        return result

    def reading(self, tensor: Tensor) -> list[Operation]:
        """In order, and once for each argument that it is."""
        return self._readers[_memory(tensor)]
