"""Writing a study's tables, read-outs, headline numbers and provenance."""

import json
import os
import platform
from collections import defaultdict
from collections.abc import Iterable
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from objdims.analyses import all_analyses, all_tables
from objdims.analyses.analysis import Output
from objdims.analyses.data.tables import OVERVIEW
from objdims.analyses.material import Material
from objdims.analyses.shared.reliability import list_unreliable_dimensions, revoke_verdicts
from objdims.config.networks import LIBRARIES
from objdims.config.settings import PLACEMENT
from objdims.config.study import Study
from objdims.core.inputs import Inputs
from objdims.core.kinds import GIVEN_RDM, HYPOTHESIS
from objdims.core.names import slug
from objdims.core.table import where
from objdims.core.version import __version__
from objdims.inputs.frames import as_recorded
from objdims.io.encoders import ENCODERS, write_encoder
from objdims.io.files import file_sha256, write_record, write_text
from objdims.io.nifti import write_volume
from objdims.io.readouts import READOUTS, write_readout
from objdims.io.results import MAPS, PROVENANCE, SUMMARY
from objdims.io.tables import COUNTS, TEXT_COLUMNS, read_table, write_table
from objdims.runner.analyse import analyse, working
from objdims.runner.job import Failures, Job
from objdims.runner.prepare import Prepared


def _write_tables(folder: Path, outputs: list[Output]) -> dict[str, list[str]]:
    """Returns the columns of text that each table has beyond the usual ones."""
    pieces, declared, text = defaultdict(list), all_tables(), {}
    for output in outputs:
        for name, piece in output.tables.items():
            pieces[name].append(piece)
    tables = {name: pd.concat(parts) for name, parts in pieces.items()}
    unreliable = list_unreliable_dimensions(tables)
    for name, joined in tables.items():
        about = declared[name]
        table = revoke_verdicts(joined, unreliable)
        if about.sorted_by:
            table = table.sort_values(about.sorted_by, kind="stable")
        own_units = table.columns if about.own_units is None else about.own_units
        write_table(folder / f"{name}.csv", table, own_units)
        text[name] = sorted(set(table.select_dtypes("str")) - TEXT_COLUMNS)
    return text


def _describe_inputs(inputs: Inputs) -> dict[str, Any]:
    stimuli = inputs.stimuli.items()
    sets = {n: {"n_images": len(own.images), "n_objects": len(own.objects)} for n, own in stimuli}
    regions = {
        rdms.region: {"n_subjects": len(rdms.subjects), "n_conditions": len(rdms.conditions)}
        for rdms in (*inputs.regions, *inputs.timecourses)
    }
    recorded = ("distance", "understood", "scope", "notes", "hashes")
    told = {name: getattr(inputs, name) for name in recorded}
    stress = inputs.stress and round(inputs.stress, 4)
    return {"sets": sets, "regions": regions, "stress": stress} | told


def _describe_layers(job: Job, network: str) -> list[dict[str, Any]]:
    layers = (own[job.study.set_name] for own in job.paired_layers(network))
    return [
        {"layer": f.layer, "n_units": f.values.shape[1], "recipe": f.recipe and f.recipe.to_dict()}
        for f in layers
    ]


def _describe_sources(job: Job, inputs: Inputs, failed: Failures) -> dict[str, Any]:
    names, given = working(job.study, failed), [{"layer": GIVEN_RDM, "recipe": None}]
    return {
        "networks": {name: _describe_layers(job, name) for name in names}
        | dict.fromkeys(inputs.hypotheses, given),
        "kinds": {name: job.study.kind(name) for name in names}
        | dict.fromkeys(inputs.hypotheses, HYPOTHESIS),
        "failed": failed,
    }


def overview(material: Material) -> pd.DataFrame:
    pieces = []
    for analysis in all_analyses(material.provenance["analyses"]).values():
        for name, scores in analysis.headline(material):
            table = scores.to_frame("value") if isinstance(scores, pd.Series) else scores
            table = table.reindex(list(material.provenance["networks"])).dropna(subset="value")
            pieces.append(table.reset_index(names="network").assign(score=name))
    numbers = dict.fromkeys(OVERVIEW.columns[2:], "float") | dict.fromkeys(COUNTS, "Int64")
    return OVERVIEW.stack(pieces).astype(numbers)


def _summary(table: pd.DataFrame, networks: Iterable[str]) -> str:
    rows = {name: where(table, network=name) for name in networks}
    numbers = {name: own.set_index("score")["value"].to_dict() for name, own in rows.items()}
    return json.dumps(numbers, indent=1) + "\n"


def _versions(study: Study) -> dict[str, str]:
    """Of the libraries that this study uses. A clone with pulled features may lack one."""
    models = " ".join(study.network(name).model for name in study.made)
    libraries = [own.replace("clip", "clip_torch") for own in LIBRARIES if f"{own}:" in models]
    used = ["numpy", "scipy", "scikit-learn", *["torch"] * bool(libraries), *libraries]
    found = {name: own.version for name in used for own in islice(distributions(name=name), 1)}
    return {"Python": platform.python_version()} | found


def write_results(job: Job, prepared: Prepared) -> Material:
    """Returns the tables as written, rounded, so that figures and sentences agree with them."""
    study, folder = job.study, job.results
    done, failed = analyse(job, prepared)
    outputs = list(done.values())
    text, readouts = _write_tables(folder, outputs), {}
    about, encoders = (
        {"objdims": __version__, "study": study.name, "synthetic": study.synthetic},
        {},
    )
    for readout in (own for output in outputs for own in output.readouts):
        readouts[readout.network] = name = f"{READOUTS}/{slug(readout.network)}.npz"
        write_readout(folder / name, readout, about)
    for encoder in (own for output in outputs for own in output.encoders):
        encoders[encoder.network] = name = f"{ENCODERS}/{slug(encoder.network)}.npz"
        write_encoder(folder / name, encoder, about)
    maps = {name: own for output in outputs for name, own in output.maps.items()}
    for name, volume in maps.items():
        write_volume(folder / MAPS / f"{name}.nii.gz", volume)
    provenance: dict[str, Any] = {
        "objdims": __version__,
        "study": study.with_paths(as_recorded).model_dump(mode="json"),
        "settings": job.settings.model_dump(mode="json", exclude=PLACEMENT),
        **_describe_sources(job, prepared.inputs, failed),
        "analyses": list(done),
        "versions": _versions(study),
        "inputs": _describe_inputs(prepared.inputs),
        "design": None,
        "readouts": readouts,
        "encoders": encoders,
        "figures": Path(os.path.relpath(job.figures, folder)).as_posix(),
        "text_columns": {name: columns for name, columns in text.items() if columns},
    } | {key: value for output in outputs for key, value in output.provenance.items()}
    if "k" in (provenance["design"] or ()):
        provenance["settings"]["k"] = provenance["design"]["k"]
    tables = {name: read_table(folder / f"{name}.csv", columns) for name, columns in text.items()}
    extras = {key: value for output in outputs for key, value in output.extras.items()}
    material = Material(provenance, tables, maps=maps, extras=extras)
    write_table(path := folder / "overview.csv", overview(material))
    tables["overview"] = read_table(path)
    write_text(folder / SUMMARY, _summary(tables["overview"], provenance["networks"]))
    files = [SUMMARY, *(f"{name}.csv" for name in tables), *readouts.values()]
    files += [*encoders.values(), *(f"{MAPS}/{name}.nii.gz" for name in maps)]
    provenance["files"] = {name: file_sha256(folder / name) for name in files}
    write_record(folder / PROVENANCE, "results", provenance)
    return material
