"""Every way to split rows into those to train on and those to test on.

`groups` is None or what `read_groups` returns. A group always stays on one side, and otherwise
each class keeps its share. Unlike scikit-learn's splitters these take classes of any size, and
shuffle the training rows, because a network that learns class by class collapses.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from artgrove.encoding.cells import as_levels
from artgrove.encoding.labels import as_array
from artgrove.encoding.objects import from_array
from artgrove.kernels.arrays import Flags, Longs


class Split(NamedTuple):
    train: Longs  # in the order of learning
    test: Longs


def k_fold(labels: Longs, folds: int, rng: Generator, groups: Longs | None = None) -> list[Split]:
    order, rank = _shuffled(labels, rng, groups)
    return _by_fold(order, rank % folds, folds)


def partial_k_fold(
    rows: int, folds: int, most_tested: int, rng: Generator, groups: Longs | None = None
) -> list[Split]:
    """Unstratified folds of about `most_tested` rows at most, until that many rows are tested."""
    order, rank = _shuffled(np.zeros(rows, np.int64), rng, groups)
    sizes, size = np.bincount(rank), min(-(-rows // folds), most_tested)
    middles = sizes.cumsum() - (sizes + 1) // 2  # of each row or group, with all in order of rank
    return _by_fold(order, middles[rank] // size, -(-most_tested // size))


def fold_numbers(rows: int, folds: int, rng: Generator, groups: Longs | None = None) -> Longs:
    """Each run of `folds` rows has one row of each fold, so sorted labels are stratified."""
    count = rows if groups is None else groups.max() + 1
    numbers = rng.random((-(-count // folds), folds), np.float32).argsort(axis=1).ravel()
    return numbers[:rows] if groups is None else numbers[groups]


def shuffle_split(
    labels: Longs, test_size: float, max_rows: int, rng: Generator, groups: Longs | None = None
) -> Split:
    """A split of at most `max_rows` rows. Every class, or some group, is left to train on."""
    order = rng.choice(len(labels), min(len(labels), max_rows), replace=False)
    if groups is None:
        labels, sizes = labels[order], np.bincount(labels[order])
        quota = np.minimum(sizes * test_size + rng.random(len(sizes)), sizes - 1).astype(int)
        if not quota.any() and sizes.max() > 1:
            quota[sizes.argmax()] = 1
        held = _rank(labels) < (sizes.cumsum() - sizes + quota)[labels]
    else:
        present = rng.permutation(np.unique(groups[order]))
        count = min(max(round(len(present) * test_size), 1), len(present) - 1)
        held = np.isin(groups[order], present[:count])
    return Split(rng.permutation(order[~held]), order[held])


def holdout_mask(
    rows: int, folds: int, rng: Generator, labels: Longs | None = None, groups: Longs | None = None
) -> Flags:
    """One row or group in `folds`. With labels, the last fold of `k_fold`, less one-row classes."""
    if groups is not None:
        return fold_numbers(rows, folds, rng, groups) == 0
    if labels is None:
        return rng.permutation(rows) < rows // folds
    order, rank = _shuffled(labels, rng, None)
    return (rank[order.argsort()] % folds == folds - 1) & (np.bincount(labels)[labels] > 1)


def _shuffled(labels: Longs, rng: Generator, groups: Longs | None) -> tuple[Longs, Longs]:
    """The rows in a random order, and for each a rank: its own by class, or its group's."""
    order = rng.permutation(len(labels))
    if groups is None:
        return order, _rank(labels[order])
    return order, rng.permutation(groups.max() + 1)[groups[order]]


def _rank(labels: Longs) -> Longs:
    return np.argsort(labels, kind="stable").argsort()


def _by_fold(order: Longs, fold: Longs, most: int) -> list[Split]:
    return [Split(order[fold != held], order[fold == held]) for held in np.unique(fold)[:most]]


def read_groups(groups: Any, rows: int, kept: Longs | None = None) -> Longs:
    """A number for the group of each row, or of each that is `kept`."""
    names = as_array(groups)
    if names.shape != (rows,):
        raise ValueError(f"groups has shape {names.shape}, but X has {rows} rows.")
    kept = np.arange(rows) if kept is None else kept
    names = names[kept]
    if names.dtype.kind not in "iu":
        cells = from_array(names, "groups")
        if (missing := np.isnan(cells.values)).any():
            raise ValueError(f"groups has a missing value in row {kept[missing.argmax()] + 1}.")
        names = as_levels(cells).values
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
