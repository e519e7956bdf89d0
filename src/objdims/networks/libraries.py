"""Importing the libraries that models come from, and explaining their failures."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from objdims.core.errors import ObjdimsError

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
_one_model = threading.RLock()


@contextmanager
def building(model: str) -> Iterator[None]:
    """One at a time, since all models draw their first weights from torch's one generator."""
    try:
        with _one_model:
            yield
    except ObjdimsError:
        raise
    except Exception as error:  # Each library, and each hub client, has errors of its own.
        raise ObjdimsError(
            f"{model} cannot be loaded: {first_line(error)}\n"
            "Check the name and the connection, or give a local checkpoint. "
            "`objdims demo` needs no download."
        ) from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def without_warnings() -> Iterator[None]:
    """Libraries warn of random or unused weights, which we replace or check ourselves."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


def import_transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise ObjdimsError(
            "Hugging Face models need the library transformers. Install objdims with the extra "
            "[transformers], or run `pip install transformers`."
        ) from None
    return transformers
