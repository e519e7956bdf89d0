"""A finished study's figures and report, drawn again from what it stored: `objdims report`."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from objdims.analyses.material import Material
from objdims.analyses.work import Work
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import name_key, slug
from objdims.inputs.objects import column_for
from objdims.io.files import cache_root
from objdims.io.illustrations import ILLUSTRATIONS, as_pictures, read_illustrations
from objdims.io.nifti import read_volume
from objdims.io.objects import LABEL, read_objects
from objdims.io.out_folder import is_managed, staged_in
from objdims.io.results import MAPS, PROVENANCE, REPORT, Results, load_results
from objdims.io.tables import write_table
from objdims.report.labels import objects_in, relabelled, strangers
from objdims.report.parts import Links
from objdims.report.subset import of_networks
from objdims.runner.earlier_outputs import FIGURES_DIRECTORY, TABLES_DIRECTORY, list_report_figures
from objdims.runner.old_results import complete_old_results
from objdims.runner.old_verdicts import add_missing_verdicts
from objdims.runner.present import write_report


def stored_material(results: Results) -> Material:
    """Results from before format version 5 have no pictures."""
    provenance, path = results.provenance, results.folder / ILLUSTRATIONS
    thumbnails, extras = read_illustrations(path) if path.exists() else ({}, {})
    maps = {
        Path(name).name.removesuffix(".nii.gz"): read_volume(results.verified(name))
        for name in provenance["files"]
        if name.startswith(f"{MAPS}/")
    }
    material = Material(provenance, results.read_all(), as_pictures(thumbnails), maps, extras)
    return complete_old_results(add_missing_verdicts(material))


def _with_words(material: Material, given: Mapping[str, Mapping[str, str]]) -> Material:
    study = dict(material.provenance["study"])
    for key, words in given.items():
        if unknown := strangers(material, words):
            raise ObjdimsError(
                f"{key}: no network, dimension, family or region is called {unknown}. Objects get "
                "their labels from --objects."
            )
        keys = set(map(name_key, words))
        study[key] = {n: own for n, own in study.get(key, {}).items() if name_key(n) not in keys}
        study[key] |= words
    return replace(material, provenance={**material.provenance, "study": study})


def _object_labels(material: Material, path: Path) -> dict[str, str]:
    objects = objects_in(material)
    if not (labels := column_for(read_objects(path), LABEL, objects)):
        raise ObjdimsError(
            f"{path} gives no label to any of the objects ({listing(objects, 3)}). It needs the "
            "columns object and label."
        )
    return labels


def _default_folder(results: Results) -> Path:
    """Not one that DVC owns, nor one whose figures could not be drawn again."""
    is_ours = is_managed(results.folder, PROVENANCE) and (results.folder / ILLUSTRATIONS).exists()
    return results.folder if is_ours else Path("reports", slug(results.provenance["study"]["name"]))


def _require_same_study(results: Results, out: Path) -> None:
    if (copy := out / TABLES_DIRECTORY / PROVENANCE).exists():
        both = results.provenance, load_results(copy.parent).provenance
        ours, theirs = (set(own["inputs"]["hashes"].items()) for own in both)
        is_related = ours <= theirs or theirs <= ours
        if not is_related or both[0]["study"]["name"] != both[1]["study"]["name"]:
            raise ObjdimsError(f"{out} holds the report of other data. Choose another --out.")


def chosen(
    results: Results,
    networks: Sequence[str],
    objects: str | Path | None,
    words: Mapping[str, Mapping[str, str]],
) -> Material:
    """`words` holds the labels and descriptions that go before the study's own."""
    material = _with_words(stored_material(results), words)
    material = relabelled(material, _object_labels(material, Path(objects)) if objects else {})
    return of_networks(material, networks) if networks else material


def redraw(
    results: Results,
    material: Material,
    out: Path | None,
    with_svg: bool,
    objects_path: Path | None,
) -> Path:
    """Returns the page. Away from the results it gets copies of the tables that it links to."""
    out = out or _default_folder(results)
    in_place = out.resolve() == results.folder.resolve() == _default_folder(results).resolve()
    if not in_place and (out / PROVENANCE).exists():
        raise ObjdimsError(
            f"{out} holds results, whose report would be lost. Choose another --out."
        )
    _require_same_study(results, out)
    links = Links(FIGURES_DIRECTORY, "" if in_place else TABLES_DIRECTORY)
    table_files = [f"{name}.csv" for name in results.tables]
    input_paths = [results.folder / name for name in (PROVENANCE, *table_files)]
    if objects_path:
        input_paths.append(objects_path)

    def is_outdated(name: str) -> bool:
        return name in earlier_figures or name.startswith(f"{TABLES_DIRECTORY}/")

    with staged_in(out, [REPORT], is_outdated, input_paths) as staging:
        earlier_figures = list_report_figures(out)
        # Earlier SVG files are drawn again, or they would be removed as outdated.
        has_svg = any(name.endswith(".svg") and (out / name).exists() for name in earlier_figures)
        work = Work(folder=cache_root() / "work")
        write_report(material, staging, links, work, with_svg or has_svg)
        if not in_place:
            _copy_tables(results, staging / TABLES_DIRECTORY)
    return out / REPORT


def _copy_tables(results: Results, directory: Path) -> None:
    """Copy the provenance and the tables, and write any tables derived for old results."""
    directory.mkdir()
    for name in (PROVENANCE, *(f"{table}.csv" for table in results.tables)):
        shutil.copyfile(results.folder / name, directory / name)
    tables = complete_old_results(Material(results.provenance, results.read_all())).tables
    for name in tables.keys() - set(results.tables):
        write_table(directory / f"{name}.csv", tables[name])
