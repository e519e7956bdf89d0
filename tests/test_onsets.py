"""Trial onsets in the conditions sheet reach each population, one for each observation."""

from pathlib import Path

import numpy as np
import pytest

from objdims.config.recordings import Recorded
from objdims.core.errors import Problems
from objdims.core.sheets import Account
from objdims.inputs.populations import join_recordings, read_recordings
from recordings import design, noisy

TRIALS = design()
ONSETS = np.tile(np.arange(9) * 2.5, 4)


def read_population(trials, values=None, **csv_options):
    trials.to_csv("trials.csv", index=False, **csv_options)
    np.save("it.npy", noisy(TRIALS, 6) if values is None else values)
    options = Recorded(responses=[Path("it.npy")], conditions=[Path("trials.csv")])
    read_log = Account()
    problems = Problems()
    files = read_recordings(options, read_log, problems)
    problems.raise_if_any()
    return join_recordings(files, None, False, read_log).populations[0], read_log


@pytest.mark.parametrize(
    "title", ["onset", "Onsets", "onset_time", "stim_onset", "StimOnsetTime", "onset (s)"]
)
def test_onsets_are_read_under_their_usual_titles(title):
    population, read_log = read_population(TRIALS.assign(**{title: ONSETS}), sep=";", decimal=",")
    np.testing.assert_array_equal(population.onsets, ONSETS)
    assert f"the onset in '{title}'" in " ".join(read_log.understood)


def test_onsets_follow_the_retained_observations():
    trials = TRIALS.assign(onset=ONSETS.astype(object))
    trials.loc[3, ["condition", "onset"]] = "n/a", "rest"
    values = noisy(TRIALS, 6)
    values[7] = np.nan
    population, _ = read_population(trials, values)
    np.testing.assert_array_equal(population.onsets, np.delete(ONSETS, [3, 7]))


@pytest.mark.parametrize(
    ("onsets", "expected_note"),
    [
        (["late", *ONSETS[1:]], "'late' is not a number"),
        ([None, *ONSETS[1:]], "line 2 has none"),
        (0.5, "all of them are 0.5"),
    ],
)
def test_unusable_onsets_are_set_aside_with_a_note(onsets, expected_note):
    population, read_log = read_population(TRIALS.assign(onset=onsets))
    assert population.onsets is None
    assert expected_note in " ".join(read_log.notes)


def test_the_onset_of_a_response_is_not_the_onset_of_a_trial():
    population, _ = read_population(TRIALS.assign(response_onset=ONSETS))
    assert population.onsets is None
