"""What groves and self-built hierarchies share: their voters, drift and class weights."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Annotated, Any, Literal, Self

import numpy as np

from artgrove.core import progress
from artgrove.core.classifier import Batch
from artgrove.core.estimator import Estimator
from artgrove.core.parallel import by_blocks
from artgrove.core.parameters import Count, Jobs, Seed, in_range
from artgrove.core.recoding import codes_of, recoding_hint
from artgrove.explain.contributions import Attribution
from artgrove.explain.explainer import ExplainingClassifier
from artgrove.explain.marginals import Marginals
from artgrove.grove.drift import DriftDetector, follow_drift, follow_pending
from artgrove.grove.fitting import Runner, VoterTraining
from artgrove.grove.learner import Learner, start_stream
from artgrove.grove.pending_rows import PendingRows
from artgrove.grove.state import GroveState
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.trees.grower import Job, Strategy, TreeGrower
from artgrove.trees.quantizer import Quantizer

_DEEPEST = 200
_BLOCK_CELLS = 2**20


@dataclass(eq=False, repr=False, kw_only=True)
class BaseGrove(Estimator):
    max_depth: Count | None = None
    max_megabytes: Annotated[float, in_range(Real, 0, 16_000, "(]")] = 180
    drift: bool = False
    n_jobs: Jobs = None
    random_state: Seed = None

    @property
    def feature_importances_(self) -> Doubles:
        """Each column's share of the loss that the model's cuts removed."""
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

    def _runner(self, jobs: list[Job], strategy: Any, streaming: bool) -> Runner | None:
        """What runs the jobs, if not `grow_trees`."""
        return None

    def _fit_state(
        self, batch: Batch, seed: int, streaming: bool, run: Runner | None = None
    ) -> Any:
        fit = partial(self._fit_first_rows, seed=seed)
        learner = (
            start_stream(batch, fit) if streaming else self._fit_voters(batch, seed, False, run)
        )
        marginals, weights = Marginals.learn(batch.schema, batch.matrix), batch.class_weights
        return GroveState(batch.schema, batch.classes, learner, seed, weights, marginals=marginals)

    def _seed(self) -> int:
        return int(self._generator().integers(2**62))

    def _fit_first_rows(self, batch: Batch, seed: int) -> Learner:
        with progress.listening(None):
            return self._fit_voters(batch, seed, streaming=True)

    def _fit_voters(
        self, batch: Batch, seed: int, streaming: bool, run: Runner | None = None
    ) -> Learner:
        rng, quantizer = np.random.default_rng(seed), self._quantizer(batch)
        training = VoterTraining(batch, quantizer, self.n_jobs)
        jobs = self._jobs(batch, len(quantizer.coding.column), streaming, rng)
        strategy = self._strategy(batch, training.order, quantizer, rng)
        training.grow(jobs, strategy, run or self._runner(jobs, strategy, streaming))
        return Learner.of(training, training.stack(self._rows_for_floor(batch)), self._budget)

    def _rows_for_floor(self, batch: Batch) -> int:
        """One tree's votes are too coarse for a lower floor on its probabilities."""
        return 0

    def _for_single_rows(self) -> Self:
        """The estimator that fits new voters while rows come one by one."""
        return self

    def _update(self, batch: Batch) -> None:
        self.state_.extend(batch)
        self._update_voters(batch, self._budget)

    def _update_voters(self, batch: Batch, budget: int, pending: PendingRows | None = None) -> bool:
        """True if a challenger has taken over. With `pending`, the batch is those rows."""
        state, before, detector = self.state_, self.state_.learner, self.state_.detector
        for learner in detector.learners(before):
            learner.ensemble.budget = budget
        model, rows = self._for_single_rows() if pending else self, before.class_rows.sum()
        fit = partial(model._fit_first_rows, seed=state.seed)
        if not self.drift:
            votes = pending and pending.votes_of(0, before)
            state.learner, state.detector = before.learn(batch, fit, votes=votes), DriftDetector()
        elif pending:
            state.learner, state.detector = follow_pending(before, detector, batch, fit, pending)
        else:
            state.learner, state.detector = follow_drift(before, detector, batch, fit)
        if replaced := state.learner.class_rows.sum() < rows + len(batch.labels):
            state.class_weights = state.learner.class_rows * state.learner.unit
        return bool(replaced)

    def _attribution_of(self, answer: Any, baseline: Doubles) -> Attribution:
        """`answer` takes a state and a matrix. Being a copy of a row is no column's doing."""
        state = self.state_
        marginals = state.marginals or Marginals.of_coding(state.schema, state.reference_rows.grid)
        plain = replace(state, known=None) if getattr(state, "known", None) else state
        in_blocks = partial(self._by_blocks, partial(answer, plain))
        return Attribution(state.schema, marginals, in_blocks, baseline, state.column_use())

    def _by_blocks(self, answer: Any, matrix: Doubles) -> np.ndarray:
        # Each tree is fetched from memory once for a block, so long tables get long blocks.
        state = self.state_
        if len(matrix) <= state.least_block:
            return answer(matrix)
        cells = len(state.classes) + len(state.reference_rows.relevance)
        rows = max(min(len(matrix) // 8, _BLOCK_CELLS // cells), state.least_block)
        return by_blocks(answer, matrix, self.n_jobs, rows)


@dataclass(eq=False, repr=False, kw_only=True)
class BaseGroveClassifier(BaseGrove, ExplainingClassifier):
    network: Literal["tuned", "classic"] = "tuned"
    class_weight: dict[Any, float] | Literal["balanced"] | None = None

    def contributions(self, X: Any) -> Doubles:
        """(rows, columns + 1, classes): each column's signed part in the probabilities.

        The last entry is the baseline, the share of each class. They add up to `predict_proba`.
        """
        matrix = self._read(X)
        with progress.listening(None):
            return self._attribution().contributions(matrix, self._probabilities(matrix))

    def _attribution(self) -> Attribution:
        weights = self.state_.class_weights
        factors = self._class_factors(self.state_.classes, weights)
        shares = weights if factors is None else weights * factors
        answer = partial(type(self.state_).probabilities, factors=factors)
        return self._attribution_of(answer, shares / shares.sum())

    def _fit(self, batch: Batch) -> Any:
        self._check_class_weight(batch.classes)
        return self._fit_state(batch, self._seed(), streaming=False)

    def _begin(self, batch: Batch) -> Any:
        return self._fit_state(batch, self._seed(), streaming=True)

    def _class_factors(self, classes: np.ndarray, weights: np.ndarray) -> Doubles | None:
        """Each class's weight. "balanced" goes by the `weights` of all rows so far."""
        if self.class_weight is None:
            return None
        if isinstance(self.class_weight, str):
            return (
                weights.sum()
                / np.count_nonzero(weights)
                / np.where(weights, weights, weights[weights > 0].min())
            )
        named = self._named_weights(classes)
        factors = np.array([named.get(label, 1) for label in classes.tolist()], float)
        if not (np.isfinite(factors).all() and factors.min() >= 0):
            raise ValueError("class_weight must hold finite numbers that are not negative.")
        return np.maximum(factors, 1e-12)  # so that a row with no other vote still gets a class

    def _batch(self, state: Any, X: Any, y: Any, declared: Any, sample_weight: Any) -> Batch:
        batch = super()._batch(state, X, y, declared, sample_weight)
        if self.class_weight is not None:  # fails before any change
            self._class_factors(batch.classes, np.ones(len(batch.classes)))
            if state and self._named_weights(state.classes) != self._named_weights(batch.classes):
                raise ValueError("class_weight names classes that the numbers in y cannot be.")
        return batch

    def _named_weights(self, classes: np.ndarray) -> dict[Any, float]:
        """A `class_weight` dict, with codes for its keys where scikit-learn has recoded y."""
        named = self.class_weight if isinstance(self.class_weight, dict) else {}
        if named.keys() <= set(classes.tolist()):
            return named
        codes = self._weight_codes(named, classes)
        return {codes.get(label, label): weight for label, weight in named.items()}

    def _weight_codes(self, named: dict[Any, float], classes: np.ndarray) -> dict[Any, int]:
        # A number may be a class that is still to come, but text is never a label beside numbers.
        return codes_of(named, classes) if all(isinstance(one, str) for one in named) else {}

    def _check_class_weight(self, classes: np.ndarray) -> None:
        """A stream may name classes that are still to come, but in `fit` that is a mistake."""
        labels, named = set(classes.tolist()), set(self._named_weights(classes))
        if named - labels and labels - named:
            stray, hint = (named - labels).pop(), recoding_hint(classes)
            raise ValueError(f"class_weight names {stray!r}, which is no label.{hint}")

    def _probabilities(self, matrix: Doubles) -> Doubles:
        # Class weights scale the votes. As row weights they would be lost in every pure leaf.
        factors = self._class_factors(self.state_.classes, self.state_.class_weights)
        return self._by_blocks(partial(self.state_.probabilities, factors=factors), matrix)
