"""Evidence for rules, in nats, and the local searches that raise it.

A group of rows is summarised as (rows, sum, sum of squares) of its scores, which are outcomes
on a standard normal scale.
"""

from math import log
from typing import NamedTuple

import numpy as np

from artgrove.encoding.binning import MAX_BINS
from artgrove.intervals.kernels.conditions import ANY, accepts, span
from artgrove.kernels import simd
from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs
from artgrove.kernels.jit import inline, kernel, routine

SHIFT, OUTCOME, JOINT = 0, 1, 2  # what a rule explains: a mean, a distribution, or inputs too

# The prior on a group's mean and variance, as so many imagined rows.
MEAN_PRIOR_ROWS = 1.0
VARIANCE_PRIOR_ROWS = 4.0
PRIOR_VARIANCE = 0.6

COARSE = 6  # bins, up to which one condition on a column says little about a pattern
_OVERLAP_COST = 1.0  # nats for each row taken from another pattern
_MAX_DEPTH = 12
_TOLERANCE = 1e-6
_ROWS, _SUM, _SQUARES, _CLAIMED, _VOLUME = range(5)


class Search(NamedTuple):
    bins: Bytes  # (rows, columns)
    sizes: Longs  # bins in each column
    ordered: Flags  # whether a column's bins have an order
    shares: Doubles  # (columns, bins): each bin's share of the input space, 0 if it is empty
    scores: Doubles
    claimed: Flags  # rows that belong to another pattern
    rest: Doubles  # rows, sum, sum of squares and volume of all that is not claimed
    kind: int
    candidates: Flags  # the columns that a rule may take a new condition on
    column_costs: Doubles  # the nats that it takes to name each column


@kernel
def group_evidence(rows: float, total: float, squares: float, volume: float, kind: int) -> float:
    """The log marginal likelihood of a group, up to a constant for each row."""
    if rows < 0.5:
        return 0.0
    mean_rows, variance_rows = rows + MEAN_PRIOR_ROWS, rows + VARIANCE_PRIOR_ROWS
    scatter = squares - total * total / mean_rows + VARIANCE_PRIOR_ROWS * PRIOR_VARIANCE
    evidence = 0.5 * (
        VARIANCE_PRIOR_ROWS * log(PRIOR_VARIANCE)
        - variance_rows * log(scatter / variance_rows)
        - log(mean_rows * variance_rows / (MEAN_PRIOR_ROWS * VARIANCE_PRIOR_ROWS))
    )
    if kind == JOINT:
        evidence += rows * log(rows / volume) - 0.5 * log(rows)
    return evidence


@inline
def rest_evidence(rows: float, total: float, squares: float, volume: float, kind: int) -> float:
    """Rules that overlap where no row lies can leave the rest too little volume, or none."""
    return group_evidence(rows, total, squares, max(volume, 1e-3), kind)


@inline
def _split_evidence(rest: Doubles, kind: int, inside: Doubles) -> float:
    rows, total, squares = inside[_ROWS], inside[_SUM], inside[_SQUARES]
    others = rest[0] - rows
    if rows < 1.5:
        return -np.inf
    if kind == SHIFT:
        contrast = total - rows * rest[1] / rest[0]
        spread = rows * others / rest[0] + MEAN_PRIOR_ROWS
        return 0.5 * contrast * contrast / spread
    # Where the rule overlaps others its volume overstates what it takes from the rest.
    volume = min(inside[_VOLUME], rest[3] * (1 - 0.1 * others / rest[0]))
    return (
        group_evidence(rows, total, squares, volume, kind)
        + rest_evidence(others, rest[1] - total, rest[2] - squares, rest[3] - volume, kind)
        - _OVERLAP_COST * inside[_CLAIMED]
    )


@routine
def _condition_cost(mask: int, size: int, ordered: bool, shares: Doubles) -> float:
    """The nats that it takes to say which bins of a column a condition accepts."""
    used = taken = changes = 0
    previous = False
    for bin_number in range(size):
        if shares[bin_number] > 0:
            inside = accepts(mask, bin_number)
            changes += used > 0 and inside != previous
            used, taken, previous = used + 1, taken + inside, inside
    if ordered:
        return log(2.0) + changes * 0.5 * log(max(used - 1, 1))
    return min(min(taken, used - taken) * log(max(used, 1)), used * log(2.0))


@routine
def _tally(
    search: Search, rule: Longs, columns: Longs, named: Longs, entry: Doubles, tallies: Doubles
) -> None:
    """Sum, for each of the columns and its bins, the rows that meet the conditions on the others.

    The columns must include all that the rule names.
    """
    bins, n_named, volume = search.bins, 0, 1.0
    for place, column in enumerate(columns):
        share = 0.0
        for bin_number in range(search.sizes[column]):
            share += search.shares[column, bin_number] * accepts(rule[column], bin_number)
            for field in range(_VOLUME):
                tallies[column, bin_number, field] = 0.0
        tallies[column, 0, _VOLUME] = max(share, 1e-9)
        volume *= max(share, 1e-9)
        if rule[column] != ANY:
            named[n_named] = place
            n_named += 1
    for column in columns:
        elsewhere = volume / tallies[column, 0, _VOLUME]
        for bin_number in range(search.sizes[column]):
            tallies[column, bin_number, _VOLUME] = elsewhere * search.shares[column, bin_number]
    for row in range(len(bins)):
        misses = missed = 0
        for index in range(n_named):
            column = columns[named[index]]
            miss = 1 - np.int64(accepts(rule[column], bins[row, column]))
            misses += miss
            missed += miss * named[index]
        if misses > 1:
            continue
        claimed = np.float64(search.claimed[row])
        score = search.scores[row] * (1 - claimed)
        entry[_ROWS], entry[_SUM] = 1 - claimed, score
        entry[_SQUARES], entry[_CLAIMED] = score * score, claimed
        fields = simd.load(entry, 0, _VOLUME)
        for place in range(missed, missed + 1 if misses else len(columns)):
            column = columns[np.uint64(place)]
            at = (column * MAX_BINS + np.int64(bins[row, np.uint64(column)])) * 5
            simd.store(tallies, at, simd.add(simd.load(tallies, at, _VOLUME), fields))


@inline
def _sum_bins(tallies: Doubles, size: int, mask: int, inside: Doubles) -> None:
    for field in range(5):
        inside[field] = 0.0
    for bin_number in range(size):
        if accepts(mask, bin_number):
            for field in range(5):
                inside[field] += tallies[bin_number, field]


@routine
def _best_condition(
    search: Search,
    column: int,
    mask: int,
    tallies: Doubles,
    order: Longs,
    inside: Doubles,
    best: float,
) -> tuple[int, float]:
    """The best condition on one column, and its evidence less its cost, if that is above `best`.

    It is found by sweeps that take in one more bin at a time: from either end of the present
    range, with and without the missing cells, or for categories in order of their mean score.
    """
    size, ordered, shares = search.sizes[column], search.ordered[column], search.shares[column]
    missing = size - 1
    count = start = stop = 0
    for bin_number in range(missing if ordered else size):
        if shares[bin_number] > 0:
            place = count
            while not ordered and place > 0:
                other = order[place - 1]
                mean = tallies[bin_number, _SUM] / (tallies[bin_number, _ROWS] + 1)
                if tallies[other, _SUM] / (tallies[other, _ROWS] + 1) <= mean:
                    break
                order[place] = other
                place -= 1
            order[place] = bin_number
            count += 1
            if not ordered or accepts(mask, bin_number):
                start, stop = (start if stop else count - 1), count
    if stop == 0:
        stop = count
    best_mask = mask
    least_cost = log(2.0) + 0.5 * log(max(count - 1, 1)) if ordered else log(max(count, 2))
    # Two more sweeps take in the missing cells. For categories, one more tries each level alone.
    more = 2 * (shares[missing] > 0) if ordered else count * (count > 2)
    for sweep in range(2 + more):
        first, end, step = (start, count, 1) if sweep % 2 == 0 else (stop - 1, -1, -1)
        taken = 0
        if sweep >= 2 and ordered:
            taken, first = 1 << missing, first - step  # the first turn tries missing cells alone
        elif sweep >= 2:
            first, end, step = sweep - 2, sweep - 1, 1
        _sum_bins(tallies, size, taken, inside)
        for place in range(first, end, step):
            if place != first or not (ordered and sweep >= 2):
                taken |= 1 << order[place]
                for field in range(5):
                    inside[field] += tallies[order[place], field]
            evidence = _split_evidence(search.rest, search.kind, inside)
            if evidence - least_cost > best:
                evidence -= _condition_cost(taken, size, ordered, shares)
                if evidence > best and not _takes_all(taken, size, shares):
                    best_mask, best = taken, evidence
    return best_mask, best


@inline
def _takes_all(mask: int, size: int, shares: Doubles) -> bool:
    left_out = 0.0
    for bin_number in range(size):
        left_out += shares[bin_number] * (not accepts(mask, bin_number))
    return left_out == 0


@kernel
def climb(
    search: Search, rules: Longs, descend: bool, steps: int, costs: Doubles, worth: Doubles
) -> None:
    """Change each rule, one condition at a time, while its evidence less its cost rises.

    With `descend` a rule first takes on conditions on coarse columns as if they were free, because
    they are often worth their cost only together. `costs` gets each rule's cost. If `worth` is not
    empty, it gets the evidence less the cost of each column's best condition at the last step.
    """
    n_columns = rules.shape[1]
    tallies = np.empty((n_columns, MAX_BINS, 5))
    named, order = np.empty(n_columns, np.int64), np.empty(MAX_BINS, np.int64)
    columns = np.empty(n_columns, np.int64)
    inside, sizes, ordered, shares = np.empty(5), search.sizes, search.ordered, search.shares
    for index in range(len(rules)):
        rule, free = rules[index], descend
        for step in range(steps + 1):
            depth, cost, count = 0, 0.0, 0
            for column in range(n_columns):
                columns[count] = column
                count += search.candidates[column] or rule[column] != ANY
                if rule[column] != ANY:
                    depth += 1
                    mask, size = rule[column], sizes[column]
                    own = _condition_cost(mask, size, ordered[column], shares[column])
                    cost += search.column_costs[column] - log(depth) + own
            costs[index] = cost
            if step == steps:
                break
            _tally(search, rule, columns[:count], named, inside, tallies)
            _sum_bins(tallies[columns[0]], sizes[columns[0]], rule[columns[0]], inside)
            present = max(_split_evidence(search.rest, search.kind, inside), -1e12)
            best_gain, best_column, best_mask = _TOLERANCE, -1, ANY
            for column in columns[:count]:
                old, size = rule[column], search.sizes[column]
                if (free and old != ANY) or (old == ANY and depth >= _MAX_DEPTH):
                    continue
                # A change must bring the evidence, less the new condition's cost, above `even`.
                waived = free and size <= COARSE
                naming = search.column_costs[column]
                even = present - log(2.0) if waived else present + naming - log(depth + 1)
                if old != ANY:
                    even = present - _condition_cost(old, size, ordered[column], shares[column])
                    _sum_bins(tallies[column], size, span(0, size - 1), inside)
                    dropped = _split_evidence(search.rest, search.kind, inside)
                    dropped += naming - log(depth)
                    if depth > 1 and dropped - even > best_gain:
                        best_gain, best_column, best_mask = dropped - even, column, ANY
                bar = -1e12 if len(worth) else even + best_gain + _TOLERANCE
                mask, value = _best_condition(
                    search, column, old, tallies[column], order, inside, bar
                )
                if len(worth):
                    worth[column] = value
                if mask != old and value - even > best_gain:
                    best_gain, best_column, best_mask = value - even, column, mask
            if best_column < 0 and not free:
                break
            if best_column < 0:
                free = False
            else:
                rule[best_column] = best_mask
