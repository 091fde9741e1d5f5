"""Cells of a kind that training never showed: a missing one in a full column, or a new level.

No tree has learned what such a cell means, and each would take it for some usual value. So the
answer is averaged over values that the column did have.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.encoding.coding import spread_sample
from artgrove.encoding.features import column_ranges
from artgrove.encoding.schema import UNSEEN, Schema
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.kernels.checks import require, within
from artgrove.kernels.jit import kernel

_DRAWS = 16
FEW = 5  # examples, below which nothing has been learned of a kind of cell
_CELLS = 2**20  # of made-up rows at once


@kernel
def _unknown(matrix: Doubles, missing: Longs, closed: Flags) -> tuple[Flags, Flags]:
    """Which rows have such a cell, and which cells those are."""
    rows, cells = np.zeros(len(matrix), np.bool_), np.empty((len(matrix), len(missing)), np.bool_)
    for row in range(len(matrix)):
        found = False
        for column in range(len(missing)):
            cell = matrix[row, column]
            cells[row, column] = (cell != cell) & (missing[column] < FEW) | closed[column] & (
                cell == UNSEEN
            )
            found |= cells[row, column]
        rows[row] = found
    return rows, cells


@dataclass
class Background:
    values: Doubles  # (draws, columns). A draw has quantiles within one class, and is no real row
    weights: Doubles  # of the draws, by which each class has its share
    missing: Longs  # cells of each column so far
    closed: Flags  # levels, of which hardly any was seen only once

    @classmethod
    def learn(cls, batch: Batch, rng: np.random.Generator) -> "Background":
        schema, count = batch.schema, len(batch.schema.columns)
        closed = np.zeros(count, bool)
        for place, column in enumerate(schema.inputs):
            if column.levels and place not in schema.words:
                cells = batch.matrix[:, place]
                closed[place] = (
                    np.count_nonzero(np.bincount(cells[cells >= 0].astype(np.int64)) == 1) < FEW
                )
        if batch.targets is not None:  # a median for each bin would hide most of a column's spread
            batch = batch._replace(classes=batch.classes[:1], labels=0 * batch.labels)
        shares = batch.class_weights
        # Rare classes get more than their share of the draws, and less weight in each.
        ends = np.sqrt(shares).cumsum()
        labels, draws = np.unique(
            ends.searchsorted((np.arange(_DRAWS) + 0.5) / _DRAWS * ends[-1]), return_counts=True
        )
        values = []
        for label, own in zip(labels, draws, strict=True):
            rows = np.flatnonzero(batch.labels == label)
            cells = np.sort(batch.matrix[rows[spread_sample(len(rows), 512)], :count], axis=0)
            places = (np.arange(own)[:, None] + 0.5) / own * (~np.isnan(cells)).sum(axis=0)
            values.append(
                rng.permuted(np.take_along_axis(cells, places.astype(np.int64), 0), axis=0)
            )
        weights = np.repeat(shares[labels] / draws, draws)
        return cls(
            np.vstack(values), weights / weights.sum(), _missing(batch.matrix, count), closed
        )

    def count(self, matrix: Doubles) -> None:
        self.missing = self.missing + _missing(matrix, len(self.missing))

    def usual_cells(self) -> Doubles:
        """(2, columns): a value that `average` would replace, or NaN; and 1 if it would a gap."""
        return np.array([np.where(self.closed, UNSEEN, np.nan), self.missing < FEW])

    def average(self, answer: Callable[[Doubles], Doubles], matrix: Doubles) -> Doubles:
        """`answer` gives a row of numbers for each row of a matrix."""
        found, cells = _unknown(matrix, self.missing, self.closed)
        answers, (rows,) = answer(matrix), found.nonzero()
        step = _CELLS // (len(self.weights) * matrix.shape[1]) + 1
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            made_up = np.repeat(matrix[None, some], len(self.weights), axis=0)
            np.copyto(made_up[:, :, : len(self.missing)], self.values[:, None], where=cells[some])
            each = answer(made_up.reshape(-1, matrix.shape[1])).reshape(
                len(self.weights), len(some), -1
            )
            answers[some] = sum(map(np.multiply, self.weights, each))
        return answers

    def check(self, schema: Schema) -> None:
        draws, count = self.values.shape
        require(
            self.missing.shape == self.closed.shape == (count,) and count <= len(schema.columns),
            "background",
        )
        require(self.weights.shape == (draws,) and within(self.weights, 1e-300, 1), "background")
        require(draws > 0 and within(np.nan_to_num(self.values), -1e300, 1e300), "background")


def _missing(matrix: Doubles, count: int) -> Longs:
    return column_ranges(matrix)[2, :count].astype(np.int64)
