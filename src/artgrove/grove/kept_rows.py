"""The bounded set of rows from which a grove's slow stage goes on learning.

While all rows so far fit in it, the grove is fitted anew from time to time. After that it holds the
rows that the boosted trees have not yet learned.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.core.copies import cell_hashes, row_hashes
from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Ints, Longs
from artgrove.kernels.checks import require, within

_MOST_ROWS, _MOST_BYTES, _BUDGET_SHARE = 100_000, 2**24, 10
_LARGE_BATCH = 0.1  # of the rows last fitted on
_STREAM_BATCH = 500  # rows that a large batch of a stream has at least
_HASHES, _FEW_ROWS = 8192, 8  # a batch of fewer rows is not looked at for repeats
_FEW_REPEATS = 0.02


def capacity(schema: Schema, budget: int) -> int:
    return min(min(_MOST_BYTES, budget // _BUDGET_SHARE) // (8 * (schema.width + 3)), _MOST_ROWS)


@dataclass
class KeptRows(Record):
    table: Doubles  # a row's label or number, its weight, its group or −1, and then its cells
    fitted_on: int  # rows. 0 once they are more than can be kept
    streaming: bool  # whether the grove was begun with `partial_fit`
    hashes: Ints  # the lowest of all rows so far, in order: a sample that tells repeats

    @classmethod
    def after_fit(cls, batch: Batch, budget: int, streaming: bool) -> "KeptRows":
        count = len(batch.labels) * (len(batch.labels) <= capacity(batch.schema, budget))
        return cls(_table(batch.take(slice(count))), count, streaming, _lowest(_hashes(batch)))

    def add(self, batch: Batch) -> Batch:
        """Returns those of its rows that a model can be tried on, as they are no repeats."""
        start, stop = len(self.table), len(self.table) + len(batch.labels)
        room = self.__dict__.get("_room", ())
        if len(room) < stop:  # with a quarter to spare, so that one row costs no copy of the rest
            room = self._room = np.empty((stop + min(stop, _MOST_ROWS) // 4, self.table.shape[1]))
            room[:start] = self.table
        room[start:stop] = _table(batch)
        self.table = room[:stop]
        if len(batch.labels) < _FEW_ROWS:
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
        """With 0, the grove can no longer be fitted anew."""
        self.table, self.fitted_on = self.table[max(len(self.table) - rows, 0) :].copy(), rows
        self.forget_derived()

    def is_due(self, arrived: int, capacity: int) -> bool:
        """Whether it will be time to learn from the rows, once so many more are added."""
        count = len(self.table) + arrived
        if count > capacity or not self.fitted_on:
            return count > capacity or arrived > capacity // 4
        large = arrived >= max(_LARGE_BATCH * self.fitted_on, _STREAM_BATCH * self.streaming)
        return large or count >= (2 + self.streaming) * self.fitted_on

    def refit_soon(self) -> None:
        """Make a new fit due after a tenth more rows or, in a stream from empty, twice as many."""
        due = len(self.table) * (2 if self.streaming else 1 + _LARGE_BATCH)
        self.fitted_on = min(self.fitted_on, int(due / (2 + self.streaming)))

    def batch(self, like: Batch) -> Batch:
        """For numbers, its labels are yet to be set."""
        groups = self.table[:, 2].astype(np.int64)
        # Later rows came without groups, so each is its own.
        own = np.where(groups < 0, groups.max() + 1 + np.arange(len(groups)), groups)
        table = self.table
        batch = like.with_rows(table[:, 3:].copy(), table[:, 0].copy(), table[:, 1].copy())
        return batch._replace(groups=own if groups.max() >= 0 else None)

    def convert(self, converted: Callable[[Doubles], Doubles], places: Longs | None) -> None:
        """Bring the rows up to date with new columns, and with each class's new place."""
        cells = self.table[:, 3:]
        if (wider := converted(cells)) is not cells or places is not None:
            self.table = np.hstack([self.table[:, :3], wider])
            self.forget_derived()
        if places is not None:
            self.table[:, 0] = places[self.table[:, 0].astype(np.int64)]

    def check(self, schema: Schema, classes: int | None) -> None:
        table = self.table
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


def _table(batch: Batch) -> Doubles:
    first = batch.labels if batch.targets is None else batch.targets
    groups = np.full(len(first), -1) if batch.groups is None else batch.groups
    return np.column_stack([first, batch.weights, groups, batch.matrix])


def _hashes(batch: Batch) -> Ints:
    """Of the user's own cells, which keep their places, as labels do not."""
    cells = batch.matrix[:, : len(batch.schema.inputs)]
    hashes = cell_hashes(cells) if batch.targets is None else row_hashes(cells, batch.targets)
    return (hashes >> 16).astype(np.int32)


def _lowest(hashes: Ints) -> Ints:
    return np.unique(np.sort(hashes)[: 4 * _HASHES])[:_HASHES].copy()
