"""Split the nodes of a new tree, the largest first."""

import numpy as np

from artgrove.kernels.jit import inline, kernel
from artgrove.trees.kernels import layout
from artgrove.trees.kernels.cuts import Scratch, choose_cut
from artgrove.trees.kernels.layout import TreeArrays, bytes_used, claim, project
from artgrove.trees.kernels.networks import (
    Candidates,
)
from artgrove.trees.kernels.partition import (
    CUT_ROWS,
    DEPTH,
    MIXED,
    OPEN,
    START,
    STATUS,
    STOP,
    Partition,
    add_importance,
    impurity,
    open_node,
    pick_rows,
)
from artgrove.trees.kernels.routers import route_rows
from artgrove.trees.settings import Sample, TreeSettings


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


@kernel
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
        open_node(
            trees, claim(trees, layout.NODES, 1), sample, part, settings, zero, least, zero + 1
        )
    reserve = 2 * item_bytes[layout.BOXES] + item_bytes[layout.METRICS]  # for each leaf
    widest = 2 if candidates is None else settings.n_candidates
    margin = (
        widest * (item_bytes[layout.NODES] + item_bytes[layout.BOXES] + reserve)
        + item_bytes[layout.METRICS]
        + item_bytes[layout.OBLIQUES]
    )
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
