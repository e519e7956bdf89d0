"""How often the headline claims an effect among nine networks, on synthetic studies."""

from collections import defaultdict

import numpy as np

from objdims.analyses.material import Material
from objdims.analyses.ridge.fitting import analyse_ridge
from objdims.analyses.ridge.ranking import Parts, headline_table, rank_networks
from objdims.analyses.ridge.report import findings
from objdims.analyses.shared.design import Data
from objdims.config.settings import Settings
from objdims.core.features import Features
from objdims.core.ratings import Ratings
from objdims.core.stimuli import Stimuli

N_STUDIES, N_OBJECTS, N_UNITS, N_DIMENSIONS = 300, 40, 24, 6
OBJECTS = tuple(f"object{number}" for number in range(N_OBJECTS))
STIMULI = Stimuli.arrange([f"{name}.png" for name in OBJECTS], OBJECTS)


def analysed(values, networks, settings):
    ratings = Ratings(OBJECTS, tuple(f"D{d}" for d in range(N_DIMENSIONS)), values)
    results = {}
    for name, arrays in networks.items():
        layers = [{"main": Features(f"layer{n}", STIMULI.images, a)} for n, a in enumerate(arrays)]
        results[name] = analyse_ridge(Data("main", STIMULI, ratings, {}), name, layers, settings)
    return results


def headline(results, settings):
    tables = rank_networks({name: Parts.of(own.repeats) for name, own in results.items()})
    tables["headline"] = headline_table({name: own.headline for name, own in results.items()})
    return findings(Material({}, tables))[0]


def study(seed):
    """Correlated ratings with three causes. Two of the noise networks have two layers."""
    random = np.random.default_rng(seed)
    settings = Settings(n_permutations=199, n_bootstrap=20, n_folds=5, n_repeats=1, seed=seed)
    causes = random.normal(size=(N_OBJECTS, 3))

    def following(count):
        return causes @ random.normal(size=(3, count)) + random.normal(size=(N_OBJECTS, count))

    whole, real = following(N_DIMENSIONS), following(N_UNITS)
    holed = whole.copy()
    holed[random.choice(N_OBJECTS, 1), 0] = np.nan
    holed[random.choice(N_OBJECTS, 10, replace=False), 1:3] = np.nan
    networks = {
        f"noise{n}": random.normal(size=(2 if n < 2 else 1, N_OBJECTS, N_UNITS)) for n in range(9)
    }
    for sheet, values in (("No empty cells", whole), ("Empty cells", holed)):
        results = analysed(values, networks | {"real": [real]}, settings)
        noise = {name: results[name] for name in networks}
        alone = any(own.scores["predicted"].tail(N_DIMENSIONS).any() for own in noise.values())
        yield f"{sheet}: some noise network passes its own p_fwe", alone
        yield f"{sheet}: a noise network is named", "noise" in headline(noise, settings)
        del results["noise8"]
        named = headline(results, settings).startswith("real predicts")
        yield f"{sheet}: the real network is named", named


outcomes = defaultdict(list)
for seed in range(N_STUDIES):
    for question, answer in study(seed):
        outcomes[question].append(answer)
for question, answers in outcomes.items():
    print(f"{question} in {sum(answers)} of {len(answers)} studies ({np.mean(answers):.1%})")
