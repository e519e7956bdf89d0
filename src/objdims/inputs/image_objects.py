"""nibabel images in memory, written as NIfTI files with exactly the values that they hold."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objdims.core.errors import ObjdimsError
from objdims.inputs.recording_names import SERIES_SUFFIX
from objdims.inputs.volume_paths import get_relative_paths
from objdims.io import nifti


def is_image(value: Any) -> bool:
    return hasattr(value, "to_filename") and hasattr(value, "file_map")


def _get_values(image: Any, name: str) -> Any:
    """Return a volume image's values, whatever type and scaling its header would impose."""
    from nibabel.spatialimages import SpatialImage

    if not isinstance(image, SpatialImage):
        raise ObjdimsError(
            f"{name}: a {type(image).__name__} holds no volumes. Give its values as an array of "
            "observations x targets."
        )
    with nifti.report_damage(image.get_filename() or name):
        values: Any = np.asanyarray(image.dataobj)
    if values.dtype.kind not in "biuf":
        raise ObjdimsError(f"{name}: the image holds {values.dtype} values, not real numbers.")
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(float), np.nan)
    # NIfTI has neither booleans nor float16.
    smallest_dtype = np.float32 if values.dtype.kind == "f" else np.uint8
    return values.astype(np.promote_types(values.dtype, smallest_dtype), copy=False)


def _get_affine(image: Any) -> Any:
    return image.header.get_best_affine() if image.affine is None else image.affine


def _write_values(path: Path, values: Any, template: Any) -> Path:
    """Write `values` on the grid of the image `template`. NIfTI-2 limits no axis's length."""
    import nibabel

    affine = _get_affine(template)
    image = nibabel.Nifti2Image(values, affine, dtype=values.dtype)
    if isinstance(header := template.header, nibabel.Nifti1Header):
        image.header.set_xyzt_units(*header.get_xyzt_units())
        image.set_sform(affine, int(header["sform_code"] or header["qform_code"] or 2))
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def _concatenate_images(images: Sequence[Any], name: str) -> Any:
    """Return the volumes of all images in the list's order, as one 4-D array."""
    blocks = []
    for index, image in enumerate(images):
        values = _get_values(image, name)
        blocks.append(values.reshape(*(*values.shape, 1, 1)[:3], -1, order="F"))
        has_same_affine = np.allclose(_get_affine(image), _get_affine(images[0]), atol=1e-3)
        if blocks[-1].shape[:3] != blocks[0].shape[:3] or not has_same_affine:
            raise ObjdimsError(
                f"{name}: the image at index {index} lies on another grid than the first."
            )
    return np.concatenate(blocks, axis=3) if len(blocks) > 1 else blocks[0]


def _get_series_paths(paths: Sequence[Path], stem: Path) -> list[Path]:
    """Return paths below a directory that names the region, and keeps what orders the files."""
    directory = stem.with_name(stem.name + SERIES_SUFFIX)
    return [directory / relative_path for relative_path in get_relative_paths(paths)]


def link_volume_files(paths: Sequence[Path], stem: Path) -> list[Path]:
    """Link one region's single-volume files under the name of `stem`."""
    links = _get_series_paths(paths, stem)
    for link, path in dict(zip(links, paths, strict=True)).items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path.absolute())
    return links


def write_images(images: Sequence[Any], stem: Path) -> list[Path]:
    """Write one recording. Volumes that were loaded from files keep their file names.

    A column of the conditions may name those files, and a glob may have put them in order.
    """
    sources = {image.get_filename() for image in images} - {None}
    if len(sources) == len(images) > 1 and all(_is_single_volume(image) for image in images):
        paths = _get_series_paths([Path(image.get_filename()) for image in images], stem)
        return [
            _write_values(_replace_suffix(path), _get_values(image, stem.name), image)
            for path, image in zip(paths, images, strict=True)
        ]
    values = _concatenate_images(images, stem.name)
    return [_write_values(stem.with_name(f"{stem.name}.nii"), values, images[0])]


def _is_single_volume(image: Any) -> bool:
    return hasattr(image, "affine") and all(size == 1 for size in image.shape[3:])


def _replace_suffix(path: Path) -> Path:
    return path.with_name(path.name.removesuffix(".gz")).with_suffix(".nii")
