"""Split the nodes of a new hierarchy, the largest first."""

import numpy as np

from artgrove.kernels.jit import inline, kernel
from artgrove.trees.kernels.cuts import Bench, choose_cut, project
from artgrove.trees.kernels.layout import (
    BOXES,
    CHILD,
    CUT,
    KIND,
    LEVEL,
    METRICS,
    NODES,
    OBLIQUES,
    TEST,
    Forest,
    Plan,
    Sample,
    bytes_used,
    claim,
)
from artgrove.trees.kernels.networks import (
    Rivals,
)
from artgrove.trees.kernels.partition import (
    CUT_ROWS,
    DEPTH,
    MIXED,
    OPEN,
    START,
    STATUS,
    STOP,
    Site,
    credit,
    impurity,
    open_node,
    pick_rows,
)
from artgrove.trees.kernels.routers import route_rows


@inline
def _part_by_cut(forest: Forest, node: int, sample: Sample, site: Site) -> int:
    """Move the rows that go left to the front, keeping their order. Returns where they end."""
    test, level, rows = forest.nodes[node, TEST], forest.nodes[node, LEVEL], sample.rows
    start, stop = np.int64(site.spans[node, START]), np.int64(site.spans[node, STOP])
    order, spare, sides = site.order.flat, site.spare.flat, 2 * site.spare.shape[1]
    # Testing apart from moving lets the loads of many rows overlap.
    if forest.nodes[node, KIND] == CUT:
        for place in range(start, stop):
            spare[sides + place] = rows.flat[order[place] * rows.shape[1] + test] <= level
    else:
        for place in range(start, stop):
            spare[sides + place] = project(forest.terms, test, rows, order[place]) <= level
    left, right = start, 0
    for place in range(start, stop):
        row, goes_left = order[place], spare[sides + place]
        order[left] = spare[right] = row
        left, right = left + goes_left, right + 1 - goes_left
    for place in range(right):
        order[left + place] = spare[place]
    site.spare[1, 0], site.spare[1, 1] = left, site.spans[node, STOP]
    return 2


@inline
def _open_children(
    forest: Forest, node: int, sample: Sample, site: Site, plan: Plan, groups: int
) -> None:
    child = forest.nodes[node, CHILD] = claim(forest, NODES, groups)
    start, depth = np.int64(site.spans[node, START]), site.spans[node, DEPTH] + 1
    site.leaves[0] += groups - 1
    for group in range(groups):
        end = np.int64(site.spare[1, group])
        open_node(forest, child + group, sample, site, plan, start, end, depth)
        start = end


@kernel
def split_nodes(
    forest: Forest,
    sample: Sample,
    site: Site,
    bench: Bench,
    rivals: Rivals | None,
    plan: Plan,
    budget: int,
    first: int,
    stop: int,
) -> None:
    """Split the open nodes from `first` to `stop`, new ones too, within a budget of bytes.

    `rivals` is None for a plan of cuts, which then never waits for the routers to compile.
    """
    costs, least, zero = forest.costs, len(site.order), np.int64(0)
    if forest.used[NODES] == 0:
        open_node(forest, claim(forest, NODES, 1), sample, site, plan, zero, least, zero + 1)
    reserve = 2 * costs[BOXES] + costs[METRICS]  # for each leaf
    widest = 2 if rivals is None else plan.candidates
    margin = widest * (costs[NODES] + costs[BOXES] + reserve) + costs[METRICS] + costs[OBLIQUES]
    while least > 0:
        least //= 2
        node = first - 1
        while node + 1 < min(stop, forest.used[NODES]):
            node += 1
            start, end = np.int64(site.spans[node, START]), np.int64(site.spans[node, STOP])
            if site.spans[node, STATUS] != OPEN or end - start <= least:
                continue
            site.spans[node, STATUS] = MIXED
            room = bytes_used(forest) + site.leaves[0] * reserve + margin <= budget
            groups = 0
            if rivals is not None:
                groups = route_rows(forest, node, sample, site, bench, plan, rivals, room)
            elif room:
                labels = pick_rows(sample, site.order, start, end, zero + CUT_ROWS, bench)
                if choose_cut(forest, node, sample, bench, labels, plan):
                    groups = _part_by_cut(forest, node, sample, site)
            if groups:
                _open_children(forest, node, sample, site, plan, groups)
            if rivals is not None and groups:
                gain = impurity(forest, node)
                for group in range(groups):
                    gain -= impurity(forest, forest.nodes[node, CHILD] + group)
                credit(bench, gain)
