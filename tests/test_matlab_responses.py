"""Responses in a .mat file read the same in versions 7 and 7.3."""

import numpy as np
import pandas as pd
import pytest
import scipy

from matlab_files import SAVERS, make_cells, make_struct_array
from objdims import api
from recordings import design, noisy

TRIALS = design()
VALUES = noisy(TRIALS, 6)
MOVIE = noisy(TRIALS, 6, 4)
REGIONS = ["V1"] * 3 + ["région"] * 3
TIMES = np.arange(4) / 10
WITH_REGIONS = {"responses": VALUES, "regions": REGIONS}
WITH_TIMES = {"responses": MOVIE, "times": TIMES}

# The variables of each .mat file, and those of an .npz file that holds the same.
LAYOUTS = {
    "cells of regions": ({"betas": VALUES, "regions": make_cells(REGIONS)}, WITH_REGIONS),
    "padded regions": ({"betas": VALUES.T, "regions": np.array(REGIONS)}, WITH_REGIONS),
    "unfilled regions": (
        {"betas": VALUES, "regions": make_cells([*REGIONS[:3], *[np.empty((0, 0))] * 3])},
        {"responses": VALUES, "regions": [*REGIONS[:3], "", "", ""]},
    ),
    "empty lists": (
        {"betas": VALUES, "times": np.empty((0, 0)), "label": make_cells([], (0, 0))},
        {"responses": VALUES},
    ),
    "sparse": ({"counts": scipy.sparse.csc_array(VALUES)}, {"responses": VALUES}),
    "struct array": (
        {"unit": make_struct_array(rates=list(VALUES.T), regions=REGIONS)},
        WITH_REGIONS,
    ),
    "cells of trials": ({"trial": make_cells(list(MOVIE)), "time": TIMES}, WITH_TIMES),
    "sparse trials": (
        {"trial": make_cells(list(map(scipy.sparse.csc_array, MOVIE))), "time": TIMES},
        WITH_TIMES,
    ),
    "EEGLAB": ({"EEG": {"data": MOVIE.transpose(1, 2, 0), "times": TIMES}}, WITH_TIMES),
    "one channel": (
        {"data": MOVIE[:, :1], "times": TIMES},
        {"responses": MOVIE[:, :1], "times": TIMES},
    ),
}


@pytest.mark.parametrize("version", SAVERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_both_versions_give_the_rdms_of_the_plain_arrays(layout, version):
    variables, arrays = LAYOUTS[layout]
    SAVERS[version]("spikes.mat", variables)
    np.savez("spikes.npz", **arrays)
    options = {"conditions": TRIALS, "distance": "euclidean"}
    actual = api.rdm(responses="spikes.mat", **options)
    pd.testing.assert_frame_equal(actual, api.rdm(responses="spikes.npz", **options))
    assert len(actual) == len(set(arrays.get("regions", [""]))) * len(arrays.get("times", [0]))
