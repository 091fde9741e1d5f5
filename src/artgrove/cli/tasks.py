"""What differs between kinds of target. Commands do the rest alike."""

from typing import Any, Protocol

import numpy as np
import polars as pl
from sklearn.base import is_classifier, is_regressor

from artgrove.cli.classification import Classification
from artgrove.cli.regression import Regression, target_nature
from artgrove.io.reader import Part, TableFile


class Score(Protocol):
    """Adds up over batches."""

    def add(self, model: Any, X: pl.DataFrame, y: np.ndarray) -> None: ...

    def values(self) -> dict[str, Any]: ...

    def lines(self) -> list[str]: ...


class Task(Protocol):
    name: str

    def targets(self, table: TableFile, part: Part, model: Any = None) -> np.ndarray:
        """The part's y, for a fitted model or for a new one."""

    def held_out(self, y: np.ndarray, share: float, seed: int) -> np.ndarray:
        """A mask of the rows to score on."""

    def score(self, learned: np.ndarray | None = None) -> Score:
        """An empty score. Its baseline is taken from `learned`, or else from the scored rows."""

    def answers(self, model: Any, X: pl.DataFrame) -> dict[str, Any]:
        """The columns that `predict` adds."""


def task_for_table(table: TableFile, name: str | None = None) -> Task:
    """The task of that name, or else the one that the target suggests."""
    regression = name == "regression" if name else target_nature(table)[0]
    return Regression() if regression else Classification()


def task_of_model(model: Any) -> Task:
    if is_classifier(model):
        return Classification()
    if is_regressor(model):
        return Regression()
    raise ValueError(f"This command needs a model with a target, not a {type(model).__name__}.")
