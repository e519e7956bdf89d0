import dataclasses
import inspect
import re

import numpy as np
import pytest

import objdims
from objdims.cli.main import main
from objdims.config.networks import PRESETS, Network
from objdims.config.settings import Finetuning, Settings
from objdims.config.study import Study
from objdims.io.tables import read_table
from support import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_every_key_command_preset_and_table_is_documented():
    keys = [key for block in (Settings, Finetuning, Study, Network) for key in block.model_fields]
    commands = [f"objdims {name}" for name, command in main.commands.items() if not command.hidden]
    tables = {path.name for path in (ROOT / "tables").glob("*/*.csv")}
    for page, names in (("settings", keys + commands), ("networks", PRESETS), ("tables", tables)):
        text = (ROOT / f"docs/{page}.md").read_text()
        assert not [name for name in names if not re.search(rf"`{re.escape(name)}[` ]", text)], page


def bare_signature(function):
    """As the reference prints it, without `self` and without types."""
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return signature.replace(parameters=bare, return_annotation=signature.empty)


@pytest.mark.parametrize("name", objdims.__all__)
def test_the_python_reference_has_every_name_and_parameter(name):
    page, public = (ROOT / "docs/python.md").read_text(), getattr(objdims, name)
    if isinstance(public, str) or public is objdims.ObjdimsError:
        assert f"`objdims.{name}`" in page
        return
    section = page.split(f"\n## {name}\n")[1].split("\n## ")[0]
    calls, words = {f"objdims.{name}": public}, set()
    if hasattr(public, "fit"):
        calls |= {f"{name}.{method}": getattr(public, method) for method in ("fit", "predict")}
        values = np.random.default_rng(0).normal(size=(20, 12))
        fitted = vars(public().fit(values, values[:, 0]))
        words = {key for key in fitted if key.endswith("_")} - {"n_features_in_"}
    elif dataclasses.is_dataclass(public):
        words = {key for key in dir(public) if not key.startswith("_")}
    for call, function in calls.items():
        assert f"\n{call}{bare_signature(function)}\n" in section
        words |= set(bare_signature(function).parameters)
    assert not [word for word in words if not re.search(rf"`{word}[`(]", section)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in {
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
            }


def test_the_readme_shows_the_committed_results():
    readme, folder = (ROOT / "README.md").read_text(), ROOT / "tables/walbrin2024"
    scores = read_table(folder / "scores.csv").query(
        "readout == 'pcr' and k == 10 and split == 'exemplar' and network == 'clip-vit'"
    )
    shown = [
        " / ".join(f"{rows.set_index('dimension')['r2'][name]:.3f}" for name in ("V1", "M1", "F1"))
        for test_set, rows in scores.groupby("test_set")
        if test_set != "things630"
    ]
    shown += [f"{value:.2f}" for value in read_table(folder / "ranking.csv")["r2"]]
    shown += [
        f"{value:.1%}"
        for value in read_table(folder / "geometry.csv")["validation_accuracy"].dropna()
    ]
    brain = read_table(folder.parent / "objects92/brain.csv").set_index("network").loc["resnet50"]
    shown += [f"{brain[column]:.2f}" for column in ("r", "ceiling_low", "ceiling_high")]
    assert len(shown) == 11 and all(text in readme for text in shown), shown
    method = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("method", "controls"))
    ranked = read_table(folder / "ranking.csv").itertuples()
    shown = shown[6:] + [f"{row.r2:.2f} ({row.low:.2f} to {row.high:.2f})" for row in ranked]
    assert all(text in method for text in shown), shown
