"""Making and comparing condensed RDMs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from objdims.core.arrays import Bools, Floats
from objdims.core.rdms import CORRELATION, COSINE, DISTANCES, EUCLIDEAN
from objdims.stats.ranks import TauA

FEWEST_CELLS = 10  # For a correlation between two RDMs.
_SHIFT_ROUNDS = 50
_SHIFT_PRIOR = 2  # In cells. It holds still a subject who shares few pairs with the others.


def unit_rows(values: Floats, centre: bool = True) -> Floats:
    """Rows whose dot products are correlations, or cosines if not centred. Flat rows become 0."""
    values = values - values.mean(-1, float, keepdims=True) if centre else values.astype(float)
    return values / np.maximum(np.sqrt(np.vecdot(values, values))[..., None], 1e-300)


def correlation_rdm(patterns: Floats, centre: bool = True) -> Floats:
    """(pairs,) 1 - Pearson r, or 1 - cosine, between the rows of (conditions, units)."""
    rows = unit_rows(patterns, centre)
    return 1 - scipy.spatial.distance.squareform(rows @ rows.T, checks=False)


def distance_for(n_units: int, wanted: str = "correlation") -> str:
    """A correlation over one unit is undefined, and over two it is 1 or -1."""
    if n_units == 1:
        return "absolute difference"
    return EUCLIDEAN if n_units == 2 and wanted == "correlation" else DISTANCES[wanted]


def pattern_rdm(patterns: Floats, wanted: str = "correlation") -> Floats:
    """(pairs,) between the rows of (conditions, units), by a distance that suits their width."""
    distance = distance_for(patterns.shape[1], wanted)
    if distance in (CORRELATION, COSINE):
        return correlation_rdm(patterns, centre=distance == CORRELATION)
    return scipy.spatial.distance.pdist(patterns.astype(float))


def by_cells_present(data: Floats) -> Iterator[tuple[list[int], Bools]]:
    """Subjects who have the same cells, and those cells."""
    present, groups = ~np.isnan(data), defaultdict(list)
    for subject, own in enumerate(present):
        groups[own.tobytes()].append(subject)
    return ((subjects, present[subjects[0]]) for subjects in groups.values())


def levelled(data: Floats) -> Floats:
    """Each subject shifted to agree with the others on the cells that they share.

    Otherwise a pair would seem more distant for having been given to people who rate high.
    """
    present = ~np.isnan(data)
    if (present == present[0]).all():
        return data
    weights, filled, shifts = present.astype(float), np.nan_to_num(data), np.zeros(len(data))
    cell_sums, subject_sums = filled.sum(0), filled.sum(1)
    per_cell, per_subject = np.maximum(weights.sum(0), 1), weights.sum(1) + _SHIFT_PRIOR
    for _ in range(_SHIFT_ROUNDS):
        means = (cell_sums - shifts @ weights) / per_cell
        shifts = (subject_sums - weights @ means) / per_subject
    return data - shifts[:, None]


def _ranks(rdms: Floats) -> Floats:
    """Midranks. Importing scipy.stats would take longer than a small study's RSA."""
    order, count = np.argsort(rdms, axis=-1), rdms.shape[-1]
    ordered, places = np.take_along_axis(rdms, order, -1), np.arange(1.0, count + 1)
    if (is_tied := ordered[..., 1:] == ordered[..., :-1]).any():
        edge = np.zeros((*rdms.shape[:-1], 1), bool)
        first = np.where(np.concatenate([edge, is_tied], -1), 0, places)
        last = np.where(np.concatenate([is_tied, edge], -1), count, places)[..., ::-1]
        places = (np.maximum.accumulate(first, -1) + np.minimum.accumulate(last, -1)[..., ::-1]) / 2
    np.put_along_axis(ranks := np.empty(rdms.shape), order, places, -1)
    return ranks


def standardised(rdms: Floats, measure: str) -> Floats:
    """Rows whose dot products are the measure, which is not tau-a."""
    ranked = _ranks(rdms) if measure == "spearman" else rdms
    return unit_rows(ranked, centre=measure != "cosine")


def compare(models: Floats, data: Floats, measure: str) -> Floats:
    """(models, subjects) from (models, pairs) and (subjects, pairs), each on its own cells."""
    result = np.empty((len(models), len(data)))
    for subjects, present in by_cells_present(data):
        first, second = models[:, present], data[subjects][:, present]
        if measure == "tau_a":
            result[:, subjects] = TauA(first, second)()
        else:
            result[:, subjects] = standardised(first, measure) @ standardised(second, measure).T
    return result


def _on_one_scale(data: Floats, measure: str) -> Floats:
    """Ranks or z-scores, whose spread does not depend on how many cells a subject has."""
    parts = np.full(data.shape, np.nan)
    for subjects, present in by_cells_present(data):
        own, share = data[subjects][:, present], present.mean()
        parts[np.array(subjects)[:, None], present] = (  # The ranks are exact, so ties survive.
            (_ranks(own) - (own.shape[1] + 1) / 2) / share
            if measure in ("spearman", "tau_a")
            else standardised(own, measure) * np.sqrt(share)
        )
    return parts if measure == "cosine" else levelled(parts)


def noise_ceiling(data: Floats, measure: str) -> tuple[float, float]:
    """How well the group's RDM fits each subject: without that subject, and with.

    Without them, only cells that someone else has can count.
    """
    parts, present = _on_one_scale(data, measure), ~np.isnan(data)
    sums, counts = np.nansum(parts, axis=0), present.sum(0)
    low = [
        compare(((sums - part)[kept] / (counts[kept] - 1))[None], own[None, kept], measure)
        for part, own, kept in zip(parts, data, present & (counts > 1), strict=True)
        if kept.sum() >= FEWEST_CELLS
    ]
    if not low:
        return np.nan, np.nan
    # Every subject counts equally, so the cells of one who has few weigh more in the best RDM.
    weights = (present.sum(1).min() / present.sum(1))[:, None]
    best = np.nansum(parts * weights, axis=0) / np.maximum((present * weights).sum(0), 1e-300)
    return float(np.mean(low)), float(compare(best[None], data, measure).mean())


def identification_hits(sets: Sequence[Floats]) -> Floats:
    """(pairs of sets, objects) Whether each object's best match in the other set is itself.

    Each set is (objects, units), and both directions are averaged. A tie counts in part, so that
    the order of objects plays no role.
    """
    correlated = distance_for(sets[0].shape[1]) == CORRELATION
    scale = max(float(np.ptp(patterns)) for patterns in sets) if not correlated else 1
    rows = [unit_rows(own) if correlated else own.astype(float) / (scale or 1) for own in sets]
    hits = []
    for first, second in zip(*np.triu_indices(len(sets), 1), strict=True):
        one, other = rows[first], rows[second]
        similarity = one @ other.T if correlated else -scipy.spatial.distance.cdist(one, other)
        best = [similarity >= similarity.max(axis, keepdims=True) - 1e-12 for axis in (0, 1)]
        hits.append(np.mean([np.diag(b) / b.sum(axis) for axis, b in enumerate(best)], axis=0))
    return np.array(hits)
