"""The work for one network, and the correction across networks and regions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from objdims.analyses.analysis import Given, Output, Source
from objdims.analyses.brain.steps import network_rdms
from objdims.analyses.encoding.views import images_of
from objdims.analyses.reweighted.tables import REWEIGHTED
from objdims.analyses.shared.claims import decide_verdicts
from objdims.analyses.shared.model_tests import deflate_statistics
from objdims.config.settings import Settings
from objdims.core.arrays import Floats, Ints
from objdims.core.inputs import Inputs
from objdims.core.nesting import Nesting
from objdims.core.rdms import Rdms, cell_means
from objdims.core.verdicts import FEWEST_PERMUTATIONS, MIN_GROUP_SIZE
from objdims.stats.inference import corrected_p, permutation_p, standardised
from objdims.stats.objects import object_means
from objdims.stats.rdm import levelled, unit_rows
from objdims.stats.rdm_nuisance import compute_noise_inflation
from objdims.stats.rdm_permutation import moved_cells
from objdims.stats.resampling import draw_permutations, draw_sign_flips, make_folds
from objdims.stats.reweighting import Reweighting, correlations, is_feasible, mean_r

N_FOLDS = 5  # With more, a fold would hold too few pairs.
FEWEST_CONDITIONS, MOST_CONDITIONS = 20, 1000
# Flipping every subject leaves the fit as it is, so this test takes one more subject than others.
MIN_FLIPPED_SUBJECTS = MIN_GROUP_SIZE + 1
_VALUES_AT_ONCE = 50_000_000


@dataclass(frozen=True)
class ReweightedFit:
    """One layer's fit to one region. The tests take the first draw of the folds."""

    r: float
    plain_r: float
    permuted: Floats  # (1 + permutations,) The test statistic, and then its null.
    flipped: Floats  # (1 + flips,) The same over subjects. Empty if there are too few.


def n_refits(n_permutations: int) -> int:
    """Each costs a whole nested fit, so beyond 200 only one in 25 is run."""
    return max(min(n_permutations, 200), n_permutations // 25)


def targets(inputs: Inputs) -> list[Rdms]:
    every = list(inputs.regions)
    if own := inputs.judgements:
        namesake = next((one for one in every if one.region == own.region), None)
        if not (namesake and np.array_equal(namesake.values, own.values, equal_nan=True)):
            every.append(replace(own, region=own.region + " (similarity)" * bool(namesake)))
    return [own for own in every if FEWEST_CONDITIONS <= len(own.conditions) <= MOST_CONDITIONS]


def _draw_fold_labels(nesting: Nesting, settings: Settings) -> Iterator[Ints]:
    for repeat in range(settings.n_repeats):
        labels = np.empty(nesting.condition_count, int)
        for index, fold in enumerate(make_folds(nesting, N_FOLDS, settings.seed, repeat)):
            labels[fold.test] = index
        yield labels


def _score_in_batches(model: Reweighting, folds: Ints, rdms: Iterable[Floats]) -> Floats:
    """Return the (folds, RDMs) held-out r, with only some of the RDMs in memory at a time."""
    batch_size = max(1, _VALUES_AT_ONCE // (len(folds) * (len(folds) - 1) // 2))
    remaining = iter(rdms)
    scores = []
    while batch := list(islice(remaining, batch_size)):
        scores.append(model.held_out(folds, np.stack(batch, dtype=np.float32)))
    return np.hstack(scores)


def _flip_subjects(values: Floats, signs: Floats) -> Iterator[Floats]:
    """Yield the mean of (subjects, pairs) for each row of `signs`. Each subject is centred."""
    centered = values - np.nanmean(values, axis=1, keepdims=True)
    return (cell_means(centered * row[:, None]) for row in signs)


def reweight(
    features: Floats,
    plain: Floats,
    regions: Sequence[Rdms],
    all_subjects: Sequence[str],
    settings: Settings,
) -> list[ReweightedFit]:
    """Fit (conditions, units) to each region's mean RDM, and again to permuted and flipped data.

    Args:
        features: The layer's values.
        plain: (pairs,) The layer's own RDM.
        regions: Regions with the same conditions, objects and blocks.
        all_subjects: The subjects of the whole study, so that all regions meet the same flips.
        settings: `n_repeats`, `n_permutations` and `seed`.
    """
    nesting = regions[0].get_nesting()
    model = Reweighting(features)
    draws = list(_draw_fold_labels(nesting, settings))
    refit_count = n_refits(settings.n_permutations)
    orders = draw_permutations(nesting, refit_count, settings.seed)
    orders = np.vstack([np.arange(nesting.condition_count), orders])
    flips = draw_sign_flips(len(all_subjects), refit_count, settings.seed, max_enumerated=0)
    flips = np.vstack([np.ones(len(all_subjects)), flips])
    values = [levelled(region.values) for region in regions]
    means = np.stack([cell_means(subjects) for subjects in values])
    signs = [
        flips[:, [all_subjects.index(name) for name in region.subjects]]
        if refit_count and len(region.subjects) >= MIN_FLIPPED_SUBJECTS
        else flips[:0]
        for region in regions
    ]
    move_cells = moved_cells(nesting.condition_count)
    permuted_rdms = (mean.take(move_cells(order[None])[0]) for mean in means for order in orders)
    flipped_rdms = chain.from_iterable(map(_flip_subjects, values, signs))
    scores = _score_in_batches(model, draws[0], chain(permuted_rdms, flipped_rdms))
    permuted, *flipped = np.split(
        scores, np.cumsum([len(regions) * len(orders), *map(len, signs[:-1])]), axis=1
    )
    permuted = permuted.reshape(N_FOLDS, len(regions), len(orders))
    later_draws = [_score_in_batches(model, folds, means) for folds in draws[1:]]
    r = mean_r(np.vstack([permuted[..., 0], *later_draws]))
    held_out = [model.pairs_among(folds == fold) for folds in draws for fold in range(N_FOLDS)]
    plain_r = mean_r(np.array([correlations(plain[pairs], means[:, pairs]) for pairs in held_out]))
    fits = []
    for index, (region, statistics) in enumerate(zip(regions, mean_r(permuted), strict=True)):
        inflation = compute_noise_inflation(
            region.get_nesting(), unit_rows(plain[None]), settings.seed
        )
        statistics[:1] = deflate_statistics(statistics[:1], statistics[1:], inflation)
        # r ignores scale, but subjects who disagree give a weaker mean.
        amplitudes = [np.nanstd(mean) for mean in _flip_subjects(values[index], signs[index])]
        fits.append(
            ReweightedFit(r[index], plain_r[index], statistics, mean_r(flipped[index]) * amplitudes)
        )
    return fits


def per_network(given: Given, source: Source) -> list[tuple[str, str, ReweightedFit | None]]:
    """Return each region, layer and fit. A layer that is too wide has no fit."""
    main = given.inputs.main
    all_regions = targets(given.inputs)
    all_subjects = list(dict.fromkeys(name for rdms in all_regions for name in rdms.subjects))
    batches = defaultdict(list)
    for rdms in all_regions:
        nesting = rdms.get_nesting()
        blocks = None if nesting.blocks is None else nesting.blocks.tobytes()
        batches[rdms.conditions, nesting.objects.tobytes(), blocks].append(rdms)
    settings = given.settings.only("n_repeats", "n_permutations", "seed")
    rows = []
    for (conditions, *_), regions in batches.items():
        images, owners = images_of(conditions, given.inputs.stimuli[main])
        (plain,) = network_rdms(given, source, [conditions]).values()
        for layer, model in zip(source.layers, plain, strict=True):
            fits: Sequence[ReweightedFit | None] = [None] * len(regions)
            if is_feasible(len(conditions), layer[main].values.shape[1]):
                features = object_means(layer[main].of(images), owners)
                arguments = features, model.values, regions, all_subjects, settings
                fits = given.work.once(reweight, *arguments)
            for rdms, fit in zip(regions, fits, strict=True):
                rows.append((rdms.region, layer[main].layer, fit))
    return rows


def _correct_together(statistics: Sequence[Floats]) -> Floats:
    """Return a p for each (1 + draws,) array, corrected over all of them; NaN for an empty one."""
    p = np.full(len(statistics), np.nan)
    if indices := [index for index, values in enumerate(statistics) if len(values)]:
        stacked = np.column_stack([statistics[index] for index in indices])
        p[indices] = corrected_p(*standardised(stacked[0], stacked[1:]))
    return p


def across(
    given: Given, sources: list[Source], results: list[list[tuple[str, str, ReweightedFit | None]]]
) -> Output:
    missing = ReweightedFit(np.nan, np.nan, np.empty(0), np.empty(0))
    rows = []
    fits = []
    for source, network_results in zip(sources, results, strict=True):
        for region, layer, fit in network_results:
            fits.append(fit := fit or missing)
            p = np.nan
            if len(fit.permuted):
                p = float(permutation_p(fit.permuted[0], fit.permuted[1:]))
            keys = {"region": region, "network": source.name, "layer": layer}
            rows.append(keys | {"r": fit.r, "plain_r": fit.plain_r, "p": p})
    table = REWEIGHTED.of(rows)
    table["p_study"] = _correct_together([fit.permuted for fit in fits])
    table["p_group"] = _correct_together([fit.flipped for fit in fits])
    is_tested = [len(fit.permuted) > FEWEST_PERMUTATIONS for fit in fits]
    p_study, p_group = table["p_study"], table["p_group"]
    table["verdict"] = decide_verdicts(table["r"], p_study, p_group, p_group.notna(), is_tested)
    return Output({"reweighted": table})
