"""Find the boxes that are one and the same row. Most boxes are a row, repeated in many trees."""

import numpy as np

from artgrove.kernels.arrays import Ints, Longs
from artgrove.kernels.jit import kernel
from artgrove.trees.kernels import layout


@kernel
def list_boxes(boxes: Ints, heads: Ints, order: Ints) -> int:
    """Fill `order` with the boxes of each list in turn, and return their count."""
    count = 0
    for place in range(len(heads)):
        box = heads[place]
        while box >= 0:
            order[count], box, count = box, boxes[box, layout.NEXT], count + 1
    return count


@kernel
def find_copies(corners: Longs, table: Ints, firsts: Ints) -> None:
    """For a box whose corners are equal, put the first box like it in `firsts`; for others, −1.

    `corners` are seen as 64-bit words. `table` holds −1, and has a power of two of slots to spare.
    """
    words, mask = corners.shape[2], np.uint64(len(table) - 1)
    for box in range(len(corners)):
        apart, mixed = 0, np.uint64(0)
        for at in range(words):
            apart |= corners[box, 0, at] ^ corners[box, 1, at]
            mixed = (mixed ^ np.uint64(corners[box, 0, at])) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        firsts[box] = -1
        while apart == 0 and firsts[box] < 0:
            slot, unlike = mixed & mask, 0
            if table[slot] < 0:
                table[slot] = box
            for at in range(words):
                unlike |= corners[box, 0, at] ^ corners[table[slot], 0, at]
            firsts[box], mixed = -1 if unlike else table[slot], slot + np.uint64(1)
