"""Split the nodes of a new hierarchy, the largest first."""

import numpy as np

from artgrove.kernels.jit import inline, kernel
from artgrove.kernels.trees.cuts import Bench, choose_cut, project
from artgrove.kernels.trees.layout import (
    BOX,
    BOXES,
    CHILD,
    CUT,
    GIVEN,
    KIND,
    LEAF,
    LEVEL,
    MAX_BOXES,
    METRICS,
    NODES,
    OBLIQUES,
    PRUNE,
    ROUTER,
    TEST,
    Forest,
    Plan,
    Sample,
    bytes_used,
    claim,
)
from artgrove.kernels.trees.networks import (
    Rivals,
    weigh_features,
)
from artgrove.kernels.trees.routers import part_by_router, prune
from artgrove.kernels.trees.site import (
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

ROUTER_ROWS = 200  # that a router learns from, unless it is classic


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


@kernel
def split_nodes(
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
    """Split the open nodes from `first` to `stop`, new ones too, within a budget of bytes.

    With the splitter GIVEN, the caller has put the node's boxes last in the pool.
    """
    if forest.used[NODES] == 0:
        open_node(
            forest,
            claim(forest, NODES, 1),
            sample,
            site,
            plan,
            np.int64(0),
            len(site.order),
            np.int64(1),
        )
    costs, least = forest.costs, len(site.order)
    reserve = 2 * costs[BOXES] + costs[METRICS]
    widest = plan.candidates if plan.splitter >= PRUNE else 2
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
            boxes, metrics, groups = forest.used[BOXES], forest.used[METRICS], 0
            room = bytes_used(forest) + site.leaves[0] * reserve + margin <= budget
            if plan.splitter == GIVEN and forest.nodes[node, BOX] >= 0:
                boxes = forest.nodes[node, BOX]
            elif room and plan.splitter != GIVEN:
                wanted = (
                    CUT_ROWS
                    if plan.splitter != PRUNE
                    else 16 * MAX_BOXES
                    if plan.classic
                    else ROUTER_ROWS
                )
                labels = pick_rows(sample, site.order, start, end, wanted, bench)
                if plan.splitter == PRUNE:
                    count = np.int64(bench.runs[labels])
                    weigh_features(
                        forest,
                        node,
                        sample,
                        bench.picked,
                        count,
                        bench.relevance,
                        plan.classic,
                        bench.sums,
                    )
                    room = prune(forest, node, sample, bench, count, plan, rivals)
                elif choose_cut(forest, node, sample, bench, labels, plan):
                    groups = _part_by_cut(forest, node, sample, site)
            if room and forest.nodes[node, BOX] >= 0:
                groups = part_by_router(forest, node, sample, site, plan.classic)
            if groups < 2:
                forest.used[BOXES], forest.used[METRICS] = boxes, metrics
                forest.nodes[node, KIND], forest.nodes[node, TEST], forest.nodes[node, BOX] = (
                    LEAF,
                    0,
                    -1,
                )
                continue
            child = forest.nodes[node, CHILD] = claim(forest, NODES, groups)
            site.leaves[0] += groups - 1
            for group in range(groups):
                end = np.int64(site.spare[1, group])
                open_node(
                    forest,
                    child + group,
                    sample,
                    site,
                    plan,
                    start,
                    end,
                    site.spans[node, DEPTH] + 1,
                )
                start = end
            if forest.nodes[node, KIND] == ROUTER:
                gain = impurity(forest, node)
                for group in range(groups):
                    gain -= impurity(forest, child + group)
                credit(bench, gain)
