"""Which vision network best predicts what people, and their brains, know about objects?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from objdims.core.errors import ObjdimsError
from objdims.core.version import __version__

if TYPE_CHECKING:
    from objdims.api import (
        Results,
        check,
        compare,
        explain,
        extract,
        load_results,
        predict,
        rdm,
        redraw,
        run,
        select,
    )
    from objdims.estimators import PcrReadout, RidgeReadout

__all__ = ["ObjdimsError", "PcrReadout", "Results", "RidgeReadout", "__version__"]
__all__ += ["check", "compare", "explain", "extract", "load_results", "predict", "rdm", "redraw"]
__all__ += ["run", "select"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `objdims --help` starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'objdims' has no attribute '{name}'")
    return getattr(import_module(f"objdims.{'estimators' if 'Readout' in name else 'api'}"), name)
