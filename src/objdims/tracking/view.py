"""The columns and charts that MLflow's UI opens on. Their format is a detail of that UI."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from objdims.analyses import all_scores, all_tables

_RUN_NAME = "attributes.`Run Name`"
_MOST_SETTINGS, _MOST_DIMENSIONS, _MOST_CHARTED = 4, 20, 3


def _scores(metrics: Collection[str]) -> dict[str, str]:
    """With their titles. An added analysis need not declare one."""
    known = {name: own.brief for name, own in all_scores().items() if name in metrics}
    ends = tuple(f"_{column}" for column in all_tables()["overview"].columns)
    others = [name for name in metrics if "/" not in name and not name.endswith(ends)]
    return known | {name: name for name in others if name not in known}


def _settings(params: Sequence[Mapping[str, str]]) -> list[str]:
    keys = dict.fromkeys(key for own in params for key in own if "/" not in key)
    varied = [key for key in keys if len({own[key] for own in params if key in own}) > 1]
    return [key for key in varied if key != "network"][:_MOST_SETTINGS]


def _with_tests(score: str, metrics: Collection[str]) -> list[str]:
    """The score, and then what best says whether it is above chance."""
    for columns in (("above_chance", "p_fwe", "chance"), ("low", "high")):
        if keys := [key for own in columns if (key := f"{score}_{own}") in metrics]:
            return [score, *keys]
    return [score]


def _widths(
    scores: Sequence[str], settings: Sequence[str], metrics: Collection[str]
) -> dict[str, int]:
    """Of the table's columns, in their order."""
    split = "exemplar" if "pcr_exemplar_r2" in scores else "object"
    each = [key for key in metrics if re.fullmatch(f"scores/pcr/{split}/[^/]+/[^/]+/r2", key)]
    keys = [key for name in scores for key in _with_tests(name, metrics)] + each[:_MOST_DIMENSIONS]
    names = [("metrics", key) for key in keys]
    first = len(_with_tests(scores[0], metrics))
    names[first:first] = [("params", key) for key in settings]
    return {f"{kind}.`{name}`": 50 + 7 * len(name) for kind, name in names}


def _sections(scores: Mapping[str, str], metrics: Collection[str]) -> dict[str, list[str]]:
    """The UI titles a chart by its metric, so the words are those of its section."""
    sections: dict[str, list[str]] = {}
    for name, title in scores.items():
        curve = re.sub(r"^pcr_(\w+)_r2$", r"curves_by_k/\1/r2", name)
        sections.setdefault(
            title, _with_tests(name, metrics)[:2] if curve == name else [name, curve]
        )
    return dict(list(sections.items())[:_MOST_CHARTED])


def _chart(key: str, section: str) -> dict[str, Any]:
    chart = {"uuid": key, "metricKey": key, "metricSectionId": section, "isGenerated": False}
    line = {"xAxisKey": "step", "scaleType": "linear", "lineSmoothness": 0, "displayPoints": True}
    return chart | ({"type": "LINE", **line} if "_by_k/" in key else {"type": "BAR"})


def view_of(params: Sequence[Mapping[str, str]], metrics: Collection[str]) -> dict[str, Any]:
    """For runs with these parameters, which have these metrics between them."""
    scores, view = _scores(metrics), {"runsHiddenMode": "SHOW_ALL", "runListHidden": False}
    if not scores:
        return view
    widths, sections = _widths(list(scores), _settings(params), metrics), _sections(scores, metrics)
    charts = [_chart(key, title) for title, keys in sections.items() for key in keys]
    height = min(900, max(360, 190 + 22 * len(params)))  # Or the bars have no room for values.
    look = {"display": True, "isReordered": True, "columns": 2, "cardHeight": height}
    return view | {
        "orderByKey": next(iter(widths)),
        "orderByAsc": False,
        "selectedColumns": list(widths),
        "columnOrder": [_RUN_NAME, *widths],
        "columnWidths": {_RUN_NAME: 250} | widths,
        "compareRunCharts": charts,
        "compareRunSections": [{"uuid": title, "name": title, **look} for title in sections],
        "isAccordionReordered": True,
        # The UI adds a chart for every metric. Emptying its search box shows those.
        "chartsSearchFilter": f"^({'|'.join(own['metricKey'] for own in charts)})$",
    }
