"""Make, join, resize and check the flat arrays that hold trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from artgrove.kernels.arrays import Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.trees.kernels import layout as at
from artgrove.trees.kernels.layout import (
    BOXES,
    METRICS,
    NODES,
    OBLIQUES,
    TERMS,
    TreeArrays,
    list_lengths,
    shift_links,
)
from artgrove.trees.kernels.sharing import find_copies, list_boxes
from artgrove.trees.kernels.undo import SavedPaths

MAX_SLOTS = 16  # labels counted at a node
SIZE_COST, WEBER_ALPHA = 0.3, 1e-4  # the choice parameter of tuned and of classic networks
_PATH_ROOM = 128  # nodes, and as many boxes, for each path that is saved
_LENGTHS = (NODES, NODES, NODES, BOXES, BOXES, BOXES, METRICS, OBLIQUES)  # of the first members
# The columns of two arrays, under the names that they have outside this package.
_COLUMNS = {
    "nodes": ("node_kind", "node_test", "node_level", "first_child", "first_box", "node_rows"),
    "boxes": ("box_label", "next_box", "box_size"),
}


def slots_for(classes: int) -> int:
    """One to spare, for a class that comes when the budget leaves no room for more."""
    return min(classes + 1, MAX_SLOTS)


def item_bytes(width: int, slots: int) -> Longs:
    return np.array([24 + 6 * slots, 16 + 4 * width, 2 * width, 8 * TERMS])


def allocate(room: Sequence[int] | Longs, width: int, slots: int, classic: bool) -> TreeArrays:
    """Empty arrays. Pages that are never written take no memory."""
    return TreeArrays(
        np.empty((room[NODES], at.COLUMNS), np.int32),
        np.empty((room[NODES], slots), np.int16),
        np.empty((room[NODES], slots), np.float32),
        np.empty((room[BOXES], 2, width), np.int16),
        np.empty((room[BOXES], 3), np.int32),
        np.empty(room[BOXES], np.float32),
        np.empty((room[METRICS], width), np.int16),
        np.empty((room[OBLIQUES], 2, TERMS), np.int32),
        np.zeros(4, np.int64),
        item_bytes(width, slots),
        classic,
        WEBER_ALPHA if classic else SIZE_COST,
    )


def _with_arrays(trees: TreeArrays, arrays: Sequence[np.ndarray], used: Longs) -> TreeArrays:
    return TreeArrays._make([*arrays, used, *trees[len(arrays) + 1 :]])


def _arrays(trees: TreeArrays) -> list[tuple[Any, int]]:
    """Each array, with how much of it is in use."""
    used = trees.used.tolist()
    return [(array, used[length]) for array, length in zip(trees, _LENGTHS, strict=False)]


def trimmed(trees: TreeArrays, copy: bool = False) -> TreeArrays:
    """What is in use, as views or as copies."""
    arrays = [array[:used].copy() if copy else array[:used] for array, used in _arrays(trees)]
    return _with_arrays(trees, arrays, trees.used.copy())


def enlarged(trees: TreeArrays) -> TreeArrays:
    """A copy with room for as much again, and for any single step of learning."""
    if _is_shared(trees):
        trees = trees._replace(corners=corners_of(trees), boxes=trees.boxes[:, : at.LOW])
    arrays = []
    for array, used in _arrays(trees):
        arrays.append(np.empty((2 * (used + at.MAX_BOXES), *array.shape[1:]), array.dtype))
        arrays[-1][:used] = array[:used]
    return _with_arrays(trees, arrays, trees.used.copy())


def room_for_paths(trees: TreeArrays, paths: int) -> SavedPaths:
    room, slots = _PATH_ROOM * paths, trees.tallies.shape[1]
    copies = allocate([room, room, 0, 0], trees.metrics.shape[1], slots, trees.classic)
    return SavedPaths(copies, np.empty(room, np.int64), np.empty(room, np.int64))


def restore_paths(trees: TreeArrays, saved: SavedPaths, used: Longs) -> None:
    """Undo the learning of the rows whose paths were saved, when so many entries were in use."""
    places = {NODES: saved.nodes, BOXES: saved.boxes}
    for array, (copies, count), kind in zip(trees, _arrays(saved.copies), _LENGTHS, strict=False):
        if count:
            array[places[kind][:count]] = copies[:count]  # type: ignore[index]
    trees.used[:] = used


def joined(parts: Sequence[TreeArrays]) -> tuple[TreeArrays, Longs]:
    """Trimmed trees in one set of arrays, and where the nodes of each now start."""
    starts = np.cumsum([[0] * 4, *(part.used for part in parts)], axis=0)
    arrays = list(map(np.concatenate, list(zip(*parts, strict=True))[: len(_LENGTHS)]))
    whole = _with_arrays(parts[0], arrays, starts[-1].copy())
    shift_links(whole.nodes, whole.boxes, starts)
    return whole, starts[:-1, NODES]


def _is_shared(trees: TreeArrays) -> bool:
    return bool(trees.corners.shape[1] == 1)


def corners_of(trees: TreeArrays, boxes: Any = slice(None)) -> Shorts:
    """(boxes, 2, width), whether or not they are shared."""
    if _is_shared(trees):
        return trees.corners[:, 0].take(trees.boxes[boxes, at.LOW :], axis=0)
    return trees.corners[boxes]


def shared(trees: TreeArrays) -> TreeArrays:
    """The same trees with each row stored once, and with the boxes of a node side by side."""
    if _is_shared(trees):
        return trees
    order, firsts = np.empty((2, len(trees.boxes)), np.int32)
    table = np.full(2 << len(firsts).bit_length(), -1, np.int32)
    find_copies(np.require(trees.corners, None, ["C", "W"]).view(np.int64), table, firsts)
    nodes, listed = trees.nodes.copy(), trees.nodes[:, at.BOX] >= 0
    boxes = np.require(trees.boxes, None, ["C", "W"])
    order = order[: list_boxes(boxes, nodes[listed, at.BOX], order)]
    boxes, firsts = boxes.take(order, axis=0), firsts[order]
    last = boxes[:, at.NEXT] < 0
    boxes[:, at.NEXT] = np.where(last, -1, np.arange(1, len(order) + 1))
    nodes[listed, at.BOX] = np.flatnonzero(np.r_[True, last[:-1]])
    wanted = np.bincount(firsts + 1, minlength=len(trees.boxes) + 1)[1:] > 0
    box_row = np.where(firsts < 0, -1, wanted.cumsum()[firsts] - 1)
    used = trees.used.copy()
    used[BOXES] = len(order)
    trees = trees._replace(nodes=nodes, boxes=boxes, mass=trees.mass[order], used=used)
    wide = trees.corners.take(order[firsts < 0], axis=0)
    return _with_shared(trees, box_row, trees.corners[wanted, 0], wide)


def _with_shared(trees: TreeArrays, box_row: Longs, rows: Shorts, corners: Shorts) -> TreeArrays:
    """A box is one of the `rows`, or with −1 has the next pair of `corners`."""
    wide = box_row < 0
    low = np.where(wide, len(rows) + 2 * wide.cumsum() - 2, box_row)
    boxes = np.column_stack([trees.boxes, low.astype(np.int32), (low + wide).astype(np.int32)])
    corners = np.concatenate([rows, corners.reshape(-1, rows.shape[1])])
    return trees._replace(corners=corners[:, None], boxes=boxes)


def relabelled(trees: TreeArrays, places: Longs, slots: int) -> TreeArrays:
    """The trees with each class at its place in a longer list of classes."""
    more, boxes = ((0, 0), (0, slots - trees.tallies.shape[1])), trees.boxes.copy()
    boxes[:, at.LABEL] = places[boxes[:, at.LABEL]]
    labels = np.pad(places.astype(np.int16)[trees.tally_labels], more)
    trees = trees._replace(tally_labels=labels, tallies=np.pad(trees.tallies, more), boxes=boxes)
    return trees._replace(item_bytes=item_bytes(trees.metrics.shape[1], slots))


def widened(trees: TreeArrays, width: int, first: int, absent: Shorts) -> TreeArrays:
    """The trees with features from `first` on, whose values were `absent` in earlier rows."""
    more, added = (0, width - trees.metrics.shape[1]), slice(first, min(first + len(absent), width))
    corners = np.pad(trees.corners, ((0, 0), (0, 0), more))
    metrics = np.pad(trees.metrics, ((0, 0), more))
    count = corners[0, 0, added].size
    corners[:, :, added] = absent[:count]
    # Each gets a metric's mean weight, as far as the sum allows.
    sums = metrics.sum(axis=1, keepdims=True)
    spare = np.maximum(at.METRIC_LIMIT - sums, 0) // (2 * max(count, 1))
    metrics[:, added] = np.minimum(sums // min(first, width), spare)
    sizes = item_bytes(width, trees.tallies.shape[1])
    return trees._replace(corners=corners, metrics=metrics, item_bytes=sizes)


def to_named(trees: TreeArrays) -> dict[str, Any]:
    """The members by name, with each column of nodes and boxes as an array of its own."""
    trees = shared(trees)
    named, (low, high) = trees._asdict(), trees.boxes[:, at.LOW :].T
    for array, names in _COLUMNS.items():
        named |= zip(names, named.pop(array).T, strict=False)
    rows, corners = np.split(trees.corners[:, 0], [len(trees.corners) - 2 * (high > low).sum()])
    named["corners"] = corners.reshape(-1, 2, rows.shape[1])
    return named | {"rows": rows, "box_row": np.where(high > low, -1, low)}


def from_named(named: dict[str, Any]) -> TreeArrays:
    for array, names in _COLUMNS.items():
        named[array] = np.stack([named.pop(name) for name in names], axis=1)
    used = np.array([len(named[name]) for name in ("nodes", "boxes", "metrics", "terms")])
    sizes = item_bytes(named["metrics"].shape[1], named["tallies"].shape[1])
    box_row, rows, corners = named.pop("box_row"), named.pop("rows"), named["corners"]
    require(within(box_row, -1, len(rows) - 1) and box_row.shape == (used[BOXES],), "boxes")
    require(corners.shape == ((box_row < 0).sum(), 2, *rows.shape[1:]), "boxes")
    require((corners[:, 0] <= corners[:, 1]).all(), "boxes")
    trees = TreeArrays(used=used, item_bytes=sizes, **named)
    return _with_shared(trees, box_row, rows, corners) if len(rows) else trees


def branches(trees: TreeArrays) -> Longs:
    """Two for a cut, and the count of boxes for a network."""
    networks = np.isin(trees.nodes[:, at.KIND], (at.LEAF, at.ROUTER))
    counts = np.full(len(trees.nodes), 2)
    counts[networks] = list_lengths(trees.boxes, trees.nodes[networks, at.BOX])
    return counts


def check(trees: TreeArrays, width: int, features: int, classes: int) -> None:
    """Make sure that every walk through the trees stays in bounds, and ends."""
    require(0 < trees.tallies.shape[-1] <= MAX_SLOTS, "counts")
    model = allocate([0] * 4, width, trees.tallies.shape[-1], trees.classic)
    require(trees.corners.shape[2:] == (width,), "tree arrays")
    for (array, used), (empty, _) in zip(_arrays(trees), _arrays(model), strict=True):
        of_boxes = array is trees.corners or array is trees.boxes  # which `from_named` has shaped
        require(of_boxes or array.shape == (used, *empty.shape[1:]), "tree arrays")
    require(0 < trees.alpha <= 1 and 1e-6 <= trees.near <= 1, "choice")
    nodes, links = trees.nodes, trees.boxes[:, at.NEXT]
    kind, test = nodes[:, at.KIND], nodes[:, at.TEST]
    networks = (kind == at.LEAF) | (kind == at.ROUTER)
    require(len(nodes) > 0 and within(kind, at.LEAF, at.ROUTER), "nodes")
    require(within(test[kind == at.CUT], 0, features - 1), "nodes")
    require(within(test[kind == at.OBLIQUE], 0, len(trees.terms) - 1), "nodes")
    require(within(test[networks], 0, len(trees.metrics) - 1), "nodes")
    require(within(nodes[networks, at.LEVEL], 1, 2**31), "nodes")
    require(within(nodes[:, at.CHILD], 0, len(nodes) - 1), "children")
    require(within(trees.terms[:, 0], 0, features - 1), "cuts")
    heads = nodes[networks, at.BOX]
    require(within(heads, 0, len(links) - 1) and within(links, -1, len(links) - 1), "boxes")
    # A list cannot loop if nothing points to a box twice.
    require(within(np.bincount(np.r_[heads, links[links >= 0]]), 0, 1), "boxes")
    counts, inner = branches(trees), np.flatnonzero(kind != at.LEAF)
    require(within(counts, 1, at.MAX_BOXES), "boxes")
    first = nodes[inner, at.CHILD].astype(np.int64)
    require(((first > inner) & (first + counts[inner] <= len(nodes))).all(), "children")
    require(within(trees.boxes[:, at.LABEL], 0, classes - 1), "labels")
    require(within(trees.tally_labels, 0, classes - 1) and within(trees.tallies, 0, 1e30), "counts")
    require(within(trees.mass, 1e-37, 1e30) and within(trees.boxes[:, at.SIZE], 0, 2**31), "boxes")
    reach = at.TAIL + at.UNIT // 2
    require(within(trees.corners, -reach, reach), "boxes")
    require(within(nodes[~networks, at.BOX], -1, -1), "boxes")
    require(within(trees.metrics, 0, 32767), "metrics")
    require(within(trees.metrics.sum(axis=1), 0, at.METRIC_LIMIT), "metrics")
    require(within(np.abs(trees.terms[:, 1].astype(np.int64)).sum(axis=1), 0, 2**15), "cuts")
