"""Columns cut into the few bins that a rule's conditions choose from."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from artgrove.classifier_system.kernels.conditions import ANY, MAX_BINS, assign_bins
from artgrove.encoding.schema import UNSEEN, Schema
from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs
from artgrove.kernels.checks import require, within

_NUMBER_BINS = 32
_OWN_LEVELS = MAX_BINS - 2  # beside them: all other levels, and missing cells


@dataclass(frozen=True)
class Binning:
    """A number's bin is how many marks lie below it. A level's is its place among the marks.

    Levels without a mark share the next bin, and the last bin of any column is for missing cells.
    """

    ordered: Flags  # numbers, as opposed to categories
    marks: Doubles  # (columns, MAX_BINS): rising cuts or level codes, padded with infinity

    @classmethod
    def learn(cls, schema: Schema, matrix: Doubles) -> "Binning":
        ordered = np.array([column.kind != "category" for column in schema.columns])
        marks = np.full((len(ordered), MAX_BINS), np.inf)
        rising = np.sort(matrix.T)  # missing cells come last
        last_of_value = ~np.isnan(rising) & (np.roll(rising, -1, axis=1) != rising)
        last_of_value[:, -1] = ~np.isnan(rising[:, -1])
        for column, cells in enumerate(rising):
            (ends,) = last_of_value[column].nonzero()
            if ordered[column]:
                found = _cuts(cells[ends].tolist(), ends + 1)
            else:
                commonest = np.argsort(-np.diff(ends, prepend=-1), kind="stable")[:_OWN_LEVELS]
                found = sorted(cells[ends[commonest]].tolist())
            marks[column, : len(found)] = found
        return cls(ordered, marks)

    @property
    def sizes(self) -> Longs:
        return np.isfinite(self.marks).sum(axis=1) + 2

    def assign(self, matrix: Doubles) -> Bytes:
        bins = np.empty(matrix.shape, np.uint8)
        assign_bins(
            np.require(matrix, np.float64, ["C", "W"]), self.marks, self.sizes, self.ordered, bins
        )
        return bins

    def translate(self, masks: Longs, old: "Binning") -> Longs:
        """Conditions on the `old` bins, as the nearest conditions on these."""
        examples = self.marks.copy()
        for column, size in enumerate(self.sizes):
            cuts = self.marks[column, : size - 2]
            if self.ordered[column] and len(cuts):
                examples[column, 1 : size - 2] = cuts[:-1] / 2 + cuts[1:] / 2
            examples[column, size - 2] = np.inf if self.ordered[column] else UNSEEN
            examples[column, size - 1 :] = np.nan
        old_bins = old.assign(examples.T).T.astype(np.int64)
        real = np.arange(MAX_BINS) < self.sizes[:, None]
        accepted = (masks[:, :, None] >> old_bins & 1) * real
        return np.where(masks == ANY, ANY, (accepted << np.arange(MAX_BINS)).sum(axis=2))

    def check(self, columns: int) -> None:
        require(self.ordered.shape == (columns,), "bins")
        require(self.marks.shape == (columns, MAX_BINS), "bins")
        require(within(self.sizes, 2, MAX_BINS), "bins")
        require((self.marks[:, 1:] >= self.marks[:, :-1]).all(), "bins")


def _cuts(values: list[float], ranks: Longs) -> list[float]:
    """Short numbers between neighbouring values, at about equal steps of rank."""
    below: Iterable[int] = range(len(values) - 1)
    if len(values) > _NUMBER_BINS:
        steps = np.arange(1, _NUMBER_BINS) * ranks[-1] / _NUMBER_BINS
        below = np.unique(ranks.searchsorted(steps).clip(max=len(values) - 2)).tolist()
    return [_short_number(values[place], values[place + 1]) for place in below]


def _short_number(low: float, high: float) -> float:
    """A number of few digits in the middle half of the gap, so that rules print exactly."""
    middle, slack = low / 2 + high / 2, (high - low) / 4
    for digits in range(16):
        short = float(f"{middle:.{digits}e}")
        if abs(short - middle) <= slack and low <= short < high:
            return short
    return low
