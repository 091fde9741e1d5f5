"""The ways in which a table's rows are held out: at random, by group, or the latest."""

from typing import NamedTuple

import numpy as np
import polars as pl

from artgrove.core.copies import copies
from artgrove.core.splits import holdout_mask, k_fold
from artgrove.encoding.labels import read_labels
from artgrove.encoding.schema import Schema
from artgrove.evaluation.answers import quantile_bins
from artgrove.evaluation.sampling import Rows
from artgrove.evaluation.structure import group_column, group_numbers, time_column
from artgrove.kernels.arrays import Doubles, Flags, Longs

_FOLDS = 5
_FEW_UNITS, _FEW_CELLS = 2000, 100_000  # up to which a table is scored by folds
_TINY, _FEWER_FOLDS = 500, 3  # past so many rows, five random folds would slow a command down
_TIME_FOLDS, _TIME_BLOCKS = 3, 12


class Request(NamedTuple):
    """What the user has decided."""

    group: str | None = None
    time: str | None = None
    random: bool = False


class Fold(NamedTuple):
    train: Flags
    test: Flags


class Split(NamedTuple):
    kind: str  # "random", "groups" or "time"
    column: str | None
    folds: list[Fold]  # none if the rows are too few
    units: Longs  # rows with one number are not independent: copies, a group, or one time
    groups: Longs | None = None  # for the estimator's own splits

    @property
    def tested(self) -> Longs:
        """The held-out rows, fold by fold."""
        return np.concatenate([np.flatnonzero(fold.test) for fold in self.folds])


def held_out(y: np.ndarray, seed: int, stratify: bool = True) -> Flags:
    labels = read_labels(y, len(y))[1] if stratify else None
    return holdout_mask(len(y), _FOLDS, np.random.default_rng(seed), labels)


def plain_matrix(X: pl.DataFrame) -> tuple[Schema, Doubles]:
    """A number for each cell, with nothing derived: a text is a level, and a vector a hash."""
    nested = [cells.hash() // 2**16 for cells in X if cells.dtype.is_nested()]
    return Schema.learn(X.with_columns(nested).cast({pl.String: pl.Categorical}))


def splits_of(
    rows: Rows, classifies: bool, seed: int, request: Request, folds: bool = False
) -> list[Split]:
    """The splits that are asked for. If none is: the random one, then those that the table has.

    Each holds out a fifth, unless the table is small and may have `folds`.
    """
    most_rows = _FEW_CELLS // rows.X.width if folds else 0
    (X, y), rng = rows, np.random.default_rng(seed)
    labels = read_labels(y, len(y))[1] if classifies else None
    same = copies(plain_matrix(X)[1], y if labels is None else labels)
    group, time = request.group, request.time
    splits = [] if group or time else [_random(rows, labels, same, seed, most_rows)]
    if not any(request):
        distinct = rows if same is None else rows.where(first_rows(same))
        group, time = group_column(*distinct), time_column(X)
    for name in {group, time} - {None, *X.columns}:
        raise ValueError(
            f"A folder can be split only by a column that the model reads, not {name!r}."
        )
    if group:
        splits.append(_by_group(X[group], most_rows, rng))
    if time:
        splits.append(_by_time(X[time], most_rows))
    for split in splits:
        if split.column and not split.folds and any(request):
            flag = "--group" if split.kind == "groups" else "--time"
            raise ValueError(f"{flag} {split.column!r} has too few different values to split by.")
    return [split for split in splits if split.folds or split.kind == "random"]


def dependent_rows(splits: list[Split]) -> Longs | None:
    """A number that the rows of a group share, or else copies. None if no row has another."""
    units = [split.units for split in splits if split.kind != "time"]
    return units[-1] if units and units[-1].max() + 1 < len(units[-1]) else None


def first_rows(units: Longs) -> Flags:
    """One row of each unit."""
    first = np.zeros(len(units), bool)
    first[np.unique(units, return_index=True)[1]] = True
    return first


def _is_small(units: Longs, most_rows: int) -> bool:
    """A fifth would give a noisy score, and more fits cost little."""
    return bool(units.max() < _FEW_UNITS and len(units) <= most_rows)


def _random(
    rows: Rows, labels: Longs | None, same: Longs | None, seed: int, most_rows: int
) -> Split:
    units = np.arange(len(rows.y)) if same is None else np.unique(same, return_inverse=True)[1]
    first, rng = np.unique(units, return_index=True)[1], np.random.default_rng(seed)
    tests = [held_out(rows.y[first], seed, labels is not None)]
    if not tests[0].any():
        tests = []
    elif _is_small(units, most_rows):
        own = np.zeros(len(first), np.int64) if labels is None else labels[first]
        learnable = np.bincount(own)[own] > 1  # a class of one row is never held out
        places, count = np.arange(len(first)), _FOLDS if len(units) <= _TINY else _FEWER_FOLDS
        tests = [np.isin(places, one.test) & learnable for one in k_fold(own, count, rng)]
    folds = [Fold(~test[units], test[units]) for test in tests if test.any()]
    return Split("random", None, folds, rng.permutation(len(first))[units])


def _by_group(cells: pl.Series, most_rows: int, rng: np.random.Generator) -> Split:
    groups = group_numbers(cells)
    units = rng.permutation(groups.max() + 1)[groups]
    count = min(_FOLDS, units.max() + 1) if _is_small(units, most_rows) else 1
    folds = [Fold(units % _FOLDS != fold, units % _FOLDS == fold) for fold in range(count)]
    return Split("groups", cells.name, folds if units.any() else [], units, units)


def _by_time(cells: pl.Series, most_rows: int) -> Split:
    """Each fold learns all earlier rows. A row without a time counts as the earliest."""
    if not (cells.dtype.is_numeric() or cells.dtype.is_temporal()):
        raise ValueError(f"--time needs dates or numbers, and {cells.name!r} holds neither.")
    units = cells.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    fifths = quantile_bins(units, _FOLDS)
    count = _TIME_FOLDS if _is_small(units, most_rows) else 1
    tested = range(1, fifths.max() + 1)[-count:]
    folds = [Fold(fifths < fifth, fifths == fifth) for fifth in tested]
    return Split("time", cells.name, folds, units, quantile_bins(units, _TIME_BLOCKS))
