"""The features that hierarchies split on, fixed at the first fit and only ever added to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from artgrove.core.parallel import on_threads
from artgrove.encoding import coding as codings
from artgrove.encoding.features import Coding, encode
from artgrove.encoding.record import Record
from artgrove.encoding.relevance import learn_weights
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.boxes import padded
from artgrove.kernels.checks import require, within
from artgrove.trees.kernels.layout import LANES, METRIC_SUM, UNIT, quantise

WIDEST = 4096  # features that a box can span before a gap could overflow
_TICKETS = 4096
_BLOCK = 4096
_WEIGHT_STEPS = 12  # nodes refine the weights themselves


@dataclass
class Space(Record):
    coding: Coding  # its weights are the features' relevance
    widest: int  # boxes span at most this many features, the first ones

    @classmethod
    def learn(cls, schema: Schema, matrix: Doubles, labels: Longs | None, widest: int) -> "Space":
        """Blended scales and learned relevance or, without labels, plain ranges."""
        coding = codings.learn_coding(schema, matrix, quantiles=labels is not None)
        if labels is not None:
            picked = codings.spread_sample(len(matrix))
            rows = encode(coding, matrix[picked])[0][:, : len(coding.column)]
            coding = coding._replace(weight=learn_weights(rows, labels[picked], _WEIGHT_STEPS))
        if len(coding.column) > widest:
            order = np.argsort(-coding.weight, kind="stable")
            coding = Coding._make(part[order] for part in coding)
        return cls(coding, widest)

    @property
    def width(self) -> int:
        return min(len(self.relevance), self.widest)

    @cached_property
    def relevance(self) -> Floats:
        weight = self.coding.weight
        return np.pad(weight, (0, padded(len(weight), LANES) - len(weight))).astype(np.float32)

    @cached_property
    def lottery(self) -> Ints:
        return tickets(self.relevance)

    @property
    def metric(self) -> Shorts:
        """The feature weights of nodes that have none of their own."""
        weights = self.relevance[: self.width].astype(np.float64)
        return np.ceil(weights * METRIC_SUM / weights.sum()).clip(0, 32767).astype(np.int16)

    def rows(self, matrix: Doubles, n_jobs: int | None = 1) -> Shorts:
        rows = np.zeros((len(matrix), len(self.relevance)), np.int16)
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(matrix), _BLOCK)]
        list(
            on_threads(
                lambda block: quantise(self.coding, matrix[block], rows[block]), blocks, n_jobs
            )
        )
        return rows

    def reweighed(self, rows: Doubles, labels: Longs) -> "Space":
        weight = learn_weights(rows, labels, _WEIGHT_STEPS)
        return Space(self.coding._replace(weight=weight), self.widest)

    def extended(self, schema: Schema, matrix: Doubles) -> tuple["Space", Shorts]:
        """The space with features for new levels and gaps, and what earlier rows had for them."""
        coding = codings.add_features(self.coding, schema, matrix)
        if coding is self.coding:
            return self, np.empty(0, np.int16)
        added = slice(len(self.coding.column), None)
        absent = codings.absent_values(self.coding, coding)[None]
        heights = codings.interpolate_rows(coding.knots[added], coding.heights[added], absent)[0]
        return Space(coding, self.widest), np.round(heights * UNIT - UNIT // 2).astype(np.int16)

    def check(self, schema: Schema) -> None:
        codings.check_coding(self.coding, schema)
        require(0 < self.widest <= WIDEST and self.widest % LANES == 0, "box width")
        require(within(self.coding.weight, 1e-9, 1), "feature relevance")


def tickets(relevance: Floats) -> Ints:
    """Features for a lottery, the more relevant ones more often."""
    shares = np.cumsum(np.sqrt(relevance, dtype=np.float64))
    count = max(_TICKETS, 4 * len(relevance))
    return shares.searchsorted((np.arange(count) + 0.5) / count * shares[-1]).astype(np.int32)
