"""Whether a command's task is "classification" or "regression", and its rows for that task."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from artgrove.encoding.targets import read_targets
from artgrove.evaluation.sampling import Rows
from artgrove.evaluation.summary import task_of
from artgrove.io.reader import Part, TableFile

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
    if not (task := task_of(model)):
        raise ValueError(f"This command needs a model with a target, not a {type(model).__name__}.")
    return task


def labelled(table: TableFile, task: str, model: Any = None) -> Iterator[Rows]:
    """Each part with its y, for a fitted model or for a new one."""
    return (rows_of(table, part, task, model) for part in table)


def rows_of(table: TableFile, part: Part, task: str, model: Any = None) -> Rows:
    if task == "classification":
        return Rows(part.X, table.labels(part, getattr(model, "classes_", None)))
    y = read_targets(table.numbers(part), len(part.X), f"The target {table.target!r}")
    return Rows(part.X, y)
