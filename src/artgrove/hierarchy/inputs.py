"""What the estimators and selectors that stand at nodes are shown."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from artgrove.core import progress
from artgrove.core.classifier import Batch
from artgrove.core.estimator import Estimator, seeded
from artgrove.encoding.coding import check_coding, learn_coding
from artgrove.encoding.features import Coding, encode
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Flags, Longs

_FEWEST_TO_SELECT = 30  # rows; on fewer, the search would only fit noise
_UNSEEN_LEVEL = "\0"


@dataclass
class Inputs:
    coding: Coding

    @classmethod
    def learn(cls, batch: Batch) -> "Inputs":
        return cls(learn_coding(batch.schema, batch.matrix, quantiles=False))

    def table(self, reader: Any, schema: Schema, matrix: Doubles, columns: Flags) -> Any:
        """Raw columns for our own estimators, and numbers in [0, 1] with no gaps for any other."""
        if not isinstance(reader, Estimator):
            return encode(self.coding, matrix)[0].take(
                np.flatnonzero(columns[self.coding.column]), axis=1
            )
        places = np.flatnonzero(columns).tolist()
        if not any(schema.columns[place].levels for place in places):
            return matrix.take(places, axis=1)
        return pl.DataFrame([_series(schema, matrix, place) for place in places])

    def select(
        self, selector: Any, batch: Batch, rows: Longs, answers: Longs, seed: int
    ) -> Flags | None:
        """The columns that a selector keeps, if it has enough to go on."""
        if selector is None or len(rows) < _FEWEST_TO_SELECT or answers.min() == answers.max():
            return None
        selector, everything = seeded(selector, seed), np.ones(len(batch.schema.columns), bool)
        with progress.listening(None):
            selector.fit(
                self.table(selector, batch.schema, batch.matrix[rows], everything), answers
            )
        kept = selector.get_support()
        if not isinstance(selector, Estimator):
            kept = np.isin(np.arange(len(everything)), self.coding.column[kept])
        return kept if kept.any() else None

    def check(self, schema: Schema) -> None:
        check_coding(self.coding, schema)


def _series(schema: Schema, matrix: Doubles, place: int) -> pl.Series:
    column, cells = schema.columns[place], pl.Series(matrix[:, place], nan_to_null=True)
    if column.levels:
        cells = pl.Series([_UNSEEN_LEVEL, *column.levels]).gather(cells.cast(pl.Int64) + 1)
    return cells.alias(column.name)
