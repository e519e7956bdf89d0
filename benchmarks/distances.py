"""RDMs over time and searchlights against rsatoolbox and mne-rsa, from arrays in memory.

mne-rsa would bring a gigabyte of viewers into the lock: `pip install --no-deps mne-rsa`. It has no
crossnobis, so it meets only the correlation distance. With shrinkage the values differ from
rsatoolbox's on purpose, because objdims takes the precision from runs that it does not cross.
"""

import argparse
from pathlib import Path

import mne_rsa
import nibabel
import numpy as np
import pandas as pd
import rsatoolbox
from rsatoolbox.data.noise import prec_from_unbalanced
from scipy.spatial import KDTree

from common import print_hardware, timed
from objdims.stats.distances import Distances
from objdims.stats.searchlight import neighbours, sphere_offsets, sphere_rdms

CASES = (("crossnobis", "shrinkage"), ("crossnobis", "none"), ("correlation", "none"))
MOST_FOR_PEERS = 300  # Spheres that rsatoolbox makes. Its time is scaled up to all.


def by_rsatoolbox(patches, conditions, runs, distance, noise):
    labels, rdms = {"condition": conditions, "run": runs}, []
    for patch in patches:
        data = rsatoolbox.data.Dataset(patch, obs_descriptors=labels)
        precision = prec_from_unbalanced(data, "condition") if noise == "shrinkage" else None
        how = {"noise": precision, "cv_descriptor": "run"} if distance == "crossnobis" else {}
        rdms.append(rsatoolbox.rdm.calc_rdm(data, distance, "condition", **how).dissimilarities[0])
    return np.array(rdms)


def by_mne_rsa(values, conditions, **spread):
    patches = mne_rsa.searchlight(values.shape, **spread)
    return np.array(list(mne_rsa.rdm_array(values, patches, "correlation", y=conditions)))


def report(name, case, ours, peers):
    """Each peer comes with the factor by which its time is scaled up."""
    seconds, found = timed(ours, 5)
    line = f"{name:22} {' '.join(case):21} objdims {seconds:7.4f} s"
    for peer, (work, factor) in peers.items():
        theirs, expected = timed(work, 1 if peer == "rsatoolbox" else 3)
        error = np.nanmax(np.abs(found[: len(expected)] - expected))
        line += (
            f" | {peer} {theirs * factor:8.3f} s {theirs * factor / seconds:5.1f}x, off {error:.0e}"
        )
    print(line, flush=True)


def over_time(name, values, conditions, runs):
    design = conditions, runs
    print(f"{name}: only adding up its values takes {timed(values.sum, 5)[0]:.4f} s")
    for case in CASES:
        each = list(np.moveaxis(values, 2, 0))
        if case[1] != "none":  # rsatoolbox cannot scale a silent neuron.
            each = [own[:, own.std(0) > 0] for own in each]
        peers = {"rsatoolbox": (lambda e=each, c=case: by_rsatoolbox(e, *design, *c), 1)}
        if case[0] == "correlation":
            peers["mne-rsa"] = lambda: by_mne_rsa(values, conditions, temporal_radius=0), 1
        report(name, case, lambda c=case: Distances(*design, *c).over_time(values), peers)


def searchlight(name, values, voxels, affine, radius, conditions, runs):
    """rsatoolbox is handed its spheres, and mne-rsa the distances between voxels."""
    offsets, design = sphere_offsets(affine, tuple(voxels.max(0) + 1), radius), (conditions, runs)
    voxels, values = (
        voxels[order := np.random.default_rng(0).permutation(len(voxels))],
        values[:, order],
    )
    some = [own[own >= 0] for own in neighbours(voxels, voxels[:MOST_FOR_PEERS], offsets)]
    tree, factor = KDTree(voxels @ affine[:3, :3].T), len(voxels) / len(some)
    near = tree.sparse_distance_matrix(tree, radius + 1e-4).tocsr()
    near.eliminate_zeros()
    spread = {"dist": near, "spatial_radius": radius + 1e-3}
    for case in CASES:
        each = (values[:, own] for own in some)
        peers = {"rsatoolbox": (lambda e=each, c=case: by_rsatoolbox(e, *design, *c), factor)}
        if case[0] == "correlation":  # It is quick enough for every sphere.
            peers["mne-rsa"] = lambda: by_mne_rsa(values, conditions, **spread), 1

        def ours(case=case):
            return sphere_rdms(
                values, neighbours(voxels, voxels, offsets), Distances(*design, *case)
            )

        report(name, case, ours, peers)


def design_of(folder):
    sheet = pd.read_csv(folder / "trials.csv")
    return [np.unique_inverse(sheet[name].to_numpy())[1] for name in ("condition", "run")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="The folder that holds it-over-time and fmri-slice."
    )
    data, random = parser.parse_args().data, np.random.default_rng(0)
    print_hardware()
    spikes = np.load(data / "it-over-time/responses.npz")["responses"].astype(float)
    over_time("it-over-time", spikes, *design_of(data / "it-over-time"))
    runs, conditions = np.divmod(np.arange(920), 92)
    over_time("synthetic EEG", random.standard_normal((920, 64, 100)), conditions, runs)
    image = nibabel.load(data / "fmri-slice/responses.nii.gz")
    inside = nibabel.load(data / "fmri-slice/mask.nii.gz").get_fdata() > 0
    volume = image.get_fdata()[inside].T, np.argwhere(inside), image.affine
    searchlight("fmri-slice", *volume, 10, *design_of(data / "fmri-slice"))
    voxels, (runs, conditions) = np.argwhere(np.ones((25, 20, 20))), np.divmod(np.arange(192), 24)
    volume = random.standard_normal((192, len(voxels))), voxels, np.diag([3.0, 3, 3, 1])
    searchlight("synthetic volume", *volume, 9, conditions, runs)


if __name__ == "__main__":
    main()
