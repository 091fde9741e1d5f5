"""The networks at the nodes of trees. A row is measured only against those that it reaches."""

from typing import Any

import numpy as np

from artgrove.kernels.arrays import Flags, Longs, Shorts
from artgrove.store.onnx.arrays import by_blocks, full, look_up, ranges, stack, sums_at, where
from artgrove.store.onnx.graph import Tensor


def boxes_of(named: dict[str, Any], nodes: Longs) -> tuple[Longs, Longs]:
    """The boxes of these networks, one list after another, and each one's place in `nodes`."""
    steps = [np.array([named["first_box"][nodes], np.arange(len(nodes))], np.int64)]
    while steps[-1].size:
        following = np.array([named["next_box"][steps[-1][0]], steps[-1][1]])
        steps.append(following[:, following[0] >= 0])
    boxes, owners = np.hstack(steps)
    order = owners.argsort(kind="stable")
    return boxes[order], owners[order]


class Networks:
    """The boxes of the `wanted` among some nodes, which are then known by their places.

    A *visit* is one row at one node. Visits lie row by row, with `per_row` for each.
    """

    def __init__(self, named: dict[str, Any], nodes: Longs, wanted: Flags) -> None:
        self._named, networks = named, nodes[wanted]
        self.boxes, self._network = boxes_of(named, networks)
        self.counts = np.zeros(len(nodes), np.int64)
        self.counts[wanted] = np.bincount(self._network, minlength=len(networks))
        self.starts = self.counts.cumsum() - self.counts
        self._metrics = named["metrics"][named["node_test"][networks]]
        self._extents = named["node_level"][networks].astype(np.float64)

    def __bool__(self) -> bool:
        return len(self.boxes) > 0

    def winners(self, visits: Tensor, rows: Tensor, per_row: int) -> Tensor:
        """The place in its node of the box that each visit chooses, or 0 where there is none."""
        boxes, visit, costs = self._costs(visits, rows, per_row, np.float64)
        chosen = self._chosen(boxes, visit, costs, visits.length())
        return where(chosen.equals(len(self.boxes)), 0, chosen - look_up(self.starts, visits))

    def votes(
        self, visits: Tensor, rows: Tensor, per_row: int, weights: np.ndarray
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each box that is reached, its visit, and its vote.

        `weights` (nodes, 2) are those of the read-outs SHARP and SOFT.
        """
        if self._named["classic"]:
            boxes, visit, costs = self._costs(visits, rows, per_row, np.float64)
            wins = (
                self._chosen(boxes, visit, costs, visits.length()).take_along(visit).equals(boxes)
            )
            # As precise as the votes of other leaves, so that equal counts of votes are a tie.
            whole = look_up(weights[:, 0].astype(np.float32), visits).take_along(visit)
            return boxes, visit, where(wins, whole, 0).astype(np.float64)
        boxes, visit, costs = self._costs(visits, rows, per_row, np.float32)
        extents = look_up(self._extents, look_up(self._network, boxes))
        near = 1 / (costs + self._named["near"] * extents)
        near *= near
        mass, cubed = look_up(self._named["mass"][self.boxes], boxes), near * near * near
        mass = mass.astype(np.float64)
        read_outs = (lambda: cubed * cubed * mass.op("Sqrt"), lambda: near * mass)
        votes = []
        for read_out, own in zip(read_outs, weights.T, strict=True):
            if own.any():
                each = read_out()
                share = look_up(own, visits) / sums_at(visit, each, visits.length())
                votes.append(each * share.take_along(visit))
        return boxes, visit, sum(votes[1:], votes[0])

    def _chosen(self, boxes: Tensor, visit: Tensor, costs: Tensor, visits: Tensor) -> Tensor:
        """The first box of the lowest cost for each of so many visits, or the count of boxes."""
        lowest, none = _least_at(visit, costs, visits, np.inf).take_along(visit), len(self.boxes)
        return _least_at(visit, where(costs.equals(lowest), boxes, none), visits, none)

    def _costs(
        self, visits: Tensor, rows: Tensor, per_row: int, precision: type
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Gaps are added up in this precision. Only doubles settle ties as `predict` does."""
        named = self._named
        boxes, visit = ranges(look_up(self.starts, visits), look_up(self.counts, visits))
        spanned = int(np.flatnonzero(self._metrics.any(axis=0)).max(initial=0)) + 1
        corners, places = _corners(named, self.boxes)
        metrics, metric_of = _distinct(self._metrics)
        corners = corners[:, :spanned].astype(np.float32)
        metrics = metrics[:, :spanned].astype(precision)
        values = rows.columns(np.arange(spanned))

        def gaps(pairs: Tensor) -> Tensor:
            box, row = pairs.columns(0), values.take(pairs.columns(1))
            low, high = (look_up(corners, look_up(side, box)) for side in places)
            apart = (low.maximum(row) - high.minimum(row)).astype(precision)
            return (apart * look_up(metrics, look_up(metric_of, look_up(self._network, box)))).sum()

        gap = by_blocks(gaps, stack([boxes, visit / per_row]), 4 * spanned)
        gap, alpha = gap.reshape(-1).astype(np.float64), named["alpha"]
        size = look_up(named["box_size"][self.boxes].astype(np.float64), boxes)
        if not named["classic"]:
            return boxes, visit, gap + alpha * size
        extent = look_up(self._extents, look_up(self._network, boxes))
        return boxes, visit, (alpha * extent + gap) / (alpha * extent + (extent - size).maximum(0))


def _corners(named: dict[str, Any], boxes: Longs) -> tuple[Shorts, Longs]:
    """The corners that these boxes have, and the places (2, boxes) of the low and the high ones."""
    rows, row, wide = named["rows"], named["box_row"], named["box_row"] < 0
    low = np.where(wide, len(rows) + 2 * wide.cumsum() - 2, row)
    used, places = np.unique(np.r_[low[boxes], (low + wide)[boxes]], return_inverse=True)
    corners, copies = _distinct(
        np.vstack([rows, named["corners"].reshape(-1, rows.shape[1])])[used]
    )
    return corners, copies[places].reshape(2, -1)


def _distinct(rows: Shorts) -> tuple[Shorts, Longs]:
    """`np.unique` by rows, which is far quicker on their bytes."""
    _, first, places = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], True, True)
    return rows[first], places


def _least_at(places: Tensor, values: Tensor, length: Tensor, initial: float) -> Tensor:
    start = full(length, np.array(initial, values.dtype))
    return start.op("ScatterElements", places, values, reduction="min")
