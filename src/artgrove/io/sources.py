"""Open a file as what its first bytes say it is, whatever its name."""

import gzip
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from artgrove.encoding.schema import folded
from artgrove.encoding.tables import as_table
from artgrove.encoding.vectors import list_lengths
from artgrove.io.delimited import Delimited
from artgrove.io.grid import HEAD_ROWS, Record, numbered, positions
from artgrove.io.options import ReadOptions
from artgrove.io.signatures import holds_model
from artgrove.io.text import listed

STANDARD_INPUT = Path("-")
BATCH_CELLS = 2**22
_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_source(
    path: Path, options: ReadOptions, expected: list[str], files: ExitStack
) -> "Delimited | Parquet | Workbook":
    """`expected` are column names to look for, and `files` takes whatever has to be closed.

    A source's `head` has its first rows, or the column names of Parquet as row 0. Its `frames`
    gives one frame at least, of the rows whose number is above `after`.
    """
    if path.is_dir():
        parts = sorted(path.rglob("*.parquet"))
        if not parts:
            raise ValueError("This is a folder, and it holds no Parquet files.")
        return Parquet(parts)
    piped = path == STANDARD_INPUT
    file = sys.stdin.fileno() if piped else path
    stream: Any = files.enter_context(open(file, "rb", closefd=not piped))  # noqa: SIM115
    on_disk = not piped and path.is_file()
    if on_disk and holds_model(path):
        raise ValueError("This is a model file, and a table belongs here.")
    if stream.peek(2).startswith(_GZIP):
        stream, on_disk = gzip.GzipFile(fileobj=stream), False
    start = stream.peek(8)
    if start.startswith(_PARQUET) and not start[:8].decode("latin-1").isprintable():
        return Parquet(path if on_disk else io.BytesIO(stream.read()))
    if start.startswith(_WORKBOOKS):
        return Workbook(stream.read(), options, expected)
    return Delimited(stream, options, expected)


def scan_parquet(source: Any) -> pl.LazyFrame:
    """Polars drops the order of an ordered dictionary, as pandas writes it. Pyarrow can read it."""
    scan = pl.scan_parquet(source, glob=False)
    names = [name for name, dtype in scan.collect_schema().items() if dtype == pl.Categorical]
    if not (names and find_spec("pyarrow")):
        return scan
    from pyarrow.parquet import ParquetDataset

    files = ParquetDataset(source, partitioning=None)
    ordered = [name for name in names if getattr(files.schema.field(name).type, "ordered", False)]
    return scan.cast(dict(as_table(files.read(ordered)).schema)) if ordered else scan


class Parquet:
    format, separator = "Parquet", ""

    def __init__(self, source: Any) -> None:
        self._scan = scan_parquet(source)
        self.head = [Record(0, self._scan.collect_schema().names())]

    def frames(self, after: int, width: int) -> Iterator[pl.DataFrame]:
        # Slices, because polars' own stream of batches reads ahead of a slow consumer.
        lists = (
            self._scan.select(pl.selectors.list() | pl.selectors.array()).head(HEAD_ROWS).collect()
        )
        elements = sum(list_lengths(column).max() or 0 for column in lists)
        rows = self._scan.select(pl.len()).collect().item()
        step = max(1, BATCH_CELLS // (width + elements))
        for start in range(0, max(rows, 1), step):
            frame = self._scan.slice(start, step).collect()
            frame.columns = positions(frame.width)
            yield numbered(frame, np.arange(len(frame)) + start + 1, width)


class Workbook:
    separator = ""

    def __init__(self, content: bytes, options: ReadOptions, expected: list[str]) -> None:
        import fastexcel

        try:
            book = fastexcel.read_excel(content)
            if options.sheet is not None and options.sheet not in book.sheet_names:
                raise ValueError(f"--sheet is one of {listed(book.sheet_names)}.")
            load = partial(book.load_sheet, header_row=None, skip_rows=0)
            name = options.sheet or _guess_sheet(book.sheet_names, load, expected)
            text, floats = (load(name, dtypes=kind).to_polars() for kind in ("string", "float"))
        except fastexcel.FastExcelError:
            raise ValueError("This is not a workbook, or it is damaged or locked.") from None
        self._cells = pl.DataFrame(list(map(_exact, positions(text.width), text, floats)))
        others = [other for other in book.sheet_names if other != name]
        self.format = f"sheet {name!r}" + f" (--sheet chooses {listed(others)})" * bool(others)
        top = self._cells.head((options.header_row or 0) + HEAD_ROWS).fill_null("")
        self.head = [Record(row, list(cells)) for row, cells in enumerate(top.rows(), 1)]

    def frames(self, after: int, width: int) -> Iterator[pl.DataFrame]:
        rows = np.arange(after, len(self._cells)) + 1
        yield numbered(self._cells[after:], rows, width)


def _guess_sheet(names: list[str], load: Callable[..., Any], expected: list[str]) -> str:
    """The first that can be seen, is not empty and has an expected name."""

    def rank(name: str) -> tuple[bool, bool]:
        sheet = load(name, n_rows=HEAD_ROWS, dtypes="string")
        cells = {folded(cell) for row in sheet.to_polars().rows() for cell in row if cell}
        shown = sheet.visible == "visible" and bool(cells)
        return shown, not cells.isdisjoint(map(folded, expected))

    return max(names, key=rank) if len(names) > 1 else names[0]


def _exact(name: str, text: pl.Series, floats: pl.Series) -> pl.Series:
    """As text, fastexcel rounds numbers to nine places."""
    rounded = (text.cast(pl.Float64, strict=False) != floats).fill_null(False)
    return floats.cast(pl.String).zip_with(rounded, text).alias(name)
