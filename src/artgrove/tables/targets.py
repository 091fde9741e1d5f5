"""A numeric target, checked."""

from typing import Any

import numpy as np

from artgrove.kernels.arrays import Doubles
from artgrove.tables.cells import is_missing
from artgrove.tables.labels import as_vector

_LARGEST = 1e150  # beyond this, squares overflow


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
        value = targets[wrong[0]]
        problem = "an infinite value" if np.isinf(value) else f"a value too large ({value})"
        problem = "a missing value (None or NaN)" if np.isnan(value) else problem
        raise ValueError(f"{name} has {problem} in row {wrong[0] + 1}: a target must be finite.")
    return targets


def _number(cell: Any, row: int, name: str) -> float:
    try:
        return np.nan if is_missing(cell) else float(cell)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name} must hold numbers, but has {cell!r} in row {row + 1}.") from None
