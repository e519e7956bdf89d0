"""Which networks predict a region, which add to the covariates, and which differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from objdims.analyses.encoding.summary import Resampler
from objdims.analyses.encoding.tables import ENCODING_DIFFERENCES
from objdims.analyses.shared.claims import decide_verdicts
from objdims.analyses.shared.differences import difference_columns, withhold_below_chance
from objdims.core.arrays import Floats
from objdims.core.verdicts import MIN_GROUP_SIZE, NOT_ABOVE_CHANCE
from objdims.stats.group_test import compute_group_p

_FLIP_COUNT = 5000


@dataclass(frozen=True)
class RegionSamples:
    """One network's scores in one region, each as (subjects, 1 + resamples)."""

    region: str
    network: str
    subjects: tuple[str, ...]
    quantities: dict[str, Floats]

    @property
    def tested_quantity(self) -> Floats:
        """The last quantity that any subject has. Most targets of a region may not respond."""
        known = [values for values in self.quantities.values() if not np.isnan(values[:, 0]).all()]
        return known[-1] if known else next(iter(self.quantities.values()))


def decide_claims(entries: Sequence[RegionSamples], resampler: Resampler) -> pd.DataFrame:
    """Test each entry against 0, over objects and over subjects, corrected over all entries."""
    quantities = [entry.tested_quantity for entry in entries]
    estimates = resampler.estimate(quantities, len(entries), over_subjects=False)
    p_study = np.where(estimates.value <= 0, 1, estimates.p)
    scores = [samples[:, 0] for samples in quantities]
    subjects = [entry.subjects for entry in entries]
    p_group = np.array(compute_group_p(scores, subjects, _FLIP_COUNT, resampler.seed))
    is_group = [len(names) >= MIN_GROUP_SIZE for names in subjects]
    verdict = decide_verdicts(estimates.value, p_study, p_group, is_group, ~np.isnan(p_study))
    table = pd.DataFrame([(e.region, e.network) for e in entries], columns=["region", "network"])
    return table.assign(p_study=p_study, p_group=p_group, verdict=verdict)


def compare_networks(
    entries: Sequence[RegionSamples], verdicts: Mapping[tuple[str, str], str], resampler: Resampler
) -> pd.DataFrame:
    """Test each pair of networks on the same resamples. `verdicts` is by region and network."""
    keys, gaps, may_beat_chance = [], [], []
    for region in dict.fromkeys(entry.region for entry in entries):
        members = [entry for entry in entries if entry.region == region]
        for quantity, first in members[0].quantities.items():
            if np.isnan(first[:, 0]).all():
                continue
            ranked = sorted(members, key=lambda e: -np.nanmean(e.quantities[quantity][:, 0]))
            for higher, lower in combinations(ranked, 2):
                keys.append((region, quantity, higher.network, lower.network))
                gaps.append(higher.quantities[quantity] - lower.quantities[quantity])
                pair = {verdicts[region, entry.network] for entry in (higher, lower)}
                may_beat_chance.append(pair != {NOT_ABOVE_CHANCE})
    if not keys:
        return ENCODING_DIFFERENCES.of([])
    table = pd.DataFrame(keys, columns=ENCODING_DIFFERENCES.keys)
    comparison_count = int(table["quantity"].value_counts().max())
    table = table.assign(**difference_columns(resampler.estimate(gaps, comparison_count)))
    return withhold_below_chance(table, may_beat_chance)
