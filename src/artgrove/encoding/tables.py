"""Whatever is given as X, as an array, a pandas frame or a polars frame, and parts of one.

No library is imported to recognise its objects: if it was never imported, there are none.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from artgrove.encoding.cells import EXACT_INTEGERS
from artgrove.kernels.arrays import Longs


def is_from(library: str, kind: str, value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def as_table(X: Any) -> Any:
    """A pandas frame, a polars frame or a two-dimensional array."""
    if type(X) is not np.ndarray:
        if is_from("pandas", "DataFrame", X) or is_from("polars", "DataFrame", X):
            return X
        if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(X):
            raise TypeError("X is sparse, and sparse input is not supported: pass X.toarray().")
        if (frame := _other_frame(X)) is not None:
            return frame
        X = _as_array(X)
    if X.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but it is {X.ndim}-dimensional. Reshape your data: "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    return X


def _other_frame(X: Any) -> Any:
    """An Arrow table, or a frame that narwhals can turn into one, as a polars frame."""
    if not hasattr(type(X), "columns"):
        return None
    if not (is_from("pyarrow", "Table", X) or is_from("pyarrow", "RecordBatch", X)):
        import narwhals as nw

        if not isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
            return None
        X = frame.to_arrow()
    from artgrove.encoding.arrow import to_frame

    return to_frame(X)


def _as_array(X: Any) -> np.ndarray:
    array = np.asarray(unmasked(X))
    # In a list, NumPy turns numbers beside text into text, and large integers beside floats into
    # floats.
    kind = array.dtype.kind if isinstance(X, Sequence) else ""
    if kind in ("U", "S") or (kind == "f" and (abs(array) > EXACT_INTEGERS).any()):
        array = np.array(X, dtype=object)
    records = array.ndim == 1 and len(array) > 0 and isinstance(array[0], dict)
    if records or (array.ndim == 0 and array.dtype.kind in "OU"):  # no reshaping would help
        raise ValueError(
            f"X holds a {type(array.item(0)).__name__}, which is not a table. Read a file, collect "
            "a lazy frame, or put records in a frame first, as with polars.DataFrame(records)."
        )
    return array


def unmasked(array: Any) -> Any:
    """The masked cells of a masked array become missing cells."""
    if not is_from("numpy.ma", "MaskedArray", array):
        return array
    if not np.ma.is_masked(array):
        return array.data
    missing = np.array("NaT", array.dtype) if array.dtype.kind in "Mm" else np.array(None)
    return np.where(array.mask, missing, array.data)


def select(table: Any, places: list[int]) -> Any:
    return getattr(table, "iloc", table)[:, places]


def take_rows(table: Any, rows: Longs) -> Any:
    return getattr(table, "iloc", table)[rows]


def series_at(table: Any, place: int) -> Any:
    """One column, as the table's library has it."""
    if is_from("polars", "DataFrame", table):
        return table.to_series(place)
    return getattr(table, "iloc", table)[:, place]
