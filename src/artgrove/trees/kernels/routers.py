"""Nodes that send each row to the child of its winning box, in both of the paper's strategies."""

import numpy as np

from artgrove.kernels.arrays import Floats, Ints, Longs
from artgrove.kernels.jit import inline, kernel, routine
from artgrove.trees.kernels import layout, networks
from artgrove.trees.kernels.cuts import Scratch
from artgrove.trees.kernels.layout import TreeArrays, claim
from artgrove.trees.kernels.networks import Candidates
from artgrove.trees.kernels.partition import START, STOP, Partition, pick_rows, shuffle
from artgrove.trees.settings import GIVEN, NO_CAP, Sample, TreeSettings

_TUNED_ROWS, _CLASSIC_ROWS = 200, 65_536  # that a router learns from


@routine
def _prune(
    trees: TreeArrays,
    node: int,
    sample: Sample,
    scratch: Scratch,
    count: int,
    settings: TreeSettings,
    candidates: Candidates,
) -> bool:
    """Train an ARTMAP and keep its most used boxes. False if it is better kept whole, as a leaf."""
    first, single = trees.used[layout.BOXES], 0.0
    shuffle(scratch.picked, 0, count, scratch.random)
    for place in range(count):
        single += sample.weights[scratch.picked[place]] / count
        row = np.int64(scratch.picked[place])
        networks.learn_row(trees, node, sample, row, NO_CAP, np.int64(layout.MAX_BOXES), candidates)
    trained, kept = trees.used[layout.BOXES] - first, 0
    while kept < min(settings.n_candidates, trained):
        best = at = first + kept
        for box in range(at, first + trained):
            best = box if trees.mass[box] > trees.mass[best] else best
        if trees.mass[best] < 1.5 * single and (trees.classic or kept > 1):
            break
        trees.mass[at], trees.mass[best] = trees.mass[best], trees.mass[at]
        _swap(trees, at, best)
        kept += 1
    trees.used[layout.BOXES] = first + kept
    return kept > 1 and (kept < trained or not trees.classic)


@inline
def _swap(trees: TreeArrays, a: int, b: int) -> None:
    corners, boxes = trees.corners, trees.boxes
    for column in range(boxes.shape[1]):
        boxes[a, column], boxes[b, column] = boxes[b, column], boxes[a, column]
    for side in range(2):
        for at in range(corners.shape[2]):
            corners[a, side, at], corners[b, side, at] = corners[b, side, at], corners[a, side, at]


@routine
def _partition_by_box(trees: TreeArrays, node: int, sample: Sample, part: Partition) -> int:
    """Group the rows by the last boxes of all, and drop those that win none.

    Returns the count of groups, and leaves where each ends in `spare[1]`.
    """
    start, stop = part.spans[node, START], part.spans[node, STOP]
    first, last = trees.nodes[node, layout.BOX], trees.used[layout.BOXES]
    for box in range(first, last):
        trees.boxes[box, layout.NEXT] = box + 1 if box + 1 < last else -1
        trees.mass[box] = 0
    for place in range(start, stop):
        box = networks.winner(trees, node, sample.rows, part.order[place])[0]
        part.spare[0, place] = box - first
        trees.mass[box] += 1
    end = start
    for box in range(first, last):
        part.spare[1, box - first], end = end, end + int(trees.mass[box])
    for place in range(start, stop):
        group = part.spare[0, place]
        part.spare[2, part.spare[1, group]] = part.order[place]
        part.spare[1, group] += 1
    for place in range(start, stop):
        part.order[place] = part.spare[2, place]
    groups = 0
    for box in range(first, last):
        if trees.mass[box] > 0:
            part.spare[1, groups] = part.spare[1, box - first]
            trees.mass[first + groups] = trees.mass[box]
            _swap(trees, first + groups, box)
            trees.boxes[first + groups, layout.NEXT] = first + groups + 1
            groups += 1
    trees.boxes[first + groups - 1, layout.NEXT] = -1
    trees.used[layout.BOXES], trees.nodes[node, layout.KIND] = first + groups, layout.ROUTER
    return groups


@routine
def route_rows(
    trees: TreeArrays,
    node: int,
    sample: Sample,
    part: Partition,
    scratch: Scratch,
    settings: TreeSettings,
    candidates: Candidates,
    room: bool,
) -> int:
    """Make the node a router and return its count of children, or leave it a leaf and return 0.

    With the splitter GIVEN, the caller has put the node's boxes, if any, last of all.
    """
    given = trees.nodes[node, layout.BOX] >= 0
    boxes = trees.nodes[node, layout.BOX] if given else trees.used[layout.BOXES]
    metrics = trees.used[layout.METRICS]
    ready = room and given
    if room and settings.splitter != GIVEN:
        start, stop = np.int64(part.spans[node, START]), np.int64(part.spans[node, STOP])
        wanted = _CLASSIC_ROWS if trees.classic else _TUNED_ROWS
        count = np.int64(scratch.runs[pick_rows(sample, part.order, start, stop, wanted, scratch)])
        networks.weigh_features(
            trees, node, sample, scratch.picked[:count], scratch.relevance, scratch.sums
        )
        ready = _prune(trees, node, sample, scratch, count, settings, candidates)
    groups = _partition_by_box(trees, node, sample, part) if ready else 0
    if groups > 1:
        return groups
    trees.used[layout.BOXES], trees.used[layout.METRICS] = boxes, metrics
    trees.nodes[node, layout.KIND] = layout.LEAF
    trees.nodes[node, layout.TEST], trees.nodes[node, layout.BOX] = 0, -1
    return 0


@kernel
def weigh_node(
    trees: TreeArrays, node: int, sample: Sample, picked: Ints, relevance: Floats, sums: Floats
) -> None:
    networks.weigh_features(trees, node, sample, picked, relevance, sums)


@kernel
def cluster_node(
    trees: TreeArrays,
    node: int,
    unlabelled: Sample,
    picked: Ints,
    vigilance: float,
    most: int,
    candidates: Candidates,
) -> Longs:
    """Fuzzy ART at a node, for tune-and-descend. Gives each picked row's winner.

    It replaces the node's boxes, which are the last of all. Vigilance is relative to the box
    around all the picked rows.
    """
    if trees.nodes[node, layout.BOX] >= 0:
        trees.used[layout.BOXES], trees.nodes[node, layout.BOX] = trees.nodes[node, layout.BOX], -1
    whole = claim(trees, layout.BOXES, 1)
    for place in range(len(picked)):
        networks.cover(trees, whole, unlabelled.rows, picked[place], place == 0)
    trees.used[layout.BOXES] = whole
    size = networks.size_of(trees, whole, trees.nodes[node, layout.TEST])
    cap = (1 - vigilance) * size / trees.nodes[node, layout.LEVEL]
    for row in picked:
        networks.learn_row(trees, node, unlabelled, np.int64(row), cap, most, candidates)
    winners = np.empty(len(picked), np.int64)
    for place in range(len(picked)):
        winners[place] = networks.winner(trees, node, unlabelled.rows, picked[place])[1]
    return winners
