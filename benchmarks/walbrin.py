"""One network's main analysis, against a loop that refits everything for every cell."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler

from common import print_hardware, published, timed
from objdims.analyses.pcr.fitting import fit_folds
from objdims.analyses.pcr.limits import fit_grid
from objdims.analyses.shared.design import designs
from objdims.analyses.shared.scores import score
from objdims.config.settings import Settings
from objdims.stats.inference import permutation_p
from objdims.stats.objects import permutations

data, layer = published()
settings = Settings()
design, grid = next(designs(data, 10, 0)), fit_grid(data, settings)
target, values = design.tests[0], layer["main"].of(data.stimuli.images).astype(float)


def literal_cell(dimension, fold, k):
    y, rows = design.z_scores[design.objects, dimension], design.folds[fold]
    scaler = StandardScaler().fit(values[rows.train])
    pca = PCA(100, svd_solver="full").fit(scaler.transform(values[rows.train]))
    train, test = (pca.transform(scaler.transform(values[own])) for own in (rows.train, rows.test))
    predicted = (
        RFE(LinearRegression(), n_features_to_select=k).fit(train, y[rows.train]).predict(test)
    )
    for order in permutations(80, settings.n_permutations, 0):
        r2_score(y[rows.test][order], predicted)
    return r2_score(y[rows.test], predicted)


def with_fixed_null():
    predictions = [
        fit.predictions[0]
        for fit in fit_folds(design, layer, grid.n_components, grid.ks, permutations(80, 0, 0))
    ]
    r2 = target.truth.r2_samples(predictions, 0, 0)
    null = target.truth.fixed_null(predictions, permutations(80, settings.n_permutations, 0))
    return r2, permutation_p(r2.mean(0), null)


def with_refitted_null():
    fits = fit_folds(
        design, layer, grid.n_components, grid.ks, permutations(80, settings.n_permutations, 0)
    )
    return score(target, 0, fits, grid.ks, settings)


print_hardware()
# One cell for each k, of the 15 x 10 that each k has.
seconds, slow = timed(lambda: [literal_cell(2 * i, i, k) for i, k in enumerate(grid.ks)])
literal = seconds * 15 * 10
fixed, (r2, _) = timed(with_fixed_null, 3)
refitted, _ = timed(with_refitted_null, 3)
np.testing.assert_allclose([r2[i, 2 * i, i] for i in range(len(grid.ks))], slow, atol=1e-8)
print(f"literal loop        {literal:8.0f} s (7 of 1,050 cells timed, and scaled)")
print(f"fixed permutations  {fixed:8.2f} s  {literal / fixed:6.0f}x")
print(f"refitted null too   {refitted:8.2f} s  {literal / refitted:6.0f}x")
