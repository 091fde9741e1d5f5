"""Columns that are in a table without being its data: IDs and indexes."""

import re

import polars as pl

from artgrove.encoding.dtypes import columns_of
from artgrove.encoding.words import is_text
from artgrove.io.dates import date_shaped
from artgrove.io.grid import stripped
from artgrove.io.numbers import CLOCK, split_units

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|row[\W_]?(id|n\w*)?|no\.?|nr\.?|#)"
    r"|Unnamed: 0|.*[a-z](Id|ID)|"
)
INDEX = "an index"
INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0(\.\d+)?")
_NUMBER_LIKE = re.compile(r"[-+\d.,eE]+")
_FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*")
_FEWEST_ROWS = 10  # below which any column may be all distinct by chance


def id_reason(name: str, cells: pl.Series) -> str | None:
    """Why a column tells rows apart and says nothing else, if that is so."""
    named = is_id_name(name)
    if len(cells) < (4 if named else _FEWEST_ROWS) or cells.dtype.is_temporal():
        return None
    if not (named or _starts_like_id(cells)):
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
    measured = split_units(sample)[0].is_not_null() | sample.str.contains(CLOCK)
    if 2 * (measured | date_shaped(sample)).sum() > len(sample):
        return None
    return "an ID" if named or len(text) >= 2 * _FEWEST_ROWS else None


def holds_text(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and is_text(columns_of(cells.to_frame(), [cells.name])[0])


def is_id_name(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


def _starts_like_id(cells: pl.Series) -> bool:
    """A quick look, which spares a wide table a full count of each column."""
    top = cells.slice(0, _FEWEST_ROWS).to_list()
    if cells.dtype.is_numeric():
        return None not in top[-2:] and top[-1] - top[-2] == 1
    if all(_FRACTION.fullmatch(str(cell)) for cell in top[-2:]):
        return False
    top = [str(cell).strip().removesuffix(".0") for cell in top]
    if len(set(top)) < len(top) - 1:
        return False
    if top[-1].isdecimal() and top[-2].isdecimal() and len(top[-1] + top[-2]) < 40:
        return int(top[-1]) - int(top[-2]) == 1 or any(re.match(r"0\d", cell) for cell in top)
    return sum(_NUMBER_LIKE.fullmatch(cell) is None for cell in top) > len(top) / 2
