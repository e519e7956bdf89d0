"""A study's report: its question, the answer and one figure, then each analysis in turn."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from objdims.analyses import tables_of
from objdims.analyses.analysis import Analysis
from objdims.analyses.material import Block, Figures, Folded, Gallery, Heading, Material, Plot
from objdims.core.errors import listing
from objdims.figures.files import Rendered
from objdims.io.illustrations import as_webp
from objdims.io.results import PROVENANCE
from objdims.report import prose
from objdims.report.parts import (
    Links,
    Part,
    embedded,
    explained,
    figure_part,
    fill,
    table_part,
    together,
)
from objdims.report.references import cited_in
from objdims.report.terms import Glossary

Drawn = tuple[str, Plot, Rendered]  # With the name of its analysis.
_OLD_METHODS = (
    "The methods of the release that computed these results differ from today's. They are in the "
    "report.html that it wrote beside its tables."
)


def _parts(
    blocks: Iterable[Block], material: Material, figures: Sequence[tuple[str, Part]]
) -> Iterator[Part]:
    """Each figure comes with its group. Empty parts are left out."""
    for block in blocks:
        match block:
            case str():
                yield "text", block
            case Heading(text):
                yield "heading", text
            case Figures(group):
                yield from (part for own, part in figures if own == group)
            case Folded(title, inside, is_open):
                if parts := list(_parts(inside, material, figures)):
                    yield "folded", title, parts, is_open
            case Gallery(captions):
                pictures = material.pictures.get(material.main, {})
                sources = {n: embedded(as_webp(pictures[n])) for n in captions if n in pictures}
                yield "gallery", captions, sources
            case _ if block.notna().any(axis=None):
                yield table_part(block)


def _about_study(material: Material) -> Iterator[Part]:
    inputs, design = material.provenance["inputs"], material.provenance["design"] or {"notes": []}
    if len(names := material.tables.get("dimensions", {}).get("dimension", [])):
        descriptions = material.descriptions
        if any(name in descriptions for name in names):
            table = pd.DataFrame({"dimension": names, "meaning": names.map(descriptions)})
            yield "folded", "What the dimensions mean", [table_part(table)], len(names) <= 20
        else:
            yield "text", f"The dimensions are {listing(names, 30)}."
        if material.provenance["study"]["similarity"]:
            said = "They were derived by MDS. To see what each means, look at its ends under Data."
            yield "text", said
    for title, notes in (
        ("What was set aside or limited", [*inputs["notes"], *design["notes"]]),
        ("How the files were read", inputs["understood"]),
    ):
        if notes:
            yield "folded", f"{title} ({len(notes)})", [("note", own) for own in notes], False


def _figures(
    material: Material, name: str, figures: Sequence[Drawn], links: Links
) -> Iterator[tuple[str, Part]]:
    """Those of one analysis, each with its group."""
    for analysis, plot, rendered in figures:
        if analysis == name:
            filled = [own for own in plot.tables if len(material.tables.get(own, ()))]
            sources = filled or _tables(material, name)[:1]
            yield plot.group, figure_part(plot, rendered, sources, links)


def _tables(material: Material, analysis: str) -> list[str]:
    return [own.name for own in tables_of(analysis) if own.name in material.tables]


def render_page(
    material: Material, analyses: Mapping[str, Analysis], figures: Sequence[Drawn], links: Links
) -> str:
    question, lead, sections = "", list[Part](), {}
    for name, analysis in analyses.items():
        tables, drawn = _tables(material, name), list(_figures(material, name, figures, links))
        parts: list[Part] = [("finding", own) for own in analysis.findings(material)]
        if parts and not lead:
            question, lead = analysis.question, [parts.pop(0), *(own for _, own in drawn[:1])]
            drawn = drawn[1:]
        every = [*(material.tables[own] for own in tables), Figures()]
        parts += _parts(analysis.section(material) if analysis.section else every, material, drawn)
        if parts:
            asked = [("question", analysis.question)] * (analysis.question not in ("", question))
            files = {f"{own}.csv": links.table(f"{own}.csv") for own in tables}
            sections[name] = analysis.title, [*asked, *parts], files
    glossary, answer = Glossary.of(material), lead or [("finding", prose.NOTHING_FOUND)]
    notice = material.provenance.get("old_release_notice")
    scope = [("text", text) for text in (prose.scope(material), notice) if text]
    lead = together([*answer, *scope], glossary)
    sections = {"study": ("The study", list(_about_study(material)), {})} | sections
    methods = [_OLD_METHODS] if notice else prose.methods(material)
    return fill(
        "report",
        provenance=material.provenance,
        question=question,
        lead=lead,
        sections={
            name: (title, list(explained(parts, glossary)), files)
            for name, (title, parts, files) in sections.items()
            if parts
        },
        questions={name: own.question for name, own in analyses.items()},
        methods=methods,
        references=cited_in(methods),
        settings=links.table(PROVENANCE),
    )
