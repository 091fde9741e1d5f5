"""Make, join, resize and check the flat arrays that hold hierarchies."""

from collections.abc import Sequence

import numpy as np

from artgrove.kernels.arrays import Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.trees.kernels import layout
from artgrove.trees.kernels.layout import (
    BOX,
    BOXES,
    CHILD,
    CUT,
    KIND,
    LABEL,
    LEAF,
    METRICS,
    NEXT,
    NODES,
    OBLIQUE,
    OBLIQUES,
    ROUTER,
    TERMS,
    TEST,
    Forest,
)

MAX_SLOTS = 16  # labels counted at a node


def slots_for(classes: int) -> int:
    """One to spare, for a class that comes when the budget leaves no room for more."""
    return min(classes + 1, MAX_SLOTS)


def allocate(room: Sequence[int] | Longs, width: int, slots: int) -> Forest:
    """Empty pools. Pages that are never written take no memory."""
    return _assemble(
        [
            np.empty((room[NODES], 6), np.int32),
            np.empty((room[NODES], slots), np.int16),
            np.empty((room[NODES], slots), np.float32),
            np.empty((room[BOXES], 2, width), np.int16),
            np.empty((room[BOXES], 3), np.int32),
            np.empty(room[BOXES], np.float32),
            np.empty((room[METRICS], width), np.int16),
            np.empty((room[OBLIQUES], 2, TERMS), np.int32),
        ],
        np.zeros(4, np.int64),
    )


def _assemble(arrays: Sequence[np.ndarray], used: Longs) -> Forest:
    return Forest._make([*arrays, used, costs(arrays[3].shape[2], arrays[1].shape[1])])


def costs(width: int, slots: int) -> Longs:
    """The bytes that one entry of each pool takes."""
    return np.array([24 + 6 * slots, 16 + 4 * width, 2 * width, 8 * TERMS])


def trimmed(forest: Forest, copy: bool = False) -> Forest:
    """What is in use, as views or as copies."""
    used = forest.used.tolist()
    arrays = [array[: used[pool]] for array, pool in forest.pooled()]
    arrays = [array.copy() for array in arrays] if copy else arrays
    return Forest._make([*arrays, forest.used.copy(), forest.costs])


def enlarged(forest: Forest) -> Forest:
    """A copy with room for as much again, and for any single step of learning."""
    room = forest.used * 2 + 2 * layout.MAX_BOXES
    larger = allocate(room, forest.metrics.shape[1], forest.tallies.shape[1])
    for (source, pool), (target, _) in zip(forest.pooled(), larger.pooled(), strict=True):
        target[: forest.used[pool]] = source[: forest.used[pool]]
    larger.used[:] = forest.used
    return larger


def joined(forests: Sequence[Forest]) -> tuple[Forest, Longs]:
    """Trimmed forests in one set of pools, and where the nodes of each now start."""
    used = np.array([forest.used for forest in forests])
    starts = used.cumsum(axis=0) - used
    parts = list(zip(*forests, strict=True))[:-2]
    whole = _assemble([np.concatenate(part) for part in parts], used.sum(axis=0))
    layout.shift_links(whole, starts)
    return whole, starts[:, NODES]


def relabelled(forest: Forest, places: Longs, slots: int) -> Forest:
    """The forest with each class at its place in a longer list of classes."""
    more = ((0, 0), (0, slots - forest.tallies.shape[1]))
    boxes = forest.boxes.copy()
    boxes[:, LABEL] = places[boxes[:, LABEL]]
    labels = np.pad(places.astype(np.int16)[forest.tally_labels], more)
    forest = forest._replace(tally_labels=labels, tallies=np.pad(forest.tallies, more), boxes=boxes)
    return _assemble(forest[:-2], forest.used)


def widened(forest: Forest, width: int, first: int, absent: Shorts) -> Forest:
    """The forest with features from `first` on, whose values were `absent` in earlier rows."""
    more, added = (
        (0, width - forest.metrics.shape[1]),
        slice(first, min(first + len(absent), width)),
    )
    corners = np.pad(forest.corners, ((0, 0), (0, 0), more))
    metrics = np.pad(forest.metrics, ((0, 0), more))
    count = corners[0, 0, added].size
    corners[:, :, added] = absent[:count]
    # Each gets a metric's mean weight, as far as the sum allows.
    sums = metrics.sum(axis=1, keepdims=True)
    spare = np.maximum(layout.METRIC_LIMIT - sums, 0) // (2 * max(count, 1))
    metrics[:, added] = np.minimum(sums // min(first, width), spare)
    forest = forest._replace(corners=corners, metrics=metrics)
    return _assemble(forest[:-2], forest.used)


def parents(forest: Forest) -> Longs:
    """Each node's parent, or −1 for a root."""
    inner = np.flatnonzero(forest.nodes[:, KIND] != LEAF)
    counts = _branches(forest)[inner]
    siblings = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    above = np.full(len(forest.nodes), -1)
    above[np.repeat(forest.nodes[inner, CHILD], counts) + siblings] = np.repeat(inner, counts)
    return above


def paths(above: Longs, ends: Longs) -> list[list[int]]:
    """The nodes from the root to each end, given every node's parent."""
    found = {}
    for end in np.unique(ends).tolist():
        path = [end]
        while above[path[-1]] >= 0:
            path.append(int(above[path[-1]]))
        found[end] = path[::-1]
    return [list(found[end]) for end in ends.tolist()]


def _branches(forest: Forest) -> Longs:
    """Two for a cut, and the count of boxes for a network."""
    networks = np.isin(forest.nodes[:, KIND], (LEAF, ROUTER))
    counts = np.full(len(forest.nodes), 2)
    counts[networks] = layout.list_lengths(forest, forest.nodes[networks, BOX])
    return counts


def check(forest: Forest, width: int, features: int, classes: int) -> None:
    """Make sure that every walk through the forest stays in bounds, and ends."""
    require(forest.used.shape == (4,), "pools")
    require(0 < forest.tallies.shape[-1] <= MAX_SLOTS, "counts")
    model = allocate([0] * 4, width, forest.tallies.shape[-1])
    for (array, pool), (empty, _) in zip(forest.pooled(), model.pooled(), strict=True):
        require(array.shape == (forest.used[pool], *empty.shape[1:]), "pools")
    require(np.array_equal(forest.costs, model.costs), "pools")
    nodes, links = forest.nodes, forest.boxes[:, NEXT]
    kind, test = nodes[:, KIND], nodes[:, TEST]
    networks = (kind == LEAF) | (kind == ROUTER)
    require(within(kind, LEAF, ROUTER) and within(test[kind == CUT], 0, features - 1), "nodes")
    require(within(test[kind == OBLIQUE], 0, len(forest.terms) - 1), "nodes")
    require(within(test[networks], 0, len(forest.metrics) - 1), "nodes")
    require(within(nodes[networks, layout.LEVEL], 1, 2**31), "nodes")
    require(within(forest.terms[:, 0], 0, features - 1), "cuts")
    heads = nodes[networks, BOX]
    require(within(heads, 0, len(links) - 1) and within(links, -1, len(links) - 1), "boxes")
    # A list cannot loop if nothing points to a box twice.
    require(within(np.bincount(np.r_[heads, links[links >= 0]]), 0, 1), "boxes")
    branches = _branches(forest)
    require(within(branches, 1, layout.MAX_BOXES), "boxes")
    inner = np.flatnonzero(kind != LEAF)
    first = nodes[inner, CHILD].astype(np.int64)
    require(bool(((first > inner) & (first + branches[inner] <= len(nodes))).all()), "children")
    require(within(forest.boxes[:, LABEL], 0, classes - 1), "labels")
    require(
        within(forest.tally_labels, 0, classes - 1) and within(forest.tallies, 0, 1e30), "counts"
    )
    require(
        within(forest.mass, 1e-37, 1e30) and within(forest.boxes[:, layout.SIZE], 0, 2**31), "boxes"
    )
    reach = layout.TAIL + layout.UNIT // 2
    require(within(forest.corners, -reach, reach), "boxes")
    require(bool((forest.corners[:, 0] <= forest.corners[:, 1]).all()), "boxes")
    require(within(forest.metrics, 0, 32767), "metrics")
    require(within(forest.metrics.sum(axis=1), 0, layout.METRIC_LIMIT), "metrics")
    require(within(np.abs(forest.terms[:, 1].astype(np.int64)).sum(axis=1), 0, 2**15), "cuts")
