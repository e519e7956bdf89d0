"""NIfTI files are decompressed once, damage is reported, and only atlases become regions."""

import gzip
from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from objdims import ObjdimsError, api
from objdims.io.masks import read_mask
from objdims.io.nifti import read_header
from recordings import AFFINE, design, noisy, write_nifti

TRIALS = design()
VOLUMES = np.moveaxis(noisy(TRIALS, 16, 16, 16), 0, -1).astype(np.float32)


def compute_rdm(responses, **options):
    return api.rdm(responses=responses, conditions=TRIALS, distance="euclidean", **options)


def test_a_compressed_file_is_decompressed_once_for_all_masks(monkeypatch):
    write_nifti("betas.nii.gz", VOLUMES)
    slabs = np.indices(VOLUMES.shape[:3])[0]
    masks = [write_nifti(f"slab{index}.nii", slabs == index) for index in range(3)]
    byte_counts = []
    read_compressed = gzip._PaddedFile.read

    def count_bytes(stream, size):
        content = read_compressed(stream, size)
        byte_counts.append(len(content))
        return content

    monkeypatch.setattr(gzip._PaddedFile, "read", count_bytes)
    monkeypatch.setattr(gzip, "READ_BUFFER_SIZE", 1024)
    actual = compute_rdm("betas.nii.gz", mask=masks)
    assert 1 <= sum(byte_counts) / Path("betas.nii.gz").stat().st_size < 1.9
    np.testing.assert_allclose(actual[2:], compute_rdm(VOLUMES[2].reshape(-1, 36).T), rtol=1e-5)


def test_scaled_integers_are_read_as_nibabel_reads_them():
    nibabel.save(nibabel.Nifti1Image(VOLUMES + 1e4, AFFINE, dtype=np.int16), "betas.nii.gz")
    expected = compute_rdm(nibabel.load("betas.nii.gz").get_fdata().reshape(-1, 36).T)
    np.testing.assert_allclose(compute_rdm("betas.nii.gz"), expected, rtol=1e-9)


def overwrite_bytes(content, offset, replacement):
    return content[:offset] + replacement + content[offset + len(replacement) :]


DAMAGES = {
    "empty": lambda content: b"",
    "in the header": lambda content: content[:60],
    "in the values": lambda content: content[: len(content) // 2],
    "at the end": lambda content: content[:-3],
    "web page": lambda content: b"<html>Not found</html>" * 50,
    "overwritten header": lambda content: overwrite_bytes(content, 40, b"\xff" * 40),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["betas.nii", "betas.nii.gz", "mask.nii", "mask.nii.gz"])
def test_a_damaged_file_is_named(name, damage):
    suffix = name.partition(".")[2]
    responses = write_nifti(f"betas.{suffix}", VOLUMES)
    mask = write_nifti(f"mask.{suffix}", VOLUMES[..., 0] > 0)
    Path(name).write_bytes(DAMAGES[damage](Path(name).read_bytes()))
    with pytest.raises(ObjdimsError, match=f"{name} is not a whole NIfTI file"):
        compute_rdm(responses, mask=mask)


def test_a_failed_checksum_is_reported_and_nothing_is_cached():
    content = gzip.compress(nibabel.Nifti1Image(VOLUMES, AFFINE).to_bytes(), compresslevel=0)
    Path("betas.nii.gz").write_bytes(overwrite_bytes(content, len(content) - 100, b"\1\2"))
    for _ in range(2):
        with pytest.raises(ObjdimsError, match="CRC check failed"):
            compute_rdm("betas.nii.gz")


def create_blob(shape, width=0.4, centre=0.05):
    coordinates = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape), indexing="ij")
    return np.exp(-0.5 * (np.linalg.norm(np.array(coordinates) - centre, axis=0) / width) ** 2)


def create_smooth_noise(shape, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return noise / np.abs(noise).max()


def create_parcels(shape, count):
    """Return Voronoi parcels inside an ellipsoid."""
    inside = create_blob(shape) > 0.05
    seeds = np.zeros(shape, int)
    voxels = np.random.default_rng(0).permutation(np.argwhere(inside))[:count]
    seeds[*voxels.T] = np.arange(1, count + 1)
    nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)[1]
    return seeds[*nearest] * inside


def create_segmentation():
    """Return labels as in FreeSurfer's aseg: cortex around white matter around small nuclei."""
    depth = create_blob(GRID)
    tissue = np.select(
        [depth > 0.5, depth > 0.15, depth > 0.05], [create_parcels(GRID, 150) % 12 + 7, 2, 3]
    )
    is_right = np.indices(GRID)[0] > 15
    return (tissue + 39 * is_right) * (tissue > 0)


GRID = (30, 32, 28)
PROBABILITY_MAPS = {
    "percent": lambda: 100 * create_blob(GRID),
    "percent on a tiny grid": lambda: 100 * create_blob((4, 5, 6), centre=0),
    "percent on a fine grid": lambda: 100 * create_blob((100, 100, 100)),
    "percent in one slice": lambda: 100 * create_blob((40, 40, 1), width=0.8),
    "bytes": lambda: 255 * create_blob(GRID),
    "saturated": lambda: np.minimum(100, 300 * create_blob(GRID)),
    "thresholded": lambda: 100 * create_blob(GRID) * (create_blob(GRID) > 0.25),
    "ten subjects": lambda: 10 * np.rint(10 * create_blob(GRID)),
    "overlap of 8 subjects": lambda: sum(
        create_blob(GRID) + 0.4 * create_smooth_noise(GRID, seed) > 0.45 for seed in range(8)
    ),
    "patchy": lambda: 100 * create_smooth_noise(GRID).clip(0),
    "cut by a tissue mask": lambda: 100 * create_blob(GRID) * (create_smooth_noise(GRID) > 0),
    "ramp": lambda: np.indices((48, 4, 4))[0] * 2.1,
    "unstructured": lambda: np.random.default_rng(0).integers(0, 101, (4, 5, 6)),
}
ATLASES = {
    **{f"{n} parcels": lambda n=n: create_parcels(GRID, n) for n in (4, 17, 48, 100, 400)},
    "cortical ribbon": lambda: create_parcels(GRID, 100) * (create_blob(GRID) < 0.1),
    "distributed networks": lambda: (create_parcels(GRID, 200) % 17 + 1)
    * (create_blob(GRID) > 0.1),
    "bilateral": lambda: np.concatenate([create_parcels(GRID, 48)[::-1], create_parcels(GRID, 48)]),
    "sparse codes": lambda: create_parcels(GRID, 40) * 5,
    "segmentation": create_segmentation,
    "shrinking visual areas": lambda: (np.digitize(np.indices(GRID)[0], [14, 23, 27]) + 1)
    * (create_blob(GRID) > 0.03) * (np.indices(GRID)[1] % 8 > 0),
    "slabs": lambda: np.indices((48, 4, 4))[0] + 1,
    "small blocks": lambda: np.arange(1, 49).reshape(4, 4, 3).repeat(2, 0).repeat(2, 1),
    "tissue classes": lambda: np.digitize(create_blob(GRID), [0.1, 0.3, 0.6]),
}  # fmt: skip


def read_labels(values):
    path = Path(write_nifti("mask.nii", np.rint(values)))
    return read_mask(path, read_header(path).space, Path("betas.nii"))


@pytest.mark.parametrize("name", PROBABILITY_MAPS)
def test_a_probability_map_in_integers_is_refused(name):
    with pytest.raises(ObjdimsError, match=r"probability map.*Threshold it"):
        read_labels(PROBABILITY_MAPS[name]())


@pytest.mark.parametrize("name", ATLASES)
def test_an_atlas_keeps_its_regions(name):
    labels = ATLASES[name]()
    np.testing.assert_array_equal(read_labels(labels), labels)
