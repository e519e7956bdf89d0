"""The tables that sum up a network's fit over each region's targets, subject by subject."""

import numpy as np
import pandas as pd

from objdims.analyses.encoding.fitting import Fitted
from objdims.analyses.encoding.summary import Resampler, SubjectRows, compute_median, select_rows
from objdims.analyses.encoding.tables import CHOSEN
from objdims.analyses.encoding.verdicts import RegionSamples
from objdims.core.arrays import Floats, Ints


def _group_by_subject(targets: pd.DataFrame, rows: Ints) -> dict[str, Ints]:
    subjects = targets["subject"].to_numpy()[rows]
    return {str(name): rows[subjects == name] for name in pd.unique(subjects)}


def _group_by_region(targets: pd.DataFrame, fitted: Fitted) -> dict[str, SubjectRows]:
    """Return the scored rows of each region and subject, without the time before the stimulus."""
    by_region = targets.groupby("region", sort=False)
    is_baseline = (targets["time"] < 0) & (by_region["time"].transform("max") >= 0)
    is_counted = ~np.isnan(fitted.r2) & ~is_baseline.to_numpy()
    return {
        str(name): select_rows(_group_by_subject(targets, by_region.indices[name]), is_counted)
        for name in targets["region"].unique()
    }


def _average(values: list[float]) -> float:
    """Return the mean over the subjects who have a value."""
    return float(pd.Series(values, dtype=float).mean())


def summarize_regions(
    network: str, layers: list[str], targets: pd.DataFrame, fitted: Fitted, resampler: Resampler
) -> tuple[dict[str, pd.DataFrame], list[RegionSamples]]:
    """Return the tables of regions and of subjects, and the resamples of the chosen layers."""

    def compute_explained(r2: Floats, rows: Ints) -> Floats:
        return np.median(r2 / fitted.ceiling[rows], axis=-1)

    def make_table(
        rows: list[dict[str, object]], r2: list[Floats], shares: list[Floats]
    ) -> pd.DataFrame:
        values = resampler.make_columns(r2, "median_r2", "low", "high")
        values |= resampler.make_columns(shares, "explained", "explained_low", "explained_high")
        table = pd.DataFrame(rows)
        return pd.concat([table.iloc[:, :-3], pd.DataFrame(values), table.iloc[:, -3:]], axis=1)

    totals = fitted.held_out.totals
    region_rows, subject_rows, all_r2, all_shares, entries = [], [], [], [], []
    for region, subjects in _group_by_region(targets, fitted).items():
        reliable = select_rows(subjects, fitted.reliable)
        counts = pd.DataFrame(
            {
                "median_ceiling": [
                    pd.Series(fitted.ceiling[r]).median() for r in subjects.values()
                ],
                "n_targets": map(len, subjects.values()),
                "n_reliable": map(len, reliable.values()),
            }
        )
        region_counts = {"median_ceiling": counts["median_ceiling"].mean()}
        region_counts |= counts[["n_targets", "n_reliable"]].sum().to_dict()
        for layer, errors in zip([*layers, CHOSEN], fitted.held_out.errors, strict=True):
            all_r2.append(resampler.resample(compute_median, [errors], totals, subjects))
            all_shares.append(resampler.resample(compute_explained, [errors], totals, reliable))
            keys = {"region": region, "layer": layer}
            region_rows.append(keys | region_counts)
            for subject, subject_counts in zip(subjects, counts.to_dict("records"), strict=True):
                subject_rows.append(keys | {"subject": subject} | subject_counts)
        quantities = {"median_r2": all_r2[-1], "explained": all_shares[-1]}
        entries.append(RegionSamples(region, network, tuple(subjects), quantities))
    subject_r2, subject_shares = (list(np.vstack(s)[:, None]) for s in (all_r2, all_shares))
    summary = make_table(region_rows, all_r2, all_shares)
    tables = {
        "encoding_summary": summary.assign(n_subjects=list(map(len, all_r2))),
        "encoding_subjects": make_table(subject_rows, subject_r2, subject_shares),
    }
    return tables, entries


def summarize_time_bins(
    targets: pd.DataFrame, fitted: Fitted, resampler: Resampler
) -> pd.DataFrame:
    bins = targets.groupby(["region", "time"], sort=False).indices
    keys = targets[["region", "time"]].dropna().drop_duplicates()
    is_scored = ~np.isnan(fitted.r2)
    errors = [fitted.held_out.errors[-1]]
    samples = []
    for key in keys.itertuples(index=False, name=None):
        subjects = select_rows(_group_by_subject(targets, bins[key]), is_scored)
        samples.append(resampler.resample(compute_median, errors, fitted.held_out.totals, subjects))
    return keys.assign(**resampler.make_columns(samples, "median_r2", "low", "high"))


def _compute_unique_share(alone: Floats, joint: Floats, _: Ints) -> Floats:
    """Average over targets before flooring. A median of floored shares would often be 0."""
    return joint.mean(-1) - alone.mean(-1).clip(0)


def summarize_partition(
    network: str, targets: pd.DataFrame, alone: Fitted, joint: Fitted, resampler: Resampler
) -> tuple[pd.DataFrame, list[RegionSamples]]:
    """Return what a network adds to the covariates, over the reliable targets if there are any."""
    errors = [fit.held_out.errors[-1] for fit in (alone, joint)]
    alone_r2, joint_r2 = alone.r2, joint.r2
    rows, entries = [], []
    for region, subjects in _group_by_region(targets, joint).items():
        reliable = select_rows(subjects, joint.reliable)
        if any(map(len, reliable.values())):
            subjects = reliable
        samples = resampler.resample(_compute_unique_share, errors, joint.held_out.totals, subjects)
        entries.append(RegionSamples(region, network, tuple(subjects), {"unique_r2": samples}))
        scored = [indices for indices in subjects.values() if len(indices)]
        covariates = _average([max(0.0, float(alone_r2[indices].mean())) for indices in scored])
        rows.append((region, covariates, _average([float(joint_r2[i].mean()) for i in scored])))
    table = pd.DataFrame(rows, columns=["region", "covariates_r2", "joint_r2"])
    quantities = [entry.tested_quantity for entry in entries]
    values = resampler.make_columns(quantities, "unique_r2", "low", "high")
    return table.assign(**values)[["region", *values, "covariates_r2", "joint_r2"]], entries
