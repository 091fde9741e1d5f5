"""How near a row is to what was learned: to the nearest point of any class, and to the ranges."""

from typing import Any

import numpy as np

from artgrove.encoding.dates import DAY
from artgrove.encoding.features import VALUE, Coding, overshoot
from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Ints, Longs, Shorts
from artgrove.kernels.jit import inline, kernel, routine

NOWHERE = 2**31 - 1  # the distance to a point that does not exist
TILE = 64  # points that are measured at once
_ROWS = 16  # that are measured against a tile while it is in the cache
_DATE_MARGIN = 3 * 365 * DAY


def tiled(points: Shorts) -> tuple[Shorts, Ints]:
    """(tiles, features, TILE), padded with zeros; and the sum of each point."""
    whole = np.pad(points, ((0, -len(points) % TILE), (0, 0)))
    tiles = np.array(whole.reshape(-1, TILE, points.shape[1]).transpose(0, 2, 1), order="C")
    return tiles, whole.sum(axis=1, dtype=np.int32)


@routine
def _list_features(rows: Shorts, row: int, lists: Ints, slot: int) -> None:
    """The row's features that are not 0, their values, and where each run of them ends.

    A run's values fit 16 bits together. The last column has the count of runs, and the row's sum.
    """
    count, runs, run, own = 0, 0, 0, 0
    for feature in range(rows.shape[1]):
        value = rows[row, feature]
        if run + value >= 2**16:
            lists[slot, 2, runs], runs, run = count, runs + 1, 0
        lists[slot, 0, count], lists[slot, 1, count] = feature * TILE, value
        count, run, own = count + (value > 0), run + value, own + value
    lists[slot, 2, runs], lists[slot, 0, -1], lists[slot, 1, -1] = count, runs + 1, own


@inline
def _measure(tiles: Shorts, sums: Ints, tile: int, lists: Ints, slot: int) -> Any:
    """|a − b| is a + b − 2 min(a, b), so a row's zeros, as of absent levels, cost nothing."""
    size, listed = lists.shape[2], lists.flat
    first, line = tile * tiles.shape[1] * TILE, 3 * slot * size
    runs, own, start = listed[line + size - 1], listed[line + 2 * size - 1], line
    shared = simd.splat(runs << 15, np.int32, TILE)
    for run in range(runs):
        part, stop = simd.splat(-(2**15), np.int16, TILE), line + listed[line + 2 * size + run]
        for at in range(start, stop):
            points = simd.load(tiles, first + listed[at], TILE)
            value = simd.splat(listed[at + size], np.int16, TILE)
            part = simd.add(part, simd.minimum(points, value))
        shared, start = simd.add(shared, simd.convert(part, np.int32)), stop
    both = simd.add(simd.load(sums, tile * TILE, TILE), simd.splat(own, np.int32, TILE))
    return simd.subtract(both, simd.add(shared, shared))


@kernel
def nearest_classes(
    tiles: Shorts, sums: Ints, grouped: int, labels: Longs, rows: Shorts, floor: int
) -> Longs:
    """Each row's nearest point, its distance, that of the next class, and the points passed over.

    Distances are city-block, and values are not negative. The first `grouped` points are sorted by
    class. Those no farther than `floor` are passed over, and of equally near ones the first wins.
    """
    found, least = np.empty((len(rows), 4), np.int64), np.empty((_ROWS, len(tiles)), np.int32)
    lists, apart = np.empty((_ROWS, 3, tiles.shape[1] + 1), np.int32), np.empty(TILE, np.int32)
    for top in range(0, len(rows), _ROWS):
        count = min(_ROWS, len(rows) - top)
        for slot in range(count):
            _list_features(rows, top + slot, lists, slot)
        for tile in range(len(tiles)):
            for slot in range(count):
                least[slot, tile] = simd.smallest(_measure(tiles, sums, tile, lists, slot))
        for slot in range(count):
            nearest, first, second, passed = 0, NOWHERE, NOWHERE, 0
            for tile in range(len(tiles)):
                bound, start = least[slot, tile], tile * TILE
                stop = min(start + TILE, len(labels))
                if bound >= second or (
                    bound >= first
                    and stop <= grouped
                    and labels[start] == labels[stop - 1] == labels[nearest]
                ):
                    continue
                simd.store(apart, 0, _measure(tiles, sums, tile, lists, slot))
                for point in range(start, stop):
                    distance = apart[np.uint64(point - start)]
                    if distance <= floor:
                        passed += 1
                    elif distance < second:
                        if labels[point] != labels[nearest]:
                            second = max(first, distance)
                        if distance < first:
                            nearest, first = point, distance
            out = top + slot
            found[out, 0], found[out, 1] = nearest, first
            found[out, 2], found[out, 3] = second, passed
    return found


def to_nearest(rows: Doubles, points: Doubles) -> Doubles:
    """The city-block distance to the nearest of the points, for values from 0 to 1."""
    steps, labels = steps_for(rows.shape[1]), np.zeros(len(points), np.int64)
    rows, points = (in_steps(one.clip(0, 1), steps) for one in (rows, points))
    return nearest_classes(*tiled(points), len(labels), labels, rows, -1)[:, 1] / steps


def steps_for(features: int) -> int:
    """In the range of a feature, so that a distance fits 32 bits."""
    return min(32_767, 2**30 // features)


def in_steps(shares: Doubles, steps: int) -> Shorts:
    return np.rint(shares * steps).astype(np.int16, order="C")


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
