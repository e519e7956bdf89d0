"""False positives and noise ceilings when subjects judge different pairs, on synthetic data."""

import numpy as np
from scipy.spatial.distance import pdist

from objdims.analyses.brain.comparison import ModelRdm, compare_with_regions
from objdims.config.settings import Settings
from objdims.core.rdms import Rdms

N_STUDIES, N_CONDITIONS, N_SUBJECTS = 500, 30, 6


def study(seed, share):
    """An unrelated model, and the true one."""
    random = np.random.default_rng(seed)
    points, unrelated = random.standard_t(4, size=(2, N_CONDITIONS, 3))
    full = np.array([pdist(points + random.normal(size=points.shape)) for _ in range(N_SUBJECTS)])
    data = np.where(random.random(full.shape) < share, full, np.nan)
    names = tuple(map(str, range(N_CONDITIONS)))
    models = [ModelRdm((str(i), "", ""), pdist(own)) for i, own in enumerate((unrelated, points))]
    settings = Settings(n_permutations=199, n_bootstrap=200, seed=seed)
    rdms = Rdms("region", names[:N_SUBJECTS], names, data)
    null, true = compare_with_regions([(rdms, models)], "spearman", settings)["brain"].itertuples()
    enclosed = true.ceiling_low <= true.r <= true.ceiling_high
    return null.p <= 0.05, null.low <= 0 <= null.high, enclosed


for share in (1, 0.5, 0.2, 0.08):
    false, covered, enclosed = np.mean([study(seed, share) for seed in range(N_STUDIES)], axis=0)
    print(
        f"{share:4.0%} of pairs: false positives {false:.1%}, interval covers 0 {covered:.1%}, "
        f"true model between the ceilings {enclosed:.1%}"
    )
