"""A finished study's folder, opened through its provenance.json."""

import html
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from objdims.core.errors import ObjdimsError, listing
from objdims.io.files import file_sha256, read_record
from objdims.io.tables import read_table

PROVENANCE, SUMMARY = "provenance.json", "summary.json"
REPORT, FIGURE_INDEX, MAPS = "report.html", "figures.json", "maps"


@dataclass(frozen=True)
class Results:
    """The results in a folder. `results["scores"]` is scores.csv as a data frame."""

    folder: Path
    provenance: dict[str, Any]

    @property
    def tables(self) -> list[str]:
        return [Path(name).stem for name in self.provenance["files"] if name.endswith(".csv")]

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def figures(self) -> Path:
        return self.folder / self.provenance["figures"]

    def verified(self, name: str) -> Path:
        """A file of these results, as the run wrote it."""
        if name not in self.provenance["files"]:
            raise ObjdimsError(f"These results record no hash for {name}.")
        path = self.folder / name
        if not path.is_file() or file_sha256(path) != self.provenance["files"][name]:
            raise ObjdimsError(
                f"{path} is missing, or is not the file that this run wrote. Run the study again, "
                "or `dvc pull`."
            )
        return path

    def __getitem__(self, table: str) -> pd.DataFrame:
        if table not in self.tables:
            raise ObjdimsError(f"There is no table '{table}' here, only {listing(self.tables)}.")
        text = self.provenance.get("text_columns", {}).get(table, ())
        return read_table(self.verified(f"{table}.csv"), text)

    def read_all(self) -> dict[str, pd.DataFrame]:
        return {name: self[name] for name in self.tables}

    def _repr_html_(self) -> str:
        """A notebook shows the report itself, in a frame that keeps its styles apart."""
        about = f"<p><code>{html.escape(repr(self))}</code></p>"
        if not self.report.is_file():
            return about
        # Without a base of its own, a link in its contents would load the notebook's page.
        text = self.report.read_text("utf-8").replace("<head>", '<head><base href="about:srcdoc">')
        page, look = html.escape(text), "width:100%;height:40rem;border:0"
        return f'<iframe title="Report" sandbox srcdoc="{page}" style="{look}"></iframe>{about}'

    def __repr__(self) -> str:
        return f"Results('{self.folder}', tables={self.tables})"


def overview_of(results: Results) -> pd.DataFrame:
    """Results from before format version 5 have the headline scores' values only."""
    if "overview" in results.tables:
        return results["overview"]
    summary = json.loads(results.verified(SUMMARY).read_bytes())
    rows = [(score, name, value) for name, own in summary.items() for score, value in own.items()]
    return pd.DataFrame(rows, columns=["score", "network", "value"])


def load_results(folder: str | Path) -> Results:
    """Open the results that `objdims run` or `dvc repro` wrote to a folder."""
    path = Path(folder) / PROVENANCE
    if not path.is_file():
        raise ObjdimsError(f"{folder} holds no finished results: it has no {PROVENANCE}.")
    return Results(Path(folder), read_record(path, "results"))
