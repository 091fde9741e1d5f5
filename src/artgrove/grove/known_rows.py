"""In a table with copies of rows, the answer for one more copy.

Every other part is stacked and calibrated with copies held out together, and so is true for new
rows. A row that equals training rows gets their targets too, as far as the copies bear that out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.core.copies import cell_hashes
from artgrove.encoding.record import Record
from artgrove.kernels.arrays import Doubles, Ints, Longs
from artgrove.kernels.checks import require, within
from artgrove.kernels.index import factorize, places_of, table_of

_PRIOR_ROWS = 4.0 ** np.arange(-2, 3)
_FEWEST_REPEATS = 20
_GAIN = 0.01  # of the squared error, below which the rows are not worth keeping


@dataclass
class KnownRows(Record):
    keys: Longs  # a hash of each distinct row
    sums: Doubles  # of their targets, which for classes are indicators, and last of their weights
    prior_rows: float  # that the rest of the model counts as
    overwritten: ClassVar = ("sums",)

    @classmethod
    def fit(
        cls, batch: Batch, targets: Doubles, rows: Longs, answers: Doubles, budget: int
    ) -> "KnownRows | None":
        """`targets` has a column for each output, and `answers` are those for held-out `rows`."""
        keys, codes = factorize(cell_hashes(batch.matrix))
        if 8 * len(keys) * (targets.shape[1] + 2) > budget:
            return None
        own = (
            np.column_stack([targets, np.ones(len(codes))])
            * (batch.weights / batch.weights.mean())[:, None]
        )
        sums = np.column_stack([np.bincount(codes, column) for column in own.T]).astype(np.float64)
        others = (sums[codes[rows]] - own[rows]).clip([-np.inf] * targets.shape[1] + [0])
        errors = [
            np.square(_mixed(answers, others, prior) - targets[rows]).sum() for prior in _PRIOR_ROWS
        ]
        gains = min(errors) < (1 - _GAIN) * np.square(answers - targets[rows]).sum()
        if not gains or np.count_nonzero(np.bincount(codes)[codes[rows]] > 1) < _FEWEST_REPEATS:
            return None
        return cls(keys, sums, float(_PRIOR_ROWS[np.argmin(errors)]))

    def mixed(self, answers: Doubles, matrix: Doubles) -> Doubles:
        rows, places = self._found(matrix)
        answers[rows] = _mixed(answers[rows], self.sums[places], self.prior_rows)
        return answers

    def model_shares(self, matrix: Doubles) -> Doubles:
        """How much of each row's answer is left to the rest of the model."""
        (rows, places), shares = self._found(matrix), np.ones(len(matrix))
        shares[rows] = self.prior_rows / (self.sums[places, -1] + self.prior_rows)
        return shares

    def add(self, matrix: Doubles, targets: Doubles, weights: Doubles) -> None:
        """Later rows count where they equal known ones, whose answers would otherwise be stuck."""
        rows, places = self._found(matrix)
        own = np.column_stack([targets[rows], np.ones(len(rows))])
        np.add.at(self.sums, places, own * weights[rows, None].clip(max=1e6))

    def _found(self, matrix: Doubles) -> tuple[Longs, Longs]:
        places = places_of(self._table, self.keys, cell_hashes(matrix))
        return np.flatnonzero(places >= 0), places[places >= 0]

    @cached_property
    def _table(self) -> Ints:
        return table_of(self.keys)

    def check(self, outputs: int) -> None:
        require(
            self.keys.ndim == 1 and self.sums.shape == (len(self.keys), outputs + 1), "known rows"
        )
        require(
            within(self.sums, -1e100, 1e100) and within(self.sums[:, -1], 0, 1e100), "known rows"
        )
        require(0 < self.prior_rows < 1e6, "known rows")


def _mixed(answers: Doubles, sums: Doubles, prior_rows: float) -> Doubles:
    return (sums[:, :-1] + prior_rows * answers) / (sums[:, -1:] + prior_rows)
