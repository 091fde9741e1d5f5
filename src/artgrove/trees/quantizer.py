"""The features that trees split on, fixed at the first fit and only ever added to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from artgrove.core.parallel import on_threads
from artgrove.encoding import coding as codings
from artgrove.encoding.features import (
    VALUE,
    Coding,
    interpolate,
    interpolate_rows,
    overshoot,
    raw_feature,
)
from artgrove.encoding.record import Record
from artgrove.encoding.relevance import learn_weights, with_relevance
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.boxes import padded
from artgrove.kernels.checks import require, within
from artgrove.kernels.jit import kernel
from artgrove.trees.kernels.layout import LANES, METRIC_SUM, TAIL, UNIT

WIDEST = 4096  # features that a box can span before a gap could overflow
_SAMPLER_SIZE = 4096
_BLOCK = 4096
FEATURE_STEP = LANES  # boxes span a multiple of this many features
_WEIGHT_STEPS = 12  # nodes refine the weights themselves


@dataclass
class Quantizer(Record):
    coding: Coding  # its weights are the features' relevance
    widest: int  # boxes span at most this many features, the first ones

    @classmethod
    def learn(
        cls, schema: Schema, matrix: Doubles, labels: Longs | None, widest: int
    ) -> "Quantizer":
        """Half-rank scales and learned relevance or, without labels, plain ranges."""
        coding = codings.learn_coding(schema, matrix, quantiles=labels is not None)
        if labels is not None:
            coding = with_relevance(coding, matrix, labels, _WEIGHT_STEPS)
        if len(coding.column) > widest:
            coding = coding.take(np.argsort(-coding.weight, kind="stable"))
        return cls(coding, widest)

    @property
    def width(self) -> int:
        return min(len(self.relevance), self.widest)

    @cached_property
    def relevance(self) -> Floats:
        weight = self.coding.weight
        return np.pad(weight, (0, padded(len(weight), LANES) - len(weight))).astype(np.float32)

    @cached_property
    def sampler(self) -> Ints:
        return feature_sampler(self.relevance)

    @property
    def metric(self) -> Shorts:
        """The feature weights of nodes that have none of their own."""
        return metric_of(self.relevance[: self.width].astype(np.float64))

    def transform(self, matrix: Doubles, n_jobs: int | None = 1) -> Shorts:
        rows = np.zeros((len(matrix), len(self.relevance)), np.int16)
        if len(matrix) <= _BLOCK:
            quantize_rows(self.coding, matrix, rows)
            return rows
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(matrix), _BLOCK)]
        list(
            on_threads(lambda at: quantize_rows(self.coding, matrix[at], rows[at]), blocks, n_jobs)
        )
        return rows

    def inverse(self, steps: np.ndarray, features: Longs | slice) -> Doubles:
        """Rows of steps, with a column for each of these features, in the user's units."""
        return _in_units(self.coding.take(features), steps.astype(np.float64))

    def reweighed(self, rows: Doubles, labels: Longs) -> "Quantizer":
        weight = learn_weights(rows, labels, _WEIGHT_STEPS)
        return Quantizer(self.coding._replace(weight=weight), self.widest)

    def extended(self, schema: Schema, matrix: Doubles) -> tuple["Quantizer", Shorts]:
        """With features for new levels and gaps, and the values that earlier rows had for them."""
        coding = codings.add_features(self.coding, schema, matrix)
        if coding is self.coding:
            return self, np.empty(0, np.int16)
        added = slice(len(self.coding.column), None)
        absent = codings.absent_values(self.coding, coding)[None]
        heights = interpolate_rows(coding.knots[added], coding.heights[added], absent)[0]
        steps = np.round(heights * UNIT - UNIT // 2).astype(np.int16)
        return Quantizer(coding, self.widest), steps

    def check(self, schema: Schema) -> None:
        codings.check_coding(self.coding, schema)
        require(0 < self.widest <= WIDEST and self.widest % LANES == 0, "box width")
        require(within(self.coding.weight, 1e-9, 1), "feature relevance")


def as_shares(steps: Shorts) -> Floats:
    """Quantized rows on [0, 1]."""
    return (steps / np.float32(UNIT) + np.float32(0.5)).clip(0, 1)


def metric_of(weights: Doubles, total: float = METRIC_SUM) -> Shorts:
    return np.ceil(weights * total / weights.sum()).clip(0, 32767).astype(np.int16)


def feature_sampler(relevance: Floats) -> Ints:
    """Features to draw from evenly, with the more relevant ones listed more often."""
    shares = np.cumsum(np.sqrt(relevance, dtype=np.float64))
    count = max(_SAMPLER_SIZE, 4 * len(relevance))
    return shares.searchsorted((np.arange(count) + 0.5) / count * shares[-1]).astype(np.int32)


@kernel
def quantize_rows(coding: Coding, matrix: Doubles, rows: Shorts) -> None:
    """Write the matrix's features into `rows`, as 16-bit steps.

    The range seen when the scale was fixed spans UNIT steps around zero, and later values beyond it
    are squeezed into the rest, so no cut or box ever has to move.
    """
    for row in range(len(matrix)):
        for feature in range(len(coding.column)):
            cell = matrix[row, np.uint64(coding.column[feature])]
            value = raw_feature(coding.role[feature], coding.argument[feature], cell)
            steps = value * UNIT
            if coding.role[feature] == VALUE:
                steps = interpolate(coding.knots, coding.heights, feature, value) * UNIT
                if value < coding.knots[feature, 0] or value > coding.knots[feature, -1]:
                    beyond = overshoot(coding.knots, feature, value)
                    squeezed = np.log1p(min(abs(beyond), 1e300)) * UNIT
                    steps += np.copysign(TAIL * squeezed / (TAIL + squeezed), beyond)
            rows[row, feature] = int(steps + (TAIL + 0.5)) - TAIL - UNIT // 2


def _in_units(coding: Coding, steps: Doubles) -> Doubles:
    """The inverse of `quantize_rows`, for rows that have a column for each feature."""
    steps = steps + UNIT // 2
    least, greatest = coding.knots[:, 0], coding.knots[:, -1]
    heights = steps.clip(0, UNIT * coding.heights[:, -1])
    tail = np.minimum(np.abs(steps - heights), TAIL - 0.25)
    beyond = np.expm1(np.minimum(TAIL * tail / (TAIL - tail) / UNIT, 300))
    constant = np.maximum(beyond - 1, 0) * np.maximum(np.abs(least), 1)
    with np.errstate(over="ignore"):
        past = np.where(greatest > least, beyond * (greatest - least), constant)
    inside = interpolate_rows(coding.heights, coding.knots, heights / UNIT)
    inside = np.where(steps >= UNIT * coding.heights[:, -1], greatest, inside)
    return (inside + np.copysign(past, steps - heights)).clip(-1e300, 1e300)
