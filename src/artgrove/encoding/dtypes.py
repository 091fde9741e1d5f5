"""Each type of column that pandas and polars have, read as numbers or as levels.

These two are read directly, because wrapping the frame and each column in narwhals makes a
prediction take 1.4 to 4 times as long for one row.
"""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from artgrove.encoding.cells import EXACT_INTEGERS, Cells, from_levels, largest_size, level_text
from artgrove.encoding.objects import from_array, from_list, from_objects, refuse, refuse_records
from artgrove.encoding.tables import is_from, select, series_at
from artgrove.kernels.arrays import Doubles

_WIDE = 24
_FEW_ROWS = 200
_DOUBLE, _LONG_DOUBLE = np.dtype(np.float64), np.dtype(np.longdouble)


def plain_numbers(table: Any) -> Doubles | None:
    """The whole table in one step, if it holds nothing but integers and floats."""
    if isinstance(table, np.ndarray):
        if table.dtype is _DOUBLE and table.flags.carray:
            return table
        if table.dtype.kind not in "fiu" or table.dtype is _LONG_DOUBLE:
            return None
    elif all(_numeric(table)):
        table = _frame_numbers(table)
    else:
        return None
    return np.array(table, np.float64, order="C", copy=None if table.flags.behaved else True)


def columns_of(table: Any, names: Sequence[str]) -> list[Cells]:
    if isinstance(table, np.ndarray):
        return [from_array(table[:, place], name) for place, name in enumerate(names)]
    # A frame hands over many columns of numbers far quicker together than one by one.
    found: dict[int, Cells] = {}
    others = list(range(len(names)))
    if len(names) >= _WIDE and (numeric := np.array(_numeric(table))).any():
        places, others = np.flatnonzero(numeric).tolist(), np.flatnonzero(~numeric).tolist()
        block = np.ascontiguousarray(_frame_numbers(select(table, places)).T, np.float64)
        found.update(zip(places, (Cells("number", values) for values in block), strict=True))
        for at in np.flatnonzero(largest_size(block) > EXACT_INTEGERS).tolist():
            found[places[at]] = cells_of(series_at(table, places[at]), names[places[at]])
        table = select(table, others)
    polars = is_from("polars", "DataFrame", table)
    columns = table.get_columns() if polars else (series for _, series in table.items())
    read = _from_polars if polars else _from_pandas
    for place, series in zip(others, columns, strict=True):
        found[place] = read(series, names[place])
    return [found[place] for place in range(len(names))]


def cells_of(series: Any, name: str) -> Cells:
    if isinstance(series, np.ndarray):
        return from_array(series, name)
    return (_from_polars if is_from("polars", "Series", series) else _from_pandas)(series, name)


def declared_order(series: Any) -> tuple[str, ...] | None:
    """The levels of an ordered categorical, none for an unordered one, and None for other types."""
    dtype = (series := unwrapped(series)).dtype
    if is_from("polars", "Series", series):
        import polars as pl

        if dtype not in (pl.Categorical, pl.Enum):
            return None
        levels = dtype.categories if dtype == pl.Enum else []
    elif dtype.name == "category":
        levels = dtype.categories.tolist() if dtype.ordered else []
    else:
        return None
    return tuple(dict.fromkeys(map(level_text, levels)))


def unwrapped(series: Any, name: str = "") -> Any:
    """A pandas column that is backed by Arrow as a polars one, and a sparse one as a dense one."""
    if hasattr(series.dtype, "pyarrow_dtype"):
        from artgrove.encoding.arrow import to_series

        return to_series(series.array.__arrow_array__(), name)
    return series.sparse.to_dense() if is_from("pandas", "SparseDtype", series.dtype) else series


def _numeric(frame: Any) -> list[bool]:
    """Which columns are integers or floats of at most 64 bits."""
    if is_from("polars", "DataFrame", frame):
        import polars as pl

        wide = (pl.Int128, pl.UInt128)
        return [d.is_float() or (d.is_integer() and type(d) not in wide) for d in frame.dtypes]
    dtypes = frame.dtypes.to_numpy()
    return [dtype.kind in "fiu" and dtype is not _LONG_DOUBLE for dtype in dtypes]


def _frame_numbers(frame: Any) -> np.ndarray:
    if is_from("polars", "DataFrame", frame):
        return frame.to_numpy()
    return frame.to_numpy(dtype=np.float64, na_value=np.nan)


def _objects(series: Any) -> np.ndarray:
    return np.fromiter(series.to_list(), object, len(series))


def _from_pandas(series: Any, name: str) -> Cells:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(series.to_numpy(), name)
    if dtype.name == "category":
        return from_levels(series.array.codes, series.array.categories.tolist())
    if dtype.kind in "fiub" and not is_from("pandas", "SparseDtype", dtype):
        values = series.to_numpy(dtype=np.float64, na_value=np.nan)
        if dtype.kind in "fb":
            return Cells("boolean" if dtype.kind == "b" else "number", values)
        return Cells("number", values, originals=partial(_objects, series), resolution=1)
    if is_from("pandas", "DatetimeTZDtype", dtype):
        return from_array(series.array.tz_convert(None).to_numpy(), name)
    if is_from("pandas", "PeriodDtype", dtype):
        starts = from_array(series.array.to_timestamp().to_numpy(), name)
        return starts._replace(originals=partial(_objects, series))
    text = dtype.name in ("string[pyarrow]", "large_string[pyarrow]")
    if not text and (plain := unwrapped(series, name)) is not series:
        return cells_of(plain, name)
    codes, distinct = series.array.factorize()
    return from_objects(codes, distinct.tolist(), name)


def _from_polars(series: Any, name: str) -> Cells:
    import polars as pl

    dtype = series.dtype
    kind = type(dtype)
    if kind in (pl.String, pl.Categorical, pl.Enum):
        return _from_strings(series, kind is pl.String)
    if dtype.is_float() or kind is pl.Boolean:
        values = series.cast(pl.Float64).to_numpy()
        return Cells("boolean" if kind is pl.Boolean else "number", values)
    if dtype.is_numeric() or kind is pl.Time:
        if kind is pl.Time:
            values, resolution = series.to_physical().to_numpy() / 1e9, 1e-9
        else:
            values = series.cast(pl.Float64).to_numpy()
            resolution = 10.0 ** -getattr(dtype, "scale", 0)
        return Cells("number", values, originals=partial(_objects, series), resolution=resolution)
    if dtype.is_temporal():
        return from_array(series.to_numpy(), name)
    if kind in (pl.Struct, pl.Map):
        refuse_records(name)
    if isinstance(dtype, pl.BaseExtension):
        return _from_extension(series, name)
    return from_list(series.to_list(), name)


def _from_strings(series: Any, strings: bool) -> Cells:
    import polars as pl

    if len(series) < _FEW_ROWS:
        return from_list(series.to_list(), "")._replace(strings=strings)
    text = series.cast(pl.String)
    distinct = text.drop_nulls().unique()
    codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1)
    return from_levels(codes.to_numpy(), distinct.to_list(), strings)


def _from_extension(series: Any, name: str) -> Cells:
    """Polars knows only how these are stored, which for a period is a bare count."""
    extension, storage = series.dtype.ext_name(), series.ext.storage()
    if extension == "arrow.bool8":
        return _from_polars(storage.cast(bool), name)
    if extension == "arrow.json":
        return _from_polars(storage, name)
    if extension not in ("pandas.period", "pandas.interval"):
        refuse(name, f"the extension type {extension}", "Cast it to a plain type.")
    import pandas as pd

    details = json.loads(series.dtype.ext_metadata())
    if extension == "pandas.period":
        ordinals = storage.fill_null(pd.NaT.value).to_numpy()
        return _from_pandas(pd.Series(pd.PeriodIndex.from_ordinals(ordinals, **details)), name)
    ends = [storage.struct[end].to_list() for end in ("left", "right")]
    pairs = zip(*ends, strict=True)
    return from_list(
        [None if a is None else pd.Interval(a, b, details["closed"]) for a, b in pairs], name
    )
