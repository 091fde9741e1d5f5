"""From a matrix with one column for each of the user's columns to scaled features."""

from typing import Any, NamedTuple

import numpy as np

from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.boxes import LANES
from artgrove.kernels.jit import inline, kernel

VALUE, MISSING, LEVEL, HASH = range(4)  # what a feature says of its column
OWN_LEVELS = 48  # levels of a column that get a feature each
HASH_BITS = 16  # features shared by all of its other levels
HASH_FACTOR = 40503  # odd, so it keeps 65,536 levels apart; neighbours are about equally unlike
_SEGMENTS = 32
KNOTS = _SEGMENTS + 1  # of a scale that is not linear, which has 2
_BY_VALUE = 0.5  # how much of a rank goes by distinct values, and not by rows
_FENCE = 3.0  # widths of the usual values' range, beyond which a value is an outlier
_END_SEGMENT = 1.0  # of the inner segments' width


class Coding(NamedTuple):
    """Each feature's source, and its rising piecewise-linear map onto [0, weight]."""

    column: Longs
    role: Longs
    argument: Doubles  # VALUE: the stand-in for a missing cell; LEVEL: its code; HASH: the bit
    knots: Doubles  # (features, knots): in the user's units, from the least seen to the greatest
    heights: Doubles  # (features, knots): from 0 to 1, or all 0 while a feature is constant
    weight: Doubles  # within [0, 1]

    def take(self, features: Any) -> "Coding":
        return Coding._make(part[features] for part in self)

    def joined(self, other: "Coding") -> "Coding":
        return Coding._make(map(np.concatenate, zip(self, other, strict=True)))

    def unweighted(self) -> "Coding":
        return self._replace(weight=np.ones(len(self.weight)))


@inline
def raw_feature(role: int, argument: float, cell: float) -> float:
    if role == VALUE:
        return argument if np.isnan(cell) else cell
    if role == LEVEL:
        return 1.0 if cell == argument else 0.0
    if role == MISSING:
        return 1.0 if np.isnan(cell) else 0.0
    if not cell >= OWN_LEVELS:
        return 0.0
    return float((int(cell - OWN_LEVELS + 1) * HASH_FACTOR >> int(argument)) & 1)


@inline
def interpolate(xs: Doubles, ys: Doubles, feature: int, x: float) -> float:
    """A feature's piecewise-linear function, constant beyond its ends."""
    left = feature * xs.shape[1]
    if xs.shape[1] == KNOTS:
        knots = simd.load(xs, left, _SEGMENTS)
        passed = simd.bits_at_most(knots, simd.splat(x, np.float64, _SEGMENTS))
        left += simd.lowest_bit(~(passed >> 1))
    start, low = xs.flat[left], ys.flat[left]
    share = min(max(x - start, 0.0) / max(xs.flat[left + 1] - start, 5e-324), 1.0)
    return low + share * (ys.flat[left + 1] - low)


@inline
def overshoot(knots: Doubles, feature: int, value: float) -> float:
    """How far a value lies above (+) or below (−) a feature's range, in widths of that range.

    Any change in a feature that was constant counts as a whole width at least.
    """
    least, greatest = knots[feature, 0], knots[feature, -1]
    beyond = value - min(max(value, least), greatest)
    if greatest > least:
        return beyond / (greatest - least)
    return np.sign(beyond) + beyond / max(abs(least), 1.0)


@inline
def _encode_plain(coding: Coding, matrix: Doubles, ends: Doubles, rows: Doubles) -> bool:
    """Linear scaling of one feature for each column, in a loop that vectorises."""
    for feature in range(matrix.shape[1]):
        ends[0, feature], ends[1, feature] = coding.knots[feature, 0], coding.knots[feature, 1]
    clipped = False
    for row in range(len(matrix)):
        for feature in range(matrix.shape[1]):
            least, greatest = ends[0, feature], ends[1, feature]
            cell, stand_in = matrix[row, feature], coding.argument[feature]
            value = cell if cell == cell else stand_in
            kept = min(max(value, least), greatest)
            clipped |= kept != value
            span = greatest - least if greatest > least else 1.0
            rows[row, feature] = (kept - least) / span * coding.weight[feature]
    return clipped


@kernel
def encode(coding: Coding, matrix: Doubles) -> tuple[Doubles, bool]:
    """Padded rows for the box kernel, and whether a value had to be clipped to the range."""
    features = len(coding.column)
    rows = np.zeros((len(matrix), (features + LANES - 1) // LANES * LANES))
    plain = coding.knots.shape[1] == 2 and features == matrix.shape[1]
    for feature in range(features):
        plain &= coding.role[feature] == VALUE and coding.column[feature] == feature
    if plain:
        return rows, _encode_plain(coding, matrix, np.empty((2, features)), rows)
    clipped = False
    for row in range(len(matrix)):
        for feature in range(features):
            cell = matrix[row, np.uint64(coding.column[feature])]
            value = raw_feature(coding.role[feature], coding.argument[feature], cell)
            if coding.role[feature] == VALUE:
                clipped |= (value < coding.knots[feature, 0]) | (value > coding.knots[feature, -1])
                value = interpolate(coding.knots, coding.heights, feature, value)
            rows[row, feature] = value * coding.weight[feature]
    return rows, clipped


@kernel
def interpolate_rows(xs: Doubles, ys: Doubles, values: Doubles) -> Doubles:
    """Each feature's function applied to its column of `values`."""
    result = np.empty((len(values), len(xs)))
    for row in range(len(values)):
        for feature in range(len(xs)):
            result[row, feature] = interpolate(xs, ys, feature, values[row, feature])
    return result


@inline
def _distinct(ordered: Doubles, values: Doubles, ranks: Doubles) -> int:
    """Write the distinct values of a sorted sample, and count them.

    Value i takes up `ranks[i]` to `ranks[i + 1]`: a mix of its share of the rows and its share of
    the distinct values, so that one very common value leaves room for the others.
    """
    count, ranks[0] = 0, 0.0
    for row in range(len(ordered)):
        if row == 0 or ordered[row] > ordered[row - 1]:
            values[count] = ordered[row]
            count += 1
        ranks[count] = row + 1
    for place in range(1, count + 1):
        ranks[place] = (1 - _BY_VALUE) * ranks[place] / len(ordered) + _BY_VALUE * place / count
    return count


@inline
def _place_knots(
    values: Doubles, ranks: Doubles, least: float, greatest: float, knots: Doubles
) -> None:
    """Evenly by rank, but the outliers at either end get a segment to themselves."""
    low, high, first, last = 0, len(values) - 1, 0, len(knots) - 1
    trim = len(values) // _SEGMENTS + 1
    if len(values) > 2 * trim + 1:
        reach = _FENCE * (values[high - trim] - values[trim])
        floor, ceiling = values[trim] - reach, values[high - trim] + reach
        first, last = first + (least < floor), last - (greatest > ceiling)
        while values[low] < floor:
            low += 1
        while values[high] > ceiling:
            high -= 1
    start, stop = ranks[low], ranks[high + 1]
    for knot in range(first, last + 1):
        rank = start + (stop - start) * (knot - first) / max(last - first, 1)
        while low < high and ranks[low + 1] < rank:
            low += 1
        knots[knot] = values[low]
    knots[0], knots[-1] = least, greatest


@inline
def _linear_half(knots: Doubles, places: Doubles) -> None:
    """Each knot's place from 0 to 1. An end segment counts for no more than all inner ones."""
    inner = knots[-2] - knots[1]
    widest = _END_SEGMENT * inner if inner > 0 else np.inf
    places[0] = 0.0
    for knot in range(1, len(knots)):
        width = knots[knot] - knots[knot - 1]
        places[knot] = places[knot - 1] + min(width, widest)
    total = places[-1] if places[-1] > 0 else 1.0
    for knot in range(len(knots)):
        places[knot] /= total


@kernel
def linear_halves(knots: Doubles) -> Doubles:
    """The part of each feature's heights that goes by distance and not by rank."""
    places = np.empty_like(knots)
    for feature in range(len(knots)):
        _linear_half(knots[feature], places[feature])
    return places


@kernel
def curves(ordered: Doubles, ends: Doubles, count: int) -> tuple[Doubles, Doubles, Doubles]:
    """Each feature's median, knots and heights, from its sorted sample (NaN last) and its range.

    A height is the mean of the knot's place in the range and its rank. Ties share their middle.
    """
    median, places = np.empty(len(ordered)), np.empty(count)
    knots, heights = np.empty((len(ordered), count)), np.zeros((len(ordered), count))
    values, ranks = np.empty(ordered.shape[1]), np.empty(ordered.shape[1] + 1)
    for feature in range(len(ordered)):
        least, greatest, present = ends[0, feature], ends[1, feature], ordered.shape[1]
        while present > 0 and np.isnan(ordered[feature, present - 1]):
            present -= 1
        median[feature] = ordered[feature, (present - 1) // 2] if present else least
        own, height = knots[feature], heights[feature]
        distinct = _distinct(ordered[feature, : present * (count > 2)], values, ranks)
        for knot in range(count):
            own[knot] = least if knot < count - 1 else greatest
        if distinct:
            _place_knots(values[:distinct], ranks, least, greatest, own)
        below = up_to = 0
        for knot in range(count):
            while below < distinct and values[below] < own[knot]:
                below += 1
            while up_to < distinct and values[up_to] <= own[knot]:
                up_to += 1
            height[knot] = ranks[below] + ranks[up_to] + (own[knot] == greatest) / max(present, 1)
        _linear_half(own, places)
        first, last = height[0], height[-1]
        for knot in range(count):
            rank = (height[knot] - first) / (last - first)
            height[knot] = (places[knot] + rank) / 2 if greatest > least else 0.0
    return median, knots, heights


@kernel
def first_beyond(matrix: Doubles, largest: float) -> int:
    """The flat index of the first value that is too large to use, or −1. NaN is not."""
    beyond = False
    for place in range(matrix.size):
        beyond |= abs(matrix.flat[place]) > largest
    for place in range(matrix.size if beyond else 0):
        if abs(matrix.flat[place]) > largest:
            return place
    return -1


@kernel
def column_ranges(matrix: Doubles) -> Doubles:
    """Each column's least and greatest value (∞ and −∞ if it has none), and its missing cells."""
    summary = np.zeros((3, matrix.shape[1]))
    least, greatest, gaps = summary[0], summary[1], summary[2]
    for column in range(matrix.shape[1]):
        least[column], greatest[column] = np.inf, -np.inf
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            value = matrix[row, column]
            least[column] = value if value < least[column] else least[column]
            greatest[column] = value if value > greatest[column] else greatest[column]
            gaps[column] += 1.0 if value != value else 0.0
    return summary
