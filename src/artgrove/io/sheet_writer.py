"""Write rows to a workbook. A value that a sheet cannot hold exactly goes as text."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any, BinaryIO

import polars as pl

from artgrove.io.column_types import as_text, plain_column, widened
from artgrove.io.exact import exact_numbers
from artgrove.io.grid import blanked
from artgrove.io.workbook import FIRST_DAY, LONG_INTEGER, ErrorValue, Formula

SHEET_ROWS, SHEET_COLUMNS, SHEET_TEXT = 1_048_575, 16_384, 32_767
_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
_FORMATS |= {timedelta: "[h]:mm:ss"}
_PER_MILLISECOND = {"ms": 1, "us": 10**3, "ns": 10**6}

# Takes the names, the columns, and by place the typed values of some columns of text.
Sink = Callable[[list[str], list[pl.Series], dict[int, pl.Series]], None]


class _Double(float):
    """XlsxWriter prints 16 digits, and a double may need 17."""

    def __format__(self, _: str) -> str:
        return repr(self).upper()


@contextmanager
def sheet_sink(file: BinaryIO) -> Iterator[Sink]:
    import xlsxwriter

    book = xlsxwriter.Workbook(file, {"constant_memory": True})
    sheet, rows = book.add_worksheet(), 0
    # Left to itself, `write` turns text into formulas and links.
    handlers: dict[type, Any] = {str: _write_text, Formula: _write_text, ErrorValue: _write_error}
    handlers[float] = _write_double
    for kind, pattern in _FORMATS.items():
        handlers[kind] = partial(_write_time, style=book.add_format({"num_format": pattern}))
    for kind, handler in handlers.items():
        sheet.add_write_handler(kind, handler)

    def write(names: list[str], columns: list[pl.Series], typed: dict[int, pl.Series]) -> None:
        nonlocal rows
        if rows + len(columns[0]) > SHEET_ROWS or len(columns) > SHEET_COLUMNS:
            raise ValueError(
                f"A sheet holds {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns, and this table "
                "has more. Write .csv or .parquet."
            )
        if rows == 0:
            sheet.write_row(0, 0, [name or None for name in names])
        lists = (_cells(column, typed.get(place)) for place, column in enumerate(columns))
        for cells in zip(*lists, strict=True):
            rows += 1
            if sheet.write_row(rows, 0, cells):
                raise ValueError(
                    f"Row {rows:,} has a cell past the {SHEET_TEXT:,} characters that a sheet "
                    "holds. Write .csv or .parquet."
                )

    try:
        with book:
            yield write
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise OSError(f"Cannot write the workbook: {error}") from None


def _write_double(sheet: Any, row: int, column: int, cell: float, *_: Any) -> int:
    return sheet.write_number(row, column, _Double(cell))


def _write_text(sheet: Any, row: int, column: int, cell: str, *_: Any) -> int:
    return sheet.write_string(row, column, cell)


def _write_error(sheet: Any, row: int, column: int, cell: str, *_: Any) -> int:
    if cell not in _ERRORS:
        return sheet.write_string(row, column, cell)
    return sheet.write_formula(row, column, f"={cell}", None, str(cell))


def _write_time(sheet: Any, row: int, column: int, cell: Any, *_: Any, style: Any) -> int:
    return sheet.write_datetime(row, column, cell, style)


def _cells(column: pl.Series, typed: pl.Series | None) -> list[Any]:
    if column.dtype in (pl.Object, pl.Boolean):
        return column.to_list()
    values = _held(column if typed is None else typed)
    if values is None:
        return as_text(column).to_list()
    if values.null_count() == column.null_count():
        return values.to_list()
    pairs = zip(values.to_list(), as_text(column).to_list(), strict=True)
    return [text if value is None else value for value, text in pairs]


def _held(cells: pl.Series) -> pl.Series | None:
    """Null where a sheet cannot hold the value, and None if it can hold no value of this type."""
    cells = plain_column(cells)
    dtype = cells.dtype
    if dtype == pl.Boolean:
        return cells
    if dtype.is_integer():
        return blanked(cells, cells.cast(pl.Float64).abs() >= LONG_INTEGER)
    if dtype.is_float():
        return blanked(floats := widened(cells), ~floats.is_finite())
    if dtype.is_decimal():
        return exact_numbers(as_text(cells), "point")
    if not dtype.is_temporal() or getattr(dtype, "time_zone", None):
        return None
    if dtype != pl.Date:  # a sheet keeps milliseconds
        ticks = _PER_MILLISECOND[getattr(dtype, "time_unit", "ns")]
        cells = blanked(cells, cells.to_physical() % ticks != 0)
    if dtype in (pl.Date, pl.Datetime):
        cells = blanked(cells, ~cells.cast(pl.Date).is_between(FIRST_DAY.date(), date.max))
    return cells
