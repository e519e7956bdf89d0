"""Errors that are shown to users without a traceback."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager


class ObjdimsError(ValueError):
    """A problem that the user can fix. The message names the cause and the remedy."""


class Problems:
    """Gathers errors, so that all of them can be reported at once."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        if message not in self.messages:
            self.messages.append(message)

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except ObjdimsError as error:
            self.add(str(error))

    def raise_if_any(self) -> None:
        if self.messages:
            raise ObjdimsError("\n".join(self.messages))


@contextmanager
def reworded(change: Callable[[str], str]) -> Iterator[None]:
    try:
        yield
    except ObjdimsError as error:
        error.args = (change(str(error)),)
        raise


def in_words(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join items for a message, cutting a long list short."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
