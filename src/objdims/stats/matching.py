"""Two sets that differ on one variable and are matched on others, by integer programming."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from objdims.core.arrays import Bools, Floats, Ints

# What an SD of imbalance costs, in SDs of separation. Without it the sets would always be as
# unequal as the tolerance allows, and one could be narrow while the other holds both extremes.
_MEAN_COST, _SQUARE_COST = 1.0, 0.2
_AT_ONCE = 2000  # Variables that join the fractional problem in a round.
_SPARE = 60  # Candidates for each set, beyond those of the fractional solution.
_SEARCH = {"mip_rel_gap": 0.02, "node_limit": 50}  # Unlike a time limit, the same everywhere.


@dataclass(frozen=True)
class _Programme:
    """A variable says if a row is in a set: all rows for the high one, then all for the low.

    The sizes of the imbalances come last.
    """

    costs: Floats
    sums: Any  # (constraints, variables), sparse
    limits: Floats
    counts: Floats  # (2, variables) These sums are `n`.
    n: int
    highest: Floats
    is_row: Bools

    @classmethod
    def of(cls, scores: Floats, n: int, tolerance: float, groups: Ints, most: int) -> "_Programme":
        sparse, count, n_matched = scipy.sparse, 2 * len(scores), scores.shape[1] - 1
        rows, signs = np.arange(count) % len(scores), np.repeat([1, -1], len(scores))
        matched = scores[rows, 1:]
        gaps = sparse.csr_array(np.hstack([matched, matched**2]).T * signs / n)
        sizes, limits = sparse.eye_array(2 * n_matched), [np.zeros(4 * n_matched)]
        blocks = [[gaps, -sizes], [-gaps, -sizes]]
        for owners, allowed in ((rows, 1), (2 * groups[rows] + (signs > 0), most)):
            members = sparse.csr_array((np.ones(count), (owners, np.arange(count))))
            blocks.append([crowded := members[members.sum(1) > allowed], None])
            limits.append(np.full(crowded.shape[0], allowed))
        return cls(
            np.r_[-scores[rows, 0] * signs / n, np.repeat([_MEAN_COST, _SQUARE_COST], n_matched)],
            sparse.block_array(blocks, format="csc"),
            np.concatenate(limits),
            np.pad(np.stack([signs > 0, signs < 0]) * 1.0, ((0, 0), (0, 2 * n_matched))),
            n,
            np.r_[np.ones(count), np.repeat([tolerance, np.inf], n_matched)],
            np.arange(count + 2 * n_matched) < count,
        )

    def regrets(self) -> Floats | None:
        """What each variable would add to the cost of the best fractional solution; -1 if used.

        Solving for all of them is slow, so a sample takes in those that would lower its cost.
        """
        step = max(1, len(self.costs) // (_AT_ONCE + 20 * self.n))
        used = ~self.is_row | (np.arange(len(self.costs)) % step == 0)
        while True:
            sums, counts = self.sums[:, used], self.counts[:, used]
            bounds = np.c_[np.zeros(used.sum()), self.highest[used]]
            best = scipy.optimize.linprog(
                self.costs[used], sums, self.limits, counts, [self.n] * 2, bounds
            )
            if not best.success:
                if used.all():
                    return None
                used[:] = True
                continue
            regrets = (
                self.costs - best.ineqlin.marginals @ self.sums - best.eqlin.marginals @ self.counts
            )
            if not len(wanted := np.flatnonzero(~used & (regrets < -1e-7))):
                regrets[np.flatnonzero(used)[best.x > 1e-9]] = -1
                return regrets
            used[wanted[np.argsort(regrets[wanted], kind="stable")[:_AT_ONCE]]] = True

    def solve(self, used: Bools) -> Ints | None:
        """Of these variables, the rows' that are 1."""
        sums, counts = self.sums[:, used], self.counts[:, used]
        found = scipy.optimize.milp(
            self.costs[used],
            integrality=self.is_row[used],
            bounds=(0, self.highest[used]),
            constraints=[(sums, -np.inf, self.limits), (counts, self.n, self.n)],
            options=dict(_SEARCH),
        )
        return (
            None if found.x is None else np.flatnonzero(used)[self.is_row[used] & (found.x > 0.5)]
        )


def matched_sets(
    scores: Floats, n: int, tolerance: float, groups: Ints, most: int
) -> tuple[Ints, Ints] | None:
    """The rows of a high and a low set of `n` each, or None if none were found.

    `scores` are (rows, variables) z-scores, the first of which is to differ. The means of the
    others differ by at most `tolerance`. A set has at most `most` rows of a group.
    """
    programme = _Programme.of(scores, n, tolerance, groups, most)
    if (regrets := programme.regrets()) is None:
        return None
    # Whole solutions lie near the fractional one, so rows that would cost much more are left out.
    by_set = regrets[programme.is_row].reshape(2, -1)
    ranks = by_set.argsort(kind="stable").argsort() - (by_set == -1).sum(1, keepdims=True)
    for spare in (_SPARE, 10 * _SPARE):
        used = ~programme.is_row
        used[: ranks.size] = ranks.ravel() < spare
        if (chosen := programme.solve(used)) is not None:
            return chosen[:n], chosen[n:] - len(scores)
    return None
