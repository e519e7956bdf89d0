"""Lee 2021: how well a network's geometry holds from one set of exemplars to the next."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy

from objdims.analyses.geometry import tables
from objdims.analyses.shared.differences import difference_columns
from objdims.analyses.shared.transfer import FROZEN, Representation, fold_accuracies, transfer_folds
from objdims.config.networks import Network
from objdims.config.settings import Settings
from objdims.core.arrays import Floats
from objdims.core.folds import exemplar_folds
from objdims.core.rdms import CORRELATION
from objdims.core.stimuli import Stimuli
from objdims.stats.inference import percentile_interval, simultaneous, t_estimates
from objdims.stats.objects import resample_counts
from objdims.stats.rdm import compare, distance_for, identification_hits, pattern_rdm
from objdims.stats.rdm_bootstrap import resampled
from objdims.stats.scaling import classical_scaling

QUANTITIES = ("identification", "rdm_similarity")
FEWEST_OBJECTS = 8


@dataclass(frozen=True)
class Geometry:
    row: dict[str, Any]
    by_pair: dict[str, Floats]  # Each quantity for each pair of exemplar sets.
    resamples: dict[str, Floats]
    objects: tuple[str, ...]
    hit_rates: Floats  # (objects,)
    layout: Floats  # (objects, 2) classical MDS of the mean RDM
    heat_map: Floats  # The mean RDM, its objects ordered along the layout's first axis.


def suits_geometry(stimuli: Stimuli, n_folds: int) -> bool:
    folds = exemplar_folds(stimuli.object_index, stimuli.exemplar_index, n_folds, stimuli.twin_rows)
    n_sets = len(folds)
    return n_sets > 0 and int((np.bincount(stimuli.object_index) >= n_sets).sum()) >= FEWEST_OBJECTS


def _exemplar_sets(
    stimuli: Stimuli, representation: Representation, n_sets: int
) -> tuple[tuple[str, ...], list[Floats]]:
    """The objects that appear in every set, and each available set's (objects, units)."""
    complete = np.bincount(stimuli.object_index) >= n_sets
    present, values = representation.rows(stimuli)
    exemplars, kept = stimuli.exemplar_index[present], complete[stimuli.object_index[present]]
    sets = [values[kept & (exemplars == index)] for index in range(n_sets)]
    objects = tuple(name for name, keep in zip(stimuli.objects, complete, strict=True) if keep)
    return objects, [patterns for patterns in sets if len(patterns)]


def measure_geometry(
    stimuli: Stimuli, representation: Representation, settings: Settings
) -> Geometry:
    n_sets = len(transfer_folds(stimuli, settings.n_folds))
    objects, sets = _exemplar_sets(stimuli, representation, n_sets)
    rdms = np.stack([pattern_rdm(patterns) for patterns in sets])
    row: dict[str, Any] = {
        "network": representation.network,
        "training": representation.training,
        "layer": representation.features.layer,
        "n_sets": len(sets),
        "distance": distance_for(sets[0].shape[1]),
    }
    if representation.training != FROZEN:
        accuracies = pd.Series(fold_accuracies(stimuli, representation.features, settings.n_folds))
        row |= {"validation_accuracy": accuracies.mean(), "validation_sd": accuracies.std()}
    if representation.seconds is not None:
        seconds = pd.Series(representation.seconds)
        row |= {"training_seconds": seconds.mean(), "training_seconds_sd": seconds.std()}
    layout = classical_scaling(rdms.mean(0), 2)
    order = np.argsort(layout[:, 0])
    bounded = row["distance"] == CORRELATION
    heat_map = scipy.spatial.distance.squareform(rdms.mean(0))[np.ix_(order, order)].astype(
        "f2" if bounded else "f4"
    )
    if len(sets) < 2:
        return Geometry(row, {}, {}, objects, np.full(len(objects), np.nan), layout, heat_map)
    pairs = np.triu_indices(len(sets), 1)
    hits = identification_hits(sets)
    rates = hits.mean(0)
    similarity = compare(rdms, rdms, "pearson")[pairs]
    by_pair = {"identification": hits.mean(1), "rdm_similarity": similarity}
    counts = resample_counts(len(objects), settings.n_bootstrap, settings.seed)
    resamples = {
        # Every object stays a candidate: resampling the candidates would change the task.
        "identification": counts @ rates / len(objects),
        "rdm_similarity": resampled(rdms, rdms, "pearson", counts)[:, *pairs].mean(1),
    }
    for name in QUANTITIES:
        low, high = percentile_interval(resamples[name])
        row |= {name: by_pair[name].mean(), f"{name}_sem": pd.Series(by_pair[name]).sem()}
        row |= {f"{name}_low": low, f"{name}_high": high}
    # A median split that keeps ties together, on whichever side leaves it more even.
    median = np.median(rates)
    well = min(rates > median, rates >= median, key=lambda side: abs(side.mean() - 0.5))
    for name, half in (("badly", ~well), ("well", well)):
        if half.sum() >= 4:
            within = resampled(rdms, rdms, "pearson", half[None].astype(float))
            row[f"similarity_{name}_identified"] = within[0, *pairs].mean()
    return Geometry(row, by_pair, resamples, objects, rates, layout, heat_map)


def _differences(training: str, every: Sequence[Geometry]) -> Iterator[pd.DataFrame]:
    pairs = list(combinations([g for g in every if g.by_pair and g.row["training"] == training], 2))
    for name in QUANTITIES if pairs else ():
        paired = pd.DataFrame([one.by_pair[name] - other.by_pair[name] for one, other in pairs])
        mean, error = paired.mean(axis=1).to_numpy(), paired.sem(axis=1).to_numpy()
        samples = np.stack([one.resamples[name] - other.resamples[name] for one, other in pairs], 1)
        names = [(one.row["network"], other.row["network"]) for one, other in pairs]
        yield pd.DataFrame(names, columns=["network", "other"]).assign(
            training=training,
            quantity=name,
            **difference_columns(simultaneous(mean, samples)),
            t=mean / np.where(error > 0, error, np.nan),
            p_t_bonferroni=t_estimates(mean, error, paired.shape[1] - 1, len(pairs)).p,
        )


def _correlations(table: pd.DataFrame) -> Iterator[tuple[object, ...]]:
    for training, level in table.groupby("training", sort=False):
        for quantity in QUANTITIES:
            for against in ("validation_accuracy", "depth"):
                both = level[[quantity, against]].dropna().astype(float)
                if len(both) > 2 and (both.nunique() > 1).all():
                    r_and_p = scipy.stats.pearsonr(*both.to_numpy().T)
                    yield training, quantity, against, len(both), *r_and_p


def _p_of_guessing(geometry: Geometry) -> float:
    """One-sided, by a t test over objects."""
    rates = geometry.hit_rates
    excess, error = rates.mean() - 1 / len(rates), rates.std(ddof=1) / np.sqrt(len(rates))
    if not excess > 1e-12:  # Also with one set, and so no rates.
        return 1.0
    return float(scipy.special.stdtr(len(rates) - 1, -excess / error)) if error else 0.0


def geometry_tables(
    geometries: Sequence[Geometry], networks: Mapping[str, Network]
) -> dict[str, pd.DataFrame]:
    table = tables.GEOMETRY.of(geometry.row for geometry in geometries)
    table["identification_p"] = [min(1, len(geometries) * _p_of_guessing(g)) for g in geometries]
    table["depth"] = table["network"].map({k: v.depth for k, v in networks.items()}).astype("Int64")
    sizes = {name: network.million_parameters for name, network in networks.items()}
    table["million_parameters"] = table["network"].map(sizes).astype(float)
    differences = [d for own in table["training"].unique() for d in _differences(own, geometries)]
    objects = [
        (g.row["network"], g.row["training"], name, rate, *place)
        for g in geometries
        for name, rate, place in zip(g.objects, g.hit_rates, g.layout, strict=True)
    ]
    return {
        "geometry": table,
        "geometry_differences": tables.GEOMETRY_DIFFERENCES.stack(differences),
        "geometry_correlations": tables.GEOMETRY_CORRELATIONS.of(_correlations(table)),
        "geometry_objects": tables.GEOMETRY_OBJECTS.of(objects),
    }
