"""The bounded set of rows from which a grove's slow stage goes on learning.

While all rows so far fit in it, the grove is fitted anew from time to time. After that it holds the
rows that the boosted trees have not yet learned.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require, within

_MOST_ROWS, _MOST_BYTES, _BUDGET_SHARE = 100_000, 2**24, 10
_LARGE_BATCH = 0.1  # of the rows last fitted on


def capacity(schema: Schema, budget: int) -> int:
    return min(min(_MOST_BYTES, budget // _BUDGET_SHARE) // (8 * (schema.width + 2)), _MOST_ROWS)


@dataclass
class KeptRows(Record):
    table: Doubles  # a row's label or number, its weight, and then its cells
    fitted_on: int  # rows. 0 once they are more than can be kept
    streaming: bool  # whether the grove was begun with `partial_fit`

    @classmethod
    def after_fit(cls, batch: Batch, budget: int, streaming: bool) -> "KeptRows":
        count = len(batch.labels) * (len(batch.labels) <= capacity(batch.schema, budget))
        return cls(_table(batch.take(slice(count))), count, streaming)

    def add(self, batch: Batch) -> None:
        start, stop = len(self.table), len(self.table) + len(batch.labels)
        room = self.__dict__.get("_room", ())
        if len(room) < stop:  # with a quarter to spare, so that one row costs no copy of the rest
            room = self._room = np.empty((stop + min(stop, _MOST_ROWS) // 4, self.table.shape[1]))
            room[:start] = self.table
        room[start:stop] = _table(batch)
        self.table = room[:stop]

    def is_due(self, arrived: int, capacity: int) -> bool:
        """Whether it is time to learn from the rows, of which so many have just been added."""
        if len(self.table) > capacity or not self.fitted_on:
            return len(self.table) > capacity or arrived > capacity // 4
        return len(self.table) >= 2 * self.fitted_on or arrived >= _LARGE_BATCH * self.fitted_on

    def refit_soon(self) -> None:
        """Make a new fit due after a tenth more rows, in place of twice as many."""
        self.fitted_on = min(self.fitted_on, int(len(self.table) * (1 + _LARGE_BATCH) / 2))

    def batch(self, like: Batch) -> Batch:
        """For numbers, its labels are yet to be set."""
        first, weights = self.table[:, 0].copy(), self.table[:, 1].copy()
        labels, targets = (
            (first.astype(np.int64), None) if like.targets is None else (like.labels[:0], first)
        )
        return Batch(like.schema, self.table[:, 2:].copy(), like.classes, labels, weights, targets)

    def convert(self, converted: Callable[[Doubles], Doubles], places: Longs | None) -> None:
        """Bring the rows up to date with new columns, and with each class's new place."""
        cells = self.table[:, 2:]
        if (wider := converted(cells)) is not cells or places is not None:
            self.table = np.hstack([self.table[:, :2], wider])
            self.forget_derived()
        if places is not None:
            self.table[:, 0] = places[self.table[:, 0].astype(np.int64)]

    def check(self, schema: Schema, classes: int | None) -> None:
        table = self.table
        require(table.shape[1:] == (2 + schema.width,) and self.fitted_on >= 0, "kept rows")
        ends = (0, classes - 1) if classes else (-1e150, 1e150)
        require(within(table[:, 0], *ends) and within(table[:, 1], 5e-324, 1e300), "kept rows")
        require(
            within(np.nan_to_num(table, posinf=np.inf, neginf=-np.inf), -1e300, 1e300), "kept rows"
        )
        for column, cells in zip(schema.columns, table[:, 2:].T, strict=False):
            require(
                not column.levels or within(np.nan_to_num(cells), 0, len(column.levels) - 1),
                "kept rows",
            )


def _table(batch: Batch) -> Doubles:
    first = batch.labels if batch.targets is None else batch.targets
    return np.column_stack([first, batch.weights, batch.matrix])
