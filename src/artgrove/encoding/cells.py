"""Arrays, pandas frames and polars frames, taken apart into columns of numbers or of levels.

Narwhals brings in every other kind of frame. These two are read directly, because wrapping the
frame and each column in narwhals makes a prediction take 1.4 to 4 times as long for one row.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import narwhals as nw
import numpy as np
from narwhals.dependencies import (
    get_pandas,
    is_pandas_dataframe,
    is_polars_dataframe,
    is_polars_series,
)
from scipy.sparse import issparse

from artgrove.kernels.arrays import Doubles, Longs

Kind = Literal["number", "boolean", "date", "category", "text", "vector", "empty"]
_WIDE = 24
_COLLECTIONS = (list, dict, set, np.ndarray)
_DOUBLE = np.dtype(np.float64)
_EPOCH, _SECOND = np.datetime64(0, "s"), np.timedelta64(1, "s")


class Cells(NamedTuple):
    """One column. Dates are seconds since 1970 in UTC, and missing cells are NaN."""

    kind: Kind
    values: Doubles  # for a category, places in `levels`
    levels: Sequence[str] = ()
    elements: np.ndarray | None = None  # of vectors, a row for each. Their `values` are 0 or NaN


def as_table(X: Any) -> Any:
    """A pandas frame, a polars frame or a two-dimensional array."""
    if type(X) is not np.ndarray:
        if is_pandas_dataframe(X) or is_polars_dataframe(X):
            return X
        if issparse(X):
            raise TypeError("X is sparse, and sparse input is not supported: pass X.toarray().")
        if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
            return _to_polars(frame)
        if isinstance(X, np.ma.MaskedArray):
            X = np.where(np.ma.getmaskarray(X), np.array(None), X.data)
        array = np.asarray(X)
        # NumPy turns a list that mixes numbers and text into text.
        mixed = array.dtype.kind == "U" and isinstance(X, Sequence)
        X = np.array(X, dtype=object) if mixed else array
        records = X.ndim == 1 and len(X) > 0 and isinstance(X[0], dict)
        if records or (X.ndim == 0 and X.dtype.kind in "OU"):  # no reshaping would help
            raise ValueError(
                f"X holds a {type(X.item(0)).__name__}, which is not a table. Read a file, collect "
                "a lazy frame, or put records in a frame first, as with polars.DataFrame(records)."
            )
    if X.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but it is {X.ndim}-dimensional. Reshape your data: "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    return X


def _to_polars(frame: nw.DataFrame[Any]) -> Any:
    """Polars alone would drop the order of an ordered dictionary."""
    import polars as pl

    table = frame.to_polars()
    for name, dtype in zip(table.columns, table.dtypes, strict=True):
        if isinstance(dtype, pl.Categorical) and nw.is_ordered_categorical(frame[name]):
            table = table.cast({name: pl.Enum(_dictionary(frame[name]))})
    return table


def _dictionary(series: nw.Series[Any]) -> list[Any]:
    """The levels of an Arrow dictionary, used or not, in its order."""
    return series.to_arrow().dictionary.drop_null().unique().to_pylist()


def names_of(table: Any) -> list[str] | None:
    """A frame's column names, unless none of them is text."""
    if isinstance(table, np.ndarray):
        return None
    labels = table.columns if is_polars_dataframe(table) else table.columns.tolist()
    if not any(isinstance(label, str) for label in labels):
        return None
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        raise ValueError(f"Column {Counter(names).most_common(1)[0][0]!r} appears more than once.")
    return names


def select(table: Any, places: list[int]) -> Any:
    return getattr(table, "iloc", table)[:, places]


def series_at(table: Any, place: int) -> Any:
    """One column, as the table's library has it."""
    if is_polars_dataframe(table):
        return table.to_series(place)
    return getattr(table, "iloc", table)[:, place]


def nested_places(table: Any) -> set[int]:
    """The columns whose type allows a list in a cell."""
    if isinstance(table, np.ndarray):
        return set(range(table.shape[1] * (table.dtype == object)))
    if is_polars_dataframe(table):
        return {place for place, dtype in enumerate(table.dtypes) if dtype.is_nested()}
    names = [dtype.name for dtype in table.dtypes.to_numpy()]
    return {place for place, name in enumerate(names) if name == "object" or "list<" in name}


def declared_order(series: Any) -> tuple[str, ...] | None:
    """The levels of an ordered categorical, none for an unordered one, and None for other types."""
    dtype = series.dtype
    if is_polars_series(series):
        import polars as pl

        if dtype not in (pl.Categorical, pl.Enum):
            return None
        levels = dtype.categories if dtype == pl.Enum else []
    elif dtype.name == "category":
        levels = dtype.categories.tolist() if dtype.ordered else []
    elif dtype.name.startswith("dictionary"):  # in pandas, backed by Arrow
        ordered = dtype.pyarrow_dtype.ordered
        levels = _dictionary(nw.from_native(series, series_only=True)) if ordered else []
    else:
        return None
    return tuple(dict.fromkeys(map(level_text, levels)))


def take_rows(table: Any, rows: Longs) -> Any:
    return getattr(table, "iloc", table)[rows]


def plain_numbers(table: Any) -> Doubles | None:
    """The whole table in one step, if it holds nothing but integers and floats."""
    if isinstance(table, np.ndarray):
        if table.dtype is _DOUBLE and table.flags.carray:
            return table
        if table.dtype.kind not in "fiu":
            return None
    elif all(_numeric(table)):
        table = _frame_numbers(table)
    else:
        return None
    return np.array(table, np.float64, order="C", copy=None if table.flags.behaved else True)


def columns_of(table: Any, names: Sequence[str]) -> list[Cells]:
    if isinstance(table, np.ndarray):
        return [_from_array(table[:, place], name) for place, name in enumerate(names)]
    # A frame hands over many columns of numbers far quicker together than one by one.
    found: dict[int, Cells] = {}
    others = list(range(len(names)))
    if len(names) >= _WIDE and (numeric := np.array(_numeric(table))).any():
        places, others = np.flatnonzero(numeric).tolist(), np.flatnonzero(~numeric).tolist()
        block = np.ascontiguousarray(_frame_numbers(select(table, places)).T, np.float64)
        found.update(zip(places, (Cells("number", values) for values in block), strict=True))
        table = select(table, others)
    if is_polars_dataframe(table):
        found |= zip(others, map(_from_polars, table.get_columns()), strict=True)
    else:
        for place, (_, series) in zip(others, table.items(), strict=True):
            found[place] = _from_pandas(series, names[place])
    return [found[place] for place in range(len(names))]


def _numeric(frame: Any) -> list[bool]:
    """Which columns are plain integers or floats."""
    if is_polars_dataframe(frame):
        return [dtype.is_float() or dtype.is_integer() for dtype in frame.dtypes]
    return [dtype.kind in "fiu" for dtype in frame.dtypes.to_numpy()]


def _frame_numbers(frame: Any) -> np.ndarray:
    if is_polars_dataframe(frame):
        return frame.to_numpy()
    return frame.to_numpy(dtype=np.float64, na_value=np.nan)


def _from_array(array: np.ndarray, name: str) -> Cells:
    match array.dtype.kind:
        case "f" | "i" | "u":
            return Cells("number", array.astype(np.float64))
        case "b":
            return Cells("boolean", array.astype(np.float64))
        case "M":
            return Cells("date", (array.astype("datetime64[us]") - _EPOCH) / _SECOND)
        case "m":
            return Cells("number", array / _SECOND)
        case "c":
            raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers.")
    return _from_list(array.tolist(), name)


def _from_list(items: list[Any], name: str) -> Cells:
    try:
        codes, distinct = factorize(items)
    except TypeError:
        texts = [_Text(item) if isinstance(item, _COLLECTIONS) else item for item in items]
        codes, distinct = factorize(texts)
    return _from_objects(codes, distinct, name)


def factorize(items: list[Any]) -> tuple[Longs, list[Any]]:
    """Each item's place among the distinct items, and those in order of appearance."""
    places = {item: place for place, item in enumerate(dict.fromkeys(items))}
    return np.fromiter(map(places.__getitem__, items), np.int64, len(items)), list(places)


class _Text(str):
    """The text of a cell that holds a collection."""


def _from_pandas(series: Any, name: str) -> Cells:
    kind = series.dtype.kind
    if series.dtype.name == "category":
        return _from_levels(series.array.codes, series.array.categories.tolist())
    if kind in "fiub":
        values = series.to_numpy(dtype=np.float64, na_value=np.nan)
        return Cells("boolean" if kind == "b" else "number", values)
    if isinstance(series.dtype, np.dtype):
        return _from_array(series.to_numpy(), name)
    codes, distinct = series.array.factorize()
    return _from_objects(codes, distinct.tolist(), name)


def _from_polars(series: Any) -> Cells:
    import polars as pl

    dtype = series.dtype
    if dtype.is_numeric() or dtype == pl.Boolean:
        kind: Kind = "boolean" if dtype == pl.Boolean else "number"
        return Cells(kind, series.cast(pl.Float64).to_numpy())
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        return _from_array(series.to_numpy(), series.name)
    if dtype not in (pl.String, pl.Categorical, pl.Enum) or len(series) < 200:
        return _from_list(series.to_list(), series.name)
    text = series.cast(pl.String)
    distinct = text.drop_nulls().unique()
    codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1)
    return _from_levels(codes.to_numpy(), distinct.to_list())


def is_missing(item: Any) -> bool:
    pandas = get_pandas()
    return item is None or (pandas is not None and item is pandas.NA) or bool(item != item)


def _from_objects(codes: np.ndarray, distinct: list[Any], name: str) -> Cells:
    """Cells that are Python objects are numbers, booleans or dates only if all of them are."""
    present = [item for item in distinct if not is_missing(item)]
    kinds = {_kind_of(item) for item in present}
    if kinds == {"boolean", "number"}:
        kinds = {"number"}
    if len(kinds) > 1:
        word = next((item for item in present if type(item) is str), None)
        if word is not None and any(isinstance(item, float) and item % 1 for item in present):
            raise ValueError(f"Column {name!r} mixes numbers with text such as {word!r}.")
    if len(kinds) > 1 or kinds == {"category"}:
        return _from_levels(codes, distinct)
    numbers = [np.nan if is_missing(item) else as_number(item) for item in distinct]
    return Cells(kinds.pop() if kinds else "empty", np.array([*numbers, np.nan])[codes])


def _kind_of(item: Any) -> Kind:
    if isinstance(item, str):
        return "category"
    if isinstance(item, bool | np.bool_):
        return "boolean"
    if isinstance(item, date | np.datetime64):
        return "date"
    return "number" if isinstance(item, Real | Decimal | timedelta) else "category"


def as_number(item: Any) -> float:
    if isinstance(item, datetime):
        return (item if item.tzinfo else item.replace(tzinfo=UTC)).timestamp()
    if isinstance(item, date | np.datetime64):
        return float((np.array(item, "datetime64[us]") - _EPOCH) / _SECOND)
    return item.total_seconds() if isinstance(item, timedelta) else float(item)


def level_text(item: Any) -> str:
    """A level's one spelling, so that 3, 3.0 and "3" are the same level in any kind of table."""
    if isinstance(item, bool | np.bool_):
        return "true" if item else "false"
    if isinstance(item, float | np.floating) and float(item).is_integer():
        return str(int(item))
    return unicodedata.normalize("NFC", str(item))


def _from_levels(codes: np.ndarray, distinct: list[Any]) -> Cells:
    """Codes of −1 are missing cells."""
    places: dict[str, int] = {}
    if set(map(type, distinct)) == {int}:  # codes come in thousands, and need no tidying
        texts: list[Any] = list(map(str, distinct))
    else:
        texts = [None if is_missing(item) else level_text(item) for item in distinct]
    merged = [np.nan if text is None else places.setdefault(text, len(places)) for text in texts]
    return Cells("category", np.array([*merged, np.nan])[codes], list(places))


def level_places(cells: Cells) -> np.ndarray:
    """Each cell's place among the levels. A missing cell takes the place after the last."""
    return np.fmin(cells.values, len(cells.levels)).astype(np.intp)


def as_levels(cells: Cells) -> Cells:
    """Numbers or booleans read as the levels of a category."""
    if cells.kind == "category":
        return cells
    distinct, codes = np.unique(cells.values, return_inverse=True)
    items = distinct.tolist()
    if cells.kind == "boolean":
        items = [None if is_missing(item) else bool(item) for item in items]
    return _from_levels(codes, items)
