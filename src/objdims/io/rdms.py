"""RDM files and folders, read into regions and subjects, with an account of how."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import natural_order
from objdims.core.rdms import Rdms
from objdims.io import rdm_subjects, rdm_variables
from objdims.io.matrix_sheet import read_sheet
from objdims.io.rdm_kind import SIMILARITY, Evidence, as_dissimilarities, share_evidence
from objdims.io.rdm_order import Order
from objdims.io.rdm_scans import Scan
from objdims.io.rdm_series import require_exchangeable_subjects
from objdims.io.rdm_tags import HOW_TO_NAME, Tags, names_a_subject, tag_names

_OFTEN_OTHER_THINGS = {".txt", ".dat", ".npz", ".h5", ".hdf5", ".xls", ".xlsm", ".ods"}
_IN_FOLDERS = {".npy", ".mat", ".csv", ".tsv", ".xlsx", *_OFTEN_OTHER_THINGS}


@dataclass
class RdmSource:
    """A file or folder that has been read, but whose kind is not yet settled."""

    path: Path
    regions: dict[str, Evidence] = field(default_factory=dict)
    layouts: list[str] = field(default_factory=list)
    orders: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    file_notes: list[str] = field(default_factory=list)
    understood: list[str] = field(default_factory=list)

    def apparent_kinds(self) -> set[str | None]:
        return {kind for evidence in self.regions.values() for kind in evidence.kinds}

    def notes(self) -> list[str]:
        name = self.path.absolute().name
        set_aside = [f"{name}: set aside {what}." for what in dict.fromkeys(self.set_aside)]
        return set_aside + self.file_notes

    def settle(
        self, stated: str | None, elsewhere: Iterable[str | None] = (), for_dimensions: bool = False
    ) -> list[Rdms]:
        """Each region's dissimilarities. `elsewhere` has the apparent kinds of the other files."""
        name, regions, described = self.path.absolute().name, [], defaultdict(list)
        others = {*elsewhere, *(self.apparent_kinds() if len(self.regions) > 1 else ())}
        for region, evidence in self.regions.items():
            kinds = evidence.settled(self.path, stated, others, for_dimensions)
            values = as_dissimilarities(evidence.scans, kinds)
            rdms, sessions = rdm_subjects.averaged(region, evidence.scans, values)
            regions.append(rdms)
            described[_people(rdms, sessions), _kind(evidence, kinds, stated)].append(region)
        self.understood = [
            f"{name} was read as {listing(dict.fromkeys(self.layouts), 3)}. The conditions come "
            f"from {' and '.join(dict.fromkeys(self.orders))}.",
            *(
                f"{name}, region{'s' * (len(own) > 1)} {listing(own, 100)}: {people}. {kind}"
                for (people, kind), own in described.items()
            ),
        ]
        return regions


def _people(rdms: Rdms, sessions: Sequence[int]) -> str:
    count, most = len(rdms.subjects), max(sessions)
    text = f"{count} subject{'s' * (count > 1)} ({listing(rdms.subjects, 100)})"
    counted = f"{min(sessions)} to {most}" if min(sessions) < most else most
    return text + f", each the mean of {counted} sessions" * (most > 1)


def _kind(evidence: Evidence, kinds: Sequence[str], stated: str | None) -> str:
    turned = "similarities, turned into dissimilarities"
    if len(set(kinds)) > 1:
        return f"The values of {evidence.similar_subjects(kinds)} are {turned}; the rest are not."
    if set(evidence.kinds) - {None, kinds[0]}:
        why = "as --rdm-kind says, although they look like the opposite"
    elif stated == kinds[0]:
        why = "as --rdm-kind says"
    elif None in evidence.kinds and evidence.is_named_dissimilarity:
        why = "as their name says"
    else:
        why = "as they show"
    return f"The values are {turned if SIMILARITY in kinds else 'dissimilarities'}, {why}."


def read_models(path: Path, order: Order) -> list[RdmSource]:
    """Each file of a folder is read on its own, unless they are people's."""
    set_aside: list[str] = []
    files = _files(path, order, set_aside) if path.is_dir() else []
    files = [file for file in files if not file.stem.lower().startswith("readme")]
    if not files or any(names_a_subject(str(file.relative_to(path))) for file in files):
        return [read_source(path, order, are_models=True)]
    sources = [read_source(file, order, are_models=True) for file in files]
    sources[0].set_aside += set_aside
    return sources


def _each_its_own(scans: Sequence[Scan]) -> list[Scan]:
    """Among models, one may well be called mean_luminance, or be the mean of two others."""
    return [
        replace(scan, tags=Tags(scan.tags.summary, "1")) if scan.tags.summary else scan
        for scan in scans
    ]


def read_source(path: Path, order: Order, are_models: bool = False) -> RdmSource:
    """A file, or a folder of subjects' files, names its region unless its contents do."""
    if not path.exists():
        raise ObjdimsError(f"There is no file {path}.")
    source = RdmSource(path)
    if path.is_dir():
        base, scans = path.absolute().name, _read_folder(source, order)
    else:
        base, scans = path.stem, _read_file(path, path.name, source, order)
        one_person = re.search(r"(?<![^_])sub-\d+(?![^_])", base)
        scans = _numbered(scans, Tags(subject=one_person[0] if one_person else ""), path)
    regions = defaultdict(list)
    are_people = not are_models or any(names_a_subject(scan.tags.subject) for scan in scans)
    for scan in scans if are_people else _each_its_own(scans):
        parts = (scan.tags.region or base, scan.tags.variant, scan.tags.time)
        regions[" ".join(filter(None, parts))].append(scan)
    for region, own in regions.items():
        own = rdm_subjects.aligned(own, source.set_aside)
        if are_people:
            require_exchangeable_subjects(own, path)
        if own := rdm_subjects.of_people(own, path, source.set_aside) if are_people else own:
            own = rdm_subjects.without_codes(own, source.set_aside)
            source.regions[region] = Evidence(own, len(regions) == 1, path)
    if not source.regions:
        raise ObjdimsError(f"{path} holds no RDMs.")
    share_evidence(list(source.regions.values()))
    return source


def _read_file(file: Path, name: str, source: RdmSource, order: Order) -> list[Scan]:
    if file.suffix.lower() in (".pkl", ".pickle"):
        raise ObjdimsError(f"{file} is a pickle, which could run code. Save it as HDF5 or .npz.")
    has_variables = file.suffix.lower() in rdm_variables.SUFFIXES
    reading = rdm_variables.read_variables(file, order) if has_variables else read_sheet(file)
    scans = []
    for scan in reading.scans:
        if np.isinf(scan.values).any():
            raise ObjdimsError(f"{file} holds infinite values. Leave such cells empty (NaN).")
        labelled, origin = order.label(scan, file)
        scans.append(replace(labelled, source=name))
        source.orders.append(origin)
    source.layouts.append(reading.layout)
    source.set_aside += reading.set_aside
    source.file_notes += reading.notes
    return scans


def _numbered(scans: Sequence[Scan], outer: Tags, file: Path) -> list[Scan]:
    """RDMs of one file that nothing tells apart are subjects, unless the file is one subject's."""
    sizes, seen, result = Counter(scan.tags for scan in scans), Counter[Tags](), []
    for scan in scans:
        tags = scan.tags.within(outer)
        seen[scan.tags] += 1
        if sizes[scan.tags] > 1 and outer.subject and not outer.summary and not scan.tags.subject:
            raise ObjdimsError(
                f"{file} holds {sizes[scan.tags]} RDMs, which could be one subject's sessions, "
                "regions or time points, or a region's subjects. For a region, name the file "
                f"roi-NAME; otherwise save each RDM in a file of its own, {HOW_TO_NAME}, or in a "
                ".mat or .npz beside a variable called sessions, regions or times."
            )
        subject = tags.subject or str(seen[scan.tags])
        result.append(replace(scan, tags=replace(tags, subject=subject)))
    return result


def _files(folder: Path, order: Order, set_aside: list[str]) -> list[Path]:
    """Those in the folder itself or, if it has no RDM files, in its subfolders."""
    for pattern, at_top in (("[!.~]*", True), ("[!.~]*/**/[!.~]*", False)):
        entries = sorted(folder.glob(pattern), key=lambda file: natural_order(str(file)))
        entries = [file for file in entries if not (order.path and file.samefile(order.path))]
        files = [f for f in entries if f.suffix.lower() in _IN_FOLDERS]
        if any(not file.stem.lower().startswith("readme") for file in files):
            others = [f.name for f in entries if f not in files and (f.is_file() or at_top)]
            set_aside += [f"{listing(others)}: not RDM files"] * bool(others)
            return files
    raise ObjdimsError(f"{folder} holds no RDMs.")


def _read_folder(source: RdmSource, order: Order) -> list[Scan]:
    folder, read, faults = source.path, {}, {}
    for file in _files(folder, order, source.set_aside):
        inner = file.relative_to(folder)
        try:
            read[inner] = _read_file(file, inner.as_posix(), source, order)
        except ObjdimsError as error:
            faults[inner] = error
    foreign = _OFTEN_OTHER_THINGS - {file.suffix.lower() for file in read}
    all_tagged = all(names_a_subject(str(file)) for file in read)
    for file, fault in faults.items():
        # A subject's damaged file must stop the run; a README or a list of participants need not.
        unlike = all_tagged or file.suffix.lower() in foreign
        if not read or names_a_subject(str(file)) or not unlike:
            raise fault
        reason = "neither readable as an RDM nor named like the others"
        source.set_aside.append(f"{file.name}: {reason}")
    names = [file.with_suffix("").as_posix() for file in read]
    scans = []
    for file, name, outer in zip(read, names, tag_names(names, "subject", folder), strict=True):
        alone = len(set(names)) == 1 and len(read[file]) == 1
        scans += _numbered(read[file], Tags(subject=name) if alone else outer, folder / file)
    return scans
