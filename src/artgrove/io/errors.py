"""Say in which file, column and row a table could not be read."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from artgrove.io.grid import CellError, CellTypeError
from artgrove.io.header import Header


@contextmanager
def naming_the_file(name: str, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"{name}: This is not {encoding or 'UTF-8'} text. Name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{name}: The file cannot be read ({cause}).") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


@contextmanager
def naming_the_cell(column: str, rows: pl.Series, header: Header) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        row, hint = rows[error.place], ""
        hinted = header.row and isinstance(error, CellTypeError)
        if hinted and row == header.end + 1:
            hint = " If the row holds units or more of the header, pass --units-rows 1."
        elif hinted and error.place == len(rows) - 1:
            hint = " If the row holds totals or a note, pass --footer-rows 1."
        raise ValueError(f"Column {column!r}, row {row:,}: {error}{hint}") from None
