"""Columns and rows that are in a table without being its data: IDs and totals."""

import re
from collections import defaultdict

import numpy as np
import polars as pl

from artgrove.encoding.dtypes import columns_of
from artgrove.encoding.words import is_text
from artgrove.io.dates import date_shaped
from artgrove.io.grid import stripped
from artgrove.io.numbers import split_units

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|row[\W_]?(id|n\w*)?|no\.?|nr\.?|#)"
    r"|Unnamed: 0|.*[a-z](Id|ID)|"
)
_NUMBER_LIKE = re.compile(r"[-+\d.,eE]+")
_TOTALS = r"^(?i:(?:grand |sub)?totals?|sum|summe|gesamt|average|mean):?$"
_FEWEST_ROWS = 10  # below which any column may be all distinct by chance


def id_reason(name: str, cells: pl.Series) -> str | None:
    """Why a column tells rows apart and says nothing else, if that is so."""
    named = is_id_name(name)
    if len(cells) < (4 if named else _FEWEST_ROWS) or not (named or _starts_like_id(cells)):
        return None
    text = stripped(cells).drop_nulls()
    if min(len(text) / len(cells), text.n_unique() / len(cells)) < 0.9:
        return None
    whole = text.str.strip_suffix(".0").cast(pl.Int64, strict=False).drop_nulls()
    if len(whole) > 0.9 * len(text):
        # Consecutive years or ages are data. A long run, or one from the start, is a count.
        counting = (whole.diff() == 1).sum() >= 0.9 * (len(whole) - 1)
        if counting and (named or whole[0] in (0, 1) or len(whole) > 200):
            return "row numbers"
        padded = len(text) >= 2 * _FEWEST_ROWS and text.str.contains("^0[0-9]").any()
        return "an ID" if named or (padded and text.is_unique().all()) else None
    sample = text.head(200)
    if 2 * (split_units(sample)[0].is_not_null() | date_shaped(sample)).sum() > len(sample):
        return None
    return "an ID" if named or len(text) >= 2 * _FEWEST_ROWS else None


def holds_text(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and is_text(columns_of(cells.to_frame(), [cells.name])[0])


def is_id_name(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


def _starts_like_id(cells: pl.Series) -> bool:
    """A quick look, which spares a wide table a full count of each column."""
    top = [str(cell).strip().removesuffix(".0") for cell in cells.head(_FEWEST_ROWS).to_list()]
    if len(set(top)) < len(top) - 1:
        return False
    if top[-1].isdecimal() and top[-2].isdecimal() and len(top[-1] + top[-2]) < 40:
        return int(top[-1]) - int(top[-2]) == 1 or any(re.match(r"0\d", cell) for cell in top)
    return sum(_NUMBER_LIKE.fullmatch(cell) is None for cell in top) > len(top) / 2


def says_total(columns: list[pl.Series]) -> bool:
    """Whether the last row has a word such as Total, which its column has nowhere else."""
    last = pl.Series([str(column[-1]).strip() for column in columns], dtype=pl.String)
    return len(columns[0]) >= _FEWEST_ROWS // 2 and any(
        (stripped(columns[place]) == last[place]).sum() == 1
        for place in last.str.contains(_TOTALS).arg_true()
    )


class Sums:
    """Adds up the number columns, to tell whether the last row is the sum of the others."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = defaultdict(float)
        self._rows = 0

    def add(self, X: pl.DataFrame) -> None:
        self._rows += len(X)
        for column in X[:, :50]:
            if column.dtype == pl.Float64:
                self._sums[column.name] += float(column.sum())

    def is_last_row(self, X: pl.DataFrame) -> bool:
        if self._rows < _FEWEST_ROWS or len(X) < 2:
            return False
        sums = filled = 0
        for name, total in self._sums.items():
            values = X[name].cast(pl.Float64).to_numpy()
            last = values[-1]
            filled += not np.isnan(last)
            outstanding = abs(last) > 2 * np.fmax.reduce(abs(values[:-1]))
            sums += bool(outstanding and abs(total - 2 * last) <= 1e-3 * abs(last))
        return sums > 0 and 2 * sums >= filled
