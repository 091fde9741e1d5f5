"""How much each column counts, by the best measure that a kind of model has."""

from typing import Any

import numpy as np
import polars as pl

from artgrove.encoding.coding import spread_sample
from artgrove.explain.structure import Structure
from artgrove.kernels.arrays import Doubles

_TRIALS = 8000  # rows predicted for all columns together
_FEWEST, _MOST = 8, 400  # and for each


def importances(model: Any, X: pl.DataFrame) -> tuple[str, Doubles]:
    """What was measured, and each column's share of it."""
    if isinstance(model.state_, Structure) and (own := model.state_.importances()):
        return own
    changes = _shuffled(model, model._read(X))
    method = "Each column's share of the change in the answers when its cells are shuffled."
    return method, changes / (changes.sum() or 1)


def _shuffled(model: Any, matrix: Doubles) -> Doubles:
    columns = matrix.shape[1]
    rows = np.array(
        matrix[spread_sample(len(matrix), min(max(_TRIALS // columns, _FEWEST), _MOST))]
    )
    answer = model._probabilities if hasattr(model, "classes_") else model.state_.model.cdf
    before, order = answer(rows), np.roll(np.arange(len(rows)), len(rows) // 2)
    changes = np.empty(columns)
    for column in range(columns):
        changed = rows.copy()
        changed[:, column] = rows[order, column]
        changes[column] = np.nansum(np.abs(answer(changed) - before))
    return changes
