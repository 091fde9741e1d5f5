"""How a classifier did on some rows, in the forms that figures and the report draw."""

from typing import Any, NamedTuple

import numpy as np

from artgrove.core.parallel import by_blocks
from artgrove.encoding.labels import extend_labels, places_among
from artgrove.kernels.arrays import Doubles, Longs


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

        def best(rows: Doubles) -> Doubles:
            shares = model._probabilities(rows)
            return np.column_stack([shares.argmax(axis=1), shares.max(axis=1)])

        chosen, confidence = by_blocks(best, matrix, None).T
        predicted = places_among(classes, model.classes_)[chosen.astype(np.int64)]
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
