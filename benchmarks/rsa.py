"""The bootstrap over subjects and conditions, against rsatoolbox on the same resamples."""

from pathlib import Path
from unittest import mock

import numpy as np
import rsatoolbox
from scipy.spatial.distance import pdist

from common import print_hardware, timed
from objdims.io.matlab import read_matlab
from objdims.io.rdm_order import Order
from objdims.io.rdms import read_source
from objdims.stats.rdm_bootstrap import resampled

N_SAMPLES, N_MODELS = 500, 8
order = Order.read(Path("data/objects92/order.txt"))
(brain,) = read_source(Path("data/raw/objects92/brain.mat"), order).settle(None)
images = np.array(read_matlab(Path("data/raw/objects92/stimuli.mat"))["stimuli_92objs"]["image"])
# Eight models of the 92 objects: their pixels, ever more coarsely.
models = np.array(
    [pdist(images[:, ::step, ::step].reshape(92, -1)) for step in range(4, 4 + N_MODELS)]
)
data = rsatoolbox.rdm.RDMs(brain.values)
fixed = [rsatoolbox.model.ModelFixed(str(index), model) for index, model in enumerate(models)]
draw, draws = rsatoolbox.inference.evaluate.bootstrap_sample, []


def recording(*arguments, **options):
    sample = draw(*arguments, **options)
    draws.append(sample[1:])
    return sample


def theirs(method):
    draws.clear()
    with mock.patch.object(rsatoolbox.inference.evaluate, "bootstrap_sample", recording):
        # Its default also resamples the noise ceiling, which ours does not, so that is off.
        result = rsatoolbox.inference.eval_bootstrap(
            fixed, data, method=method, N=N_SAMPLES, boot_noise_ceil=False
        )
    return result.evaluations


def ours(measure):
    subjects = np.array([np.bincount(own, minlength=4) for own, _ in draws])
    conditions = np.array([np.bincount(own, minlength=92) for _, own in draws], dtype=float)
    return np.vecdot(resampled(models, brain.values, measure, conditions), subjects[:, None]) / 4


print_hardware()
for measure, method in (("pearson", "corr"), ("spearman", "spearman"), ("tau_a", "tau-a")):
    slow, expected = timed(lambda method=method: theirs(method))
    fast, found = timed(lambda measure=measure: ours(measure), 3)
    np.testing.assert_allclose(found, expected, atol=1e-9)
    print(
        f"{measure:9} rsatoolbox {N_SAMPLES / slow:6.0f}/s  objdims {N_SAMPLES / fast:7.0f}/s  "
        f"{slow / fast:5.0f}x, same values"
    )
