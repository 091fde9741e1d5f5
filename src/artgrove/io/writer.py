"""Write a table's rows back, in batches, with columns of answers added."""

import gzip
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from artgrove.io.atomic import replacing, scratch_folder
from artgrove.io.header import distinct_names
from artgrove.io.reader import Part

SHEET_ROWS, SHEET_COLUMNS, SHEET_TEXT = 1_048_575, 16_384, 32_767
# What a spreadsheet would compute. A signed number, or a sign on its own, is no formula.
_FORMULA = r"^\s*[=@+-]"
_HARMLESS = r"^\s*(?:[-+/=]{1,3}|[+-][$€£]?[0-9.,' \xa0]+(?:[eE][+-]?[0-9]+)?\s*[%$€£]?)\s*$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"

Sink = Callable[[pl.DataFrame], None]


@contextmanager
def table_writer(path: Path | None) -> Iterator[Callable[[Part, dict[str, Any]], None]]:
    """A function that takes a part and its added columns. No path means standard output."""
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] if path else []
    suffix = suffixes[-1] if suffixes else ""
    if suffix in (".xls", ".ods", ".json", ".jsonl", ".zip", ".feather", ".arrow"):
        raise ValueError(
            f"Cannot write {path}: the formats are .csv, .tsv, .gz, .parquet and .xlsx."
        )
    with replacing(path) if path else nullcontext(sys.stdout.buffer) as file:
        if path and suffix in (".parquet", ".pq"):
            sink, typed = _parquet(file, path), True
        elif suffix == ".xlsx":
            sink, typed = _workbook(file), True
        else:
            sink, typed = _text(file, "\t" if ".tsv" in suffixes else ",", suffix == ".gz"), False
        with sink as write:
            yield lambda part, added: write(_joined(part, added, typed, file.isatty()))


def _joined(part: Part, added: dict[str, Any], typed: bool, terminal: bool) -> pl.DataFrame:
    """The added columns keep their names, so an earlier `prediction` becomes prediction_2."""
    columns = [*part.cells.get_columns(), *pl.DataFrame(added, nan_to_null=True)]
    dtypes = part.cells.dtypes
    parsed = {
        place: values
        for place, values in zip(part.places, part.X.get_columns(), strict=True)
        if dtypes[place] == pl.String and values.dtype not in (pl.String, pl.Categorical, pl.Null)
    }
    if typed:
        replaced = parsed
    else:  # what was read as a number or a date is no formula
        rest = [place for place in range(len(columns)) if terminal or place not in parsed]
        escaped = _escaped([_flat(columns[place]) for place in rest], terminal)
        replaced = dict(zip(rest, escaped, strict=True))
    names = distinct_names([*added, *part.cells.columns])[len(added) :] + list(added)
    return pl.DataFrame([replaced.get(p, columns[p]).alias(name) for p, name in enumerate(names)])


def _flat(column: pl.Series) -> pl.Series:
    """A column that CSV and xlsx can hold."""
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else column


def _escaped(columns: list[pl.Series], terminal: bool) -> list[pl.Series]:
    """An apostrophe before each cell that a spreadsheet would run, and no control characters."""
    texts = [place for place, column in enumerate(columns) if column.dtype == pl.String]
    if not texts or len(columns[0]) == 0:
        return columns
    cells = pl.concat(columns[place] for place in texts)
    formulas = cells.str.contains(_FORMULA).fill_null(False)
    starts = formulas.arg_true()
    formulas = formulas.scatter(starts, ~cells.gather(starts).str.contains(_HARMLESS))
    for place, is_formula in zip(texts, formulas.to_numpy().reshape(len(texts), -1), strict=True):
        column = columns[place]
        if is_formula.any():
            column = ("'" + column).zip_with(pl.Series(is_formula), column).alias(column.name)
        columns[place] = column.str.replace_all(_CONTROL, "\ufffd") if terminal else column
    return columns


@contextmanager
def _text(file: BinaryIO, separator: str, compressed: bool) -> Iterator[Sink]:
    started, terminal = False, file.isatty()
    as_text = partial(pl.DataFrame.write_csv, separator=separator, include_header=False)
    with gzip.GzipFile("", "wb", 1, file, 0) if compressed else nullcontext(file) as stream:

        def write(frame: pl.DataFrame) -> None:
            nonlocal started
            if not started:
                names = _escaped([pl.Series(frame.columns)], terminal)[0]
                stream.write(as_text(pl.DataFrame([names.to_list()], orient="row")).encode())
            started = True
            stream.write(as_text(frame).encode())
            stream.flush()

        yield write


@contextmanager
def _parquet(file: BinaryIO, path: Path) -> Iterator[Sink]:
    """Polars cannot append to Parquet, so each batch is a file until they are streamed into one."""
    with scratch_folder(path) as folder:
        pieces: list[Path] = []

        def write(frame: pl.DataFrame) -> None:
            pieces.append(Path(folder, f"{len(pieces)}.parquet"))
            frame.write_parquet(pieces[-1], compression="lz4")

        try:
            yield write
            scans = [pl.scan_parquet(piece, glob=False) for piece in pieces]
            pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(file)
        except pl.exceptions.PolarsError as error:  # which is how it reports a full disk
            raise OSError(f"Cannot write {path}: {error}") from None


@contextmanager
def _workbook(file: BinaryIO) -> Iterator[Sink]:
    import xlsxwriter

    options = {
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    book = xlsxwriter.Workbook(file, options)
    sheet, rows = book.add_worksheet(), 0
    # Left to itself, `write` turns text into formulas and links.
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))

    def write(frame: pl.DataFrame) -> None:
        nonlocal rows
        if rows + len(frame) > SHEET_ROWS or frame.width > SHEET_COLUMNS:
            raise ValueError(
                f"A sheet holds {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns, and this table "
                "has more. Write .csv or .parquet."
            )
        if rows == 0:
            sheet.write_row(0, 0, frame.columns)
        for cells in pl.DataFrame(list(map(_for_sheet, frame))).iter_rows():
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


def _for_sheet(column: pl.Series) -> pl.Series:
    """A sheet keeps 15 digits of a number, so longer integers go as text."""
    long = column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any()
    return column.cast(pl.String) if long else _flat(column)
