"""RDMs written so that `--rdms` reads them back: one as a labelled sheet, or several as a .npz."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import scipy

from objdims.core.errors import ObjdimsError
from objdims.core.rdms import Rdms
from objdims.io.files import replacing, write_text
from objdims.io.nifti import is_nifti
from objdims.io.rdm_kind import DISSIMILARITY
from objdims.io.tables import as_text


def require_writable(out: Path, is_searched: bool, overwrite: bool) -> None:
    if not (is_nifti(out) if is_searched else out.suffix.lower() in (".csv", ".npz")):
        wanted = ".nii or .nii.gz for a searchlight" if is_searched else ".csv or .npz"
        raise ObjdimsError(f"--out must end in {wanted}, and {out.name} does not.")
    if out.is_dir() or (out.exists() and not overwrite):
        raise ObjdimsError(f"{out} exists. Choose another --out, or replace it with --overwrite.")


def write_rdms(out: Path, regions: Sequence[Rdms]) -> None:
    """A pair that a subject or region lacks is empty."""
    names = list(dict.fromkeys(name for own in regions for name in own.conditions))
    place, rows, squares = {name: index for index, name in enumerate(names)}, [], []
    for own in regions:
        cells = np.ix_(*[[place[name] for name in own.conditions]] * 2)
        times = [np.nan] if own.times is None else own.times.tolist()
        rows += [(own.region, subject, time) for subject in own.subjects for time in times]
        for values in own.values.reshape(-1, own.values.shape[-1]):
            squares.append(np.where(np.eye(len(names)), 0, np.nan))
            squares[-1][cells] = scipy.spatial.distance.squareform(values)
    if out.suffix.lower() == ".csv":
        if len(squares) > 1:
            raise ObjdimsError(
                f"There are {len(squares)} RDMs, one for each subject, region and time bin, and a "
                f"sheet holds one. Write them to {out.with_suffix('.npz')}."
            )
        labels = list(map(as_text, names))
        table = pd.DataFrame(squares[0], labels, labels).rename_axis(DISSIMILARITY)
        write_text(out, table.to_csv(lineterminator="\n"))
        return
    about = dict(
        zip(("regions", "subjects", "times"), map(np.array, zip(*rows, strict=True)), strict=True)
    )
    if regions[0].times is None:
        del about["times"]
    about["kind"] = np.array(DISSIMILARITY)
    with replacing(out) as partial, partial.open("wb") as file:
        np.savez(file, rdms=np.stack(squares), conditions=names, allow_pickle=False, **about)
