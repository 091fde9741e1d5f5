"""The base of every classifier: raw tables and labels in, checked arrays to the subclass."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from artgrove.core.bases import ClassifierMixin
from artgrove.core.copies import copies, joined
from artgrove.core.estimator import Estimator, State
from artgrove.core.interrupts import all_or_nothing, interruptibly
from artgrove.encoding.labels import (
    check_spellings,
    extend_labels,
    merge_classes,
    places_among,
    read_labels,
)
from artgrove.encoding.rows import check_index, read_weighted
from artgrove.encoding.schema import Schema
from artgrove.encoding.targets import warn_of_leak
from artgrove.kernels.arrays import Doubles, Longs

_UNUSUAL = 0.25  # of the rows would need another class, beyond what sampling explains
_BLOCK_CELLS = 2**22


class Batch(NamedTuple):
    """Checked training rows, each with a positive weight."""

    schema: Schema
    matrix: Doubles
    classes: np.ndarray
    labels: Longs  # places in `classes`
    weights: Doubles
    targets: Doubles | None = None  # numbers, of which the labels are then only the bins
    groups: Longs | None = None  # of rows that stay on one side of every split
    scale_rows: Longs | None = None  # that set the features' scales, if not each row once

    @property
    def numbers(self) -> Doubles:
        """The targets, or else the places of the classes."""
        return self.labels.astype(np.float64) if self.targets is None else self.targets

    @property
    def class_weights(self) -> Doubles:
        return np.bincount(self.labels, self.weights, len(self.classes)).astype(np.float64)

    def take(self, rows: np.ndarray | slice) -> "Batch":
        parts = self.labels, self.weights, self.targets, self.groups
        taken: list[Any] = [None if part is None else part[rows] for part in parts]
        return Batch(self.schema, self.matrix[rows], self.classes, *taken)

    def with_rows(self, matrix: Doubles, targets: Doubles, weights: Doubles) -> "Batch":
        """`targets` are places of classes, or numbers, whose labels are then yet to be set."""
        if self.targets is None:
            return Batch(self.schema, matrix, self.classes, targets.astype(np.int64), weights)
        return Batch(self.schema, matrix, self.classes, self.labels[:0], weights, targets)

    def with_copies_grouped(self) -> "Batch":
        """Its groups are numbered from 0, and there are at least two."""
        found = copies(self.matrix, self.numbers)
        for groups in (joined(self.groups, found), self.groups):
            if groups is not None and np.ptp(groups):
                return self._replace(groups=np.unique(groups, return_inverse=True)[1])
        return self._replace(groups=None)


@dataclass
class ClassifierState(State):
    classes: np.ndarray  # sorted


def has_usual_labels(state: Any, batch: Batch) -> bool:
    """Whether its classes have the shares of the earlier rows, as near as so few rows can show."""
    if batch.targets is not None and len(batch.classes) == 1:  # one bin holds any number
        return False
    reference, usual = getattr(state, "reference_rows", None), np.zeros(len(batch.classes))
    usual[places_among(batch.classes, state.classes)] = reference.class_rows if reference else 1
    usual, count = usual / usual.sum(), len(batch.labels)
    apart = abs(np.bincount(batch.labels, minlength=len(usual)) / count - usual).sum() / 2
    return bool(apart < _UNUSUAL + np.minimum(np.sqrt(usual / count / (2 * np.pi)), usual).sum())


class Classifier(ClassifierMixin, Estimator):
    n_jobs: int | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything, then learn from these rows."""
        batch = self._batch(None, X, y, None, sample_weight)
        with self._profiling(None, batch.matrix):
            self.state_ = self._fit(batch)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on learning. New classes, levels and ranges may arrive at any time.

        `classes` gives columns of `predict_proba` to classes to come, and lets
        in a class that looks like another spelling of a known one, as "Yes" does beside "yes".
        """
        state = self._trainable()
        if state and classes is None and sample_weight is None and self._learn_row(state, X, y):
            return self
        batch = interruptibly(self._batch, state, X, y, classes, sample_weight)
        if state and self._learn_few(batch):
            return self
        self._warn_of_batch(state, batch.matrix, partial(has_usual_labels, state, batch))
        return all_or_nothing(self, partial(self._learn_batch, state, batch))

    def _learn_batch(self, state: Any, batch: Batch) -> None:
        with self._profiling(state, batch.matrix):
            if state is None:
                self.state_ = self._begin(batch)
            else:
                self._update(batch)
                self.state_.schema, self.state_.classes = batch.schema, batch.classes

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        return self._predict(self._read(X))

    def predict_proba(self, X: Any) -> Doubles:
        """Each row's probabilities, in the order of `classes_`."""
        return self._probabilities(self._read(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy."""
        check_index(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted().classes

    def _batch(self, state: Any, X: Any, y: Any, declared: Any, sample_weight: Any) -> Batch:
        self._check_parameters()
        batch = read_weighted(partial(self._rows, state), X, y, sample_weight)
        if state is None:
            warn_of_leak(X, y)
        if declared is not None:
            declared = read_labels(declared, len(declared))[0]
            classes = merge_classes(batch.classes, declared)
            labels = places_among(classes, batch.classes)[batch.labels]
            batch = batch._replace(classes=classes, labels=labels)
        if state is not None and batch.classes is not state.classes:
            check_spellings(state.classes, batch.classes, declared)
        return batch

    def _rows(self, state: Any, X: Any, y: Any, weights: Doubles | None) -> Batch:
        if state is None:
            schema, matrix = self._learn_schema(X)
            classes, labels = read_labels(y, len(matrix))
        else:
            schema, matrix = state.schema.extend(X, type(self).__name__)
            classes, labels = extend_labels(state.classes, y, len(matrix))
        weights = np.ones(len(matrix)) if weights is None else weights
        return Batch(schema, matrix, classes, labels, weights)

    def _fit(self, batch: Batch) -> Any:
        raise NotImplementedError

    def _begin(self, batch: Batch) -> Any:
        """The state after the first batch of a stream."""
        return self._fit(batch)

    def _update(self, batch: Batch) -> None:
        """Learn a later batch. The state still has the earlier schema and classes."""
        raise NotImplementedError

    def _learn_row(self, state: Any, X: Any, y: Any) -> bool:
        """Whether it has learned the input as one plain row. If not, nothing has changed."""
        return False

    def _learn_few(self, batch: Batch) -> bool:
        """The same for a batch that is small enough."""
        return False

    def _probabilities(self, matrix: Doubles) -> Doubles:
        raise NotImplementedError

    def _predict(self, matrix: Doubles) -> np.ndarray:
        return self.state_.classes.take(self._decide(matrix))

    def _decide(self, matrix: Doubles) -> Longs:
        if len(matrix) == 1:
            return self._probabilities(matrix).argmax(axis=1)
        return np.concatenate([one.argmax(axis=1) for _, one in self._probability_blocks(matrix)])

    def _probability_blocks(
        self, matrix: Doubles, classes: int = 0
    ) -> Iterator[tuple[slice, Doubles]]:
        """Memory then does not grow with rows times classes. The caller may count more classes."""
        step = max(1, _BLOCK_CELLS // max(classes, len(self.state_.classes)))
        for start in range(0, max(len(matrix), 1), step):
            yield slice(start, start + step), self._probabilities(matrix[start : start + step])
