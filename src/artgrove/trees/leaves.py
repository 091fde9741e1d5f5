"""Better leaves for a tree that stands alone, with no other trees to make up for its errors."""

import numpy as np

from artgrove.encoding.coding import spread_sample
from artgrove.kernels.arrays import Doubles, Flags, Floats, Ints, Longs
from artgrove.trees.grower import TreeGrower
from artgrove.trees.kernels import layout as at
from artgrove.trees.kernels.partition import PURE, START, STATUS, STOP, impurity
from artgrove.trees.kernels.predictor import find_leaves
from artgrove.trees.kernels.routers import weigh_node
from artgrove.trees.neighbours import BATCH, Neighbours
from artgrove.trees.quantizer import as_shares, metric_of

_MOVES, _MOST_MOVED_CELLS = 4, 2**23  # for each row, and in all
_REACH = 0.45  # of the difference between two rows; under a half, so that no level becomes another
_FEWEST_TO_REFINE, _MOST_TO_REFINE = 40, 1000  # rows
_ROOT_STEPS, _LEAF_STEPS, _FEWEST_STEPS = 20, 8, 3
_ROOT_PULL, _LEAF_PULL = 0.5, 4.0  # rows of evidence that the starting weights count for
_WORK = 2 * 10**8  # pairs of cells that are compared for the root, and for all leaves together
_LOCAL = 0.5  # the part of a leaf's usual weights in its start, beside the root's
_LEAST_WEIGHT = 0.01
_EVEN = 0.3  # the power of the usual weights at which the root's search starts


def mixed_leaves(grower: TreeGrower) -> Longs:
    count = grower.trees.used[at.NODES]
    is_leaf = grower.trees.nodes[:count, at.KIND] == at.LEAF
    return np.flatnonzero(is_leaf & (grower.partition.spans[:count, STATUS] != PURE))


def rows_at(grower: TreeGrower, node: int) -> Ints:
    spans = grower.partition.spans
    return grower.partition.order[spans[node, START] : spans[node, STOP]]


def add_border_rows(grower: TreeGrower, generator: np.random.Generator) -> None:
    """Give each mixed leaf the rows just outside it too, or one near its border lacks neighbours.

    A row counts as just outside if a small random move takes it in. The move is a part of the
    difference between two rows of its own leaf.
    """
    trees, part, rows = grower.trees, grower.partition, grower.sample.rows
    count, mixed = len(part.order), mixed_leaves(grower)
    room = min(count, len(trees.boxes) - trees.used[at.BOXES] - count)
    if trees.used[at.NODES] == 1 or room <= 0 or not len(mixed):
        return
    leaves = np.flatnonzero(trees.nodes[: trees.used[at.NODES], at.KIND] == at.LEAF)
    leaves = leaves[part.spans[leaves, START].argsort()]
    sizes = part.spans[leaves, STOP] - part.spans[leaves, START]
    places = generator.integers(count, size=min(_MOVES * count, _MOST_MOVED_CELLS // rows.shape[1]))
    own = np.repeat(np.arange(len(leaves)), sizes)[places]
    pairs = part.spans[leaves[own], START] + generator.random((2, len(own))) * sizes[own]
    one, other = rows.take(part.order[pairs.astype(np.int64)], axis=0)
    moved = ((one - other) * np.float32(_REACH)).astype(np.int16) + rows[part.order[places]]
    which = np.arange(len(moved), dtype=np.int32)
    reached = find_leaves(trees, np.zeros(1, np.int64), moved, which)[0, :, 0]
    new = np.flatnonzero((reached != leaves[own]) & (part.spans[reached, STATUS] != PURE))[:room]
    # The sample is sorted by label, so this order keeps each leaf's rows grouped by label.
    nodes = np.r_[np.repeat(leaves, sizes), reached[new]]
    keys = np.unique(nodes * len(rows) + np.r_[part.order, part.order[places[new]]])
    for end, offset in ((START, 0), (STOP, 1)):
        part.spans[leaves, end] = keys.searchsorted((leaves + offset) * len(rows))
    grower.partition = part._replace(order=(keys % len(rows)).astype(np.int32))


def weigh_leaf(grower: TreeGrower, leaf: int, relevance: Floats) -> None:
    """The usual feature weights, before `fill`, and from a relevance of the leaf's own."""
    trees, scratch = grower.trees, grower.scratch
    weigh_node(trees, leaf, grower.sample, rows_at(grower, leaf), relevance, scratch.sums)
    shares = scratch.sums[1] * (relevance[: scratch.sums.shape[1]] > 0)
    gain = max(impurity.py_func(trees, leaf), 0)  # type: ignore[attr-defined]
    scratch.importance[: len(shares)] += shares * (gain / (shares.sum() or 1))


def root_weights(grower: TreeGrower, kept: Flags | None, generator: np.random.Generator) -> Doubles:
    """Feature weights under which near rows of the whole table share their label.

    The usual weights look at one feature at a time. So they miss features that count only together,
    and overrate those that repeat each other. The search therefore starts from more even ones.
    """
    width, rows = grower.trees.metrics.shape[1], np.arange(len(grower.source))
    start = grower.scratch.relevance[:width].astype(np.float64)
    if kept is not None:
        start[: len(kept)] *= kept[:width]
    steps = _affordable(min(len(rows), _MOST_TO_REFINE) * int(np.count_nonzero(start)), _ROOT_STEPS)
    start[start > 0] **= 1 - (1 - _EVEN) * steps / _ROOT_STEPS  # few steps cannot undo a poor start
    weights = _refined(grower, rows, start, steps, _ROOT_PULL, generator)
    return np.maximum(weights, _LEAST_WEIGHT * weights.max())


def refine_leaves(grower: TreeGrower, root: Doubles, generator: np.random.Generator | None) -> None:
    """Give each large leaf weights near the root's. With a generator, fit them to its rows too."""
    trees, spans, leaves = grower.trees, grower.partition.spans, mixed_leaves(grower)
    sizes = np.minimum(spans[leaves, STOP] - spans[leaves, START], _MOST_TO_REFINE)
    large, alone = sizes >= _FEWEST_TO_REFINE, trees.used[at.NODES] == 1
    steps = _affordable(int(sizes[large].sum()) * len(root), _LEAF_STEPS)
    for leaf in leaves[large].tolist():
        if not trees.nodes[leaf, at.TEST]:
            weigh_leaf(grower, leaf, grower.scratch.relevance)
        metric = trees.metrics[trees.nodes[leaf, at.TEST]]
        weights = root * (metric > 0) if alone else root ** (1 - _LOCAL) * metric**_LOCAL
        if generator and not alone:
            weights = _refined(grower, rows_at(grower, leaf), weights, steps, _LEAF_PULL, generator)
        if weights.any():  # a selector may have kept only features that boxes do not span
            metric[:] = metric_of(weights)


def _affordable(cells: int, most: int) -> int:
    """The count of steps for rows with so many cells."""
    steps = min(_WORK // max(BATCH * cells, 1), most)
    return steps if steps >= _FEWEST_STEPS else 0


def _refined(
    grower: TreeGrower,
    rows: np.ndarray,
    start: Doubles,
    steps: int,
    pull: float,
    generator: np.random.Generator,
) -> Doubles:
    if not steps or len(rows) < _FEWEST_TO_REFINE:
        return start
    own = grower.sample.take(rows[spread_sample(len(rows), _MOST_TO_REFINE)])
    varies = np.ptp(own.rows, axis=0)[: len(start)] > 0
    used, weights = np.flatnonzero(start * varies), start.copy()
    if len(used) and own.labels[0] != own.labels[-1]:
        neighbours = Neighbours(as_shares(own.rows[:, used]), own.labels)
        weights[used] = neighbours.best_weights(start[used], steps, pull, generator)
    return weights
