"""The box kernel: which categories does a row choose?

With complement coding a category is a box [low, high]. A row's `gap` is its city-block distance to
the box, and `size + gap` is the size that the box would grow to. Match and both choice functions
follow from those two numbers.

Boxes are kept twice. A coarse 16-bit copy, rounded outward and laid out in tiles, is scanned for a
lower bound on every gap. The few boxes that could win are then measured in double precision, so the
result is exactly that of a full double-precision search.
"""

from typing import NamedTuple

import numpy as np

from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.jit import inline, kernel, routine

TILE = 32  # boxes held in registers at once
BLOCK = 4  # rows that share each load of a tile
LANES = 4  # rows and corners are padded with zeros to a multiple of this
STEPS = 2046  # coarse steps in the unit interval
SPAN = 32  # features whose coarse extents fit an unsigned 16-bit sum
SPARE = 2 * TILE  # room that a scan needs beyond the last box
BARRED = 2**30  # a coarse gap that no vigilance admits
_FEW = 4  # boxes that are quicker measured than scanned
_PAIRS = TILE // 2
_TIE_BREAK = 1e-3  # what a box's size counts for under Weber choice, where it settles ties
_SHRINK = 1 - 1e-6  # keeps single-precision bounds below the exact value


class Choice(NamedTuple):
    """How boxes compete. The lowest cost wins, and ties go to the lowest index."""

    weber: bool  # cost is 1 − T for Weber's T; otherwise gap + alpha · size
    alpha: float
    extent: float  # the size of a box that holds everything: the sum of the feature weights


class Boxes(NamedTuple):
    """Room for a whole number of tiles of categories, of which the first `used[0]` are real."""

    corners: Doubles  # (room, 2, padded features): low and high, within [0, 1]
    size: Doubles  # (room,)
    coarse: Shorts  # (tiles, features, 2, TILE)
    coarse_size: Ints  # (room,)
    terms: Floats  # (tiles, 3, TILE): size in steps; slope and intercept of cost against gap
    used: Longs  # (1,)


class Search(NamedTuple):
    """Scratch space for one thread. `index`, `cost` and `gap` get the winners, best first."""

    steps: Ints  # (BLOCK, padded features): each coarse value twice, for a cheap broadcast
    gaps: Ints  # (BLOCK, room)
    bounds: Floats  # (room,)
    tile_bounds: Floats  # (tiles,)
    index: Longs
    cost: Doubles
    gap: Doubles


def padded(count: int, multiple: int = LANES) -> int:
    return -(-count // multiple) * multiple


def empty_boxes(room: int, features: int) -> Boxes:
    room = padded(room + SPARE, TILE)
    return Boxes(
        corners=np.zeros((room, 2, padded(features))),
        size=np.zeros(room),
        coarse=np.zeros((room // TILE, features, 2, TILE), np.int16),
        coarse_size=np.zeros(room, np.int32),
        terms=np.zeros((room // TILE, 3, TILE), np.float32),
        used=np.zeros(1, np.int64),
    )


@kernel
def new_search(boxes: Boxes, winners: int) -> Search:
    room = len(boxes.size)
    return Search(
        np.empty((BLOCK, boxes.corners.shape[2]), np.int32),
        np.empty((BLOCK, room), np.int32),
        np.empty(room, np.float32),
        np.empty(room // TILE, np.float32),
        np.empty(winners, np.int64),
        np.empty(winners),
        np.empty(winners),
    )


@routine
def refresh(boxes: Boxes, choice: Choice, box: int) -> None:
    """Bring all that is derived from a box's corners up to date."""
    tile, lane = box // TILE, box % TILE
    size, coarse_size = 0.0, 0
    for feature in range(boxes.coarse.shape[1]):
        low, high = boxes.corners[box, 0, feature], boxes.corners[box, 1, feature]
        # Rows round down, so the low side needs one more step to stay a lower bound.
        coarse_low, coarse_high = int(low * STEPS) - 1, int(np.ceil(high * STEPS))
        boxes.coarse[tile, feature, 0, lane] = coarse_low
        boxes.coarse[tile, feature, 1, lane] = coarse_high
        size += high - low
        coarse_size += coarse_high - coarse_low
    slope = 1 / (choice.alpha + max(choice.extent - size, 0.0)) if choice.weber else 1.0
    boxes.size[box] = size
    boxes.coarse_size[box] = coarse_size
    boxes.terms[tile, 0, lane] = size * STEPS * _SHRINK
    boxes.terms[tile, 1, lane] = slope / STEPS * _SHRINK
    boxes.terms[tile, 2, lane] = choice.alpha * (slope if choice.weber else size) * _SHRINK


@kernel
def refresh_all(boxes: Boxes, choice: Choice) -> None:
    for box in range(boxes.used[0]):
        refresh(boxes, choice, box)


@inline
def _extend(sums: simd.Vector, low: simd.Vector, high: simd.Vector, pair: int) -> simd.Vector:
    value = simd.reinterpret(simd.splat(pair, np.int32, _PAIRS), np.int16)
    return simd.add(sums, simd.subtract(simd.maximum(high, value), simd.minimum(low, value)))


@inline
def _flush(gaps: Ints, at: int, sums: simd.Vector, start: simd.Vector, first: bool) -> None:
    before = start if first else simd.load(gaps, at, TILE)
    wide = simd.convert(simd.reinterpret(sums, np.uint16), np.int32)
    simd.store(gaps, at, simd.add(before, wide))


@routine
def scan(boxes: Boxes, rows: Doubles, first: int, search: Search) -> None:
    """Bound from below the gaps between every box and BLOCK rows, starting at row `first`."""
    steps, gaps, features = search.steps, search.gaps, boxes.coarse.shape[1]
    used, room, width = boxes.used[0], gaps.shape[1], rows.shape[1]
    barred, doubling = simd.splat(BARRED, np.int32, TILE), simd.splat(65537, np.int32, LANES)
    if used <= _FEW:
        for slot in range(BLOCK):
            simd.store(gaps, slot * room, barred)
            for box in range(used):
                gaps[slot, box] = 0
        return
    for slot in range(BLOCK):
        row = min(first + slot, len(rows) - 1)
        for at in range(0, width, LANES):
            values = simd.load(rows, row * width + at, LANES)
            scaled = simd.multiply(values, simd.splat(STEPS, np.float64, LANES))
            twice = simd.multiply(simd.convert(scaled, np.int32), doubling)
            simd.store(steps, slot * width + at, twice)
    for tile in range((used + TILE - 1) // TILE):
        box = tile * TILE
        sizes = simd.load(boxes.coarse_size, box, TILE)
        start = simd.subtract(simd.splat(0, np.int32, TILE), sizes)
        for begin in range(0, features, SPAN):
            a = b = c = d = simd.splat(0, np.int16, TILE)
            for feature in range(np.uint64(begin), np.uint64(min(begin + SPAN, features))):
                at = (tile * features + np.int64(feature)) * 2 * TILE
                low = simd.load(boxes.coarse, at, TILE)
                high = simd.load(boxes.coarse, at + TILE, TILE)
                a = _extend(a, low, high, steps[0, feature])
                b = _extend(b, low, high, steps[1, feature])
                c = _extend(c, low, high, steps[2, feature])
                d = _extend(d, low, high, steps[3, feature])
            _flush(gaps, box, a, start, begin == 0)
            _flush(gaps, box + room, b, start, begin == 0)
            _flush(gaps, box + 2 * room, c, start, begin == 0)
            _flush(gaps, box + 3 * room, d, start, begin == 0)
    # Bar the empty lanes, and those that the next BLOCK rows could commit.
    for slot in range(BLOCK):
        simd.store(gaps, slot * room + used, barred)
        simd.store(gaps, slot * room + used + TILE, barred)


@inline
def exact_gap(corners: Doubles, box: int, rows: Doubles, row: int) -> float:
    width = rows.shape[1]
    sums = simd.splat(0, np.float64, LANES)
    for at in range(0, width, LANES):
        value = simd.load(rows, row * width + at, LANES)
        low = simd.load(corners, 2 * box * width + at, LANES)
        high = simd.load(corners, (2 * box + 1) * width + at, LANES)
        sums = simd.add(sums, simd.subtract(simd.maximum(low, value), simd.minimum(high, value)))
    return simd.total(sums)


@inline
def cost_of(choice: Choice, gap: float, size: float) -> float:
    if choice.weber:
        return (choice.alpha + gap) / (choice.alpha + np.maximum(choice.extent - size, 0.0))
    return gap + choice.alpha * size


def compare_boxes(choice: Choice, corners: Doubles, row: Doubles) -> tuple[Doubles, Doubles]:
    """`cost_of` for many boxes from Python, and what each feature adds to each cost."""
    low, high = corners[:, 0], corners[:, 1]
    gaps, sides = np.maximum(low, row) - np.minimum(high, row), high - low
    terms = gaps + (_TIE_BREAK if choice.weber else choice.alpha) * sides
    return cost_of.py_func(choice, gaps.sum(axis=1), sides.sum(axis=1)), terms  # type: ignore[attr-defined]


@inline
def _bound_costs(boxes: Boxes, search: Search, slot: int, limit: float, wanted: int) -> float:
    """Bound every box's cost from below. Returns a low level that `wanted` of the bounds reach."""
    room = search.gaps.shape[1]
    reach = simd.splat(limit * STEPS, np.float32, TILE)
    never = simd.splat(np.inf, np.float32, TILE)
    lowest = never  # in each lane
    for tile in range((boxes.used[0] + TILE - 1) // TILE):
        gap = simd.convert(simd.load(search.gaps, slot * room + tile * TILE, TILE), np.float32)
        grown = simd.add(gap, simd.load(boxes.terms, 3 * tile * TILE, TILE))
        slope = simd.load(boxes.terms, (3 * tile + 1) * TILE, TILE)
        intercept = simd.load(boxes.terms, (3 * tile + 2) * TILE, TILE)
        bound = simd.add(simd.multiply(gap, slope), intercept)
        bound = simd.where_at_most(grown, reach, bound, never)
        simd.store(search.bounds, tile * TILE, bound)
        search.tile_bounds[tile], lowest = simd.smallest(bound), simd.minimum(lowest, bound)
    level = simd.smallest(lowest)
    for _ in range(1, min(wanted, TILE)):
        lowest = simd.where_at_most(lowest, simd.splat(level, np.float32, TILE), never, lowest)
        level = simd.smallest(lowest)
    return level


@inline
def _insert_winner(
    search: Search, found: int, wanted: int, box: int, cost: float, gap: float
) -> int:
    """Insert a box among the winners, and return how many there now are."""
    place = found
    while place > 0 and (
        cost < search.cost[place - 1]
        or (cost == search.cost[place - 1] and box < search.index[place - 1])
    ):
        if place < wanted:
            search.index[place] = search.index[place - 1]
            search.cost[place] = search.cost[place - 1]
            search.gap[place] = search.gap[place - 1]
        place -= 1
    if place < wanted:
        search.index[place], search.cost[place], search.gap[place] = box, cost, gap
    return min(found + 1, wanted)


@inline
def find_winners(
    boxes: Boxes, choice: Choice, rows: Doubles, row: int, search: Search, limit: float, wanted: int
) -> int:
    """Rank the `wanted` best boxes among those that would grow to at most `limit`.

    The row's block must have been scanned. Returns how many boxes qualified.
    """
    found, cutoff = 0, 1e38
    # The boxes with the best bounds go first: their exact costs rule out nearly all the others.
    level = min(_bound_costs(boxes, search, row % BLOCK, limit, wanted), cutoff)
    for _ in range(2):
        for tile in range(np.uint64((boxes.used[0] + TILE - 1) // TILE)):
            if search.tile_bounds[tile] > level:
                continue
            first = np.int64(tile) * TILE
            bounds = simd.load(search.bounds, first, TILE)
            candidates = simd.bits_at_most(bounds, simd.splat(level, np.float32, TILE))
            while candidates:
                box = first + simd.lowest_bit(candidates)
                candidates &= candidates - 1
                if search.bounds[box] > cutoff:
                    continue
                search.bounds[box] = np.inf
                gap = exact_gap(boxes.corners, box, rows, row)
                if gap + boxes.size[box] <= limit:
                    cost = cost_of(choice, gap, boxes.size[box])
                    found = _insert_winner(search, found, wanted, box, cost, gap)
                    if found == wanted:
                        cutoff = search.cost[wanted - 1]
        level = cutoff
    return found


@kernel
def rank_rows(
    boxes: Boxes, choice: Choice, rows: Doubles, wanted: int
) -> tuple[Longs, Doubles, Doubles]:
    """Index, cost and gap of each row's winners, best first. There must be `wanted` boxes."""
    index = np.empty((len(rows), wanted), np.int64)
    cost, gap = np.empty((len(rows), wanted)), np.empty((len(rows), wanted))
    search = new_search(boxes, wanted)
    for row in range(len(rows)):
        if row % BLOCK == 0:
            scan(boxes, rows, row, search)
        find_winners(boxes, choice, rows, row, search, 2 * choice.extent + 1, wanted)
        for place in range(wanted):
            index[row, place] = search.index[place]
            cost[row, place], gap[row, place] = search.cost[place], search.gap[place]
    return index, cost, gap
