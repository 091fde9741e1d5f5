"""Nodes that send each row to the child of its winning box: prune-and-grow."""

import numpy as np

from artgrove.kernels.jit import inline, routine
from artgrove.trees.kernels.cuts import Bench
from artgrove.trees.kernels.layout import (
    BOX,
    BOXES,
    GIVEN,
    KIND,
    LEAF,
    MAX_BOXES,
    METRICS,
    NEXT,
    NO_CAP,
    ROUTER,
    TEST,
    Forest,
    Plan,
    Sample,
)
from artgrove.trees.kernels.networks import (
    Rivals,
    learn_row,
    weigh_features,
    winner,
)
from artgrove.trees.kernels.partition import START, STOP, Site, pick_rows, shuffle

_TUNED_ROWS, _CLASSIC_ROWS = 200, 65_536  # that a router learns from


@routine
def _prune(
    forest: Forest, node: int, sample: Sample, bench: Bench, count: int, plan: Plan, rivals: Rivals
) -> bool:
    """Train an ARTMAP and keep its most used boxes. False if it is better kept whole, as a leaf."""
    first, single = forest.used[BOXES], 0.0
    shuffle(bench.picked, 0, count, bench.chance)
    for place in range(count):
        single += sample.weights[bench.picked[place]] / count
        learn_row(
            forest,
            node,
            sample,
            np.int64(bench.picked[place]),
            NO_CAP,
            plan.classic,
            np.int64(MAX_BOXES),
            rivals,
        )
    trained, kept = forest.used[BOXES] - first, 0
    while kept < min(plan.candidates, trained):
        best = at = first + kept
        for box in range(at, first + trained):
            best = box if forest.mass[box] > forest.mass[best] else best
        if forest.mass[best] < 1.5 * single and (plan.classic or kept > 1):
            break
        forest.mass[at], forest.mass[best] = forest.mass[best], forest.mass[at]
        _swap(forest, at, best)
        kept += 1
    forest.used[BOXES] = first + kept
    return kept > 1 and (kept < trained or not plan.classic)


@inline
def _swap(forest: Forest, a: int, b: int) -> None:
    corners, boxes = forest.corners, forest.boxes
    for column in range(boxes.shape[1]):
        boxes[a, column], boxes[b, column] = boxes[b, column], boxes[a, column]
    for side in range(2):
        for at in range(corners.shape[2]):
            corners[a, side, at], corners[b, side, at] = corners[b, side, at], corners[a, side, at]


@routine
def _part(forest: Forest, node: int, sample: Sample, site: Site, classic: bool) -> int:
    """Group the rows by the last boxes in the pool, and drop those that win none.

    Returns the count of groups, and leaves where each ends in `spare[1]`.
    """
    start, stop = site.spans[node, START], site.spans[node, STOP]
    first, last = forest.nodes[node, BOX], forest.used[BOXES]
    for box in range(first, last):
        forest.boxes[box, NEXT] = box + 1 if box + 1 < last else -1
        forest.mass[box] = 0
    for place in range(start, stop):
        box = winner(forest, node, sample.rows, site.order[place], classic)[0]
        site.spare[0, place] = box - first
        forest.mass[box] += 1
    end = start
    for box in range(first, last):
        site.spare[1, box - first], end = end, end + int(forest.mass[box])
    for place in range(start, stop):
        group = site.spare[0, place]
        site.spare[2, site.spare[1, group]] = site.order[place]
        site.spare[1, group] += 1
    for place in range(start, stop):
        site.order[place] = site.spare[2, place]
    groups = 0
    for box in range(first, last):
        if forest.mass[box] > 0:
            site.spare[1, groups], forest.mass[first + groups] = (
                site.spare[1, box - first],
                forest.mass[box],
            )
            _swap(forest, first + groups, box)
            forest.boxes[first + groups, NEXT] = first + groups + 1
            groups += 1
    forest.boxes[first + groups - 1, NEXT] = -1
    forest.used[BOXES], forest.nodes[node, KIND] = first + groups, ROUTER
    return groups


@routine
def route_rows(
    forest: Forest,
    node: int,
    sample: Sample,
    site: Site,
    bench: Bench,
    plan: Plan,
    rivals: Rivals,
    room: bool,
) -> int:
    """Make the node a router and return its count of children, or leave it a leaf and return 0.

    With the splitter GIVEN, the caller has put the node's boxes, if any, last in the pool.
    """
    given = forest.nodes[node, BOX] >= 0
    boxes, metrics = forest.nodes[node, BOX] if given else forest.used[BOXES], forest.used[METRICS]
    ready = room and given
    if room and plan.splitter != GIVEN:
        start, stop = np.int64(site.spans[node, START]), np.int64(site.spans[node, STOP])
        wanted = _CLASSIC_ROWS if plan.classic else _TUNED_ROWS
        count = np.int64(bench.runs[pick_rows(sample, site.order, start, stop, wanted, bench)])
        weigh_features(
            forest, node, sample, bench.picked, count, bench.relevance, plan.classic, bench.sums
        )
        ready = _prune(forest, node, sample, bench, count, plan, rivals)
    groups = _part(forest, node, sample, site, plan.classic) if ready else 0
    if groups > 1:
        return groups
    forest.used[BOXES], forest.used[METRICS] = boxes, metrics
    forest.nodes[node, KIND], forest.nodes[node, TEST], forest.nodes[node, BOX] = LEAF, 0, -1
    return 0
