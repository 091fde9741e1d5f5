"""Give every leaf of a new tree its network."""

import numpy as np

from artgrove.kernels.arrays import Ints
from artgrove.kernels.jit import inline, kernel
from artgrove.trees.kernels import layout
from artgrove.trees.kernels.cuts import Scratch
from artgrove.trees.kernels.layout import TreeArrays, bytes_used, claim
from artgrove.trees.kernels.networks import (
    Candidates,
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
    Partition,
    add_importance,
    impurity,
    pick_rows,
    shuffle,
)
from artgrove.trees.settings import Sample, TreeSettings

_WEIGHED_ROWS = 8  # a leaf with fewer rows uses the weights of the whole table


@kernel
def fill_leaves(
    trees: TreeArrays,
    sample: Sample,
    part: Partition,
    scratch: Scratch,
    candidates: Candidates,
    settings: TreeSettings,
    budget: int,
    first: int,
    stop: int,
) -> None:
    """Train the leaves from `first` to `stop`, sharing out the bytes that are left."""
    item_bytes, waiting = trees.item_bytes, 0
    for node in range(first, trees.used[layout.NODES]):
        if trees.nodes[node, layout.KIND] == layout.LEAF and part.spans[node, STATUS] != PURE:
            waiting += trees.nodes[node, layout.SEEN]
    for node in range(first, min(stop, trees.used[layout.NODES])):
        if trees.nodes[node, layout.KIND] != layout.LEAF:
            continue
        start, end = np.int64(part.spans[node, START]), np.int64(part.spans[node, STOP])
        trees.nodes[node, layout.LEVEL] = layout.METRIC_SUM * layout.UNIT
        part.leaves[0] -= 1
        if part.spans[node, STATUS] == PURE:
            _enclose(trees, node, sample, part.order, start, end)
            continue
        if end - start >= _WEIGHED_ROWS or trees.classic:
            wanted = np.int64(end - start if trees.classic else 4 * CUT_ROWS)
            labels = pick_rows(sample, part.order, start, end, wanted, scratch)
            picked = scratch.picked[: scratch.runs[labels]]
            weigh_features(trees, node, sample, picked, scratch.relevance, scratch.sums)
            add_importance(scratch, impurity(trees, node))
        free = (
            budget
            - bytes_used(trees)
            - part.leaves[0] * (item_bytes[layout.BOXES] + item_bytes[layout.METRICS])
        )
        most = 1 + max(free, 0) // item_bytes[layout.BOXES] * (end - start) // waiting
        waiting -= end - start
        shuffle(part.order, start, end, scratch.random)
        for place in range(start, end):
            row = np.int64(part.order[place])
            learn_row(trees, node, sample, row, settings.cap, most, candidates)


@inline
def _enclose(
    trees: TreeArrays, node: int, sample: Sample, order: Ints, start: int, stop: int
) -> None:
    """One box around all of a leaf's rows, with its commonest label."""
    box = trees.nodes[node, layout.BOX] = claim(trees, layout.BOXES, 1)
    commit(trees, box, sample, order[start])
    for place in range(start + 1, stop):
        cover(trees, box, sample.rows, order[place], False)
    trees.boxes[box, layout.NEXT], trees.boxes[box, layout.SIZE] = -1, size_of(trees, box, 0)
    trees.mass[box] = 0
    for slot in range(trees.tallies.shape[1]):
        if trees.tallies[node, slot] > trees.mass[box]:
            trees.boxes[box, layout.LABEL] = trees.tally_labels[node, slot]
            trees.mass[box] = trees.tallies[node, slot]
