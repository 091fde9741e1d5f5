"""Scores as plain values, each beside that of a baseline which reads no column."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from artgrove.intervals.regressor import read_goal
from artgrove.kernels.arrays import Doubles

Batches = Iterable[tuple[Any, np.ndarray]]


def score_model(model: Any, batches: Batches, y_train: Iterable[Any] = ()) -> dict[str, Any]:
    """The baseline is the best single answer for `y_train`, or else for the scored rows."""
    if is_classifier(model):
        return _class_scores(model, batches, Counter(y_train))
    return _interval_scores(model, batches, np.fromiter(y_train, float))


def _class_scores(model: Any, batches: Batches, learned: Counter[Any]) -> dict[str, Any]:
    actual, predicted, right = Counter[Any](), Counter[Any](), Counter[Any]()
    right_by_level = []  # of a taxonomy
    for X, y in batches:
        answers = model.predict(X)
        actual.update(y.tolist())
        predicted.update(answers.tolist())
        right.update(y[y == answers].tolist())
        if getattr(model, "taxonomy", None) is not None:
            right_by_level.append(model.level_scores(X, y) * len(y))
    rows, majority = actual.total(), (learned or actual).most_common(1)[0][0]
    return {
        "rows": rows,
        "accuracy": right.total() / rows,
        "baseline": actual[majority] / rows,
        "majority_class": majority,
        "accuracy_by_level": [float(level.sum() / rows) for level in np.transpose(right_by_level)],
        "classes": [
            {
                "class": label,
                "rows": actual[label],
                "recall": _ratio(right[label], actual[label]),
                "precision": _ratio(right[label], predicted[label]),
            }
            for label in sorted(actual | predicted)
        ],
    }


def _interval_scores(model: Any, batches: Batches, learned: Doubles) -> dict[str, Any]:
    parts = [np.column_stack([y, model.predict(X), model.predict_interval(X)]) for X, y in batches]
    y, predicted, low, high = np.vstack(parts).T
    (width, coverage), learned = read_goal(model), learned if len(learned) else y
    return {
        "rows": len(y),
        "asked": {"width": width, "coverage": coverage},
        **_errors(y, predicted, low, high),
        "unanswered": int(np.isnan(low).sum()),
        "baseline": _errors(y, learned.mean(), *_best_interval(learned, width, coverage)),
    }


def _errors(y: Doubles, predicted: Any, low: Any, high: Any) -> dict[str, Any]:
    return {
        "hit_rate": float(np.mean((low <= y) & (y <= high))),
        "mean_width": _ratio(float(np.nansum(high - low)), int(np.sum(~np.isnan(low)))),
        "mean_absolute_error": float(np.mean(abs(y - predicted))),
        "rmse": float(np.sqrt(np.mean((y - predicted) ** 2))),
    }


def _best_interval(y: Doubles, width: float | None, coverage: float | None) -> tuple[float, float]:
    """The fullest of this width, or the narrowest of this coverage."""
    y = np.sort(y)
    if width is not None:
        low = y[(y.searchsorted(y + width, "right") - np.arange(len(y))).argmax()]
        return low, low + width
    last = int(np.ceil(len(y) * (coverage or 1))) - 1
    first = (y[last:] - y[: len(y) - last]).argmin()
    return y[first], y[first + last]


def score_rules(rules: Any, model: Any, X: Any, y: np.ndarray) -> dict[str, Any]:
    """A rule list beside the model that it was drawn from."""
    own = model.predict(X)
    return {
        "rows": len(y),
        "accuracy": rules.score(X, y),
        "model_accuracy": float((own == y).mean()),
        "agreement": rules.score(X, own),
    }


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
