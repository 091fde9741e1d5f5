"""Checks on a target: that it is no feature, and that a numeric one is finite."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from artgrove.encoding.cells import Cells, RowError, check_precision, describe_extreme, is_missing
from artgrove.encoding.labels import as_array, as_vector
from artgrove.kernels.arrays import Doubles

_LARGEST = 1e150  # beyond this, squares overflow


def warn_of_leak(X: Any, y: Any) -> None:
    """A model that can read its target scores perfectly, on held-out rows too."""
    name = getattr(y, "name", None)
    columns = X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ())
    if isinstance(name, str) and name in list(columns) and _are_equal(X[name], y):
        warnings.warn(
            f"X still holds the target, {name!r}, so the model will only copy it and any score "
            "will flatter. Drop that column from X.",
            stacklevel=3,
        )


def _are_equal(column: Any, y: Any) -> bool:
    try:
        return np.array_equal(as_array(column), as_array(y))
    except TypeError:  # pandas' NA is neither equal nor unequal
        return bool(column.equals(y))


def read_targets(y: Any, rows: int, name: str = "y") -> Doubles:
    """One finite number for each row."""
    vector = given = as_vector(y, rows)
    if vector.dtype.kind in "OUST":
        vector = np.array([_number(cell, row, name) for row, cell in enumerate(vector.tolist())])
    elif vector.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    elif vector.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, not {vector.dtype}.")
    targets = np.array(vector, np.float64)
    if len(wrong := np.flatnonzero(~(abs(targets) <= _LARGEST))):
        problem = describe_extreme(targets[wrong[0]])
        raise RowError(f"{name} has {problem}", int(wrong[0]), ": a target must be finite.")
    if given.dtype.kind in "iuO":
        check_precision(Cells("number", targets, originals=given.view, resolution=1), name)
    return targets


def _number(cell: Any, row: int, name: str) -> float:
    if not isinstance(cell, np.datetime64 | np.timedelta64 | np.complexfloating):
        with suppress(TypeError, ValueError, OverflowError):
            return np.nan if is_missing(cell) else float(cell)
    raise RowError(f"{name} must hold numbers, but has {cell!r}", row, ".")
