"""The base of every classifier: raw tables and labels in, checked arrays to the subclass."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, NamedTuple, Protocol, Self

import numpy as np
from sklearn.base import ClassifierMixin

from artgrove.core import progress
from artgrove.core.estimator import Estimator, State
from artgrove.core.parallel import by_blocks
from artgrove.encoding.labels import (
    extend_labels,
    merge_classes,
    places_among,
    read_labels,
    read_weights,
)
from artgrove.encoding.schema import Schema
from artgrove.encoding.targets import warn_of_leak
from artgrove.explain.reasons import Evidence, Explanation
from artgrove.explain.wording import Question
from artgrove.kernels.arrays import Doubles, Longs

Classes = Annotated[np.ndarray, "labels"]  # sorted; the model file keeps them as JSON values
_EXPLAINED_AT_ONCE = 2**14  # rows × classes


class Batch(NamedTuple):
    """Checked training rows, each with a positive weight."""

    schema: Schema
    matrix: Doubles
    classes: np.ndarray
    labels: Longs  # places in `classes`
    weights: Doubles

    def take(self, rows: np.ndarray | slice) -> "Batch":
        return self._replace(
            matrix=self.matrix[rows], labels=self.labels[rows], weights=self.weights[rows]
        )


class Scorer(Protocol):
    def novelty(self, matrix: Doubles) -> Doubles: ...

    def threshold(self, refusal_rate: float) -> float: ...


@dataclass
class ClassifierState(State):
    classes: Classes


class Classifier(ClassifierMixin, Estimator):
    n_jobs: int | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything, then learn from these rows."""
        self.state_ = self._fit(self._batch(None, X, y, None, sample_weight))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on learning. New classes, levels and ranges may arrive at any time.

        `classes` is never needed. It only gives columns of `predict_proba` to classes to come.
        """
        state = getattr(self, "state_", None)
        batch = self._batch(state, X, y, classes, sample_weight)
        if state is None:
            self.state_ = self._begin(batch)
        else:
            self._update(batch)
            self.state_.schema, self.state_.classes = batch.schema, batch.classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        matrix = self._read(X)
        return self.state_.classes.take(self._decide(matrix))

    def predict_proba(self, X: Any) -> Doubles:
        """Each row's probabilities, in the order of `classes_`."""
        return self._probabilities(self._read(X))

    def novelty(self, X: Any) -> Doubles:
        """How strange each row is: from 0 to 1, and above 1 if it lies far outside the data."""
        matrix = self._read(X)
        return by_blocks(self._scorer().novelty, matrix, self.n_jobs)

    def novelty_threshold(self, refusal_rate: float = 0.05) -> float:
        """The novelty above which `predict_or_abstain` refuses a row."""
        self._fitted()
        self._check_parameters()
        number = isinstance(refusal_rate, Real) and not isinstance(refusal_rate, bool)
        if not (number and 0 <= refusal_rate < 1):
            raise ValueError(
                f"refusal_rate must be at least 0 and below 1, such as 0.05; not {refusal_rate!r}."
            )
        return self._scorer().threshold(float(refusal_rate))

    def predict_or_abstain(self, X: Any, refusal_rate: float = 0.05) -> np.ndarray:
        """`predict` as an array of objects, with None for each row that is too strange to answer.

        `refusal_rate` is the share of familiar rows that may be refused. A classic flat network
        goes by its vigilance instead.
        """
        threshold, matrix = self.novelty_threshold(refusal_rate), self._read(X)
        answers = self.state_.classes.astype(object).take(self._decide(matrix))
        answers[by_blocks(self._scorer().novelty, matrix, self.n_jobs) > threshold] = None
        return answers

    def explain(self, X: Any) -> list[Explanation]:
        """For each row, the path and boxes that decided it, what counted, and the runner-up."""
        matrix, state, explanations = self._read(X), self.state_, []
        labels, step = state.classes.tolist(), max(_EXPLAINED_AT_ONCE // len(state.classes), 1)
        with progress.track("Explaining", len(matrix)) as advance, progress.listening(None):
            for start in range(0, len(matrix), step):
                rows = matrix[start : start + step]
                chances = self._probabilities(rows)
                question = Question.of(state.schema, labels, rows, chances, self._decide(rows))
                for row, evidence in enumerate(self._evidence(question)):
                    explanations.append(question.answered(row, evidence, chances[row]))
                    advance(1)
        return explanations

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted().classes

    def _batch(self, state: Any, X: Any, y: Any, declared: Any, sample_weight: Any) -> Batch:
        self._check_parameters()
        if state is None:
            schema, matrix = Schema.learn(X)
            classes, labels = read_labels(y, len(matrix))
            warn_of_leak(X, y)
        else:
            schema, matrix = state.schema.extend(X, type(self).__name__)
            classes, labels = extend_labels(state.classes, y, len(matrix))
        if declared is not None:
            seen, classes = classes, merge_classes(classes, read_labels(declared, len(declared))[0])
            labels = places_among(classes, seen)[labels]
        batch = Batch(schema, matrix, classes, labels, read_weights(sample_weight, len(matrix)))
        if sample_weight is None or batch.weights.all():
            return batch
        return batch.take(batch.weights > 0)

    def _fit(self, batch: Batch) -> Any:
        raise NotImplementedError

    def _begin(self, batch: Batch) -> Any:
        """The state after the first batch of a stream."""
        return self._fit(batch)

    def _update(self, batch: Batch) -> None:
        """Learn a later batch. The state still has the earlier schema and classes."""
        raise NotImplementedError

    def _probabilities(self, matrix: Doubles) -> Doubles:
        raise NotImplementedError

    def _decide(self, matrix: Doubles) -> Longs:
        return self._probabilities(matrix).argmax(axis=1)

    def _scorer(self) -> Scorer:
        raise NotImplementedError

    def _evidence(self, question: Question) -> Iterable[Evidence]:
        raise NotImplementedError
