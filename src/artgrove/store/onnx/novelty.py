"""How strange each row is, by the reference rows."""

import numpy as np

from artgrove.encoding.features import VALUE
from artgrove.novelty.distances import NOWHERE
from artgrove.novelty.scorer import NoveltyScorer
from artgrove.store.onnx.arrays import by_blocks, concatenate, full, look_up, where
from artgrove.store.onnx.distances import city_block
from artgrove.store.onnx.features import features, interpolated, overshoot
from artgrove.store.onnx.graph import Tensor
from artgrove.store.onnx.trees import EXACT


def novelty(scorer: NoveltyScorer, matrix: Tensor) -> Tensor:
    """`NoveltyScorer.novelty`, as a column."""
    coding, shape, points = scorer.coding, scorer.shape, scorer.points[: len(scorer.labels)]
    rows = (features(coding, matrix, interpolated) * coding.weight * scorer.steps).op("Round")
    worst, clipped = _overshoots(scorer, matrix)
    found = by_blocks(lambda some: _nearest(scorer, some), rows, len(points) / 4)
    nearest, first, second = found.columns(0).astype(np.int64), *map(found.columns, ([1], [2]))

    label = look_up(scorer.labels, nearest)
    spreads = scorer.deviations / scorer.counts[:, None] / scorer.usual_spread + shape.least_spread
    point = look_up(points.astype(np.float32), nearest).astype(np.float64)
    apart = abs(rows - point) / look_up(spreads, label)
    plain = (first + clipped - scorer.rounding).maximum(0)
    strange = (plain * (apart.sum() + clipped)).op("Sqrt") / scorer.radius
    centre = abs(rows - look_up(scorer.centres.astype(np.float64), label)).sum() + clipped
    second = second.minimum(scorer.steps * coding.weight.sum()) + clipped
    strange *= (centre / scorer.radius + shape.slack) ** shape.centre
    strange /= (second / scorer.radius + shape.slack) ** shape.next_class
    far = 2 - 1 / (1 + (1 + worst).op("Log"))
    return where(worst > scorer.far, far, strange / (1 + strange))


def _overshoots(scorer: NoveltyScorer, matrix: Tensor) -> tuple[Tensor, Tensor]:
    """At worst, and as a weighted sum in steps."""
    numbers = scorer.ranges.take(scorer.ranges.role == VALUE)
    if not len(numbers.column):
        return (full(matrix.length(), [0.0]),) * 2
    cells = matrix.columns(numbers.column)
    beyond = abs(overshoot(numbers, where(cells.isnan(), numbers.knots[:, 0], cells)))
    return beyond.max(), (beyond.minimum(1) * numbers.weight).sum() * scorer.steps


def _nearest(scorer: NoveltyScorer, rows: Tensor) -> Tensor:
    """The nearest point, its distance, and that of the nearest point of another class."""
    labels, weight = scorer.labels, scorer.coding.weight
    dtype = np.float32 if 2 * (scorer.steps * weight + 1).sum() <= EXACT else np.float64
    distances = city_block(rows, scorer.points[: len(labels)], np.ones(len(weight)), dtype)
    nearest = distances.op("ArgMin", dtype=np.int64, axis=1)
    barred = (labels == np.arange(len(scorer.classes))[:, None]).astype(np.uint8)
    barred = distances.like(barred) * NOWHERE
    others = distances + barred.take(look_up(labels, nearest.reshape(-1)))
    parts = nearest, distances.take_along(nearest, 1), others.min()
    return concatenate([part.astype(np.float64) for part in parts])
