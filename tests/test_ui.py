"""MLflow's first screen, as a browser shows it."""

import re
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import requests

from objdims import api
from objdims.core.table import where
from objdims.tracking import log
from objdims.tracking.looks import looks
from objdims.tracking.records import run_records
from objdims.tracking.store import VIEW_TAG, Store
from objdims.tracking.ui import comparison_links
from support import (
    BIN,
    HOSTILE,
    ROOT,
    background,
    free_port,
    is_listening,
    logged_runs,
    objdims,
    wait_until,
    write_study,
)

ROWS = """() => {
    const rows = {};
    for (const cell of document.querySelectorAll('.ag-row .ag-cell'))
        (rows[cell.parentElement.getAttribute('row-index')] ??= {})[cell.getAttribute('col-id')] =
            cell.innerText.trim().split('\\n').pop();
    return Object.values(rows);
}"""
NAME = "attributes.`Run Name`"
CARD = "[data-testid=experiment-view-compare-runs-card]"


@contextmanager
def links_to(study):
    """To the charts and the table. The server must answer as soon as they are printed."""
    port = free_port()
    with background(BIN / "objdims", "ui", "--port", port, log="ui.log") as process:
        said = wait_until(lambda: "Ctrl+C" in (text := Path("ui.log").read_text()) and text)
        assert requests.get(f"http://127.0.0.1:{port}/health", timeout=60).ok
        yield re.search(rf"(?m)^{study}: (\S+)\n  as a table: (\S+)", said).groups()
        process.terminate()
        wait_until(lambda: not is_listening(port))


def table_at(browser, link, count):
    page = browser.new_page(viewport={"width": 3400, "height": 1400})
    page.goto(link, timeout=120_000)
    page.locator(".ag-cell[col-id='metrics.`ridge_r2`']").nth(count - 1).wait_for(timeout=120_000)
    return page


def bars_of(page, key):
    """Each bar's colour and value."""
    card = page.locator(CARD, has=page.get_by_text(key, exact=True))
    card.scroll_into_view_if_needed(timeout=120_000)
    card.locator(".barlayer .point").first.wait_for(timeout=120_000)
    (bars,) = card.locator(".js-plotly-plot").evaluate("plot => plot.data")
    return dict(zip(bars["marker"]["color"], bars["x"], strict=True))


def test_the_table_and_the_charts_show_scores_csv_for_two_values_of_k(browser):
    options, expected = write_study(networks=("good", HOSTILE.replace("/", ""))), {}
    for k in (3, 10):
        results = api.run(**options, k=k, name="mine", training=[], out=f"k{k}")
        for network, rows in where(results["scores"], split="object").groupby("network"):
            own = where(results["scores"], network=network, readout="pcr", split="exemplar", k=k)
            expected[f"{network}, k={k}"] = {
                "ridge_r2": where(rows, readout="ridge")["r2"].mean(),
                "ridge_r2_chance": where(rows, readout="ridge")["chance_r2"].mean(),
                "ridge_r2_above_chance": sum(
                    where(results["headline"], network=network)["verdict"] == "predicted"
                ),
                "pcr_exemplar_r2": own["r2"].mean(),
                "pcr_exemplar_r2_chance": own["chance_r2"].mean(),
                "pcr_exemplar_r2_above_chance": own["predicted"].sum(),
            } | {
                f"scores/pcr/exemplar/main/{d}/r2": r2 for d, r2 in own[["dimension", "r2"]].values
            }
    colours = {run.info.run_name: run.data.tags["mlflow.runColor"] for run in logged_runs()[1]}
    assert len(set(colours.values())) == 4
    with links_to("mine") as (charts, table):
        rows = (page := table_at(browser, table, 4)).evaluate(ROWS)
        assert {row[NAME] for row in rows} == set(expected)
        for row in rows:
            shown = {key: float(row[f"metrics.`{key}`"]) for key in expected[row[NAME]]}
            assert shown == pytest.approx(expected[row[NAME]], abs=2e-4)
            assert row[NAME].endswith(f"k={row['params.`k`']}")
        assert [row[NAME].partition(",")[0] for row in rows[:2]] == ["good"] * 2
        page.get_by_role("columnheader").get_by_text("pcr_exemplar_r2", exact=True).click()
        order = sorted(expected, key=lambda name: expected[name]["pcr_exemplar_r2"])
        wait_until(lambda: [row.get(NAME) for row in page.evaluate(ROWS)] in (order, order[::-1]))

        page = browser.new_page(viewport={"width": 1800, "height": 1400})
        page.goto(charts, timeout=120_000)
        for key in ("ridge_r2", "ridge_r2_above_chance", "pcr_exemplar_r2"):
            wanted = {colours[name]: own[key] for name, own in expected.items()}
            assert bars_of(page, key) == pytest.approx(wanted, abs=2e-4)
        curve = page.locator(CARD, has_text="curves_by_k/exemplar/r2")
        curve.locator(".scatterlayer .trace").nth(3).wait_for(timeout=120_000)
        assert page.locator(CARD).count() == 4 and not page.get_by_text("_", exact=True).count()


def test_runs_of_an_earlier_release_show_their_scores_and_are_not_logged_again(
    browser, monkeypatch
):
    shutil.copytree(ROOT / "tests/stored/version-4/results", "old")
    results = api.load_results("old")
    results.report.write_text("")
    results.figures.mkdir()
    (results.figures / "figures.json").write_text(
        '{"format": "objdims-figures", "version": 4, "figures": []}'
    )
    (record,) = run_records(results)
    assert record.key.startswith("4304e7169a1a4b0d")  # As 0.6.0 made it.
    metrics = [(key if "/" in key else f"_/{key}", *rest) for key, *rest in record.metrics]
    with monkeypatch.context() as patch:
        patch.setattr(log, "run_records", lambda _: [replace(record, metrics=metrics)])
        assert log.track(Store.here(), [results])
    objdims("track", "old")
    with links_to(results.provenance["study"]["name"]) as (_, table):
        (row,) = table_at(browser, table, 1).evaluate(ROWS)
    assert float(row["metrics.`ridge_r2`"]) == results["ranking"]["r2"][0]
    assert {key for key, *_ in metrics} <= set(logged_runs()[1][0].data.metrics)


def test_a_store_that_may_only_be_read_still_gives_links(monkeypatch):
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    def refuse(*_):
        raise MlflowException("Permission denied")

    Store.here().client().create_experiment("theirs", tags={VIEW_TAG: "{}"})
    monkeypatch.setattr(MlflowClient, "set_experiment_tag", refuse)
    assert list(comparison_links(Store.here(), 5000)) == ["theirs"]


FIRST = {"network": "net", "k": "10", "seed": "0", "objdims": "1", "study/ratings": "a.csv"}
FIRST |= {"sha256/ratings/main": "a", "layers/late/layer": "late", "study/networks": '["net"]'}


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"seed": "1"}, "net, k=10, seed=1"),
        ({"seed": "1", "network": "new", "sha256/features/main/new": "n"}, "net, k=10, seed=1"),
        ({"sha256/ratings/main": "b", "study/ratings": "b.csv"}, "net, k=10, data 2"),
        ({"layers/early/layer": "early"}, "net, k=10, layer early"),
        ({"objdims": "2", "added": "1"}, "net, k=10, objdims 2"),
        ({"study/networks": '["net", "more"]'}, "net, k=10 (2)"),
        ({"study/covariates": "c.csv", "sha256/covariates/1": "c"}, "net, k=10, data 2"),
    ],
)
def test_a_runs_name_says_how_it_differs(changes, name):
    first, second = (
        looks("net, k=10", FIRST, []),
        looks("net, k=10", FIRST | changes, [("net, k=10", FIRST)]),
    )
    assert (first["mlflow.runName"], second["mlflow.runName"]) == ("net, k=10", name)
    assert first["mlflow.runColor"] != second["mlflow.runColor"]
