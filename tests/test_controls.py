"""The controls' statistics: against literal loops, known answers, and studies with no effect."""

from functools import partial
from statistics import variance

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import squareform
from scipy.stats import binom, rankdata
from scipy.stats import t as student
from sklearn.metrics import r2_score

import literal
import simulations
from objdims.analyses.ridge.fitting import HeldOut, analyse_ridge, fit_folds
from objdims.analyses.ridge.ranking import Parts, compare_by_dimension
from objdims.analyses.ridge.readout import apply_readout, fit_readout
from objdims.analyses.shared.design import object_design
from objdims.core.features import Features
from objdims.core.nesting import Nesting
from objdims.stats.inference import standardised
from objdims.stats.influence import most_influential
from objdims.stats.objects import permutations
from objdims.stats.partial import partial_correlations, relabelled_partial
from objdims.stats.resampling import draw_permutations
from objdims.stats.ridge import RELATIVE_PENALTIES
from simulations import World


def banded_world(widths, n_objects=10, **size):
    """Each dimension follows one band, and the last follows all of them."""
    world = World(3, n_objects, **size)
    causes = [world.noise(1) for _ in widths]
    bands = [world.features(world.following(*own, 0.5)) for own in zip(causes, widths, strict=True)]
    ratings = np.hstack([*causes, sum(causes)]) + 0.3 * world.noise(len(widths) + 1)
    return world, bands, ratings


def joined(bands):
    return Features.joined({f"band{number}": band for number, band in enumerate(bands)})


def literal_held_out(design, bands, ratings):
    """(images, dimensions) from ratings (objects, dimensions), by one band or several."""
    y, predicted = ratings[design.objects], np.empty((len(design.objects), ratings.shape[1]))
    arrays = [band.of(design.stimuli.images) for band in bands]
    for fold in design.folds:
        trains, tests = ([own[rows] for own in arrays] for rows in (fold.train, fold.test))
        for column, target in enumerate(y[fold.train].T):
            predicted[fold.test, column] = literal.banded_ridge(
                trains, target, design.objects[fold.train], tests, RELATIVE_PENALTIES
            )
    return predicted


@pytest.mark.parametrize("widths", [(2, 5), (3, 30), (2, 20, 4)])
def test_banded_ridge_equals_a_literal_search_over_weights_and_penalties(widths):
    world, bands, ratings = banded_world(widths)
    ratings[4, 0] = np.nan
    data = world.data(ratings)
    design = object_design(data, data.ratings, 3, 0)
    fits = fit_folds(design, {"main": joined(bands)}, permutations(10, 0, 0))
    expected = literal_held_out(design, bands, design.z_scores)
    assert_allclose(HeldOut.gather(design, fits).z_scores, expected, atol=1e-7)


def test_a_combinations_read_out_equals_the_literal_fit_to_all_images():
    world, bands, ratings = banded_world((3, 30))
    data, whole = world.data(10 * ratings + 500), joined(bands)
    result = analyse_ridge(data, "both", [{"main": whole}], world.settings)
    readout = fit_readout("both", data.ratings, [whole], result.by_layer)
    new = [world.noise(3), world.noise(30)]
    scores, objects = apply_readout(readout, np.hstack(new)), world.stimuli.object_index
    for name, target in zip(data.ratings.dimensions, data.ratings.values[objects].T, strict=True):
        trains = [band.values for band in bands]
        expected = literal.banded_ridge(trains, target, objects, new, RELATIVE_PENALTIES)
        assert_allclose(scores[name], expected, atol=1e-6)


def test_a_wide_band_of_noise_does_not_drown_a_narrow_one():
    world = World(0, 60, n_permutations=0)
    ratings = world.following(known := world.noise(2), 3, 0.4)
    noise = world.features(world.noise(2000))
    (scores,) = world.shares(ratings, noise, world.features(known, 0))
    assert (scores.values["joint_r2"] > scores.values["other_r2"] - 0.02).all()
    assert scores.values["other_r2"].min() > 0.7 and scores.values["own_r2"].max() < 0.05


def test_shares_and_their_null_equal_freedman_and_lane_by_literal_refits():
    world, bands, ratings = banded_world((6, 2), n_objects=12, n_permutations=4, n_folds=3)
    data = world.data(ratings)
    design = object_design(data, data.ratings, 3, world.settings.seed)

    def r2(sides, y):
        predicted = literal_held_out(design, sides, y)
        return r2_score(y[design.objects], predicted, multioutput="raw_values").clip(0)

    y = design.z_scores
    both_ways = world.shares(ratings, *bands, both=True)
    for scores, (own, other) in zip(both_ways, (bands, bands[::-1]), strict=True):
        alone, theirs, joint = r2([own], y), r2([other], y), r2(bands, y)
        expected = {"own_r2": alone, "other_r2": theirs, "joint_r2": joint}
        expected |= {"unique_r2": joint - theirs, "shared_r2": alone + theirs - joint}
        for name, values in expected.items():
            assert_allclose(scores.values[name], values, atol=1e-7)
        kept = literal_held_out(design, [other], y).reshape(12, 2, -1).mean(1)
        orders = draw_permutations(Nesting(np.arange(12)), 4, world.settings.seed)
        shuffled = [kept + (y - kept)[order] for order in orders]
        null = np.array([r2(bands, own) - r2([other], own) for own in shuffled])
        assert null.any()
        assert_allclose(scores.values["p"], (1 + (null >= joint - theirs - 1e-9).sum(0)) / 5)
        assert_allclose(scores.maxima, standardised(joint - theirs, null)[1], atol=1e-3)


@pytest.mark.parametrize("known", [(0.4, 0.3, 0.1), (0, 0.5, 0.3), (0.35, 0, 0.35), (0.6, 0.2, 0)])
def test_a_known_partition_is_recovered(known):
    """The shares of only the network, of both, and of only the covariates."""
    world = World(1, 400, 1, n_permutations=0)
    causes = np.linalg.qr((own := world.noise(4)) - own.mean(0))[0] * 20  # Exactly uncorrelated.
    ratings = causes @ np.sqrt([*known, 1 - sum(known)])[:, None]
    network = world.features(world.following(causes[:, :2], 200, 0.3), 0.1)
    (scores,) = world.shares(ratings, network, world.features(causes[:, 1:3], 0))
    found = {name: own[0] for name, own in scores.values.items()}
    theirs = found["joint_r2"] - found["own_r2"]
    assert_allclose([found["unique_r2"], found["shared_r2"], theirs], known, atol=0.05)


def assert_near_5_percent(p_values, least=0):
    """Wide enough for a true 5% to pass 999 times in 1,000."""
    count = (np.asarray(p_values) <= 0.05).sum()
    assert least <= count <= binom.ppf(0.999, np.size(p_values), 0.05), count


@pytest.mark.parametrize("case", [simulations.only_encodes, simulations.worse_copy])
def test_a_unique_share_of_nothing_is_rarely_significant(case):
    each, anywhere = zip(*(case(seed, n_permutations=39) for seed in range(50)), strict=True)
    assert_near_5_percent(each, least=1)
    assert_near_5_percent(anywhere)


def test_ratings_that_follow_the_group_alone_are_rarely_significant():
    results = [simulations.group_alone(seed, n_permutations=39) for seed in range(50)]
    for by_split in zip(*results, strict=True):
        each, anywhere = zip(*by_split, strict=True)
        assert_near_5_percent(each, least=1)
        assert_near_5_percent(anywhere)


def test_equally_good_networks_rarely_differ_on_a_dimension():
    studies = (simulations.equally_good(seed, noise=2, n_folds=8) for seed in range(40))
    each, anywhere = zip(*studies, strict=True)
    assert_near_5_percent(each, least=1)
    assert_near_5_percent(anywhere)


@pytest.mark.parametrize("share_present", [1, 0.5])
def test_a_model_that_shares_only_the_control_is_rarely_significant(share_present):
    assert_near_5_percent([simulations.control_alone(seed, share_present) for seed in range(60)])


def test_a_real_unique_share_is_found():
    world = World(0, 60)
    known, further = world.noise(2), world.noise(1)
    network = world.features(world.following(np.hstack([known, further]), 30))
    ratings = np.hstack([known[:, :1] + further, known[:, 1:]]) + 0.4 * world.noise(2)
    (scores,) = world.shares(ratings, network, world.features(known, 0))
    assert scores.values["p"][0] == 0.01
    assert scores.values["unique_r2"][0] > 0.2 and abs(scores.values["unique_r2"][1]) < 0.02


def test_shuffles_within_groups_keep_every_object_in_its_group():
    groups = np.array([0, 1, 0, 2, 1, 0, 1])
    orders = draw_permutations(Nesting(np.arange(7), groups), 600, 0)
    assert (groups[orders] == groups).all() and (np.sort(orders) == np.arange(7)).all()
    assert len(np.unique(orders, axis=0)) == 6 * 6


def test_the_group_split_never_trains_on_a_held_out_group():
    world, groups = World(0, 30), np.arange(30) % 7
    data = world.data(world.noise(1))
    design = object_design(data, data.ratings, 5, 0, groups=groups)
    of_image = groups[design.objects]
    assert sorted(np.concatenate([fold.test for fold in design.folds])) == list(range(60))
    assert not any(set(of_image[fold.test]) & set(of_image[fold.train]) for fold in design.folds)


@pytest.mark.parametrize("seed", range(5))
def test_influence_equals_dropping_the_best_object_again_and_again(seed):
    random = np.random.default_rng(seed)
    objects = np.arange(15).repeat(random.integers(1, 4, 15))
    ratings = np.where(random.random((15, 3)) < 0.2, np.nan, random.normal(size=(15, 3)))[objects]
    residuals = 0 * ratings + random.normal(0, 0.6, ratings.shape)
    taken, without = most_influential(ratings, residuals, objects, 3)
    for y, errors, ours, score in zip(ratings.T, residuals.T, taken.T, without, strict=True):
        left = set(objects[~np.isnan(y)])
        for name in ours:
            rest = {own: np.isin(objects, list(left - {own})) for own in left}
            r2 = {own: r2_score(y[rows], (y + errors)[rows]) for own, rows in rest.items()}
            assert name == min(r2, key=r2.get)
            left.remove(name)
        assert score == pytest.approx(r2[name])


def test_whole_objects_are_scored_by_their_mean_prediction():
    world = World(0, 20, 3, n_permutations=0, n_repeats=2)
    data = world.data(world.following(causes := world.noise(2), 2, 0.3))
    layer = {"main": world.features(world.following(causes, 10, 0.3), jitter=2)}
    result = analyse_ridge(data, "net", [layer], world.settings)
    y, score = data.ratings.z_scores(), partial(r2_score, multioutput="raw_values")
    predicted = [own.z_scores for own in result.repeats]
    by_image = np.mean([score(y.repeat(3, 0), own) for own in predicted], axis=0)
    by_object = np.mean([score(y, own.reshape(20, 3, 2).mean(1)) for own in predicted], axis=0)
    assert_allclose(result.by_object["main"][1], np.c_[by_image, by_object])
    assert (by_object > by_image + 0.05).all()


@pytest.mark.parametrize("n_repeats", [1, 3])
def test_dimensions_and_families_are_compared_by_a_corrected_t_test(n_repeats):
    random = np.random.default_rng(0)
    scores = {name: random.normal(0.3, 0.1, (n_repeats, 40, 3)) for name in "ab"}
    scores["a"] += [0.5, 0.05, -0.3]
    parts = {n: Parts(own.reshape(-1, 10, 4, 3).mean(2), own) for n, own in scores.items()}
    tables = compare_by_dimension(parts, ["x", "y", "z"], {"one": ["x", "y"], "other": ["z"]})
    for key, members in {
        "dimension": {"x": [0], "y": [1], "z": [2]},
        "family": {"one": [0, 1], "other": [2]},
    }.items():
        table = tables[f"{key}_differences"].set_index(key)
        assert table["verdict"].iloc[[0, -1]].tolist() == ["better", "worse"]
        for name, columns in members.items():
            gaps = (scores["a"] - scores["b"])[..., columns].mean(2)
            own = np.mean([variance(draw) for draw in gaps])
            more = 10 * np.mean(list(map(variance, gaps.T))) if n_repeats > 1 else own * 10 / 9
            p = 2 * student.sf(abs(gaps.mean()) / np.sqrt((own + more) / 40), 9 * n_repeats)
            assert table["difference"][name] == pytest.approx(gaps.mean())
            assert table["p_corrected"][name] == pytest.approx(min(1, len(members) * p))
    means = tables["families"].set_index(["network", "family"])["r2"]
    assert means["a", "one"] == pytest.approx(scores["a"][..., :2].mean())


def rdms_with_gaps(seed):
    random = np.random.default_rng(seed)
    controls = np.stack([random.random(45), random.integers(0, 2, 45)])
    models, data = (controls.sum(0) + random.random((count, 45)) for count in (2, 3))
    data[1, random.random(45) < 0.3] = np.nan
    return models, data, controls


@pytest.mark.parametrize("measure", ["spearman", "pearson"])
def test_partial_correlations_equal_correlating_residuals(measure):
    models, data, controls = rdms_with_gaps(0)
    ours = partial_correlations(models, data, controls, measure)
    for (model, subject), r in np.ndenumerate(ours):
        cells = ~np.isnan(data[subject])
        rows = np.vstack([models[model], data[subject], controls])[:, cells]
        first, second, *rest = rankdata(rows, axis=1) if measure == "spearman" else rows
        expected = np.corrcoef(literal.residual(first, *rest), literal.residual(second, *rest))
        assert r == pytest.approx(expected[0, 1])


def test_a_model_that_is_its_control_has_nothing_left():
    _, data, controls = rdms_with_gaps(0)
    assert not partial_correlations(2 * controls + 1, data, controls, "spearman").any()


def test_the_partial_null_equals_shuffling_each_models_residual():
    models, data, controls = rdms_with_gaps(1)
    orders = permutations(10, 5, 0)

    def beyond(values, cells):
        ranks = rankdata(controls[:, cells], axis=1)
        return literal.residual(values, *controls[:, cells], *ranks, *ranks**2, *ranks**3)

    ours = relabelled_partial(models, data, controls, "spearman", orders)
    for (number, model), r in np.ndenumerate(ours):
        square = squareform(beyond(rankdata(models[model]), slice(None)))
        moved, each = squareform(square[np.ix_(orders[number], orders[number])]), []
        for subject in data:
            cells = ~np.isnan(subject)
            sides = beyond(moved[cells], cells), beyond(rankdata(subject[cells]), cells)
            each.append(np.corrcoef(*sides)[0, 1])
        assert r == pytest.approx(np.mean(each), abs=1e-6)
