"""The bounded set of rows from which a grove's slow stage goes on learning.

While all rows so far fit in it, the grove is fitted anew from time to time. After that it holds a
sample of all rows, even over classes and time, and then those that the boosted trees have not yet
learned.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.core.copies import cell_hashes, row_hashes
from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Flags, Ints, Longs
from artgrove.kernels.checks import require, within
from artgrove.novelty.reference_rows import even_quota

_MOST_ROWS, _MOST_BYTES, _BUDGET_SHARE = 100_000, 2**24, 10
_LARGE_BATCH = 0.1  # of the rows last fitted on
_STREAM_BATCH = 500  # rows that a large batch of a stream has at least
_HASHES = 8192
_FEW_REPEATS = 0.02
_SMALLEST_SAMPLE = 64
NOTABLE_ROWS = 8  # of a new class, or far outside a column's range
_FAR = 2.0  # widths of a column's range
_GROWN_SHARE = 1.5  # times its earlier share
_DEVIATIONS = 3  # standard deviations of a count
_SCALE_SHARE = 2  # when scales are set, a new range gets one repeat for every so many rows


def capacity(schema: Schema, budget: int) -> int:
    return min(min(_MOST_BYTES, budget // _BUDGET_SHARE) // (8 * (schema.width + 3)), _MOST_ROWS)


@dataclass
class KeptRows(Record):
    table: Doubles  # a row's label or number, its weight, its group or −1, and then its cells
    fitted_on: int  # rows. 0 once they are more than can be kept
    streaming: bool  # whether the grove was begun with `partial_fit`
    hashes: Ints  # the lowest of all rows so far, in order: a sample that tells repeats
    class_rows: Longs  # at the last fit
    sampled: int = 0  # the first rows, whose weights stand for all that are no longer kept

    @classmethod
    def after_fit(cls, batch: Batch, budget: int, streaming: bool) -> "KeptRows":
        count, room = len(batch.labels), capacity(batch.schema, budget)
        table = _table(batch if count <= room else batch.take(slice(0)))
        class_rows = np.bincount(batch.labels, minlength=len(batch.classes))
        new = cls(table, count, streaming, _lowest(_hashes(batch)), class_rows)
        if count > room:
            new.thin(batch, room)
        return new

    def add(self, batch: Batch, single: bool) -> Batch:
        """Returns those of its rows that a model can be tried on, as they are no repeats.

        Rows that came as `single` ones are not looked at for that.
        """
        start, stop = len(self.table), len(self.table) + len(batch.labels)
        room = self.__dict__.get("_room", ())
        if len(room) < stop:  # with a quarter to spare, so that one row costs no copy of the rest
            room = self._room = np.empty((stop + min(stop, _MOST_ROWS) // 4, self.table.shape[1]))
            room[:start] = self.table
        room[start:stop] = _table(batch)
        self.table = room[:stop]
        if single:
            return batch
        hashes, earlier = _hashes(batch), self.hashes
        self.hashes = _lowest(np.r_[earlier, hashes])
        sampled = (hashes <= earlier[-1]) | (len(earlier) < _HASHES)
        repeated = np.isin(hashes, earlier)
        return (
            batch.take(sampled & ~repeated)
            if repeated.sum() > _FEW_REPEATS * sampled.sum()
            else batch
        )

    def keep_last(self, rows: int) -> None:
        self.table = self.table[max(len(self.table) - rows, self.sampled) :].copy()
        self.fitted_on, self.sampled = rows, 0
        self.forget_derived()

    def thin(self, rows: Batch, capacity: int) -> None:
        """Keep a sample of these rows, in half of the room. They must stand for all rows so far."""
        size = capacity // 2 * (capacity // 2 >= _SMALLEST_SAMPLE)
        self.table = _table(_sample(rows, size) if size else rows.take(slice(0)))
        self.fitted_on, self.sampled = 0, len(self.table)
        self.forget_derived()

    def is_due(self, arrived: int, capacity: int, one_batch: bool) -> bool:
        """Whether it will be time to learn from the rows, once so many more are added."""
        if (count := len(self.table) + arrived) > capacity:
            return True
        if not self.fitted_on:
            return one_batch and arrived > capacity // 4
        large = arrived >= max(_LARGE_BATCH * self.fitted_on, _STREAM_BATCH * self.streaming)
        return (one_batch and large) or count >= (2 + self.streaming) * self.fitted_on

    def is_outdated(self, class_rows: Longs) -> bool:
        """Whether some class has surely outgrown the share that it had at the last fit."""
        least = self._grown(class_rows)
        return bool((class_rows > least + _DEVIATIONS * np.sqrt(least) + NOTABLE_ROWS).any())

    def _grown(self, class_rows: Longs) -> Doubles:
        """The count past which each class has a much larger share of these rows."""
        return _GROWN_SHARE * self.class_rows * (class_rows.sum() / self.class_rows.sum())

    def emphasis(self, labels: Longs, class_rows: Longs) -> Doubles:
        """Factors for the weights of its rows, in a fit on a sample of so many.

        Each old row stands for many, and would drown the rows of a new class that lie around it.
        """
        stands_for = np.maximum(class_rows / np.bincount(labels, None, len(class_rows)).clip(1), 1)
        factors = np.sqrt(stands_for.max() / stands_for)
        return np.where(class_rows > self._grown(class_rows), factors, 1.0)[labels]

    def refit_soon(self) -> None:
        """Make a new fit due after a tenth more rows or, in a stream from empty, twice as many."""
        due = len(self.table) * (2 if self.streaming else 1 + _LARGE_BATCH)
        self.fitted_on = min(self.fitted_on, int(due / (2 + self.streaming)))

    def batch(self, like: Batch, first: int = 0) -> Batch:
        """The rows from the `first` on. For numbers, their labels are yet to be set."""
        table = self.table[first:]
        groups = table[:, 2].astype(np.int64)
        batch = like.with_rows(table[:, 3:].copy(), table[:, 0].copy(), table[:, 1].copy())
        if groups.max() < 0:
            return batch
        # Later rows came without groups, so each is its own.
        own = np.where(groups < 0, groups.max() + 1 + np.arange(len(groups)), groups)
        return batch._replace(groups=np.unique(own, return_inverse=True)[1])

    def convert(
        self, converted: Callable[[Doubles], Doubles], places: Longs | None, classes: int
    ) -> None:
        """Bring the rows up to date with new columns, and with each class's new place."""
        cells = self.table[:, 3:]
        if (wider := converted(cells)) is not cells or places is not None:
            self.table = np.hstack([self.table[:, :3], wider])
            self.forget_derived()
        if places is not None:
            self.table[:, 0] = places[self.table[:, 0].astype(np.int64)]
            self.class_rows = np.bincount(places, self.class_rows, classes).astype(np.int64)

    def check(self, schema: Schema, classes: int | None, labels: int) -> None:
        """`labels` counts the classes or, for a number, the bins."""
        table, counts = self.table, self.class_rows
        require(counts.shape == (labels,) and within(counts, 0, 2**60) and counts.any(), "counts")
        require(0 <= self.sampled <= len(table) * (self.fitted_on == 0), "kept rows")
        require(table.shape[1:] == (3 + schema.width,) and self.fitted_on >= 0, "kept rows")
        require(
            self.hashes.ndim == 1 and len(self.hashes) > 0 and within(table[:, 2], -1, 2**31),
            "kept rows",
        )
        check_rows(schema, classes, table[:, 3:], table[:, 0], table[:, 1])


def check_rows(
    schema: Schema, classes: int | None, matrix: Doubles, targets: Doubles, weights: Doubles
) -> None:
    """Of rows that came from a model file."""
    count, ends = len(targets), (0, classes - 1) if classes else (-1e150, 1e150)
    require(matrix.shape == (count, schema.width), "kept rows")
    require(targets.shape == weights.shape == (count,), "kept rows")
    require(within(targets, *ends) and within(weights, 5e-324, 1e300), "kept rows")
    require(within(np.nan_to_num(matrix), -1e300, 1e300), "kept rows")
    for column, cells in zip(schema.columns, np.nan_to_num(matrix).T, strict=False):
        require(not column.levels or within(cells, 0, len(column.levels) - 1), "kept rows")


def is_far(cells: Doubles, low: Doubles, high: Doubles) -> Flags:
    return (cells < low - _FAR * (high - low)) | (cells > high + _FAR * (high - low))


def scale_rows(batch: Batch) -> Longs | None:
    """The rows with repeats of those in a new range, or None if there is none or it is common.

    A scale has few knots, at quantiles. A small share of far rows would all get the same step.
    """
    numbers = [at for at, column in enumerate(batch.schema.inputs) if column.kind == "number"]
    cells = batch.matrix[:, numbers]
    earlier = cells[: len(cells) // 2 + 1]
    far = is_far(cells, np.fmin.reduce(earlier), np.fmax.reduce(earlier))
    counts = far.sum(axis=0)
    rare = (counts >= NOTABLE_ROWS) & (_SCALE_SHARE * counts < len(cells))
    if not rare.any():
        return None
    repeats = np.resize(np.flatnonzero(far[:, rare].any(axis=1)), len(cells) // _SCALE_SHARE)
    return np.r_[: len(cells), repeats]


def _sample(batch: Batch, size: int) -> Batch:
    """As many rows of each class as it has, up to one quota. They keep their order and its weight.

    Within a class a row is drawn in proportion to its weight, so the rows that an earlier sample
    stands for are as likely as later ones.
    """
    counts, rng = np.bincount(batch.labels), np.random.default_rng(len(batch.labels))
    quota, weights = max(int(even_quota(counts, size)), 1), batch.weights.copy()
    for label in np.flatnonzero(counts > quota):
        rows = rng.permutation(np.flatnonzero(batch.labels == label))
        own = weights[rows]
        # The weight of a drawn row. Heavier ones are sure to be kept, and keep their own.
        least = (np.sort(own).cumsum()[-quota:] / np.arange(1, quota + 1)).min()
        drawn = np.diff(np.floor(np.minimum(own / least, 1).cumsum() + 0.5), prepend=0) > 0
        weights[rows] = np.maximum(own, least) * drawn
    return batch._replace(weights=weights).take(weights > 0)


def _table(batch: Batch) -> Doubles:
    groups = np.full(len(batch.weights), -1) if batch.groups is None else batch.groups
    return np.column_stack([batch.numbers, batch.weights, groups, batch.matrix])


def _hashes(batch: Batch) -> Ints:
    """Of the user's own cells, which keep their places, as labels do not."""
    cells = batch.matrix[:, : len(batch.schema.inputs)]
    hashes = cell_hashes(cells) if batch.targets is None else row_hashes(cells, batch.targets)
    return (hashes >> 16).astype(np.int32)


def _lowest(hashes: Ints) -> Ints:
    return np.unique(np.sort(hashes)[: 4 * _HASHES])[:_HASHES].copy()
