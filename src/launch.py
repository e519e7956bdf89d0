"""Runs a DVC stage with the package that lies beside this file.

`objdims` itself would run the main checkout's code, even in an experiment's temporary copy.
"""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    python = Path(os.environ.get("DVC_ROOT", "."), ".venv", "bin", "python")
    if sys.prefix == sys.base_prefix and python.exists():  # `.venv/bin/dvc`, with no activation.
        os.execv(python, [str(python), *sys.argv])

    from objdims.cli.main import main

    main(["stage", *sys.argv[1:]], prog_name="objdims")
