"""A log of triplets never passes as pairs, ratings or trials."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from objdims import ObjdimsError
from objdims.core.sheets import Account, Stated
from objdims.io.ratings import Sheet
from objdims.io.trials import TrialSheet
from rdm_samples import NAMES, order_file, people, read_rdms
from support import SHARED, need

RANDOM = np.random.default_rng(0)
INDICES = np.array([RANDOM.choice(16, 3, replace=False) for _ in range(600)])
LABELS = np.array(NAMES)[INDICES]
TRIALS = pd.DataFrame(
    {"subject": np.arange(600) // 100, "trial": np.arange(600) % 100, "dimension": "size"}
).assign(response=RANDOM.integers(0, 2, 600))
READERS = {
    "RDMs": lambda path: read_rdms(path, order_file()),
    "ratings": lambda path: Sheet.read(path, Stated(object_column="5")).ratings(NAMES),
    "trials": lambda path: TrialSheet.read(path, Stated(object_column="5")).trials(Account()),
}


def make_log(values, *column_titles):
    return TRIALS.join(pd.DataFrame(values, columns=column_titles)).to_csv(index=False)


LOGS = {
    "numbered titles": make_log(LABELS, "image1", "image2", "image3"),
    "odd one": make_log(LABELS, "item_a", "item_b", "odd_one_out"),
    "other titles": make_log(LABELS, "oben", "links", "rechts"),
    "paths": make_log("stimuli/" + LABELS + ".png", "left", "middle", "right"),
    "numbered objects": make_log(INDICES, "head", "winner", "loser"),
    "numbered objects, other titles": make_log(INDICES + 1, "x", "y", "z"),
    "anchors of their own": make_log(
        np.column_stack([np.array(NAMES)[INDICES[:, 0] % 6], "foil " + LABELS[:, 1:]]),
        *("anchor", "left", "right"),
    ).replace("foil ", "foils/"),
    "one column": make_log([[str(row)] for row in LABELS.tolist()], "stimuli"),
    "bare numbers": pd.DataFrame(INDICES).to_csv(sep=" ", header=False, index=False),
    "bare names": pd.DataFrame(LABELS).to_csv(header=False, index=False),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("layout", LOGS)
def test_triplets_are_refused(layout, reader):
    Path("log.csv").write_text(LOGS[layout], encoding="utf-8")
    with pytest.raises(ObjdimsError, match="is a log of triplets"):
        READERS[reader](Path("log.csv"))


def test_a_real_anchor_task_is_refused():
    path = SHARED / "testdata/icon-triplets/trials.csv"
    need(path.is_file(), "the icon triplets are not beside the checkout")
    with pytest.raises(ObjdimsError, match="is a log of triplets"):
        read_rdms(path)


@pytest.mark.parametrize("levels", [7, 16, 100])
def test_three_raters_of_numbered_pairs_are_no_triplets(levels):
    values = (people(3) / people(3).max() * levels).round().astype(int)
    table = pd.DataFrame(np.transpose(np.triu_indices(16, 1)), columns=["item1", "item2"])
    table.assign(s1=values[0], s2=values[1], s3=values[2]).to_csv("it.csv", index=False)
    (rdms,) = read_rdms(Path("it.csv"), order_file())
    assert rdms.values.tolist() == values.tolist()


def test_ranks_and_neighbouring_trials_are_no_triplets():
    ranks = np.array([RANDOM.permutation(16) + 1 for _ in range(400)])
    pd.DataFrame(ranks, columns=NAMES).to_csv("ranks.csv", index_label="rater")
    ratings = Sheet.read(Path("ranks.csv")).ratings(NAMES).ratings
    np.testing.assert_allclose(ratings.values[:, 0], ranks.mean(0))
    log = make_log(LABELS, "object", "previous_object", "next_object")
    Path("log.csv").write_text(log, encoding="utf-8")
    assert len(TrialSheet.read(Path("log.csv"), Stated()).trials(Account())) == 600
