"""Results as MLflow runs: one for each network and setting."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isnan, nan
from typing import Any

import pandas as pd

from objdims.analyses import all_tables
from objdims.core.kinds import IMAGE
from objdims.core.names import slug
from objdims.core.table import Table, where
from objdims.core.verdicts import NOT_TESTED
from objdims.io.files import content_key
from objdims.io.results import Results, overview_of

_LONGEST_KEY, _LONGEST_VALUE = 250, 6000
OLD_HEADLINE = "_/"  # Began the keys of headline scores before 0.7.0.
_OF_REPORT = ("labels", "descriptions", "explain")
_OF_PCR = ("k", "k_grid", "n_components")


@dataclass(frozen=True)
class RunRecord:
    key: str  # The same for the same study, network, settings, inputs and numbers.
    name: str
    network: str
    params: dict[str, str]
    metrics: list[tuple[str, float, int]]


def _path(*parts: object) -> str:
    return "/".join(slug(str(part)) for part in parts)


def _key(key: str) -> str:
    return key if len(key) <= _LONGEST_KEY else f"{key[:200]}-{content_key(key)[:12]}"


def _flatten(value: Any, *path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _flatten(item, *path, *name.split("/"))
    elif value is not None:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield _key(_path(*path)), text[:_LONGEST_VALUE]


def _steps(values: pd.Series) -> list[int]:
    """MLflow's steps are whole numbers, so seconds become milliseconds."""
    filled = values.fillna(0)
    return (filled * (1000 if (filled % 1).any() else 1)).round().astype(int).tolist()


def _metrics(
    about: Table, table: pd.DataFrame, network: str, k: int
) -> Iterator[tuple[str, float, int]]:
    name, step = about.name, about.step
    labels = [key for key in about.keys if key not in ("network", step)]
    rows = table[table["network"] == network] if "network" in table else table
    if rows.empty:
        return
    if "verdict" in rows and (rows["verdict"] == NOT_TESTED).all():
        rows = rows.drop(columns="predicted", errors="ignore")  # A 0 would read as a failure.
    # A lone layer stays out of the key, so that networks' keys match and chart together.
    labels = [label for label in labels if label != "layer" or rows[label].nunique() > 1]
    columns = [c for c in rows.select_dtypes(["number", "bool"]) if c not in (*labels, step)]
    # MLflow's table and bars show a series' last step, so the run's own k has keys of its own.
    parts = {name: rows}
    if step == "k" and rows["k"].notna().any():
        parts = {name: rows[rows["k"].fillna(k) == k], f"{name}_by_k": rows.dropna(subset="k")}
    for prefix, part in parts.items():
        steps = _steps(part[step]) if step else [0] * len(part)
        paths = [_path(prefix, *own) for own in part[labels].to_numpy()]
        for column, values in zip(
            columns, part[columns].to_numpy(float, na_value=nan).T.tolist(), strict=True
        ):
            end, points = slug(column), zip(paths, values, steps, strict=True)
            yield from ((_key(f"{path}/{end}"), v, at) for path, v, at in points if not isnan(v))


def _if_fewer(table: pd.DataFrame, n_permutations: int) -> pd.DataFrame:
    """A row's number of permutations is logged only if it is not the run's parameter."""
    return table.replace({"n_permutations": {n_permutations: nan}})


def run_records(results: Results) -> list[RunRecord]:
    provenance = results.provenance
    study = {key: own for key, own in provenance["study"].items() if key not in _OF_REPORT}
    settings, overview = provenance["settings"], overview_of(results)
    logged = [own for name, own in all_tables().items() if own.logged and name in results.tables]
    tables = [(own, _if_fewer(results[own.name], settings["n_permutations"])) for own in logged]
    records = []
    for network, layers in provenance["networks"].items():
        about = {"network": network, "objdims": provenance["objdims"], "study": study}
        about |= {
            "layers": {layer["layer"]: layer for layer in layers},
            "sha256": provenance["inputs"]["hashes"],
        }
        # Without the paper's read-out, another k is no other run.
        is_image = provenance.get("kinds", {}).get(network, IMAGE) == IMAGE
        has_k = is_image and not (study.get("responses") and provenance["design"] is None)
        own = {name: value for name, value in settings.items() if has_k or name not in _OF_PCR}
        params = dict(_flatten(own | about))
        metrics = [m for about in tables for m in _metrics(*about, network, settings["k"])]
        scores = where(overview, network=network).set_index("score").drop(columns="network")
        # As every release has made it, so that results that were logged are known again.
        values = [(OLD_HEADLINE + str(name), own, 0) for name, own in scores["value"].items()]
        key = content_key(params, sorted(values + metrics))
        for (score, column), value in scores.astype(float).stack().dropna().to_dict().items():
            metrics.append((score if column == "value" else f"{score}_{column}", value, 0))
        name = network + f", k={settings['k']}" * (has_k and "k" in (provenance["design"] or ()))
        records.append(RunRecord(key, name, network, params, metrics))
    return records
