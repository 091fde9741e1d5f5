"""What every kind of file is first turned into: a grid of cells, with no names and no types.

A frame of the grid has the columns "0", "1" and on, then `row`, the number by which the user finds
the row in the file, and `cells`, how many the file has in that row.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from artgrove.encoding.cells import Kind
from artgrove.io.column_types import as_text
from artgrove.io.options import Decimal
from artgrove.io.text import shortened

HEAD_ROWS = 100  # in which the header is looked for
SPACES = " \t\r\n\0\xa0\u2007\u202f\u3000\u200b\ufeff"


class Record(NamedTuple):
    row: int
    cells: list[str]

    @property
    def extent(self) -> int:
        """The number of cells up to the last that holds anything."""
        places = range(len(self.cells), 0, -1)
        return next((place for place in places if self.cells[place - 1].strip(SPACES)), 0)


class Source:
    """A file of one format. Columns are known by their places."""

    format: str
    head: list[Record]  # its first rows, or as row 0 the names that the format declares
    separator = ""
    typed = False  # whether cells have types of their own, and are not all text
    is_sheet = False
    may_name_rows = False  # in a first column that the header has no cell for
    decimal: Decimal | None = None  # if the format prescribes it
    kinds: Mapping[int, Kind] = {}  # that the file declares
    aside: Mapping[int, str] = {}  # columns that the file says are no features, and why
    metadata: Mapping[str, str] = {}  # to write back to Parquet
    remarks: Sequence[tuple[str, str]] = ()  # each with its column's name

    def frames(self, after: int, width: int) -> Iterator[pl.DataFrame]:
        """One frame at least, of the rows whose number is above `after`, as the file has them."""
        raise NotImplementedError

    def readable(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The same rows, with each column as text or in a plain type."""
        return frame

    def keep_orders(self) -> None:
        """Find the order of each ordered categorical, which only a new model needs."""


class CellError(ValueError):
    """A cell that cannot be read. The reader adds the file, column and row."""

    def __init__(self, text: pl.Series, wrong: pl.Series, problem: str) -> None:
        self.place = int(wrong.arg_true()[0])
        super().__init__(f"{shortened(text[self.place])!r} {problem}")


class CellTypeError(CellError):
    """A cell of another type than its column."""


def positions(width: int) -> list[str]:
    return [str(place) for place in range(width)]


def numbered(frame: pl.DataFrame, rows: Any, counts: Any) -> pl.DataFrame:
    rows = np.asarray(rows, np.int64)
    counts = np.broadcast_to(counts, rows.shape).astype(np.int64)
    return frame.hstack([pl.Series("row", rows), pl.Series("cells", counts)])


def unnumbered(frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.clone()  # `drop` would make a query of every column
    for name in ("row", "cells"):
        frame.drop_in_place(name)
    return frame


def stripped(cells: pl.Series) -> pl.Series:
    """Text without the spaces around it, and null where nothing is left."""
    text = as_text(cells) if isinstance(cells.dtype, pl.Duration) else cells.cast(pl.String)
    text = text.str.strip_chars(SPACES)
    return blanked(text, text == "")


def blanked(cells: pl.Series, where: pl.Series) -> pl.Series:
    return cells.set(where.fill_null(False), None) if where.any() else cells


def filled_rows(frame: pl.DataFrame) -> np.ndarray:
    """The places of the rows that hold anything."""
    blank = np.arange(len(frame))
    for place in range(frame.width - 2):
        if len(blank) == 0:
            break
        cells = frame.to_series(place).gather(blank)
        cells = stripped(cells) if cells.dtype == pl.String else cells
        blank = blank[cells.is_null().to_numpy()]
    return np.delete(np.arange(len(frame)), blank)
