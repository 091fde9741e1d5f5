"""The parts of a date, from its seconds since 1970 in UTC."""

import numpy as np

from artgrove.encoding.dates import DAY, YEARS, offset_changes
from artgrove.store.onnx.arrays import look_up, search_sorted, stack, where
from artgrove.store.onnx.graph import Tensor

# The calendar repeats itself after 400 years, and so do a time zone's rules for the future.
_MONTHS = np.arange("1970", "2370", dtype="datetime64[M]").astype("datetime64[D]").astype(np.int64)
_CYCLE = 146_097  # days
_FIRST_YEAR, _REGULAR_YEAR = 1840, 2100  # between which the time zones change irregularly


def date_parts(seconds: Tensor, zone: str, offset: float) -> Tensor:
    """`encoding.dates.date_parts`, for one column."""
    missing = seconds.isnan()
    local = (where(missing, 0, seconds) + offset).clip(*YEARS).astype(np.int64).reshape(-1)
    if zone:
        local += _utc_offsets(local, zone)
    days = (local - local % DAY) / DAY
    day = (days % _CYCLE).astype(np.float64)
    month = search_sorted(_MONTHS[1:], day, "right")
    parts = [
        (local % DAY).astype(np.float64) / 3600,
        (days + 3) % 7 + 1,
        month % 12 + 1,
        day - look_up(_MONTHS, month - month % 12).astype(np.float64) + 1,
    ]
    return where(missing, np.nan, stack([part.astype(np.float64) for part in parts]))


def _utc_offsets(seconds: Tensor, zone: str) -> Tensor:
    changes, offsets = offset_changes(zone, _FIRST_YEAR, _REGULAR_YEAR + 401)
    regular = np.datetime64(str(_REGULAR_YEAR), "s").astype(np.int64)
    early = where(seconds > regular, (seconds - regular) % (_CYCLE * DAY) + regular, seconds)
    return look_up(offsets, search_sorted(changes, early.astype(np.float64), "right"))
