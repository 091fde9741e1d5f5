"""How trees lie in flat arrays. Any number of them share one set.

Trees that are learning give each box two corners of its own. Others keep each row once, however
many boxes consist of it, and no kernel may write to them.
"""

from typing import NamedTuple

import numpy as np

from artgrove.kernels.arrays import Floats, Ints, Longs, Shorts
from artgrove.kernels.jit import inline, kernel

LANES = 16  # rows, corners and metrics are padded with zeros to a multiple of this
UNIT = 8192  # steps in the range that a feature had when its scale was fixed
TAIL = 12_000  # steps on either side of the range: any two values then differ by under 2¹⁵
TERMS = 6  # features in an oblique cut
MAX_BOXES = 4096  # in one node
METRIC_SUM = 50_000  # what the weights of a new metric add up to, about
METRIC_LIMIT = 65_000  # and at most, so that a gap fits 32 bits

# Kinds of node. A ROUTER is a network with a child for each box; a LEAF's boxes carry labels.
LEAF, CUT, OBLIQUE, ROUTER = range(4)
# Columns of `nodes`.
KIND = 0
TEST = 1  # CUT: the feature. OBLIQUE: a row of `terms`. LEAF and ROUTER: a row of `metrics`
LEVEL = 2  # cuts: the highest value that goes left. LEAF and ROUTER: the extent under the metric
CHILD = 3  # the first child; the others follow it
BOX = 4  # the first box, or −1
SEEN = 5  # rows that came this way
COLUMNS = 6
# Columns of `boxes`. Only trees that share corners have the last two: places in `corners`.
LABEL, NEXT, SIZE, LOW, HIGH = range(5)
# Kinds of entry, as places in `used` and `item_bytes`.
NODES, BOXES, METRICS, OBLIQUES = range(4)


class TreeArrays(NamedTuple):
    nodes: Ints  # (nodes, 6)
    tally_labels: Shorts  # (nodes, slots): a node's commonest labels
    tallies: Floats  # (nodes, slots): their weights, with unused slots last and 0
    corners: Shorts  # (boxes, 2, width), or (corners, 1, width) if shared: the first features
    boxes: Ints  # (boxes, 3 or 5): each node's boxes form a linked list
    mass: Floats  # (boxes,): the weight of the rows in a box
    metrics: Shorts  # (metrics, width): feature weights
    terms: Ints  # (obliques, 2, TERMS): features and their coefficients
    used: Longs  # the nodes, boxes, metrics and oblique cuts that are in use
    item_bytes: Longs  # what one of each takes
    classic: bool  # as in `TreeSettings`
    alpha: float  # the choice parameter: Weber's as a share of the extent, or the cost of size
    near: float = 0.003  # added to every cost when boxes vote, as a share of the extent
    narrow_rows: int = 6  # that a node needs for the read-out NARROW
    broad_rows: int = 32


@inline
def bytes_used(trees: TreeArrays) -> int:
    total = 0
    for kind in range(4):
        total += trees.used[kind] * trees.item_bytes[kind]
    return total


@inline
def claim(trees: TreeArrays, kind: int, count: int) -> int:
    """The first of `count` fresh entries. The caller has made sure of the room."""
    trees.used[kind] += count
    return trees.used[kind] - count


@inline
def blank_leaf(trees: TreeArrays, node: int) -> None:
    for column in range(trees.nodes.shape[1]):
        trees.nodes[node, column] = 0
    trees.nodes[node, BOX] = -1
    for slot in range(trees.tallies.shape[1]):
        trees.tally_labels[node, slot], trees.tallies[node, slot] = 0, 0


@inline
def tally(trees: TreeArrays, node: int, label: int, weight: float) -> None:
    """Count a label at a node. With every slot taken, it displaces a lighter one."""
    lightest = 0
    for slot in range(trees.tallies.shape[1]):
        if trees.tally_labels[node, slot] == label or trees.tallies[node, slot] == 0:
            trees.tally_labels[node, slot] = label
            trees.tallies[node, slot] += weight
            return
        if trees.tallies[node, slot] < trees.tallies[node, lightest]:
            lightest = slot
    if weight >= trees.tallies[node, lightest]:
        trees.tally_labels[node, lightest], trees.tallies[node, lightest] = label, weight


@inline
def project(terms: Ints, test: int, rows: Shorts, row: int) -> int:
    """A row's value under an oblique cut."""
    value, line, at = 0, row * rows.shape[1], 2 * TERMS * test
    for term in range(TERMS):
        value += terms.flat[at + TERMS + term] * rows.flat[line + terms.flat[at + term]]
    return value


@kernel
def shift_links(nodes: Ints, boxes: Ints, starts: Longs) -> None:
    """Mend the links of trees whose arrays were laid end to end, between successive `starts`."""
    for tree in range(len(starts) - 1):
        first, stop = starts[tree], starts[tree + 1]
        for node in range(first[NODES], stop[NODES]):
            kind = nodes[node, KIND]
            nodes[node, CHILD] += first[NODES] * (kind != LEAF)
            nodes[node, BOX] += first[BOXES] * (nodes[node, BOX] >= 0)
            tests = OBLIQUES if kind == OBLIQUE else METRICS
            nodes[node, TEST] += first[tests] * (kind != CUT)
        for box in range(first[BOXES], stop[BOXES]):
            boxes[box, NEXT] += first[BOXES] * (boxes[box, NEXT] >= 0)


@kernel
def list_lengths(boxes: Ints, heads: Ints) -> Longs:
    lengths = np.zeros(len(heads), np.int64)
    for place in range(len(heads)):
        box = heads[place]
        while box >= 0:
            box, lengths[place] = boxes[box, NEXT], lengths[place] + 1
    return lengths
