"""Two-way cuts: on one feature, or across a few along Fisher's discriminant."""

from typing import NamedTuple

import numpy as np

from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.jit import inline, routine
from artgrove.kernels.random import below, uniform
from artgrove.trees.kernels.layout import (
    CUT,
    KIND,
    LANES,
    LEVEL,
    OBLIQUE,
    OBLIQUE_CUT,
    OBLIQUES,
    RANDOM_CUT,
    TERMS,
    TEST,
    Forest,
    Plan,
    Sample,
    claim,
)

_LEVELS = 16  # thresholds scored at once
_RIDGE = 1.0  # rows' worth of shrinkage on the discriminant's covariance
_PER_LABEL = 32  # rows of each label that the discriminant is fitted to
_COEFFICIENTS = 16384  # what an oblique cut's coefficients add up to, in absolute value


class Bench(NamedTuple):
    """The rows from which a node's test is chosen, and scratch space for choosing it."""

    picked: Ints  # rows, grouped by label
    weights: Floats  # of the picked rows
    runs: Ints  # where each label's group starts in `picked`, and where the last ends
    relevance: Floats  # of each feature over the whole table; 0 for padding
    lottery: Ints  # features, each as often as it should be drawn
    chance: Longs
    importance: Doubles  # of each feature, added to as tests are chosen
    ends: Shorts  # (2, features): the picked rows' range
    drawn: (
        Longs  # (features + 1,): the draw in which a feature last came up, then the count of draws
    )
    values: Floats  # of the test being tried, for each picked row
    levels: Floats  # (3, _LEVELS)
    terms: Ints  # (2, 2, TERMS): being tried, and best so far
    moments: Floats  # (TERMS + 2, 8)
    sums: Floats  # (3, width): weighing leaves in row 1 the share of variance between labels


def new_bench(rows: int, relevance: Floats, lottery: Ints, width: int, seed: int) -> Bench:
    features = len(relevance)
    return Bench(
        picked=np.empty(rows, np.int32),
        weights=np.empty(rows, np.float32),
        runs=np.empty(rows + 1, np.int32),
        relevance=relevance,
        lottery=lottery,
        chance=np.array([seed], np.int64),
        importance=np.zeros(features),
        ends=np.empty((2, features), np.int16),
        drawn=np.zeros(features + 1, np.int64),
        values=np.empty(rows, np.float32),
        levels=np.array([range(_LEVELS)] * 3, np.float32),
        terms=np.empty((2, 2, TERMS), np.int32),
        moments=np.empty((TERMS + 2, 8), np.float32),
        sums=np.zeros((3, width), np.float32),
    )


@inline
def project(terms: Ints, test: int, rows: Shorts, row: int) -> int:
    value, line, at = 0, row * rows.shape[1], 2 * TERMS * test
    for term in range(TERMS):
        value += terms.flat[at + TERMS + term] * rows.flat[line + terms.flat[at + term]]
    return value


@inline
def _find_ends(rows: Shorts, bench: Bench, count: int) -> None:
    features = rows.shape[1]
    for at in range(0, features, LANES):
        low = high = simd.load(rows, bench.picked[0] * features + at, LANES)
        for place in range(count):
            value = simd.load(rows, bench.picked[place] * features + at, LANES)
            low, high = simd.minimum(low, value), simd.maximum(high, value)
        simd.store(bench.ends, at, low)
        simd.store(bench.ends, features + at, high)


@inline
def _draw(bench: Bench, insist: bool) -> int:
    """A feature that varies here and is new to this draw, or −1 if chance finds none."""
    features, stamp = bench.ends.shape[1], bench.drawn[-1]
    feature = 0
    for attempt in range(8 + features * insist):
        if attempt < 8:
            feature = bench.lottery[np.uint64(below(bench.chance, len(bench.lottery)))]
        else:
            feature = feature + 1 if feature + 1 < features else 0
        at = np.uint64(feature)
        if bench.drawn[at] != stamp and bench.ends[0, at] < bench.ends[1, at]:
            bench.drawn[at] = stamp
            return feature
    return -1


@inline
def _sweep(
    bench: Bench, labels: int, low: float, high: float, at_random: bool
) -> tuple[float, float]:
    """The fall in Gini impurity at the best threshold, or at a random one, and where."""
    zero = simd.splat(0, np.float32, _LEVELS)
    step = (high - low) / _LEVELS
    levels = simd.multiply(
        simd.load(bench.levels, 0, _LEVELS), simd.splat(step, np.float32, _LEVELS)
    )
    first = low + step * (0.05 + 0.9 * uniform(bench.chance))
    levels = simd.add(levels, simd.splat(first, np.float32, _LEVELS))
    left = right = left_squares = right_squares = zero
    whole = squares = 0.0
    for label in range(labels):
        under, weight = zero, np.float32(0)
        for place in range(np.uint64(bench.runs[label]), np.uint64(bench.runs[label + 1])):
            value = simd.splat(bench.values[place], np.float32, _LEVELS)
            weights = simd.splat(bench.weights[place], np.float32, _LEVELS)
            under = simd.add(under, simd.where_at_most(value, levels, weights, zero))
            weight += bench.weights[place]
        over = simd.subtract(simd.splat(weight, np.float32, _LEVELS), under)
        left, left_squares = (
            simd.add(left, under),
            simd.add(left_squares, simd.multiply(under, under)),
        )
        right, right_squares = (
            simd.add(right, over),
            simd.add(right_squares, simd.multiply(over, over)),
        )
        whole, squares = whole + weight, squares + weight * weight
    tiny = simd.splat(1e-20, np.float32, _LEVELS)
    purity = simd.add(
        simd.divide(left_squares, simd.maximum(left, tiny)),
        simd.divide(right_squares, simd.maximum(right, tiny)),
    )
    simd.store(bench.levels, _LEVELS, purity)
    simd.store(bench.levels, 2 * _LEVELS, levels)
    if at_random:
        lane = below(bench.chance, _LEVELS)
    else:
        loss = simd.subtract(zero, purity)
        best = simd.bits_at_most(loss, simd.splat(simd.smallest(loss), np.float32, _LEVELS))
        lane = simd.lowest_bit(best | 1 << _LEVELS - 1)
    return max(bench.levels[1, lane] - squares / whole, 0.0), bench.levels[2, lane]


@inline
def _solve(moments: Floats, size: int) -> None:
    """Gauss-Jordan on the first rows. The last column is the right-hand side, then the answer."""
    for pivot in range(size):
        scale = simd.splat(1 / max(moments[pivot, pivot], np.float32(1e-3)), np.float32, 8)
        line = simd.multiply(simd.load(moments, 8 * pivot, 8), scale)
        for other in range(size):
            part = simd.multiply(line, simd.splat(moments[other, pivot], np.float32, 8))
            simd.store(moments, 8 * other, simd.subtract(simd.load(moments, 8 * other, 8), part))
        simd.store(moments, 8 * pivot, line)


@routine
def _discriminant(rows: Shorts, bench: Bench, labels: int) -> bool:
    """Put in `terms[0]` a direction that parts two of the labels, each drawn by its share."""
    terms, moments, runs = bench.terms, bench.moments, bench.runs
    bench.drawn[-1] += 1
    size = 0
    for term in range(TERMS):
        terms[0, 0, term] = terms[0, 1, term] = 0
        feature = _draw(bench, False)
        if feature >= 0:
            terms[0, 0, size] = feature
            size += 1
    if size < 2:
        return False
    zero = simd.splat(0, np.float32, 8)
    for line in range(len(moments)):
        simd.store(moments, 8 * line, zero)
    label, seen, difference = -1, 0, zero
    for side in range(2):
        taken = runs[label + 1] - runs[label] if side else 0
        spot = below(bench.chance, runs[labels] - taken)
        spot += taken if side and spot >= runs[label] else 0
        label = 0
        while runs[label + 1] <= spot:
            label += 1
        count = min(runs[label + 1] - runs[label], _PER_LABEL)
        stride = (runs[label + 1] - runs[label]) / count
        origin, total = bench.picked[spot], zero
        for term in range(TERMS):
            moments[TERMS + 1, term] = rows[origin, terms[0, 0, term]]
        for place in range(count):
            row = bench.picked[runs[label] + int(place * stride)]
            values = simd.convert(
                simd.gather(rows, row * rows.shape[1], terms, TERMS, 8), np.float32
            )
            values = simd.subtract(values, simd.load(moments, 8 * (TERMS + 1), 8))
            total = simd.add(total, values)
            _add_outer(moments, values, values)
        mean = simd.multiply(total, simd.splat(1 / count, np.float32, 8))
        _add_outer(moments, total, simd.subtract(zero, mean))
        difference = simd.subtract(
            simd.add(mean, simd.load(moments, 8 * (TERMS + 1), 8)), difference
        )
        seen += count
    simd.store(moments, 8 * TERMS, difference)
    typical = 0.0
    for term in range(size):
        typical += moments[term, term] / size
    for term in range(size):
        moments[term, term] += _RIDGE * (moments[term, term] + typical) / (2 * seen) + 1000
        moments[term, 7] = moments[TERMS, term]
    _solve(moments, size)
    norm = 0.0
    for term in range(size):
        norm += abs(moments[term, 7])
    if not 0 < norm < np.inf:
        return False
    for term in range(size):
        terms[0, 1, term] = int(moments[term, 7] / norm * _COEFFICIENTS)
    return True


@inline
def _add_outer(moments: Floats, a: simd.Vector, b: simd.Vector) -> None:
    for term in range(TERMS):
        part = simd.multiply(b, simd.splat(simd.lane(a, term), np.float32, 8))
        simd.store(moments, 8 * term, simd.add(simd.load(moments, 8 * term, 8), part))


@routine
def choose_cut(
    forest: Forest, node: int, sample: Sample, bench: Bench, labels: int, plan: Plan
) -> bool:
    """Make the node a cut of the picked rows, unless they are all alike. Sets no children."""
    rows, count, terms = sample.rows, bench.runs[labels], bench.terms
    _find_ends(rows, bench, count)
    oblique = plan.splitter == OBLIQUE_CUT and labels > 1
    at_random = plan.splitter == RANDOM_CUT or labels == 1
    obliques = plan.candidates if oblique else 0
    straight = 1 if oblique or labels == 1 else plan.candidates
    best, best_level, best_feature = -1.0, 0.0, -1
    for trial in range(obliques + straight):
        if trial < obliques:
            if not _discriminant(rows, bench, labels):
                continue
            feature, low, high = -1, 2**31, -(2**31)
            for place in range(count):
                value = project(terms, 0, rows, bench.picked[place])
                bench.values[place], low, high = value, min(low, value), max(high, value)
            if high - low < _COEFFICIENTS:
                continue
        else:
            bench.drawn[-1] += trial == obliques
            feature = _draw(bench, best < 0)
            if feature < 0:
                if best < 0:
                    break
                continue
            low, high = np.int64(bench.ends[0, feature]), np.int64(bench.ends[1, feature])
            for place in range(count):
                bench.values[place] = rows[np.uint64(bench.picked[place]), np.uint64(feature)]
        gain, level = _sweep(bench, labels, low, high, at_random)
        if gain > best:
            best, best_level, best_feature = gain, level, feature
            for term in range(TERMS if feature < 0 else 0):
                terms[1, 0, term], terms[1, 1, term] = terms[0, 0, term], terms[0, 1, term]
    if best < 0:
        return False
    under, over = -(2**31), 2**31
    for place in range(count):
        row = bench.picked[place]
        value = rows[row, best_feature] if best_feature >= 0 else project(terms, 1, rows, row)
        under = max(under, value if value <= best_level else under)
        over = min(over, value if value > best_level else over)
    if over - under >= 2**31:
        return False
    # Anywhere between the two sides parts these rows alike. Over many voters, it smooths.
    forest.nodes[node, LEVEL] = under + int((over - under) * (0.2 + 0.6 * uniform(bench.chance)))
    if best_feature >= 0:
        forest.nodes[node, KIND], forest.nodes[node, TEST] = CUT, best_feature
        bench.importance[best_feature] += best
        return True
    test, reach = claim(forest, OBLIQUES, 1), 1e-30
    forest.nodes[node, KIND], forest.nodes[node, TEST] = OBLIQUE, test
    for term in range(TERMS):
        feature = terms[1, 0, term]
        forest.terms[test, 0, term], forest.terms[test, 1, term] = feature, terms[1, 1, term]
        bench.moments[0, term] = (
            terms[1, 1, term] * float(bench.ends[1, feature] - bench.ends[0, feature])
        ) ** 2
        reach += bench.moments[0, term]
    for term in range(TERMS):
        bench.importance[terms[1, 0, term]] += best * bench.moments[0, term] / reach
    return True
