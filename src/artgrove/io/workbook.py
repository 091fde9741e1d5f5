"""A sheet of a workbook. Its cells keep their types: a column of several types holds objects."""

import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache
from html import unescape
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from artgrove.encoding.schema import folded
from artgrove.io.column_types import cell_text
from artgrove.io.grid import HEAD_ROWS, CellError, Record, Source, numbered
from artgrove.io.options import ReadOptions
from artgrove.io.text import listed

LONG_INTEGER = 10**15  # a spreadsheet shows 15 digits
FIRST_DAY = datetime(1900, 3, 1)  # before which spreadsheets disagree on dates
_DAY_ZERO = datetime(1899, 12, 31)
_DTYPES: dict[type, Any] = {str: pl.String, NoneType: pl.String, bool: pl.Boolean, date: pl.Date}
_DTYPES |= {datetime: pl.Datetime("us"), time: pl.Time, timedelta: pl.Duration("us")}
_FORMULA_CELL = re.compile(
    rb"""<(?:\w+:)?c(?=[^>]* r=["'](?P<column>[A-Z]+)(?P<row>\d+))(?P<attributes>[^>]*)(?<!/)>\s*"""
    rb"<(?:\w+:)?f\b[^>]*?(?:/>|>(?P<formula>[^<]*)<[^>]*>)\s*"
    rb"(?:<(?:\w+:)?v(?: [^>]*)?>(?P<value>[^<]*))?"
)


class ErrorValue(str):
    """A cell such as #DIV/0!, which counts as missing."""


class Formula(str):
    """A cell whose result no program has worked out."""


class Workbook(Source):
    typed = is_sheet = True

    def __init__(self, content: bytes, options: ReadOptions, expected: list[str]) -> None:
        import python_calamine as calamine

        @cache
        def load(name: str) -> Any:
            return book.get_sheet_by_name(name, load_merged_cells=False)

        def rank(sheet: Any) -> tuple[bool, bool]:
            """The first that can be seen, is not empty and has an expected name."""
            rows = load(sheet.name).to_python(nrows=HEAD_ROWS)
            cells = {folded(cell_text(cell)) for row in rows for cell in row} - {""}
            shown = sheet.visible == calamine.SheetVisibleEnum.Visible and bool(cells)
            return shown, not (expected and cells.isdisjoint(map(folded, expected)))

        try:
            book = calamine.load_workbook(io.BytesIO(content))
            sheets, names = book.sheets_metadata, book.sheet_names
            if options.sheet is not None and options.sheet not in names:
                raise ValueError(f"--sheet is one of {listed(names)}.")
            sheets = [one for one in sheets if one.typ == calamine.SheetTypeEnum.WorkSheet]
            if not sheets:
                raise ValueError("The workbook has no sheet of cells.")
            best = (one for one in sheets if len(sheets) == 1 or all(rank(one)))
            name = options.sheet or (next(best, None) or max(sheets, key=rank)).name
            self._rows = load(name).to_python(False, preserve_errors=True, empty_as_none=True)
        except calamine.CalamineError:
            raise ValueError("This is not a workbook, or it is damaged or locked.") from None
        for row, column, formula in _formulas_without_value(content, name):
            self._put(row, column, formula)
        self._error = calamine.CellError
        others = [other for other in names if other != name]
        self.format = f"sheet {name!r}" + f" (--sheet chooses {listed(others)})" * bool(others)
        self.head = [
            Record(row, ["" if cell is None else cell_text(self._own(cell)) for cell in cells])
            for row, cells in enumerate(self._rows[: (options.header_row or 0) + HEAD_ROWS], 1)
        ]

    def _put(self, row: int, column: int, cell: Any) -> None:
        """Calamine ends a sheet at its last value."""
        rows = self._rows
        width = len(rows[0]) if rows else 0
        rows += ([None] * width for _ in range(row + 1 - len(rows)))
        if column >= width:
            for cells in rows:
                cells += [None] * (column + 1 - width)
        rows[row][column] = cell

    def _own(self, cell: Any) -> Any:
        return ErrorValue(cell.value) if type(cell) is self._error else cell

    def frames(self, after: int, width: int) -> Iterator[pl.DataFrame]:
        rows, self._rows = self._rows[after:], []
        columns = zip(*rows, strict=True) if rows else [()] * width
        frame = pl.DataFrame(self._column(cells).alias(str(at)) for at, cells in enumerate(columns))
        yield numbered(frame, np.arange(len(rows)) + after + 1, width)

    def _column(self, cells: Sequence[Any]) -> pl.Series:
        types = set(map(type, cells)) - {NoneType} or {NoneType}
        if types <= {int, float}:
            floats = pl.Series(cells, dtype=pl.Float64, strict=False)
            whole = ((floats == floats.floor()) & (floats.abs() < LONG_INTEGER)).all()
            return floats.cast(pl.Int64) if whole else floats
        if time in types and any(map(_is_early, cells)):
            cells = list(map(_elapsed, cells))
            types = set(map(type, cells)) - {NoneType}
        if types == {date, datetime}:
            cells, types = list(map(_moment, cells)), {datetime}
        if len(types) == 1 and (dtype := _DTYPES.get(next(iter(types)))):
            return pl.Series(cells, dtype=dtype)
        return pl.Series(
            list(map(self._own, cells) if self._error in types else cells), dtype=pl.Object
        )

    def readable(self, frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame(_text(one) if one.dtype == pl.Object else one for one in frame)


def of_type(cells: pl.Series, kind: Any) -> pl.Series:
    """Where a column of objects holds a cell of this type."""
    return pl.Series([isinstance(cell, kind) for cell in cells.to_list()], dtype=pl.Boolean)


def only_text(cells: pl.Series, original: pl.Series) -> pl.Series:
    """Without the cells that a sheet has as numbers, which say nothing of how text writes them."""
    return cells.filter(of_type(original, str)) if isinstance(original.dtype, pl.Object) else cells


def refuse_formulas(cells: pl.Series) -> None:
    if cells.dtype == pl.Object and (formulas := of_type(cells, Formula)).any():
        advice = "Open the workbook in a spreadsheet, recalculate it and save it."
        raise CellError(cells, formulas, f"is a formula with no stored value. {advice}")


def _text(cells: pl.Series) -> pl.Series:
    absent = (NoneType, ErrorValue)
    texts = [None if type(cell) in absent else cell_text(cell) for cell in cells.to_list()]
    return pl.Series(cells.name, texts, pl.String)


def _elapsed(cell: Any) -> Any:
    """In the format h:mm, less than a day comes as a time, and more as a date in January 1900."""
    if type(cell) is time:
        return datetime.combine(_DAY_ZERO, cell) - _DAY_ZERO
    return _moment(cell) - _DAY_ZERO if _is_early(cell) else cell


def _moment(cell: Any) -> Any:
    return datetime.combine(cell, time()) if type(cell) is date else cell


def _is_early(cell: Any) -> bool:
    return isinstance(cell, date) and _moment(cell) < FIRST_DAY


def _formulas_without_value(content: bytes, sheet: str) -> Iterator[tuple[int, int, Formula]]:
    """Each with its row and column. Calamine would give an empty cell, or a 0.

    Openpyxl stores no result. XlsxWriter stores 0 for each, and asks for a calculation on opening.
    """
    xml, recalculates = _sheet_xml(content, sheet)
    if b"</f>" not in xml and b":f>" not in xml:
        return
    columns = defaultdict(list)
    for match in _FORMULA_CELL.finditer(xml):
        columns[match["column"]].append(match)
    for letters, cells in columns.items():
        column = sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1])) - 1
        zeros = recalculates and all(cell["value"] == b"0" for cell in cells)
        for cell in cells:
            is_text = re.search(rb"""t=["'](str|inlineStr)""", cell["attributes"])  # may be empty
            if zeros or not (cell["value"] or is_text):
                formula = unescape((cell["formula"] or b"").decode(errors="replace"))
                yield int(cell["row"]) - 1, column, Formula(f"={formula}")


def _sheet_xml(content: bytes, sheet: str) -> tuple[bytes, bool]:
    """And whether the workbook asks to be recalculated. Other formats than xlsx give nothing."""
    from xml.etree.ElementTree import ParseError, fromstring
    from zipfile import BadZipFile, ZipFile

    try:
        archive = ZipFile(io.BytesIO(content))
        book = fromstring(archive.read("xl/workbook.xml"))
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = next(one for one in book.iterfind(".//{*}sheet") if one.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        target = next(one.get("Target", "") for one in links if one.get("Id") == link)
        xml = archive.read(posixpath.join("/xl", target).lstrip("/"))
    except (BadZipFile, KeyError, ParseError, StopIteration):
        return b"", False
    asks = (one.get("fullCalcOnLoad") in ("1", "true") for one in book.iterfind("{*}calcPr"))
    return xml, any(asks)
