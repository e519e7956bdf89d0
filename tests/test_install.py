"""The tutorial and all other commands, run with objdims installed outside the checkout."""

import os
import re
import shutil
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from objdims import api
from recordings import write_recorded_study
from support import BIN, ROOT, shell

RECORDED = "--responses it.npy --conditions trials.csv"
OTHER_COMMANDS = {  # Each with a file that it makes.
    "compare demo results --out compared": "compared/*.html",
    "explain results demo/inputs/new-images --dimension size --out maps": "maps/*.png",
    f"rdm {RECORDED} --out rdm.csv": "rdm.csv",
    f"run {RECORDED} --features good --n-permutations 20 --out encoded": "encoded/encoding.csv",
}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_tutorial(source, tmp_path):
    shutil.copytree(ROOT / "src", "source/src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, "source")
    # A new environment that borrows only the dependencies, since torch takes minutes to install.
    venv.create("env", symlinks=True)
    (next(Path("env").glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    if source == "wheel":
        shell("python -m build --no-isolation --outdir dist source")
    else:
        shell("git init -q && git add -A && git commit -qm Start", "source")
    package = "dist/*.whl" if source == "wheel" else f"git+file://{tmp_path}/source"
    shell(
        "env/bin/python -m pip install --quiet --no-deps --no-build-isolation --ignore-installed "
        f"{package}"
    )
    shutil.rmtree("source")
    offline = {"PATH": f"{tmp_path}/env/bin:{BIN}:{os.environ['PATH']}", "HF_HUB_OFFLINE": "1"}
    assert shell("python -c 'import objdims; print(objdims.__file__)'", **offline).startswith(
        f"{tmp_path}/env/"
    )

    blocks = re.findall(
        r"```(bash|python)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S
    )
    assert len(blocks) >= 6
    for language, code in blocks:
        if source == "git" and (language == "python" or "dvc " in code):
            continue  # The wheel covers these; the installed files are the same.
        Path("block").write_text(code)
        shell(f"{language} {'-e' * (language == 'bash')} block", **offline)

    write_recorded_study()
    for command, made in OTHER_COMMANDS.items():
        shell(f"objdims {command}", **offline)
        assert list(Path().glob(made)), command

    demo = api.load_results("demo")
    found = demo["scores"].query("network == 'pixels' and readout == 'ridge' and split == 'object'")
    assert found.loc[found["predicted"], "dimension"].tolist() == ["size", "elongation", "darkness"]
    assert (
        demo["dimensions"]["ceiling_r2"].between(0.9, 1).all()
        and "Synthetic data" in demo.report.read_text()
    )
    assert len(pd.read_csv("new-scores.csv")) == 4 and Path("my-study/dvc.yaml").exists()
    if source == "wheel":
        own = api.load_results("my-study/metrics/my-study")
        assert own["ranking"].equals(api.load_results("results")["ranking"])
