"""Export a grove or a self-built hierarchy to ONNX, from raw columns to the answer.

Each module rewrites one part of prediction as a graph, from that part's own arrays.
"""

import json
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import artgrove
from artgrove.grove.base import BaseGrove
from artgrove.grove.regressor_state import GroveRegressorState
from artgrove.grove.state import GroveState
from artgrove.io.text import listed

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any) -> "onnx.ModelProto":
    """A fitted grove, or a hierarchy that built its own tree, as a graph of standard operators.

    Each column is an input of shape (rows, 1) under its name: strings for levels, else doubles.
    The outputs are `prediction`, and `probabilities` or `low` and `high`.
    """
    state = _exportable(model)
    if not find_spec("onnx"):
        raise ModuleNotFoundError(
            "Export to ONNX needs the package onnx. Install artgrove with its extra [onnx].",
            name="onnx",
        )
    from onnx.helper import set_model_props

    from artgrove.store.onnx import classifier, regressor
    from artgrove.store.onnx.graph import Graph
    from artgrove.store.onnx.inputs import free_name

    graph, numeric = Graph(state.schema.names), isinstance(state, GroveRegressorState)
    outputs = (regressor if numeric else classifier).outputs(model, graph)
    named = {free_name(name, state.schema.names): one for name, one in outputs.items()}
    exported = graph.model(type(model).__name__, named)
    exported.producer_name, exported.producer_version = "artgrove", artgrove.__version__
    if not numeric:
        set_model_props(exported, {"classes": json.dumps(state.classes.tolist())})
    return exported


def _exportable(model: Any) -> GroveState:
    if not isinstance(model, BaseGrove):
        raise ValueError(
            f"A {type(model).__name__} cannot be exported to ONNX. A GroveClassifier, a "
            "GroveRegressor and a HierarchyClassifier that builds its own tree can."
        )
    state = model._fitted()
    if not isinstance(state, GroveState):
        part = "a taxonomy" if state.tree.is_taxonomy else "an estimator at its nodes"
        raise ValueError(f"A HierarchyClassifier with {part} cannot be exported to ONNX.")
    if texts := [repr(column.name) for column in state.schema.inputs if column.kind == "text"]:
        raise ValueError(
            f"Free text cannot be exported to ONNX. Train the model without {listed(texts)}."
        )
    return state
