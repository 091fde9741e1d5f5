"""What a fitted model says of itself, whatever its kind and the format of its file."""

from typing import Any

import numpy as np

from artgrove.core.bases import ClassifierMixin, RegressorMixin
from artgrove.core.history import History
from artgrove.encoding.labels import read_labels
from artgrove.io.levels import class_texts
from artgrove.io.text import listed

_RARE = 0.4


def history_of(model: Any) -> History:
    return model.state_.history or History()


def positive_among(y: np.ndarray, named: str | None) -> Any:
    """For a model that is yet to learn these labels."""
    if len(y) == 0 and named is not None:
        raise ValueError("--positive is for a target of two classes, not for a number.")
    classes, labels = read_labels(y, len(y)) if len(y) else (y, np.empty(0, int))
    return _positive(classes, np.bincount(labels), named)


def _positive(classes: np.ndarray, rows: np.ndarray, named: str | None) -> Any:
    """Of two classes: the one named, else one that is clearly the rarer, else the later."""
    texts = class_texts(classes)
    if named is not None and (len(texts) != 2 or named not in texts):
        raise ValueError(
            f"--positive names one of two classes, and those here are {listed(map(repr, texts))}; "
            f"not {named!r}."
        )
    if len(texts) != 2:
        return None
    return classes.tolist()[texts.index(named) if named else int(rows[0] >= _RARE * rows.sum())]


def positive_class(model: Any, named: str | None = None) -> Any:
    """The class that thresholds are for. None unless there are two."""
    if named is None and len(model.classes_) == 2:
        named = history_of(model).positive
    rows = _class_rows(model)
    return _positive(model.classes_, np.ones(2) if rows is None else rows, named)


def summary_of(model: Any) -> dict[str, Any]:
    state, rows = model.state_, _class_rows(model)
    counted = getattr(state, "seen", None) if rows is None else int(rows.sum())
    return {
        "task": task_of(model),
        "target": getattr(state.origin, "target", None),
        "rows": state.profile.rows + _pending(state) if state.profile else counted,
        "columns": state.schema.names,
        "kinds": [column.kind for column in state.schema.inputs],
        "classes": model.classes_.tolist() if isinstance(model, ClassifierMixin) else None,
        **history_of(model).as_values(),
    }


def task_of(model: Any) -> str | None:
    return (
        "classification"
        if isinstance(model, ClassifierMixin)
        else "regression"
        if isinstance(model, RegressorMixin)
        else None
    )


def _class_rows(model: Any) -> np.ndarray | None:
    return getattr(getattr(model.state_, "reference_rows", None), "class_rows", None)


def _pending(state: Any) -> int:
    """Single rows that a grove has learned, and its profile not yet."""
    return state.pending.count if state.trainable and hasattr(state, "pending") else 0
