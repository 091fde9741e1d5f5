"""A table of one row, read cell by cell, which is many times quicker than column by column."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np

from artgrove.encoding.cells import Cells
from artgrove.encoding.column import Column
from artgrove.encoding.dtypes import cells_of
from artgrove.encoding.tables import is_from, series_at
from artgrove.kernels.arrays import Doubles


def row_numbers(table: Any) -> Doubles | None:
    """The row as a matrix, if it holds nothing but integers and floats."""
    if set(map(type, row := _items(table))) <= {float, int}:
        with suppress(OverflowError):
            return np.array([row], np.float64)
    return None


def row_parts(
    table: Any, columns: Sequence[Column], as_cells: Sequence[int], learning: bool
) -> list[Cells | float]:
    """Each column's value in the matrix, or its cells if that takes more, or they are asked for."""
    parts: list[Any] = list(map(Column.known_value, columns, _items(table)))
    for at in as_cells:
        parts[at] = None
    for at in [at for at, part in enumerate(parts) if part is None]:
        cells = cells_of(series_at(table, at), columns[at].name)
        parts[at] = columns[at].interpret(cells, learning)
    return parts


def value_of(column: Column, part: Cells | float) -> float:
    return column.read(part)[0] if isinstance(part, Cells) else part


def _items(table: Any) -> Sequence[Any]:
    """The row's cells, as Python objects."""
    if isinstance(table, np.ndarray):
        return list(table[0]) if table.dtype.kind in "Mm" else table[0].tolist()
    if is_from("polars", "DataFrame", table):
        row = list(table.row(0))
        if datetime in map(type, row):  # which has no nanoseconds
            for at, dtype in enumerate(table.dtypes):
                if type(row[at]) is datetime and getattr(dtype, "time_unit", "") == "ns":
                    row[at] = table.to_series(at).to_numpy()[0]
        return row
    try:
        return table.to_numpy(object)[0].tolist()
    except NotImplementedError:  # for some of Arrow's types
        return [series.array[0] for _, series in table.items()]
