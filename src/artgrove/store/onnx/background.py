"""The mean answer over a column's usual values, for a cell of a kind that training never showed."""

from collections.abc import Callable

import numpy as np

from artgrove.encoding.column import UNSEEN
from artgrove.grove.background import FEW, Background
from artgrove.store.onnx.arrays import concatenate, look_up, ranges, where
from artgrove.store.onnx.graph import Tensor


def averaged(
    background: Background, answer: Callable[[Tensor], Tensor], matrix: Tensor, width: int
) -> Tensor:
    """`Background.average`, for a matrix of this width. Only rows with such a cell are repeated."""
    (draws, count), graph = background.values.shape, matrix.graph
    complete, closed = (
        np.pad(flags, (0, width - count)) for flags in (background.missing < FEW, background.closed)
    )
    unknown = (matrix.isnan() & complete) | (matrix.equals(UNSEEN) & closed)
    found = unknown.astype(np.float32).max().reshape(-1).astype(np.int64)
    # The draws are followed by one that changes nothing, and has the whole weight.
    draw, row = ranges((1 - found) * draws, found * (draws - 1) + 1)
    values = np.pad(background.values, ((0, 1), (0, width - count)))
    made_up = where(unknown.take(row), look_up(values, draw), matrix.take(row))
    answers = answer(made_up) * look_up(np.r_[background.weights, 1][:, None], draw)
    shape = answers.op("Shape", dtype=np.int64)
    zeros = graph.constant(0.0).op("Expand", concatenate([matrix.length(), shape[1:]], 0))
    places = row.reshape(-1, 1).op("Expand", shape)
    return zeros.op("ScatterElements", places, answers, reduction="add")
