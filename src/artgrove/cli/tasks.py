"""Whether a command's task is "classification" or "regression", and its rows for that task."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from artgrove.encoding.targets import read_targets
from artgrove.evaluation.holdout import Rows
from artgrove.io.reader import TableFile

MOST_CLASSES = 30  # whole numbers with more distinct values than this are taken for amounts


def task_of_table(table: TableFile) -> tuple[str, str]:
    """The task that the target suggests, and why."""
    if not table.numeric_target:
        return "classification", "holds labels"
    values = np.unique(table.numbers(table.first))
    if (values != values.round()).any():
        return "regression", "holds fractions"
    task = "regression" if len(values) > MOST_CLASSES else "classification"
    return task, f"holds {len(values):,} different whole numbers"


def task_of_model(model: Any) -> str:
    if not (is_classifier(model) or is_regressor(model)):
        raise ValueError(f"This command needs a model with a target, not a {type(model).__name__}.")
    return "classification" if is_classifier(model) else "regression"


def labelled(table: TableFile, task: str, model: Any = None) -> Iterator[Rows]:
    """Each part with its y, for a fitted model or for a new one."""
    for part in table:
        if task == "classification":
            y = table.labels(part, getattr(model, "classes_", None))
        else:
            y = read_targets(table.numbers(part), len(part.X), f"The target {table.target!r}")
        yield Rows(part.X, y)
