"""Columns cut at round numbers, into the bins that a rule's conditions choose from."""

from dataclasses import dataclass

import numpy as np

from artgrove.encoding.schema import Column, Schema
from artgrove.explain.conditions import Condition
from artgrove.explain.rounding import roundest
from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs

_MARKS = 100  # cuts of a number, or levels that a rule may name


@dataclass(frozen=True)
class Bins:
    """A number's bin is how many marks lie below it. A level's is its place among the marks.

    Levels without a mark share the next bin. All columns keep missing cells in bin `width − 1`.
    """

    places: Longs  # of the columns in the model's table
    columns: list[Column]
    marks: list[Doubles]  # rising cuts, or rising level codes
    width: int

    @classmethod
    def learn(cls, schema: Schema, matrix: Doubles, places: Longs) -> "Bins":
        columns = [schema.columns[place] for place in places]
        marks = [_marks(one, matrix[:, place]) for one, place in zip(columns, places, strict=True)]
        return cls(places, columns, marks, max(map(len, marks)) + 2)

    @property
    def ordered(self) -> Flags:
        return np.array([column.kind != "category" for column in self.columns])

    def assign(self, matrix: Doubles) -> Bytes:
        """(columns, rows)"""
        bins = np.empty((len(self.places), len(matrix)), np.uint8)
        for own, place, marks, ordered in zip(
            bins, self.places, self.marks, self.ordered, strict=True
        ):
            cells = matrix[:, place]
            own[:] = marks.searchsorted(cells)
            if not ordered:
                own[~np.isin(cells, marks)] = len(marks)
            own[np.isnan(cells)] = self.width - 1
        return bins

    def digits(self) -> Doubles:
        """(columns, width − 1): significant digits of the cut above each bin. None is infinity."""
        digits = np.full((len(self.marks), self.width - 1), np.inf)
        for own, marks, column in zip(digits, self.marks, self.columns, strict=True):
            if column.kind == "number":
                own[: len(marks)] = [_digits(mark) for mark in marks.tolist()]
            else:
                own[: len(marks)] = 1
        return digits

    def condition(self, column: int, accepted: Flags) -> Condition:
        """The words for these bins of a column."""
        return Condition.of_bins(self.columns[column], self.marks[column], accepted)


def _marks(column: Column, cells: Doubles) -> Doubles:
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if column.kind == "category":
        values, counts = values[values >= 0], counts[values >= 0]
        return np.sort(values[np.argsort(-counts, kind="stable")[:_MARKS]])
    if len(values) < 2:
        return np.empty(0)
    if column.kind == "boolean":
        return np.zeros(1)
    kept = np.arange(len(values))
    if len(values) > _MARKS:
        # Ranks by distinct value count too, or long tails would get no cuts.
        ranks = counts.cumsum() / counts.sum() + np.linspace(0, 1, len(values))
        kept = np.unique(ranks.searchsorted(np.linspace(0, 2, _MARKS + 1)).clip(max=kept[-1]))
    lows, highs = values[kept[:-1]], values[kept[1:]]
    # In a wide gap, a cut that touched the lower value would be wrong for its near neighbours.
    gaps = highs - lows
    margins = np.where((np.diff(kept) == 1) & (gaps > 4 * np.median(gaps)), gaps / 4, 0)
    spans = zip((lows + margins).tolist(), (highs - margins).tolist(), strict=True)
    return np.unique([roundest(low, high, column.kind == "date") for low, high in spans])


def _digits(number: float) -> int:
    return len(f"{abs(number):.14e}".partition("e")[0].replace(".", "").rstrip("0")) or 1
