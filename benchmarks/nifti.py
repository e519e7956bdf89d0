"""The processor time and memory of reading a 4-D .nii.gz, against nibabel's for the whole file.

objdims's time covers hashing the file, reading the masks, decompressing, and writing its cache.
"""

import argparse
import os
import shutil
import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np

from common import print_hardware
from objdims.config.recordings import Recorded
from objdims.core.errors import Problems
from objdims.core.sheets import Account
from objdims.inputs.populations import read_recordings

GRID_SHAPE = (64, 76, 64)


def write_study(directory, volume_count):
    """Write betas that are zero outside an ellipsoid, as after brain extraction, and masks."""
    coordinates = np.meshgrid(*(np.linspace(-1.2, 1.2, size) for size in GRID_SHAPE), indexing="ij")
    brain = np.linalg.norm(coordinates, axis=0) < 1
    values = np.random.default_rng(0).standard_normal((*GRID_SHAPE, volume_count), np.float32)
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), directory / "dense.nii.gz")
    values[~brain] = 0
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), directory / "stripped.nii.gz")
    masks = {"brain": brain}
    for index in range(5):
        masks[f"roi{index}"] = brain & (np.indices(GRID_SHAPE)[0] // 4 == index + 5)
    for name, mask in masks.items():
        nibabel.save(
            nibabel.Nifti1Image(mask.astype("u1"), np.eye(4)), directory / f"{name}.nii.gz"
        )
    labels = "".join(f"c{index % 10}\n" for index in range(volume_count))
    (directory / "trials.csv").write_text(f"condition\n{labels}")


def read_with_nibabel(options):
    np.asanyarray(nibabel.load(options.responses[0]).dataobj)


def read_with_objdims(options):
    problems = Problems()
    read_recordings(options, Account(), problems)
    problems.raise_if_any()


def clear_cache():
    shutil.rmtree(os.environ["OBJDIMS_CACHE"], ignore_errors=True)


def measure_seconds(read, options):
    """Return the shortest process time of three reads with an empty cache."""
    seconds = []
    for _ in range(3):
        clear_cache()
        start = time.process_time()
        read(options)
        seconds.append(time.process_time() - start)
    return min(seconds)


def measure_megabytes(read, options):
    clear_cache()
    tracemalloc.start()
    read(options)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--volumes", type=int, default=200)
    volume_count = parser.parse_args().volumes
    print_hardware()
    print(f"{volume_count} float32 volumes of {' x '.join(map(str, GRID_SHAPE))} voxels")
    with TemporaryDirectory() as temporary:
        directory = Path(temporary)
        os.environ["OBJDIMS_CACHE"] = str(directory / "cache")
        write_study(directory, volume_count)
        for name in ("dense", "stripped"):
            for mask_pattern in ("no mask", "brain*", "roi*"):
                options = Recorded(
                    responses=[directory / f"{name}.nii.gz"],
                    conditions=[directory / "trials.csv"],
                    mask=sorted(directory.glob(mask_pattern)),
                )
                reference = measure_seconds(read_with_nibabel, options)
                seconds = measure_seconds(read_with_objdims, options)
                print(
                    f"{name}, {len(options.mask)} masks: nibabel {reference:.2f} s, objdims "
                    f"{seconds:.2f} s, ratio {seconds / reference:.2f}, peak "
                    f"{measure_megabytes(read_with_objdims, options):.0f} MB"
                )


if __name__ == "__main__":
    main()
