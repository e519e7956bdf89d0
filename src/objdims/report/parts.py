"""What a page's template shows: tables, figures and text, with their terms explained."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from objdims.analyses.material import Plot
from objdims.figures.files import Rendered
from objdims.report.terms import Glossary

Part = tuple[Any, ...]  # The name of a macro of parts.html.j2, and its arguments.
_TITLES = {
    "r2": "R²",
    "sem": "SE",
    "chance_r2": "chance R²",
    "p": "uncorrected p",
    "p_fwe": "corrected p",
    "p_corrected": "corrected p",
    "p_study": "corrected p",
    "p_group": "p over subjects",
    "low": "95% from",
    "high": "95% to",
    "ceiling_low": "ceiling from",
    "ceiling_high": "ceiling to",
    "half_width": "error of one prediction (90%)",
    "coverage": "share within that",
    "rdm_similarity": "RDM similarity",
    "validation_sd": "SD",
    "other": "compared with",
    "own_r2": "R² alone",
    "other_r2": "R² of the other",
    "image_r2": "R² from one image, all draws",
    "object_r2": "R² from all images, all draws",
    "r2_without": "R² without those objects",
    "share": "share lost",
    "objects": "most influential objects",
    "explained": "R² over its ceiling",
    "n_sets": "exemplar sets",
    "n_subjects": "subjects",
    "n_targets": "targets",
    "n_reliable": "reliable targets",
    "training": "training level",
    "training_seconds": "seconds per fold",
}


@dataclass(frozen=True)
class Links:
    """Folders as they are seen from the page."""

    figures: str
    tables: str = ""

    def figure(self, name: str) -> str:
        return quote(f"{self.figures}/{name}")

    def table(self, name: str) -> str:
        return quote(f"{self.tables}/{name}".removeprefix("/"))


def _cell(column: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if column in ("million_parameters", "training_seconds"):
            return f"{value:,.1f}"
        significant = column in ("p", "half_width") or column.startswith("p_")
        return f"{value:.3g}" if significant else f"{value:z.3f}"
    return str(value)


def embedded(webp: bytes) -> str:
    return f"data:image/webp;base64,{base64.b64encode(webp).decode()}"


def table_part(table: pd.DataFrame, titles: Sequence[str] = ()) -> Part:
    """Without titles, the columns are those of our tables, and empty ones are left out."""
    if not titles:
        table = table.dropna(axis=1, how="all")
        if "out_of" in table:
            counts = table["above_chance"].astype(str) + " of " + table["out_of"].astype(str)
            table = table.assign(above_chance=counts).drop(columns="out_of")
        names = map(str, table.columns)
        titles = [_TITLES.get(n, n.replace("_r2", " R²").replace("_", " ")) for n in names]
    rows = [[_cell(str(n), own) for n, own in row.items()] for row in table.to_dict("records")]
    return "table", titles, list(map(pd.api.types.is_numeric_dtype, table.dtypes)), rows


def figure_part(plot: Plot, rendered: Rendered, tables: Iterable[str], links: Links) -> Part:
    kinds = sorted(rendered.files, key=["svg", "pdf", "png"].index)
    files = {kind.upper(): links.figure(f"{plot.name}.{kind}") for kind in kinds}
    files |= {f"{name}.csv": links.table(f"{name}.csv") for name in tables}
    width = round(0.85 * rendered.preview_width)
    return "figure", plot.caption, embedded(rendered.preview), width, files


def _words(part: Part) -> list[str]:
    match part:
        case ("table", titles, numeric, rows):
            cells = (
                cell for row in rows for cell, own in zip(row, numeric, strict=True) if not own
            )
            return [*titles, *dict.fromkeys(cells)]
        case ("gallery", captions, _):
            return list(captions.values())
    return [part[1]]


def explained(parts: Iterable[Part], glossary: Glossary) -> Iterator[Part]:
    """After each part, the terms that it brings up. A heading's wait for what follows it."""
    waiting: list[str] = []
    for part in parts:
        if part[0] == "folded":
            _, title, inside, is_open = part
            own = glossary if is_open else glossary.aside()
            yield "folded", title, list(explained(inside, own)), is_open
            continue
        yield part
        waiting += _words(part)
        if part[0] not in ("heading", "question"):
            if terms := glossary.meet(waiting):
                yield "terms", terms
            waiting = []


def together(parts: Sequence[Part], glossary: Glossary) -> list[Part]:
    """The terms of all these parts come after the last."""
    terms = glossary.meet(text for part in parts for text in _words(part))
    return [*parts, *[("terms", terms)] * bool(terms)]


def fill(template: str, **values: Any) -> str:
    loader = PackageLoader("objdims.report", ".")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template(f"{template}.html.j2").render(values)
