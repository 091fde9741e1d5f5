"""The conditions of one rule, and the climb that improves them a column at a time."""

from typing import NamedTuple

import numpy as np

from artgrove.encoding.binning import Binning
from artgrove.explain.rules.thresholds import digits_of
from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs

MOST_TESTS = 5  # in a rule. A range with two ends counts as two
MOST_LEVELS = 8  # that one condition names
_DIGIT = 0.15  # what each further digit of a cut costs, in tests
_LEVEL = 0.2  # and each further level
_STEPS = 12


class Test(NamedTuple):
    """What a rule asks of one column."""

    accepted: Flags  # by bin
    ends: int  # 2 for a range with two ends
    cost: float


Premise = dict[int, Test]  # by column


def cost_of(premise: Premise) -> float:
    return sum(test.cost for test in premise.values())


def bins_by_column(bins: Binning, matrix: Doubles) -> Bytes:
    """(columns, rows), with the missing cells of all columns in the same bin, the last."""
    return np.where(np.isnan(matrix), np.uint8(bins.width - 1), bins.assign(matrix)).T.copy()


class Climber:
    """Finds the premise whose rows have the most benefit, less a `price` for each test."""

    def __init__(self, bins: Binning, cells: Bytes, price: float, numbers: Flags) -> None:
        """`numbers` marks the columns whose cuts cost more for each digit: no dates or levels."""
        self.cells, self.price, self.width = cells, price, bins.width
        self._sizes, marks = bins.sizes - 2, bins.marks[:, : bins.width - 1]
        offsets = np.arange(len(cells), dtype=np.int16) * np.int16(bins.width)
        self._flat = np.ascontiguousarray(cells.T + offsets)
        self._gaps = (cells == bins.width - 1).any(axis=1)
        digits = np.where(numbers[:, None], np.vectorize(digits_of)(marks), 1)
        is_cut = np.isfinite(marks) & bins.ordered[:, None]
        self._cut_costs = np.where(is_cut, price * (1 + _DIGIT * (digits - 1)), np.inf)
        self._categories = np.flatnonzero(~bins.ordered)
        self._named = np.isfinite(marks[self._categories])

    def passing(self, column: int, accepted: Flags) -> Flags:
        return accepted.take(self.cells[column])

    def cover(self, premise: Premise) -> Flags:
        met = np.ones(self.cells.shape[1], bool)
        for column, test in premise.items():
            met &= self.passing(column, test.accepted)
        return met

    def climb(self, premise: Premise, benefit: Doubles) -> Premise:
        premise, relevant = dict(premise), benefit != 0
        failing = {column: ~self.passing(column, test.accepted) for column, test in premise.items()}
        for _ in range(_STEPS):
            sums = self._sums(failing, relevant, benefit)
            spare = MOST_TESTS - sum(test.ends for test in premise.values())
            room, held = np.full(len(sums), spare), sums.sum(axis=1)
            for column, test in premise.items():
                room[column] += test.ends
                held[column] = sums[column] @ test.accepted - test.cost
            options = self._options(sums, room)
            gains = options - held
            option, column = divmod(int(gains.argmax()), len(sums))
            if gains[option, column] <= 1e-6 * self.price:
                break
            if option == 0:
                del premise[column], failing[column]
            else:
                accepted = self._accepted(option, column, sums[column])
                cost = sums[column] @ accepted - options[option, column]
                premise[column] = Test(accepted, 1 + (option == _BETWEEN), float(cost))
                failing[column] = ~self.passing(column, accepted)
        return premise

    def _sums(self, failing: dict[int, Flags], relevant: Flags, benefit: Doubles) -> Doubles:
        """(columns, bins): the benefit of the rows that pass the tests on all other columns."""
        failures = (~relevant).view(np.uint8) * np.uint8(2)
        for failed in failing.values():
            failures += failed.view(np.uint8)
        inside, columns = np.flatnonzero(failures == 0), len(self.cells)
        places, weights = self._flat.take(inside, axis=0).ravel(), benefit[inside].repeat(columns)
        sums = np.bincount(places, weights, columns * self.width).astype(np.float64, copy=False)
        sums, near = sums.reshape(columns, -1), failures == 1
        for column, failed in failing.items():
            rows = np.flatnonzero(near & failed)
            sums[column] += np.bincount(self.cells[column][rows], benefit[rows], self.width)
        return sums

    def _options(self, sums: Doubles, room: Longs) -> Doubles:
        """(options, columns): the worth of the best test of each form."""
        rising = sums[:, :-1].cumsum(axis=1)
        present, missing = rising[:, -1], sums[:, -1]
        upper, lower = rising - self._cut_costs, -rising - self._cut_costs
        best_lower = np.maximum.accumulate(lower, axis=1)
        options = np.full((8, len(sums)), -np.inf)
        options[_AT_MOST], options[_ABOVE] = upper.max(axis=1), present + best_lower[:, -1]
        options[_BETWEEN] = (upper[:, 1:] + best_lower[:, :-1]).max(axis=1, initial=-np.inf)
        if len(kinds := self._categories):
            for option, sign in ((_AMONG, 1), (_EXCEPT, -1)):
                gains = np.where(self._named, sign * sums[kinds, :-1], -np.inf)
                gains = np.sort(gains, axis=1)[:, -MOST_LEVELS:]
                further = np.maximum(gains[:, :-1] - _LEVEL * self.price, 0).sum(axis=1)
                options[option, kinds] = gains[:, -1] + further - self.price
            options[_EXCEPT] += present
        options += np.maximum(missing, 0)
        options[_PRESENT] = np.where(self._gaps, present - self.price, -np.inf)
        options[_MISSING] = np.where(self._gaps, missing - self.price, -np.inf)
        options[:, room < 1] = options[_BETWEEN, room < 2] = -np.inf
        options[0] = present + missing
        return options

    def _accepted(self, option: int, column: int, sums: Doubles) -> Flags:
        """The bins of the test that `_options` valued."""
        accepted, size = np.zeros(self.width, bool), self._sizes[column]
        if option in (_PRESENT, _MISSING):
            accepted[:-1], accepted[-1] = option == _PRESENT, option == _MISSING
            return accepted
        accepted[-1] = sums[-1] > 0
        if option in (_AMONG, _EXCEPT):
            gains = sums[:size] if option == _AMONG else -sums[:size]
            best = np.argsort(-gains, kind="stable")[:MOST_LEVELS]
            accepted[:-1] = option == _EXCEPT
            accepted[[best[0], *best[gains[best] > _LEVEL * self.price]]] = option == _AMONG
            return accepted
        rising, costs = sums[:-1].cumsum(), self._cut_costs[column]
        upper, lower = rising - costs, -rising - costs
        first, last = 0, self.width - 2
        if option == _AT_MOST:
            last = int(upper.argmax())
        elif option == _BETWEEN:
            last = int((upper[1:] + np.maximum.accumulate(lower)[:-1]).argmax()) + 1
        if option != _AT_MOST:
            first = int(lower[:last].argmax()) + 1
        accepted[first : last + 1] = True
        return accepted


# Forms of a test. Form 0 is no test at all.
_AT_MOST, _ABOVE, _BETWEEN, _AMONG, _EXCEPT, _PRESENT, _MISSING = range(1, 8)
