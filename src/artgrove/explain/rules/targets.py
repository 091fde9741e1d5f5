"""What the search aims at: each row's payoff for each answer that a rule may give."""

from typing import Any, NamedTuple

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.core.parallel import by_blocks
from artgrove.encoding.labels import places_among
from artgrove.intervals.regressor import IntervalRegressor
from artgrove.kernels.arrays import Bytes, Doubles, Longs

_ROWS = 12_000  # real and made up, unless the real ones are more
_COPIES = 20  # made-up rows for each real one, at most
_CANDIDATES = 8
_SWAPPED = 0.35
_TRUTH = 0.5  # how much a real row's label counts beside the model's opinion of it
_BALANCE, _MOST_BALANCE = 0.3, 2.0  # a power of the "balanced" weights, and its cap
_CLASSES = 100  # that rules may answer, at least
_VALUES = 24  # that rules answer during the search, for a numeric target


class Targets(NamedTuple):
    matrix: Doubles  # the real rows come first
    labels: Longs  # of each answer: a place in the batch's classes, if it has any
    payoffs: Doubles  # (answers, rows). A real row is worth about 1
    noise: float  # the standard deviation that chance gives a sum over all real rows


def targets_of(model: Any, batch: Batch, cells: Bytes, max_rules: int) -> Targets:
    """The real rows, and more rows near them that the model labels.

    A short list fitted to a few hundred rows follows their noise. The model has smoothed that away.
    """
    matrix = np.vstack([batch.matrix, _crossed(batch, cells)])
    if batch.targets is None:
        targets = _for_classes(model, batch, matrix, max(_CLASSES, max_rules))
    else:
        targets = _for_numbers(model, batch.targets, matrix)
    return targets._replace(payoffs=targets.payoffs * (len(batch.matrix) / len(matrix)))


def _for_classes(model: Any, batch: Batch, matrix: Doubles, most: int) -> Targets:
    """An answer pays its probability, times the weight of its class."""
    real, known = len(batch.matrix), places_among(batch.classes, model.classes_)
    factors, counts = np.ones(len(batch.classes)), batch.class_weights
    if getattr(model, "class_weight", None) is None:
        # A coarse rule mixes a rare class with common rows, so it would lose the model's recall.
        weights = np.minimum((counts.max() / counts.clip(1)) ** _BALANCE, _MOST_BALANCE)
    else:
        factors[known] = model._class_factors(model.classes_, model.state_.class_weights)
        weights = factors
    weights = weights / weights[batch.labels].mean()
    classes = np.sort(np.argsort(-counts * weights, kind="stable")[:most])

    def opinion(rows: Doubles) -> Doubles:
        shares = np.zeros((len(rows), len(batch.classes)))
        shares[:, known] = model._probabilities(rows) / factors[known]  # they were weighted
        return shares[:, classes] / shares.sum(axis=1, keepdims=True)

    payoffs = np.ascontiguousarray(by_blocks(opinion, matrix, getattr(model, "n_jobs", 1)).T)
    payoffs[:, :real] *= 1 - _TRUTH
    payoffs[:, :real] += _TRUTH * (classes[:, None] == batch.labels)
    noise = float(np.linalg.norm(weights[batch.labels]))
    return Targets(matrix, classes, payoffs * weights[classes, None], noise)


def _for_numbers(model: Any, y: Doubles, matrix: Doubles) -> Targets:
    """The answers are a few values across the target's range, and each costs its squared error."""
    if isinstance(model, IntervalRegressor):
        state = model.state_
        wanted = by_blocks(lambda rows: state.mean(state.model.cdf(rows)), matrix, None)
    else:
        wanted = model._predict(matrix)
    wanted[: len(y)] += _TRUTH * (y - wanted[: len(y)])
    wanted = (wanted - y.mean()) / (y.std() or 1)
    # Quantiles alone would leave a long tail with one value.
    quantiles = np.quantile(wanted, np.linspace(0.002, 0.998, _VALUES))
    values = (quantiles + np.linspace(quantiles[0], quantiles[-1], _VALUES)) / 2
    payoffs = -((values[:, None] - wanted) ** 2)
    return Targets(matrix, np.arange(_VALUES), payoffs, len(y) ** 0.5)


def _crossed(batch: Batch, cells: Bytes) -> Doubles:
    """Rows that take some of their cells from another row, the nearest of a few."""
    matrix, schema = batch.matrix, batch.schema
    generator, real = np.random.default_rng(0), len(matrix)
    own = np.arange(np.clip(_ROWS - real, 0, _COPIES * real)) % real
    candidates = generator.integers(real, size=(_CANDIDATES, len(own)))
    ranks = (cells / np.maximum(cells.std(axis=1, keepdims=True), 1e-9)).astype(np.float32).T.copy()
    distances = [np.abs(ranks[other] - ranks[own]).sum(axis=1) for other in candidates]
    partners = candidates[np.argmin(distances, axis=0), np.arange(len(own))]
    swapped = generator.random((len(own), len(schema.inputs)), np.float32) < _SWAPPED
    return np.where(swapped[:, schema.matrix_sources], matrix[partners], matrix[own])
