"""What the two ways to score subsets have in common."""

from typing import Any, Protocol

import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from artgrove.kernels.arrays import Doubles, Flags, Longs

COUNTED_SCORES = ("accuracy", "balanced_accuracy")  # sums of credits for right answers


class Evaluator(Protocol):
    """Scores subsets of columns on one split. It holds no rows, so it is cheap to send away."""

    def prepare(self, X: Any, y: np.ndarray, train: Longs, test: Longs) -> Any:
        """All the work on a split that no subset changes."""

    def score(self, prepared: Any, subsets: Flags) -> Doubles:
        """A score for each row of `subsets`. Higher is better."""


def take_rows(table: Any, rows: Longs) -> Any:
    return table.take(rows) if is_pandas_dataframe(table) else table[rows]


def credits(scoring: str, truth: np.ndarray) -> Doubles:
    """What each right answer adds to an accuracy or a balanced accuracy."""
    if scoring == "accuracy":
        return np.full(len(truth), 1 / len(truth))
    _, labels, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    return 1 / (sizes[labels] * len(sizes))
