"""Decide what a column holds from its first cells, and hold every later cell to that."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from artgrove.encoding.dtypes import declared_order
from artgrove.encoding.parsing import spell_values
from artgrove.encoding.patterns import MISSING, TRUTHS
from artgrove.encoding.schema import Column
from artgrove.encoding.vectors import list_lengths
from artgrove.io import numbers
from artgrove.io.conventions import Conventions
from artgrove.io.dates import date_shaped, read_dates, with_centuries, zone_of
from artgrove.io.grid import CellError, CellTypeError, blanked, stripped
from artgrove.io.levels import BOOLEAN, Levels
from artgrove.io.non_data import holds_text
from artgrove.io.options import Decimal
from artgrove.io.workbook import of_type

_CHECKED_LEVELS = 200
_FEW_VALUES = 12
_ZERO_PADDED = r"^\s*0[0-9]+\s*$"


class ColumnReader:
    """For a model that can `derive`, it finds free text and vectors, and keeps categoricals."""

    def __init__(
        self, column: Column, conventions: Conventions, unit: str = "", derive: bool = False
    ) -> None:
        self.name, self.kind, self.unit = column.name, column.kind, unit
        self._known, self._conventions = column.levels, conventions
        self._levels: Levels | None = None
        self._derive = derive
        self.declared = False  # as categories, by a flag or by its type, and so never free text
        self.size = 0  # of its vectors, once that is known
        self.zone: str | None = None  # of times that are written with offsets, once that is known
        self.remarks: list[str] = []

    def read(
        self, cells: pl.Series, learning: bool = True, original: pl.Series | None = None
    ) -> pl.Series:
        """`original` is the column in the file's own types."""
        if cells.dtype != pl.String and (typed := self._typed(cells)) is not None:
            return typed
        text = self._conventions.text(cells)
        if self.kind not in ("category", "text"):
            values = without_markers(text)
            if values.count() == 0:
                return pl.Series(dtype=pl.Null).extend_constant(None, len(text))
            if self.kind == "empty":
                self._decide(values)
                if self._derive and self.kind == "category" and holds_text(text):
                    self.kind, self.remarks = "text", []
        match self.kind:
            case "text":
                return text
            case "vector":
                raise CellError(values, values.is_not_null(), "is not a list of numbers.")
            case "number":
                return self._numbers(self._with_own_mark(values, original))
            case "boolean":
                truths = values.str.to_lowercase().replace_strict(TRUTHS, default=None)
                return self._complete(values, truths, "true or false")
            case "date":
                return self._dates(values, learning)
        if self._levels is None:
            self._levels = Levels(self._known, self._conventions.lookalikes, _CHECKED_LEVELS)
            self._levels.remarks = self.remarks
            # A model would read plain strings as the numbers or dates that they spell.
            self.declared |= learning and spell_values(
                self._known or text.drop_nulls().head(1000).to_list()
            )
        levels = self._levels.read(text, learning)
        return levels.cast(pl.Categorical) if self.declared else levels

    def _typed(self, cells: pl.Series) -> pl.Series | None:
        """A column that the file has typed already, unless the model wants another type."""
        dtype = cells.dtype
        if dtype.is_temporal() or dtype.is_numeric():
            cells = self._conventions.without_codes(cells)
        if dtype in (pl.Duration, pl.Time) and self.kind in ("empty", "number"):
            self.unit = numbers.SECONDS if self.kind == "empty" else self.unit
            cells = cells.cast(pl.Duration("us")) if dtype == pl.Time else cells
            cells, dtype = cells.dt.total_microseconds() / 1e6, pl.Float64()
        if self.unit == "%" and self._conventions.is_sheet:  # which shows 0.12 as 12%
            return None
        if dtype in (pl.Categorical, pl.Enum) and self.kind in ("empty", "category"):
            self.kind, self.declared = "category", True
            order = declared_order(cells) if self._derive else None
            if order and set(self._known) <= set(order):
                return blanked(cells, self._conventions.text(cells).is_null())
        elif dtype in (pl.List, pl.Array) and self._derive and self.kind in ("empty", "vector"):
            return self._vectors(cells)
        elif dtype.is_numeric() and self.kind in ("empty", "number"):
            floats = self._finite(cells, cells.cast(pl.Float64))
            self.kind = "number" if floats.count() else self.kind
            return floats
        elif dtype == pl.Boolean and self.kind in ("empty", "boolean", "number"):
            self.kind = "boolean" if self.kind == "empty" else self.kind
            return cells
        elif dtype in (pl.Date, pl.Datetime) and self.kind in ("empty", "date"):
            self.kind = "date"
            zone = getattr(dtype, "time_zone", None) if self._derive else None
            return cells.cast(pl.Datetime("us", zone))
        return None

    def _with_own_mark(self, values: pl.Series, original: pl.Series | None) -> pl.Series:
        """A sheet's numbers were spelt with a point, whatever mark its cells of text have."""
        if original is None or original.dtype != pl.Object or self._conventions.decimal != "comma":
            return values
        commas = values.str.replace(".", ",", literal=True)
        return commas.zip_with(of_type(original, float), values)

    def _dates(self, values: pl.Series, learning: bool) -> pl.Series:
        order = self._conventions.date_order(values)
        text = with_centuries(values, self.name, self._conventions.last_year)
        dates = self._complete(values, read_dates(text, order), "a date")
        if not (self._derive and learning):
            return dates
        if self.zone is None:  # a grove takes the hour and the weekday in the column's own zone
            self.zone = zone_of(text, dates, order)
            if self.zone is None:
                self.remarks.append("its offsets fit no one time zone, so its hours are in UTC")
            self.zone = self.zone or ""
        return dates.cast(pl.Datetime("us", self.zone or None))

    def _vectors(self, cells: pl.Series) -> pl.Series:
        lengths = list_lengths(cells)
        if lengths.count():
            self.kind, self.size = "vector", self.size or lengths.drop_nulls()[0]
        if (wrong := lengths != self.size).any():
            problem = f"is the length of this list, but the column's vectors have {self.size:,}."
            raise CellError(lengths.cast(pl.String), wrong, problem)
        return cells

    def _decide(self, values: pl.Series) -> None:
        present = values.drop_nulls()
        distinct = present.unique()
        self.kind = "category"
        if distinct.str.contains(BOOLEAN).all():
            self.kind = "boolean"
        elif not distinct.str.contains("[0-9]").any():
            return
        elif 2 * date_shaped(distinct).sum() > len(distinct) and self._mostly_dates(distinct):
            self.kind = "date"
        elif 2 * distinct.str.contains(numbers.CLOCK).sum() > len(distinct):
            self.kind, self.unit = "number", numbers.SECONDS
        elif distinct.str.contains(_ZERO_PADDED).any() and not distinct.str.contains("[.,]").any():
            self.remarks.append("its leading zeros make it text (--numeric reads numbers)")
        elif self._holds_numbers(present, distinct):
            self.kind = "number"

    @staticmethod
    def _mostly_dates(distinct: pl.Series) -> bool:
        sample = distinct.sort().gather_every(len(distinct) // 200 + 1)
        readable = read_dates(sample, "day-first").fill_null(read_dates(sample, "month-first"))
        return 2 * readable.count() > len(sample)

    def _holds_numbers(self, present: pl.Series, distinct: pl.Series) -> bool:
        """Also if some cells will not read: those then get an error, and not a silent category."""
        digits, units = numbers.split_units(distinct)
        parsed = numbers.read_digits(digits, "point")
        if parsed.has_nulls():
            parsed = parsed.fill_null(numbers.read_digits(digits, "comma"))
        units = blanked(units, parsed.is_null())
        symbols = units.filter(units != "")
        if len(symbols) > max(2, len(distinct) / 2):
            commonest = symbols.mode().sort()[0]
            if symbols.n_unique() == 1 or len(symbols) > _FEW_VALUES * symbols.n_unique():
                self.unit = commonest
        is_number = units.is_in(["", self.unit]).fill_null(False)
        words, counted = distinct.filter(~is_number), parsed.filter(is_number)
        if len(words) == 0 or self.unit:
            return True
        if len(counted) == 0:
            return False
        word_cells = present.filter(present.is_in(words.implode()))
        share, whole = len(word_cells) / len(present), (counted == counted.round()).all()
        # A scale such as 1, 2, 3, "4 or more" has few steps, and its wordy ones come back.
        recurring = (word_cells.unique_counts() >= max(3, len(present) / 50)).all()
        steps = len(distinct) <= _FEW_VALUES and words.str.contains("^[<>≤≥= ]*[0-9]").all()
        if not (whole and steps and recurring):
            if share <= 0.1 or (len(word_cells) <= 2 and share < 0.5):
                return True
            if len(counted) >= max(3, len(words) * (4 if whole else 1)):
                return True
        self.remarks.append(f"it mixes numbers with text such as {word_cells[0]!r}, so it is text")
        return False

    def _numbers(self, values: pl.Series) -> pl.Series:
        self._conventions.refuse_ambiguous(values)
        mark = self._conventions.decimal or "point"
        found = numbers.plain_numbers(values, mark)
        if self.unit == numbers.SECONDS:
            found = found.fill_null(numbers.clock_seconds(values))
        if found.null_count() > values.null_count() or self.unit == "%":
            digits, units = numbers.split_units(values)
            # A bare 0.5 in a column of percentages may be a half or half a percent.
            fitting = units.is_in([self.unit] if self.unit == "%" else ["", self.unit])
            others = blanked(numbers.read_digits(digits, mark), ~fitting)
            found = others.fill_null(found) if self.unit == numbers.SECONDS else others
            if found.null_count() > values.null_count():
                other: Decimal = "comma" if mark == "point" else "point"
                otherwise = numbers.read_digits(digits, other).is_not_null()
                if (clashing := found.is_null() & fitting & otherwise).any():
                    problem = f"does not have the decimal {mark} that is taken for this file."
                    raise CellError(values, clashing, f"{problem} Correct it, or pass --decimal.")
        wanted = f"a number in {self.unit}" if self.unit else "a number"
        return self._finite(values, self._complete(values, found, wanted))

    def _finite(self, cells: pl.Series, floats: pl.Series) -> pl.Series:
        floats = floats.fill_nan(None)
        if (huge := floats.abs() > numbers.LARGEST).any():
            advice = "Correct it, or name it with --missing."
            raise CellError(cells, huge, f"is infinite or too large. {advice}")
        return blanked(floats, floats.is_in(self._conventions.missing_numbers))

    def _complete(self, values: pl.Series, found: pl.Series, wanted: str) -> pl.Series:
        if found.null_count() > values.null_count():
            advice = (
                "Correct it, name it with --missing, or train with "
                f"--categorical {self.name!r} if the column holds categories."
            )
            wrong = found.is_null() & values.is_not_null()
            raise CellTypeError(values, wrong, f"is not {wanted}. {advice}")
        return found


def without_markers(text: pl.Series) -> pl.Series:
    """Null for the words that stand for a missing number, date or truth value."""
    return blanked(text, text.str.contains(MISSING))


def _bare_numbers(cells: pl.Series, mark: Decimal) -> np.ndarray:
    """NaN for a missing cell, and infinity for one that needs a closer look."""
    found = numbers.plain_numbers(cells, mark)
    floats = found.to_numpy(writable=True)
    if len(odd := (found.is_null() & cells.is_not_null()).arg_true()):
        text = without_markers(stripped(cells.gather(odd)))
        again = numbers.plain_numbers(text, mark).fill_null(np.inf)
        floats[odd.to_numpy()] = blanked(again, text.is_null()).to_numpy()
    return floats


def _doubles(cells: pl.Series) -> pl.Series:
    return cells if isinstance(cells.dtype, pl.Float64) else cells.cast(pl.Float64)


def read_plain(
    readers: Sequence[ColumnReader], columns: Sequence[pl.Series], conventions: Conventions
) -> dict[str, np.ndarray]:
    """The columns that hold nothing but bare numbers, by name.

    They are read as one long column, because a call for each would dominate a wide table.
    """
    found: dict[str, np.ndarray] = {}
    for typed in (False, True):
        pairs = [
            (reader, _doubles(conventions.without_codes(column)) if typed else column)
            for reader, column in zip(readers, columns, strict=True)
            if reader.kind in ("empty", "number") and reader.unit != "%"
            if (column.dtype.is_numeric() if typed else isinstance(column.dtype, pl.String))
        ]
        if not pairs or conventions.is_ambiguous or len(pairs[0][1]) == 0:
            continue
        cells, shape = pl.concat(column for _, column in pairs), (len(pairs), -1)
        floats = cells.to_numpy() if typed else _bare_numbers(cells, conventions.decimal or "point")
        matrix = floats.reshape(shape)
        if not typed and (codes := conventions.missing_numbers):
            matrix = np.where(np.isin(matrix, codes), np.nan, matrix)
        plain = np.fmax.reduce(abs(matrix), axis=1) <= numbers.LARGEST
        undecided = np.array([reader.kind == "empty" for reader, _ in pairs])
        if not typed and undecided.any():
            padded = cells.str.contains(_ZERO_PADDED).fill_null(False).to_numpy().reshape(shape)
            plain &= ~(undecided & padded.any(axis=1))
        for place in np.flatnonzero(plain):
            reader = pairs[place][0]
            reader.kind, found[reader.name] = "number", matrix[place]
    return found
