"""An ensemble over its life: planted on a table or on the start of a stream, then extended."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.encoding.schema import Schema
from artgrove.grove.ensemble import Ensemble
from artgrove.grove.fitting import VOTER_ROWS, sample_of
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require, within
from artgrove.novelty.reference_rows import ReferenceRows

EARLY_ROWS = 400  # a stream keeps its rows until it has been planted on this many
_CHUNK = 1024
# One run of rows in so many is read before it is learned. Runs share the fixed cost of a review.
_TRIAL_RUN, _TRIAL_EVERY = 100, 8
_YOUNG_ROWS = 2000  # a class with fewer rows is learned by every hierarchy
_WIDEST_STRIDE = 8
_REWEIGH_AFTER = 50
_RECENT_ROWS = 200
_UNUSUAL = 0.5  # summed differences between recent and usual shares


@dataclass
class Early:
    """The first rows of a stream. Scales fixed on one or two rows would serve it badly for ever."""

    matrix: Doubles
    labels: Longs
    weights: Doubles
    planted_on: int


@dataclass
class Learner:
    ensemble: Ensemble
    reference_rows: ReferenceRows
    unit: float  # the weight of a usual row
    class_rows: Longs
    recent_rows: Doubles  # the same counts, fading
    held_out_score: float  # NaN if nothing was held out
    early: Early | None = None
    reweigh_at: int = 0  # the row count at which to weigh the features again, or 0

    def relabel(self, places: Longs, classes: int) -> None:
        self.ensemble.relabel(places, classes)
        self.reference_rows.relabel(places, classes)
        self.class_rows = np.bincount(places, self.class_rows, classes).astype(np.int64)
        self.recent_rows = np.bincount(places, self.recent_rows, classes).astype(np.float64)
        # Other features may be what tells a new class apart.
        self.reweigh_at = self.reweigh_at or int(self.class_rows.sum()) + _REWEIGH_AFTER
        if self.early:
            self.early.labels = places[self.early.labels]

    def taught(self, batch: Batch, plant: "Planter") -> "Learner":
        """The learner after a batch: this one, or a new one each time the early rows treble."""
        if early := self.early:
            rows = batch._replace(
                matrix=np.vstack([early.matrix, batch.matrix]),
                labels=np.hstack([early.labels, batch.labels]),
                weights=np.hstack([early.weights, batch.weights]),
            )
            if len(rows.labels) >= 3 * early.planted_on:
                return begun(rows, plant)
            self.early = Early(rows.matrix, rows.labels, rows.weights, early.planted_on)
        self.ensemble.adapt(batch.schema, batch.matrix)
        self.reference_rows.learn(self.ensemble.space.coding, batch.matrix, batch.labels)
        if 0 < self.reweigh_at <= self.class_rows.sum() + len(batch.labels):
            self.ensemble.reweigh(self.reference_rows.shares(), self.reference_rows.labels)
            self.reweigh_at = 0
        for start in range(0, len(batch.labels), _CHUNK):
            self._learn(batch.take(slice(start, start + _CHUNK)))
        return self

    def _learn(self, batch: Batch) -> None:
        ensemble, seen = self.ensemble, int(self.class_rows.sum())
        sample = sample_of(batch, ensemble.space, self.unit)
        # As in `fit`, no hierarchy needs all the rows of a very long stream.
        stride = min(1 + seen // VOTER_ROWS, _WIDEST_STRIDE)
        turns = np.arange(seen, seen + len(batch.labels)) // _TRIAL_RUN
        trials = np.flatnonzero(turns % (_TRIAL_EVERY * stride) == 0)
        counts = np.bincount(batch.labels, minlength=len(self.class_rows))
        self.recent_rows = self.recent_rows * np.exp(-len(batch.labels) / _RECENT_ROWS) + counts
        usual = self._is_usual()
        if len(trials) and usual and not ensemble.classic:
            ensemble.review(*sample.take(trials))
        strides = np.where(self.class_rows[batch.labels] < _YOUNG_ROWS, 1, stride)
        ensemble.learn(sample, strides, in_runs=not usual)
        self.class_rows = self.class_rows + counts

    def _is_usual(self) -> bool:
        """Whether classes have lately come in their usual shares. Runs would bias the blend."""
        recent, usual = (rows / rows.sum() for rows in (self.recent_rows, self.class_rows))
        return bool(usual.max() < 1 and np.abs(recent - usual).sum() < _UNUSUAL)

    def check(self, schema: Schema, classes: int) -> None:
        self.ensemble.check(schema, classes)
        self.reference_rows.check(schema, self.ensemble.space.coding, classes)
        require(
            self.class_rows.shape == (classes,) and within(self.class_rows, 0, 2**60), "row counts"
        )
        require(self.recent_rows.shape == (classes,), "row counts")
        require(0 < self.unit < np.inf, "weights")
        if early := self.early:
            rows = early.labels.size
            require(early.labels.shape == early.weights.shape == (rows,), "early rows")
            require(early.matrix.shape == (rows, len(schema.columns)), "early rows")
            require(
                within(early.labels, 0, classes - 1) and within(early.weights, 5e-324, 1e300),
                "early rows",
            )
            require(within(np.nan_to_num(early.matrix), -1e300, 1e300), "early rows")


Planter = Callable[[Batch], Learner]


def begun(batch: Batch, plant: Planter) -> Learner:
    """A learner for a stream that has had these rows so far."""
    learner, rows = plant(batch), len(batch.labels)
    if rows < EARLY_ROWS:
        learner.early = Early(batch.matrix.copy(), batch.labels.copy(), batch.weights.copy(), rows)
    return learner
