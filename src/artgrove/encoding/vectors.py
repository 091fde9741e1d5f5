"""Columns whose cells are lists of numbers, all of one length."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from artgrove.encoding.cells import Cells, RowError, is_missing
from artgrove.encoding.dtypes import columns_of, unwrapped
from artgrove.encoding.tables import is_from, select, series_at
from artgrove.kernels.arrays import Longs

_SEQUENCES = (list, tuple, np.ndarray)
_MISSING, _NO_LIST = -1, -2  # in place of a cell's length


def columns_with_vectors(
    table: Any, names: Sequence[str], sizes: dict[int, int], undecided: Collection[int]
) -> list[Cells]:
    """`columns_of`, where some columns hold vectors of these `sizes`, and the `undecided` may."""
    if undecided:
        nested = _nested_places(table).intersection(undecided)
        sizes = sizes | {at: 0 for at in nested if _may_hold_vectors(series_at(table, at))}
    found = {
        at: cells
        for at, size in sizes.items()
        if (cells := as_vectors(series_at(table, at), names[at], size))
    }
    if not found:
        return columns_of(table, names)
    if rest := [at for at in range(len(names)) if at not in found]:
        parts = columns_of(select(table, rest), [names[at] for at in rest])
        found |= zip(rest, parts, strict=True)
    return [found[at] for at in range(len(names))]


def _nested_places(table: Any) -> set[int]:
    """The columns whose type allows a list in a cell."""
    if isinstance(table, np.ndarray):
        return set(range(table.shape[1] * (table.dtype == object)))
    if is_from("polars", "DataFrame", table):
        return {
            at for at, dtype in enumerate(table.dtypes) if dtype.is_nested() or dtype.is_object()
        }
    names = [dtype.name for dtype in table.dtypes.to_numpy()]
    return {
        at for at, name in enumerate(names) if name == "object" or re.search("list|tensor", name)
    }


def as_vectors(series: Any, name: str, size: int = 0) -> Cells | None:
    """The column as vectors, or None if it holds anything else.

    With the `size` that a model has learned, anything else is an error.
    """
    series = unwrapped(series)
    lengths = _lengths(series)
    present = lengths != _MISSING
    wanted = size or int(lengths.max(initial=0))
    wrong = present & (lengths != wanted)
    if size and wrong.any():
        row = int(wrong.argmax())
        found = "a single value" if lengths[row] == _NO_LIST else f"a list of {lengths[row]:,}"
        raise RowError(
            f"Column {name!r} held vectors of {size:,} numbers, but has {found}", row, "."
        )
    if wanted == 0 or wrong.any():
        return None
    numbers = _numbers(series, present, wanted) if present.any() else np.empty((0, wanted))
    if numbers is None:
        if size:
            raise ValueError(f"Column {name!r} held vectors, but now has lists of other things.")
        return None
    if not present.all():
        rows, numbers = numbers, np.full((len(present), wanted), np.nan)
        numbers[present] = rows
    return Cells("vector", np.where(present, 0.0, np.nan), elements=numbers)


def _may_hold_vectors(series: Any) -> bool:
    """A quick look at the first cell that is not missing."""
    lengths = (length for length in map(_length, series) if length != _MISSING)
    return is_from("polars", "Series", series) or next(lengths, 0) > 0


def list_lengths(series: Any) -> Any:
    """Of a polars List or Array."""
    return series.arr.len() if hasattr(series.dtype, "shape") else series.list.len()


def _length(cell: Any) -> int:
    if isinstance(cell, tuple) and is_from("pyarrow", "MonthDayNano", cell):
        return _NO_LIST
    if isinstance(cell, _SEQUENCES) and getattr(cell, "ndim", 1) > 0:
        return len(cell)
    return _MISSING if is_missing(cell) else _NO_LIST


def _lengths(series: Any) -> Longs:
    if is_from("polars", "Series", series):
        import polars as pl

        if series.dtype in (pl.List, pl.Array):
            return list_lengths(series).cast(pl.Int64).fill_null(_MISSING).to_numpy()
    return np.fromiter(map(_length, series), np.int64, len(series))


def _numbers(series: Any, present: np.ndarray, size: int) -> np.ndarray | None:
    """The cells that are present, as the rows of an array."""
    if is_from("polars", "Series", series) and series.dtype.is_nested():
        import polars as pl

        inner = getattr(series.dtype, "inner", pl.Object)
        if not (inner.is_numeric() or inner == pl.Null):
            return None
        floats = pl.Array(inner if inner.is_float() else pl.Float64, size)
        return series.drop_nulls().cast(floats).to_numpy()
    try:
        numbers = np.array([cell for cell, kept in zip(series, present, strict=True) if kept])
        if numbers.dtype == object and not any(isinstance(one, str) for one in numbers.flat):
            numbers = numbers.astype(np.float64)  # None becomes NaN
    except (TypeError, ValueError):
        return None
    return numbers if numbers.ndim == 2 and numbers.dtype.kind in "fiu" else None
