"""The network inside a node: a few boxes under the node's own feature weights.

Choice and match tracking are those of the flat network. With so few boxes there is no tile to
fill, so each box is measured directly.
"""

from typing import NamedTuple

import numpy as np

from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Floats, Ints, Shorts
from artgrove.kernels.boxes import Choice, cost_of
from artgrove.kernels.jit import inline, routine
from artgrove.kernels.learning import track_match
from artgrove.trees.kernels.layout import (
    BOX,
    BOXES,
    LABEL,
    LANES,
    LEVEL,
    MAX_BOXES,
    METRIC_SUM,
    METRICS,
    NEXT,
    SIZE,
    TEST,
    UNIT,
    Forest,
    Sample,
    claim,
)

SIZE_COST = 0.3  # of a box's size against a row's gap, in choice by difference
_WEBER_ALPHA = 1e-4  # as a share of the extent


class Rivals(NamedTuple):
    """Scratch space for the boxes of one node."""

    box: Ints
    cost: Doubles
    grown: Doubles


def new_rivals() -> Rivals:
    return Rivals(np.empty(MAX_BOXES, np.int32), np.empty(MAX_BOXES), np.empty(MAX_BOXES))


@inline
def choice_at(forest: Forest, node: int, classic: bool) -> Choice:
    extent = float(forest.nodes[node, LEVEL])
    return Choice(classic, _WEBER_ALPHA * extent if classic else SIZE_COST, extent)


@inline
def gap_to(forest: Forest, box: int, metric: int, rows: Shorts, row: int) -> int:
    width = forest.metrics.shape[1]
    sums = simd.splat(0, np.int32, 8)
    for at in range(0, width, LANES):
        value = simd.load(rows, row * rows.shape[1] + at, LANES)
        low = simd.load(forest.corners, 2 * box * width + at, LANES)
        high = simd.load(forest.corners, (2 * box + 1) * width + at, LANES)
        apart = simd.subtract(simd.maximum(low, value), simd.minimum(high, value))
        weights = simd.load(forest.metrics, metric * width + at, LANES)
        sums = simd.add(sums, simd.multiply_pairs(apart, weights))
    return simd.total(sums)


@inline
def size_of(forest: Forest, box: int, metric: int) -> int:
    width = forest.metrics.shape[1]
    sums = simd.splat(0, np.int32, 8)
    for at in range(0, width, LANES):
        low = simd.load(forest.corners, 2 * box * width + at, LANES)
        high = simd.load(forest.corners, (2 * box + 1) * width + at, LANES)
        weights = simd.load(forest.metrics, metric * width + at, LANES)
        sums = simd.add(sums, simd.multiply_pairs(simd.subtract(high, low), weights))
    return simd.total(sums)


@inline
def cover(forest: Forest, box: int, rows: Shorts, row: int, fresh: bool) -> None:
    """Grow a box to hold a row, or, if it is fresh, to hold nothing else."""
    width = forest.metrics.shape[1]
    for at in range(2 * box * width, (2 * box + 1) * width, LANES):
        value = simd.load(rows, row * rows.shape[1] + at - 2 * box * width, LANES)
        low = value if fresh else simd.load(forest.corners, at, LANES)
        high = value if fresh else simd.load(forest.corners, at + width, LANES)
        simd.store(forest.corners, at, simd.minimum(low, value))
        simd.store(forest.corners, at + width, simd.maximum(high, value))


@inline
def commit(forest: Forest, box: int, sample: Sample, row: int) -> None:
    cover(forest, box, sample.rows, row, True)
    forest.boxes[box, LABEL], forest.boxes[box, SIZE] = sample.labels[row], 0
    forest.mass[box] = sample.weights[row]


@inline
def winner(forest: Forest, node: int, rows: Shorts, row: int, classic: bool) -> tuple[int, int]:
    """The box that a row chooses at a node, and its place in the node's list."""
    choice, metric = choice_at(forest, node, classic), forest.nodes[node, TEST]
    box, place = np.int64(forest.nodes[node, BOX]), 0
    best, best_place, lowest = box, 0, np.inf
    while box >= 0:
        cost = cost_of(choice, gap_to(forest, box, metric, rows, row), forest.boxes[box, SIZE])
        if cost < lowest:
            best, best_place, lowest = box, place, cost
        box, place = np.int64(forest.boxes[box, NEXT]), place + 1
    return best, best_place


@routine
def learn_row(
    forest: Forest,
    node: int,
    sample: Sample,
    row: int,
    cap: float,
    classic: bool,
    most: int,
    rivals: Rivals,
) -> int:
    """One ARTMAP step. Returns the node's count of boxes, or −1 if it would pass `most`."""
    choice, metric = choice_at(forest, node, classic), forest.nodes[node, TEST]
    label, limit = sample.labels[row], cap * choice.extent
    box, count, hopeful = forest.nodes[node, BOX], 0, False
    while box >= 0:
        rivals.box[count] = box
        if forest.boxes[box, LABEL] == label:
            gap, size = gap_to(forest, box, metric, sample.rows, row), forest.boxes[box, SIZE]
            rivals.cost[count], rivals.grown[count] = cost_of(choice, gap, size), gap + size
            hopeful |= gap + size <= limit
        box, count = forest.boxes[box, NEXT], count + 1
    # Boxes of other labels matter only if one of the row's own could take it.
    for place in range(count if hopeful else 0):
        box = rivals.box[place]
        if forest.boxes[box, LABEL] != label:
            gap, size = gap_to(forest, box, metric, sample.rows, row), forest.boxes[box, SIZE]
            rivals.cost[place], rivals.grown[place] = cost_of(choice, gap, size), gap + size
    while hopeful:
        best, lowest = -1, np.inf
        for place in range(count):
            if rivals.cost[place] < lowest and rivals.grown[place] <= limit:
                best, lowest = place, rivals.cost[place]
        if best < 0:
            break
        box = rivals.box[best]
        if forest.boxes[box, LABEL] == label:
            cover(forest, box, sample.rows, row, False)
            forest.boxes[box, SIZE] = rivals.grown[best]
            forest.mass[box] += sample.weights[row]
            return count
        # MT+ would give each repeat of a row a box of its own, behind an identical point box.
        limit = track_match(choice, rivals.grown[best], not classic or rivals.grown[best] == 0)
        rivals.cost[best] = np.inf
    if count >= min(most, MAX_BOXES):
        return -1
    box = claim(forest, BOXES, 1)
    commit(forest, box, sample, row)
    forest.boxes[box, NEXT] = -1
    if count:
        forest.boxes[rivals.box[count - 1], NEXT] = box
    else:
        forest.nodes[node, BOX] = box
    return count + 1


@routine
def weigh_features(
    forest: Forest,
    node: int,
    sample: Sample,
    picked: Ints,
    count: int,
    relevance: Floats,
    classic: bool,
    sums: Floats,
) -> None:
    """Give a node its own metric from the first `count` picked rows, which are grouped by label.

    A feature counts for how much of its variance lies between the labels, and for less if it is
    widely spread. A classic network only rescales each feature to its range at the node.
    """
    width = forest.metrics.shape[1]
    for at in range(0, width, 8):
        zero = simd.splat(0, np.float32, 8)
        origin = simd.convert(
            simd.load(sample.rows, picked[0] * sample.rows.shape[1] + at, 8), np.float32
        )
        total = squares = between = in_label = low = high = zero
        run = 0
        for place in range(count):
            steps = simd.load(sample.rows, picked[place] * sample.rows.shape[1] + at, 8)
            value = simd.subtract(simd.convert(steps, np.float32), origin)
            in_label, squares = (
                simd.add(in_label, value),
                simd.add(squares, simd.multiply(value, value)),
            )
            low, high, run = simd.minimum(low, value), simd.maximum(high, value), run + 1
            if (
                place + 1 == count
                or sample.labels[picked[place + 1]] != sample.labels[picked[place]]
            ):
                mean = simd.multiply(in_label, simd.splat(1 / run, np.float32, 8))
                between = simd.add(between, simd.multiply(in_label, mean))
                total, in_label, run = simd.add(total, in_label), zero, 0
        centre = simd.multiply(total, simd.multiply(total, simd.splat(1 / count, np.float32, 8)))
        simd.store(sums, at, simd.maximum(simd.subtract(squares, centre), zero))
        simd.store(sums, width + at, simd.maximum(simd.subtract(between, centre), zero))
        simd.store(sums, 2 * width + at, simd.subtract(high, low))
    small, slack, per_row = (
        np.float32(0.05),
        np.float32(1e-3 * UNIT**2),
        np.float32(1 / count / UNIT**2),
    )
    for feature in range(width):
        spread, span = sums[0, feature], sums[2, feature]
        span = span if classic and span > 0 else np.float32(UNIT)
        sums[1, feature] /= spread + slack
        telling = np.sqrt(sums[1, feature]) + small
        tuned = telling * np.sqrt(relevance[feature] / (np.sqrt(spread * per_row) + small))
        sums[0, feature], sums[2, feature] = relevance[feature] / span if classic else tuned, span
    whole = 1e-30
    for feature in range(width):
        whole += sums[0, feature]
    metric, extent, scale = claim(forest, METRICS, 1), 1, np.float32(METRIC_SUM / whole)
    for feature in range(width):
        weight = min(int(np.ceil(sums[0, feature] * scale)), 32767)
        forest.metrics[metric, feature] = weight
        extent += weight * int(sums[2, feature])
    forest.nodes[node, TEST], forest.nodes[node, LEVEL] = metric, extent
