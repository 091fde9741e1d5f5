"""The splits of the rows on which every candidate is judged."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from artgrove.encoding.cells import columns_of
from artgrove.kernels.arrays import Longs

_USUAL_COUNT = {"holdout": 1, "resample": 30, "cv": 5, "overlap": 30}


class Split(NamedTuple):
    train: Longs  # in the order of learning
    test: Longs


class Splitter:
    """Draws splits that keep each group on one side or, without groups, each class's share.

    Unlike scikit-learn's splitters it takes classes of any size, and it shuffles the training
    rows, because a network that learns class by class collapses.
    """

    def __init__(self, labels: Longs, groups: Longs | None, generator: np.random.Generator) -> None:
        self.labels, self.groups, self.generator = labels, groups, generator

    def draw(
        self, evaluator: str, cv: Integral | str | None, test_size: float, max_rows: int | None
    ) -> list[Split]:
        """No split at all if no row can be tested."""
        if isinstance(cv, str) and cv != "loo":
            raise ValueError(f"cv is a number, 'loo', a splitter or a list of splits; not {cv!r}.")
        if cv == "loo":
            splits = self._folds(len(self.labels))
        else:
            count = int(cv) if isinstance(cv, Integral) else _USUAL_COUNT[evaluator]
            if evaluator == "cv" and count < 2:
                raise ValueError("cv must be at least 2 for cross-validation.")
            if evaluator == "cv":
                splits = self._folds(count)
            else:
                splits = [self._random(test_size, max_rows) for _ in range(count)]
        return [split for split in splits if len(split.train) and len(split.test)]

    def _folds(self, count: int) -> list[Split]:
        order = self.generator.permutation(len(self.labels))
        if self.groups is None:
            turn = np.argsort(self.labels[order], kind="stable").argsort()
        else:
            turn = self.generator.permutation(self.groups.max() + 1)[self.groups[order]]
        fold = turn % count
        return [Split(order[fold != held], order[fold == held]) for held in np.unique(fold)]

    def _random(self, test_size: float, max_rows: int | None) -> Split:
        rows = len(self.labels)
        order = self.generator.choice(rows, min(rows, max_rows or rows), replace=False)
        if self.groups is None:
            held = self._share_of_each_class(self.labels[order], test_size)
        else:
            present = self.generator.permutation(np.unique(self.groups[order]))
            count = min(max(round(len(present) * test_size), 1), len(present) - 1)
            held = np.isin(self.groups[order], present[:count])
        return Split(self.generator.permutation(order[~held]), order[held])

    def _share_of_each_class(self, labels: Longs, share: float) -> np.ndarray:
        """Which rows to test. Every class keeps a row to train on."""
        sizes = np.bincount(labels)
        quota = np.minimum(sizes * share + self.generator.random(len(sizes)), sizes - 1).astype(int)
        if not quota.any() and sizes.max() > 1:
            quota[sizes.argmax()] = 1
        place = np.argsort(labels, kind="stable").argsort() - (sizes.cumsum() - sizes)[labels]
        return place < quota[labels]


def read_groups(groups: Any, rows: int) -> Longs:
    """A number for each row's group."""
    names = np.asarray(groups)
    if names.shape != (rows,):
        raise ValueError(f"groups has shape {names.shape}, but X has {rows} rows.")
    if names.dtype.kind not in "iu":
        names = columns_of(names[:, None], ["groups"])[0].values
        if (missing := np.isnan(names)).any():
            raise ValueError(f"groups has a missing value in row {missing.argmax() + 1}.")
    codes = np.unique(names, return_inverse=True)[1]
    if not codes.any():
        raise ValueError("groups holds one group only, so no row is left to test on.")
    return codes


def given_splits(pairs: Iterable[Any], rows: int, groups: Longs | None) -> list[Split]:
    """The user's own splits, checked, with the rows in the user's order."""
    splits = []
    for number, pair in enumerate(pairs, 1):
        try:
            train, test = (np.arange(rows)[np.asarray(side)] for side in pair)
        except (IndexError, TypeError, ValueError):
            train = test = np.empty(0, np.int64)
        if not (train.ndim == test.ndim == 1 and train.size and test.size):
            raise ValueError(
                f"Split {number} of cv must be a pair of lists, of training rows and of test "
                f"rows, neither empty and both among the {rows} rows of X."
            )
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError(
                f"Split {number} of cv has a group on both sides. Give cv a number, or a "
                "splitter that knows groups, such as GroupKFold."
            )
        splits.append(Split(train, test))
    if not splits:
        raise ValueError("cv gave no splits. A generator serves one fit only: pass a list.")
    return splits
