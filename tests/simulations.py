"""Synthetic studies in which a control has nothing to find. Each gives its p-values.

tests/test_controls.py runs a few of each, and benchmarks/control_errors.py many.
"""

import numpy as np
from scipy.spatial.distance import pdist

from objdims.analyses.analysis import Given, Source
from objdims.analyses.groups import steps as groups
from objdims.analyses.partition.shares import shares
from objdims.analyses.ridge.fitting import analyse_ridge
from objdims.analyses.ridge.ranking import Parts, compare_by_dimension
from objdims.analyses.shared.design import Data, object_design
from objdims.analyses.shared.scores import corrected_together
from objdims.analyses.work import AFRESH
from objdims.config.settings import Settings
from objdims.core.features import Features
from objdims.core.inputs import Inputs
from objdims.core.ratings import Ratings
from objdims.core.stimuli import Stimuli
from objdims.stats.inference import permutation_p
from objdims.stats.objects import permutations
from objdims.stats.partial import relabelled_partial


class World:
    def __init__(self, seed, n_objects=40, n_exemplars=2, **settings):
        self.random, self.n_objects = np.random.default_rng(seed), n_objects
        self.objects = tuple(f"object{number}" for number in range(n_objects))
        pairs = [(f"{o}/{e}.png", o) for o in self.objects for e in range(n_exemplars)]
        self.stimuli = Stimuli.arrange(*zip(*pairs, strict=True))
        quick = {"n_permutations": 99, "n_repeats": 1, "n_bootstrap": 20, "n_folds": 5}
        self.settings = Settings(seed=seed, **quick | settings)

    def noise(self, width):
        return self.random.normal(size=(self.n_objects, width))

    def following(self, causes, width, noise=1.0):
        """Columns of unit variance that the causes explain, plus noise."""
        weights = self.random.normal(size=(causes.shape[1], width))
        return causes @ (weights / np.linalg.norm(weights, axis=0)) + noise * self.noise(width)

    def features(self, values, jitter=0.5):
        rows = values[self.stimuli.object_index]
        rows = rows + jitter * self.random.normal(size=rows.shape)
        return Features("layer", self.stimuli.images, rows)

    def data(self, values):
        names = tuple(f"D{number}" for number in range(values.shape[1]))
        return Data("main", self.stimuli, Ratings(self.objects, names, values), {})

    def shares(self, values, one, other, both=False):
        data = self.data(values)
        design = object_design(data, data.ratings, self.settings.n_folds, self.settings.seed)
        return shares(design, [one, other], both, self.settings)


def each_and_any(scores):
    return scores.values["p"], corrected_together([scores])[0].min()


def only_encodes(seed, noise=0.7, blur=1.0, **size):
    """The covariates explain all that can be explained, and the network encodes them."""
    world = World(seed, **size)
    covariates = world.noise(2)
    network = world.features(world.following(covariates, 30, blur), blur / 2)
    ratings = world.following(covariates, 4, noise)
    return each_and_any(*world.shares(ratings, network, world.features(covariates, 0)))


def worse_copy(seed, **size):
    """One network is the other's units mixed, plus noise."""
    world = World(seed, **size)
    causes = world.noise(4)
    better = world.features(world.following(causes, 60))
    mixed = better.values @ world.random.normal(size=(60, 60)) / 8
    worse = Features("layer", better.images, mixed + world.random.normal(size=mixed.shape))
    return each_and_any(*world.shares(world.following(causes, 4, 0.7), worse, better))


def group_alone(seed, **size):
    """Ratings depend on the group alone, and the network knows the group."""
    world = World(seed, **size)
    numbers = np.arange(world.n_objects) % 5
    members = np.eye(5)[numbers] * 5**0.5
    data = world.data(world.following(members, 4, 0.7))
    inputs = Inputs("main", stimuli={"main": data.stimuli}, ratings={"main": data.ratings})
    inputs.groups = dict(zip(world.objects, map(str, numbers), strict=True))
    source = Source("net", [{"main": world.features(world.following(members, 30))}])
    by_group = groups.per_network(given := Given(inputs, world.settings, AFRESH), source)
    within = groups.across(given, [source], [by_group]).tables["within_groups"]
    return tuple((own["p"].to_numpy(), own["p_fwe"].min()) for own in (within, by_group))


def many_objects(seed, n_dimensions=5, n_permutations=5000):
    """Enough objects for ridge's shortcuts. The ratings are skewed noise."""
    world = World(seed, 500, n_permutations=n_permutations, n_folds=2)
    layer = world.features(world.following(world.noise(40) / np.arange(1, 41), 60, 0.1), 0.1)
    data = world.data(world.random.exponential(size=(500, n_dimensions)) ** 2)
    scores = analyse_ridge(data, "net", [{"main": layer}], world.settings).scores
    return scores["p"].to_numpy(), scores.query("split == 'object'")["p_fwe"].min()


def equally_good(seed, n_dimensions=4, n_units=30, noise=4, rating_noise=0.7, **size):
    """Two networks see the same causes through independent noise."""
    world = World(seed, **{"n_permutations": 0, "n_repeats": 3} | size)
    causes = world.noise(6)
    data = world.data(world.following(causes, n_dimensions, rating_noise))
    weights = world.noise(n_units)[:6]
    scores = {}
    for name in ("one", "other"):
        layer = {"main": world.features(causes @ weights + noise * world.noise(n_units))}
        scores[name] = Parts.of(analyse_ridge(data, name, [layer], world.settings).repeats)
    table = compare_by_dimension(scores, data.ratings.dimensions, {})["dimension_differences"]
    corrected = table["p_corrected"].to_numpy()
    return np.where(corrected < 1, corrected / n_dimensions, 1), corrected.min()


def control_alone(seed, share_present=1.0):
    """A model and four subjects resemble the control, and each other in nothing else."""
    world = World(seed, n_objects=20)
    control = pdist(world.noise(2))
    model = control + pdist(world.noise(3))
    data = np.array([control + pdist(world.noise(3)) for _ in range(4)])
    data[world.random.random(data.shape) > share_present] = np.nan
    orders = np.vstack([np.arange(20), permutations(20, 99, seed)])
    tested = relabelled_partial(model[None], data, control[None], "spearman", orders)
    return permutation_p(tested[0], tested[1:])[0]
