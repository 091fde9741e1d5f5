"""Columns that nearly give the target away, by their values or by whether they are missing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from artgrove.encoding.coding import spread_sample
from artgrove.encoding.labels import read_labels
from artgrove.evaluation.sampling import Rows
from artgrove.evaluation.splits import Split, dependent_rows, first_rows, plain_matrix
from artgrove.kernels.arrays import Doubles, Longs

_FEWEST_ROWS, _MOST_ROWS, _CELLS = 30, 20_000, 400_000
_FEWEST_OTHERS = 10  # rows without the commonest target. Fewer may match a column by accident
# The share of the target's variance that a leak explains.
_OF_CLASSES, _OF_RANKS, _BY_MISSING = 0.88, 0.97, 0.7


class Leak(NamedTuple):
    column: str
    by_missing: bool


def find_leaks(rows: Rows, classifies: bool, splits: list[Split]) -> list[Leak]:
    return [
        Leak(name, missing >= max(_BY_MISSING, values - 0.05))
        for name, (values, missing) in explained_shares(rows, classifies, splits).items()
        if values >= (_OF_CLASSES if classifies else _OF_RANKS) or missing >= _BY_MISSING
    ]


def explained_shares(
    rows: Rows, classifies: bool, splits: list[Split]
) -> dict[str, tuple[float, float]]:
    """For each column, the R² of predicting each row from the others with like cells.

    That is the Brier skill for classes, and the R² of ranks for numbers. The second figure is that
    of knowing only whether the cell is missing.
    """
    # One row for each group or set of copies, or any trait of a person would give the person away.
    units = dependent_rows(splits)
    places = np.arange(len(rows.y)) if units is None else np.flatnonzero(first_rows(units))
    most = min(max(_CELLS // rows.X.width, 500), _MOST_ROWS)
    places = places[spread_sample(len(places), most)]
    y = rows.y[places]
    if len(y) < _FEWEST_ROWS or len(y) - np.unique(y, return_counts=True)[1].max() < _FEWEST_OTHERS:
        return {}
    explained = _explainer(
        read_labels(y, len(y))[1] if classifies else scipy.stats.rankdata(y), classifies
    )
    schema, matrix = plain_matrix(rows.X[places])
    found = {}
    for column, cells in zip(schema.inputs, matrix.T, strict=True):
        missing = np.isnan(cells)
        bins = np.nan_to_num(cells, nan=-1).astype(np.int64) + 1 if column.levels else _bins(cells)
        found[column.name] = explained(bins), explained(1 * missing) if missing.any() else 0.0
    return found


def _bins(cells: Doubles) -> Longs:
    """Small bins of neighbouring values. A common value has its own, and so have missing cells."""
    size = min(max(len(cells) // 100, 4), 20)
    values, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
    alone = (counts >= size) | np.isnan(values)
    filled = np.diff((counts.cumsum() - counts) // size, prepend=0) > 0
    return (filled | alone | np.r_[False, alone[:-1]]).cumsum()[places]


def _explainer(targets: np.ndarray, classifies: bool) -> Callable[[Longs], float]:
    def squares(bins: Longs, sizes: Longs) -> Doubles:
        """Each bin's sum of squares about its mean."""
        if not classifies:
            return np.bincount(bins, targets**2) - np.bincount(bins, targets) ** 2 / sizes.clip(1)
        pairs, counts = np.unique(bins * (width := targets.max() + 1) + targets, return_counts=True)
        return sizes - np.bincount(pairs // width, counts**2) / sizes.clip(1)

    rows = len(targets)
    total = squares(np.zeros(rows, np.int64), np.array([rows]))[0]

    def explained(bins: Longs) -> float:
        sizes = np.bincount(bins)
        left_out = squares(bins, sizes) * (sizes / (sizes - 1).clip(1)) ** 2
        return float(1 - left_out.sum() / total - np.count_nonzero(sizes == 1) / rows)

    return explained
