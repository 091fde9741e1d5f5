"""Score how strange rows are, and find the score that a given share of familiar rows exceeds."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from artgrove.encoding.coding import scaled, spread_sample
from artgrove.encoding.features import VALUE, Coding
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.novelty.distances import (
    TILE,
    in_steps,
    nearest_classes,
    overshoots,
    steps_for,
    tiled,
    with_date_margins,
)
from artgrove.novelty.thresholds import class_threshold, pooled_threshold

FAR = 1.0  # widths of its range by which a number must overshoot to be refused outright
_RARELY = 0.01  # if more of the familiar rows overshoot so much, the limit moves out
_SCORED, _SCORED_OF_A_CLASS = 4096, 300  # reference rows that thresholds are read from
_ROWS_PER_COMBINATION = 10  # of the columns' values, from which rows repeat of themselves


class Shape(NamedTuple):
    """The constants of the score."""

    next_class: float = 0.45  # the power of the distance to the next class
    centre: float = 0.15  # and of that to the class's centre
    slack: float = 0.03  # of the usual radius; it keeps ratios of small distances tame
    least_spread: float = 0.5  # of the usual one, added to a class's spread in each feature


class Settings(NamedTuple):
    dates: tuple[int, ...]  # columns that add nothing to a distance
    per_class: bool  # whether the refusal rate is bounded in each class too
    distinct: bool  # whether a repeated row counts once towards the threshold


def with_far_rows(scores: Doubles, beyond: Doubles, limit: float) -> Doubles:
    """Scores within [0, 1], but between 1 and 2 for rows that overshoot by more than `limit`."""
    return np.where(beyond > limit, 2 - 1 / (1 + np.log1p(beyond)), scores)


class NoveltyScorer:
    """Reference rows laid out for search. No batch can change a distance: all are integers."""

    def __init__(
        self,
        coding: Coding,
        values: Doubles,
        labels: Longs,
        class_rows: Longs,
        shape: Shape,
        settings: Settings,
    ) -> None:
        """`coding` is linear on the ranges seen, and `values` are the rows' raw features."""
        features, order = len(coding.column), labels.argsort(kind="stable")
        self.shape, self.settings = shape, settings
        self.coding = coding = coding._replace(
            heights=(coding.knots > coding.knots[:, :1]).astype(np.float64),
            weight=coding.weight
            * ~(np.isin(coding.column, settings.dates) & (coding.role == VALUE)),
        )
        self.ranges = with_date_margins(coding, settings.dates)
        self.steps = steps_for(features)
        self.rounding = features  # rows no farther apart than this are the same row
        values, labels = values[order], labels[order]
        self.points = self._points(values)

        self.classes, self.labels = np.unique(labels, return_inverse=True)
        self.counts = np.bincount(self.labels)
        self.class_rows = class_rows[self.classes]
        self.starts = np.r_[0, self.counts.cumsum()]
        by_class = np.split(self.points, self.starts[1:-1])
        self.centres = np.array([np.median(own, axis=0) for own in by_class]).astype(np.int16)
        deviations = np.abs(self.points - self.centres[self.labels])
        self.deviations = np.add.reduceat(deviations, self.starts[:-1], dtype=np.int64)
        usual = self.deviations.sum(axis=0) / len(labels)
        self.radius = max(usual.sum(), self.steps / 1000)
        weight = np.where(coding.weight > 0, coding.weight, 1)
        self.usual_spread = weight * max((usual / weight).mean(), 1)

        self.spreads = (
            self.deviations / self.counts[:, None] / self.usual_spread + shape.least_spread
        )

        self.counts_distinct = settings.distinct and not self._repeats_naturally()
        self.counted, self.copies = np.arange(len(labels)), np.ones(len(labels), np.int64)
        if self.counts_distinct:
            self.counted, self.copies = self._distinct
        self.beyond = _overshoots_if_left_out(self.ranges, values[self.counted], self.steps)
        self.far = max(FAR, float(np.quantile(self.beyond, 1 - _RARELY, method="lower")))
        self._thresholds: dict[float, float] = {}
        self._make_room(len(labels))

    def extended(self, values: Doubles, labels: Longs, knots: Doubles) -> "NoveltyScorer":
        """With more rows of the same classes and wider ranges, but the same scales and thresholds.

        The two share their arrays of points, of which each reads only its own part.
        """
        new, start, stop = copy(self), len(self.labels), len(self.labels) + len(labels)
        new.ranges = with_date_margins(self.coding._replace(knots=knots), self.settings.dates)
        new.labels = np.concatenate([self.labels, self.classes.searchsorted(labels)])
        if stop > len(self.points):
            new._make_room(stop)
        tile, lane = np.divmod(np.arange(start, stop), TILE)
        new.points[start:stop] = new.tiles[tile, :, lane] = self._points(values)
        new.sums[start:stop] = new.points[start:stop].sum(axis=1)
        return new

    def novelty(self, matrix: Doubles) -> Doubles:
        rows = in_steps(scaled(self.coding, matrix), self.steps)
        worst, outside = overshoots(self.ranges, matrix).T
        found = self._nearest(rows, -1, len(self.labels))
        return with_far_rows(self._scores(rows, found, outside * self.steps), worst, self.far)

    def threshold(self, refusal_rate: float) -> float:
        """The novelty that no more than this share of familiar rows would exceed."""
        if refusal_rate not in self._thresholds:
            scores, beyond, labels, weights = self._left_out
            with_far = with_far_rows(scores, beyond, self.far)
            found = pooled_threshold(with_far, weights, refusal_rate)
            if self.settings.per_class:
                found = max(found, class_threshold(scores, labels, refusal_rate))
            self._thresholds[refusal_rate] = found
        return self._thresholds[refusal_rate]

    def strangeness(self, matrix: Doubles, refusal_rate: float) -> Doubles:
        """Novelty on a scale that is 0 at this rate's threshold, and 1 where novelty is."""
        usual = self.usual(refusal_rate)
        return (self.novelty(matrix) - usual) / (1 - usual)

    def usual(self, refusal_rate: float) -> float:
        """The novelty at which strangeness is 0."""
        return min(self.threshold(refusal_rate), 0.99)

    def _make_room(self, needed: int) -> None:
        self.points = np.pad(self.points, ((0, needed + needed // 4 - len(self.points)), (0, 0)))
        self.tiles, self.sums = tiled(self.points)

    def _nearest(self, rows: Shorts, floor: int, count: int) -> Longs:
        """Among the first `count` points."""
        tiles = self.tiles[: -(-count // TILE)]
        return nearest_classes(
            tiles, self.sums, int(self.starts[-1]), self.labels[:count], rows, floor
        )

    def _scores(
        self,
        rows: Shorts,
        found: Longs,
        clipped: Doubles | int = 0,
        own: Longs | int = -1,
        copies: Longs | int = 1,
    ) -> Doubles:
        """The distance to the nearest reference row, mapped onto [0, 1).

        It counts for more in features in which that row's class varies little, if another
        class is as near, and if the row is off the class's centre. `clipped` adds to all distances.
        A row that is itself a reference row is taken out of its `own` class, with its `copies`.
        """
        (nearest, first, second, _), shape = found.T, self.shape
        label = self.labels[nearest]
        off_centre, member = np.abs(rows - self.centres[label]), (label == own) * copies
        others = np.maximum(self.counts[label] - member, 1)
        if member.any():
            spread = (self.deviations[label] - off_centre * member[:, None]) / others[:, None]
            spread = spread / self.usual_spread + shape.least_spread
        else:
            spread = self.spreads[label]
        apart = np.divide(np.abs(rows - self.points[nearest]), spread, out=spread)
        plain = np.maximum(first + clipped - self.rounding, 0)
        strange = np.sqrt(plain * (apart.sum(axis=1) + clipped)) / self.radius
        centre = off_centre.sum(axis=1) * self.counts[label] / others + clipped
        second = np.minimum(second, self.steps * self.coding.weight.sum()) + clipped  # may be none
        strange *= (centre / self.radius + shape.slack) ** shape.centre
        strange /= (second / self.radius + shape.slack) ** shape.next_class
        return strange / (1 + strange)

    @cached_property
    def _left_out(self) -> tuple[Doubles, Doubles, Longs, Doubles]:
        """Some reference rows' scores and overshoots if left out, their labels and weights."""
        labels = self.labels[self.counted]
        tried, counts = spread_sample(len(labels)), self.counts
        if self.settings.per_class:
            most = max(_SCORED // len(counts), _SCORED_OF_A_CLASS)
            places = (np.flatnonzero(labels == label) for label in range(len(counts)))
            tried = np.concatenate([own[spread_sample(len(own), most)] for own in places])
        rows, labels = self.points[self.counted[tried]], labels[tried]
        if self.settings.per_class or self.counts_distinct:
            counts = np.bincount(labels)
        # Rows that were added later are no part of this, whenever it is first asked for.
        found = self._nearest(rows, self.rounding, self.starts[-1])
        scores = self._scores(rows, found, own=labels, copies=self.copies[tried])
        if not self.counts_distinct:
            # If most rows come three times, they were taught three times. Only rows with more
            # copies than is usual show that a new row may equal an old one.
            copies = found[:, -1]
            scores[copies > np.bincount(copies, 1 / copies).argmax()] = 0
        return scores, self.beyond[tried], labels, self.class_rows[labels] / counts[labels]

    @cached_property
    def _distinct(self) -> tuple[Longs, Longs]:
        """The first place of each distinct row of a class, and how often it comes."""
        rows = np.column_stack([self.points, self.labels.astype(np.int32)[:, None].view(np.int16)])
        _, first, copies = np.unique(rows.view(f"V{rows[0].nbytes}"), True, return_counts=True)
        return np.sort(first), copies[first.argsort()]

    def _repeats_naturally(self) -> bool:
        """Whether the columns allow so few rows that a new one is likely to equal an old one."""
        if self._distinct[1].min() == 1:
            return False
        changes = np.count_nonzero(np.diff(np.sort(self.points, axis=0), axis=0), axis=0)
        combinations = np.log1p(np.bincount(self.coding.column, changes)).sum()
        return bool(combinations <= np.log(len(self.points) / _ROWS_PER_COMBINATION))

    def _points(self, values: Doubles) -> Shorts:
        least, greatest = self.coding.knots.T
        spans = np.where(greatest > least, greatest - least, 1)
        shares = (values.clip(least, greatest) - least) / spans * self.coding.weight
        return in_steps(shares, self.steps)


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
