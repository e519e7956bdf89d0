"""RDMs from responses, outside a study: `objdims rdm`."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from objdims.config.recordings import Recorded
from objdims.core.errors import ObjdimsError, Problems
from objdims.core.progress import progress
from objdims.core.rdms import Rdms
from objdims.core.recordings import Searchlight, Volume
from objdims.core.sheets import Account
from objdims.inputs import response_rdms
from objdims.inputs.populations import join_recordings, read_recordings
from objdims.io import nifti, rdm_output
from objdims.io.output_files import require_not_input

_log = logging.getLogger(__name__)


def _sphere_rdms(lights: list[Searchlight], how: tuple[str, str]) -> tuple[Volume, list[Rdms]]:
    from objdims.analyses.searchlight.spheres import Spheres

    if len(lights) > 1 or len(lights[0].subjects) > 1:
        raise ObjdimsError(
            "A NIfTI file holds one subject's spheres. Give one file of one subject."
        )
    (light,), spheres = lights, Spheres(lights[0], how)
    n_pairs = len(light.conditions) * (len(light.conditions) - 1) // 2
    if n_pairs * np.prod(spheres.space.shape) > nifti.MOST_VALUES or n_pairs > nifti.MOST_VOLUMES:
        raise ObjdimsError(
            f"{n_pairs:,} pairs for each voxel are too many to write. `objdims run --searchlight` "
            "compares the spheres with networks or model RDMs without storing them."
        )
    blocks = progress("Searching, blocks", spheres.blocks())
    values = np.concatenate([next(spheres.rdms(own)).astype(np.float32) for own in blocks])
    names = tuple("_".join(map(str, own)) for own in spheres.centres.tolist())
    rdms = Rdms(light.region, names, light.conditions, values)
    return Volume(spheres.space, spheres.centres, values), [rdms]


def _as_frame(regions: list[Rdms], is_searched: bool) -> pd.DataFrame:
    """A row for each RDM, and a column for each pair of conditions."""
    pieces = []
    for own in regions:
        levels = {"region": [own.region], "voxel" if is_searched else "subject": own.subjects}
        levels |= {} if own.times is None else {"time": own.times.tolist()}
        index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        codes = np.triu_indices(len(own.conditions), 1)
        pairs = pd.MultiIndex([own.conditions] * 2, codes, names=["condition", "other"])
        pieces.append(pd.DataFrame(own.values.reshape(len(index), -1), index, pairs, copy=False))
    return pd.concat(pieces) if len(pieces) > 1 else pieces[0]


def make_rdms(keys: Recorded, out: Path | None, overwrite: bool) -> pd.DataFrame:
    if not keys.responses or keys.distance == "none":
        raise ObjdimsError("Give --responses and --conditions, and a distance other than none.")
    if out:
        require_not_input([out], [*keys.responses, *keys.conditions, *keys.mask])
        rdm_output.require_writable(out, bool(keys.searchlight), overwrite)
    files = read_recordings(keys, account := Account(), problems := Problems())
    problems.raise_if_any()
    if len({file.responses.times is None for file in files}) > 1:
        raise ObjdimsError("Some of these responses have time bins and some not. Give them apart.")
    recordings = join_recordings(files, None, False, account)
    how = response_rdms.choose_distance(keys, recordings, account)
    if keys.searchlight:
        lights = response_rdms.searched(recordings, keys.searchlight, how, account)
        volume, regions = _sphere_rdms(lights, how) if lights else (None, [])
    else:
        volume, regions = None, response_rdms.make_rdms(recordings, how, account)
    for line in (*account.understood, *account.notes):
        _log.info("%s", line)
    if not regions:
        raise ObjdimsError("No region has enough targets to correlate. Use --distance euclidean.")
    table = _as_frame(regions, is_searched=volume is not None)
    if out and volume:
        nifti.write_volume(out, volume, regions[0].conditions)
    elif out:
        rdm_output.write_rdms(out, regions)
    return table
