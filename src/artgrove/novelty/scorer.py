"""Score how strange rows are, and find the score that a given share of familiar rows exceeds."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from artgrove.encoding.coding import scaled, spread_sample
from artgrove.encoding.features import VALUE, Coding
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.novelty.distances import nearest_classes, overshoots, tiled

FAR = 1.0  # widths of its range by which a number must overshoot to be refused outright
_RARELY = 0.01  # if more of the familiar rows overshoot so much, the limit moves out


class Shape(NamedTuple):
    """The constants of the score."""

    next_class: float = 0.45  # the power of the distance to the next class
    centre: float = 0.15  # and of that to the class's centre
    slack: float = 0.03  # of the usual radius; it keeps ratios of small distances tame
    least_spread: float = 0.5  # of the usual one, added to a class's spread in each feature


def with_far_rows(scores: Doubles, beyond: Doubles, limit: float) -> Doubles:
    """Scores within [0, 1], but between 1 and 2 for rows that overshoot by more than `limit`."""
    return np.where(beyond > limit, 2 - 1 / (1 + np.log1p(beyond)), scores)


class NoveltyScorer:
    """Reference rows laid out for search. No batch can change a distance: all are integers."""

    def __init__(
        self, coding: Coding, values: Doubles, labels: Longs, class_rows: Longs, shape: Shape
    ) -> None:
        """`coding` is linear on the ranges seen, and `values` are the rows' raw features."""
        features, order = len(coding.column), labels.argsort(kind="stable")
        self.shape, (least, greatest) = shape, coding.knots.T
        self.coding = coding._replace(heights=(coding.knots > least[:, None]).astype(np.float64))
        self.steps = min(32_767, 2**30 // features)
        self.rounding = features  # rows no farther apart than this are the same row
        values, labels = values[order], labels[order]
        spans = np.where(greatest > least, greatest - least, 1)
        self.points = self._whole((values - least) / spans * coding.weight)
        self.tiles = tiled(self.points)
        self.beyond = _overshoots_if_left_out(coding, values, self.steps)
        self.far = max(FAR, float(np.quantile(self.beyond, 1 - _RARELY, method="lower")))

        present, self.labels = np.unique(labels, return_inverse=True)
        self.counts = np.bincount(self.labels)
        self.stands_for = class_rows[present] / self.counts
        self.starts = np.r_[0, self.counts.cumsum()]
        by_class = np.split(self.points, self.starts[1:-1])
        self.centres = np.array([np.median(own, axis=0) for own in by_class]).astype(np.int16)
        deviations = np.abs(self.points - self.centres[self.labels])
        self.deviations = np.add.reduceat(deviations, self.starts[:-1], dtype=np.int64)
        usual = self.deviations.sum(axis=0) / len(labels)
        self.radius = max(usual.sum(), self.steps / 1000)
        weight = np.where(coding.weight > 0, coding.weight, 1)
        self.usual_spread = weight * max((usual / weight).mean(), 1)

    def novelty(self, matrix: Doubles) -> Doubles:
        rows = self._whole(scaled(self.coding, matrix))
        worst, outside = overshoots(self.coding, matrix).T
        found = nearest_classes(self.tiles, self.starts, rows, -1)
        return with_far_rows(self._scores(rows, found, outside * self.steps), worst, self.far)

    def threshold(self, refusal_rate: float) -> float:
        """The novelty that this share of familiar rows would exceed."""
        return min(float(np.interp(refusal_rate, *self._tail)), 1.0)

    def _scores(
        self, rows: Shorts, found: Longs, clipped: Doubles | int = 0, own: Longs | int = -1
    ) -> Doubles:
        """The distance to the nearest reference row, mapped onto [0, 1).

        It counts for more in features in which that row's class varies little, if another
        class is as near, and if the row is off the class's centre. `clipped` adds to all distances.
        A row that is itself a reference row is taken out of its `own` class.
        """
        (nearest, first, second, _), shape = found.T, self.shape
        label = self.labels[nearest]
        off_centre, member = np.abs(rows - self.centres[label]), label == own
        others = np.maximum(self.counts[label] - member, 1)
        spread = (self.deviations[label] - off_centre * member[:, None]) / others[:, None]
        spread = spread / self.usual_spread + shape.least_spread
        apart = np.abs(rows - self.points[nearest]) / spread
        plain = np.maximum(first + clipped - self.rounding, 0)
        strange = np.sqrt(plain * (apart.sum(axis=1) + clipped)) / self.radius
        centre = off_centre.sum(axis=1) * self.counts[label] / others + clipped
        second = np.minimum(second, self.steps * self.coding.weight.sum()) + clipped  # may be none
        strange *= (centre / self.radius + shape.slack) ** shape.centre
        strange /= (second / self.radius + shape.slack) ** shape.next_class
        return strange / (1 + strange)

    @cached_property
    def _tail(self) -> tuple[Doubles, Doubles]:
        """Rising shares of familiar rows, and the novelty that each share exceeds.

        Each reference row is scored as if it had been left out.
        """
        tried = spread_sample(len(self.points))
        rows, labels = self.points[tried], self.labels[tried]
        found = nearest_classes(self.tiles, self.starts, rows, self.rounding)
        scores, copies = self._scores(rows, found, own=labels), found[:, -1]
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
        narrower = coding.take(numbers)._replace(column=np.arange(len(numbers)), knots=knots)
        for holder in np.unique(holders[held]):
            row = np.where(held & (holders == holder), ordered[:, end], np.nan)
            beyond[holder] = max(beyond[holder], overshoots(narrower, row[None])[0, 0])
    return beyond
