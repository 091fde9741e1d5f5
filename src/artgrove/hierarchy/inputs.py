"""What the estimators and selectors that stand at nodes are shown.

No frame is built for them: polars' threads do not survive a fork.
"""

from itertools import compress
from typing import Any

import numpy as np

from artgrove.core.classifier import Batch, Classifier
from artgrove.core.estimator import Estimator
from artgrove.encoding.cells import Cells
from artgrove.encoding.features import Coding, encode
from artgrove.encoding.labels import extend_labels, read_labels
from artgrove.encoding.objects import Level
from artgrove.encoding.schema import Column, Schema
from artgrove.kernels.arrays import Doubles, Flags, Longs

_UNSEEN_LEVEL = "\0"


def is_built_in(estimator: Any) -> bool:
    """Such a classifier takes the matrix itself. A user's subclass may have a `fit` of its own."""
    return type(estimator).__module__.startswith("artgrove.")


def fit_built_in(model: Classifier, batch: Batch, columns: Flags, y: Longs, stream: bool) -> None:
    """`fit`, or in a stream `partial_fit`, on some columns. The model gets a schema of its own."""
    model._check_parameters()
    state, outer = model._trainable(), list(compress(batch.schema.columns, columns))
    known = state.schema if state else Schema(tuple(Column(one.name) for one in outer), True)
    cells = map(_cells, outer, compress(batch.matrix.T, columns))
    extended = Schema(tuple(map(Column.extend, known.columns, cells)), known.named)
    schema = known if extended == known else extended
    classes, labels = extend_labels(state.classes, y, len(y)) if state else read_labels(y, len(y))
    matrix = matrix_for(schema, batch.schema, batch.matrix, columns)
    batch = Batch(schema, matrix, classes, labels, batch.weights)
    if state:
        model._update(batch)
        state.schema, state.classes = schema, classes
    else:
        model.state_ = model._begin(batch) if stream else model._fit(batch)


def matrix_for(own: Schema, schema: Schema, matrix: Doubles, columns: Flags) -> Doubles:
    """Some columns of the matrix, with the level codes of a node's `own` schema."""
    rows, outer = matrix.compress(columns, axis=1), compress(schema.columns, columns.tolist())
    for place, (inner, column) in enumerate(zip(own.columns, outer, strict=True)):
        if inner.kind != "number":
            rows[:, place] = inner.read(_cells(column, rows[:, place]))
    return rows


def _cells(column: Column, values: Doubles) -> Cells:
    """Dates and booleans count as numbers."""
    if column.levels:
        return Cells("category", values + 1, (_UNSEEN_LEVEL, *column.levels))
    return Cells("number", values)


def table_for(reader: Any, coding: Coding, schema: Schema, matrix: Doubles, columns: Flags) -> Any:
    """Raw columns for our own estimators, and numbers in [0, 1] with no gaps for any other."""
    if not isinstance(reader, Estimator):
        return encode(coding, matrix)[0].take(np.flatnonzero(columns[coding.column]), axis=1)
    table = matrix.compress(columns, axis=1)
    for place, column in enumerate(compress(schema.columns, columns)):
        if column.levels:
            codes = np.nan_to_num(table[:, place].astype(float), nan=-2).astype(np.int64)
            table = table.astype(object, copy=False)
            table[:, place] = np.array([*map(Level, column.levels), None, _UNSEEN_LEVEL], object)[
                codes
            ]
    return table
