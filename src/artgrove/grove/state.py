"""A fitted grove or self-built hierarchy, and how its parts make one answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np

from artgrove.boosting.stage import SlowStage, class_probabilities, vote_margins
from artgrove.boosting.stage_weights import VOTERS
from artgrove.core.classifier import Batch, ClassifierState
from artgrove.encoding.features import VALUE
from artgrove.encoding.labels import places_among
from artgrove.explain.marginals import Marginals
from artgrove.explain.reasons import Evidence
from artgrove.explain.structure import Importances
from artgrove.explain.tree_paths import PathExplainer
from artgrove.explain.tree_structure import TreeStructure
from artgrove.explain.wording import Question
from artgrove.grove.background import Background
from artgrove.grove.drift import DriftDetector
from artgrove.grove.kept_rows import KeptRows
from artgrove.grove.known_rows import KnownRows
from artgrove.grove.learner import Learner
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.kernels.losses import LOGISTIC
from artgrove.novelty.reference_rows import ReferenceRows
from artgrove.trees.forest import Forest
from artgrove.trees.settings import BEST_CUT

_LEAST_PROBABILITY = 1e-9
_FAR = 2.0  # widths of a column's range


@dataclass
class GroveState(ClassifierState, TreeStructure):
    learner: Learner  # the voters
    seed: int
    class_weights: Doubles  # of all rows so far
    detector: DriftDetector = field(default_factory=DriftDetector)
    slow: SlowStage | None = None
    background: Background | None = None
    kept: KeptRows | None = None
    known: KnownRows | None = None
    marginals: Marginals | None = None  # format 1 had none
    least_block: ClassVar[int] = 2048  # rows predicted at once

    @property
    def reference_rows(self) -> ReferenceRows:
        return self.learner.reference_rows

    def quantized(self, matrix: Doubles) -> Shorts:
        return self.learner.ensemble.forest.quantizer.transform(matrix)

    def probabilities(self, matrix: Doubles, factors: Doubles | None) -> Doubles:
        """`factors` multiply the odds of each class."""
        if not (self.slow or self.background):
            return self.learner.ensemble.probabilities(self.quantized(matrix), factors)
        shares = self.answers(self._probabilities, matrix) * (1 if factors is None else factors)
        return shares / shares.sum(axis=1, keepdims=True)

    def answers(self, answer: Callable[[Doubles], Doubles], matrix: Doubles) -> Doubles:
        """With regard to cells that training never showed, and to copies of its rows."""
        answers = self.averaged(answer, matrix)
        return self.known.mixed(answers, matrix) if self.known else answers

    def outputs(self, batch: Batch) -> Doubles:
        """The answers that would be right."""
        return (batch.labels[:, None] == np.arange(len(self.classes))).astype(np.float64)

    def averaged(self, answer: Callable[[Doubles], Doubles], matrix: Doubles) -> Doubles:
        return self.background.average(answer, matrix) if self.background else answer(matrix)

    def _probabilities(self, matrix: Doubles) -> Doubles:
        slow, rows, ensemble = self.slow, self.quantized(matrix), self.learner.ensemble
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
            return known + _LEAST_PROBABILITY
        # A class that came later gets what the voters give it, and the stage shares out the rest.
        whole = ensemble.stacking.probabilities(shares, ensemble.stacking.power)
        whole[:, slow.classes] = known * whole[:, slow.classes].sum(axis=1, keepdims=True)
        return whole + _LEAST_PROBABILITY

    def vote_margins(self, shares: Doubles) -> Doubles:
        assert self.slow
        return vote_margins(self.slow.loss, shares.take(self.slow.classes, axis=1), self.slow.floor)

    def slow_rows(self, batch: Batch) -> tuple[Batch, Doubles]:
        """The rows whose classes the slow stage knows, and their targets as it takes them."""
        assert self.slow
        batch = batch.take(np.isin(batch.labels, self.slow.classes))
        return batch, self.slow.classes.searchsorted(batch.labels).astype(np.float64)

    def is_new_to_trees(self, batch: Batch, fewest: int) -> bool:
        """Whether so many rows are of classes that they have hardly seen, or past a range.

        Leaves keep boxes and no rows, and steps are coarse past the range of the fit, so an update
        would learn such rows far worse than a fit does.
        """
        seen = np.zeros(len(batch.classes))
        seen[places_among(batch.classes, self.classes)] = self.learner.class_rows
        counts = np.bincount(batch.labels, minlength=len(seen))
        if ((counts >= fewest) & (counts > seen / 2)).any():
            return True
        coding = self.learner.ensemble.forest.quantizer.coding
        numbers = coding.take(coding.role == VALUE)
        cells, (low, high) = batch.matrix[:, numbers.column], numbers.knots[:, [0, -1]].T
        far = (cells < low - _FAR * (high - low)) | (cells > high + _FAR * (high - low))
        return bool(far.sum(axis=0).max(initial=0) >= max(fewest, len(cells) // 10))

    def extend(self, batch: Batch) -> None:
        """Take up the batch's new columns and classes."""
        places, count = None, len(batch.classes)
        if batch.classes is not self.classes:
            places = places_among(batch.classes, self.classes)
            self.class_weights = np.bincount(places, self.class_weights, count).astype(np.float64)
            if self.slow:
                self.slow.classes = places[self.slow.classes]
        for learner in filter(None, (self.learner, self.detector.challenger)):
            if places is not None:
                learner.relabel(places, count)
            if first := learner.first_rows:
                first.matrix = batch.schema.converted(first.matrix, self.schema)
        if self.kept:
            self.kept.convert(partial(batch.schema.converted, earlier=self.schema), places)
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

    def check_training(self) -> None:
        require(self.seed >= 0 and self.detector.rows >= 0, "drift")
        self.learner.check_training(self.schema, len(self.classes))
        if challenger := self.detector.challenger:
            challenger.check(self.schema, len(self.classes))
            challenger.check_training(self.schema, len(self.classes))
        if self.slow:
            self.slow.weights.check_training()
        if self.kept:
            self.kept.check(self.schema, len(self.classes) if type(self) is GroveState else None)
