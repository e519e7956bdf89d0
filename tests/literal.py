"""The methods as slow, literal loops. The fast paths must equal these."""

from itertools import product

import numpy as np
from scipy.optimize import least_squares
from scipy.special import erfc
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import StandardScaler


def z_scored(train, test):
    scaler = StandardScaler().fit(train)
    limit = np.sqrt(len(train))
    return scaler.transform(train), scaler.transform(test).clip(-limit, limit)


def component_scores(train, test, n_components):
    train, test = z_scored(train, test)
    pca = PCA(n_components, svd_solver="full").fit(train)
    return pca.transform(train), pca.transform(test)


def selected(scores, target, k):
    return RFE(LinearRegression(), n_features_to_select=k).fit(scores, target).support_


def pcr(train, target, test, n_components, k):
    """Training images whose target is NaN help to find the components, and are then left out."""
    rated = ~np.isnan(target)
    if rated.all():
        train, test = component_scores(train, test, n_components)
    else:
        train, test = component_scores(train, test, min(2 * n_components, *train.shape))
        pca = PCA(n_components, svd_solver="full").fit(train[rated])
        train, target, test = pca.transform(train[rated]), target[rated], pca.transform(test)
    kept = selected(train, target, k)
    return LinearRegression().fit(train[:, kept], target).predict(test[:, kept])


def ridge(train, target, objects, test, relative_penalties):
    train, test = z_scored(train, test)
    train, target, objects = (own[~np.isnan(target)] for own in (train, target, objects))

    def left_out_error(alpha):
        error = 0
        for held_out in (objects == name for name in np.unique(objects)):
            model = Ridge(alpha).fit(train[~held_out], target[~held_out])
            error += ((model.predict(train[held_out]) - target[held_out]) ** 2).sum()
        return error

    best = min(relative_penalties * train.var(0).sum(), key=left_out_error)
    return Ridge(best).fit(train, target).predict(test)


def cumulative_gaussian_fit(x, share):
    bounds = ([x.min() - np.ptp(x), -10], [x.max() + np.ptp(x), 10])
    x, share = x[~np.isnan(share)], share[~np.isnan(share)]
    start = [x.mean(), 0.5 if (x - x.mean()) @ share >= 0 else -0.5]

    def residuals(guess):
        return erfc(-guess[1] * (x - guess[0]) / np.sqrt(2)) / 2 - share

    return least_squares(residuals, start, bounds=bounds).x


def ranks(scores, y):
    """0 for the component that recursive elimination keeps longest."""
    return RFE(LinearRegression(), n_features_to_select=1).fit(scores, y).ranking_ - 1


def banded_ridge(trains, target, objects, tests, relative_penalties):
    """`trains` and `tests` hold each band's features. Every weight meets every penalty."""
    bands = [z_scored(*own) for own in zip(trains, tests, strict=True)]
    rated = ~np.isnan(target)
    target, objects, fits = target[rated], objects[rated], []
    for weights in product((0, 0.1, 1), repeat=len(bands)):
        if max(weights) < 1:
            continue
        gains = [np.sqrt(w / z.var(0).sum()) for w, (z, _) in zip(weights, bands, strict=True)]
        train, test = (
            np.hstack([gain * band[side] for gain, band in zip(gains, bands, strict=True)])
            for side in (0, 1)
        )
        train = train[rated]
        for alpha in relative_penalties * train.var(0).sum():
            error = sum(
                ((_ridge(train[~out], target[~out], train[out], alpha) - target[out]) ** 2).sum()
                for out in (objects == name for name in np.unique(objects))
            )
            fits.append((error, _ridge(train, target, test, alpha)))
    return min(fits, key=lambda fit: fit[0])[1]


def _ridge(train, target, test, alpha):
    centred = train - train.mean(0)
    weights = np.linalg.solve(centred.T @ centred + alpha * np.eye(train.shape[1]), centred.T)
    return (test - train.mean(0)) @ weights @ target + target.mean()


def residual(values, *controls):
    design = np.column_stack([np.ones(len(values)), *controls])
    return values - design @ np.linalg.lstsq(design, values)[0]
