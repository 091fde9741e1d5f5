"""Columns cut into the few bins that a rule's conditions choose from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from artgrove.encoding.rounding import roundest
from artgrove.encoding.schema import Column
from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs
from artgrove.kernels.checks import require, within
from artgrove.kernels.jit import kernel

MAX_BINS = 62  # of a column in PASS, whose conditions have a bit for each
FINE_BINS = 102  # of a column in a rule list
_QUANTILES = 32


def quantile_cuts(
    column: Column, values: Doubles, counts: Longs, short: bool = True
) -> list[float]:
    """PASS's cuts: `short` numbers between neighbouring values, at about equal steps of rank."""
    below = np.arange(len(values) - 1)
    if len(values) > _QUANTILES:
        steps = np.arange(1, _QUANTILES) * counts.sum() / _QUANTILES
        below = np.unique(counts.cumsum().searchsorted(steps).clip(max=below[-1]))
    gaps = zip(values[below].tolist(), values[below + 1].tolist(), strict=True)
    return [roundest(low, high, central=True) if short else low for low, high in gaps]


def round_cuts(column: Column, values: Doubles, counts: Longs) -> list[float]:
    """A rule list's cuts: the roundest number in each of many stretches."""
    kept = np.arange(len(values))
    if len(values) > FINE_BINS - 2:
        # Ranks by distinct value count too, or long tails would get no cuts.
        ranks = counts.cumsum() / counts.sum() + np.linspace(0, 1, len(values))
        kept = np.unique(ranks.searchsorted(np.linspace(0, 2, FINE_BINS - 1)).clip(max=kept[-1]))
    lows, highs = values[kept[:-1]], values[kept[1:]]
    # In a wide gap, a cut that touched the lower value would be wrong for its near neighbours.
    gaps = highs - lows
    margins = np.where((np.diff(kept) == 1) & (gaps > 4 * np.median(gaps)), gaps / 4, 0)
    spans = zip((lows + margins).tolist(), (highs - margins).tolist(), strict=True)
    return sorted({roundest(low, high, column.kind == "date") for low, high in spans})


@dataclass(frozen=True)
class Binning:
    """A number's bin is how many marks lie below it. A level's is its place among the marks.

    Levels without a mark share the next bin, and the last bin of any column is for missing cells.
    """

    ordered: Flags  # numbers, as opposed to categories
    marks: Doubles  # (columns, most bins): rising cuts or level codes, padded with infinity

    @classmethod
    def learn(
        cls,
        columns: Sequence[Column],
        matrix: Doubles,
        cuts: Callable[[Column, Doubles, Longs], list[float]] = quantile_cuts,
        max_bins: int = MAX_BINS,
    ) -> "Binning":
        """`cuts` gets two or more distinct values, and their counts. Levels go by frequency."""
        ordered = np.array([column.kind != "category" for column in columns])
        marks = np.full((len(columns), max_bins), np.inf)
        for column, cells, own in zip(columns, matrix.T, marks, strict=True):
            category = column.kind == "category"
            known = cells >= 0 if category else ~np.isnan(cells)
            values, counts = np.unique(cells[known], return_counts=True)
            if category:
                found = sorted(values[np.argsort(-counts, kind="stable")[: max_bins - 2]])
            else:
                found = cuts(column, values, counts) if len(values) > 1 else []
            own[: len(found)] = found
        return cls(ordered, marks)

    @property
    def sizes(self) -> Longs:
        return np.isfinite(self.marks).sum(axis=1) + 2

    @property
    def width(self) -> int:
        return int(self.sizes.max())

    def marks_of(self, column: int) -> Doubles:
        return self.marks[column, np.isfinite(self.marks[column])]

    def assign(self, matrix: Doubles) -> Bytes:
        bins = np.empty(matrix.shape, np.uint8)
        matrix = np.require(matrix, np.float64, ["C", "W"])
        _assign(matrix, self.marks, self.sizes, self.ordered, bins)
        return bins

    def check(self, columns: int) -> None:
        require(self.ordered.shape == (columns,), "bins")
        require(self.marks.shape == (columns, MAX_BINS), "bins")
        require(within(self.sizes, 2, MAX_BINS), "bins")
        require((self.marks[:, 1:] >= self.marks[:, :-1]).all(), "bins")


@kernel
def _assign(matrix: Doubles, marks: Doubles, sizes: Longs, ordered: Flags, bins: Bytes) -> None:
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            value, count, place = matrix[row, column], sizes[column] - 2, 0
            for mark in range(count):
                place += marks[column, mark] < value
            if np.isnan(value):
                place = count + 1
            elif not ordered[column] and marks[column, place] != value:
                place = count
            bins[row, column] = place
