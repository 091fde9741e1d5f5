"""The search for the ordered list that earns the most from the rows, less the cost of its words."""

from typing import NamedTuple

import numpy as np

from artgrove.core import progress
from artgrove.explain.rules.boxes import Seed
from artgrove.explain.rules.premises import Climber, Premise, cost_of
from artgrove.kernels.arrays import Doubles, Flags, Longs

_RULE = 2.0  # what a rule costs beside its tests, in tests
_SEEDS_TRIED = 4  # in each round
_SPLITS, _SPLITS_TRIED = 12, 2
_WARMUPS = 2
_PATIENCE = 16  # rounds that gain nothing


class Draft(NamedTuple):
    premise: Premise
    label: int
    cover: Flags


class Search:
    """`payoffs` is (answers, rows): what a row pays for each. The last rule has no tests.

    A rule must take at least `fewest` of the first `real` rows.
    """

    def __init__(self, climber: Climber, payoffs: Doubles, real: int, fewest: int) -> None:
        self.climber, self.payoffs, self.real, self.fewest = climber, payoffs, real, fewest
        self.rows = np.arange(payoffs.shape[1])
        self.wanted, self.most = payoffs.argmax(axis=0), payoffs.max(axis=0)

    def run(self, seeds: list[Seed], most: int) -> list[Draft]:
        """Add the best rule, rework the others, and drop the weakest once there are too many."""
        best = [Draft({}, int(self.payoffs.sum(axis=1).argmax()), self.climber.cover({}))]
        candidates, idle = _Candidates(seeds, self.climber, self.payoffs), 0
        rounds = 2 * min(most, len(self.rows)) + _PATIENCE if most > 1 else 0
        with progress.track("Finding rules", rounds) as advance:
            for turn in range(rounds):
                rules = self._grown(best, candidates, turn)
                if len(rules) > most or turn % (1 + len(rules) // 8) == 0:
                    rules = self._reworked(rules, turn)
                if len(rules) > most:
                    del rules[self._weakest(rules)]
                gained = self._worth(rules) > self._worth(best) + 1e-6 * self.climber.price
                best, idle = (rules, 0) if gained else (best, idle + 1)
                advance(1)
                if idle == _PATIENCE:
                    break
        return self._reworked(best, 0, share=1)

    def _earnings(self, rules: list[Draft]) -> tuple[Longs, Doubles]:
        """Each row's first rule, and what the row pays for its answer."""
        first = first_met([rule.cover for rule in rules])
        labels = np.array([rule.label for rule in rules])
        return first, self.payoffs.take(labels.take(first) * len(first) + self.rows)

    def _worth(self, rules: list[Draft]) -> float:
        return self._earnings(rules)[1].sum() - sum(self._cost(rule.premise) for rule in rules)

    def _cost(self, premise: Premise) -> float:
        return _RULE * self.climber.price + cost_of(premise)

    def _grown(self, rules: list[Draft], candidates: "_Candidates", turn: int) -> list[Draft]:
        first, earned = self._earnings(rules)
        seeds = candidates.promising(first, earned, len(rules))
        starts = [(seed, None) for seed in seeds] + self._splits(rules, first, earned, turn)
        fitted = [self._fitted(seed, place, first, earned) for seed, place in starts]
        if not fitted:
            return list(rules)
        gain, place, draft = max(fitted, key=lambda one: one[0])
        return [*rules[:place], draft, *rules[place:]] if gain > 0 else list(rules)

    def _splits(
        self, rules: list[Draft], first: Longs, earned: Doubles, turn: int
    ) -> list[tuple[Seed, int | None]]:
        """Seeds for exceptions to the rules that are most often wrong. They take turns."""
        losses = np.bincount(first * len(self.payoffs) + self.wanted, self.most - earned)
        worst = np.argsort(-losses, kind="stable")[: min(np.count_nonzero(losses), _SPLITS)]
        picked = np.roll(worst, -turn * _SPLITS_TRIED)[:_SPLITS_TRIED].tolist()
        pairs = (divmod(pair, len(self.payoffs)) for pair in picked)
        return [(Seed(rules[place].premise, label), place) for place, label in pairs]

    def _fitted(
        self, seed: Seed, place: int | None, first: Longs, earned: Doubles
    ) -> tuple[float, int, Draft]:
        """The seed after its climb, with its gain at its best place in the list."""
        benefit = self.payoffs[seed.label] - earned
        if place is None:
            place = _best_place(self.climber.cover(seed.premise), first, benefit)[1]
        premise = self._climbed(seed.premise, benefit * (first >= place))
        cover = self.climber.cover(premise)
        gain, place = _best_place(cover, first, benefit)
        taken = cover & (first >= place)
        if not premise or np.count_nonzero(taken[: self.real]) < self.fewest:
            return -np.inf, place, Draft(premise, seed.label, cover)
        totals = self.payoffs @ taken  # its rows have changed, and so may their best answer
        gain += totals.max() - totals[seed.label] - self._cost(premise)
        return gain, place, Draft(premise, int(totals.argmax()), cover)

    def _climbed(self, premise: Premise, benefit: Doubles) -> Premise:
        """A premise that loses would just shrink to nothing, so its losses count less at first."""
        for _ in range(_WARMUPS):
            covered = benefit[self.climber.cover(premise)]
            won, lost = covered.clip(min=0).sum(), -covered.clip(max=0).sum()
            if not 0 < won < lost:
                break
            hopes = np.maximum(benefit, benefit * np.sqrt(won / lost))
            premise = self.climber.climb(premise, hopes)
        return self.climber.climb(premise, benefit)

    def _reworked(self, rules: list[Draft], turn: int, share: int = 2) -> list[Draft]:
        """Take one rule in every `share` out, and put it back improved if it earns its cost."""
        for rule in rules[:-1][turn % share :: share]:
            place = next(place for place, other in enumerate(rules) if other is rule)
            rules = [*rules[:place], *rules[place + 1 :]]
            seed = Seed(rule.premise, rule.label)
            gain, place, draft = self._fitted(seed, place, *self._earnings(rules))
            if gain > 0:
                rules.insert(place, draft)
        first = self._earnings(rules)[0]
        if (rest := first == len(rules) - 1).any():
            label = int((self.payoffs @ rest).argmax())
            rules = [*rules[:-1], rules[-1]._replace(label=label)]
        return rules

    def _weakest(self, rules: list[Draft]) -> int:
        covers = np.array([rule.cover for rule in rules])
        labels = np.array([rule.label for rule in rules])
        first, earned = self._earnings(rules)
        covers[first, self.rows] = False
        covers[-1] = True
        otherwise = self.payoffs[labels[first_met(list(covers))], self.rows]
        gains = np.bincount(first, earned - otherwise, len(rules))
        return int((gains - [self._cost(rule.premise) for rule in rules])[:-1].argmin())


def first_met(covers: list[Flags]) -> Longs:
    """The first rule that each row meets. All rows meet the last."""
    waiting, first = ~covers[0], np.zeros(len(covers[0]), np.int16 if len(covers) < 2**15 else int)
    for cover in covers[1:]:
        first += waiting
        waiting &= ~cover
    return first.astype(np.int64)


def _best_place(cover: Flags, first: Longs, benefit: Doubles) -> tuple[float, int]:
    """A rule takes from all rules after it. Of equal places the last is best."""
    rows = np.flatnonzero(cover)
    gains = np.bincount(first[rows], benefit[rows], 1)[::-1].cumsum()
    return float(gains.max()), len(gains) - 1 - int(gains.argmax())


class _Candidates:
    """The seeds, with the rows that each covers."""

    def __init__(self, seeds: list[Seed], climber: Climber, payoffs: Doubles) -> None:
        covered = [np.flatnonzero(climber.cover(seed.premise)) for seed in seeds]
        # A few hundred of a seed's rows tell its promise well enough.
        strides = np.array([1 + len(rows) // 500 for rows in covered], np.int64)
        covered = [rows[::stride] for rows, stride in zip(covered, strides, strict=True)]
        self.seeds, self.strides, self.tries = seeds, strides, np.zeros(len(seeds))
        self.owners = np.repeat(np.arange(len(seeds)), list(map(len, covered)))
        self.rows = np.concatenate([np.empty(0, np.int64), *covered])
        self.labels = np.array([seed.label for seed in seeds], np.int64)
        self.pays = payoffs[self.labels[self.owners], self.rows]

    def promising(self, first: Longs, earned: Doubles, places: int) -> list[Seed]:
        """Those that would gain most, and have been tried least. A climb sheds some losses."""
        benefit = self.pays - earned.take(self.rows)
        hopes = np.maximum(benefit, benefit / 2)
        cells = self.owners * places + first.take(self.rows)
        sums = np.bincount(cells, hopes, len(self.seeds) * places)
        gains = sums.reshape(-1, places)[:, ::-1].cumsum(axis=1).max(axis=1) * self.strides
        order = np.argsort(-gains / (1 + self.tries) ** 2, kind="stable")
        # One seed of each class first: a class's best seeds are much alike.
        leaders = np.sort(np.unique(self.labels[order], return_index=True)[1])
        picked = np.r_[order[leaders], np.delete(order, leaders)][:_SEEDS_TRIED]
        self.tries[picked] += 1
        return [self.seeds[place] for place in picked]
