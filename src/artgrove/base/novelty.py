"""Score how strange rows are, and find the score that a given share of familiar rows exceeds."""

from functools import cached_property

import numpy as np

from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.kernels.features import VALUE, Coding, encode
from artgrove.kernels.nearness import nearest_classes, overshoots, tiled
from artgrove.tables.coding import spread_sample

FAR = 1.0  # widths of its range by which a number must overshoot to be refused outright
_RARELY = 0.01  # if more of the familiar rows overshoot so much, the limit moves out
# The powers of what a distance is set against: see `Gauge._scores`.
_RIVAL, _CENTRE, _RADIUS = 0.35, 0.15, 0.3
_SLACK = 0.03  # of the usual radius; it keeps ratios of small distances tame
_PRIOR_POINTS = 2  # that the usual radius counts for in each class's own


def with_far_rows(scores: Doubles, beyond: Doubles, limit: float) -> Doubles:
    """Scores within [0, 1], but between 1 and 2 for rows that overshoot by more than `limit`."""
    return np.where(beyond > limit, 2 - 1 / (1 + np.log1p(beyond)), scores)


class Gauge:
    """Landmarks laid out for search. Distances are whole numbers, so no batch can change one."""

    def __init__(self, coding: Coding, values: Doubles, labels: Longs, class_rows: Longs) -> None:
        """`coding` is linear on the ranges seen, and `values` are the landmarks' raw features."""
        features, order = len(coding.column), labels.argsort(kind="stable")
        least, greatest = coding.knots.T
        self.coding = coding._replace(heights=(coding.knots > least[:, None]).astype(np.float64))
        self.steps = min(32_767, 2**30 // features)
        self.rounding = features  # rows no farther apart than this are the same row
        values = values[order]
        spans = np.where(greatest > least, greatest - least, 1)
        self.points = self._whole((values - least) / spans * coding.weight)
        self.tiles = tiled(self.points)
        self.beyond = _overshoots_if_left_out(coding, values, self.steps)
        self.far = max(FAR, float(np.quantile(self.beyond, 1 - _RARELY, method="lower")))

        present, self.labels, self.counts = np.unique(
            labels[order], return_inverse=True, return_counts=True
        )
        self.stands_for = class_rows[present] / self.counts
        self.starts = np.r_[0, self.counts.cumsum()]
        sums = np.add.reduceat(self.points, self.starts[:-1], dtype=np.int64)
        self.centres = np.rint(sums / self.counts[:, None]).astype(np.int16)
        spreads = np.bincount(self.labels, self._off_centre(self.points, self.labels))
        self.radius = max(spreads.sum() / len(labels), self.steps / 1000)
        self.radii = (spreads / self.radius + _PRIOR_POINTS) / (self.counts + _PRIOR_POINTS)

    def novelty(self, matrix: Doubles) -> Doubles:
        rows = self._whole(encode(self.coding, matrix)[0][:, : len(self.coding.column)])
        worst, outside = overshoots(self.coding, matrix).T
        nearest, first, second, _ = nearest_classes(self.tiles, self.starts, rows, -1).T
        # Every landmark is within the ranges, so what was clipped adds to all distances alike.
        distances = (
            np.array([first, second, self._off_centre(rows, nearest)]) + outside * self.steps
        )
        return with_far_rows(self._scores(nearest, *distances), worst, self.far)

    def threshold(self, refusal_rate: float) -> float:
        """The novelty that this share of familiar rows would exceed."""
        return min(float(np.interp(refusal_rate, *self._tail)), 1.0)

    def _scores(self, nearest: Longs, first: Doubles, second: Doubles, centre: Doubles) -> Doubles:
        """The distance to the nearest landmark, mapped onto [0, 1).

        It counts for more if another class is as near, if the row is off the centre of the nearest
        class, and if that class is tight.
        """
        second = np.minimum(second, 2 * self.steps * self.coding.weight.sum())  # if there is none
        strange = np.maximum(first - self.rounding, 0) / self.radius
        strange *= (centre / self.radius + _SLACK) ** _CENTRE
        strange /= (second / self.radius + _SLACK) ** _RIVAL * self.radii[nearest] ** _RADIUS
        return strange / (1 + strange)

    @cached_property
    def _tail(self) -> tuple[Doubles, Doubles]:
        """Rising shares of familiar rows, and the novelty that each share exceeds.

        Each landmark is scored as if it had been left out.
        """
        tried = spread_sample(len(self.points))
        rows, labels = self.points[tried], self.labels[tried]
        nearest, first, second, copies = nearest_classes(
            self.tiles, self.starts, rows, self.rounding
        ).T
        others = np.maximum(self.counts[nearest] - (nearest == labels), 1)
        centre = self._off_centre(rows, nearest) * self.counts[nearest] / others
        scores = self._scores(nearest, first, second, centre)
        # If most rows come three times, they were taught three times. Only rows with more copies
        # than is usual show that a new row may equal an old one.
        scores[copies > np.bincount(copies, 1 / copies).argmax()] = 0
        scores = with_far_rows(scores, self.beyond[tried], self.far)
        order = np.argsort(-scores, kind="stable")
        weights = self.stands_for[labels[order]]
        # A new row is as likely to fall in any of the n + 1 gaps between n scores.
        shares = weights.cumsum() / (weights.sum() + weights.mean())
        return np.r_[0, shares], np.r_[1, scores[order]]

    def _whole(self, shares: Doubles) -> Shorts:
        return np.rint(shares * self.steps).astype(np.int16, order="C")

    def _off_centre(self, rows: Shorts, labels: Longs) -> Longs:
        return np.abs(rows - self.centres[labels]).sum(axis=1, dtype=np.int64)


def _overshoots_if_left_out(coding: Coding, values: Doubles, steps: int) -> Doubles:
    """How far each row would lie outside the ranges, had it not been one of those that set them."""
    beyond, numbers = np.zeros(len(values)), np.flatnonzero(coding.role == VALUE)
    if len(values) < 3:
        return beyond
    by_feature, inner = values.T[numbers], coding.knots[numbers]
    ordered, near = np.sort(by_feature), 4 * np.diff(inner)[:, 0] / steps
    for side, (end, following) in enumerate([(0, 1), (-1, -2)]):
        knots = inner.copy()
        knots[:, side] = ordered[:, following]
        holders = by_feature.argmax(axis=1) if side else by_feature.argmin(axis=1)
        # In a thinned sample the row that set the range may be gone.
        held = np.abs(ordered[:, end] - inner[:, side]) <= near
        narrower = Coding._make(part[numbers] for part in coding)._replace(
            column=np.arange(len(numbers)), knots=knots
        )
        for holder in np.unique(holders[held]):
            row = np.where(held & (holders == holder), ordered[:, end], np.nan)
            beyond[holder] = max(beyond[holder], overshoots(narrower, row[None])[0, 0])
    return beyond
