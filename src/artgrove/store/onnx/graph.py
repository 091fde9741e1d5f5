"""Write an ONNX graph as array code. A `Tensor` has NumPy's operators, and each adds a node."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partialmethod
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

ML = "ai.onnx.ml"
_OPSET, _ML_OPSET = 18, 3  # the first with bitwise operators, and a scatter that takes the minimum
_MOST_BYTES = 2 * 10**9
_SMALL = 64  # elements of a constant that is stored as it is, in the subgraph that uses it
_NARROW_TYPES = (np.uint8, np.int16, np.uint16, np.int32, np.float32)


@dataclass
class _Scope:
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    initializers: list[onnx.TensorProto] = field(default_factory=list)
    constants: dict[tuple[Any, ...], "Tensor"] = field(default_factory=dict)


class Graph:
    def __init__(self, reserved: Sequence[str]) -> None:
        """No inner tensor gets one of the `reserved` names."""
        taken = set(reserved)
        self._names = (name for number in count() if (name := f"t{number}") not in taken)
        self._scopes, self._inputs = [_Scope()], list[onnx.ValueInfoProto]()
        self.opset = _OPSET

    def input(self, name: str, dtype: DTypeLike, width: int, description: str) -> "Tensor":
        tensor = Tensor(self, name, np.dtype(dtype))
        self._inputs.append(tensor.info(["rows", width], description))
        return tensor

    def tensor(self, dtype: DTypeLike) -> "Tensor":
        return Tensor(self, next(self._names), np.dtype(dtype))

    def node(
        self, kind: str, inputs: Sequence[Any], outputs: Sequence["Tensor"], **attributes: Any
    ) -> None:
        """An input is a tensor, a constant, or None if it is left out."""
        names = ["" if one is None else self.constant(one).name for one in inputs]
        node = helper.make_node(kind, names, [one.name for one in outputs], **attributes)
        self._scopes[-1].nodes.append(node)

    def constant(self, value: Any, dtype: DTypeLike | None = None) -> "Tensor":
        """A tensor is returned as it is. An array is stored once, in the narrowest exact type."""
        if isinstance(value, Tensor):
            return value
        array = np.asarray(value, dtype)
        scope = self._scopes[-1 if array.size <= _SMALL else 0]
        key = array.dtype, array.shape, array.tobytes()
        if key not in scope.constants:
            stored = array if array.size <= _SMALL else _narrowed(array)
            tensor = self.tensor(stored.dtype)
            scope.initializers.append(numpy_helper.from_array(stored, tensor.name))
            with self._within(scope):  # a runtime does this once, as it loads the file
                scope.constants[key] = tensor.astype(array.dtype)
        return scope.constants[key]

    def subgraph(
        self, body: Callable[..., Sequence["Tensor"]], *types: tuple[DTypeLike, list[Any]]
    ) -> tuple[onnx.GraphProto, np.dtype]:
        """The body of a Loop or an If, on inputs of these types and shapes, and its last type."""
        inputs = [self.tensor(dtype) for dtype, _ in types]
        with self._within(scope := _Scope()):
            outputs = [one.op("Identity") for one in body(*inputs)]
        given = [one.info(shape) for one, (_, shape) in zip(inputs, types, strict=True)]
        made, name = [one.info() for one in outputs], next(self._names)
        graph = helper.make_graph(scope.nodes, name, given, made, scope.initializers)
        return graph, outputs[-1].dtype

    def model(self, name: str, outputs: dict[str, tuple["Tensor", list[Any]]]) -> onnx.ModelProto:
        """Each output has its shape beside it."""
        infos = []
        for output, (tensor, shape) in outputs.items():
            self.node("Identity", [tensor], [named := Tensor(self, output, tensor.dtype)])
            infos.append(named.info(shape))
        (scope,) = self._scopes
        parts: list[Any] = [*scope.nodes, *scope.initializers]
        size = sum(part.ByteSize() for part in parts)
        if size > _MOST_BYTES:
            raise ValueError(
                f"The model takes {size / 1e6:,.0f} MB in ONNX, where a file is limited to 2 GB. "
                "Train it with a lower max_megabytes."
            )
        graph = helper.make_graph(scope.nodes, name, self._inputs, infos, scope.initializers)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(ML, _ML_OPSET)]
        return helper.make_model_gen_version(graph, opset_imports=opsets)

    @contextmanager
    def _within(self, scope: _Scope) -> Iterator[None]:
        self._scopes.append(scope)
        yield
        self._scopes.pop()


def _narrowed(array: np.ndarray) -> np.ndarray:
    for dtype in _NARROW_TYPES if array.dtype.kind in "if" else ():
        with np.errstate(invalid="ignore", over="ignore"):
            narrow = array.astype(dtype)
        if narrow.itemsize < array.itemsize and np.array_equal(narrow, array):
            return narrow
    return array


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in the graph. In arithmetic, a number or an array takes the tensor's type."""

    graph: Graph
    name: str
    dtype: np.dtype

    __array_ufunc__ = None  # so that an array on the left leaves the operation to the tensor

    def info(self, shape: list[Any] | None = None, description: str = "") -> onnx.ValueInfoProto:
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, kind, shape, description)

    def op(
        self, kind: str, *others: Any, dtype: DTypeLike | None = None, **attributes: Any
    ) -> "Tensor":
        """The operator with this tensor as its first input, and by default this tensor's type."""
        result = self.graph.tensor(self.dtype if dtype is None else dtype)
        self.graph.node(kind, [self, *others], [result], **attributes)
        return result

    def like(self, value: Any) -> "Tensor":
        return self.graph.constant(value, self.dtype)

    def _binary(self, kind: str, other: Any, dtype: DTypeLike | None = None) -> "Tensor":
        return self.op(kind, self.like(other), dtype=dtype)

    def _reflected(self, kind: str, other: Any) -> "Tensor":
        return self.like(other).op(kind, self)

    __add__ = __radd__ = partialmethod(_binary, "Add")
    __mul__ = __rmul__ = partialmethod(_binary, "Mul")
    __sub__, __rsub__ = partialmethod(_binary, "Sub"), partialmethod(_reflected, "Sub")
    __truediv__, __rtruediv__ = partialmethod(_binary, "Div"), partialmethod(_reflected, "Div")
    __matmul__ = partialmethod(_binary, "MatMul")
    __pow__ = partialmethod(_binary, "Pow")
    __mod__ = partialmethod(_binary, "Mod")  # of integers
    __and__, __or__ = partialmethod(_binary, "And"), partialmethod(_binary, "Or")
    __gt__ = partialmethod(_binary, "Greater", dtype=bool)
    __ge__ = partialmethod(_binary, "GreaterOrEqual", dtype=bool)
    equals = partialmethod(_binary, "Equal", dtype=bool)
    # Runtimes differ in what these make of NaN, so none may reach them.
    minimum, maximum = partialmethod(_binary, "Min"), partialmethod(_binary, "Max")

    def __abs__(self) -> "Tensor":
        return self.op("Abs")

    def __invert__(self) -> "Tensor":
        return self.op("Not")

    def __getitem__(self, rows: slice) -> "Tensor":
        """The ends are numbers, or tensors of one element."""
        ends = rows.start or 0, np.iinfo(np.int64).max if rows.stop is None else rows.stop
        return self.op("Slice", *(end if isinstance(end, Tensor) else [end] for end in ends))

    def astype(self, dtype: DTypeLike) -> "Tensor":
        if self.dtype == dtype:
            return self
        return self.op("Cast", dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def isnan(self) -> "Tensor":
        return self.op("IsNaN", dtype=bool)

    def clip(self, low: float, high: float) -> "Tensor":
        return self.maximum(low).minimum(high)

    def length(self) -> "Tensor":
        """Of the first axis, as one element."""
        return self.op("Shape", dtype=np.int64, end=1)

    def reshape(self, *shape: int) -> "Tensor":
        return self.op("Reshape", list(shape))

    def take(self, places: Any, axis: int = 0) -> "Tensor":
        return self.op("Gather", self.graph.constant(places, np.int64), axis=axis)

    def columns(self, places: Any) -> "Tensor":
        return self.take(places, axis=1)

    def take_along(self, places: "Tensor", axis: int = 0) -> "Tensor":
        """`places` has as many axes as this tensor. For single elements it is the quicker way."""
        return self.op("GatherElements", places, axis=axis)

    def sum(self, axis: int = 1, keepdims: bool = True) -> "Tensor":
        return self.op("ReduceSum", [axis], keepdims=int(keepdims))

    def min(self) -> "Tensor":
        """Of each row, as a column."""
        return self.op("ReduceMin", [1])

    def max(self) -> "Tensor":
        return self.op("ReduceMax", [1])
