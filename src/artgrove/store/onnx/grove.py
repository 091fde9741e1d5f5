"""What the graphs of classifiers and regressors share: `GroveState.long_term` and its blocks."""

from collections.abc import Callable

import numpy as np

from artgrove.grove.state import GroveState
from artgrove.store.onnx import background, slow_stage
from artgrove.store.onnx.arrays import by_blocks, concatenate
from artgrove.store.onnx.features import quantized
from artgrove.store.onnx.graph import Graph, Tensor
from artgrove.store.onnx.inputs import declare_inputs, read
from artgrove.store.onnx.linear import linear_margins
from artgrove.store.onnx.words import word_margins


class GroveGraph:
    """Its matrix has the schema's columns, and then what any words add to the linear margins."""

    def __init__(self, state: GroveState, graph: Graph) -> None:
        schema, slow = state.schema, state.slow
        self._state, self._columns = state, len(schema.columns)
        inputs = declare_inputs(graph, schema)
        self._matrix, self._width = read(schema, inputs), self._columns
        if slow and slow.linear and slow_stage.uses_linear(slow) and len(slow.linear.texts):
            first, *others = (
                word_margins(slow.linear, schema, text, inputs[column], self._matrix)
                for text, column in enumerate(slow.linear.texts)
            )
            self._matrix = concatenate([self._matrix, sum(others, first)])
            self._width += len(slow.start)
        self._cells = self._width + len(state.quantizer.relevance) + len(state.classes)

    def by_blocks(self, answer: Callable[[Tensor], Tensor]) -> Tensor:
        """`answer` for the matrix of the inputs."""
        return by_blocks(answer, self._matrix, self._cells)

    def averaged(self, answer: Callable[[Tensor, Tensor], Tensor], matrix: Tensor) -> Tensor:
        """`answer` takes a matrix and its quantized rows."""

        def block(some: Tensor) -> Tensor:
            return answer(some, quantized(self._state.quantizer, some))

        if not self._state.background:
            return block(matrix)
        return background.averaged(
            self._state.background,
            lambda made_up: by_blocks(block, made_up, self._cells),
            matrix,
            self._width,
        )

    def margins(self, matrix: Tensor, rows: Tensor, voters: Callable[[], Tensor]) -> Tensor:
        """Of the slow stage and the voters together."""
        slow = self._state.slow
        assert slow

        def linear() -> Tensor:
            assert slow.linear
            own, of_words = linear_margins(slow.linear, matrix, rows), self._width > self._columns
            return own + matrix.columns(np.arange(self._columns, self._width)) if of_words else own

        return slow_stage.margins(slow, matrix, rows, voters, linear)
