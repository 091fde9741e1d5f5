"""The values that each column usually has, which stand in for a row's own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from artgrove.encoding.coding import spread_sample
from artgrove.encoding.features import VALUE, Coding, interpolate_rows
from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles
from artgrove.kernels.checks import require, within

DRAWS = 16
_MIDDLES = (np.arange(DRAWS) + 0.5) / DRAWS
_FEW_VALUES = 3  # are always all tried


@dataclass
class Marginals(Record):
    values: Doubles  # (DRAWS, the matrix's width): each column's quantiles, so no real row
    rows: int  # that they were taken from

    @classmethod
    def learn(cls, schema: Schema, matrix: Doubles) -> "Marginals":
        """A column's derived cells come from the same row as its own. No text is kept."""
        some, sources = matrix[spread_sample(len(matrix), 512)], schema.matrix_sources
        order = some[:, : len(schema.inputs)].argsort(axis=0)
        values = np.take_along_axis(some, order[(_MIDDLES * len(some)).astype(int)][:, sources], 0)
        for at, slots in schema.words.items():
            if schema.inputs[at].kind == "text":
                values[:, slots] = 0
        elements = np.isin(sources, list(schema.vector_sizes))
        values[:, elements] = np.random.default_rng(0).permuted(values[:, elements], axis=0)
        return cls(values, len(matrix))

    @classmethod
    def of_coding(cls, schema: Schema, coding: Coding) -> "Marginals":
        """For a file of format 1, which kept only the scales of numbers and the list of levels."""
        values = np.floor(np.outer(_MIDDLES, [len(column.levels) for column in schema.columns]))
        numbers = coding.take(coding.role == VALUE)
        heights = np.outer(_MIDDLES, numbers.heights[:, -1])
        values[:, numbers.column] = interpolate_rows(numbers.heights, numbers.knots, heights)
        return cls(values, 0)

    def extended(self, earlier: Schema, schema: Schema, matrix: Doubles) -> "Marginals":
        """From later rows, if they are as many as it was taken from."""
        if len(matrix) >= max(self.rows, 1):
            return Marginals.learn(schema, matrix)
        values = schema.converted(self.values, earlier)
        return self if values is self.values else Marginals(values, self.rows)

    def weights(self, schema: Schema, draws: int) -> Doubles:
        """(columns, DRAWS): the share of rows that each stands for, if only so many are tried."""
        if draws not in self._weights:
            cells, step = self.values[:, : len(schema.inputs)].T.copy(), DRAWS // draws
            cells[list(schema.vector_sizes)] = np.arange(DRAWS)
            first = same_cells(cells[:, :, None], cells[:, None]).argmax(axis=2)
            few = (first == np.arange(DRAWS)).sum(axis=1, keepdims=True) <= _FEW_VALUES
            few[list(schema.dates)] = True  # two dates say nothing of the usual hour or weekday
            used = np.where(few, first, first[:, np.arange(DRAWS) // step * step + step // 2])
            self._weights[draws] = (used[:, :, None] == np.arange(DRAWS)).mean(axis=1)
        return self._weights[draws]

    @cached_property
    def _weights(self) -> dict[int, Doubles]:
        return {}

    def check(self, schema: Schema) -> None:
        require(self.values.shape == (DRAWS, schema.width) and self.rows >= 0, "marginals")
        require(within(np.nan_to_num(self.values), -1e300, 1e300), "marginals")
        for column, cells in zip(schema.columns, np.nan_to_num(self.values).T, strict=False):
            require(not column.levels or within(cells, 0, len(column.levels) - 1), "marginals")


def same_cells(one: Doubles, other: Doubles) -> np.ndarray:
    return (one == other) | (np.isnan(one) & np.isnan(other))
