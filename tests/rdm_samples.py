"""Synthetic RDMs, and what any file that holds them must be read as."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from objdims.io.rdm_order import Order
from objdims.io.rdms import read_source

NAMES = [
    "cat", "dog", "fish hook", "tea_pot", "tea_cup", "t-shirt", "bat1", "bat2", "axe", "saw",
    "hammer", "café", "key", "pen", "nail", "broom",
]  # fmt: skip
PAIRS = list(combinations(NAMES, 2))


def people(count=3, seed=0):
    random = np.random.default_rng(seed)
    points = random.normal(size=(len(NAMES), 3))
    return np.array(
        [pdist(points + random.normal(0, 0.4, points.shape)) for _ in range(count)]
    ).round(4)


def square(row):
    return pd.DataFrame(squareform(row), NAMES, NAMES)


def pair_list(values):
    rows = [
        (f"s{s}", *pair, v)
        for s, own in enumerate(values)
        for pair, v in zip(PAIRS, own, strict=True)
    ]
    return pd.DataFrame(rows, columns=["subject", "item1", "item2", "distance"])


def order_file(names=NAMES):
    Path("order.txt").write_text("\n".join(names), encoding="utf-8")
    return Path("order.txt")


def read_rdms(path, order=None, kind=None):
    """An entry for each region of one file or folder."""
    stated = Order.read(order)
    source = read_source(path, stated)
    stated.require_agreement()
    return source.settle(kind)


def read(path, ordered=False, kind=None):
    """The regions, in the order of NAMES, and the account."""
    order = Order.read(order_file() if ordered else None)
    source = read_source(Path(path), order)
    order.require_agreement()
    regions = {rdms.region: rdms.select(NAMES) for rdms in source.settle(kind)}
    return regions, " ".join(source.understood + source.notes())


def assert_holds(rdms, expected):
    """Whatever the order of the subjects."""
    found = rdms.values[np.argsort(rdms.subjects)]
    np.testing.assert_allclose(found, np.atleast_2d(expected), atol=1e-9)
