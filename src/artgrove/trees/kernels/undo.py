"""Save the little that some rows can change in trees, so that learning them can be undone."""

from typing import NamedTuple

import numpy as np

from artgrove.kernels import simd
from artgrove.kernels.arrays import Longs, Shorts
from artgrove.kernels.jit import inline, kernel
from artgrove.trees.kernels import layout
from artgrove.trees.kernels.layout import BOXES, LANES, NODES, TreeArrays, claim
from artgrove.trees.kernels.predictor import step_down


class SavedPaths(NamedTuple):
    """The nodes on the rows' paths, and the boxes of their leaves. All else that changes is new."""

    copies: TreeArrays
    nodes: Longs  # the place that each copy came from
    boxes: Longs


@inline
def _save_node(trees: TreeArrays, node: int, saved: SavedPaths) -> None:
    copies, at, to = saved.copies, np.uint64(node), np.uint64(claim(saved.copies, NODES, 1))
    saved.nodes[to] = node
    for column in range(np.uint64(layout.COLUMNS)):
        copies.nodes[to, column] = trees.nodes[at, column]
    for slot in range(np.uint64(trees.tallies.shape[1])):
        copies.tally_labels[to, slot] = trees.tally_labels[at, slot]
        copies.tallies[to, slot] = trees.tallies[at, slot]


@inline
def _save_box(trees: TreeArrays, box: int, saved: SavedPaths) -> None:
    copies, size = saved.copies, 2 * trees.metrics.shape[1]
    place = claim(copies, BOXES, 1)
    for step in range(0, size, LANES):
        corners = simd.load(trees.corners, box * size + step, LANES)
        simd.store(copies.corners, place * size + step, corners)
    at, to = np.uint64(box), np.uint64(place)
    saved.boxes[to], copies.mass[to] = box, trees.mass[at]
    for column in range(np.uint64(layout.SIZE + 1)):
        copies.boxes[to, column] = trees.boxes[at, column]


@kernel
def save_paths(trees: TreeArrays, roots: Longs, rows: Shorts, saved: SavedPaths) -> bool:
    """False if there is no room for them all."""
    used = saved.copies.used
    used[NODES] = used[BOXES] = 0
    for root in roots:
        for row in range(len(rows)):
            node, parent = root, -1
            while node != parent:
                if used[NODES] == len(saved.nodes):
                    return False
                _save_node(trees, node, saved)
                node, parent = step_down(trees, node, rows, row), node
            box = np.int64(trees.nodes[node, layout.BOX])
            while box >= 0:
                if used[BOXES] == len(saved.boxes):
                    return False
                _save_box(trees, box, saved)
                box = np.int64(trees.boxes[box, layout.NEXT])
    return True
