"""Hierarchies that go on learning: rows join the leaves' networks, and full leaves are cut in two.

No row is kept. A leaf's boxes stand in for the rows that it has seen.
"""

import numpy as np

from artgrove.kernels.arrays import Ints, Longs
from artgrove.kernels.jit import inline, kernel, routine
from artgrove.trees.kernels.cuts import Bench, choose_cut
from artgrove.trees.kernels.layout import (
    BOX,
    BOXES,
    CHILD,
    CUT,
    KIND,
    LABEL,
    LEAF,
    LEVEL,
    MAX_BOXES,
    METRICS,
    NEXT,
    NO_CAP,
    NODES,
    OBLIQUE,
    OBLIQUES,
    SEEN,
    SIZE,
    TERMS,
    TEST,
    Forest,
    Plan,
    Sample,
    blank_leaf,
    bytes_used,
    claim,
    tally,
)
from artgrove.trees.kernels.networks import (
    Rivals,
    commit,
    gap_to,
    learn_row,
    size_of,
    weigh_features,
)
from artgrove.trees.kernels.partition import pick_rows
from artgrove.trees.kernels.predictor import BROAD_ROWS, step_down

_GREED = 2  # a class may hold this many times the boxes for which there is still room
_REVIEW = 16  # rows between looks at a leaf that gains no box
_STRADDLE = 0.15  # a box with this much of itself on each side of a new cut goes to both


@routine
def _make_do(
    forest: Forest, node: int, sample: Sample, row: int, held: Longs, rivals: Rivals
) -> None:
    """Learn a row for which there is no new box.

    The nearest box of its label gains its weight. If the leaf has none, the lightest box that is
    not the last of its own label hands its weight to a fellow, and starts again as this row.
    """
    label, box, count = sample.labels[row], forest.nodes[node, BOX], 0
    nearest, least = -1, 2**62
    while box >= 0:
        if forest.boxes[box, LABEL] == label:
            gap = gap_to(forest, box, forest.nodes[node, TEST], sample.rows, row)
            nearest, least = (box, gap) if gap < least else (nearest, least)
        rivals.box[count], box, count = box, forest.boxes[box, NEXT], count + 1
    if nearest >= 0:
        forest.mass[nearest] += sample.weights[row]
        return
    lightest = heir = -1
    for place in range(count):
        box = rivals.box[place]
        if lightest < 0 or forest.mass[box] < forest.mass[lightest]:
            for other in range(count):
                if (
                    other != place
                    and forest.boxes[rivals.box[other], LABEL] == forest.boxes[box, LABEL]
                ):
                    lightest, heir = box, rivals.box[other]
                    break
    if lightest >= 0:
        forest.mass[heir] += forest.mass[lightest]
        held[forest.boxes[lightest, LABEL]] -= 1
        held[label] += 1
        commit(forest, lightest, sample, row)


@inline
def _descend(forest: Forest, root: int, sample: Sample, row: int, classic: bool) -> tuple[int, int]:
    """Count a row at the nodes on its path. Returns the leaf and its depth."""
    nodes, node, depth = forest.nodes, root, 1
    while True:
        at, child = np.uint64(node), np.uint64(nodes[np.uint64(node), CHILD])
        nodes[at, SEEN] = min(nodes[at, SEEN] + 1, 2**30)
        # Once both sides of a cut have rows enough, its own counts are never read again.
        cut = (nodes[at, KIND] == CUT) | (nodes[at, KIND] == OBLIQUE)
        if not cut or min(nodes[child, SEEN], nodes[child + np.uint64(1), SEEN]) < BROAD_ROWS:
            tally(forest, node, sample.labels[row], sample.weights[row])
        if nodes[at, KIND] == LEAF:
            return node, depth
        node, depth = step_down(forest, node, sample.rows, np.int64(row), classic), depth + 1


@inline
def _absorb(
    forest: Forest,
    node: int,
    sample: Sample,
    row: int,
    cap: float,
    classic: bool,
    budget: int,
    held: Longs,
    rivals: Rivals,
) -> int:
    """Learn a row at a leaf. Returns its count of boxes if it is time to think of a cut, else 0."""
    label, before = sample.labels[row], forest.used[BOXES]
    # Some room always stays free, so that a class that comes late still gets boxes.
    room = (budget - bytes_used(forest)) // forest.costs[BOXES]
    most = MAX_BOXES if held[label] < _GREED * room else 0
    count = learn_row(forest, node, sample, row, cap, classic, most, rivals)
    if count < 0:
        _make_do(forest, node, sample, row, held, rivals)
    held[label] += forest.used[BOXES] - before
    due = forest.used[BOXES] > before or (most > 0 and forest.nodes[node, SEEN] % _REVIEW == 0)
    return count if due else 0


@kernel
def absorb_rows(
    forest: Forest,
    sample: Sample,
    which: Ints,
    plan: Plan,
    budget: int,
    held: Longs,
    rivals: Rivals,
) -> None:
    """Learn rows in the leaves of the first hierarchy, leaving its shape as it is."""
    for row in which:
        node = _descend(forest, np.int64(0), sample, row, plan.classic)[0]
        # A pure leaf has one box around all its rows, which goes on growing whatever its size.
        head, cap = forest.nodes[node, BOX], plan.cap
        large = forest.boxes[head, SIZE] > cap * forest.nodes[node, LEVEL]
        cap = NO_CAP if large and forest.boxes[head, LABEL] == sample.labels[row] else cap
        _absorb(forest, node, sample, np.int64(row), cap, plan.classic, budget, held, rivals)


@inline
def _share_left(forest: Forest, node: int, box: int) -> float:
    """How much of a box lies on the left of a cut, taking its rows to fill it evenly."""
    test, centre, variance = forest.nodes[node, TEST], 0.0, 0.0
    straight = forest.nodes[node, KIND] == CUT
    for term in range(1 if straight else TERMS):
        feature = test if straight else forest.terms[test, 0, term]
        factor = 1.0 if straight else float(forest.terms[test, 1, term])
        low, high = forest.corners[box, 0, feature], forest.corners[box, 1, feature]
        centre += factor * ((low + high) >> 1)  # as the cut saw it, so neither side is left empty
        variance += (factor * (high - low) / 2) ** 2
    offset = forest.nodes[node, LEVEL] + 0.25 - centre
    return min(max(0.5 + offset / (2 * np.sqrt(variance) + 1e-9), 0.0), 1.0)


@inline
def _hand_down(forest: Forest, node: int, side: int, box: int) -> None:
    child = forest.nodes[node, CHILD] + side
    forest.boxes[box, NEXT], forest.nodes[child, BOX] = forest.nodes[child, BOX], box
    forest.boxes[box, SIZE] = size_of(forest, box, forest.nodes[child, TEST])
    tally(forest, child, forest.boxes[box, LABEL], forest.mass[box])
    forest.nodes[child, SEEN] = min(forest.nodes[child, SEEN] + max(forest.mass[box], 1), 2**30)


@routine
def _cut_leaf(
    forest: Forest,
    node: int,
    plan: Plan,
    budget: int,
    held: Longs,
    centres: Sample,
    order: Ints,
    bench: Bench,
    rivals: Rivals,
) -> None:
    """Choose a cut from the centres of a leaf's boxes, and share them between two new leaves."""
    box, count, width = forest.nodes[node, BOX], 0, forest.metrics.shape[1]
    while box >= 0:
        for at in range(width):
            centres.rows[count, at] = (forest.corners[box, 0, at] + forest.corners[box, 1, at]) >> 1
        centres.labels[count], centres.weights[count] = forest.boxes[box, LABEL], forest.mass[box]
        place = count
        while place > 0 and centres.labels[order[place - 1]] > centres.labels[count]:
            order[place], place = order[place - 1], place - 1
        order[place], rivals.box[count] = count, box
        box, count = forest.boxes[box, NEXT], count + 1
    labels = pick_rows(centres, order, np.int64(0), count, count, bench)
    metric, extent = forest.nodes[node, TEST], forest.nodes[node, LEVEL]
    if not choose_cut(forest, node, centres, bench, labels, plan):
        return
    child = forest.nodes[node, CHILD] = claim(forest, NODES, 2)
    blank_leaf(forest, child)
    blank_leaf(forest, child + 1)
    if labels > 1:
        weigh_features(
            forest, child, centres, bench.picked, count, bench.relevance, plan.classic, bench.sums
        )
        metric, extent = forest.nodes[child, TEST], forest.nodes[child, LEVEL]
    for side in range(2):
        forest.nodes[child + side, TEST], forest.nodes[child + side, LEVEL] = metric, extent
    forest.nodes[node, BOX] = -1
    for place in range(count):
        box = np.int64(rivals.box[place])
        share = _share_left(forest, node, box)
        if min(share, 1 - share) < _STRADDLE or bytes_used(forest) + forest.costs[BOXES] > budget:
            _hand_down(forest, node, np.int64(share < 0.5), box)
            continue
        twin = claim(forest, BOXES, 1)
        for side in range(2):
            for at in range(width):
                forest.corners[twin, side, at] = forest.corners[box, side, at]
        if forest.nodes[node, KIND] == CUT:
            feature, level = forest.nodes[node, TEST], forest.nodes[node, LEVEL]
            forest.corners[box, 1, feature], forest.corners[twin, 0, feature] = level, level + 1
        forest.boxes[twin, LABEL] = forest.boxes[box, LABEL]
        held[forest.boxes[box, LABEL]] += 1
        forest.mass[twin], forest.mass[box] = (
            (1 - share) * forest.mass[box],
            share * forest.mass[box],
        )
        _hand_down(forest, node, np.int64(0), box)
        _hand_down(forest, node, np.int64(1), twin)


@kernel
def stream_rows(
    forest: Forest,
    roots: Longs,
    sample: Sample,
    strides: Longs,
    done: int,
    plan: Plan,
    budget: int,
    held: Longs,
    centres: Sample,
    order: Ints,
    bench: Bench,
    rivals: Rivals,
) -> int:
    """Teach each hierarchy each row, and cut the leaves that fill up.

    Only one hierarchy in every `strides[row]` learns a row. Starts at step `done`, and returns the
    steps done: fewer than all if a pool must first grow.
    """
    costs, rows = forest.costs, len(sample.labels)
    for step in range(done, len(roots) * rows):
        if (
            forest.used[NODES] + 2 > len(forest.nodes)
            or forest.used[BOXES] + MAX_BOXES + 1 > len(forest.boxes)
            or forest.used[METRICS] >= len(forest.metrics)
            or forest.used[OBLIQUES] >= len(forest.terms)
        ):
            return step
        voter, row = divmod(step, rows)
        if strides[row] > 1 and (voter + row) % min(strides[row], len(roots)):
            continue
        node, depth = _descend(forest, roots[voter], sample, row, plan.classic)
        count = _absorb(forest, node, sample, row, plan.cap, plan.classic, budget, held, rivals)
        needed = 2 * costs[NODES] + costs[METRICS] + costs[OBLIQUES]
        mixed = count > 1 and forest.tallies.shape[1] > 1 and forest.tallies[node, 1] > 0
        # A rare or new class gets leaves of its own sooner, or the others' counts would drown it.
        rare = 2 * len(held) * held[sample.labels[row]] < forest.used[BOXES]
        crowded = forest.nodes[node, SEEN] > (_REVIEW if rare else 2 * plan.leaf_rows)
        full = (crowded or count > plan.leaf_rows) if mixed else count > plan.pure_rows
        if full and depth < plan.max_depth and bytes_used(forest) + needed <= budget:
            _cut_leaf(forest, node, plan, budget, held, centres, order, bench, rivals)
    return len(roots) * rows
