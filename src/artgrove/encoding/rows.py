"""What comes with the rows of X: that it is in their order, and which of them have weight."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from artgrove.encoding.cells import RowError
from artgrove.encoding.labels import as_array, as_vector
from artgrove.encoding.tables import as_table, is_from, take_rows
from artgrove.kernels.arrays import Doubles

Result = TypeVar("Result")


def check_index(X: Any, **columns: Any) -> None:
    """Raise ValueError if a pandas column has the rows of X in another order.

    It is not put in order, because after `reset_index` on one of them the positions are right.
    """
    if not is_from("pandas", "DataFrame", X) or len(X) < 2:
        return
    for name, column in columns.items():
        index: Any = getattr(column, "index", None)
        if not is_from("pandas", "Index", index) or len(index) != len(X) or index.equals(X.index):
            continue
        if index.nlevels == X.index.nlevels and not len(
            index.symmetric_difference(X.index, sort=False)
        ):
            raise ValueError(
                f"{name} has the index of X in another order. Pass {name}.loc[X.index] to match "
                f"rows by index, or {name}.to_numpy() to match them by position."
            )


def read_weighted(
    read: Callable[[Any, Any, Doubles | None], Result], X: Any, y: Any, sample_weight: Any
) -> Result:
    """`read` the rows that have weight. It never sees the others, so nothing of them is learned."""
    check_index(X, y=y, sample_weight=sample_weight)
    if sample_weight is None:
        return read(X, y, None)
    table = as_table(X)
    weights = read_weights(sample_weight, len(table))
    if weights.all():
        return read(table, y, weights)
    kept = np.flatnonzero(weights)
    try:
        return read(take_rows(table, kept), as_vector(y, len(table))[kept], weights[kept])
    except RowError as error:
        before, row, after = error.args
        raise RowError(before, int(kept[row]), after) from None


def read_weights(sample_weight: Any, rows: int) -> Doubles:
    if sample_weight is None:
        return np.ones(rows)
    given, problem = as_array(sample_weight), "must hold finite numbers that are not negative."
    if given.dtype.kind in "Mmc":
        raise ValueError(f"sample_weight {problem}")
    try:
        weights = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"sample_weight {problem}") from None
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows.")
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise ValueError(f"sample_weight {problem}")
    if rows and not weights.any():
        raise ValueError("sample_weight is zero for every row: one weight must be non-zero.")
    return weights
