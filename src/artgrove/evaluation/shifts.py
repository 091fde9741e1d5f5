"""The columns of a file that are unlike those that a model learned."""

from typing import Any

import numpy as np
import polars as pl

from artgrove.evaluation.importances import importances
from artgrove.evaluation.sampling import RowSample
from artgrove.kernels.arrays import Flags
from artgrove.novelty.scorer import FAR


def shift_sample() -> RowSample:
    """Enough rows of a file to tell."""
    return RowSample(5000, 2_000_000)


def shifted_columns(model: Any, X: pl.DataFrame) -> list[dict[str, Any]]:
    """The gross ones first, and then by importance. None for a model that has no profile."""
    state = model.state_
    found = state.profile.shifts(state.schema, model._read(X)) if state.profile else []
    if not found:
        return []
    shares = dict(zip(state.schema.names, importances(model).shares.tolist(), strict=True))
    found.sort(key=lambda shift: (not shift.gross, -shares[shift.column]))
    return [shift._asdict() | {"importance": shares[shift.column]} for shift in found]


def far_cells(regressor: Any, X: Any) -> Flags:
    """The numbers far outside the learned range, for which a regressor's intervals do not widen."""
    state, matrix = regressor.state_, regressor._read(X)
    # The ranges are those of its sample. A grove has none, and its intervals do widen.
    if getattr(state, "sample", None) is None:
        return np.zeros((len(matrix), len(state.schema.inputs)), bool)
    least, most = np.fmin.reduce(state.sample.matrix), np.fmax.reduce(state.sample.matrix)
    measured = [column.kind in ("number", "date") for column in state.schema.columns]
    reach = np.where(measured, FAR * (most - least), np.inf)
    return (matrix < least - reach) | (matrix > most + reach)
