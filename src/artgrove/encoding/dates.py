"""The parts of a date that come round again, in its column's local time."""

from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from narwhals.dependencies import is_polars_series

from artgrove.kernels.arrays import Doubles, Longs

DAY = 86_400
CYCLES = {"hour": DAY, "weekday": 7 * DAY, "month": 365 * DAY, "day of year": 365 * DAY}
_MOST_OF_A_CYCLE = 0.85  # Monday to Sunday is six days of seven
YEARS = (-6.2e10, 2.5e11)  # about 5 to 9900, in seconds: `datetime` can hold them
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def zone_of(series: Any) -> tuple[str, float]:
    """A date column's named time zone, or else its first cell's offset from UTC in seconds."""
    if is_polars_series(series):
        return getattr(series.dtype, "time_zone", None) or "", 0.0
    if series.dtype.kind == "M" and isinstance(series.dtype, np.dtype):
        return "", 0.0
    zoned = (cell for cell in series if isinstance(cell, datetime) and cell.tzinfo)
    if (first := next(zoned, None)) is None:
        return "", 0.0
    zone: Any = first.tzinfo
    name = zone.key if isinstance(zone, ZoneInfo) else getattr(zone, "zone", None)  # as in pytz
    if name and is_zone(name):
        return name, 0.0
    return "", (first.utcoffset() or timedelta()).total_seconds()


def is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _offsets(seconds: Longs, zone: ZoneInfo) -> Longs:
    """From UTC. Polars could tell, but its threads hang in a process that was forked."""

    def at(moments: Longs) -> Longs:
        utc = (_EPOCH + timedelta(seconds=moment) for moment in moments.tolist())
        found = [moment.astimezone(zone).utcoffset() for moment in utc]
        return np.array(found, "timedelta64[s]").astype(np.int64)

    days, day_of = np.unique(seconds // DAY * DAY, return_inverse=True)
    offsets = at(days)[day_of]
    changing = offsets != at(days + DAY)[day_of]
    offsets[changing] = at(seconds[changing])
    return offsets


def offset_changes(name: str, dates: np.ndarray) -> tuple[Longs, Longs]:
    """The seconds at which a zone's offset changes, and the offsets before, between and after.

    It finds one change at most from each of the `dates` to the next.
    """
    zone, days = ZoneInfo(name), dates.astype("datetime64[s]").astype(np.int64)
    offsets = _offsets(days, zone)
    changes = np.flatnonzero(np.diff(offsets))
    before, after = days[changes], days[changes + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        same = _offsets(middle, zone) == offsets[changes]
        before, after = np.where(same, middle, before), np.where(same, after, middle)
    return after, np.r_[offsets[changes], offsets[-1]]


def date_parts(seconds: Doubles, zone: str, offset: float) -> Doubles:
    """A column for each of CYCLES. Hours have fractions, Monday is 1, and so is 1 January."""
    missing = np.isnan(seconds)
    local = (np.where(missing, 0, seconds) + offset).clip(*YEARS).astype(np.int64)
    if zone:
        local += _offsets(local, ZoneInfo(zone))
    days = local // DAY
    day = days.astype("datetime64[D]")
    parts = np.empty((len(seconds), len(CYCLES)))
    parts[:, 0] = local % DAY / 3600
    parts[:, 1] = (days + 3) % 7 + 1
    parts[:, 2] = day.astype("datetime64[M]").astype(np.int64) % 12 + 1
    parts[:, 3] = (day - day.astype("datetime64[Y]")).astype(np.int64) + 1
    parts[missing] = np.nan
    return parts


def repeating(least: tuple[float, ...], greatest: tuple[float, ...]) -> list[bool]:
    """Which parts have varied, and could come again. The ends are the date's, then each part's."""
    span, *spreads = np.subtract(greatest, least).tolist()
    return [
        spread > 0 and span >= _MOST_OF_A_CYCLE * cycle
        for spread, cycle in zip(spreads, CYCLES.values(), strict=True)
    ]
