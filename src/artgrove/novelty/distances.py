"""How near a row is to what was learned: to the nearest point of any class, and to the ranges."""

import numpy as np

from artgrove.encoding.dates import DAY
from artgrove.encoding.features import VALUE, Coding, overshoot
from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Ints, Longs, Shorts
from artgrove.kernels.boxes import TILE
from artgrove.kernels.jit import inline, kernel

NOWHERE = 2**31 - 1  # the distance to a point that does not exist
_DATE_MARGIN = 3 * 365 * DAY


def tiled(points: Shorts) -> Shorts:
    """(tiles, features, TILE), padded with zeros."""
    whole = np.pad(points, ((0, -len(points) % TILE), (0, 0)))
    return np.array(whole.reshape(-1, TILE, points.shape[1]).transpose(0, 2, 1), order="C")


@inline
def _measure(tiles: Shorts, rows: Shorts, row: int, distances: Ints) -> None:
    features = tiles.shape[1]
    for tile in range(len(tiles)):
        sums = simd.splat(0, np.int32, TILE)
        for feature in range(features):
            points = simd.load(tiles, (tile * features + feature) * TILE, TILE)
            value = simd.splat(rows.flat[row * features + feature], np.int16, TILE)
            apart = simd.subtract(simd.maximum(points, value), simd.minimum(points, value))
            sums = simd.add(sums, simd.convert(apart, np.int32))
        simd.store(distances, tile * TILE, sums)


@inline
def _least_above(distances: Ints, start: int, stop: int, floor: int) -> tuple[int, int]:
    """The least distance above the floor, and how many are not above it."""
    least, below, nowhere = np.int32(NOWHERE), np.int32(0), np.int32(NOWHERE)
    for place in range(np.uint64(start), np.uint64(stop)):
        passed = distances[place] <= np.int32(floor)
        least = min(least, nowhere if passed else distances[place])
        below = np.int32(below + passed)
    return least, below


@kernel
def nearest_classes(tiles: Shorts, starts: Longs, labels: Longs, rows: Shorts, floor: int) -> Longs:
    """Each row's nearest point, its distance, that of the next class, and the points passed over.

    Distances are city-block, and values are not negative. Points are grouped by class at `starts`,
    and any further ones follow in any order. Those no farther than `floor` are passed over.
    """
    found, distances = np.empty((len(rows), 4), np.int64), np.empty(len(tiles) * TILE, np.int32)
    for row in range(len(rows)):
        _measure(tiles, rows, row, distances)
        nearest, first, second, passed = 0, NOWHERE, NOWHERE, 0
        for label in range(len(starts) - 1):
            least, below = _least_above(distances, starts[label], starts[label + 1], floor)
            nearest = starts[label] if least < first else nearest
            first, second = min(first, least), min(second, max(first, least))
            passed += below
        while first < NOWHERE and distances[nearest] != first:
            nearest += 1
        for point in range(starts[-1], len(labels)):
            distance = distances[point]
            if distance <= floor:
                passed += 1
            elif distance < second:
                second = second if labels[point] == labels[nearest] else max(first, distance)
                nearest, first = point if distance < first else nearest, min(first, distance)
        found[row, 0], found[row, 1], found[row, 2], found[row, 3] = nearest, first, second, passed
    return found


def with_date_margins(coding: Coding, dates: tuple[int, ...]) -> Coding:
    """Ranges for `overshoots`, years wider in these columns: time passing makes no row far."""
    knots, dated = coding.knots.copy(), np.isin(coding.column, dates) & (coding.role == VALUE)
    knots[dated, 0] -= _DATE_MARGIN
    knots[dated, -1] += _DATE_MARGIN
    return coding._replace(knots=knots)


@kernel
def overshoots(coding: Coding, matrix: Doubles) -> Doubles:
    """How far each row lies outside the ranges, in their widths: at worst, and in a weighted sum.

    No feature adds more than one width to the sum.
    """
    found = np.zeros((len(matrix), 2))
    for row in range(len(matrix)):
        for feature in range(len(coding.column)):
            cell = matrix[row, coding.column[feature]]
            if coding.role[feature] == VALUE and not np.isnan(cell):
                beyond = min(abs(overshoot(coding.knots, feature, cell)), 1e300)
                found[row, 0] = max(found[row, 0], beyond)
                found[row, 1] += min(beyond, 1.0) * coding.weight[feature]
    return found
