"""A population of classifiers, and the schedules that set its activity and its winners."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from artgrove.classifier_system.kernels.auction import Phase, run_trials
from artgrove.classifier_system.kernels.population import (
    EXCEPTIONS,
    Constants,
    Population,
    Space,
    empty_population,
    new_scratch,
)
from artgrove.core import progress
from artgrove.encoding.binning import MAX_BINS, Binning
from artgrove.encoding.schema import UNSEEN
from artgrove.intervals.kernels.conditions import ANY
from artgrove.intervals.regressor import next_seed
from artgrove.kernels.arrays import Bytes, Doubles, Longs
from artgrove.kernels.checks import require, within

_EXPLORING_WINNERS, SETTLED_WINNERS = 5, 3
_SETTLED_SIZE = 0.8  # 40 of the paper's 50
_LOW_ACTIVITY = 0.25  # the paper says only "high" and "low"
_LEAST_ACTIVITY = 0.05
_BLOCK = 1000  # trials for one point of the learning curve
_NOISE = 0.5 / _BLOCK**0.5  # the largest standard error of such a point
_CURVE = 1000  # points kept
_CHUNK = 100_000  # trials between returns to Python


def slots_for(size: int) -> int:
    """The bound is soft, so there is room above it, and a last slot for unmatched rows."""
    return size + size // 4 + 2


@dataclass
class System:
    binning: Binning
    population: Population
    constants: Constants
    width: float  # of every classifier's interval
    least: float  # target
    greatest: float
    curve: Doubles  # (points, 2): the share of winners that were right, and the activity next
    trials: int  # toward the next point
    right: float  # the sum of their shares

    @classmethod
    def empty(
        cls, binning: Binning, size: int, constants: Constants, width: float, y: Doubles
    ) -> Self:
        population = empty_population(slots_for(size), len(binning.sizes))
        ends = float(y.min()), float(y.max())
        return cls(binning, population, constants, width, *ends, np.empty((0, 2)), 0, 0.0)

    def rebin(self, binning: Binning) -> None:
        same = np.array_equal(binning.marks, self.binning.marks)
        if not same or (binning.ordered != self.binning.ordered).any():
            self.population.masks[:] = translate(self.population.masks, self.binning, binning)
            self.population.n_exceptions[:] = self.population.exception_bins[:] = 0
            self.binning = binning

    def run(
        self,
        phase: Phase,
        bins: Bytes,
        y: Doubles,
        order: Longs,
        seed: int,
        votes: Doubles | None = None,
    ) -> float:
        """Present rows, and return the mean share of winners that were right."""
        reach = min(self.width, self.greatest - self.least) / 2
        ends = self.least + reach, self.greatest - reach
        space = Space(self.binning.sizes, self.binning.ordered, self.width, *ends)
        scratch = new_scratch(self.population, space, seed)
        votes = np.empty((0, 0)) if votes is None else votes
        return run_trials(
            self.population, scratch, space, self.constants, phase, bins, y, order, votes
        )

    def train(
        self,
        bins: Bytes,
        y: Doubles,
        epochs: int,
        size: int,
        adaptive: bool,
        rng: np.random.Generator,
    ) -> None:
        """Cycle through the rows. The paper's schedule explores for half of the epochs."""
        order, done, total = rng.permutation(len(y)), 0, epochs * len(y)
        settles = (epochs + 1) // 2 * len(y)
        with progress.track("Learning", total) as advance:
            while done < total:
                if adaptive:
                    phase, stop = self._adaptive_phase(size), done + _BLOCK - self.trials
                elif done < settles:
                    phase, stop = Phase(_EXPLORING_WINNERS, size, 1.0), settles
                else:
                    phase, stop = settled_phase(size), total
                trials = order.take(np.arange(done, min(stop, total, done + _CHUNK)) % len(y))
                right = self.run(phase, bins, y, trials, next_seed(rng))
                if adaptive:
                    self._record(len(trials), right)
                done += len(trials)
                advance(len(trials))

    def _adaptive_phase(self, size: int) -> Phase:
        """Winners and population shrink with the activity, between the paper's two phases."""
        activity = float(self.curve[-1, 1]) if len(self.curve) else 1.0
        levels, settled = [_LOW_ACTIVITY, 1], settled_phase(size)
        winners = np.interp(activity, levels, [settled.winners, _EXPLORING_WINNERS])
        bound = np.interp(activity, levels, [settled.size, size])
        return Phase(round(winners), round(bound), activity)

    def _record(self, trials: int, right: float) -> None:
        """Hold the activity while the curve climbs, cut it when flat, restore it after a fall."""
        self.trials, self.right = self.trials + trials, self.right + right * trials
        if self.trials < _BLOCK:
            return
        level, activity = min(self.right / _BLOCK, 1.0), 1.0
        if len(self.curve):
            slope, activity = level - self.curve[-1, 0], self.curve[-1, 1]
            if slope < -4 * _NOISE:
                activity = 1.0
            elif slope < 2 * _NOISE:
                activity = max(0.7 * activity, _LEAST_ACTIVITY)
        self.curve = np.vstack([self.curve, [level, activity]])[-_CURVE:]
        self.trials, self.right = 0, 0.0

    def effective_bids(self) -> Doubles:
        constants, strength = self.constants, self.population.strength
        specificity = (self.population.masks != ANY).mean(axis=1)
        bids = constants.bid_rate * strength * specificity**constants.bid_specificity
        return bids**constants.bid_power * specificity**constants.auction_specificity

    def check(self, columns: int) -> None:
        self.binning.check(columns)
        slots = self.population.alive.size
        listed = (slots, EXCEPTIONS)
        shapes = [(slots,), (slots, columns), *[(slots,)] * 3, (*listed, columns), listed]
        require([np.shape(part) for part in self.population] == shapes, "population")
        alive, _, centre, strength, n_exceptions, exception_bins, targets = self.population
        require(slots >= 2 and not alive[-1], "population")
        require(within(n_exceptions, 0, EXCEPTIONS), "exception lists")
        require((exception_bins < self.binning.sizes).all(), "exception lists")
        numbers = np.r_[centre, targets.ravel(), self.least, self.greatest]
        require(within(numbers, -1e300, 1e300) and 0 <= self.width < np.inf, "intervals")
        require(within(strength, 0, 1e300), "strengths")
        require(within(np.array(self.constants), 0, 1e6), "constants")
        require(self.curve.shape[1:] == (2,) and within(self.curve, 0, 1), "learning curve")
        require(0 <= self.right <= _BLOCK and 0 <= self.trials < _BLOCK, "learning curve")


def settled_phase(size: int) -> Phase:
    return Phase(SETTLED_WINNERS, max(round(_SETTLED_SIZE * size), 1), _LOW_ACTIVITY)


def translate(masks: Longs, old: Binning, new: Binning) -> Longs:
    """Conditions on the `old` bins, as the nearest conditions on the `new`."""
    examples = new.marks.copy()
    for column, size in enumerate(new.sizes):
        cuts = new.marks_of(column)
        if new.ordered[column] and len(cuts):
            examples[column, 1 : size - 2] = cuts[:-1] / 2 + cuts[1:] / 2
        examples[column, size - 2] = np.inf if new.ordered[column] else UNSEEN
        examples[column, size - 1 :] = np.nan
    old_bins = old.assign(examples.T).T.astype(np.int64)
    real = np.arange(MAX_BINS) < new.sizes[:, None]
    accepted = (masks[:, :, None] >> old_bins & 1) * real
    return np.where(masks == ANY, ANY, (accepted << np.arange(MAX_BINS)).sum(axis=2))
