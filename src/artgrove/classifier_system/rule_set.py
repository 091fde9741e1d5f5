"""The rules that predict, and the strength-weighted distribution that they give each row."""

from dataclasses import dataclass

import numpy as np

from artgrove.classifier_system.system import SETTLED_WINNERS, System
from artgrove.encoding.binning import Binning
from artgrove.intervals.effects import fit_shifts
from artgrove.intervals.grid import Grid, normal_scores, smooth_counts
from artgrove.intervals.kernels.conditions import mix_outcomes
from artgrove.intervals.regressor import Rows
from artgrove.intervals.search import match, with_rest
from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs
from artgrove.kernels.checks import require, within

_LEAST_REST = 10  # rows that no rule matches, below which all rows stand in for them


@dataclass
class RuleSet:
    """`outcomes`, `shifts` and `strength` end with an entry for rows that match no rule."""

    grid: Grid
    masks: Longs
    strength: Doubles  # a last entry of 0 means "don't know"
    shifts: Doubles  # on the grid's normal scores
    outcomes: Doubles  # distribution functions, before the shifts
    knots: Doubles  # the normal scores that `outcomes` are given at
    winners: int  # how many matching rules take part, counted from the first

    @property
    def additive(self) -> bool:
        return bool(self.shifts.any())

    def cdf(self, bins: Bytes) -> Doubles:
        matched = match(bins, self.masks)
        if self.winners < len(matched):
            matched &= matched.cumsum(axis=0) <= self.winners
        return self.mix(with_rest(matched).T * self.strength)

    def mix(self, weights: Doubles) -> Doubles:
        cdf = np.empty((len(weights), len(self.grid.edges)))
        weights = np.ascontiguousarray(weights)
        mix_outcomes(weights, self.shifts, self.outcomes, self.knots, self.grid.scores, cdf)
        return cdf

    def check(self, columns: int) -> None:
        count = self.strength.size
        require(self.masks.shape == (count - 1, columns) and self.winners > 0, "rules")
        require(self.strength.shape == self.shifts.shape == (count,), "rules")
        require(self.knots.ndim == 1 and len(self.knots) > 1, "rule outcomes")
        require(self.outcomes.shape == (count, len(self.knots)), "rule outcomes")
        require(within(self.outcomes, 0, 1) and within(self.strength, 0, 1e300), "rule outcomes")
        require(within(np.r_[self.knots, self.shifts], -1e6, 1e6), "rule outcomes")


def by_bid(system: System) -> Longs:
    """The living slots, highest effective bid first."""
    slots = np.flatnonzero(system.population.alive)
    return slots[np.argsort(-system.effective_bids()[slots], kind="stable")]


def whole_population(system: System, grid: Grid) -> RuleSet:
    """Every classifier, uniform over its interval. The highest bidders stand in for the auction."""
    slots, population = by_bid(system), system.population
    lows = population.centre[slots] - system.width / 2
    outcomes = np.vstack([grid.spread_over(lows, lows + system.width), grid.marginal])
    strength, shifts = np.append(population.strength[slots], 0), np.zeros(len(outcomes))
    masks = population.masks[slots]
    return RuleSet(grid, masks, strength, shifts, outcomes, grid.scores, SETTLED_WINNERS)


def outcomes_of(grid: Grid, matched: Flags, scores: Doubles) -> Doubles:
    """The smoothed distribution of the rows that each rule matches, from their normal scores."""
    cells, size = grid.cells_of(scores), len(grid.edges) - 1
    counts = np.array([np.bincount(cells[rows], minlength=size) for rows in matched], np.float64)
    return smooth_counts(grid, counts.reshape(-1, size), len(scores))


def estimate(
    binning: Binning, rows: Rows, masks: Longs, additive: bool, rng: np.random.Generator
) -> RuleSet:
    """Fit the outcomes of rules whose conditions are settled. Strength is precision."""
    grid, scores = Grid.learn(rows.y), normal_scores(rows.y, rng)
    matched = match(binning.assign(rows.matrix), masks)
    shifts, members, own = np.zeros(len(masks) + 1), with_rest(matched), grid
    members[-1] |= members[-1].sum() < _LEAST_REST
    knots = grid.scores
    if additive:
        shifts[:-1], scores = fit_shifts(matched, scores)
        own = Grid.learn(scores)
        knots = own.edges
    variance = np.array([(scores[part].var() if part.any() else 1) for part in members])
    strength = 1 / (variance + scores.var() / (members.sum(axis=1) + 1) + 1e-12)
    outcomes = outcomes_of(own, members, normal_scores(scores, rng))
    return RuleSet(grid, masks, strength, shifts, outcomes, knots, max(len(masks), 1))
