"""Find the column that names a repeated person or thing, and the one that dates the rows."""

import re

import numpy as np
import polars as pl

from artgrove.core.profile import TIME_NAME
from artgrove.encoding.coding import spread_sample
from artgrove.io.non_data import is_id_name
from artgrove.kernels.arrays import Longs

_ENTITY = re.compile(
    r"(?i)(.*[\W_])?(person|patient|subject|participant|respondent|individual|user|customer|client"
    r"|member|student|employee|account|household|family|speaker|player|animal|device|machine"
    r"|session|group)[\W_]?(id|no|nr|num|number|key|code|name)?|[ups]?id|uuid|guid"
)
_BIRTH = re.compile(r"(?i)birth|born|\bdob\b")
_FEWEST_NAMED, _FEWEST_GROUPS, _FEWEST_TIMES = 10, 30, 5
_LARGEST_GROUP = 0.2  # of the rows
_REPEATS = 1.25  # rows for each group
_SMALL_GROUP = 50  # rows
_PEEK = 2000  # rows that clear most columns
_TRIED, _WITNESSES = 8, 50  # columns


def names_entity(name: str) -> bool:
    return _ENTITY.fullmatch(name) is not None


def group_numbers(cells: pl.Series) -> Longs:
    """A row whose cell is missing is a group of its own."""
    cells = cells.cast(pl.String) if cells.dtype == pl.Categorical else cells
    ranks = cells.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return np.unique(np.where(ranks, ranks, -np.arange(len(ranks))), return_inverse=True)[1]


def group_column(X: pl.DataFrame, y: np.ndarray) -> str | None:
    """`X` has no copies of rows, which would make any column look like one.

    Many levels alone are no sign: new rows may well have the same towns or products. The name must
    say so, or else the groups must be of like size and each have some fixed trait.
    """
    peek = X[np.arange(len(X))[spread_sample(len(X), _PEEK)]]
    possible = [cells.name for cells in peek if _may_name_things(cells)]
    possible.sort(key=lambda name: (not names_entity(name), not is_id_name(name)))
    tried = 0
    for name in possible:
        cells, named = X[name].drop_nulls(), names_entity(name)
        sizes = cells.unique_counts().to_numpy()
        if len(sizes) < (_FEWEST_NAMED if named else _FEWEST_GROUPS):
            continue
        if sizes.mean() < _REPEATS or sizes.max() > _LARGEST_GROUP * len(X):
            continue
        if named:
            return name
        # The rows of a popular item, or of a usual measurement, far outnumber those of a rare one.
        if sizes.std() < sizes.mean() and sizes.mean() >= 2 and _is_like_id(cells, sizes.mean()):
            if is_id_name(name) or _has_fixed_trait(X, y, name):
                return name
            if (tried := tried + 1) == _TRIED:
                break
    return None


def _may_name_things(cells: pl.Series) -> bool:
    if cells.dtype.is_numeric():
        return cells.n_unique() >= _FEWEST_NAMED and bool((cells == cells.round()).all())
    return cells.dtype in (pl.String, pl.Categorical, pl.Enum)


def _is_like_id(cells: pl.Series, size: float) -> bool:
    """By its name, by each value's rows standing together, or as a label with few rows each."""
    if is_id_name(cells.name) or len(cells.rle()) <= 1.1 * cells.n_unique():
        return True
    return size <= _SMALL_GROUP and not cells.dtype.is_numeric()


def _has_fixed_trait(X: pl.DataFrame, y: np.ndarray, name: str) -> bool:
    """Whether the target or some column hardly ever changes within a group, but does between."""
    groups = group_numbers(X[name])
    order = groups.argsort(kind="stable")
    paired = np.flatnonzero(np.diff(groups[order]) == 0)
    paired = paired[spread_sample(len(paired), _PEEK)]
    first, second = order[paired], order[paired + 1]
    others = [cells for cells in X.drop(name)[:, :_WITNESSES] if not cells.dtype.is_nested()]
    strangers = np.random.default_rng(0).permutation(second)
    for cells in (pl.Series(np.unique(y, return_inverse=True)[1]), *others):
        within, between = (
            int(cells[first].ne_missing(cells[one]).sum()) for one in (second, strangers)
        )
        if between >= max(0.1 * len(first), 20) and within <= 0.02 * between:
            return True
    return False


def time_column(X: pl.DataFrame) -> str | None:
    """Of several, the one that best follows the order of the rows.

    A number counts if its name is one for a time and the rows are in its order.
    """
    found = {}
    for cells in X:
        dated = cells.dtype in (pl.Date, pl.Datetime) and not _BIRTH.search(cells.name)
        if not (dated or (cells.dtype.is_numeric() and TIME_NAME.fullmatch(cells.name))):
            continue
        steps = np.sign(np.diff(cells.drop_nulls().to_physical().cast(pl.Float64).to_numpy()))
        if cells.count() >= 0.9 * len(X) and cells.n_unique() >= _FEWEST_TIMES:
            order = abs(steps.sum()) / np.count_nonzero(steps)
            if dated or order == 1:
                found[cells.name] = round(order, 1), dated
    return max(found, key=found.__getitem__, default=None)
