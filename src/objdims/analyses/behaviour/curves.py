"""The dimension-learning task: how often people put each object nearer to extreme A."""

import numpy as np
import pandas as pd

from objdims.analyses.behaviour.tables import BINS, CURVES, FITS
from objdims.core.arrays import Floats
from objdims.core.ratings import Ratings
from objdims.stats.inference import percentile_interval
from objdims.stats.objects import resample_counts
from objdims.stats.psychometric import cumulative_gaussian, fit_cumulative_gaussians

N_BINS = 10


def _percent_by_subject(trials: pd.DataFrame, unit: str) -> pd.Series:
    return 100 * trials.groupby(["dimension", unit, "subject"])["chose_a"].mean()


def _over_people(trials: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Each person counts once, however many trials they did."""
    grouped = _percent_by_subject(trials, unit).groupby(["dimension", unit])
    return grouped.agg(percent_a="mean", sem="sem", n_subjects="size").reset_index()


def _deciles(trials: pd.DataFrame, ratings: Ratings) -> Floats:
    """Each trial's bin along its dimension, from 1 (lowest) to 10 (extreme A). NaN if unrated.

    Objects with equal ratings share a bin, so that their names play no part.
    """
    sheet = pd.DataFrame(ratings.values, ratings.objects, ratings.dimensions)
    bins = np.ceil(sheet.rank() * N_BINS / sheet.count()).stack()
    return bins.reindex(pd.MultiIndex.from_frame(trials[["object", "dimension"]])).to_numpy()


def analyse_trials(
    trials: pd.DataFrame, ratings: Ratings | None, n_bootstrap: int, seed: int
) -> dict[str, pd.DataFrame]:
    """`trials` has the columns subject, dimension, object and chose_a, spelt as the ratings."""
    binned = trials.assign(bin=_deciles(trials, ratings) if ratings else np.nan)
    objects = _over_people(trials, "object").merge(
        binned[["dimension", "object", "bin"]].drop_duplicates().astype({"bin": "Int64"})
    )
    binned = binned.dropna().astype({"bin": int})
    fits, curves = [], []
    for dimension, percents in _percent_by_subject(binned, "bin").groupby("dimension"):
        shares = percents.droplevel("dimension").unstack("bin") / 100  # (subjects, bins)
        if shares.shape[1] < 3:
            continue
        (best,) = _fit(shares, np.ones((1, len(shares))))
        samples = _fit(shares, resample_counts(len(shares), n_bootstrap, seed))
        low, high = percentile_interval(samples) if len(shares) > 1 else np.full((2, 2), np.nan)
        fits.append((dimension, len(shares), best[0], low[0], high[0], best[1], low[1], high[1]))
        x = np.linspace(1, N_BINS, 46)
        curve = {"dimension": dimension, "bin": x, "percent_a": 100 * cumulative_gaussian(x, *best)}
        curves.append(pd.DataFrame(curve))
    return {
        "behaviour_objects": objects,
        "behaviour_bins": _over_people(binned, "bin")[BINS.columns],
        "behaviour_fits": FITS.of(fits),
        "behaviour_curves": CURVES.stack(curves),
    }


def _fit(shares: pd.DataFrame, weights: Floats) -> Floats:
    """(fits, 2) for (subjects, bins), with each row of (fits, subjects) weighting the people."""
    values = shares.to_numpy()
    totals = weights @ ~np.isnan(values)
    means = weights @ np.nan_to_num(values) / np.where(totals > 0, totals, np.nan)
    return fit_cumulative_gaussians(shares.columns.to_numpy(float), means)
