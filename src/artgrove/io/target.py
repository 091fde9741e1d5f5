"""Which rows have a target. NA is a class among words, and a missing cell among numbers."""

import polars as pl

from artgrove.io import numbers
from artgrove.io.columns import without_markers
from artgrove.io.conventions import Conventions
from artgrove.io.grid import blanked
from artgrove.io.levels import BOOLEAN


class TargetCells:
    """`classes` are a fitted model's. A `declared` target is one of categories."""

    def __init__(self, conventions: Conventions, classes: list[str], declared: bool) -> None:
        self._conventions, self._classes, self._declared = conventions, classes, declared
        self.is_words: bool | None = None  # settled by the first batch that has a target

    def present(self, cells: pl.Series) -> pl.Series:
        if cells.dtype.is_nested():
            raise ValueError(f"Column {cells.name!r} holds lists or records, not single values.")
        text = self._conventions.text(cells)
        if self.is_words is None and text.count():
            known = pl.Series(self._classes, dtype=pl.String)
            labels = without_markers(pl.concat([known, text.head(10_000)]))
            self.is_words = (
                self._declared
                or labels.head(len(known)).has_nulls()
                or not _mostly_numbers(labels.drop_nulls())
            )
        if not self.is_words:
            text = without_markers(text)
            if codes := self._conventions.missing_numbers:
                text = blanked(text, text.cast(pl.Float64, strict=False).is_in(codes))
        return text.is_not_null()

    def amounts(self, cells: pl.Series) -> list[pl.Series]:
        """The cells as numbers, unless they are words: a row of totals may sum them alone."""
        if cells.dtype == pl.String and not self.is_words:
            digits = numbers.split_units(cells.str.strip_chars())[0]
            cells = numbers.read_digits(digits, self._conventions.decimal or "point")
        return [cells.cast(pl.Float64).alias("")] if cells.dtype.is_numeric() else []


def _mostly_numbers(labels: pl.Series) -> bool:
    """Or truth values, or nothing at all: what cannot have NA among its real values."""
    digits = numbers.split_units(labels)[0].is_not_null() & labels.str.contains("[0-9]")
    return (digits | labels.str.contains(BOOLEAN)).sum() >= 0.9 * len(labels)
