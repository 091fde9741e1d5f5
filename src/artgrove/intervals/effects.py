"""Condense rules to overlapping effects, each of which moves the outcome up or down.

Real tables seldom fall into a few disjoint patterns: several columns act at once.
"""

import numpy as np

from artgrove.intervals.kernels.conditions import ANY
from artgrove.intervals.kernels.evidence import MEAN_PRIOR_ROWS, SHIFT, Search
from artgrove.intervals.search import WIDE, Finding, Sample, climbed, joined, match, screened
from artgrove.kernels.arrays import Doubles, Flags, Longs

_SEEDS = 8
_PATIENCE = 2  # rounds in a row that may find nothing
_SWEEPS = 2


class _Effects:
    """Rules with their least-squares shifts, under a normal prior on each shift."""

    def __init__(self, sample: Sample, limit: int) -> None:
        rows, columns = sample.bins.shape
        self.sample, self.count = sample, 0
        self.masks, self.costs = np.empty((limit, columns), np.int64), np.empty(limit)
        self.members, self.gram = np.empty((limit, rows)), np.empty((limit, limit))
        self.inverse: np.ndarray = np.empty((0, 0))
        self.residuals: np.ndarray = sample.scores
        self.candidates = np.ones(columns, np.bool_)  # of the last search for a new rule

    def _solve(self) -> None:
        members, scores = self.members[: self.count], self.sample.scores
        self.inverse = np.linalg.inv(self.gram[: self.count, : self.count])
        self.residuals = scores - (self.inverse @ (members @ scores)) @ members

    def search(self) -> Search:
        """On the residuals. Columns that the other rules name are likelier, so they cost less."""
        rows = len(self.residuals)
        scaled = self.residuals / np.sqrt(self.residuals @ self.sample.scores / rows)
        search = self.sample.search(SHIFT, scaled)
        named = (self.masks[: self.count] != ANY).any(axis=0)
        if not named.any():
            return search
        return search._replace(column_costs=-np.log((named / named.sum() + 1 / len(named)) / 2))

    def grow(self, starts: Longs) -> bool:
        """Climb from the starts and from new seeds, and add the best rule if it is worth it."""
        whole = self.search()
        search = screened(whole, self.masks[: self.count])
        found = (
            climbed(search, starts, False),
            climbed(search, self.sample.seeds(search, _SEEDS), True),
        )
        masks, costs = joined(found)
        self.candidates = search.candidates
        if search is not whole and len(masks):
            # A column may matter only within a rule, so the best one climbs on among them all.
            best = self._gains(masks, costs)[0].argmax()
            further = climbed(whole, masks[[best]], False)
            masks, costs = np.vstack([masks[best], further[0]]), np.r_[costs[best], further[1]]
        return self._add_best(masks, costs)

    def add_main_effect(self) -> bool:
        """Add the best rule of one condition, if it is worth its cost."""
        blank = np.full((1, self.masks.shape[1]), ANY)
        return self._add_best(*climbed(self.search(), blank, False, steps=1))

    def revise(self, place: int) -> None:
        """Take a rule out. It may come back as it is, less one condition, or after a climb."""
        start = self._remove(place)
        search, named = (
            self.search()._replace(candidates=self.candidates),
            (start != ANY).nonzero()[1],
        )
        simpler = start.repeat(len(named) + 1, axis=0)
        simpler[np.arange(len(named)), named] = ANY
        found = climbed(search, start, False), climbed(search, simpler, False, steps=0)
        self._add_best(*joined(found))

    def _gains(self, masks: Longs, costs: Doubles) -> tuple[Doubles, Doubles, Doubles, Doubles]:
        """What each rule would add to the evidence, and to `members` and `gram`."""
        rows, scatter = len(self.residuals), self.residuals @ self.sample.scores
        matched = match(self.sample.bins, masks)
        members = matched - matched.mean(axis=1, keepdims=True)
        shared = members @ self.members[: self.count].T
        size = np.einsum("ij,ij->i", members, members) + MEAN_PRIOR_ROWS
        novel = size - ((shared @ self.inverse) * shared).sum(axis=1)
        explained = (members @ self.residuals) ** 2 / novel / scatter
        gains = -rows / 2 * np.log1p(-explained) - np.log(novel / MEAN_PRIOR_ROWS) / 2
        # A rule's copy or complement would only loosen the prior on its shift.
        gains[novel <= 2 * MEAN_PRIOR_ROWS] = -np.inf
        return gains - costs, members, shared, size

    def _add_best(self, masks: Longs, costs: Doubles) -> bool:
        if not len(masks):
            return False
        gains, members, shared, size = self._gains(masks, costs)
        best, count = gains.argmax(), self.count
        if gains[best] <= 0:
            return False
        self.masks[count], self.costs[count] = masks[best], costs[best]
        self.members[count] = members[best]
        self.gram[count, :count] = self.gram[:count, count] = shared[best]
        self.gram[count, count] = size[best]
        self.count += 1
        self._solve()
        return True

    def _remove(self, place: int) -> Longs:
        """Take a rule out and return it. The last rule moves to its place."""
        removed = self.masks[[place]]
        self.count -= 1
        for values in (self.masks, self.costs, self.members, self.gram, self.gram.T):
            values[place] = values[self.count]
        self._solve()
        return removed

    def evidence(self) -> float:
        scores, count = self.sample.scores, self.count
        fit = len(scores) / 2 * np.log((scores @ scores) / (self.residuals @ scores))
        occam = np.linalg.slogdet(self.gram[:count, :count] / MEAN_PRIOR_ROWS)[1] / 2
        costs = self.costs[:count]
        if self.masks.shape[1] <= WIDE:  # patterns, which compete, pay for every column in full
            costs = climbed(self.sample.search(SHIFT, scores), self.masks[:count], False, 0)[1]
        return fit - occam - costs.sum()


def find_effects(sample: Sample, starts: Longs, limit: int) -> Finding:
    """Add rules while one is worth its cost, then let each climb again beside the others.

    Main effects go first, or a greedy search would join two of them in one rule, and then need
    more rules to make up for it.
    """
    effects = _Effects(sample, limit)
    while effects.count < limit // 2 and effects.add_main_effect():
        pass
    for _ in range(_SWEEPS):
        failures = 0
        while effects.count < limit and failures < _PATIENCE:
            some = sample.rng.permutation(starts)[: _SEEDS // 2]
            failures = 0 if effects.grow(some) else failures + 1
        for place in reversed(range(effects.count)):
            effects.revise(place)
    return Finding(effects.masks[: effects.count], effects.evidence(), additive=True)


def fit_shifts(matched: Flags, scores: Doubles) -> tuple[np.ndarray, Doubles]:
    """Each rule's shift, and what is left of each score when its rules' shifts are taken off."""
    shares, gram = matched.mean(axis=1), MEAN_PRIOR_ROWS * np.eye(len(matched))
    totals = np.zeros(len(matched))
    for start in range(0, len(scores), 8192):
        members = matched[:, start : start + 8192] - shares[:, None]
        gram += members @ members.T
        totals += members @ scores[start : start + 8192]
    shifts, residuals = np.linalg.solve(gram, totals), scores.copy()
    for shift, rows in zip(shifts, matched, strict=True):
        residuals -= shift * rows
    return shifts, residuals
