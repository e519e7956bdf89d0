"""The shape that every kind of input has."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from objdims.config.study import Study
from objdims.core.errors import Problems
from objdims.core.inputs import Inputs
from objdims.core.sheets import Account


@dataclass
class Kind:
    """Its files are read alone, and then joined with the images into `inputs`.

    A key of `Study` names them. That alone has them hashed, copied by `init` and watched by DVC.
    """

    study: Study
    inputs: Inputs
    problems: Problems  # All are reported at once, so a kind goes on after one.
    books: list[Any] = field(default_factory=list)  # Its sheets, which flags may speak of.
    unread: set[str] = field(default_factory=set)  # Image sets that it could not read for.

    def read(self) -> None:
        raise NotImplementedError

    def labels(self, set_name: str, images: tuple[str, ...]) -> Collection[str]:
        """The objects that it names. They settle how the images' names are read."""
        return ()

    def join(self, set_name: str) -> None:
        """Called for each image set, the study's own first, once its stimuli are known."""

    def finish(self) -> None:
        """Called once all sets are joined."""

    def tell(self, account: Account) -> None:
        """Sets may share a file."""
        for told, more in (
            (self.inputs.understood, account.understood),
            (self.inputs.notes, account.notes),
        ):
            told.extend([line for line in more if line not in told])
