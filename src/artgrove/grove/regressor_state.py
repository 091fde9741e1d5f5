"""A fitted grove for a number. Its voters' classes are bins of the target."""

from dataclasses import dataclass

import numpy as np

from artgrove.boosting.stage_weights import VOTERS
from artgrove.core.classifier import Batch
from artgrove.grove.calibration import Calibration
from artgrove.grove.state import GroveState
from artgrove.kernels.arrays import Doubles, Shorts
from artgrove.kernels.checks import require, within

_BINS = 15  # a node counts 16 labels, with one to spare


@dataclass
class TargetBins:
    """The target in units of its spread, and cut at its quantiles."""

    origin: float
    spread: float
    least: float  # 0 if no target has been negative, else −1e300
    edges: Doubles  # between the bins, in the target's own units
    means: Doubles  # of each bin

    @classmethod
    def learn(cls, y: Doubles, weights: Doubles, from_zero: bool) -> "TargetBins":
        edges = np.unique(np.quantile(y, np.arange(1, _BINS) / _BINS, method="lower"))
        edges, origin = edges[edges < y.max()], 0.0 if from_zero else float(y.mean())
        if y.min() == y.max():  # whose mean and spread would be off by rounding
            return cls(float(y[0]), 1.0, 0.0 if y[0] >= 0 else -1e300, edges, np.zeros(1))
        if len(edges) == 0:
            edges = y[y < y.max()].max(keepdims=True)
        spread, labels = float(y.std()) or 1.0, edges.searchsorted(y)
        means = np.bincount(labels, weights * ((y - origin) / spread)) / np.bincount(
            labels, weights
        )
        return cls(origin, spread, 0.0 if y.min() >= 0 else -1e300, edges, means)

    def scaled(self, y: Doubles) -> Doubles:
        return ((y - self.origin) / self.spread).clip(-1e12, 1e12)

    def in_units(self, scaled: Doubles) -> Doubles:
        return (self.origin + scaled * self.spread).clip(self.least)

    def labelled(self, batch: Batch) -> Batch:
        assert batch.targets is not None
        return batch._replace(labels=self.edges.searchsorted(batch.targets))

    def vote_margins(self, shares: Doubles) -> Doubles:
        return (shares * self.means).sum(axis=1, keepdims=True)


@dataclass(kw_only=True)
class GroveRegressorState(GroveState):
    bins: TargetBins
    calibration: Calibration

    @property
    def held_out_error(self) -> float:
        return self.calibration.scale * self.bins.spread

    def vote_margins(self, shares: Doubles) -> Doubles:
        return self.bins.vote_margins(shares)

    def slow_rows(self, batch: Batch) -> tuple[Batch, Doubles]:
        assert batch.targets is not None
        return self.bins.labelled(batch), self.bins.scaled(batch.targets)

    def outputs(self, batch: Batch) -> Doubles:
        return self.slow_rows(batch)[1][:, None]

    def scaled_means(self, matrix: Doubles) -> Doubles:
        """(rows, 1), with no regard to cells of a kind that training never showed."""
        return self._answers(matrix, self.quantized(matrix))

    def _answers(self, matrix: Doubles, rows: Shorts) -> Doubles:
        slow = self.slow
        voting = slow is None or slow.weights.weights[VOTERS]
        voters = self.vote_margins(self.learner.ensemble.shares(rows)) if voting else np.zeros(1)
        return (
            slow.weights.combine(slow.margins(self.schema, matrix, rows, voters))
            if slow
            else voters
        )

    def predict(self, matrix: Doubles) -> Doubles:
        return self.corrected(matrix)[:, 0].clip(self.bins.least)

    def long_term(self, matrix: Doubles, rows: Shorts) -> Doubles:
        return self.bins.in_units(super().long_term(matrix, rows))

    def has_room_for(self, batch: Batch) -> bool:
        assert batch.targets is not None
        return super().has_room_for(batch) and batch.targets.min() >= self.bins.least

    def labelled(self, batch: Batch) -> Batch:
        return self.bins.labelled(batch)._replace(classes=self.classes)

    def pending_batch(self) -> Batch:
        matrix, targets, weights = self.pending.rows
        labels = self.bins.edges.searchsorted(targets)
        return Batch(self.schema, matrix, self.classes, labels, weights, targets)

    def means_and_scales(self, matrix: Doubles) -> tuple[Doubles, Doubles]:
        """In units of the spread. A row's scale takes in what an unknown cell might change."""

        def moments(part: Doubles) -> Doubles:
            means = self.scaled_means(part)[:, 0]
            return np.column_stack(
                [means, means**2, self.calibration.scales(self.quantized(part), means) ** 2]
            )

        means, squares, scales = self.averaged(moments, matrix).T
        scales = self._widened(scales, np.maximum(squares - means**2, 0))
        if known := self.known:
            means = known.mixed(means[:, None], matrix)[:, 0]
            scales = scales * np.sqrt(known.model_shares(matrix))
        if self.memory:
            answers = self.bins.in_units(means[:, None])
            corrected = self.memory.correct(self.quantized(matrix), answers)[:, 0]
            return self.moved_to(corrected, means, scales)
        return means, scales

    def moved_to(
        self, answers: Doubles, means: Doubles, scales: Doubles
    ) -> tuple[Doubles, Doubles]:
        """The short-term memory's answers as means. Scales allow for its moves being noise."""
        moved = self.bins.scaled(answers)
        return moved, self._widened(scales**2, (moved - means) ** 2)

    def _widened(self, squared_scales: Doubles, variances: Doubles) -> Doubles:
        # A scale is a mean absolute error, whose square is 2/π of a normal variance.
        return np.sqrt(squared_scales + 2 / np.pi * variances / self.calibration.mean_error**2)

    def check(self) -> None:
        super().check()
        bins, count = self.bins, len(self.classes)
        require(bins.edges.shape == (count - 1,) and bins.means.shape == (count,), "bins")
        require(
            within(np.r_[bins.edges, bins.means, bins.origin], -1e200, 1e200) and bins.spread > 0,
            "bins",
        )
        self.calibration.check(len(self.learner.ensemble.forest.quantizer.coding.column))
