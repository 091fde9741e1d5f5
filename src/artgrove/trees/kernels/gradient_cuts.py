"""The cut of a boosted tree's node, by the second-order gain of gradient boosting.

No histogram is built. Each feature is tried at two thresholds that are drawn from the node's own
rows, 16 features at a time. The best is then tried at 16 more thresholds, or mixed with the second
best in 16 ways.
"""

from typing import NamedTuple

import numpy as np

from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.jit import inline, routine
from artgrove.kernels.random import below, uniform
from artgrove.trees.kernels.layout import LANES

MIX_UNIT = 64  # the coefficient of an oblique cut's first feature
_TRIED = 2 * LANES  # cuts at once
_BLOCKS = 8  # of LANES features that a node of a wide table tries, about
# Columns of `cuts`. A node's own sums are followed by those of the rows that its cut sends left.
GRADIENT, HESSIAN, GAIN, FEATURE, THRESHOLD, LEFT_GRADIENT, LEFT_HESSIAN, SECOND, MIX = range(9)


class CutSearch(NamedTuple):
    rows: Shorts  # (rows, features)
    columns: Shorts  # the same, transposed
    gradients: Floats  # (2, rows): with the sign of the step that they ask for, then the hessians
    order: Ints  # row numbers; each node's are one stretch
    highest: Floats  # for each feature, the highest threshold that parts any rows
    block_gains: Doubles  # so far, of each LANES features
    cuts: Floats  # (nodes, 9)
    lanes: Floats  # (5, 2 · LANES): gains, thresholds, both sums on the left, and mixes
    random: Longs
    mixed: float  # the share of nodes that try oblique cuts


@inline
def _splat(value: float) -> simd.Vector:
    return simd.splat(value, np.float32, LANES)


@inline
def _any_row(search: CutSearch, start: int, stop: int) -> int:
    return np.int64(search.order[np.uint64(start + below(search.random, stop - start))])


@inline
def _features(rows: Shorts, row: int, at: int) -> simd.Vector:
    return simd.convert(simd.load(rows, row * rows.shape[1] + at, LANES), np.float32)


@inline
def _thresholds(search: CutSearch, start: int, stop: int, at: int) -> simd.Vector:
    """A point between two of the node's rows."""
    one = _features(search.rows, _any_row(search, start, stop), at)
    apart = simd.subtract(_features(search.rows, _any_row(search, start, stop), at), one)
    point = simd.add(one, simd.multiply(apart, _splat(uniform(search.random))))
    return simd.minimum(point, simd.load(search.highest, at, LANES))


@inline
def _add_left(
    values: simd.Vector, levels: simd.Vector, sums: simd.Vector, term: float
) -> simd.Vector:
    return simd.where_at_most(values, levels, simd.add(sums, _splat(term)), sums)


@inline
def _record(
    search: CutSearch,
    node: int,
    at: int,
    levels: simd.Vector,
    left: simd.Vector,
    weight: simd.Vector,
    ridge: float,
    least: float,
) -> None:
    """Write each lane's gain, threshold and sums. Either side must have the `least` hessian."""
    total, whole = search.cuts[node, GRADIENT], search.cuts[node, HESSIAN]
    right, rest = simd.subtract(_splat(total), left), simd.subtract(_splat(whole), weight)
    gain = simd.divide(simd.multiply(left, left), simd.add(weight, _splat(ridge)))
    gain = simd.add(gain, simd.divide(simd.multiply(right, right), simd.add(rest, _splat(ridge))))
    gain = simd.subtract(gain, _splat(total * total / (whole + ridge)))
    gain = simd.where_at_most(_splat(least), simd.minimum(weight, rest), gain, _splat(0))
    simd.store(search.lanes, at, gain)
    simd.store(search.lanes, at + 2 * LANES, levels)
    simd.store(search.lanes, at + 4 * LANES, left)
    simd.store(search.lanes, at + 6 * LANES, weight)


@inline
def _take(search: CutSearch, node: int, lane: int) -> None:
    cuts, lanes = search.cuts, search.lanes
    cuts[node, GAIN], cuts[node, THRESHOLD] = lanes[0, lane], lanes[1, lane]
    cuts[node, LEFT_GRADIENT], cuts[node, LEFT_HESSIAN] = lanes[2, lane], lanes[3, lane]


@inline
def _lanes_above(search: CutSearch, gain: float) -> int:
    gains = simd.load(search.lanes, 0, _TRIED)
    return ~simd.bits_at_most(gains, simd.splat(gain, np.float32, _TRIED)) & 0xFFFFFFFF


@routine
def _refine(
    search: CutSearch, node: int, start: int, stop: int, second: int, ridge: float, least: float
) -> None:
    """Try other thresholds of the best feature or, given a `second`, mixes of the two."""
    cuts, lanes, random = search.cuts, search.lanes, search.random
    own, other = search.columns[int(cuts[node, FEATURE])], search.columns[max(second, 0)]
    for lane in range(LANES):
        row, mix = _any_row(search, start, stop), 0.0
        level = float(own[row])
        if second < 0:
            level += (own[_any_row(search, start, stop)] - level) * 0.3 * uniform(random)
        else:  # from a sixth to three times the first feature, with either sign
            size = 0.42 + 1.26 * uniform(random) ** 1.5
            mix = (lane % 2 * 2 - 1) * int(size * size * MIX_UNIT) / MIX_UNIT
            level = (cuts[node, THRESHOLD] if lane < LANES // 2 else level) + mix * other[row]
        lanes[1, lane], lanes[4, lane] = np.floor(level), mix
    levels, mixes = simd.load(lanes, 2 * LANES, LANES), simd.load(lanes, 8 * LANES, LANES)
    left = weight = _splat(0)
    for place in range(np.uint64(start), np.uint64(stop)):
        at = np.uint64(np.uint32(search.order[place]))
        values = simd.add(_splat(own[at]), simd.multiply(mixes, _splat(other[at])))
        left = _add_left(values, levels, left, search.gradients[0, at])
        weight = _add_left(values, levels, weight, search.gradients[1, at])
    _record(search, node, 0, levels, left, weight, ridge, least)
    for lane in range(LANES):
        if lanes[0, lane] > cuts[node, GAIN] * np.float32(1.0001):
            _take(search, node, lane)
            cuts[node, SECOND], cuts[node, MIX] = max(second, 0), lanes[4, lane]


@routine
def find_cut(
    search: CutSearch, node: int, start: int, stop: int, ridge: float, least: float
) -> None:
    """Fill in the node's row of `cuts`, whose own sums are there. A gain of 0 means no cut."""
    cuts, lanes, blocks = search.cuts, search.lanes, len(search.block_gains)
    second, second_gain, all_gains = -1, np.float32(0), 0.0
    cuts[node, GAIN], cuts[node, FEATURE], cuts[node, SECOND], cuts[node, MIX] = 0, -1, 0, 0
    for gain in search.block_gains:
        all_gains += gain
    for block in range(blocks):
        share = 0.5 / blocks + 0.5 * search.block_gains[block] / all_gains
        if blocks > _BLOCKS and uniform(search.random) > _BLOCKS * share:
            continue
        at = block * LANES
        a, b = _thresholds(search, start, stop, at), _thresholds(search, start, stop, at)
        left_a = weight_a = left_b = weight_b = _splat(0)
        for place in range(np.uint64(start), np.uint64(stop)):
            row = np.uint64(np.uint32(search.order[place]))
            values = _features(search.rows, np.int64(row), at)
            gradient, hessian = search.gradients[0, row], search.gradients[1, row]
            left_a, weight_a = (
                _add_left(values, a, left_a, gradient),
                _add_left(values, a, weight_a, hessian),
            )
            left_b, weight_b = (
                _add_left(values, b, left_b, gradient),
                _add_left(values, b, weight_b, hessian),
            )
        _record(search, node, 0, a, left_a, weight_a, ridge, least)
        _record(search, node, LANES, b, left_b, weight_b, ridge, least)
        better = _lanes_above(search, second_gain)
        while better:
            lane, better = simd.lowest_bit(better), better & better - 1
            feature, best = at + lane % LANES, int(cuts[node, FEATURE])
            if lanes[0, lane] > cuts[node, GAIN]:
                if feature != best:
                    second, second_gain = best, cuts[node, GAIN]
                cuts[node, FEATURE] = feature
                _take(search, node, lane)
            elif feature != best and lanes[0, lane] > second_gain:
                second, second_gain = feature, lanes[0, lane]
    if cuts[node, FEATURE] >= 0:
        oblique = uniform(search.random) < search.mixed
        _refine(search, node, start, stop, second if oblique else -1, ridge, least)
