"""Walks along the links between nodes and between boxes."""

import numpy as np

from artgrove.kernels.arrays import Ints, Longs
from artgrove.kernels.jit import kernel
from artgrove.trees.kernels import layout


@kernel
def shift_links(nodes: Ints, boxes: Ints, starts: Longs) -> None:
    """Mend the links of trees whose arrays were laid end to end, between successive `starts`."""
    for tree in range(len(starts) - 1):
        first, stop = starts[tree], starts[tree + 1]
        for node in range(first[layout.NODES], stop[layout.NODES]):
            kind = nodes[node, layout.KIND]
            nodes[node, layout.CHILD] += first[layout.NODES] * (kind != layout.LEAF)
            nodes[node, layout.BOX] += first[layout.BOXES] * (nodes[node, layout.BOX] >= 0)
            nodes[node, layout.TEST] += first[
                layout.OBLIQUES if kind == layout.OBLIQUE else layout.METRICS
            ] * (kind != layout.CUT)
        for box in range(first[layout.BOXES], stop[layout.BOXES]):
            boxes[box, layout.NEXT] += first[layout.BOXES] * (boxes[box, layout.NEXT] >= 0)


@kernel
def list_lengths(boxes: Ints, heads: Ints) -> Longs:
    lengths = np.zeros(len(heads), np.int64)
    for place in range(len(heads)):
        box = heads[place]
        while box >= 0:
            box, lengths[place] = boxes[box, layout.NEXT], lengths[place] + 1
    return lengths
