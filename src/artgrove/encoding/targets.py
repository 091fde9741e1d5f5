"""Checks on a target: that it is no feature, and that a numeric one is finite."""

import warnings
from typing import Any

import numpy as np

from artgrove.encoding.cells import is_missing
from artgrove.encoding.labels import as_vector
from artgrove.encoding.schema import describe_extreme
from artgrove.kernels.arrays import Doubles

_LARGEST = 1e150  # beyond this, squares overflow


def warn_of_leak(X: Any, y: Any) -> None:
    """A model that can read its target scores perfectly, on held-out rows too."""
    name = getattr(y, "name", None)
    named = isinstance(name, str) and hasattr(X, "columns") and name in list(X.columns)
    if named and np.array_equal(X[name], y):
        warnings.warn(
            f"X still holds the target, {name!r}, so the model will only copy it and any score "
            "will flatter. Drop that column from X.",
            stacklevel=3,
        )


def read_targets(y: Any, rows: int, name: str = "y") -> Doubles:
    """One finite number for each row."""
    vector = as_vector(y, rows)
    if vector.dtype.kind in "OUST":
        vector = np.array([_number(cell, row, name) for row, cell in enumerate(vector.tolist())])
    elif vector.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    elif vector.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, not {vector.dtype}.")
    targets = np.array(vector, np.float64)
    if len(wrong := np.flatnonzero(~(abs(targets) <= _LARGEST))):
        problem = describe_extreme(targets[wrong[0]])
        raise ValueError(f"{name} has {problem} in row {wrong[0] + 1}: a target must be finite.")
    return targets


def _number(cell: Any, row: int, name: str) -> float:
    try:
        return np.nan if is_missing(cell) else float(cell)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name} must hold numbers, but has {cell!r} in row {row + 1}.") from None
