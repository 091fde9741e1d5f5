"""An ensemble over its life: fitted on a table or on the start of a stream, then extended."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.encoding.schema import Schema
from artgrove.grove.ensemble import Ensemble
from artgrove.grove.fitting import VOTER_ROWS, OutOfFold, VoterTraining, sample_of
from artgrove.grove.single_row_kernels import errors_of
from artgrove.kernels.arrays import Doubles, Floats, Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.novelty.reference_rows import ReferenceRows
from artgrove.trees.settings import Sample

FIRST_ROWS = 400  # a stream keeps its rows until it has been fitted on this many
_EARLY_ROWS = 32  # while rows come one by one, the only fit before that is on so many
REFERENCE_SHARE = 8  # the reference rows may take an eighth as much as the trees
_CHUNK = 1024
# One run of rows in so many updates the stacking weights. Runs share the fixed cost of that.
_STACKING_RUN, _STACKING_EVERY = 100, 8
_YOUNG_ROWS = 2000  # a class with fewer rows is learned by every tree
_WIDEST_STRIDE = 8
_REWEIGH_AFTER = 50
_RECENT_ROWS = 200
_UNUSUAL = 0.5  # summed differences between recent and usual shares


@dataclass
class FirstRows:
    """The first rows of a stream. Scales fixed on one or two rows would serve it badly for ever."""

    matrix: Doubles
    labels: Longs
    weights: Doubles
    fitted_on: int


@dataclass
class Learner:
    ensemble: Ensemble
    reference_rows: ReferenceRows
    unit: float  # the weight of a usual row
    class_rows: Longs
    recent_rows: Doubles  # the same counts, fading
    held_out_score: float | None  # None if nothing was held out
    first_rows: FirstRows | None = None
    reweigh_at: int = 0  # the row count at which to weigh the features again, or 0

    @classmethod
    def of(cls, training: VoterTraining, held_out: OutOfFold, budget: int) -> "Learner":
        batch, score, classes = training.batch, None, len(training.batch.classes)
        if len(held_out.rows):
            weights = batch.weights[held_out.rows]
            labels, numeric = batch.labels[held_out.rows], batch.targets is not None
            right = 1 - errors_of(held_out.shares, labels, numeric)
            score = float(np.average(right, weights=weights))
        coding, room = training.quantizer.coding, budget // REFERENCE_SHARE
        reference = ReferenceRows.gather(coding, batch.matrix, batch.labels, classes, room)
        counts, ensemble = (
            np.bincount(batch.labels, minlength=classes),
            training.ensemble(held_out.stacking, budget),
        )
        return cls(ensemble, reference, training.unit, counts, counts / counts.sum(), score)

    def stacked_rows(self, count: int) -> Longs:
        """Which of the next rows update the stacking weights."""
        seen = int(self.class_rows.sum())
        turns = np.arange(seen, seen + count) // _STACKING_RUN
        return np.flatnonzero(turns % (_STACKING_EVERY * self._stride) == 0)

    @property
    def _stride(self) -> int:
        """As in `fit`, no tree needs all the rows of a very long stream."""
        return min(1 + int(self.class_rows.sum()) // VOTER_ROWS, _WIDEST_STRIDE)

    @property
    def strides(self) -> Longs:
        """For each class: one tree in so many learns a row."""
        return np.where(self.class_rows < _YOUNG_ROWS, 1, self._stride)

    @property
    def rows_until_review(self) -> int:
        """Until it is fitted anew or its features are weighed again, or else very many."""
        rows = self.reweigh_at - int(self.class_rows.sum()) if self.reweigh_at else 2**62
        first = self.first_rows
        return min(rows, next_fit(first.fitted_on) - len(first.labels)) if first else rows

    def stand_for(self, class_rows: Longs, unit: float) -> None:
        """It was fitted on a sample of so many rows, whose usual weight is `unit`."""
        self.class_rows, self.recent_rows = class_rows, class_rows / class_rows.sum()
        self.unit = unit
        self.reference_rows.stand_for(class_rows)

    def relabel(self, places: Longs, classes: int) -> None:
        self.ensemble.forest.relabel(places, classes, self.ensemble.budget)
        self.ensemble.classes = classes
        self.reference_rows.relabel(places, classes)
        self.class_rows = np.bincount(places, self.class_rows, classes).astype(np.int64)
        self.recent_rows = np.bincount(places, self.recent_rows, classes).astype(np.float64)
        # Other features may be what tells a new class apart.
        self.reweigh_at = self.reweigh_at or int(self.class_rows.sum()) + _REWEIGH_AFTER
        if self.first_rows:
            self.first_rows.labels = places[self.first_rows.labels]

    def learn(
        self, batch: Batch, fit: "Fitter", rows: Shorts | None = None, votes: Floats | None = None
    ) -> "Learner":
        """The learner after a batch: this one, or a new one each time the first rows treble.

        `rows` are the batch's quantized rows, if the caller has them already. `votes` means that
        the trees have learned the batch, and has their earlier read-outs of its `stacked_rows`.
        """
        if first := self.first_rows:
            both = batch._replace(
                matrix=np.vstack([first.matrix, batch.matrix]),
                labels=np.hstack([first.labels, batch.labels]),
                weights=np.hstack([first.weights, batch.weights]),
                targets=None,  # a fit that only the bins are needed for
            )
            if len(both.labels) >= (
                3 * first.fitted_on if votes is None else next_fit(first.fitted_on)
            ):
                return start_stream(both, fit)
            self.first_rows = FirstRows(both.matrix, both.labels, both.weights, first.fitted_on)
        forest, before = self.ensemble.forest, self.ensemble.forest.quantizer
        forest.add_features(batch.schema, batch.matrix, self.ensemble.budget)
        self.reference_rows.learn(forest.quantizer.coding, batch.matrix, batch.labels)
        if 0 < self.reweigh_at <= self.class_rows.sum() + len(batch.labels):
            forest.reweigh(self.reference_rows.shares(), self.reference_rows.labels)
            self.reweigh_at = 0
        if votes is not None:
            stacked = self.stacked_rows(len(batch.labels))
            if self._count(batch.labels) and len(stacked):
                _, labels, weights = sample_of(
                    batch.take(stacked), np.empty(0, np.int16), self.unit
                )
                self.ensemble.stacking = self.ensemble.stacking.updated(votes, labels, weights)
            return self
        if rows is None or forest.quantizer is not before:
            rows = forest.quantizer.transform(batch.matrix)
        forest.prepare_undo(self.ensemble.roots, rows)
        sample = sample_of(batch, rows, self.unit)
        for start in range(0, len(rows), _CHUNK):
            self._learn(Sample._make(part[start : start + _CHUNK] for part in sample))
        return self

    def _learn(self, sample: Sample) -> None:
        stacked, strides = self.stacked_rows(len(sample.labels)), self.strides[sample.labels]
        usual = self._count(sample.labels)
        if len(stacked) and usual and not self.ensemble.forest.classic:
            self.ensemble.restack(sample.take(stacked))
        self.ensemble.learn(sample, strides, in_runs=not usual)

    def _count(self, labels: np.ndarray) -> bool:
        """Returns whether the classes are in their usual shares, by the earlier rows."""
        counts = np.bincount(labels, minlength=len(self.class_rows))
        self.recent_rows = self.recent_rows * np.exp(-len(labels) / _RECENT_ROWS) + counts
        usual = self.is_usual()
        self.class_rows = self.class_rows + counts
        return usual

    def is_usual(self, recent: Doubles | None = None) -> bool:
        """Whether classes have lately come in their usual shares. Runs would bias the stacking."""
        recent = self.recent_rows if recent is None else recent
        recent, usual = (rows / rows.sum() for rows in (recent, self.class_rows))
        return bool(usual.max() < 1 and np.abs(recent - usual).sum() < _UNUSUAL)

    def check(self, schema: Schema, classes: int) -> None:
        self.ensemble.check(schema, classes)
        self.reference_rows.check(schema, self.ensemble.forest.quantizer.coding, classes)
        require(self.class_rows.shape == (classes,) and within(self.class_rows, 0, 2**60), "counts")

    def check_training(self, schema: Schema, classes: int) -> None:
        self.ensemble.stacking.check_training()
        require(self.recent_rows.shape == (classes,) and 0 < self.unit < np.inf, "counts")
        if first := self.first_rows:
            rows = first.labels.size
            require(first.labels.shape == first.weights.shape == (rows,), "first rows")
            require(first.matrix.shape == (rows, schema.width), "first rows")
            require(within(first.labels, 0, classes - 1), "first rows")
            require(within(first.weights, 5e-324, 1e300), "first rows")
            require(within(np.nan_to_num(first.matrix), -1e300, 1e300), "first rows")


def next_fit(fitted_on: int) -> int:
    """The rows at which a stream of single rows is next fitted. A fit costs as much as 100 rows."""
    if 4 * fitted_on < _EARLY_ROWS:
        return _EARLY_ROWS
    return FIRST_ROWS if fitted_on < FIRST_ROWS else 2**62


Fitter = Callable[[Batch], Learner]


def start_stream(batch: Batch, fit: Fitter) -> Learner:
    """A learner for a stream that has had these rows so far."""
    learner, rows = fit(batch), len(batch.labels)
    if rows < FIRST_ROWS:
        copies = batch.matrix.copy(), batch.labels.copy(), batch.weights.copy()
        learner.first_rows = FirstRows(*copies, rows)
    return learner
