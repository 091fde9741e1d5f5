"""Scores as plain values, each beside that of a baseline which reads no column."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import is_classifier

Batches = Iterable[tuple[Any, np.ndarray]]


def score_model(model: Any, batches: Batches, y_train: Iterable[Any] = ()) -> dict[str, Any]:
    """A classifier's baseline is the majority class of `y_train`, or else of the scored rows."""
    if is_classifier(model):
        return _class_scores(model, batches, Counter(y_train))
    return _interval_scores(model, batches)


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


def _interval_scores(model: Any, batches: Batches) -> dict[str, Any]:
    state, grid = model._trainable(), model.state_.model.grid  # the baseline needs its sample
    rows, totals = 0, np.zeros((2, 4))  # answers, hits, widths and absolute errors
    for X, y in batches:
        marginal = state.nominal_interval(grid, grid.marginal[None]).repeat(len(y), axis=0)
        answers = [(model.predict_interval(X), model.predict(X)), (marginal, state.sample.y.mean())]
        for sums, (ends, predicted) in zip(totals, answers, strict=True):
            low, high = ends.T
            answered, hits = ~np.isnan(low), (low <= y) & (y <= high)
            sums += answered.sum(), hits.sum(), np.nansum(high - low), abs(y - predicted).sum()
        rows += len(y)
    own, baseline = (
        {
            "hit_rate": hits / rows,
            "mean_width": _ratio(widths, answered),
            "mean_absolute_error": errors / rows,
        }
        for answered, hits, widths, errors in totals.tolist()
    )
    asked, unanswered = {"width": state.width, "coverage": state.coverage}, rows - int(totals[0, 0])
    return {"rows": rows, "asked": asked, **own, "unanswered": unanswered, "baseline": baseline}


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
