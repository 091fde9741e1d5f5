"""A bounded sample of each class, to tell familiar rows from strange ones.

Boxes cannot do that: one box may span a whole class, with all the empty space inside it.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from artgrove.encoding import coding as codings
from artgrove.encoding.features import VALUE, Coding, column_ranges, encode
from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Flags, Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.novelty.scorer import NoveltyScorer, Settings, Shape

MOST_BYTES = 2**22
MOST_POINTS = 16_384
_FEWEST_POINTS = 64
_FEWEST_OF_A_CLASS = 4
_STEPS = 32_767
_REFILL = 0.875  # of the capacity after thinning, so that thinning is rare
_GOLDEN = (5**0.5 - 1) / 2  # its multiples fill [0, 1) evenly, and follow no period in the rows
_GROWTH = 1.25  # of a class's rows or a feature's range, at which a new checkpoint is taken


class Checkpoint(NamedTuple):
    """The reference rows as they were when the scales and thresholds of novelty were last set.

    Setting those is slow, so it is not done for every row. This makes them follow from what was
    learned alone, and not from when they were asked for.
    """

    size: int  # in points: they are the first ones
    class_rows: Longs
    ends: Doubles


@dataclass
class ReferenceRows(Record):
    grid: Coding  # linear, with unit weights. It spans the ranges, and in a stream somewhat more
    ends: Doubles  # (2, features): the least and the greatest value of all rows, kept or not
    relevance: Doubles  # the model's weight for each feature
    points: Shorts  # (points, features): steps on the grid
    labels: Longs
    class_rows: Longs  # rows offered
    rates: Doubles  # the share of each class's rows that is kept
    budget: int  # bytes
    shape: Shape = field(default_factory=Shape)
    checkpoint: Checkpoint | None = None  # None: from format 1, whose answers hold until it learns

    @classmethod
    def gather(
        cls, coding: Coding, matrix: Doubles, labels: Longs, classes: int, budget: int = MOST_BYTES
    ) -> "ReferenceRows":
        """The reference rows of a model whose `coding` has the ranges of these rows."""
        grid, budget = _linear(coding), min(budget, MOST_BYTES)
        no_rows = np.empty((0, len(grid.column)), np.int16), np.empty(0, np.int64)
        class_rows, rates = np.zeros(classes, np.int64), np.ones(classes)
        new = cls(grid, grid.knots.T.copy(), coding.weight, *no_rows, class_rows, rates, budget)
        kept = new._admit(labels)
        new.points, new.labels = (_on_grid(grid, matrix[kept]), labels[kept].copy())
        new._take_checkpoint()
        return new

    def learn(self, coding: Coding, matrix: Doubles, labels: Longs) -> None:
        """Take in later rows. `coding` is the model's, with any features that they added."""
        if coding.weight is not self.relevance and not np.array_equal(
            coding.weight, self.relevance
        ):
            self.checkpoint = None
        self.relevance = coding.weight
        if len(coding.column) > len(self.grid.column):
            self._add_features(coding)
        self._widen(matrix)
        kept = self._admit(labels)
        start, stop = len(self.labels), len(self.labels) + len(labels := labels[kept])
        if stop > len(self._room[1]):
            self._room = self._enlarged(stop)
        points, names = self._room
        points[start:stop], names[start:stop] = _on_grid(self.grid, matrix[kept]), labels
        self.points, self.labels = points[:stop], names[:stop]
        last = self.checkpoint
        if not last or np.count_nonzero(self.class_rows > _GROWTH * last.class_rows):
            self._take_checkpoint()

    def branch(self) -> "ReferenceRows":
        """A copy that may learn rows before these do, if they are the ones that come next.

        The two share their scorers and their room for points, since those are only added to.
        """
        new = replace(self)
        new._room, new._scorers = self._room, self._scorers
        return new

    def stand_for(self, class_rows: Longs) -> None:
        """The rows that were offered are a sample of so many."""
        class_rows = np.maximum(class_rows, self.class_rows)
        self.rates = self.rates * np.maximum(self.class_rows, 1) / np.maximum(class_rows, 1)
        self.class_rows = class_rows
        self._take_checkpoint()

    def relabel(self, places: Longs, classes: int) -> None:
        """Move each class to its place in a longer list of classes."""
        class_rows, rates = np.zeros(classes, np.int64), np.ones(classes)
        class_rows[places], rates[places] = self.class_rows, self.rates
        self.labels, self.class_rows, self.rates = places[self.labels], class_rows, rates
        self.forget_derived()
        self._take_checkpoint()

    def shares(self) -> Doubles:
        """The points, scaled onto [0, 1] by the ranges seen."""
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        return (self.points - low) / np.maximum(high - low, 1)

    def scaled(self, coding: Coding) -> Doubles:
        """The points as another coding of the same features has them."""
        return codings.recode(self.points / _STEPS, self.grid, coding)

    def steps(self, matrix: Doubles) -> Shorts:
        """Other rows as points."""
        return _on_grid(self.grid, matrix)

    def values_of(self, feature: int) -> tuple[Doubles, float]:
        """The points' values of one feature in the user's units, and the size of a step."""
        least, greatest = self.grid.knots[feature].tolist()
        step = (greatest - least) / _STEPS
        return least + self.points[:, feature] * step, step

    def scorer(self, schema: Schema, per_class: bool) -> NoveltyScorer:
        """With `per_class`, its thresholds bound the refusal rate in each class too."""
        kept = self._scorers.get(per_class) or self._new_scorer(schema, per_class)
        scorer, features, rows = kept
        if rows != (now := int(self.class_rows.sum())):
            later = slice(len(scorer.labels), None)
            values = self._values(later, self.ends)[:, features]
            scorer = scorer.extended(values, self.labels[later], self.ends.T[features])
        self._scorers[per_class] = scorer, features, now
        return scorer

    @cached_property
    def _scorers(self) -> dict[bool, tuple[NoveltyScorer, Flags, int]]:
        """Each with the features that it uses, and the rows that had been offered by then."""
        return {}

    def _new_scorer(self, schema: Schema, per_class: bool) -> tuple[NoveltyScorer, Flags, int]:
        count, class_rows, ends = self.checkpoint or (len(self.labels), self.class_rows, self.ends)
        settings, ignored = Settings((), False, False), np.array(schema.date_parts)
        if self.checkpoint:
            settings = Settings(schema.dates, per_class, True)
            derived = np.flatnonzero(np.isin(schema.sources, schema.dates))
            ignored = derived[derived >= len(schema.inputs)]
        features = ~np.isin(self.grid.column, ignored)
        seen = self.grid._replace(knots=ends.T.copy(), weight=np.sqrt(self.relevance))
        values = self._values(slice(count), ends).compress(features, axis=1)
        scorer = NoveltyScorer(
            seen.take(features), values, self.labels[:count], class_rows, self.shape, settings
        )
        return scorer, features, int(class_rows.sum())

    def _values(self, points: slice, ends: Doubles) -> Doubles:
        least, greatest = self.grid.knots.T
        return (least + self.points[points] / _STEPS * (greatest - least)).clip(*ends)

    def _take_checkpoint(self) -> None:
        self.checkpoint = Checkpoint(len(self.labels), self.class_rows.copy(), self.ends.copy())
        self.__dict__.pop("_scorers", None)

    def check(self, schema: Schema, coding: Coding, classes: int) -> None:
        codings.check_coding(self.grid, schema)
        require(within(np.array(self.shape), 1e-6, 10), "novelty score")
        features, count = len(coding.column), self.labels.size
        require(self.grid.knots.shape == (features, 2), "reference scales")
        require(self.ends.shape == (2, features), "reference ranges")
        nested = np.array([self.grid.knots[:, 0], *self.ends, self.grid.knots[:, 1]])
        require(within(np.diff(nested, axis=0), 0, np.inf), "reference ranges")
        require(self.relevance.shape == (features,) and within(self.relevance, 0, 1), "relevance")
        require(count > 0 and self.labels.shape == (count,), "reference rows")
        require(self.points.shape == (count, features), "reference rows")
        require(within(self.points, 0, _STEPS), "reference rows")
        require(within(self.labels, 0, classes - 1), "reference rows")
        require(self.class_rows.shape == self.rates.shape == (classes,), "reference counts")
        held = np.bincount(self.labels, minlength=classes)
        require(within(self.class_rows - held, 0, 2**60), "reference counts")
        require(within(self.rates, 5e-324, 1) and 0 <= self.budget <= MOST_BYTES, "reference rates")
        if self.checkpoint:
            first, class_rows, ends = self.checkpoint
            shapes = class_rows.shape == (classes,) and ends.shape == self.ends.shape
            require(shapes and 0 < first <= count, "reference checkpoint")
            nested = np.array([self.ends[0], *ends, self.ends[1]])
            require(within(np.diff(nested, axis=0), 0, np.inf), "reference checkpoint")
            earlier = np.bincount(self.labels[:first], minlength=classes)
            require(within(class_rows - earlier, 0, 2**60), "reference checkpoint")
            require(bool(earlier[self.labels].all()), "reference checkpoint")

    @property
    def capacity(self) -> int:
        affordable = min(self.budget // (2 * len(self.grid.column) + 8), MOST_POINTS)
        return max(affordable, _FEWEST_POINTS, 2 * _FEWEST_OF_A_CLASS * len(self.rates))

    def _admit(self, labels: Longs) -> Flags | slice:
        """Count arriving rows, make room, and say which of them to keep."""
        earlier, arriving = self.class_rows, np.bincount(labels, minlength=len(self.rates))
        self.class_rows = earlier + arriving
        if len(self.labels) + arriving @ self.rates > self.capacity:
            quota = even_quota(self.class_rows, _REFILL * self.capacity)
            self._thin(np.minimum(self.rates, quota / np.maximum(self.class_rows, 1)))
        rates = self.rates[labels]
        if rates.min() == 1:
            return slice(None)
        return (earlier[labels] + _ordinals(labels)) * _GOLDEN % 1 < rates

    def _thin(self, rates: Doubles) -> None:
        """Keep evenly spaced points of each class, from its first on."""
        ordinals, share = _ordinals(self.labels), (rates / self.rates)[self.labels]
        kept = np.floor(ordinals * share) > np.floor((ordinals - 1) * share)
        self.points, self.labels, self.rates = self.points[kept], self.labels[kept], rates
        self.checkpoint = None
        self.forget_derived()

    def _add_features(self, coding: Coding) -> None:
        added = slice(len(self.grid.column), None)
        grid = self.grid.joined(_linear(coding).take(added))
        self.ends = np.hstack([self.ends, grid.knots[added].T])
        self._regrid(grid)

    def _widen(self, matrix: Doubles) -> None:
        least, greatest = column_ranges(matrix)[:2].take(self.grid.column, axis=1)
        beyond = ((least < self.ends[0]) | (greatest > self.ends[1])) & (self.grid.role == VALUE)
        if not np.count_nonzero(beyond):
            return
        reached = np.minimum(least, self.ends[0]), np.maximum(greatest, self.ends[1])
        self.ends = low, high = np.where(beyond, reached, self.ends)
        if self.checkpoint and (high - low > _GROWTH * np.ptp(self.checkpoint.ends, axis=0)).any():
            self.checkpoint = None
        knots = self.grid.knots.copy()
        # With a margin, a column that keeps rising seldom has its points rounded again.
        margin, below, above = (high - low) / 2, low < knots[:, 0], high > knots[:, 1]
        if below.any() or above.any():
            knots[below, 0], knots[above, 1] = (low - margin)[below], (high + margin)[above]
            self._regrid(_linear(self.grid._replace(knots=knots.clip(-1e300, 1e300))))

    def _regrid(self, grid: Coding) -> None:
        self.points = _in_steps(self.scaled(grid))
        self.grid, self.checkpoint = grid, None
        self.forget_derived()

    @cached_property
    def _room(self) -> tuple[Shorts, Longs]:
        """The points and their labels, with room for more."""
        return self._enlarged(len(self.labels))

    def _enlarged(self, needed: int) -> tuple[Shorts, Longs]:
        room = needed + needed // 4 + 16
        return np.resize(self.points, (room, self.points.shape[1])), np.resize(self.labels, room)


def _linear(coding: Coding) -> Coding:
    knots = coding.knots.take([0, -1], axis=1)
    heights = (knots > knots[:, :1]).astype(np.float64)
    return Coding(coding.column, coding.role, coding.argument, knots, heights, np.ones(len(knots)))


def _on_grid(grid: Coding, matrix: Doubles) -> Shorts:
    return _in_steps(encode(grid, matrix)[0])[:, : len(grid.column)]


def _in_steps(shares: Doubles) -> Shorts:
    """Overwrites the shares."""
    shares *= _STEPS
    return np.rint(shares, out=shares).astype(np.int16)


def _ordinals(labels: Longs) -> Longs:
    """Each row's number within its class."""
    order, counts = labels.astype(np.int16).argsort(kind="stable"), np.bincount(labels)
    ordinals = np.empty(len(labels), np.int64)
    ordinals[order] = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    return ordinals


def even_quota(counts: Longs, total: float) -> float:
    """The cap on each count at which they add up to the total."""
    rising = np.sort(counts)
    return float(((total - rising.cumsum() + rising) / np.arange(len(rising), 0, -1)).max())
