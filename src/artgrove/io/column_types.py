"""Columns of the types that Parquet and workbooks have: as the reader takes them, and as text."""

import json
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from artgrove.io.zones import fixed_offset, zone_with_offset

_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_WEEKDAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]
_PERIOD_UNITS = {"min": "m", "T": "m", "H": "h", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_TIME = "%H:%M:%S%.f"


def plain_column(cells: pl.Series) -> pl.Series:
    """The cells in a type that polars can work with."""
    dtype = cells.dtype
    if (offset := fixed_offset(dtype)) is not None:
        return cells.dt.convert_time_zone(zone_with_offset(offset))
    if not isinstance(dtype, pl.Extension):
        return cells
    stored = cells.ext.storage()
    match dtype.ext_name():
        case "pandas.period":
            return _period_starts(stored, json.loads(dtype.ext_metadata() or "")["freq"])
        case "pandas.interval":
            closed = json.loads(dtype.ext_metadata() or "")["closed"]
            left, right = (as_text(end) for end in stored.struct.unnest())
            opening, closing = "(["[closed in ("left", "both")], ")]"[closed in ("right", "both")]
            return (opening + left + ", " + right + closing).alias(cells.name)
        case "arrow.bool8":
            return stored != 0
    return stored


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    """Pandas counts periods from 1970. A suffix names the end of each, as in W-SUN or Q-MAR."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    counts = ordinals.fill_null(0).to_numpy()
    if unit in ("Y", "A", "Q"):
        months = counts * (3 if unit == "Q" else 12) + _MONTHS.index(end or "DEC") - 11
        starts = months.astype("datetime64[M]")
    elif unit == "W":
        starts = (counts * 7 + (_WEEKDAYS.index(end or "SUN") + 1) % 7 - 10).astype("datetime64[D]")
    elif unit == "B":
        starts = np.busday_offset([date(1970, 1, 1)], counts)
    else:
        starts = counts.astype(f"datetime64[{_PERIOD_UNITS.get(unit, unit)}]")
    whole_days = unit in ("Y", "A", "Q", "M", "W", "B", "D")
    dates = pl.Series(ordinals.name, starts.astype(f"datetime64[{'D' if whole_days else 'us'}]"))
    return dates.set(ordinals.is_null(), None)


def widened(cells: pl.Series) -> pl.Series:
    """Narrow floats as the doubles that they print as: 0.1, not 0.10000000149."""
    narrow = cells.dtype in (pl.Float32, pl.Float16)
    return cells.cast(pl.String).cast(pl.Float64) if narrow else cells


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as text that loses nothing, and that the reader reads as the same values."""
    dtype = cells.dtype
    if (offset := fixed_offset(dtype)) is not None:
        local = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None) + offset
        return as_text(local) + str(getattr(dtype, "time_zone", ""))
    if isinstance(dtype, pl.Extension):
        return as_text(plain_column(cells))
    if isinstance(dtype, pl.Datetime):
        return cells.dt.to_string(f"%Y-%m-%d {_TIME}" + "%:z" * bool(dtype.time_zone))
    if dtype == pl.Time:
        return cells.dt.to_string(_TIME)
    if isinstance(dtype, pl.Duration):
        digits = {"ms": 3, "us": 6, "ns": 9}[dtype.time_unit]
        texts = [None if one is None else _clock(one, digits) for one in cells.to_physical()]
    elif dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        texts = [None if cell is None else cell_text(cell) for cell in cells.to_list()]
    else:
        return cells.cast(pl.String)
    return pl.Series(cells.name, texts, pl.String)


def cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, timedelta):
        return _clock(cell // timedelta(microseconds=1), 6)
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeError:
            return cell.hex()
    return str(cell)


def _clock(ticks: int, digits: int) -> str:
    """A duration as a spreadsheet shows it: 30:00:01.5."""
    seconds, fraction = divmod(abs(ticks), 10**digits)
    whole = f"{'-' * (ticks < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{whole}.{fraction:0{digits}}".rstrip("0") if fraction else whole
