"""How hierarchies lie in flat arrays. Any number of them share one set of pools.

Features are 16-bit integers. The range seen when the scale was fixed spans UNIT steps around zero,
and later values beyond it are squeezed into the rest, so no cut or box ever has to move.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from artgrove.encoding.features import VALUE, Coding, interpolate, overshoot, raw_feature
from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.jit import inline, kernel

LANES = 16  # rows, corners and metrics are padded with zeros to a multiple of this
UNIT = 8192
TAIL = 12_000  # steps on either side of the range: any two values then differ by under 2¹⁵
TERMS = 6  # features in an oblique cut
NO_CAP = 4.0  # a size that no box reaches, as a share of the extent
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
# Columns of `boxes`.
LABEL, NEXT, SIZE = range(3)
# The pools, as places in `used` and `costs`.
NODES, BOXES, METRICS, OBLIQUES = range(4)
# Ways to split a node.
BEST_CUT, RANDOM_CUT, OBLIQUE_CUT, PRUNE, GIVEN = range(5)


class Forest(NamedTuple):
    nodes: Ints  # (nodes, 6)
    tally_labels: Shorts  # (nodes, slots): a node's commonest labels
    tallies: Floats  # (nodes, slots): their weights, with unused slots last and 0
    corners: Shorts  # (boxes, 2, width): boxes span the first `width` features
    boxes: Ints  # (boxes, 3): each node's boxes form a linked list
    mass: Floats  # (boxes,): the weight of the rows in a box
    metrics: Shorts  # (metrics, width): feature weights
    terms: Ints  # (obliques, 2, TERMS): features and their coefficients
    used: Longs  # entries of each pool that are in use
    costs: Longs  # bytes that one entry of each pool takes

    def pooled(self) -> Iterator[tuple[np.ndarray, int]]:
        """Each array that has an entry for every member of a pool, with that pool."""
        pools = (NODES, NODES, NODES, BOXES, BOXES, BOXES, METRICS, OBLIQUES)
        return zip(map(np.asarray, self), pools, strict=False)


class Sample(NamedTuple):
    rows: Shorts
    labels: Ints
    weights: Floats

    def take(self, places: Longs) -> "Sample":
        return Sample(self.rows.take(places, axis=0), self.labels[places], self.weights[places])


class Plan(NamedTuple):
    """How one kind of hierarchy grows."""

    splitter: int
    candidates: int  # cuts tried, or boxes that a router keeps
    leaf_rows: int  # a node with no more rows than this becomes a leaf
    homogeneity: float  # so does one whose commonest label has this share
    max_depth: int
    cap: float  # the largest box in a leaf, as a share of the extent: 1 − vigilance
    classic: bool  # textbook networks: Weber choice, MT+, one winner, ranges as the only weights
    pure_rows: int = 2**31  # even a pure node is split past this many rows; in a stream, boxes


@inline
def bytes_used(forest: Forest) -> int:
    total = 0
    for pool in range(4):
        total += forest.used[pool] * forest.costs[pool]
    return total


@inline
def claim(forest: Forest, pool: int, count: int) -> int:
    """The first of `count` fresh entries. The caller has made sure of the room."""
    forest.used[pool] += count
    return forest.used[pool] - count


@inline
def blank_leaf(forest: Forest, node: int) -> None:
    for column in range(forest.nodes.shape[1]):
        forest.nodes[node, column] = 0
    forest.nodes[node, BOX] = -1
    for slot in range(forest.tallies.shape[1]):
        forest.tally_labels[node, slot], forest.tallies[node, slot] = 0, 0


@inline
def tally(forest: Forest, node: int, label: int, weight: float) -> None:
    """Count a label at a node. With every slot taken, it displaces a lighter one."""
    lightest = 0
    for slot in range(forest.tallies.shape[1]):
        if forest.tally_labels[node, slot] == label or forest.tallies[node, slot] == 0:
            forest.tally_labels[node, slot] = label
            forest.tallies[node, slot] += weight
            return
        if forest.tallies[node, slot] < forest.tallies[node, lightest]:
            lightest = slot
    if weight >= forest.tallies[node, lightest]:
        forest.tally_labels[node, lightest], forest.tallies[node, lightest] = label, weight


@kernel
def quantise(coding: Coding, matrix: Doubles, rows: Shorts) -> None:
    """Write the matrix's features into `rows`."""
    for row in range(len(matrix)):
        for feature in range(len(coding.column)):
            cell = matrix[row, np.uint64(coding.column[feature])]
            value = raw_feature(coding.role[feature], coding.argument[feature], cell)
            steps = value * UNIT
            if coding.role[feature] == VALUE:
                steps = interpolate(coding.knots, coding.heights, feature, value) * UNIT
                if value < coding.knots[feature, 0] or value > coding.knots[feature, -1]:
                    beyond = overshoot(coding.knots, feature, value)
                    squeezed = np.log1p(min(abs(beyond), 1e300)) * UNIT
                    steps += np.copysign(TAIL * squeezed / (TAIL + squeezed), beyond)
            rows[row, feature] = int(steps + (TAIL + 0.5)) - TAIL - UNIT // 2


@kernel
def shift_links(forest: Forest, starts: Longs) -> None:
    """Mend the links of forests whose pools were laid end to end, at `starts`."""
    nodes = forest.nodes
    for part in range(len(starts)):
        last = part + 1 == len(starts)
        for node in range(starts[part, NODES], len(nodes) if last else starts[part + 1, NODES]):
            kind = nodes[node, KIND]
            nodes[node, CHILD] += starts[part, NODES] * (kind != LEAF)
            nodes[node, BOX] += starts[part, BOXES] * (nodes[node, BOX] >= 0)
            nodes[node, TEST] += starts[part, OBLIQUES if kind == OBLIQUE else METRICS] * (
                kind != CUT
            )
        for box in range(
            starts[part, BOXES], len(forest.boxes) if last else starts[part + 1, BOXES]
        ):
            forest.boxes[box, NEXT] += starts[part, BOXES] * (forest.boxes[box, NEXT] >= 0)


@kernel
def list_lengths(forest: Forest, heads: Ints) -> Longs:
    lengths = np.zeros(len(heads), np.int64)
    for place in range(len(heads)):
        box = heads[place]
        while box >= 0:
            box, lengths[place] = forest.boxes[box, NEXT], lengths[place] + 1
    return lengths
