"""The files that an earlier command wrote to a directory, by that command's own index."""

from pathlib import Path

from objdims.io.files import read_record
from objdims.io.results import FIGURE_INDEX, PROVENANCE

FIGURES_DIRECTORY, TABLES_DIRECTORY = "figures", "tables"
_FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


def list_report_figures(directory: Path) -> set[str]:
    """Return the possible relative paths of the report's figures, and of their index."""
    index_path = directory / FIGURES_DIRECTORY / FIGURE_INDEX
    if not index_path.is_file():
        return set()
    names = [entry["name"] for entry in read_record(index_path, "figures")["figures"]]
    file_names = [FIGURE_INDEX, *(name + suffix for name in names for suffix in _FIGURE_SUFFIXES)]
    return {f"{FIGURES_DIRECTORY}/{file_name}" for file_name in file_names}


def list_result_files(directory: Path) -> set[str]:
    """Return the relative paths of the tables, models and maps of the results in `directory`."""
    if not (directory / PROVENANCE).is_file():
        return set()
    return set(read_record(directory / PROVENANCE, "results").get("files", ()))
