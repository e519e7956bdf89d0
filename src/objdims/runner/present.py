"""A study's figures and its report. Only figures whose content changed are drawn."""

import logging
from collections.abc import Mapping
from pathlib import Path

from objdims.analyses import all_analyses
from objdims.analyses.material import Material
from objdims.analyses.ridge.report import shown_networks
from objdims.analyses.work import Work
from objdims.core.inputs import Inputs
from objdims.figures.files import Rendered, render_all
from objdims.io.files import replacing, write_record, write_text
from objdims.io.results import FIGURE_INDEX, REPORT
from objdims.report.labels import relabelled, strangers
from objdims.report.page import render_page
from objdims.report.parts import Links
from objdims.report.subset import of_first_dimensions
from objdims.runner.illustrate import illustrate
from objdims.runner.job import Job
from objdims.runner.placement import work_of

_log = logging.getLogger(__name__)


def write_figures(folder: Path, figures: Mapping[str, Rendered]) -> None:
    for name, rendered in figures.items():
        for kind, content in rendered.files.items():
            with replacing(folder / f"{name}.{kind}") as partial:
                partial.write_bytes(content)


def write_report(
    material: Material, folder: Path, links: Links, work: Work, with_svg: bool = False
) -> None:
    _log.info("Drawing the figures")
    analyses = all_analyses(material.provenance["analyses"])
    plots = [
        (name, of_first_dimensions(plot, material))
        for name, own in analyses.items()
        for plot in own.figures(material)
    ]
    synthetic = material.provenance["study"]["synthetic"]
    drawn = work.each(render_all, [plot.draw for _, plot in plots], synthetic, with_svg)
    figures = [(*own, rendered) for own, rendered in zip(plots, drawn, strict=True)]
    write_figures(folder / links.figures, {plot.name: own for _, plot, own in figures})
    shown = (None, *shown_networks(material))
    index = [
        {"name": plot.name, "section": name, "caption": plot.caption}
        | {"network": plot.network and material.own_name(plot.network)}
        | {"shown": plot.network in shown}
        for name, plot in plots
    ]
    write_record(folder / links.figures / FIGURE_INDEX, "figures", {"figures": index})
    on_page = [(name, plot, own) for name, plot, own in figures if plot.network in shown]
    write_text(folder / REPORT, render_page(material, analyses, on_page, links))
    work.trim()


def present(job: Job, inputs: Inputs, material: Material) -> None:
    work = work_of(job)
    if unknown := strangers(material, job.study.labels | job.study.descriptions):
        _log.warning("These have a label or description, and are not in the study: %s.", unknown)
    shown = relabelled(illustrate(job, inputs, material, work))
    write_report(shown, job.results, Links(material.provenance["figures"]), work)
