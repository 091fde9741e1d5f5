"""How a model answered some rows, in the forms that commands, figures and the report show."""

from typing import Any, NamedTuple

import numpy as np

from artgrove.core.parallel import by_blocks
from artgrove.encoding.labels import extend_labels, places_among
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.novelty.scorer import FAR


class Answers(NamedTuple):
    classes: np.ndarray  # the model's, and any that only the rows have
    actual: Longs
    predicted: Longs
    confidence: Doubles

    @classmethod
    def of(cls, model: Any, X: Any, y: Any) -> "Answers":
        if not hasattr(model, "_probabilities"):
            raise TypeError(f"model must be an artgrove classifier, not a {type(model).__name__}.")
        matrix = model._read(X)
        if len(matrix) == 0:
            raise ValueError("X has 0 rows, so there is nothing to score.")
        classes, actual = extend_labels(model.classes_, y, len(matrix))
        chosen, confidence = likeliest(model, matrix)
        predicted = places_among(classes, model.classes_)[chosen]
        return cls(classes, actual, predicted, confidence)

    def confusion(self, most: int) -> tuple[list[Any], Longs, Longs]:
        """Up to `most` classes, the most confused; their counts by actual class; and their rows."""
        count, wrong = len(self.classes), self.actual != self.predicted
        errors = np.bincount(np.r_[self.actual[wrong], self.predicted[wrong]], minlength=count)
        rows = np.bincount(self.actual, minlength=count)
        kept = np.sort(np.lexsort((-rows, -errors))[:most])
        place = np.full(count, len(kept))
        place[kept] = np.arange(len(kept))
        counts = np.zeros((len(kept) + 1, len(kept) + 1), np.int64)
        np.add.at(counts, (place[self.actual], place[self.predicted]), 1)
        return self.classes[kept].tolist(), counts[:-1, :-1], rows[kept]

    def coverage(self, doubt: Doubles | None = None) -> tuple[Doubles, Doubles]:
        """The share of rows answered, surest first, and the accuracy on them. Ties go together."""
        doubt = -self.confidence if doubt is None else doubt
        order = np.argsort(doubt, kind="stable")
        answered = np.flatnonzero(np.append(doubt[order][1:] != doubt[order][:-1], True)) + 1
        right = (self.actual == self.predicted)[order].cumsum()[answered - 1]
        return answered / len(order), right / answered


def likeliest(model: Any, matrix: Doubles) -> tuple[Longs, Doubles]:
    """Each row's class and its probability, in blocks because a row has one for every class."""

    def best(rows: Doubles) -> Doubles:
        shares = model._probabilities(rows)
        return np.column_stack([shares.argmax(axis=1), shares.max(axis=1)])

    chosen, confidence = by_blocks(best, matrix, None, max(1, 2**23 // len(model.classes_))).T
    return chosen.astype(np.int64), confidence


def far_cells(regressor: Any, X: Any) -> Flags:
    """The numbers far outside the learned range, for which a regressor's intervals do not widen."""
    state, matrix = regressor.state_, regressor._read(X)
    # The ranges are those of its sample. A grove has none, and its intervals do widen.
    if getattr(state, "sample", None) is None:
        return np.zeros(matrix.shape, bool)
    least, most = np.fmin.reduce(state.sample.matrix), np.fmax.reduce(state.sample.matrix)
    measured = [column.kind in ("number", "date") for column in state.schema.columns]
    reach = np.where(measured, FAR * (most - least), np.inf)
    return (matrix < least - reach) | (matrix > most + reach)
