"""`GroveRegressor.predict` and `predict_interval`."""

from functools import partial
from typing import Any

import numpy as np

from artgrove.grove.calibration import LOG_SCALES, Calibration
from artgrove.grove.regressor import STRANGE, STRANGEST
from artgrove.grove.regressor_state import GroveRegressorState, TargetBins
from artgrove.store.onnx import known_rows, short_term, voters
from artgrove.store.onnx.arrays import concatenate, look_up, search_sorted
from artgrove.store.onnx.boosted import in_steps, tree_margins
from artgrove.store.onnx.features import quantized
from artgrove.store.onnx.graph import Graph, Tensor
from artgrove.store.onnx.grove import GroveGraph
from artgrove.store.onnx.novelty import novelty


def outputs(model: Any, graph: Graph) -> dict[str, tuple[Tensor, list[Any]]]:
    grove = GroveGraph(model.state_, graph)
    answers = grove.by_blocks(partial(_answers, model, grove))
    names = ("prediction", "low", "high")
    return {name: (answers.columns(place), ["rows"]) for place, name in enumerate(names)}


def _answers(model: Any, grove: GroveGraph, matrix: Tensor) -> Tensor:
    """Columns for the prediction and for the ends of its interval."""
    state = model.state_
    bins, calibration = state.bins, state.calibration
    prediction, means, scales = _predictions(state, grove, matrix)
    if calibration.width is None:
        scorer = model._scorer()
        usual = scorer.usual(STRANGE)
        strangeness = ((novelty(scorer, matrix) - usual) / (1 - usual)).clip(0, STRANGEST)
        scales += strangeness * (1 - scales).maximum(scales)
    borders, errors = calibration.ends
    places = search_sorted(borders, means).reshape(-1)
    ends = _in_units(bins, means + scales * look_up(errors, places))
    if (width := calibration.width) is not None:
        ends = (ends - width / 2).maximum(bins.least) + np.array([0, width])
    return concatenate([prediction, ends])


def _predictions(
    state: GroveRegressorState, grove: GroveGraph, matrix: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """`predict`, and `means_and_scales`."""
    bins, calibration = state.bins, state.calibration
    moments = grove.averaged(partial(_moments, state, grove), matrix)
    means, squares, scales = (moments.columns([place]) for place in range(3))
    scales = _widened(calibration, scales, (squares - means * means).maximum(0))
    if state.known:
        means, model_shares = known_rows.mixed(state.known, state.schema, means, matrix)
        scales *= model_shares.op("Sqrt")
    answers = _in_units(bins, means)
    if not state.memory:
        return answers, means, scales
    answers = short_term.corrected(state.memory, quantized(state.quantizer, matrix), answers)
    moved = (answers - bins.origin) / bins.spread
    scales = _widened(calibration, scales * scales, (moved - means) ** 2)
    return answers.maximum(bins.least), moved, scales


def _moments(state: GroveRegressorState, grove: GroveGraph, matrix: Tensor, rows: Tensor) -> Tensor:
    """Each row's scaled mean, its square, and the square of its scale."""
    ensemble, calibration = state.learner.ensemble, state.calibration
    mean = voters.Outputs(np.zeros(ensemble.classes, np.int64), state.bins.means)
    of_voters = partial(voters.shares, ensemble, ensemble.stacking.weights, mean, rows)
    means = grove.margins(matrix, rows, of_voters) if state.slow else of_voters()
    logs = 0 * means
    if calibration.trees:
        logs += tree_margins(calibration.trees, rows, in_steps(means))
    scales = calibration.scale * logs.clip(*LOG_SCALES).op("Exp")
    return concatenate([means, means * means, scales * scales])


def _widened(calibration: Calibration, squared_scales: Tensor, variances: Tensor) -> Tensor:
    return (squared_scales + 2 / np.pi * variances / calibration.mean_error**2).op("Sqrt")


def _in_units(bins: TargetBins, scaled: Tensor) -> Tensor:
    return (bins.origin + scaled * bins.spread).maximum(bins.least)
