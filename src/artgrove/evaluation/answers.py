"""How a model answered some rows, in the forms that scores, figures and the report use."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from artgrove.encoding.labels import extend_labels, merge_classes, places_among
from artgrove.evaluation.sampling import Reservoir
from artgrove.kernels.arrays import Doubles, Longs

Trial = tuple[Any, Any, Any]  # a model, rows that it is asked about, and their targets
_RANKED_ROWS, _RANKED_CELLS = 100_000, 2**22


class Answers(NamedTuple):
    classes: np.ndarray  # the model's, and any that only the rows have
    actual: Longs
    predicted: Longs
    confidence: Doubles
    likelihood: Doubles  # the probability of the actual class
    sample: Longs  # all rows, unless they are very many
    probabilities: Doubles  # (sample, classes)
    accuracy_by_level: list[float]  # of a taxonomy

    @classmethod
    def of(cls, model: Any, X: Any, y: Any) -> "Answers":
        if not hasattr(model, "_probabilities"):
            raise TypeError(f"model must be an artgrove classifier, not a {type(model).__name__}.")
        return cls.gather([(model, X, y)])

    @classmethod
    def gather(cls, trials: Iterable[Trial]) -> "Answers":
        """From the batches of a file, or from the folds of a table, each with its own model."""
        reservoir, rows = Reservoir(_RANKED_ROWS, _RANKED_CELLS), 0
        classes, sample, kept = np.empty(0), np.empty(0, np.int64), np.empty((0, 0))
        parts: list[tuple[Any, ...]] = []
        by_level = []
        for model, X, y in trials:
            matrix = model._read(X)
            if len(matrix) == 0:
                raise ValueError("X has 0 rows, so there is nothing to score.")
            known = merge_classes(classes, model.classes_) if rows else model.classes_
            earlier, (classes, actual) = classes, extend_labels(known, y, len(matrix))
            if rows and len(classes) > len(earlier):
                places = places_among(classes, earlier)
                parts = [(places[one], places[other], *rest) for one, other, *rest in parts]
                kept = _widened(kept, places, len(classes))
            places = places_among(classes, model.classes_)
            for block, shares in model._probability_blocks(matrix, len(classes)):
                shares, own = _widened(shares, places, len(classes)), np.arange(len(shares))
                likelihood = shares[own, actual[block]]
                parts.append((actual[block], shares.argmax(1), shares.max(1), likelihood))
                staying = reservoir.staying(*shares.shape)
                kept = (np.vstack([kept, shares]) if rows else shares)[staying]
                sample, rows = np.r_[sample, rows + own][staying], rows + len(own)
            if getattr(model, "taxonomy", None) is not None:
                by_level.append(model.level_scores(X, y) * len(matrix))
        levels = [float(sum(level) / rows) for level in zip(*by_level, strict=False)]
        actual, predicted, confidence, likelihood = map(np.concatenate, zip(*parts, strict=True))
        return cls(classes, actual, predicted, confidence, likelihood, sample, kept, levels)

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

    def precision_recall(self, positive: int | None) -> tuple[Doubles, Doubles]:
        """Recall and precision as the threshold falls. With no positive class, over all pooled."""
        true = self.actual[self.sample, None] == np.arange(len(self.classes))
        chosen = slice(None) if positive is None else positive
        bins = np.unique(-self.probabilities[:, chosen].ravel(), return_inverse=True)[1]
        found = np.bincount(bins, true[:, chosen].ravel()).cumsum()
        return found / max(found[-1], 1), found / np.bincount(bins).cumsum()

    def stated(self, positive: int | None) -> tuple[Doubles, Doubles, Longs]:
        """For calibration: each row's probability, whether it came true, and its tenth by rank.

        The probability is that of the positive class, or without one that of the answer.
        """
        shares, true = self.confidence, self.actual == self.predicted
        if positive is not None:
            true = self.actual == positive
            shares = np.where(true, self.likelihood, 1 - self.likelihood)
        return shares, 1.0 * true, quantile_bins(shares, 10)


class Intervals(NamedTuple):
    """A regressor's answers. The ends are NaN for "don't know"."""

    actual: Doubles
    predicted: Doubles
    low: Doubles
    high: Doubles

    @classmethod
    def gather(cls, trials: Iterable[Trial]) -> "Intervals":
        parts = [np.c_[y, model.predict(X), model.predict_interval(X)] for model, X, y in trials]
        return cls(*np.vstack(parts).T)

    @property
    def inside(self) -> np.ndarray:
        return (self.low <= self.actual) & (self.actual <= self.high)


def quantile_bins(values: np.ndarray, count: int) -> Longs:
    """Up to `count` bins of about equal size. A very common greatest value has one of its own."""
    edges = np.quantile(values, np.arange(1, count) / count, method="lower")
    second = values[values < values.max()].max(initial=values.min())
    return np.unique(np.minimum(edges, second)).searchsorted(values)


def _widened(shares: Doubles, places: Longs, classes: int) -> Doubles:
    wider = np.zeros((len(shares), classes))
    wider[:, places] = shares
    return wider
