"""Finished studies, or DVC experiments, side by side: `objdims compare`."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from objdims.core.errors import ObjdimsError
from objdims.figures.files import render_all
from objdims.io.dvc import copy_from_revision
from objdims.io.files import write_text
from objdims.io.out_folder import staged_in
from objdims.io.results import PROVENANCE, Results, load_results
from objdims.io.tables import write_table
from objdims.report.comparison import plots_of, render_comparison, tables_of
from objdims.runner.earlier_outputs import FIGURES_DIRECTORY, list_report_figures
from objdims.runner.present import write_figures

PAGE = "comparison.html"


def _opened(given: str, scratch: Path) -> Results:
    """FOLDER@REVISION is that folder in a DVC experiment, a branch or a commit."""
    folder, _, revision = given.rpartition("@")
    if not (folder and revision) or Path(given).exists():
        return load_results(given)
    copy_from_revision(Path(folder), revision, scratch)
    if not (scratch / PROVENANCE).is_file():
        raise ObjdimsError(f"{given} holds no finished results: it has no {PROVENANCE}.")
    return load_results(scratch)


def _names(given: Sequence[str]) -> list[str]:
    """Without the folders that all of them lie in."""
    paths = [Path(os.path.normpath(Path(own).absolute())) for own in given]
    if twice := [own for own, path in zip(given, paths, strict=True) if paths.count(path) > 1]:
        raise ObjdimsError(f"{twice[0]} is given twice.")
    common = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(common).as_posix() for path in paths]


def compare(given: Sequence[str], out: Path) -> Path:
    """Returns the page."""
    if len(given) < 2:
        raise ObjdimsError("Give at least two folders of results to compare.")
    if (out / PROVENANCE).exists():
        raise ObjdimsError(f"{out} holds a study's results. Choose another --out.")
    with tempfile.TemporaryDirectory() as scratch:
        opened = [_opened(own, Path(scratch, str(number))) for number, own in enumerate(given)]
        studies = dict(zip(_names(given), opened, strict=True))
        tables = tables_of(studies)
    plots = list(plots_of(studies, tables))
    synthetic = any(own.provenance["study"]["synthetic"] for own in opened)
    expected = [PAGE, *(f"{name}.csv" for name in tables)]

    def is_outdated(name: str) -> bool:
        return name.startswith(f"{FIGURES_DIRECTORY}/") and name not in report_figures

    with staged_in(out, expected, is_outdated) as staging:
        report_figures = list_report_figures(out)
        drawn = render_all([plot.draw for plot in plots], synthetic, with_svg=True)
        figures = list(zip(plots, drawn, strict=True))
        write_figures(staging / FIGURES_DIRECTORY, {plot.name: own for plot, own in figures})
        for name, table in tables.items():
            write_table(staging / f"{name}.csv", table)
        write_text(staging / PAGE, render_comparison(studies, tables, figures))
    return out / PAGE
