"""A read-out as an MLflow model, which takes features (images, units). It holds no pickle."""

import json
import platform
import uuid
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from objdims.io.readouts import read_readout


class _Model:
    def __init__(self, path: Path) -> None:
        self.readout = read_readout(path)

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        from objdims.analyses.ridge.readout import apply_readout

        return apply_readout(self.readout, np.asarray(model_input, dtype=float))


def _load_pyfunc(path: str) -> _Model:
    """MLflow calls this, by this module's name, which stored models therefore fix."""
    return _Model(Path(path))


def save_model(readout: Path, folder: Path) -> None:
    """The files of `mlflow.pyfunc.save_model`, which takes seconds to load. JSON is valid YAML."""
    python, mlflow, data = platform.python_version(), version("mlflow"), f"data/{readout.name}"
    # objdims is not on PyPI, so naming it as a requirement could install a stranger's package.
    needs = [f"mlflow=={mlflow}", "numpy", "pandas"]
    flavor = {"loader_module": __name__, "data": data, "python_version": python}
    env = {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}
    conda = [f"python={python}", "pip", {"pip": needs}]
    build = {"python": python, "build_dependencies": ["pip", "setuptools", "wheel"]}
    files = {
        "MLmodel": {
            "flavors": {"python_function": flavor | {"env": env, "streamable": False}},
            "mlflow_version": mlflow,
            "model_size_bytes": readout.stat().st_size,
            "model_uuid": uuid.uuid4().hex,
            "utc_time_created": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}",
        },
        "conda.yaml": {"name": "mlflow-env", "channels": ["conda-forge"], "dependencies": conda},
        "python_env.yaml": build | {"dependencies": ["-r requirements.txt"]},
    }
    (folder / "data").mkdir(parents=True)
    (folder / data).write_bytes(readout.read_bytes())
    (folder / "requirements.txt").write_text("\n".join(needs))
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1))
