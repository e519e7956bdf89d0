"""An analysis is one folder and one line, and what it declares is true."""

import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from objdims import analyses, api
from objdims.config.study import Study
from objdims.inputs import joining
from objdims.inputs.kind import Kind
from objdims.report.prose import findings
from objdims.runner.results import overview
from objdims.runner.run import check_study
from support import (
    CONTROL_TABLES,
    ROOT,
    analysed,
    logged_runs,
    make_job,
    objdims,
    write_full_study,
    write_study,
)

TABLES = """\
from objdims.core.table import Table

SPREAD = Table("spread", "How much units vary.", ("network",), {"sd": "The mean over units"})
"""
DECLARATION = """\
from functools import partial

import pandas as pd

from objdims.analyses.analysis import Analysis
from objdims.analyses.material import Plot
from objdims.figures.style import panels


def measure(given, source):
    features = source.layers[-1][given.inputs.main]
    values = features.of(given.inputs.stimuli[given.inputs.main].images)
    return {"spread": pd.DataFrame({"network": [source.name], "sd": values.std(0).mean()})}


def bars(table):
    figure, (axes,) = panels(1, 1, height=1.5)
    axes.barh(table["network"], table["sd"])
    return figure


ANALYSIS = Analysis(
    "Spread",
    applies=lambda study: True,
    inputs=("stimuli",),
    per_network=measure,
    headline=lambda m: [("spread", m.tables["spread"].set_index("network")["sd"])],
    figures=lambda m: [Plot("spread", "Spread by network.", partial(bars, m.tables["spread"]))],
    findings=lambda m: [f"The widest spread is {m.tables['spread']['sd'].max():.2f}."],
    methods=lambda m: ["Spread is the SD of a unit over images."],
)
"""


@pytest.fixture
def toy(monkeypatch, tmp_path):
    (folder := tmp_path / "more/spread").mkdir(parents=True)
    (folder / "tables.py").write_text(TABLES)
    (folder / "declaration.py").write_text(DECLARATION)
    monkeypatch.setattr(analyses, "__path__", [*analyses.__path__, str(folder.parent)])
    monkeypatch.setattr(analyses, "NAMES", [*analyses.NAMES, "spread"])
    yield folder
    for name in [name for name in sys.modules if name.startswith("objdims.analyses.spread")]:
        del sys.modules[name]


def test_a_new_analysis_appears_in_the_tables_the_report_mlflow_and_the_manual(toy):
    write_study(networks=("one", "two"), n_exemplars=1)
    said = objdims("run", "--features", "one", "--features", "two", "--out", "out")
    results = api.load_results("out")
    expected = {name: np.load(f"{name}/features.npy").std(0).mean() for name in ("one", "two")}
    assert dict(results["spread"].to_numpy()) == pytest.approx(expected, abs=1e-4)
    page = results.report.read_text()
    for text in ("<h2>Spread</h2>", f">{expected['one']:.3f}<", "spread.pdf", "Spread is the SD"):
        assert text in page
    assert all(f"widest spread is {expected['two']:.2f}" in text for text in (said, page))
    client, runs = logged_runs()
    for key in ("spread/sd", "spread"):
        logged = {run.data.params["network"]: run.data.metrics[key] for run in runs}
        assert logged == pytest.approx(expected, abs=1e-4)
    assert "figures/spread.png" in [
        a.path for a in client.list_artifacts(runs[0].info.run_id, "figures")
    ]
    assert (
        "| `sd` | The mean over units |" in runpy.run_path(ROOT / "docs/write_tables.py")["page"]()
    )


def test_the_manual_shows_that_analysis_and_every_table():
    assert all(code in (ROOT / "docs/development.md").read_text() for code in (TABLES, DECLARATION))
    written = runpy.run_path(ROOT / "docs/write_tables.py")["page"]()
    assert (ROOT / "docs/tables.md").read_text() == written, "run docs/write_tables.py"


@pytest.mark.parametrize("undeclared", ["settings.seed", "inputs.regions", "inputs.trials"])
def test_an_analysis_cannot_read_what_its_cache_ignores(toy, undeclared):
    code = DECLARATION.replace("    features =", f"    given.{undeclared}\n    features =")
    (toy / "declaration.py").write_text(code)
    with pytest.raises(ValueError, match=f"no attribute '{undeclared.split('.')[1]}'"):
        analysed(features=write_study()["features"], training=[])


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("full"))
        patch.setenv("OBJDIMS_CACHE", "cache")
        options = write_full_study()
        return make_job(**options), analysed(**options)


def test_tables_have_the_columns_and_the_keys_that_they_declare(full):
    declared, tables = analyses.all_tables(), full[1].tables
    recorded = [analyses.tables_of(name) for name in ("encoding", "timecourse", "searchlight")]
    others = {"derived_ratings", "training_curves", *(t.name for own in recorded for t in own)}
    assert set(declared) - set(tables) == {*others, *CONTROL_TABLES}
    for name, table in tables.items():
        assert len(table) and set(table) == set(declared[name].columns), name
        assert not table.duplicated(list(declared[name].keys)).any(), name


@pytest.mark.parametrize("seed", range(3))
def test_headlines_do_not_depend_on_the_order_of_rows(full, seed):
    _, material = full
    tables = {
        n: t.sample(frac=1, random_state=seed, ignore_index=True)
        for n, t in material.tables.items()
    }
    shuffled = replace(material, tables=tables)
    assert headline(shuffled) == headline(material)
    assert [s.partition(". ")[0] for s in findings(shuffled)] == [
        s.partition(". ")[0] for s in findings(material)
    ]
    for name in ("ridge", "pcr"):
        for ours, theirs in zip(
            *(
                sorted(analyses.all_analyses()[name].figures(own), key=lambda plot: plot.name)
                for own in (shuffled, material)
            ),
            strict=True,
        ):
            assert ours.name == theirs.name and layers_in(ours) == layers_in(theirs)


def headline(material):
    table = overview(material).round(8).set_index(["network", "score"])["value"]
    return {name: own.droplevel(0).to_dict() for name, own in table.groupby("network")}


def layers_in(plot):
    parts = [own.values() if isinstance(own, dict) else [own] for own in plot.draw.args]
    tables = [own for part in parts for own in part if isinstance(own, pd.DataFrame)]
    return [set(table.get("layer", ())) for table in tables]


def test_the_headline_is_the_last_listed_layer_or_the_one_chosen_in_the_folds(full):
    _, material = full
    numbers, tables = headline(material)["deep"], material.tables
    brain = tables["brain"].query(
        "network == 'deep' and training == 'frozen' and measure == 'spearman'"
    )
    assert numbers["brain_r"] == brain.set_index("layer")["r"]["late"] != brain["r"].max()
    pcr = tables["scores"].query(
        "network == 'deep' and k == 10 and split == 'exemplar' and layer == 'late'"
    )
    assert numbers["pcr_exemplar_r2"] == pytest.approx(pcr["r2"].mean(), abs=1e-4)
    assert set(tables["headline"].query("network == 'deep'")["layer"]) == {"chosen"}


def test_a_new_kind_of_input_is_a_key_and_a_reader(monkeypatch):
    class WithWeights(Study):
        weights: Path | None = None

    class Weights(Kind):
        def read(self):
            self.values = pd.read_csv(self.study.weights, index_col=0)["weight"]

        def join(self, set_name):
            total = self.values[list(self.inputs.stimuli[set_name].objects)].sum()
            self.inputs.notes.append(f"They weigh {total}.")

    monkeypatch.setattr(joining, "KINDS", [*joining.KINDS, Weights])
    study, settings = api.configure(**write_study())
    pd.read_csv("ratings.csv").assign(weight=2).to_csv("weights.csv", index=False)
    inputs = check_study(WithWeights(**study.model_dump() | {"weights": "weights.csv"}), settings)
    assert inputs.notes == ["They weigh 40."] and len(inputs.hashes["weights"]) == 64


def test_the_scale_of_a_read_out_holds_every_raters_answers():
    options = write_study()
    means = pd.read_csv("ratings.csv", index_col=0).rank().floordiv(7) + 3  # From 3 to 5.
    raters = [(means + shift).assign(rater=name) for name, shift in (("ann", -2), ("bob", 2))]
    pd.concat(raters).to_csv("ratings.csv")
    intervals = analysed(**options | {"training": []}).tables["intervals"]
    assert set(intervals["scale_low"]) == {1} and set(intervals["scale_high"]) == {7}
