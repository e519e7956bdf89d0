"""Matched sets by integer programming, against random swaps. Run it after `dvc repro`."""

import numpy as np

import objdims
from common import print_hardware, timed
from objdims.stats.matching import matched_sets

RUN, POOL = "metrics/walbrin2024", "data/walbrin2024/features/tools800/clip-vit"
TOLERANCE, N_SWAPS = 0.1, 200_000


def gaps(scores, high, low):
    return scores[high].mean(0) - scores[low].mean(0)


def by_swaps(scores, n):
    """From the two ends, it keeps any swap that widens the gap or mends the match."""
    random, order = np.random.default_rng(0), np.argsort(-scores[:, 0])
    chosen, signs = np.r_[order[:n], order[-n:]], np.repeat([1 / n, -1 / n], n)
    gap = signs @ scores[chosen]

    def merit(own):
        return own[0] - 10 * (np.abs(own[1:]) - TOLERANCE).clip(0).sum()

    for place, row in random.integers((2 * n, len(scores)), size=(N_SWAPS, 2)):
        changed = gap + signs[place] * (scores[row] - scores[chosen[place]])
        if merit(changed) > merit(gap) and row not in chosen:
            chosen[place], gap = row, changed
    return chosen[:n], chosen[n:]


def compare(title, scores, n, groups):
    print(title)
    for name, choose in {
        "objdims": lambda: matched_sets(scores, n, TOLERANCE, groups, n),
        "swaps": lambda: by_swaps(scores, n),
    }.items():
        seconds, sets = timed(choose, 3)
        varied, *matched = gaps(scores, *sets)
        spreads = np.abs(np.subtract(*(scores[own, 1:].std(0) for own in sets))).max()
        print(f"  {name}: {seconds:.2f} s, apart by {varied:.2f} SD,", end=" ")
        print(f"matched means within {np.abs(matched).max():.3f}, SDs within {spreads:.2f}")


print_hardware()
pool = objdims.predict(RUN, POOL)
names = ["V1", "M1", "F1"]
tools = ((pool[names] - pool[names].mean()) / pool[names].std())[~pool["unlike_training"]]
compare("tools800, n = 20", tools.to_numpy(), 20, np.arange(len(tools)))
for size, count in ((26_000, 100), (100_000, 500)):
    drawn = np.random.default_rng(1).normal(size=(size, 4))
    drawn[:, 1:] = (drawn[:, 1:] + 0.5 * drawn[:, :1]) / 1.25**0.5
    compare(f"{size:,} synthetic images, 3 matched, n = {count}", drawn, count, np.arange(size))
