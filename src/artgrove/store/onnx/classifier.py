"""`GroveState.probabilities`, and the likeliest class."""

from functools import cache, partial
from typing import Any

import numpy as np

from artgrove.grove.ensemble import TRACE, Ensemble
from artgrove.grove.stacking import Stacking
from artgrove.grove.state import LEAST_PROBABILITY, GroveState
from artgrove.kernels.arrays import Doubles
from artgrove.kernels.losses import LOGISTIC
from artgrove.store.onnx import known_rows, short_term, voters
from artgrove.store.onnx.arrays import concatenate
from artgrove.store.onnx.features import quantized
from artgrove.store.onnx.graph import Graph, Tensor
from artgrove.store.onnx.grove import GroveGraph


def outputs(model: Any, graph: Graph) -> dict[str, tuple[Tensor, list[Any]]]:
    state = model.state_
    labels, grove = _labels(state.classes), GroveGraph(state, graph)
    factors = model._class_factors(state.classes, state.class_weights)
    probabilities = grove.by_blocks(partial(_probabilities, state, grove, factors))
    best = probabilities.op("ArgMax", dtype=np.int64, axis=1, keepdims=0)
    return {
        "prediction": (graph.constant(labels).take(best), ["rows"]),
        "probabilities": (probabilities, ["rows", len(labels)]),
    }


def _labels(classes: np.ndarray) -> np.ndarray:
    """As strings, booleans, 64-bit integers or doubles, which every runtime can hand over."""
    listed = classes.tolist()
    if isinstance(listed[0], str):
        return np.array(listed, object)
    if isinstance(listed[0], int) and not -(2**63) <= listed[0] <= listed[-1] < 2**63:
        raise ValueError(f"The label {max(listed, key=abs)} is too large for an integer in ONNX.")
    return np.array(listed)


def _probabilities(
    state: GroveState, grove: GroveGraph, factors: Doubles | None, matrix: Tensor
) -> Tensor:
    if not (state.slow or state.background):
        return _of_voters(state.learner.ensemble, quantized(state.quantizer, matrix), factors)
    shares = grove.averaged(partial(_answers, state, grove), matrix)
    if state.known:
        shares, _ = known_rows.mixed(state.known, state.schema, shares, matrix)
    if state.memory:
        shares = short_term.corrected(state.memory, quantized(state.quantizer, matrix), shares)
    return _normalised(shares if factors is None else shares * factors)


def _answers(state: GroveState, grove: GroveGraph, matrix: Tensor, rows: Tensor) -> Tensor:
    slow, ensemble = state.slow, state.learner.ensemble
    if not slow:
        return _of_voters(ensemble, rows, None)
    shares = cache(lambda: _shares(ensemble, ensemble.stacking.weights, rows))

    def vote_margins() -> Tensor:
        logs = (shares().columns(slow.classes) + slow.floor / len(slow.classes)).op("Log")
        if slow.loss == LOGISTIC:
            return logs.columns([1]) - logs.columns([0])
        return logs - logs.sum() / len(slow.classes)

    margins = grove.margins(matrix, rows, vote_margins)
    margins = concatenate([0 * margins, margins]) if slow.loss == LOGISTIC else margins
    known = margins.op("Softmax")
    if len(slow.classes) == ensemble.classes:
        return known + LEAST_PROBABILITY
    # A class that came later gets what the voters give it, and the stage shares out the rest.
    whole = _sharpened(ensemble.stacking, shares(), ensemble.classes)
    places = np.arange(ensemble.classes)
    places[slow.classes] = ensemble.classes + np.arange(len(slow.classes))
    both = concatenate([whole, known * whole.columns(slow.classes).sum()])
    return both.columns(places) + LEAST_PROBABILITY


def _of_voters(ensemble: Ensemble, rows: Tensor, factors: Doubles | None) -> Tensor:
    """`Ensemble.probabilities`"""
    stacking, trace = ensemble.stacking, ensemble.forest.classic and factors is not None
    shares = _shares(ensemble, stacking.weights + TRACE * trace, rows)
    if factors is not None:
        shares *= factors ** (1 / stacking.power)
    return _sharpened(stacking, _normalised(shares), ensemble.classes)


def _shares(ensemble: Ensemble, weights: Doubles, rows: Tensor) -> Tensor:
    each = voters.Outputs(np.arange(ensemble.classes), np.ones(ensemble.classes))
    return voters.shares(ensemble, weights, each, rows)


def _sharpened(stacking: Stacking, shares: Tensor, classes: int) -> Tensor:
    """`Stacking.probabilities`"""
    if not stacking.floor:
        return shares
    raised = (shares + stacking.floor / classes) ** stacking.power
    return _normalised(raised) * (1 - stacking.doubt) + stacking.doubt / classes


def _normalised(shares: Tensor) -> Tensor:
    return shares / shares.sum()
