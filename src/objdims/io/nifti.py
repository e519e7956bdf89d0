"""NIfTI files: reading their volumes, and writing maps on the same grid."""

import gzip
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from objdims.core.errors import ObjdimsError
from objdims.core.recordings import Space, Volume
from objdims.io.files import replacing

SUFFIXES = (".nii", ".nii.gz")
MOST_VALUES, MOST_VOLUMES = 500_000_000, 32_767  # Of a file that is written.
_MILLIMETRES = {"meter": 1000, "micron": 0.001}
_DAMAGE_ERRORS = (EOFError, OSError, OverflowError, KeyError, ValueError, zlib.error)
_BYTES_PER_READ = 2**20


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


@dataclass(frozen=True)
class NiftiHeader:
    space: Space
    volume_count: int
    dtype: Any  # Of the values after scaling.


@contextmanager
def report_damage(path: Path | str) -> Iterator[None]:
    """Turn the errors of nibabel and gzip on a damaged file into one that names `path`."""
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    try:
        yield
    except (ObjdimsError, PermissionError):
        raise
    except (ImageFileError, HeaderDataError, *_DAMAGE_ERRORS) as error:
        cause = " ".join(str(error).split())
        raise ObjdimsError(
            f"{path} is not a whole NIfTI file ({cause}). Copy or export it again."
        ) from None


def _load_image(path: Path) -> Any:
    import nibabel

    image: Any = nibabel.load(path)
    if not isinstance(image, nibabel.Nifti1Image):
        raise ObjdimsError(f"{path} holds no volumes. Save its values as an array, in a .npy.")
    dtype = image.get_data_dtype()
    if dtype.kind not in "iuf":
        raise ObjdimsError(f"{path} holds values of type {dtype}. Save it with real numbers.")
    if min(image.shape, default=0) < 1:
        raise ValueError(f"its header gives the shape {image.shape}")
    return image


def _parse_header(image: Any) -> NiftiHeader:
    affine = image.affine.copy()
    affine[:3] *= _MILLIMETRES.get(image.header.get_xyzt_units()[0], 1)
    code = int(image.header["sform_code"] or image.header["qform_code"] or 2)
    shape = tuple(map(int, image.shape))
    is_scaled = (image.dataobj.slope, image.dataobj.inter) != (1, 0)
    dtype = np.dtype(float) if is_scaled else image.get_data_dtype()
    return NiftiHeader(Space((*shape, 1, 1)[:3], affine, code), math.prod(shape[3:]), dtype)


def read_header(path: Path) -> NiftiHeader:
    with report_damage(path):
        return _parse_header(_load_image(path))


def iterate_volumes(path: Path) -> Iterator[Any]:
    """Yield each scaled 3-D volume, in one pass over the file.

    gzip verifies its checksum after the last volume, so callers must exhaust the iterator.
    """
    from nibabel.arrayproxy import ArrayProxy
    from nibabel.openers import ImageOpener

    with report_damage(path), ImageOpener(str(path)) as stream:
        image = _load_image(path)
        header = _parse_header(image)
        stored = image.dataobj
        # A proxy that opens the file itself would decompress from the start for each volume.
        shape = (*header.space.shape, header.volume_count)
        layout = shape, stored.dtype, stored.offset, stored.slope, stored.inter
        proxy = ArrayProxy(stream.fobj, layout, mmap=False)
        for index in range(header.volume_count):
            yield proxy[..., index]
        while stream.read(_BYTES_PER_READ):
            pass


def read_volume(path: Path) -> Volume:
    """A map that `write_volume` wrote."""
    space = read_header(path).space
    values, *_ = iterate_volumes(path)
    known = ~np.isnan(values)
    kept = np.argwhere(known if known.any() else ~known)
    return Volume(space, kept, values[*kept.T])


def write_volume(path: Path, volume: Volume, conditions: Sequence[str] = ()) -> None:
    """Voxels without a value are NaN. Any conditions go into a comment, one on each line."""
    import nibabel

    image = nibabel.Nifti1Image(volume.filled(), volume.space.affine)
    image.set_sform(volume.space.affine, volume.space.code)
    image.set_qform(volume.space.affine, volume.space.code)
    image.header.set_xyzt_units("mm")
    if conditions:
        comment = nibabel.nifti1.Nifti1Extension("comment", "\n".join(conditions).encode())
        image.header.extensions.append(comment)
    content = image.to_bytes()
    if path.suffix.lower() == ".gz":
        content = gzip.compress(content, 1, mtime=0)
    with replacing(path) as partial:
        partial.write_bytes(content)
