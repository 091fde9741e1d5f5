"""Condense rules to overlapping effects, each of which moves the outcome up or down.

Real tables seldom fall into a few disjoint patterns: several columns act at once.
"""

import numpy as np

from artgrove.classifier_system.kernels.evidence import MEAN_PRIOR_ROWS, SHIFT
from artgrove.classifier_system.search import Finding, Sample, climbed, match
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

    def _solve(self) -> None:
        members, scores = self.members[: self.count], self.sample.scores
        self.inverse = np.linalg.inv(self.gram[: self.count, : self.count])
        self.residuals = scores - (self.inverse @ (members @ scores)) @ members

    def add_best(self, starts: Longs, seeds: Longs) -> bool:
        """Climb on the residuals, and add the best rule if it is worth its cost."""
        rows, count = len(self.residuals), self.count
        scatter = self.residuals @ self.sample.scores
        scaled = self.residuals / np.sqrt(scatter / rows)
        search = self.sample.search(SHIFT, scaled, np.zeros(rows, np.bool_))
        found = climbed(search, starts, False), climbed(search, seeds, True)
        masks, costs = np.vstack([found[0][0], found[1][0]]), np.r_[found[0][1], found[1][1]]
        if not len(masks):
            return False
        matched = match(self.sample.bins, masks)
        members = matched - matched.mean(axis=1, keepdims=True)
        shared = members @ self.members[:count].T
        size = np.einsum("ij,ij->i", members, members) + MEAN_PRIOR_ROWS
        novel = size - ((shared @ self.inverse) * shared).sum(axis=1)
        explained = (members @ self.residuals) ** 2 / novel / scatter
        gains = -rows / 2 * np.log1p(-explained) - np.log(novel / MEAN_PRIOR_ROWS) / 2
        best = (gains - costs).argmax()
        if gains[best] <= costs[best]:
            return False
        self.masks[count], self.costs[count] = masks[best], costs[best]
        self.members[count] = members[best]
        self.gram[count, :count] = self.gram[:count, count] = shared[best]
        self.gram[count, count] = size[best]
        self.count += 1
        self._solve()
        return True

    def remove(self, place: int) -> Longs:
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
        return fit - occam - self.costs[:count].sum()


def find_effects(sample: Sample, starts: Longs, limit: int) -> Finding:
    """Add rules while one is worth its cost, then let each climb again beside the others."""
    effects = _Effects(sample, limit)
    for _ in range(_SWEEPS):
        failures = 0
        while effects.count < limit and failures < _PATIENCE:
            some = sample.rng.permutation(starts)[: _SEEDS // 2]
            failures = 0 if effects.add_best(some, sample.seeds(_SEEDS)) else failures + 1
        for place in reversed(range(effects.count)):
            effects.add_best(effects.remove(place), starts[:0])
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
