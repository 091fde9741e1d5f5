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
from artgrove.trees.kernels import layout
from artgrove.trees.kernels.layout import LANES, MAX_BOXES, TreeArrays, claim
from artgrove.trees.settings import Sample


class Candidates(NamedTuple):
    """Scratch space for the boxes of one node."""

    box: Ints
    cost: Doubles
    grown: Doubles


def new_candidates() -> Candidates:
    return Candidates(np.empty(MAX_BOXES, np.int32), np.empty(MAX_BOXES), np.empty(MAX_BOXES))


@inline
def choice_at(trees: TreeArrays, node: int) -> Choice:
    extent = float(trees.nodes[node, layout.LEVEL])
    return Choice(trees.classic, trees.alpha * extent if trees.classic else trees.alpha, extent)


@inline
def gap_to(trees: TreeArrays, box: int, metric: int, rows: Shorts, row: int) -> int:
    width, shared = trees.metrics.shape[1], trees.corners.shape[1] == 1
    first = trees.boxes[np.uint64(box), layout.LOW] if shared else 2 * box
    second = trees.boxes[np.uint64(box), layout.HIGH] if shared else 2 * box + 1
    sums = simd.splat(0, np.int32, 8)
    for at in range(0, width, LANES):
        value = simd.load(rows, row * rows.shape[1] + at, LANES)
        low = simd.load(trees.corners, first * width + at, LANES)
        high = simd.load(trees.corners, second * width + at, LANES)
        apart = simd.subtract(simd.maximum(low, value), simd.minimum(high, value))
        weights = simd.load(trees.metrics, metric * width + at, LANES)
        sums = simd.add(sums, simd.multiply_pairs(apart, weights))
    return simd.total(sums)


@inline
def size_of(trees: TreeArrays, box: int, metric: int) -> int:
    width = trees.metrics.shape[1]
    sums = simd.splat(0, np.int32, 8)
    for at in range(0, width, LANES):
        low = simd.load(trees.corners, 2 * box * width + at, LANES)
        high = simd.load(trees.corners, (2 * box + 1) * width + at, LANES)
        weights = simd.load(trees.metrics, metric * width + at, LANES)
        sums = simd.add(sums, simd.multiply_pairs(simd.subtract(high, low), weights))
    return simd.total(sums)


@inline
def cover(trees: TreeArrays, box: int, rows: Shorts, row: int, fresh: bool) -> None:
    """Grow a box to hold a row, or, if it is fresh, to hold nothing else."""
    width = trees.metrics.shape[1]
    for at in range(2 * box * width, (2 * box + 1) * width, LANES):
        value = simd.load(rows, row * rows.shape[1] + at - 2 * box * width, LANES)
        low = value if fresh else simd.load(trees.corners, at, LANES)
        high = value if fresh else simd.load(trees.corners, at + width, LANES)
        simd.store(trees.corners, at, simd.minimum(low, value))
        simd.store(trees.corners, at + width, simd.maximum(high, value))


@inline
def commit(trees: TreeArrays, box: int, sample: Sample, row: int) -> None:
    cover(trees, box, sample.rows, row, True)
    trees.boxes[box, layout.LABEL], trees.boxes[box, layout.SIZE] = sample.labels[row], 0
    trees.mass[box] = sample.weights[row]


@inline
def winner(trees: TreeArrays, node: int, rows: Shorts, row: int) -> tuple[int, int]:
    """The box that a row chooses at a node, and its place in the node's list."""
    choice, metric = choice_at(trees, node), trees.nodes[node, layout.TEST]
    box, place = np.int64(trees.nodes[node, layout.BOX]), 0
    best, best_place, lowest = box, 0, np.inf
    while box >= 0:
        cost = cost_of(choice, gap_to(trees, box, metric, rows, row), trees.boxes[box, layout.SIZE])
        if cost < lowest:
            best, best_place, lowest = box, place, cost
        box, place = np.int64(trees.boxes[box, layout.NEXT]), place + 1
    return best, best_place


@routine
def learn_row(
    trees: TreeArrays,
    node: int,
    sample: Sample,
    row: int,
    cap: float,
    most: int,
    candidates: Candidates,
) -> int:
    """One ARTMAP step. Returns the node's count of boxes, or −1 if it would pass `most`."""
    choice, metric = choice_at(trees, node), trees.nodes[node, layout.TEST]
    label, limit = sample.labels[row], cap * choice.extent
    box, count, matched = trees.nodes[node, layout.BOX], 0, False
    while box >= 0:
        candidates.box[count] = box
        if trees.boxes[box, layout.LABEL] == label:
            gap, size = gap_to(trees, box, metric, sample.rows, row), trees.boxes[box, layout.SIZE]
            candidates.cost[count], candidates.grown[count] = cost_of(choice, gap, size), gap + size
            matched |= gap + size <= limit
        box, count = trees.boxes[box, layout.NEXT], count + 1
    # Boxes of other labels matter only if one of the row's own could take it.
    for place in range(count if matched else 0):
        box = candidates.box[place]
        if trees.boxes[box, layout.LABEL] != label:
            gap, size = gap_to(trees, box, metric, sample.rows, row), trees.boxes[box, layout.SIZE]
            candidates.cost[place], candidates.grown[place] = cost_of(choice, gap, size), gap + size
    while matched:
        best, lowest = -1, np.inf
        for place in range(count):
            if candidates.cost[place] < lowest and candidates.grown[place] <= limit:
                best, lowest = place, candidates.cost[place]
        if best < 0:
            break
        box = candidates.box[best]
        if trees.boxes[box, layout.LABEL] == label:
            cover(trees, box, sample.rows, row, False)
            trees.boxes[box, layout.SIZE] = candidates.grown[best]
            trees.mass[box] += sample.weights[row]
            return count
        # MT+ would give each repeat of a row a box of its own, behind an identical point box.
        grown = candidates.grown[best]
        limit = track_match(choice, grown, not trees.classic or grown == 0)
        candidates.cost[best] = np.inf
    if count >= min(most, MAX_BOXES):
        return -1
    box = claim(trees, layout.BOXES, 1)
    commit(trees, box, sample, row)
    trees.boxes[box, layout.NEXT] = -1
    if count:
        trees.boxes[candidates.box[count - 1], layout.NEXT] = box
    else:
        trees.nodes[node, layout.BOX] = box
    return count + 1


@routine
def weigh_features(
    trees: TreeArrays, node: int, sample: Sample, picked: Ints, relevance: Floats, sums: Floats
) -> None:
    """Give a node its own metric from the picked rows, which are grouped by label.

    A feature counts for how much of its variance lies between the labels, and for less if it is
    widely spread. A classic network only rescales each feature to its range at the node.
    """
    width, count, zero = trees.metrics.shape[1], len(picked), simd.splat(0, np.float32, 8)
    rows, labels = sample.rows, sample.labels
    for at in range(0, width, 8):
        origin = simd.convert(simd.load(rows, picked[0] * rows.shape[1] + at, 8), np.float32)
        total = squares = between = in_label = low = high = zero
        run = 0
        for place in range(count):
            steps = simd.load(rows, picked[place] * rows.shape[1] + at, 8)
            value = simd.subtract(simd.convert(steps, np.float32), origin)
            in_label = simd.add(in_label, value)
            squares = simd.add(squares, simd.multiply(value, value))
            low, high, run = simd.minimum(low, value), simd.maximum(high, value), run + 1
            if place + 1 == count or labels[picked[place + 1]] != labels[picked[place]]:
                mean = simd.multiply(in_label, simd.splat(1 / run, np.float32, 8))
                between = simd.add(between, simd.multiply(in_label, mean))
                total, in_label, run = simd.add(total, in_label), zero, 0
        centre = simd.multiply(total, simd.multiply(total, simd.splat(1 / count, np.float32, 8)))
        simd.store(sums, at, simd.maximum(simd.subtract(squares, centre), zero))
        simd.store(sums, width + at, simd.maximum(simd.subtract(between, centre), zero))
        simd.store(sums, 2 * width + at, simd.subtract(high, low))
    small, slack = np.float32(0.05), np.float32(1e-3 * layout.UNIT**2)
    per_row = np.float32(1 / count / layout.UNIT**2)
    for feature in range(width):
        spread, span = sums[0, feature], sums[2, feature]
        span = span if trees.classic and span > 0 else np.float32(layout.UNIT)
        sums[1, feature] /= spread + slack
        separation = np.sqrt(sums[1, feature]) + small
        tuned = separation * np.sqrt(relevance[feature] / (np.sqrt(spread * per_row) + small))
        sums[0, feature] = relevance[feature] / span if trees.classic else tuned
        sums[2, feature] = span
    whole = 1e-30
    for feature in range(width):
        whole += sums[0, feature]
    metric, extent = claim(trees, layout.METRICS, 1), 1
    scale = np.float32(layout.METRIC_SUM / whole)
    for feature in range(width):
        weight = min(int(np.ceil(sums[0, feature] * scale)), 32767)
        trees.metrics[metric, feature] = weight
        extent += weight * int(sums[2, feature])
    trees.nodes[node, layout.TEST], trees.nodes[node, layout.LEVEL] = metric, extent
