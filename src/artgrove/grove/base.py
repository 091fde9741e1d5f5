"""What a grove and a single hierarchy share: fitting, streaming, drift and class weights."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from artgrove.core import progress
from artgrove.core.classifier import Batch, ClassifierState
from artgrove.core.parallel import by_blocks
from artgrove.core.parameters import Count, Jobs, Seed, in_range
from artgrove.encoding.labels import places_among
from artgrove.explain.explainer import ExplainingClassifier
from artgrove.explain.reasons import Evidence
from artgrove.explain.tree_paths import PathExplainer
from artgrove.explain.tree_structure import TreeStructure
from artgrove.explain.wording import Question
from artgrove.grove import fitting
from artgrove.grove.drift import DriftDetector, follow_drift
from artgrove.grove.learner import Learner, start_stream
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require
from artgrove.novelty.reference_rows import ReferenceRows
from artgrove.trees.forest import Forest
from artgrove.trees.grower import Job, Strategy, TreeGrower
from artgrove.trees.quantizer import Quantizer
from artgrove.trees.settings import BEST_CUT

_DEEPEST = 200
_BLOCK_CELLS = 2**20
REFERENCE_SHARE = 8  # the reference rows may take an eighth as much as the trees


@dataclass
class GroveState(ClassifierState, TreeStructure):
    learner: Learner
    seed: int
    detector: DriftDetector = field(default_factory=DriftDetector)
    least_block: ClassVar[int] = 2048  # rows predicted at once

    @property
    def reference_rows(self) -> ReferenceRows:
        return self.learner.reference_rows

    @property
    def class_rows(self) -> Longs:
        return self.learner.class_rows

    def probabilities(self, matrix: Doubles, factors: Doubles | None) -> Doubles:
        ensemble = self.learner.ensemble
        return ensemble.probabilities(ensemble.forest.quantizer.transform(matrix), factors)

    def trees(self) -> tuple[Forest, Longs, int]:
        ensemble = self.learner.ensemble
        plainest = max(ensemble.groups, key=lambda group: group.settings.splitter == BEST_CUT)
        return ensemble.forest, ensemble.roots, int(plainest.roots[0])

    def evidence(self, question: Question) -> Iterator[Evidence]:
        ensemble = self.learner.ensemble
        rows = ensemble.forest.quantizer.transform(question.matrix)
        return PathExplainer(ensemble.forest, question, rows).evidence(ensemble.tree_votes(rows))

    def check(self) -> None:
        self.learner.check(self.schema, len(self.classes))

    def check_training(self) -> None:
        require(self.seed >= 0 and self.detector.rows >= 0, "drift")
        self.learner.check_training(self.schema, len(self.classes))
        if challenger := self.detector.challenger:
            challenger.check(self.schema, len(self.classes))
            challenger.check_training(self.schema, len(self.classes))


@dataclass(eq=False, repr=False, kw_only=True)
class BaseGroveClassifier(ExplainingClassifier):
    max_depth: Count | None = None
    network: Literal["tuned", "classic"] = "tuned"
    class_weight: dict[Any, float] | Literal["balanced"] | None = None
    max_megabytes: Annotated[float, in_range(Real, 0, 16_000, "(]")] = 180
    drift: bool = False
    n_jobs: Jobs = None
    random_state: Seed = None

    @property
    def feature_importances_(self) -> Doubles:
        """Each column's share of the impurity that the cuts and the networks resolved."""
        if found := self._fitted().importances():
            return found.shares
        raise AttributeError("A hierarchy of estimators has no feature_importances_.")

    @property
    def _depth(self) -> int:
        return int(min(self.max_depth or _DEEPEST, _DEEPEST))

    @property
    def _budget(self) -> int:
        return int(self.max_megabytes * 10**6)

    def _quantizer(self, batch: Batch) -> Quantizer:
        raise NotImplementedError

    def _jobs(
        self, batch: Batch, features: int, streaming: bool, rng: np.random.Generator
    ) -> list[Job]:
        raise NotImplementedError

    def _strategy(
        self, batch: Batch, order: Longs, quantizer: Quantizer, rng: np.random.Generator
    ) -> Strategy:
        """How one tree is grown. The grower's rows are those of the batch in this `order`."""
        return TreeGrower.grow

    def _fit(self, batch: Batch) -> Any:
        self._check_class_weight(batch.classes)
        seed = int(self._generator().integers(2**62))
        return GroveState(batch.schema, batch.classes, self._fit_learner(batch, seed), seed)

    def _begin(self, batch: Batch) -> Any:
        seed = int(self._generator().integers(2**62))
        learner = start_stream(batch, partial(self._fit_first_rows, seed=seed))
        return GroveState(batch.schema, batch.classes, learner, seed)

    def _fit_first_rows(self, batch: Batch, seed: int) -> Learner:
        with progress.listening(None):
            return self._fit_learner(batch, seed, streaming=True)

    def _fit_learner(
        self, batch: Batch, seed: int, run: fitting.Runner | None = None, streaming: bool = False
    ) -> Learner:
        rng, classes, labels = np.random.default_rng(seed), len(batch.classes), batch.labels
        quantizer, unit = self._quantizer(batch), float(batch.weights.mean())
        rows = quantizer.transform(batch.matrix, self.n_jobs)
        sample, order = fitting.by_label(fitting.sample_of(batch, rows, unit))
        validation = fitting.validation_rows(len(order), classes)
        jobs = self._jobs(batch, len(quantizer.coding.column), streaming, rng)
        strategy = self._strategy(batch, order, quantizer, rng)
        run = run or partial(fitting.run_jobs, n_jobs=self.n_jobs, strategy=strategy)
        grown, held_out = run(sample, validation, quantizer, jobs), sample.take(validation)
        ensemble, score = fitting.assemble(grown, jobs, quantizer, held_out, self._budget)
        counts, room = np.bincount(labels, minlength=classes), self._budget // REFERENCE_SHARE
        reference = ReferenceRows.gather(quantizer.coding, batch.matrix, labels, classes, room)
        return Learner(ensemble, reference, unit, counts, counts / len(order), score)

    def _update(self, batch: Batch) -> None:
        state = self.state_
        for learner in filter(None, (state.learner, state.detector.challenger)):
            if batch.classes is not state.classes:
                learner.relabel(places_among(batch.classes, state.classes), len(batch.classes))
            if first := learner.first_rows:
                first.matrix = batch.schema.converted(first.matrix, state.schema)
            learner.ensemble.budget = self._budget
        state.schema, state.classes = batch.schema, batch.classes
        fit = partial(self._fit_first_rows, seed=state.seed)
        if self.drift:
            state.learner, state.detector = follow_drift(state.learner, state.detector, batch, fit)
        else:
            state.learner, state.detector = state.learner.learn(batch, fit), DriftDetector()

    def _class_factors(self, classes: np.ndarray, class_rows: np.ndarray) -> Doubles | None:
        """Each class's weight. "balanced" goes by all rows so far."""
        if self.class_weight is None:
            return None
        if isinstance(self.class_weight, str):
            return class_rows.sum() / np.count_nonzero(class_rows) / np.maximum(class_rows, 1)
        factors = np.array([self.class_weight.get(label, 1) for label in classes.tolist()], float)
        if not (np.isfinite(factors).all() and factors.min() >= 0):
            raise ValueError("class_weight must hold finite numbers that are not negative.")
        return np.maximum(factors, 1e-12)  # so that a row with no other vote still gets a class

    def _batch(self, state: Any, X: Any, y: Any, declared: Any, sample_weight: Any) -> Batch:
        batch = super()._batch(state, X, y, declared, sample_weight)
        self._class_factors(batch.classes, np.ones(len(batch.classes)))  # fails before any change
        return batch

    def _check_class_weight(self, classes: np.ndarray) -> None:
        """A stream may name classes that are still to come, but in `fit` that is a mistake."""
        labels = set(classes.tolist())
        named = set(self.class_weight) if isinstance(self.class_weight, dict) else labels
        if named - labels and labels - named:
            raise ValueError(f"class_weight names {(named - labels).pop()!r}, which is no label.")

    def _probabilities(self, matrix: Doubles) -> Doubles:
        # Class weights scale the votes. As row weights they would be lost in every pure leaf.
        state = self.state_
        factors = self._class_factors(state.classes, state.class_rows)
        # Each tree is fetched from memory once for a block, so long tables get long blocks.
        cells = len(state.classes) + len(state.reference_rows.relevance)
        rows = max(min(len(matrix) // 8, _BLOCK_CELLS // cells), state.least_block)
        return by_blocks(partial(state.probabilities, factors=factors), matrix, self.n_jobs, rows)
