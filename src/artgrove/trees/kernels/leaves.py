"""Give every leaf of a new hierarchy its network."""

import numpy as np

from artgrove.kernels.arrays import Ints
from artgrove.kernels.jit import inline, kernel
from artgrove.trees.kernels.cuts import Bench
from artgrove.trees.kernels.layout import (
    BOX,
    BOXES,
    KIND,
    LABEL,
    LEAF,
    LEVEL,
    METRIC_SUM,
    METRICS,
    NEXT,
    NODES,
    SEEN,
    SIZE,
    UNIT,
    Forest,
    Plan,
    Sample,
    bytes_used,
    claim,
)
from artgrove.trees.kernels.networks import (
    Rivals,
    commit,
    cover,
    learn_row,
    size_of,
    weigh_features,
)
from artgrove.trees.kernels.partition import (
    CUT_ROWS,
    PURE,
    START,
    STATUS,
    STOP,
    Site,
    credit,
    impurity,
    pick_rows,
    shuffle,
)

_WEIGHED_ROWS = 8  # a leaf with fewer rows uses the weights of the whole table


@kernel
def fill_leaves(
    forest: Forest,
    sample: Sample,
    site: Site,
    bench: Bench,
    rivals: Rivals,
    plan: Plan,
    budget: int,
    first: int,
    stop: int,
) -> None:
    """Train the leaves from `first` to `stop`, sharing out the bytes that are left."""
    costs, waiting = forest.costs, 0
    for node in range(first, forest.used[NODES]):
        if forest.nodes[node, KIND] == LEAF and site.spans[node, STATUS] != PURE:
            waiting += forest.nodes[node, SEEN]
    for node in range(first, min(stop, forest.used[NODES])):
        if forest.nodes[node, KIND] != LEAF:
            continue
        start, end = np.int64(site.spans[node, START]), np.int64(site.spans[node, STOP])
        forest.nodes[node, LEVEL] = METRIC_SUM * UNIT
        site.leaves[0] -= 1
        if site.spans[node, STATUS] == PURE:
            _enclose(forest, node, sample, site.order, start, end)
            continue
        if end - start >= _WEIGHED_ROWS or plan.classic:
            labels = pick_rows(
                sample,
                site.order,
                start,
                end,
                np.int64(end - start if plan.classic else 4 * CUT_ROWS),
                bench,
            )
            count = np.int64(bench.runs[labels])
            weigh_features(
                forest, node, sample, bench.picked, count, bench.relevance, plan.classic, bench.sums
            )
            credit(bench, impurity(forest, node))
        free = budget - bytes_used(forest) - site.leaves[0] * (costs[BOXES] + costs[METRICS])
        most = 1 + max(free, 0) // costs[BOXES] * (end - start) // waiting
        waiting -= end - start
        shuffle(site.order, start, end, bench.chance)
        for place in range(start, end):
            learn_row(
                forest,
                node,
                sample,
                np.int64(site.order[place]),
                plan.cap,
                plan.classic,
                most,
                rivals,
            )


@inline
def _enclose(forest: Forest, node: int, sample: Sample, order: Ints, start: int, stop: int) -> None:
    """One box around all of a leaf's rows, with its commonest label."""
    box = forest.nodes[node, BOX] = claim(forest, BOXES, 1)
    commit(forest, box, sample, order[start])
    for place in range(start + 1, stop):
        cover(forest, box, sample.rows, order[place], False)
    forest.boxes[box, NEXT], forest.boxes[box, SIZE] = -1, size_of(forest, box, 0)
    forest.mass[box] = 0
    for slot in range(forest.tallies.shape[1]):
        if forest.tallies[node, slot] > forest.mass[box]:
            forest.boxes[box, LABEL] = forest.tally_labels[node, slot]
            forest.mass[box] = forest.tallies[node, slot]
