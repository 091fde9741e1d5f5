"""Two-way cuts: on one feature, or across a few along Fisher's discriminant."""

from typing import NamedTuple

import numpy as np

from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.jit import inline, routine
from artgrove.kernels.random import below, uniform
from artgrove.trees.kernels import layout
from artgrove.trees.kernels.layout import LANES, TERMS, TreeArrays, claim, project
from artgrove.trees.settings import OBLIQUE_CUT, RANDOM_CUT, Sample, TreeSettings

_LEVELS = 16  # thresholds scored at once
_RIDGE = 1.0  # rows' worth of shrinkage on the discriminant's covariance
_PER_LABEL = 32  # rows of each label that the discriminant is fitted to
_COEFFICIENTS = 16384  # what an oblique cut's coefficients add up to, in absolute value


class Scratch(NamedTuple):
    """The rows from which a node's test is chosen, and scratch space for choosing it."""

    picked: Ints  # rows, grouped by label
    weights: Floats  # of the picked rows
    runs: Ints  # where each label's group starts in `picked`, and where the last ends
    relevance: Floats  # of each feature over the whole table; 0 for padding
    sampler: Ints  # features, each as often as it should be drawn
    random: Longs
    importance: Doubles  # of each feature, added to as tests are chosen
    ends: Shorts  # (2, features): the picked rows' range
    drawn: Longs  # (features + 1,): the draw in which each feature last came up, then their count
    values: Floats  # of the test being tried, for each picked row
    levels: Floats  # (3, _LEVELS)
    terms: Ints  # (2, 2, TERMS): being tried, and best so far
    moments: Floats  # (TERMS + 2, 8)
    sums: Floats  # (3, width): weighing leaves in row 1 the share of variance between labels


def new_scratch(rows: int, relevance: Floats, sampler: Ints, width: int, seed: int) -> Scratch:
    features = len(relevance)
    return Scratch(
        picked=np.empty(rows, np.int32),
        weights=np.empty(rows, np.float32),
        runs=np.empty(rows + 1, np.int32),
        relevance=relevance,
        sampler=sampler,
        random=np.array([seed], np.int64),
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
def _find_ends(rows: Shorts, scratch: Scratch, count: int) -> None:
    features = rows.shape[1]
    for at in range(0, features, LANES):
        low = high = simd.load(rows, scratch.picked[0] * features + at, LANES)
        for place in range(count):
            value = simd.load(rows, scratch.picked[place] * features + at, LANES)
            low, high = simd.minimum(low, value), simd.maximum(high, value)
        simd.store(scratch.ends, at, low)
        simd.store(scratch.ends, features + at, high)


@inline
def _draw(scratch: Scratch, insist: bool) -> int:
    """A feature that varies here and is new to this draw, or −1 if none is drawn."""
    features, stamp = scratch.ends.shape[1], scratch.drawn[-1]
    feature = 0
    for attempt in range(8 + features * insist):
        if attempt < 8:
            feature = scratch.sampler[np.uint64(below(scratch.random, len(scratch.sampler)))]
        else:
            feature = feature + 1 if feature + 1 < features else 0
        at = np.uint64(feature)
        varies = scratch.ends[0, at] < scratch.ends[1, at]
        if scratch.drawn[at] != stamp and varies and scratch.relevance[at] > 0:
            scratch.drawn[at] = stamp
            return feature
    return -1


@inline
def _sweep(
    scratch: Scratch, labels: int, low: float, high: float, at_random: bool
) -> tuple[float, float]:
    """The fall in Gini impurity at the best threshold, or at a random one, and where."""
    zero = simd.splat(0, np.float32, _LEVELS)
    step = (high - low) / _LEVELS
    steps = simd.splat(step, np.float32, _LEVELS)
    levels = simd.multiply(simd.load(scratch.levels, 0, _LEVELS), steps)
    first = low + step * (0.05 + 0.9 * uniform(scratch.random))
    levels = simd.add(levels, simd.splat(first, np.float32, _LEVELS))
    left = right = left_squares = right_squares = zero
    whole = squares = 0.0
    for label in range(labels):
        under, weight = zero, np.float32(0)
        for place in range(np.uint64(scratch.runs[label]), np.uint64(scratch.runs[label + 1])):
            value = simd.splat(scratch.values[place], np.float32, _LEVELS)
            weights = simd.splat(scratch.weights[place], np.float32, _LEVELS)
            under = simd.add(under, simd.where_at_most(value, levels, weights, zero))
            weight += scratch.weights[place]
        over = simd.subtract(simd.splat(weight, np.float32, _LEVELS), under)
        left, right = simd.add(left, under), simd.add(right, over)
        left_squares = simd.add(left_squares, simd.multiply(under, under))
        right_squares = simd.add(right_squares, simd.multiply(over, over))
        whole, squares = whole + weight, squares + weight * weight
    tiny = simd.splat(1e-20, np.float32, _LEVELS)
    purity = simd.add(
        simd.divide(left_squares, simd.maximum(left, tiny)),
        simd.divide(right_squares, simd.maximum(right, tiny)),
    )
    simd.store(scratch.levels, _LEVELS, purity)
    simd.store(scratch.levels, 2 * _LEVELS, levels)
    if at_random:
        lane = below(scratch.random, _LEVELS)
    else:
        loss = simd.subtract(zero, purity)
        best = simd.bits_at_most(loss, simd.splat(simd.smallest(loss), np.float32, _LEVELS))
        lane = simd.lowest_bit(best | 1 << _LEVELS - 1)
    return max(scratch.levels[1, lane] - squares / whole, 0.0), scratch.levels[2, lane]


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
def _discriminant(rows: Shorts, scratch: Scratch, labels: int) -> bool:
    """Put in `terms[0]` a direction that parts two of the labels, each drawn by its share."""
    terms, moments, runs = scratch.terms, scratch.moments, scratch.runs
    scratch.drawn[-1] += 1
    size = 0
    for term in range(TERMS):
        terms[0, 0, term] = terms[0, 1, term] = 0
        feature = _draw(scratch, False)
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
        spot = below(scratch.random, runs[labels] - taken)
        spot += taken if side and spot >= runs[label] else 0
        label = 0
        while runs[label + 1] <= spot:
            label += 1
        count = min(runs[label + 1] - runs[label], _PER_LABEL)
        stride = (runs[label + 1] - runs[label]) / count
        origin, total = scratch.picked[spot], zero
        for term in range(TERMS):
            moments[TERMS + 1, term] = rows[origin, terms[0, 0, term]]
        centre = simd.load(moments, 8 * (TERMS + 1), 8)
        for place in range(count):
            row = scratch.picked[runs[label] + int(place * stride)]
            steps = simd.gather(rows, row * rows.shape[1], terms, TERMS, 8)
            values = simd.subtract(simd.convert(steps, np.float32), centre)
            total = simd.add(total, values)
            _add_outer(moments, values, values)
        mean = simd.multiply(total, simd.splat(1 / count, np.float32, 8))
        _add_outer(moments, total, simd.subtract(zero, mean))
        difference = simd.subtract(simd.add(mean, centre), difference)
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
    trees: TreeArrays,
    node: int,
    sample: Sample,
    scratch: Scratch,
    labels: int,
    settings: TreeSettings,
) -> bool:
    """Make the node a cut of the picked rows, unless they are all alike. Sets no children."""
    rows, count, terms = sample.rows, scratch.runs[labels], scratch.terms
    _find_ends(rows, scratch, count)
    oblique = settings.splitter == OBLIQUE_CUT and labels > 1
    at_random = settings.splitter == RANDOM_CUT or labels == 1
    obliques = settings.n_candidates if oblique else 0
    straight = 1 if oblique or labels == 1 else settings.n_candidates
    best, best_level, best_feature = -1.0, 0.0, -1
    for trial in range(obliques + straight):
        if trial < obliques:
            if not _discriminant(rows, scratch, labels):
                continue
            feature, low, high = -1, 2**31, -(2**31)
            for place in range(count):
                value = project(terms, 0, rows, scratch.picked[place])
                scratch.values[place], low, high = value, min(low, value), max(high, value)
            if high - low < _COEFFICIENTS:
                continue
        else:
            scratch.drawn[-1] += trial == obliques
            feature = _draw(scratch, best < 0)
            if feature < 0:
                if best < 0:
                    break
                continue
            low, high = np.int64(scratch.ends[0, feature]), np.int64(scratch.ends[1, feature])
            for place in range(count):
                scratch.values[place] = rows[np.uint64(scratch.picked[place]), np.uint64(feature)]
        gain, level = _sweep(scratch, labels, low, high, at_random)
        if gain > best:
            best, best_level, best_feature = gain, level, feature
            for term in range(TERMS if feature < 0 else 0):
                terms[1, 0, term], terms[1, 1, term] = terms[0, 0, term], terms[0, 1, term]
    if best < 0:
        return False
    under, over = -(2**31), 2**31
    for place in range(count):
        row = scratch.picked[place]
        value = rows[row, best_feature] if best_feature >= 0 else project(terms, 1, rows, row)
        under = max(under, value if value <= best_level else under)
        over = min(over, value if value > best_level else over)
    if over - under >= 2**31:
        return False
    # Anywhere between the two sides parts these rows alike. Over many voters, it smooths.
    share = 0.2 + 0.6 * uniform(scratch.random)
    trees.nodes[node, layout.LEVEL] = under + int((over - under) * share)
    if best_feature >= 0:
        trees.nodes[node, layout.KIND], trees.nodes[node, layout.TEST] = layout.CUT, best_feature
        scratch.importance[best_feature] += best
        return True
    test, reach = claim(trees, layout.OBLIQUES, 1), 1e-30
    trees.nodes[node, layout.KIND], trees.nodes[node, layout.TEST] = layout.OBLIQUE, test
    for term in range(TERMS):
        feature = terms[1, 0, term]
        trees.terms[test, 0, term], trees.terms[test, 1, term] = feature, terms[1, 1, term]
        span = float(scratch.ends[1, feature] - scratch.ends[0, feature])
        scratch.moments[0, term] = (terms[1, 1, term] * span) ** 2
        reach += scratch.moments[0, term]
    for term in range(TERMS):
        scratch.importance[terms[1, 0, term]] += best * scratch.moments[0, term] / reach
    return True
