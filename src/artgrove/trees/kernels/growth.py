"""Grow a new tree: split its nodes, the largest first, and give every leaf its network."""

import numpy as np

from artgrove.kernels.arrays import Ints
from artgrove.kernels.jit import inline, plain_kernel
from artgrove.trees.kernels import layout, networks
from artgrove.trees.kernels.cuts import Scratch, choose_cut
from artgrove.trees.kernels.layout import TreeArrays, bytes_used, claim, project
from artgrove.trees.kernels.networks import Candidates
from artgrove.trees.kernels.partition import (
    CUT_ROWS,
    DEPTH,
    MIXED,
    OPEN,
    PURE,
    START,
    STATUS,
    STOP,
    Partition,
    add_importance,
    impurity,
    open_node,
    pick_rows,
    shuffle,
)
from artgrove.trees.kernels.routers import route_rows
from artgrove.trees.settings import Sample, TreeSettings

_WEIGHED_ROWS = 8  # a leaf with fewer rows uses the weights of the whole table


@inline
def _partition_by_cut(trees: TreeArrays, node: int, sample: Sample, part: Partition) -> int:
    """Move the rows that go left to the front, keeping their order. Returns where they end."""
    test, level, rows = trees.nodes[node, layout.TEST], trees.nodes[node, layout.LEVEL], sample.rows
    start, stop = np.int64(part.spans[node, START]), np.int64(part.spans[node, STOP])
    order, spare, sides = part.order.flat, part.spare.flat, 2 * part.spare.shape[1]
    # Testing apart from moving lets the loads of many rows overlap.
    if trees.nodes[node, layout.KIND] == layout.CUT:
        for place in range(start, stop):
            spare[sides + place] = rows.flat[order[place] * rows.shape[1] + test] <= level
    else:
        for place in range(start, stop):
            spare[sides + place] = project(trees.terms, test, rows, order[place]) <= level
    left, right = start, 0
    for place in range(start, stop):
        row, goes_left = order[place], spare[sides + place]
        order[left] = spare[right] = row
        left, right = left + goes_left, right + 1 - goes_left
    for place in range(right):
        order[left + place] = spare[place]
    part.spare[1, 0], part.spare[1, 1] = left, part.spans[node, STOP]
    return 2


@inline
def _open_children(
    trees: TreeArrays,
    node: int,
    sample: Sample,
    part: Partition,
    settings: TreeSettings,
    groups: int,
) -> None:
    child = trees.nodes[node, layout.CHILD] = claim(trees, layout.NODES, groups)
    start, depth = np.int64(part.spans[node, START]), part.spans[node, DEPTH] + 1
    part.leaves[0] += groups - 1
    for group in range(groups):
        end = np.int64(part.spare[1, group])
        open_node(trees, child + group, sample, part, settings, start, end, depth)
        start = end


@plain_kernel
def split_nodes(
    trees: TreeArrays,
    sample: Sample,
    part: Partition,
    scratch: Scratch,
    candidates: Candidates | None,
    settings: TreeSettings,
    budget: int,
    first: int,
    stop: int,
) -> None:
    """Split the open nodes from `first` to `stop`, new ones too, within a budget of bytes.

    `candidates` is None for a tree of cuts, which then never waits for the routers to compile.
    """
    item_bytes, least, zero = trees.item_bytes, len(part.order), np.int64(0)
    if trees.used[layout.NODES] == 0:
        root = claim(trees, layout.NODES, 1)
        open_node(trees, root, sample, part, settings, zero, least, zero + 1)
    reserve = 2 * item_bytes[layout.BOXES] + item_bytes[layout.METRICS]  # for each leaf
    widest = 2 if candidates is None else settings.n_candidates
    child = item_bytes[layout.NODES] + item_bytes[layout.BOXES] + reserve
    margin = widest * child + item_bytes[layout.METRICS] + item_bytes[layout.OBLIQUES]
    while least > 0:
        least //= 2
        node = first - 1
        while node + 1 < min(stop, trees.used[layout.NODES]):
            node += 1
            start, end = np.int64(part.spans[node, START]), np.int64(part.spans[node, STOP])
            if part.spans[node, STATUS] != OPEN or end - start <= least:
                continue
            part.spans[node, STATUS] = MIXED
            room = bytes_used(trees) + part.leaves[0] * reserve + margin <= budget
            groups = 0
            if candidates is not None:
                groups = route_rows(trees, node, sample, part, scratch, settings, candidates, room)
            elif room:
                labels = pick_rows(sample, part.order, start, end, zero + CUT_ROWS, scratch)
                if choose_cut(trees, node, sample, scratch, labels, settings):
                    groups = _partition_by_cut(trees, node, sample, part)
            if groups:
                _open_children(trees, node, sample, part, settings, groups)
            if candidates is not None and groups:
                gain = impurity(trees, node)
                for group in range(groups):
                    gain -= impurity(trees, trees.nodes[node, layout.CHILD] + group)
                add_importance(scratch, gain)


@plain_kernel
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
            waiting += part.spans[node, STOP] - part.spans[node, START]
    for node in range(first, min(stop, trees.used[layout.NODES])):
        if trees.nodes[node, layout.KIND] != layout.LEAF:
            continue
        start, end = np.int64(part.spans[node, START]), np.int64(part.spans[node, STOP])
        weighed = trees.nodes[node, layout.TEST] > 0  # by the caller
        if not weighed:
            trees.nodes[node, layout.LEVEL] = layout.METRIC_SUM * layout.UNIT
        part.leaves[0] -= 1
        if part.spans[node, STATUS] == PURE:
            _enclose(trees, node, sample, part.order, start, end)
            continue
        if not weighed and (end - start >= _WEIGHED_ROWS or trees.classic):
            wanted = np.int64(end - start if trees.classic else 4 * CUT_ROWS)
            labels = pick_rows(sample, part.order, start, end, wanted, scratch)
            picked = scratch.picked[: scratch.runs[labels]]
            networks.weigh_features(trees, node, sample, picked, scratch.relevance, scratch.sums)
            add_importance(scratch, impurity(trees, node))
        reserve = part.leaves[0] * (item_bytes[layout.BOXES] + item_bytes[layout.METRICS])
        free = budget - bytes_used(trees) - reserve
        most = 1 + max(free, 0) // item_bytes[layout.BOXES] * (end - start) // waiting
        waiting -= end - start
        shuffle(part.order, start, end, scratch.random)
        for place in range(start, end):
            row = np.int64(part.order[place])
            networks.learn_row(trees, node, sample, row, settings.cap, most, candidates)


@inline
def _enclose(
    trees: TreeArrays, node: int, sample: Sample, order: Ints, start: int, stop: int
) -> None:
    """One box around all of a leaf's rows, with its commonest label."""
    box = trees.nodes[node, layout.BOX] = claim(trees, layout.BOXES, 1)
    networks.commit(trees, box, sample, order[start])
    for place in range(start + 1, stop):
        networks.cover(trees, box, sample.rows, order[place], False)
    trees.boxes[box, layout.SIZE] = networks.size_of(trees, box, 0)
    trees.boxes[box, layout.NEXT], trees.mass[box] = -1, 0
    for slot in range(trees.tallies.shape[1]):
        if trees.tallies[node, slot] > trees.mass[box]:
            trees.boxes[box, layout.LABEL] = trees.tally_labels[node, slot]
            trees.mass[box] = trees.tallies[node, slot]
