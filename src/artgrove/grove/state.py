"""A fitted grove or self-built hierarchy, and how its parts make one answer."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from artgrove.boosting.stage import SlowStage, class_probabilities, vote_margins
from artgrove.boosting.stage_weights import VOTERS
from artgrove.core.classifier import Batch, ClassifierState
from artgrove.core.level_counts import LevelCounts
from artgrove.encoding.features import VALUE
from artgrove.encoding.labels import places_among
from artgrove.encoding.record import Record
from artgrove.explain.marginals import Marginals
from artgrove.explain.reasons import Evidence
from artgrove.explain.structure import Importances
from artgrove.explain.tree_paths import PathExplainer
from artgrove.explain.tree_structure import TreeStructure
from artgrove.explain.wording import Question
from artgrove.grove.background import Background
from artgrove.grove.drift import DriftDetector
from artgrove.grove.kept_rows import NOTABLE_ROWS, KeptRows, is_far
from artgrove.grove.known_rows import KnownRows
from artgrove.grove.learner import Learner
from artgrove.grove.pending_rows import PendingRows
from artgrove.grove.short_term import MOST_ROWS, ShortTermMemory, recall
from artgrove.grove.short_term_kernels import ANSWER
from artgrove.grove.single_rows import RowLearner, RowPredictor, RowReader
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.kernels.losses import LOGISTIC
from artgrove.novelty.reference_rows import ReferenceRows
from artgrove.trees.forest import Forest
from artgrove.trees.quantizer import Quantizer
from artgrove.trees.settings import BEST_CUT

LEAST_PROBABILITY = 1e-9


@dataclass
class GroveState(ClassifierState, TreeStructure, Record):
    learner: Learner  # the voters
    seed: int
    class_weights: Doubles  # of all rows so far
    detector: DriftDetector = field(default_factory=DriftDetector)
    slow: SlowStage | None = None
    background: Background | None = None
    kept: KeptRows | None = None
    known: KnownRows | None = None
    marginals: Marginals | None = None  # format 1 had none
    memory: ShortTermMemory | None = None  # under drift, from the first update on
    pending: PendingRows = field(default_factory=PendingRows)
    last_row: ClassVar[Any] = None  # the row last predicted, and what was found: it is often next
    _reference: ClassVar[Any] = None  # the reference rows with so many pending rows
    row_learner: ClassVar[RowLearner | None] = None  # while rows are pending
    least_block: ClassVar[int] = 2048  # rows predicted at once

    @property
    def reference_rows(self) -> ReferenceRows:
        """With the pending rows, learned one by one so that it matters not when this is asked."""
        reference, done = self._reference or (self.learner.reference_rows, 0)
        if self.trainable and done < self.pending.count:
            batch, reference = self.pending_batch(), reference.branch()
            for row in range(done, self.pending.count):
                reference.learn(
                    self.quantizer.coding, batch.matrix[row : row + 1], batch.labels[row : row + 1]
                )
            self.__dict__["_reference"] = reference, self.pending.count
        return reference

    @cached_property
    def row_reader(self) -> RowReader:
        return RowReader(self.schema, self.classes)

    @cached_property
    def row_predictor(self) -> RowPredictor | None:
        """None unless the voters and the short-term memory are all that answer."""
        plain = self.background and not (self.slow or self.known) and type(self) is GroveState
        return RowPredictor(self) if plain else None

    @property
    def quantizer(self) -> Quantizer:
        return self.learner.ensemble.forest.quantizer

    def quantized(self, matrix: Doubles) -> Shorts:
        return self.quantizer.transform(matrix)

    def probabilities(self, matrix: Doubles, factors: Doubles | None) -> Doubles:
        """`factors` multiply the odds of each class."""
        if not (self.slow or self.background):
            return self.learner.ensemble.probabilities(self.quantized(matrix), factors)
        shares = self.corrected(matrix)
        if factors is None and self.memory:
            return shares
        shares = shares * (1 if factors is None else factors)
        return shares / shares.sum(axis=1, keepdims=True)

    def long_term(self, matrix: Doubles, rows: Shorts) -> Doubles:
        """The answers without the short-term memory. `rows` are the matrix, quantized."""

        def answer(some: Doubles) -> Doubles:
            return self._answers(some, rows if some is matrix else self.quantized(some))

        return self.answers(answer, matrix)

    def corrected(self, matrix: Doubles) -> Doubles:
        if len(matrix) == 1:
            return self.recall(matrix)[:, ANSWER].copy()
        rows = self.quantized(matrix)
        answers = self.long_term(matrix, rows)
        return self.memory.correct(rows, answers) if self.memory else answers

    def recall(self, matrix: Doubles) -> Doubles:
        """The answers for some rows, with all else that the short-term memory finds for them."""
        key, last = matrix.tobytes() if len(matrix) == 1 else None, self.last_row
        if last and last[0] == key:
            return last[1]
        label = -1
        if key and self.row_predictor:
            label, found = self.row_predictor.predict(matrix)
        if label < 0:
            rows = self.quantized(matrix)
            found = recall(self.memory, rows, self.long_term(matrix, rows))
        if key:
            self.__dict__["last_row"] = key, found
        return found

    def has_room_for(self, batch: Batch) -> bool:
        """Whether it brings no new level, column or class."""
        return batch.schema is self.schema and batch.classes is self.classes

    def remember(self, batch: Batch) -> Doubles:
        """Give a batch to the short-term memory. Returns its earlier answers for the last rows."""
        assert self.memory
        latest = batch.take(slice(-MOST_ROWS, None))
        found, rows = self.recall(latest.matrix), self.quantized(latest.matrix)
        self.memory.learn(rows, found, latest.numbers, latest.weights, self.learner.unit)
        return found[:, ANSWER, 0]

    def labelled(self, batch: Batch) -> Batch:
        """With the labels that the voters learn."""
        return batch

    @property
    def held_out_error(self) -> float:
        """At the last fit. It is never below what a few thousand rows can tell from 0."""
        return max(1 - (self.learner.held_out_score or 0), 0.01)

    def all_level_counts(self) -> LevelCounts | None:
        """With those of the pending rows."""
        if (counts := deepcopy(self.level_counts)) and self.pending and self.pending.count:
            counts.add(self.schema, self.pending.rows[0])
        return counts

    def pending_batch(self) -> Batch:
        matrix, targets, weights = self.pending.rows
        return Batch(self.schema, matrix, self.classes, targets.astype(np.int64), weights)

    def answers(self, answer: Callable[[Doubles], Doubles], matrix: Doubles) -> Doubles:
        """With regard to cells that training never showed, and to copies of its rows."""
        answers = self.averaged(answer, matrix)
        return self.known.mixed(answers, matrix) if self.known else answers

    def outputs(self, batch: Batch) -> Doubles:
        """The answers that would be right."""
        return (batch.labels[:, None] == np.arange(len(self.classes))).astype(np.float64)

    def averaged(self, answer: Callable[[Doubles], Doubles], matrix: Doubles) -> Doubles:
        return self.background.average(answer, matrix) if self.background else answer(matrix)

    def _answers(self, matrix: Doubles, rows: Shorts) -> Doubles:
        slow, ensemble = self.slow, self.learner.ensemble
        if not slow:
            return ensemble.probabilities(rows)
        knows_all = len(slow.classes) == ensemble.classes
        voting = slow.weights.weights[VOTERS] or not knows_all
        shares = ensemble.shares(rows) if voting else np.ones((len(rows), ensemble.classes))
        margins = slow.weights.combine(
            slow.margins(self.schema, matrix, rows, self.vote_margins(shares))
        )
        known = class_probabilities(slow.loss, margins)
        if knows_all:
            return known + LEAST_PROBABILITY
        # A class that came later gets what the voters give it, and the stage shares out the rest.
        whole = ensemble.stacking.probabilities(shares, ensemble.stacking.power)
        whole[:, slow.classes] = known * whole[:, slow.classes].sum(axis=1, keepdims=True)
        return whole + LEAST_PROBABILITY

    def vote_margins(self, shares: Doubles) -> Doubles:
        assert self.slow
        return vote_margins(self.slow.loss, shares.take(self.slow.classes, axis=1), self.slow.floor)

    def slow_rows(self, batch: Batch) -> tuple[Batch, Doubles]:
        """The rows whose classes the slow stage knows, and their targets as it takes them."""
        assert self.slow
        batch = batch.take(np.isin(batch.labels, self.slow.classes))
        return batch, self.slow.classes.searchsorted(batch.labels).astype(np.float64)

    def class_rows_before(self, batch: Batch) -> Longs:
        """The rows learned so far of each of the batch's classes."""
        if batch.classes is self.classes:
            return self.learner.class_rows
        seen = np.zeros(len(batch.classes), np.int64)
        seen[places_among(batch.classes, self.classes)] = self.learner.class_rows
        return seen

    def has_new_range(self, batch: Batch) -> bool:
        """Steps are coarse far past the range of the fit, so only a new fit learns rows there."""
        if len(batch.matrix) < NOTABLE_ROWS:
            return False
        coding = self.quantizer.coding
        numbers = coding.role == VALUE
        cells, knots = batch.matrix[:, coding.column[numbers]], coding.knots[numbers]
        far = is_far(cells, knots[:, 0], knots[:, -1]).sum(axis=0).max(initial=0)
        return bool(far >= max(NOTABLE_ROWS, len(cells) // 10))

    def extend(self, batch: Batch) -> None:
        """Take up the batch's new columns and classes."""
        places, count = None, len(batch.classes)
        if batch.classes is not self.classes:
            places = places_among(batch.classes, self.classes)
            self.class_weights = np.bincount(places, self.class_weights, count).astype(np.float64)
            if self.slow:
                self.slow.classes = places[self.slow.classes]
        for learner in self.detector.learners(self.learner):
            if places is not None:
                learner.relabel(places, count)
            if first := learner.first_rows:
                first.matrix = batch.schema.converted(first.matrix, self.schema)
        if self.kept:
            self.kept.convert(partial(batch.schema.converted, earlier=self.schema), places, count)
        if self.memory:
            self.memory.extend(len(batch.schema.columns), places, count)
        if self.known and places is not None:
            sums = np.zeros((len(self.known.sums), count + 1))
            sums[:, np.r_[places, count]] = self.known.sums
            self.known.sums = sums
        if self.marginals:
            first = self.learner.first_rows
            rows = np.vstack([first.matrix, batch.matrix]) if first else batch.matrix
            self.marginals = self.marginals.extended(self.schema, batch.schema, rows)
        self.schema, self.classes = batch.schema, batch.classes
        self.class_weights = self.class_weights + batch.class_weights
        self.forget_derived()

    def trees(self) -> tuple[Forest, Longs, int]:
        ensemble = self.learner.ensemble
        plainest = max(ensemble.groups, key=lambda group: group.settings.splitter == BEST_CUT)
        return ensemble.forest, ensemble.roots, int(plainest.roots[0])

    def importances(self) -> Importances:
        if not (self.slow and self.slow.importance.any()):
            return super().importances()
        method = "Each column's share of the loss that cuts removed, beyond what noise would."
        return Importances(method, self.slow.importance / self.slow.importance.sum())

    def column_use(self) -> Doubles:
        """How much any part leans on each column, rightly or not."""
        return (self.importances().shares + super().importances().shares) / 2

    def evidence(self, question: Question) -> Iterator[Evidence]:
        ensemble = self.learner.ensemble
        rows = ensemble.forest.quantizer.transform(question.matrix)
        return PathExplainer(ensemble.forest, question, rows).evidence(ensemble.tree_votes(rows))

    def check(self) -> None:
        classes, features = (
            len(self.classes),
            len(self.learner.ensemble.forest.quantizer.coding.column),
        )
        self.learner.check(self.schema, classes)
        require(
            self.class_weights.shape == (classes,) and within(self.class_weights, 0, 1e308),
            "counts",
        )
        if self.slow:
            self.slow.check(self.schema, features, classes)
            require((self.slow.loss >= LOGISTIC) == (type(self) is GroveState), "loss")
        if self.background:
            self.background.check(self.schema)
        if self.marginals:
            self.marginals.check(self.schema)
        if self.known:
            self.known.check(classes if type(self) is GroveState else 1)
        if self.memory:
            self.memory.check(self.quantizer.width, classes if type(self) is GroveState else None)

    def check_training(self) -> None:
        require(self.seed >= 0 and self.detector.rows >= 0, "drift")
        self.learner.check_training(self.schema, len(self.classes))
        if challenger := self.detector.challenger:
            challenger.check(self.schema, len(self.classes))
            challenger.check_training(self.schema, len(self.classes))
        if self.slow:
            self.slow.weights.check_training()
        if self.memory:
            self.memory.check_training(self.schema, self.pending.count)
        classes = len(self.classes) if type(self) is GroveState else None
        self.pending.check(self.schema, classes, self.detector.learners(self.learner))
        if self.kept:
            self.kept.check(self.schema, classes, len(self.classes))
