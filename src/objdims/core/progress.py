"""How far a long step has come, and the time left."""

import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_SECONDS_IN_A_LOG = 60
_LOOK = "{desc}: {n_fmt} of {total_fmt} |{bar:20}| {remaining} left"


class _Bar(tqdm):
    """With no thread and no semaphore of its own, so that the process can fork safely."""

    monitor_interval = 0
    _lock = threading.RLock()


def progress(label: str, items: Iterable[Any] | None = None, total: int | None = None) -> Any:
    """A terminal shows it after 2 seconds. A log or a notebook gets an update each minute."""
    if not label:
        return items
    on_screen = sys.stderr is not None and sys.stderr.isatty()
    delay, interval = (2, 0.1) if on_screen else (_SECONDS_IN_A_LOG, _SECONDS_IN_A_LOG)
    look = {"leave": not on_screen, "bar_format": _LOOK, "disable": sys.stderr is None}
    look["position"] = None if on_screen else 0  # A log cannot move its cursor up.
    return _Bar(items, label, total, delay=delay, mininterval=interval, miniters=1, **look)
