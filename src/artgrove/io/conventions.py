"""How a whole file writes its cells: its decimal mark, order of dates and missing markers."""

from collections.abc import Sequence

import polars as pl

from artgrove.io.column_types import as_text
from artgrove.io.dates import evident_order, needs_order
from artgrove.io.grid import CellError, Source, blanked, stripped
from artgrove.io.numbers import evident_mark, read_digits
from artgrove.io.options import DateOrder, Decimal, Origin, ReadOptions

_SAMPLE = 20_000  # cells that usually settle the decimal mark


class Conventions:
    """Each setting comes from a flag, else from the file, else from the model's own first file."""

    def __init__(self, options: ReadOptions, origin: Origin, source: Source) -> None:
        self.decimal, self.dates = options.decimal or source.decimal, options.dates
        self.last_year = options.last_year or origin.last_year
        self.missing = [*dict.fromkeys([*origin.missing, *options.missing])]
        self._first_decimal = origin.decimal
        self.lookalikes = options.lookalikes or origin.lookalikes
        self.separator, self.is_sheet = source.separator, source.is_sheet
        # A file with another separator came from another program, with its own conventions.
        self.earlier = origin if origin.separator == source.separator else Origin()
        self._columns: Sequence[pl.Series] = ()
        self.undecided = pl.Series(dtype=pl.String)  # cells such as 1,234, while nothing tells

    @property
    def missing_numbers(self) -> list[float]:
        """Those of the markers that are numbers, with a point or with the file's own comma."""
        if not self.missing:
            return []
        markers = pl.Series(self.missing, dtype=pl.String)
        codes = markers.cast(pl.Float64, strict=False)
        if "comma" in (self.decimal, self._first_decimal):
            codes = codes.fill_null(read_digits(markers, "comma"))
        return codes.drop_nulls().to_list()

    def without_codes(self, cells: pl.Series) -> pl.Series:
        """Typed cells, with null for those that --missing names. A float matches at its width."""
        if not self.missing:
            return cells
        if cells.dtype.is_numeric():
            width = cells.dtype if cells.dtype.is_float() else pl.Float64
            codes = pl.Series(self.missing_numbers, dtype=pl.Float64).cast(width).cast(pl.Float64)
            return blanked(cells, cells.cast(pl.Float64).is_in(codes.implode()))
        text = as_text(cells)
        midnight = text.str.strip_suffix(" 00:00:00") if cells.dtype == pl.Datetime else text
        return blanked(cells, text.is_in(self.missing) | midnight.is_in(self.missing))

    def text(self, cells: pl.Series) -> pl.Series:
        """Stripped text, and null for a cell that is empty, NaN or named with --missing."""
        if cells.dtype.is_numeric():
            cells = self.without_codes(cells.fill_nan(None) if cells.dtype.is_float() else cells)
        text = stripped(cells)
        return blanked(text, text.is_in(self.missing)) if self.missing else text

    def infer(self, columns: Sequence[pl.Series]) -> None:
        """Take the next batch's columns of text that may hold numbers or dates."""
        self._columns = columns
        if self.decimal is not None or not columns:
            return
        rows = _SAMPLE // len(columns) + 1
        self.decimal = evident_mark(pl.concat(column.head(rows) for column in columns[:500]))[0]
        if self.decimal is None:
            self.decimal, self.undecided = evident_mark(pl.concat(columns))
        if self.decimal is None and len(self.undecided):
            self.decimal = self.earlier.decimal or self._customary_mark()

    def _customary_mark(self) -> Decimal | None:
        commas = self.undecided.str.contains(",", literal=True)
        if self.separator in ("comma", "") and not commas.any():
            return "point"
        # 950 beside 1.234 is how thousands look. Three decimal places would make it 950.000.
        marked = (column for column in self._columns if column.str.contains("[0-9][.,][0-9]").any())
        if any(column.str.contains("^ *[0-9]+$").any() for column in marked):
            return None
        if self.separator == "semicolon":
            return "comma" if commas.all() else None
        return None if commas.any() else "point"

    @property
    def is_ambiguous(self) -> bool:
        return self.decimal is None and len(self.undecided) > 0

    def refuse_ambiguous(self, text: pl.Series) -> None:
        if self.is_ambiguous and (ambiguous := text.is_in(self.undecided.implode())).any():
            advice = "Pass --decimal point or --decimal comma."
            raise CellError(text, ambiguous, f"has a decimal mark or a thousands mark. {advice}")

    def date_order(self, text: pl.Series) -> DateOrder:
        if self.dates is None and (either := needs_order(text)).any():
            self.dates = (
                evident_order(text)
                or evident_order(stripped(pl.concat([text, *self._columns])))
                or self.earlier.dates
            )
            if self.dates is None:
                advice = "Pass --dates day-first or --dates month-first."
                raise CellError(text, either, f"may start with the day or the month. {advice}")
        return self.dates or "day-first"
