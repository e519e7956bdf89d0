"""Results of earlier releases are drawn as they are, and are not logged a second time."""

import json
import re
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from objdims import api
from support import ROOT, logged_runs, objdims

STORED = ROOT / "tests/stored"


def extract_archive(name):
    with tarfile.open(STORED / name) as archive:
        archive.extractall(filter="data")


def extract_logged_study():
    """Extract a study of 0.2.0 and its MLflow store. Empty files replace its figures and page."""
    extract_archive("study-0.2.0.tar.gz")
    Path("results/report.html").touch()
    for entry in json.loads(Path("results/figures/figures.json").read_text())["figures"]:
        for suffix in ("png", "pdf"):
            Path(f"results/figures/{entry['name']}.{suffix}").touch()


def read_checked_page(page):
    """Return the page's text, after checking that each of its links leads to a file."""
    text = page.read_text()
    targets = set(re.findall(r'href="((?:figures|tables)/[^"]+)"', text))
    assert "figures/ranking.pdf" in targets
    assert [target for target in targets if not (page.parent / target).is_file()] == []
    return text


@pytest.mark.parametrize(("version", "release"), [(1, "0.1.0"), (2, "0.3.0")])
def test_report_draws_stored_results_without_describing_current_methods(version, release):
    results = api.load_results(STORED / f"version-{version}/results")
    text = read_checked_page(api.redraw(results.folder))
    assert f"These results are from objdims {release}." in text
    assert f"{results['ranking']['r2'][0]:.2f}" in text
    assert "P-values come from" not in text


def test_report_draws_the_results_in_a_repository_of_0_2_0():
    extract_archive("repository-0.2.0.tar.gz")
    assert "objdims 0.2.0" in read_checked_page(api.redraw("lab/metrics/lab"))


def test_report_draws_every_analysis_of_0_2_0_and_corrects_p_over_networks():
    extract_logged_study()
    text = read_checked_page(api.redraw("results", out="drawn", labels={"net": "Net"}))
    sections = set(re.findall(r'<section id="(\w+)"', text))
    assert sections >= {"ridge", "pcr", "brain", "geometry", "behaviour"}
    scores = api.load_results("results")["scores"]
    stored = scores.query("network == 'net' and readout == 'ridge' and split == 'object'")
    headline = pd.read_csv("drawn/tables/headline.csv").query("network == 'net'")
    assert list(headline["p_study"]) == pytest.approx(list((3 * stored["p_fwe"]).clip(upper=1)))


def test_track_recognises_the_runs_that_0_2_0_logged():
    extract_logged_study()
    run_ids = {run.info.run_id for run in logged_runs()[1]}
    assert len(run_ids) == 3
    objdims("track", "results")
    client, runs = logged_runs()
    assert {run.info.run_id for run in runs} == run_ids

    client.delete_run(runs[0].info.run_id)
    for _ in range(2):
        objdims("track", "results")
    assert sorted(run.data.params["network"] for run in logged_runs()[1]) == [
        "deep",
        "net",
        "other",
    ]


def test_track_logs_old_results_whose_settings_differ_from_the_logged_ones():
    extract_logged_study()
    provenance_path = Path("results/provenance.json")
    provenance_path.write_text(provenance_path.read_text().replace('"seed": 0', '"seed": 1'))
    objdims("track", "results")
    assert sorted(run.data.params["seed"] for run in logged_runs()[1]) == ["0"] * 3 + ["1"] * 3
