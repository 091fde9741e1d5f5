"""Trees that go on learning: rows join the leaves' networks, and full leaves are cut in two.

No row is kept. A leaf's boxes stand in for the rows that it has seen.
"""

import numpy as np

from artgrove.kernels.arrays import Ints, Longs
from artgrove.kernels.jit import inline, plain_kernel, routine
from artgrove.trees.kernels import layout, networks
from artgrove.trees.kernels.cuts import Scratch, choose_cut
from artgrove.trees.kernels.layout import TreeArrays, blank_leaf, bytes_used, claim, tally
from artgrove.trees.kernels.networks import Candidates
from artgrove.trees.kernels.partition import pick_rows
from artgrove.trees.kernels.predictor import step_down
from artgrove.trees.settings import NO_CAP, Sample, TreeSettings

_BOXES_PER_ROOM = 2  # a class may hold this many times the boxes for which there is still room
_REVIEW = 16  # rows between looks at a leaf that gains no box
_STRADDLE = 0.15  # a box with this much of itself on each side of a new cut goes to both


@routine
def _learn_without_room(
    trees: TreeArrays,
    node: int,
    sample: Sample,
    row: int,
    class_boxes: Longs,
    candidates: Candidates,
) -> None:
    """Learn a row for which there is no new box.

    The nearest box of its label gains its weight. If the leaf has none, the lightest box that is
    not the last of its own label hands its weight to another, and starts again as this row.
    """
    label, box, count = sample.labels[row], trees.nodes[node, layout.BOX], 0
    nearest, least = -1, 2**62
    while box >= 0:
        if trees.boxes[box, layout.LABEL] == label:
            gap = networks.gap_to(trees, box, trees.nodes[node, layout.TEST], sample.rows, row)
            nearest, least = (box, gap) if gap < least else (nearest, least)
        candidates.box[count], box, count = box, trees.boxes[box, layout.NEXT], count + 1
    if nearest >= 0:
        trees.mass[nearest] += sample.weights[row]
        return
    lightest = merged = -1
    for place in range(count):
        box = candidates.box[place]
        if lightest < 0 or trees.mass[box] < trees.mass[lightest]:
            own = trees.boxes[box, layout.LABEL]
            for other in range(count):
                same = trees.boxes[candidates.box[other], layout.LABEL] == own
                if same and other != place:
                    lightest, merged = box, candidates.box[other]
                    break
    if lightest >= 0:
        trees.mass[merged] += trees.mass[lightest]
        class_boxes[trees.boxes[lightest, layout.LABEL]] -= 1
        class_boxes[label] += 1
        networks.commit(trees, lightest, sample, row)


@inline
def _descend(trees: TreeArrays, root: int, sample: Sample, row: int) -> tuple[int, int]:
    """Count a row at the nodes on its path. Returns the leaf and its depth."""
    nodes, node, depth = trees.nodes, root, 1
    while True:
        at, child = np.uint64(node), np.uint64(nodes[np.uint64(node), layout.CHILD])
        nodes[at, layout.SEEN] = min(nodes[at, layout.SEEN] + 1, 2**30)
        # Once both sides of a cut have rows enough, its own counts are never read again.
        cut = (nodes[at, layout.KIND] == layout.CUT) | (nodes[at, layout.KIND] == layout.OBLIQUE)
        right = child + np.uint64(1)
        if not cut or min(nodes[child, layout.SEEN], nodes[right, layout.SEEN]) < trees.broad_rows:
            tally(trees, node, sample.labels[row], sample.weights[row])
        if nodes[at, layout.KIND] == layout.LEAF:
            return node, depth
        node, depth = step_down(trees, node, sample.rows, np.int64(row)), depth + 1


@inline
def _absorb(
    trees: TreeArrays,
    node: int,
    sample: Sample,
    row: int,
    cap: float,
    budget: int,
    class_boxes: Longs,
    candidates: Candidates,
) -> int:
    """Learn a row at a leaf. Returns its count of boxes if it is time to think of a cut, else 0."""
    label, before = sample.labels[row], trees.used[layout.BOXES]
    # Some room always stays free, so that a class that comes late still gets boxes.
    room = (budget - bytes_used(trees)) // trees.item_bytes[layout.BOXES]
    most = layout.MAX_BOXES if class_boxes[label] < _BOXES_PER_ROOM * room else 0
    count = networks.learn_row(trees, node, sample, row, cap, most, candidates)
    if count < 0:
        _learn_without_room(trees, node, sample, row, class_boxes, candidates)
    class_boxes[label] += trees.used[layout.BOXES] - before
    review = most > 0 and trees.nodes[node, layout.SEEN] % _REVIEW == 0
    return count if trees.used[layout.BOXES] > before or review else 0


@plain_kernel
def absorb_rows(
    trees: TreeArrays,
    sample: Sample,
    which: Ints,
    settings: TreeSettings,
    budget: int,
    class_boxes: Longs,
    candidates: Candidates,
) -> None:
    """Learn rows in the leaves of the first tree, leaving its shape as it is."""
    for row in which:
        node = _descend(trees, np.int64(0), sample, row)[0]
        # A pure leaf has one box around all its rows, which goes on growing whatever its size.
        head, cap = trees.nodes[node, layout.BOX], settings.cap
        large = trees.boxes[head, layout.SIZE] > cap * trees.nodes[node, layout.LEVEL]
        cap = NO_CAP if large and trees.boxes[head, layout.LABEL] == sample.labels[row] else cap
        _absorb(trees, node, sample, np.int64(row), cap, budget, class_boxes, candidates)


@inline
def _share_left(trees: TreeArrays, node: int, box: int) -> float:
    """How much of a box lies on the left of a cut, taking its rows to fill it evenly."""
    test, centre, variance = trees.nodes[node, layout.TEST], 0.0, 0.0
    straight = trees.nodes[node, layout.KIND] == layout.CUT
    for term in range(1 if straight else layout.TERMS):
        feature = test if straight else trees.terms[test, 0, term]
        factor = 1.0 if straight else float(trees.terms[test, 1, term])
        low, high = trees.corners[box, 0, feature], trees.corners[box, 1, feature]
        centre += factor * ((low + high) >> 1)  # as the cut saw it, so neither side is left empty
        variance += (factor * (high - low) / 2) ** 2
    offset = trees.nodes[node, layout.LEVEL] + 0.25 - centre
    return min(max(0.5 + offset / (2 * np.sqrt(variance) + 1e-9), 0.0), 1.0)


@inline
def _move_to_child(trees: TreeArrays, node: int, side: int, box: int) -> None:
    child = trees.nodes[node, layout.CHILD] + side
    trees.boxes[box, layout.NEXT] = trees.nodes[child, layout.BOX]
    trees.nodes[child, layout.BOX] = box
    trees.boxes[box, layout.SIZE] = networks.size_of(trees, box, trees.nodes[child, layout.TEST])
    tally(trees, child, trees.boxes[box, layout.LABEL], trees.mass[box])
    seen = trees.nodes[child, layout.SEEN] + max(trees.mass[box], 1)
    trees.nodes[child, layout.SEEN] = min(seen, 2**30)


@routine
def _cut_leaf(
    trees: TreeArrays,
    node: int,
    settings: TreeSettings,
    budget: int,
    class_boxes: Longs,
    centres: Sample,
    order: Ints,
    scratch: Scratch,
    candidates: Candidates,
) -> None:
    """Choose a cut from the centres of a leaf's boxes, and share them between two new leaves."""
    box, count, width = trees.nodes[node, layout.BOX], 0, trees.metrics.shape[1]
    while box >= 0:
        for at in range(width):
            centres.rows[count, at] = (trees.corners[box, 0, at] + trees.corners[box, 1, at]) >> 1
        centres.labels[count] = trees.boxes[box, layout.LABEL]
        centres.weights[count] = trees.mass[box]
        place = count
        while place > 0 and centres.labels[order[place - 1]] > centres.labels[count]:
            order[place], place = order[place - 1], place - 1
        order[place], candidates.box[count] = count, box
        box, count = trees.boxes[box, layout.NEXT], count + 1
    labels = pick_rows(centres, order, np.int64(0), count, count, scratch)
    metric, extent = trees.nodes[node, layout.TEST], trees.nodes[node, layout.LEVEL]
    if not choose_cut(trees, node, centres, scratch, labels, settings):
        return
    child = trees.nodes[node, layout.CHILD] = claim(trees, layout.NODES, 2)
    blank_leaf(trees, child)
    blank_leaf(trees, child + 1)
    if labels > 1:
        picked = scratch.picked[:count]
        networks.weigh_features(trees, child, centres, picked, scratch.relevance, scratch.sums)
        metric, extent = trees.nodes[child, layout.TEST], trees.nodes[child, layout.LEVEL]
    for leaf in range(child, child + 2):
        trees.nodes[leaf, layout.TEST], trees.nodes[leaf, layout.LEVEL] = metric, extent
    trees.nodes[node, layout.BOX] = -1
    for place in range(count):
        box = np.int64(candidates.box[place])
        share = _share_left(trees, node, box)
        room = bytes_used(trees) + trees.item_bytes[layout.BOXES] <= budget
        if min(share, 1 - share) < _STRADDLE or not room:
            _move_to_child(trees, node, np.int64(share < 0.5), box)
            continue
        twin = claim(trees, layout.BOXES, 1)
        for side in range(2):
            for at in range(width):
                trees.corners[twin, side, at] = trees.corners[box, side, at]
        if trees.nodes[node, layout.KIND] == layout.CUT:
            feature, level = trees.nodes[node, layout.TEST], trees.nodes[node, layout.LEVEL]
            trees.corners[box, 1, feature], trees.corners[twin, 0, feature] = level, level + 1
        trees.boxes[twin, layout.LABEL] = trees.boxes[box, layout.LABEL]
        class_boxes[trees.boxes[box, layout.LABEL]] += 1
        trees.mass[twin] = (1 - share) * trees.mass[box]
        trees.mass[box] *= share
        _move_to_child(trees, node, np.int64(0), box)
        _move_to_child(trees, node, np.int64(1), twin)


@plain_kernel
def stream_rows(
    trees: TreeArrays,
    roots: Longs,
    sample: Sample,
    strides: Longs,
    done: int,
    settings: TreeSettings,
    budget: int,
    class_boxes: Longs,
    centres: Sample,
    order: Ints,
    scratch: Scratch,
    candidates: Candidates,
) -> int:
    """Teach each tree each row, and cut the leaves that fill up.

    Only one tree in every `strides[row]` learns a row. Starts at step `done`, and returns the
    steps done: fewer than all if an array must first grow.
    """
    item_bytes, rows = trees.item_bytes, len(sample.labels)
    needed = 2 * item_bytes[layout.NODES] + item_bytes[layout.METRICS] + item_bytes[layout.OBLIQUES]
    for step in range(done, len(roots) * rows):
        if (
            trees.used[layout.NODES] + 2 > len(trees.nodes)
            or trees.used[layout.BOXES] + layout.MAX_BOXES + 1 > len(trees.boxes)
            or trees.used[layout.METRICS] >= len(trees.metrics)
            or trees.used[layout.OBLIQUES] >= len(trees.terms)
        ):
            return step
        tree, row = divmod(step, rows)
        if strides[row] > 1 and (tree + row) % min(strides[row], len(roots)):
            continue
        node, depth = _descend(trees, roots[tree], sample, row)
        count = _absorb(trees, node, sample, row, settings.cap, budget, class_boxes, candidates)
        mixed = count > 1 and trees.tallies.shape[1] > 1 and trees.tallies[node, 1] > 0
        # A rare or new class gets leaves of its own sooner, or the others' counts would drown it.
        rare = 2 * len(class_boxes) * class_boxes[sample.labels[row]] < trees.used[layout.BOXES]
        crowded = trees.nodes[node, layout.SEEN] > (_REVIEW if rare else 2 * settings.leaf_rows)
        full = (crowded or count > settings.leaf_rows) if mixed else count > settings.pure_rows
        if full and depth < settings.max_depth and bytes_used(trees) + needed <= budget:
            _cut_leaf(
                trees, node, settings, budget, class_boxes, centres, order, scratch, candidates
            )
    return len(roots) * rows
