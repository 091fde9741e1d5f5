"""How much each column counts, for a model of any kind."""

from typing import Any

import numpy as np

from artgrove.encoding.coding import spread_sample
from artgrove.explain.structure import Importances, Structure
from artgrove.kernels.arrays import Doubles

_TRIALS = 8000  # shuffled rows predicted for all columns together
_FEWEST, _MOST = 8, 400  # and for each


def importances(model: Any, X: Any = None) -> Importances:
    """By the best measure that the model has. Without `X`, rows are made from its profile."""
    state, classifies = model.state_, hasattr(model, "classes_")
    if isinstance(state, Structure) and (own := state.importances()):
        method = "Each column's share of the work of predicting the target."
        return own if classifies else own._replace(method=method)
    if X is None:
        matrix = np.random.default_rng(0).permuted(state.profile.values, axis=0)
    else:
        matrix = model._read(X)
    changes = _shuffled(model._probabilities if classifies else state.model.cdf, matrix)
    method = "Each column's share of the change in the answers when its cells are shuffled."
    return Importances(method, changes / (changes.sum() or 1))


def _shuffled(answer: Any, matrix: Doubles) -> Doubles:
    columns = matrix.shape[1]
    size = min(max(_TRIALS // columns, _FEWEST), _MOST)
    rows = np.array(matrix[spread_sample(len(matrix), size)])
    before, order = answer(rows), np.roll(np.arange(len(rows)), len(rows) // 2)
    changes = np.empty(columns)
    for column in range(columns):
        changed = rows.copy()
        changed[:, column] = rows[order, column]
        changes[column] = np.nansum(np.abs(answer(changed) - before))
    return changes
