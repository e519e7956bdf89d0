"""A study from start to end, with no git and no DVC."""

import logging
from pathlib import Path, PurePosixPath

from objdims.analyses import tables_of
from objdims.config.settings import Settings
from objdims.config.study import Study
from objdims.core.errors import Problems
from objdims.core.inputs import Inputs
from objdims.inputs.joining import read_inputs
from objdims.io.features import MARKERS
from objdims.io.illustrations import ILLUSTRATIONS
from objdims.io.out_folder import staged_in
from objdims.io.output_files import list_input_files
from objdims.io.results import PROVENANCE, REPORT, SUMMARY, Results, load_results
from objdims.runner.analyse import analyses_of, check_settings
from objdims.runner.earlier_outputs import FIGURES_DIRECTORY, list_report_figures, list_result_files
from objdims.runner.job import Job
from objdims.runner.prepare import prepare
from objdims.runner.present import present
from objdims.runner.results import write_results
from objdims.runner.same_study import choose_experiment, require_same_study, write_sources

_log = logging.getLogger(__name__)


def check_study(study: Study, settings: Settings) -> Inputs:
    """All that can be known to be wrong before a network loads."""
    inputs = read_inputs(study, problems := Problems())
    check_settings(study, settings, inputs, problems)
    return inputs


def _list_sources(study: Study) -> list[Path]:
    """Return every path that the study reads, with feature patterns expanded."""
    feature_directories = [path for name in study.sets for path in study.ready_made(name).values()]
    return list(dict.fromkeys([*study.paths(), *feature_directories]))


def run_study(study: Study, settings: Settings, out: Path) -> Results:
    """Networks that fail are named in the results' provenance. The others' results are written."""
    inputs = check_study(study, settings)
    for line in inputs.account():
        _log.info("%s", line)
    chosen = analyses_of(study, inputs)
    tables = [own for name in chosen for own in tables_of(name) if own.applies(study)]
    expected = [PROVENANCE, SUMMARY, REPORT, ILLUSTRATIONS, *(f"{own.name}.csv" for own in tables)]
    input_paths = [path for source in _list_sources(study) for path in list_input_files(source)]

    def is_outdated(name: str) -> bool:
        """Features stay, unless they would be taken for part of those just written."""
        path = PurePosixPath(name)
        if path.parts[0] == "features":
            return path.name in MARKERS and path.parent.as_posix() in rewritten
        return name in earlier_files

    with staged_in(out, expected, is_outdated, input_paths) as staging:
        if not settings.overwrite:
            require_same_study(study, out)
        earlier_files = list_result_files(out) | list_report_figures(out)
        write_sources(study, out, staging, choose_experiment(study, inputs, out))
        job = Job(study, settings, staging, staging / FIGURES_DIRECTORY, staging / "features")
        present(job, inputs, write_results(job, prepare(job, inputs)))
        rewritten = {path.relative_to(staging).as_posix() for path in job.features.glob("*/*")}
    return load_results(out)
